"""DaemonSets."""

from _workloads import (
    History, ZONE, change_node, count, delete, expression, get, gone, image_of, images, is_ready, items, labels_of,
    masked, name_of, node_affinity, node_of, notes_of, patch, quiet, references, revisions, roll, rolled_out,
    rolling, running, set_template, settled, status, tally, template, tidy,
)

KIND, HASH = "DaemonSet", "controller-revision-hash"


def case_one_pod_per_node(k):
    k.see("status", status(running(k, KIND, "agent", 3)))
    old = next(p for p in items(k, "Pod") if node_of(p) == "node-1")
    k.see("pod", {"labels": masked(labels_of(old), HASH), "affinity": old["spec"]["affinity"],
                  "tolerations": sorted(old["spec"]["tolerations"], key=lambda t: t["key"])})
    delete(k, "Pod", name_of(old))
    gone(k, "Pod", name_of(old))
    k.until("three ready pods", lambda: sum(map(is_ready, items(k, "Pod"))) == 3)
    k.see("nodes", tally(map(node_of, items(k, "Pod"))))


def case_node_selector(k):
    k.see("status", status(running(k, KIND, "agent", 1, template(nodeSelector={ZONE: "zone-1"}))))
    k.see("selected", images(k, node_of))
    roll(k, KIND, "agent", 2, template("v2", affinity=node_affinity([expression(ZONE, "NotIn", "zone-1")])))
    count(k, "Pod", 2)
    k.see("moved", images(k, node_of))


def case_rolling_update(k):
    running(k, KIND, "agent", 3)
    history = History(k)
    roll(k, KIND, "agent", 3, template("v2", ready_after="100ms"))
    k.see("order", history.steps("deleting", "ready", label=image_of))
    set_template(k, KIND, "agent", template("v3", ready_after="never"))
    settled(k, KIND, "agent", updatedNumberScheduled=1, numberAvailable=2)
    quiet()
    k.see("stuck", {"images": tally(map(image_of, items(k, "Pod"))), "status": status(get(k, KIND, "agent"))})


def case_surge(k):
    running(k, KIND, "agent", 3, updateStrategy=rolling(1, 0))
    history = History(k)
    roll(k, KIND, "agent", 3, template("v2", ready_after="100ms"))
    count(k, "Pod", 3)
    k.see("every node kept a ready pod",
          all(len({node_of(p) for p in s if is_ready(p)}) == 3 for s in history.states()))
    k.see("end", images(k, node_of))


def case_revisions(k):
    running(k, KIND, "agent", 3, revisionHistoryLimit=1)
    [first] = items(k, "ControllerRevision")
    k.see("first",
          {"name": name_of(first).replace(labels_of(first)[HASH], "HASH"), "labels": masked(labels_of(first), HASH),
                    "annotations": notes_of(first), "references": references(first), "data": first["data"],
                    "pods carry its hash": {labels_of(p)[HASH] for p in items(k, "Pod")} == {labels_of(first)[HASH]}})
    for image in ("v2", "v3"):
        roll(k, KIND, "agent", 3, template(image))
    count(k, "ControllerRevision", 2)
    k.see("trimmed", revisions(k))
    roll(k, KIND, "agent", 3, template("v2"))
    k.see("rolled back", revisions(k))


@tidy
def case_follows_node_labels_and_taints_alone(k):
    k.see("no node", status(running(k, KIND, "agent", 0, template(nodeSelector={k.ns: "yes"}))))
    change_node(k, "node-0", {k.ns: "yes"}, unschedulable=True)
    change_node(k, "node-1", {k.ns: "yes"}, taints=[{"key": k.ns, "effect": "NoSchedule"}])
    rolled_out(k, KIND, "agent", 1)
    k.see("cordoned but not tainted", images(k, node_of))
    patch(k, "Node", "node-0", metadata={"labels": {k.ns: None}})
    k.see("label removed", count(k, "Pod", 0))
