"""Deployments."""

from _workloads import (
    History, conditions, count, get, image_of, is_ready, items, labels_of, masked, name_of, notes_of, owners, patch,
    quiet, reaches, references, replica_sets, roll, rolled_out, rolling, running, scale, set_template, settled,
    status, template, workload,
)

KIND, HASH = "Deployment", "pod-template-hash"


def case_makes_a_replica_set(k):
    running(k, KIND, "web", 2, metadata={"labels": {"own": "label"}, "annotations": {"team": "blue"}})
    done = reaches(k, KIND, "web", "Progressing", reason="NewReplicaSetAvailable")
    k.see("deployment", {"status": status(done), "annotations": notes_of(done)})
    [rs] = items(k, "ReplicaSet")
    k.see("replica set",
          {"labels": masked(labels_of(rs), HASH), "annotations": notes_of(rs), "references": references(rs),
                          "selector": masked(rs["spec"]["selector"]["matchLabels"], HASH),
                          "name": name_of(rs).replace(labels_of(rs)[HASH], "HASH")})
    k.see("pods carry its labels", [labels_of(p) == labels_of(rs) for p in items(k, "Pod")])


def case_rolling_update_bounds(k):
    running(k, KIND, "web", 5, strategy=rolling(2, 1))
    sets, pods = History(k, "ReplicaSet"), History(k)
    roll(k, KIND, "web", 5, template("v2", ready_after="200ms"))
    k.see("most replicas asked for", max(sum(rs["spec"]["replicas"] for rs in state) for state in sets.states()))
    k.see("at least 4 stayed ready", all(sum(map(is_ready, state)) >= 4 for state in pods.states()))
    k.see("end", replica_sets(k))


def case_stuck_rollout(k):
    running(k, KIND, "web", 6)  # 25% of 6: the surge rounds up, the unavailability down
    set_template(k, KIND, "web", template("v2", ready_after="never"))
    settled(k, KIND, "web", replicas=8, updatedReplicas=3, availableReplicas=5)
    quiet()
    k.see("split", replica_sets(k))
    k.see("status", status(get(k, KIND, "web")))
    roll(k, KIND, "web", 6, template("v3"))
    k.see("rolled over", replica_sets(k))


def case_recreate(k):
    running(k, KIND, "web", 2, template(stop_after="300ms"), strategy={"type": "Recreate"})
    history = History(k)
    roll(k, KIND, "web", 2, template("v2"))
    k.see("order", history.steps("created", "stopped", label=image_of))
    k.see("end", replica_sets(k))


def case_pause(k):
    running(k, KIND, "web", 2)
    patch(k, KIND, "web", spec={"paused": True})
    set_template(k, KIND, "web", template("v2"))
    scale(k, KIND, "web", 3)
    k.see("status", status(settled(k, KIND, "web", availableReplicas=3)))
    k.see("paused", replica_sets(k))
    patch(k, KIND, "web", spec={"paused": False})
    rolled_out(k, KIND, "web", 3)
    k.see("resumed", replica_sets(k))


def case_proportional_scaling(k):
    running(k, KIND, "web", 10, strategy=rolling(3, 2))
    set_template(k, KIND, "web", template("v2", ready_after="never"))
    settled(k, KIND, "web", replicas=13, updatedReplicas=5, availableReplicas=8)
    k.see("before", replica_sets(k))
    scale(k, KIND, "web", 15)
    settled(k, KIND, "web", replicas=18)
    quiet()
    k.see("after", replica_sets(k))
    k.see("annotations", {image_of(rs): notes_of(rs) for rs in items(k, "ReplicaSet")})


def case_rollback_reuses_the_replica_set(k):
    running(k, KIND, "web", 2)
    [first] = items(k, "ReplicaSet")
    roll(k, KIND, "web", 2, template("v2"))
    roll(k, KIND, "web", 2, template("v1"))
    k.see("sets", replica_sets(k))
    k.see("annotations of the first set", notes_of(get(k, "ReplicaSet", name_of(first))))
    k.see("annotations", notes_of(get(k, KIND, "web")))


def case_annotations_follow_the_newest_replica_set(k):
    cause = "kubernetes.io/change-cause"
    notes = {cause: "first", "kubectl.kubernetes.io/last-applied-configuration": "{}"}
    running(k, KIND, "web", 1, metadata={"annotations": notes})
    patch(k, KIND, "web", metadata={"annotations": {cause: "second"}}, spec={"template": template("v2")})
    rolled_out(k, KIND, "web", 1)
    scale(k, KIND, "web", 2)
    rolled_out(k, KIND, "web", 2)
    k.see("annotations", {image_of(rs): notes_of(rs) for rs in items(k, "ReplicaSet")})


def case_revision_history_limit(k):
    running(k, KIND, "web", 1, revisionHistoryLimit=1)
    for image in ("v2", "v3", "v4"):
        roll(k, KIND, "web", 1, template(image))
    count(k, "ReplicaSet", 2)
    k.see("kept", replica_sets(k))


def case_progress_deadline(k):
    workload(k, KIND, "web", template(ready_after="never"), replicas=2, progressDeadlineSeconds=2)
    settled(k, KIND, "web", replicas=2)
    k.see("late", status(reaches(k, KIND, "web", "Progressing", "False")))
    roll(k, KIND, "web", 2, template("v2"))
    k.see("recovered", conditions(reaches(k, KIND, "web", "Progressing", reason="NewReplicaSetAvailable")))


def case_adopts_a_replica_set(k):
    running(k, "ReplicaSet", "older", 2, metadata={"labels": {"app": "web"}})
    running(k, KIND, "web", 3)
    k.see("sets", {name_of(rs): owners(rs) for rs in items(k, "ReplicaSet")})
    k.see("adopted", replica_sets(k))
