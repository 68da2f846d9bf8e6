"""The corners of Deployments and DaemonSets."""

import time

from _workloads import (
    HOST, REVISION, change_node, conditions, count, create, delete, get, gone, images, items, labels_of, name_of, names,
    node_of, notes_of, owners, patch, quiet, reaches, replica_sets, roll, rolled_out, rolling, running, scale,
    set_template, settled, status, template, tidy, uid, wait, workload,
)


def case_hash_collision(k):
    running(k, "Deployment", "web", 1)
    [first] = items(k, "ReplicaSet")
    delete(k, "Deployment", "web")
    count(k, "ReplicaSet", 0)
    workload(k, "ReplicaSet", name_of(first), template(labels={"app": "other"}), replicas=0)
    k.see("status", status(running(k, "Deployment", "web", 1)))
    k.see("owners", sorted(owners(rs) for rs in items(k, "ReplicaSet")))


def case_replica_failure(k):
    workload(k, "Deployment", "web", template(serviceAccountName="late"), replicas=2)
    k.see("refused", status(reaches(k, "Deployment", "web", "ReplicaFailure")))
    create(k, "ServiceAccount", "late")
    rolled_out(k, "Deployment", "web", 2)
    k.see("recovered", conditions(wait(k, "Deployment", "web", lambda d: "ReplicaFailure" not in conditions(d))))


def case_created_paused_or_empty(k):
    workload(k, "Deployment", "web", paused=True)
    k.see("paused", {"status": status(settled(k, "Deployment", "web")), "sets": replica_sets(k)})
    patch(k, "Deployment", "web", spec={"paused": False, "replicas": 0})
    done = reaches(k, "Deployment", "web", "Progressing", reason="NewReplicaSetAvailable")
    k.see("empty", {"status": status(done), "annotations": [notes_of(rs) for rs in items(k, "ReplicaSet")]})


def case_stuck_rollout_scales_down_in_proportion(k):
    running(k, "Deployment", "web", 8, strategy=rolling(2, 2))
    set_template(k, "Deployment", "web", template("v2", ready_after="never"))
    settled(k, "Deployment", "web", replicas=10, updatedReplicas=4)
    for replicas, total in ((3, 4), (0, 0)):
        scale(k, "Deployment", "web", replicas)
        settled(k, "Deployment", "web", replicas=total)
        quiet()
        k.see(f"at {replicas}", replica_sets(k))


def case_rollback_annotation(k):
    running(k, "Deployment", "web", 1, metadata={"annotations": {"note": "first"}})
    patch(k, "Deployment", "web", metadata={"annotations": {"note": "second"}}, spec={"template": template("v2")})
    rolled_out(k, "Deployment", "web", 1)
    patch(k, "Deployment", "web", metadata={"annotations": {"deprecated.deployment.rollback.to": "0"}})
    wait(k, "Deployment", "web", lambda d: notes_of(d)[REVISION] == "3")
    k.see("annotations", notes_of(rolled_out(k, "Deployment", "web", 1)))
    k.see("sets", replica_sets(k))


def case_min_ready_seconds_reaches_the_new_set(k):
    running(k, "Deployment", "web", 1)
    patch(k, "Deployment", "web", spec={"minReadySeconds": 500})
    k.see("status", status(settled(k, "Deployment", "web", availableReplicas=0)))
    k.see("sets", [rs["spec"]["minReadySeconds"] for rs in items(k, "ReplicaSet")])


def case_daemon_set_on_delete(k):
    running(k, "DaemonSet", "agent", 3, updateStrategy={"type": "OnDelete"})
    set_template(k, "DaemonSet", "agent", template("v2"))
    k.see("untouched", status(settled(k, "DaemonSet", "agent")))
    delete(k, "Pod", next(name_of(p) for p in items(k, "Pod") if node_of(p) == "node-1"))
    settled(k, "DaemonSet", "agent", updatedNumberScheduled=1, numberAvailable=3)
    k.see("replaced", images(k, node_of))


def case_daemon_set_replaces_failed_and_doubled_pods(k):
    shape = template(nodeSelector={HOST: "node-0"})
    running(k, "DaemonSet", "agent", 1, shape)
    [first] = items(k, "Pod")
    patch(k, "Pod", f"{name_of(first)}/status", status={"phase": "Failed"})
    gone(k, "Pod", name_of(first))
    [second] = count(k, "Pod", 1)
    rolled_out(k, "DaemonSet", "agent", 1)
    for name, node in (("twin", "node-0"), ("misplaced", "node-1")):
        create(k, "Pod", name, {"labels": labels_of(second)}, spec=template(nodeName=node)["spec"])
        gone(k, "Pod", name)
    k.see("the second pod stays", [uid(p) for p in items(k, "Pod")] == [uid(second)])


def case_daemon_set_stuck_surge(k):
    running(k, "DaemonSet", "agent", 3, updateStrategy=rolling("50%", 0))
    time.sleep(1)  # the status goes by each node's oldest pod, and ages are in whole seconds
    set_template(k, "DaemonSet", "agent", template("v2", ready_after="never"))
    count(k, "Pod", 5)
    quiet()
    k.see("images", sorted(images(k).values()))
    k.see("status", status(get(k, "DaemonSet", "agent")))
    roll(k, "DaemonSet", "agent", 3, template("v1"))
    k.see("rolled back", sorted(labels_of(p)["pod-template-generation"] for p in count(k, "Pod", 3)))


@tidy
def case_daemon_sets_share_a_host_port_alone(k):
    ports = {"ports": [{"containerPort": 9100, "hostPort": 9100}]}
    running(k, "DaemonSet", "first", 3, template(labels={"app": "first"}, container=ports))
    workload(k, "DaemonSet", "second", template(labels={"app": "second"}, container=ports))
    waiting = wait(k, "Pod", name_of(count(k, "Pod", 3, "app=second")[0]), lambda p: conditions(p)["PodScheduled"])
    k.see("reason", waiting["status"]["conditions"][0]["message"].split(".")[0])
    k.see("status", status(settled(k, "DaemonSet", "second", currentNumberScheduled=3)))
    delete(k, "DaemonSet", "first")
    k.see("afterwards", status(rolled_out(k, "DaemonSet", "second", 3)))


@tidy
def case_daemon_set_and_a_no_schedule_taint_alone(k):
    running(k, "DaemonSet", "agent", 3)
    change_node(k, "node-2", taints=[{"key": "example.com/busy", "effect": "NoSchedule"}])
    k.see("unnoticed", status(get(k, "DaemonSet", "agent")))
    patch(k, "DaemonSet", "agent", metadata={"annotations": {"note": "sync-again"}})
    k.see("kept", status(settled(k, "DaemonSet", "agent", numberMisscheduled=1)))
    delete(k, "Pod", next(name_of(p) for p in items(k, "Pod") if node_of(p) == "node-2"))
    k.see("not replaced", status(settled(k, "DaemonSet", "agent", numberMisscheduled=0)))
    k.see("pods", len(names(k)))
