"""The scheduler. Of the cases that run together, one fills the nodes' CPUs and one their memory."""

from _workloads import (
    GATE, HOST, ZONE, bound, change_node, conditions, create, delete, expression, get, is_deleting, is_ready, items,
    name_of, node_affinity, node_of, other_namespace, patch, phase, place, pod, pod_affinity, quiet, requests,
    spread, started, tally, tidy, wait,
)

ON_0 = {HOST: "node-0"}


def why(k, name):
    """The first sentence of the scheduler's explanation."""
    [found] = [c for c in get(k, "Pod", name)["status"]["conditions"] if c["type"] == "PodScheduled"]
    return found["message"].split(". ")[0].rstrip(".")


@tidy
def case_cpu_fit(k):
    big = requests(cpu="20")
    nodes = {name: place(k, name, container=big) for name in "abc"}
    k.see("nodes", sorted(nodes.values()))
    place(k, "d", container=big)
    waiting = get(k, "Pod", "d")
    k.see("fourth", {"phase": waiting["status"]["phase"], "conditions": conditions(waiting), "why": why(k, "d")})
    delete(k, "Pod", "b")
    k.see("takes the freed node", bound(k, "d") == nodes["b"])
    k.see("then", conditions(get(k, "Pod", "d"))["PodScheduled"])


@tidy
def case_memory_fit(k):
    pod(k, "finished", nodeSelector=ON_0, container=requests(memory="200Gi"), restartPolicy="Never")
    phase(k, "Pod", "finished", "Succeeded")
    pod(k, "with-init", nodeSelector=ON_0, container=requests(memory="100Gi"),
        initContainers=[{"name": "init", "image": "v1", **requests(memory="200Gi")}])
    k.see("the larger of init and main counts", bound(k, "with-init"))
    k.see("60Gi more", place(k, "large", nodeSelector=ON_0, container=requests(memory="60Gi")))
    k.see("50Gi more", place(k, "small", nodeSelector=ON_0, container=requests(memory="50Gi")))
    k.see("a resource no node has", place(k, "gpu", container={"resources": {"limits": {"example.com/gpu": "1"}}}))


def case_node_selector_and_affinity(k):
    k.see("selector", place(k, "a", nodeSelector={ZONE: "zone-2", "kubernetes.io/os": "linux"}))
    k.see("no match", [place(k, "b", nodeSelector={ZONE: "zone-9"}), why(k, "b")])
    k.see("expressions are ANDed", place(k, "c", affinity=node_affinity(
        [expression(ZONE, "In", "zone-0", "zone-1"), expression(HOST, "NotIn", "node-0")])))
    k.see("terms are ORed", place(k, "d", affinity=node_affinity(
        [expression("absent", "Exists")], [expression(ZONE, "In", "zone-0"), expression("absent", "DoesNotExist")])))
    k.see("both must hold",
          place(k, "e", nodeSelector=ON_0, affinity=node_affinity([expression(ZONE, "In", "zone-1")])))


def case_pod_affinity(k):
    k.see("before its partner", place(k, "follower", affinity=pod_affinity("podAffinity", "db", ZONE)))
    started(k, "db", labels={"app": "db"}, nodeSelector={HOST: "node-2"})
    k.see("after", bound(k, "follower"))
    flock = [place(k, name, labels={"app": "flock"}, affinity=pod_affinity("podAffinity", "flock")) for name in "abc"]
    k.see("pods that want each other share a node", flock[0].startswith("node-") and len(set(flock)) == 1)


def case_pod_anti_affinity(k):
    apart = pod_affinity("podAntiAffinity", "web")
    k.see("nodes", sorted(place(k, name, affinity=apart) for name in "abcd"))
    k.see("it also repels a pod without the rule", place(k, "plain"))
    k.see("but not one with other labels", place(k, "other", labels={"app": "db"}, nodeSelector=ON_0))


@tidy
def case_affinity_namespaces(k):
    other = other_namespace(k, "b", {"labels": {"team": k.ns}})
    started(k, "db", ns=other, labels={"app": "db"}, nodeName="node-1")
    for name, term in (("own", {}), ("listed", {"namespaces": [other]}),
                       ("selected", {"namespaceSelector": {"matchLabels": {"team": k.ns}}})):
        k.see(name, {"affinity": place(k, f"near-{name}", affinity=pod_affinity("podAffinity", "db", **term)),
                     "anti-affinity": place(k, f"far-{name}", nodeSelector={HOST: "node-1"},
                                            affinity=pod_affinity("podAntiAffinity", "db", **term))})


def case_topology_spread(k):
    for name in "ab":
        started(k, name, nodeName="node-0")
    k.see("evens out", tally(place(k, name, topologySpreadConstraints=spread(1)) for name in "cdef"))
    k.see("zones that the pod cannot use do not count",
          [place(k, name, topologySpreadConstraints=spread(1), nodeSelector=ON_0) for name in "gh"])
    k.see("unless asked",
          place(k, "i", topologySpreadConstraints=spread(1, nodeAffinityPolicy="Ignore"), nodeSelector=ON_0))
    k.see("a key no node has", place(k, "j", topologySpreadConstraints=spread(1, "rack")))


def case_gates_and_other_schedulers(k):
    pod(k, "foreign", schedulerName="another")
    k.see("gated", place(k, "gated", nodeSelector=ON_0, schedulingGates=[{"name": "example.com/other"}, *GATE]))
    patch(k, "Pod", "gated", spec={"schedulingGates": GATE})
    quiet()
    k.see("waiting", {name_of(p): [node_of(p), conditions(p)] for p in items(k, "Pod")})
    patch(k, "Pod", "gated", spec={"schedulingGates": None})
    k.see("ungated", bound(k, "gated"))


@tidy
def case_taints_alone(k):
    change_node(k, "node-0", taints=[{"key": "dedicated", "value": "db", "effect": "NoSchedule"},
                                     {"key": "busy", "effect": "PreferNoSchedule"}])
    for name, toleration in (("equal", {"key": "dedicated", "value": "db"}), ("everything", {"operator": "Exists"}),
                             ("exists", {"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"}),
                             ("other-value", {"key": "dedicated", "value": "web"}),
                             ("other-effect", {"key": "dedicated", "value": "db", "effect": "NoExecute"})):
        k.see(name, place(k, name, nodeSelector=ON_0, tolerations=[toleration]))
    patch(k, "Node", "node-0", spec={"taints": None})
    k.see("untainted", bound(k, "other-value"))


@tidy
def case_cordon_alone(k):
    started(k, "resident", nodeSelector=ON_0)
    change_node(k, "node-0", unschedulable=True)
    taints = wait(k, "Node", "node-0", lambda n: n["spec"]["taints"])["spec"]["taints"]
    k.see("taints", [[t["key"], t["effect"]] for t in taints])
    k.see("newcomer", place(k, "newcomer", nodeSelector=ON_0))
    k.see("resident stays", is_ready(get(k, "Pod", "resident")))
    patch(k, "Node", "node-0", spec={"unschedulable": None})
    k.see("uncordoned", bound(k, "newcomer"))


@tidy
def case_preemption_alone(k):
    create(k, "PriorityClass", f"{k.ns}-middle", value=10)
    create(k, "PriorityClass", f"{k.ns}-high", value=100)
    create(k, "PriorityClass", f"{k.ns}-polite", value=50, preemptionPolicy="Never")
    big = {"nodeSelector": ON_0, "container": requests(cpu="14")}
    started(k, "low", stop_after="never", **big)
    started(k, "middle", priorityClassName=f"{k.ns}-middle", **big)
    k.see("polite", place(k, "polite", priorityClassName=f"{k.ns}-polite", **big))
    quiet()
    k.see("victims of polite", [name_of(p) for p in items(k, "Pod") if is_deleting(p)])
    k.see("priority", pod(k, "high", priorityClassName=f"{k.ns}-high", **big)["spec"]["priority"])
    k.see("victim", conditions(wait(k, "Pod", "low", is_deleting))["DisruptionTarget"])
    k.see("nominated",
          wait(k, "Pod", "high", lambda p: p["status"]["nominatedNodeName"])["status"]["nominatedNodeName"])
    delete(k, "Pod", "low", gracePeriodSeconds=0)
    bound(k, "high")
    k.see("end", {name_of(p): node_of(p) for p in items(k, "Pod")})
