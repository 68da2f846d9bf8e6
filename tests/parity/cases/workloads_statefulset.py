"""StatefulSets and their ControllerRevisions."""

from _workloads import (
    CLAIM, History, claim_spec, count, delete, expression, get, gone, images, is_deleting, items, labels_of, masked,
    name_of, names, notes_of, owners, patch, quiet, references, revisions, roll, rolled_out, running, scale,
    set_template, settled, started, status, template, tidy, uid, volume, wait, workload,
)

KIND, HASH = "StatefulSet", "controller-revision-hash"
SLOW = {"ready_after": "100ms", "stop_after": "100ms"}


def case_creates_and_deletes_in_order(k):
    history = History(k)
    k.see("status", status(running(k, KIND, "db", 3, template(**SLOW))))
    scale(k, KIND, "db", 0)
    count(k, "Pod", 0)
    k.see("order", history.steps())


def case_unready_pod_blocks_unless_parallel(k):
    for name, policy in (("ordered", "OrderedReady"), ("parallel", "Parallel")):
        workload(k, KIND, name, template(labels={"app": name}, ready_after="never"), replicas=3,
                 podManagementPolicy=policy)
    settled(k, KIND, "ordered", replicas=1)
    settled(k, KIND, "parallel", replicas=3)
    quiet()
    k.see("pods", names(k))
    k.see("status", status(get(k, KIND, "ordered")))


def case_identity(k):
    done = running(k, KIND, "db", 2, serviceName="peers")
    old = get(k, "Pod", "db-1")
    delete(k, "Pod", "db-1")
    new = wait(k, "Pod", "db-1", lambda p: uid(p) != uid(old))
    k.see("replacement", {"labels": masked(labels_of(new), HASH), "hostname": new["spec"]["hostname"],
                          "subdomain": new["spec"]["subdomain"]})
    k.see("the hash label names the revision",
          [labels_of(new)[HASH]] == [done["status"]["updateRevision"]] == names(k, "ControllerRevision"))


def with_claims(k, replicas, **spec):
    for index in range(replicas):
        volume(k, index)
    claim = {"metadata": {"name": "data", "labels": {"disk": "fast"}}, "spec": claim_spec(k)}
    running(k, KIND, "db", replicas, volumeClaimTemplates=[claim], podManagementPolicy="Parallel", **spec)


@tidy
def case_volume_claim_templates(k):
    with_claims(k, 2)
    k.see("volumes", [v for v in get(k, "Pod", "db-1")["spec"]["volumes"] if "projected" not in v])
    delete(k, KIND, "db")
    count(k, "Pod", 0)
    quiet()
    k.see("claims", {name_of(c): {"labels": labels_of(c), "owners": owners(c), "deleting": is_deleting(c)}
                     for c in items(k, CLAIM)})


@tidy
def case_claim_retention_policy(k):
    with_claims(k, 3, persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete", "whenDeleted": "Delete"})
    scale(k, KIND, "db", 2)
    k.see("scaled", {name_of(c): references(c) for c in count(k, CLAIM, 2)})
    delete(k, KIND, "db")
    k.see("deleted", count(k, CLAIM, 0))


def case_rolling_update_order(k):
    running(k, KIND, "db", 3, template(**SLOW))
    history = History(k)
    done = roll(k, KIND, "db", 3, template("v2", **SLOW))
    k.see("order", history.steps())
    k.see("current is the update", done["status"]["currentRevision"] == done["status"]["updateRevision"])


def case_partition(k):
    running(k, KIND, "db", 3, updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 2}})
    set_template(k, KIND, "db", template("v2"))
    k.see("status", status(settled(k, KIND, "db", updatedReplicas=1, currentReplicas=2, availableReplicas=3)))
    old = get(k, "Pod", "db-0")
    delete(k, "Pod", "db-0")
    wait(k, "Pod", "db-0", lambda p: uid(p) != uid(old))
    k.see("a pod below the partition returns as it was", images(k))
    patch(k, KIND, "db", spec={"updateStrategy": {"rollingUpdate": {"partition": 0}}})
    rolled_out(k, KIND, "db", 3)
    k.see("lowered", images(k))


def case_on_delete(k):
    running(k, KIND, "db", 2, updateStrategy={"type": "OnDelete"})
    set_template(k, KIND, "db", template("v2"))
    settled(k, KIND, "db")
    quiet()
    k.see("untouched", images(k))
    delete(k, "Pod", "db-0")
    k.see("status", status(settled(k, KIND, "db", updatedReplicas=1, availableReplicas=2)))
    k.see("replaced", images(k))


def case_start_ordinal(k):
    running(k, KIND, "db", 2, ordinals={"start": 5})
    k.see("pods", names(k))
    history = History(k)
    patch(k, KIND, "db", spec={"ordinals": {"start": 6}})
    gone(k, "Pod", "db-5")
    k.see("moved", history.steps())


def case_revision_shape(k):
    running(k, KIND, "db", 1, metadata={"labels": {"own": "label"}, "annotations": {"team": "blue"}})
    [revision] = items(k, "ControllerRevision")
    digest = "controller.kubernetes.io/hash"
    k.see("revision", {"name": name_of(revision).replace(labels_of(revision)[digest], "HASH"),
                       "labels": masked(labels_of(revision), digest), "annotations": notes_of(revision),
                       "references": references(revision), "revision": revision["revision"], "data": revision["data"]})


def case_rollback_renumbers_the_revision(k):
    first = running(k, KIND, "db", 1)
    roll(k, KIND, "db", 1, template("v2"))
    scale(k, KIND, "db", 2)
    rolled_out(k, KIND, "db", 2)
    k.see("before", revisions(k))
    back = roll(k, KIND, "db", 2, template("v1"))
    k.see("after", revisions(k))
    k.see("same name", back["status"]["updateRevision"] == first["status"]["updateRevision"])


def case_revision_history_limit(k):
    running(k, KIND, "db", 1, revisionHistoryLimit=1)
    for image in ("v2", "v3", "v4"):
        roll(k, KIND, "db", 1, template(image))
    count(k, "ControllerRevision", 2)
    k.see("kept", revisions(k))


def case_adopts_orphaned_pods_and_revisions(k):
    running(k, KIND, "db", 2)
    roll(k, KIND, "db", 2, template("v2"))
    delete(k, KIND, "db", propagationPolicy="Orphan")
    gone(k, KIND, "db")
    k.see("orphaned", [owners(o) for o in items(k, "Pod") + items(k, "ControllerRevision")])
    started(k, "db-extra")
    history = History(k)
    running(k, KIND, "db", 2, template("v2"))
    k.see("pods", {name_of(p): owners(p) for p in items(k, "Pod")})
    k.see("revisions", {"numbers": revisions(k), "owners": [owners(r) for r in items(k, "ControllerRevision")]})
    k.see("restarts", history.steps())


def case_set_based_selector(k):
    selector = {"matchExpressions": [expression("app", "In", "web", "db"), expression("retired", "DoesNotExist")]}
    running(k, KIND, "db", 2, selector=selector)
    roll(k, KIND, "db", 2, template("v2", labels={"app": "db"}))
    k.see("revisions", revisions(k))
    patch(k, "Pod", "db-1", metadata={"labels": {"retired": "yes"}})
    wait(k, "Pod", "db-1", lambda p: not owners(p))
    k.see("pods", {name_of(p): [labels_of(p)["app"], owners(p)] for p in items(k, "Pod")})
