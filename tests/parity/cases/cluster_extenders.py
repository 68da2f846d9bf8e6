"""Scheduler extenders. make-scheduler-config has them; they share a port, so the cases run singly."""

import json
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from _callee import Callee
from _workloads import (
    bound,
    create,
    delete,
    is_deleting,
    items,
    name_of,
    ok,
    pod,
    quiet,
    requests,
    started,
    tidy,
    uid,
    url,
    wait,
)


class Extenders(Callee):
    def __init__(self, port, answers):
        super().__init__(port)
        self.answers = answers

    def answer(self, name, arguments):
        return self.answers.get(name, USUAL[name.split("_")[1]])(arguments)

    def first(self, name):
        return next(arguments for called, arguments in self.calls if called == name)


@contextmanager
def extenders(k, **answers):
    """Each answer is a function of the arguments, and is named after its extender and its verb."""
    prefix = json.loads(Path(k.kubeconfig + ".scheduler").read_text())["extenders"][0]["urlPrefix"]
    with Extenders(urlsplit(prefix).port, answers).serving() as server:
        try:
            yield server
        finally:
            k.request("DELETE", url(k, "Pod"), {"gracePeriodSeconds": 0})


def nodes_in(arguments):
    return sorted(arguments["NodeNames"] or map(name_of, arguments["Nodes"]["items"]))


def only(*passing, **more):
    def answer(arguments):
        whole = [node for node in (arguments["Nodes"] or {}).get("items", []) if name_of(node) in passing]
        return {"nodes": {"items": whole}, "nodenames": [it for it in nodes_in(arguments) if it in passing]} | more
    return answer


USUAL = {"filter": only("node-0", "node-1", "node-2"), "prioritize": lambda _: [], "bind": lambda _: (500, {}),
         "preempt": lambda _: (500, {})}


def using(*names, **amounts):
    return {"resources": {"limits": {f"example.com/{name}": "1" for name in names} | amounts}}


def why_not(k, server, name, test=bool):
    def condition(it):
        return next(iter(it["status"].get("conditions", [])), {})

    found = condition(wait(k, "Pod", name, lambda it: condition(it)["status"] == "False" and test(condition(it))))
    return [found["reason"], found["message"].replace(str(server.server_port), "PORT")]


def shape(arguments):
    return {key: sorted(value) if isinstance(value, dict) else type(value).__name__ for key, value in arguments.items()}


@tidy
def case_filter_and_prioritize_alone(k):
    scores = [{"Host": "node-1", "Score": 1}, {"Host": "node-2", "Score": 9}]
    with extenders(k, whole_filter=only("node-1", "node-2"), whole_prioritize=lambda _: scores) as server:
        started(k, "plain")
        k.see("calls for a pod without the resource", server.calls)
        pod(k, "a", container=using("whole"))
        k.see("node", bound(k, "a"))
        k.see("calls", [[name, nodes_in(arguments), shape(arguments)] for name, arguments in server.calls])
        k.see("a node", sorted(server.first("whole_filter")["Nodes"]["items"][0]))
        server.calls.clear()
        server.answers["whole_filter"] = only("node-0")
        pod(k, "b", container=using("whole"))
        k.see("with one node left", [bound(k, "b"), [name for name, _ in server.calls]])
        server.answers = {"whole_prioritize": lambda _: (500, {})}
        pod(k, "c", container=using("whole"))
        k.see("if ranking fails", bool(bound(k, "c")))


@tidy
def case_reasons_alone(k):
    with extenders(k) as server:
        for name, answer in (
            ("refused", only(failedNodes={"node-0": "too warm", "node-1": "too warm"},
                             failedAndUnresolvableNodes={"node-2": "no licence"})),
            ("silent", only()),
            ("error", lambda _: {"error": "the inventory is down"}),
            ("code", lambda _: (503, {})),
        ):
            server.answers["whole_filter"] = answer
            pod(k, name, container=using("whole"))
            k.see(name, why_not(k, server, name))
            delete(k, "Pod", name, gracePeriodSeconds=0)
        server.answers["names_filter"] = lambda _: {"nodenames": ["node-9"]}
        pod(k, "invented", container=using("names"))
        k.see("invented", why_not(k, server, "invented"))


@tidy
def case_a_failure_is_retried_alone(k):
    with extenders(k, whole_filter=lambda _: time.sleep(3)) as server:
        pod(k, "a", container=using("whole"))
        k.see("too slow", why_not(k, server, "a")[0])
        server.answers["whole_filter"] = only("node-1")
        k.see("later", bound(k, "a"))


@tidy
def case_an_ignorable_one_alone(k):
    with extenders(k, optional_filter=lambda _: (500, {}), whole_filter=only("node-1", "node-2")) as server:
        pod(k, "a", container=using("optional", "whole"))
        k.see("is bound", bool(bound(k, "a")))
        k.see("calls", [[name, nodes_in(arguments)] for name, arguments in server.calls])
        server.answers["optional_filter"] = only("node-0", "node-2")
        pod(k, "b", container=using("optional", "whole"))
        k.see("when it answers", bound(k, "b"))


@tidy
def case_bind_alone(k):
    def bind(arguments):
        binding = {"metadata": {"name": arguments["PodName"]}, "target": {"name": arguments["Node"]}}
        ok(k.request("POST", url(k, "Pod", arguments["PodName"] + "/binding"), binding))
        return {}

    with extenders(k, names_filter=only("node-1"), names_bind=lambda _: {"Error": "not yet"}) as server:
        created = pod(k, "a", container=using("names"))
        k.see("refused", why_not(k, server, "a"))
        server.answers["names_bind"] = bind
        k.see("node", bound(k, "a"))
        k.see("filter", shape(server.first("names_filter")))
        k.see("bind", server.first("names_bind") | {"PodUID": server.first("names_bind")["PodUID"] == uid(created)})


@tidy
def case_preempt_alone(k):
    create(k, "PriorityClass", k.ns, value=10)
    low = [started(k, f"low-{index}", nodeSelector={"kubernetes.io/hostname": f"node-{index}"},
                   container=requests(cpu="20"), stop_after="never") for index in range(3)]
    with extenders(k) as server:
        pod(k, "high", container=using("whole", cpu="20"), priorityClassName=k.ns)
        k.see("if it fails", why_not(k, server, "high"))
        ways = server.first("whole_preempt")["NodeNameToVictims"]
        victims = {node: [way["NumPDBViolations"], *map(name_of, way["Pods"])] for node, way in ways.items()}
        k.see("arguments", [shape(server.first("whole_preempt")), victims])
        delete(k, "Pod", "high", gracePeriodSeconds=0)
        server.answers["names_preempt"] = lambda _: {"NodeNameToMetaVictims": {}}
        pod(k, "vetoed", container=using("names", cpu="20"), priorityClassName=k.ns)
        k.see("vetoed", why_not(k, server, "vetoed"))
        delete(k, "Pod", "vetoed", gracePeriodSeconds=0)
        chosen = {"node-1": {"Pods": [{"UID": uid(low[1])}], "NumPDBViolations": 0}}
        k.see("by UID", server.first("names_preempt")["NodeNameToMetaVictims"]["node-1"] == chosen["node-1"])
        server.answers["names_preempt"] = lambda _: {"NodeNameToMetaVictims": chosen}
        pod(k, "allowed", container=using("names", cpu="20"), priorityClassName=k.ns)
        nominated = wait(k, "Pod", "allowed", lambda it: it["status"]["nominatedNodeName"])
        quiet()
        k.see("end", [nominated["status"]["nominatedNodeName"],
                      [name_of(it) for it in items(k, "Pod") if is_deleting(it)]])
