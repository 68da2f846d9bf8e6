"""ReplicaSets and ReplicationControllers."""

from _workloads import (
    GATE, History, count, create, delete, get, node_of, owners, patch, phase, pod, ref, rolled_out, running, scale,
    settled, started, status, tally, template, tidy, workload,
)


def victims(k, replicas):
    """Has a ReplicaSet adopt the pods, shrinks it one at a time, and returns the order in which they went."""
    workload(k, "ReplicaSet", "web", replicas=replicas)
    settled(k, "ReplicaSet", "web", replicas=replicas)
    history = History(k)
    for left in range(replicas - 1, 0, -1):
        scale(k, "ReplicaSet", "web", left)
        count(k, "Pod", left)
    return history.steps("gone")


def case_scale_down_order(k):
    pod(k, "unscheduled", schedulingGates=GATE)
    started(k, "unready", ready_after="never")
    started(k, "ready")
    k.see("order", victims(k, 3))


def case_pod_deletion_cost(k):
    cost = "controller.kubernetes.io/pod-deletion-cost"
    started(k, "dear-but-unready", annotations={cost: "1000"}, ready_after="never")
    for name, notes in (("ten", {cost: "10"}), ("negative", {cost: "-5"}), ("unset", {}), ("nine", {cost: "9"})):
        started(k, name, annotations=notes)
    k.see("order", victims(k, 5))


def case_scale_down_thins_the_crowded_node(k):
    """Crowding only counts for a ReplicaSet that has a controller of its own."""
    for name, node in (("a", "node-0"), ("b", "node-1"), ("c", "node-1"), ("d", "node-2")):
        started(k, name, nodeName=node)
    running(k, "ReplicaSet", "web", 4,
            metadata={"ownerReferences": [ref(create(k, "ConfigMap", "boss"), controller=True)]})
    scale(k, "ReplicaSet", "web", 3)
    k.see("nodes", tally(map(node_of, count(k, "Pod", 3))))


@tidy
def case_replaces_failed_and_terminating_pods(k):
    pod(k, "failed-before", restartPolicy="Never", exit_code=1)
    phase(k, "Pod", "failed-before", "Failed")
    started(k, "fails")
    started(k, "slow", stop_after="never")
    running(k, "ReplicaSet", "web", 2)
    patch(k, "Pod", "fails/status", status={"phase": "Failed"})
    delete(k, "Pod", "slow")
    count(k, "Pod", 5)
    k.see("status", status(rolled_out(k, "ReplicaSet", "web", 2)))
    k.see("owners", {name: owners(get(k, "Pod", name)) for name in ("failed-before", "fails", "slow")})


def case_status(k):
    for kind, app in (("ReplicaSet", "set"), ("ReplicationController", "controller")):
        started(k, f"{app}-partly-labelled", labels={"app": app})
        started(k, f"{app}-unready", labels={"app": app, "tier": "front"}, ready_after="never")
        selector = {"matchLabels": {"app": app}} if kind == "ReplicaSet" else {"app": app}
        workload(k, kind, app, template(labels={"app": app, "tier": "front"}), replicas=4, selector=selector)
        k.see(kind, status(settled(k, kind, app, replicas=4, availableReplicas=3)))
        scale(k, kind, app, 0)
        k.see(f"{kind} at zero", status(rolled_out(k, kind, app, 0)))


def case_min_ready_seconds(k):
    workload(k, "ReplicaSet", "web", replicas=2, minReadySeconds=3600)
    k.see("ready", status(settled(k, "ReplicaSet", "web", readyReplicas=2)))
    patch(k, "ReplicaSet", "web", spec={"minReadySeconds": 2})
    k.see("available", status(rolled_out(k, "ReplicaSet", "web", 2)))
