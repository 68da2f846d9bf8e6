"""How controllers claim and let go of pods."""

from _workloads import (
    HOLD, History, count, create, delete, get, gone, image_of, is_deleting, items, name_of, names, owners, patch,
    pod, quiet, ref, references, release, running, settled, started, status, tally, task, template, uid, wait,
    workload,
)

STALE = "00000000-0000-4000-8000-000000000000"


def case_adopts_a_matching_orphan(k):
    started(k, "stray", image="other")
    started(k, "unrelated", labels={"app": "db"})
    started(k, "shared", {"ownerReferences": [ref(create(k, "ConfigMap", "notes"))]})
    running(k, "ReplicaSet", "web", 3)
    k.see("images", tally(map(image_of, items(k, "Pod", "app=web"))))
    k.see("owners", {name: owners(get(k, "Pod", name)) for name in ("stray", "unrelated", "shared")})
    k.see("reference", references(get(k, "Pod", "stray")))


def case_releases_a_relabelled_pod(k):
    running(k, "ReplicaSet", "web", 2)
    name = names(k)[0]
    patch(k, "Pod", name, metadata={"labels": {"app": "debug"}})
    released = wait(k, "Pod", name, lambda p: not owners(p))
    k.see("released", {"phase": released["status"]["phase"], "deleting": is_deleting(released)})
    k.see("selected", [owners(p) for p in count(k, "Pod", 2, "app=web")])
    patch(k, "Pod", name, metadata={"labels": {"app": "web"}})
    k.see("after it matches again", [owners(p) for p in count(k, "Pod", 2)])


def case_overlapping_selectors_do_not_fight(k):
    history = History(k)
    for kind, name, replicas in (("ReplicaSet", "a", 2), ("ReplicaSet", "b", 1), ("ReplicationController", "c", 2),
                                 ("StatefulSet", "d", 2), ("DaemonSet", "e", 3)):
        running(k, kind, name, replicas)
    workload(k, "Job", "f", task(exit_after="never"), manualSelector=True, parallelism=2)
    settled(k, "Job", "f", active=2, ready=2)
    quiet()
    k.see("pods", tally(" ".join(owners(p)) for p in items(k, "Pod")))
    k.see("revisions", sorted(owners(r) for r in items(k, "ControllerRevision")))
    k.see("ever", tally(step.split()[0] for step in history.steps("created", "deleting")))


def case_owner_reference_shape(k):
    for kind in ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"):
        name = kind.lower()
        owner = workload(k, kind, name, (task if kind == "Job" else template)(labels={"app": name}))
        made = k.until("a pod", lambda name=name: items(k, "Pod", f"app={name}"))[0]
        k.see(kind, {"references": references(made), "generateName": made["metadata"]["generateName"],
                     "uid matches": made["metadata"]["ownerReferences"][0]["uid"] == uid(owner)})


def case_reference_with_a_stale_uid(k):
    owner = running(k, "ReplicaSet", "web", 1)
    own = names(k)
    pod(k, "impostor", {"ownerReferences": [ref(owner, controller=True, uid=STALE)], "finalizers": [HOLD]})
    collected = wait(k, "Pod", "impostor", is_deleting)
    k.see("uids", [r["uid"] for r in collected["metadata"]["ownerReferences"]])
    release(k, "Pod", "impostor")
    gone(k, "Pod", "impostor")
    k.see("the real pod is untouched", names(k) == own)


def case_deleting_owner_adopts_and_creates_nothing(k):
    running(k, "ReplicaSet", "web", 2, metadata={"finalizers": [HOLD]})
    first = names(k)[0]
    delete(k, "ReplicaSet", "web")
    settled(k, "ReplicaSet", "web")
    started(k, "stray")
    delete(k, "Pod", first)
    gone(k, "Pod", first)
    k.see("status", status(settled(k, "ReplicaSet", "web", replicas=1)))
    quiet()
    k.see("owners", sorted(owners(p) for p in items(k, "Pod")))
    release(k, "ReplicaSet", "web")
    k.see("left", [name_of(p) for p in count(k, "Pod", 1)])
