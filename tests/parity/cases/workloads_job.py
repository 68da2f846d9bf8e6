"""Jobs."""

from _workloads import (
    History, count, delete, gone, items, labels_of, names, notes_of, owners, patch, reaches, settled, status, tally,
    task, uid, wait, workload,
)

INDEX = "batch.kubernetes.io/job-completion-index"


def case_completions_and_parallelism(k):
    history = History(k)
    workload(k, "Job", "work", task(), completions=5, parallelism=2)
    k.see("status", status(reaches(k, "Job", "work", "Complete")))
    k.see("pods", tally(p["status"]["phase"] for p in items(k, "Pod")))
    k.see("at most 2 ran at once",
          all(sum(p["status"]["phase"] != "Succeeded" for p in s) <= 2 for s in history.states()))


def case_indexed(k):
    workload(k, "Job", "work", task(), completions=3, parallelism=3, completionMode="Indexed")
    k.see("status", status(reaches(k, "Job", "work", "Complete")))
    k.see("pods", [{"generateName": p["metadata"]["generateName"], "hostname": p["spec"]["hostname"],
                    "label": labels_of(p)[INDEX], "annotations": notes_of(p)} for p in items(k, "Pod")])
    k.see("env", items(k, "Pod")[0]["spec"]["containers"][0]["env"])


def case_backoff_limit_zero(k):
    workload(k, "Job", "work", task(exit_code=1), backoffLimit=0)
    k.see("status", status(reaches(k, "Job", "work", "Failed")))
    k.see("pods", [p["status"]["phase"] for p in items(k, "Pod")])


def case_pod_failure_policy(k):
    rules = [{"action": "Count", "onExitCodes": {"operator": "In", "values": [1]}},
             {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1, 42]}}]
    workload(k, "Job", "fatal", task(exit_code=42), podFailurePolicy={"rules": rules})
    workload(k, "Job", "counted", task(exit_code=1), podFailurePolicy={"rules": rules}, backoffLimit=0)
    for name in ("fatal", "counted"):
        k.see(name, status(reaches(k, "Job", name, "Failed")))


def case_suspend(k):
    workload(k, "Job", "work", task(exit_after="never"), parallelism=2, suspend=True)
    k.see("created suspended", {"status": status(reaches(k, "Job", "work", "Suspended")), "pods": names(k)})
    patch(k, "Job", "work", spec={"suspend": False})
    k.see("resumed", status(settled(k, "Job", "work", active=2, ready=2)))
    patch(k, "Job", "work", spec={"suspend": True})
    count(k, "Pod", 0)
    k.see("suspended again", status(settled(k, "Job", "work", active=0, ready=0, terminating=0)))


def case_active_deadline(k):
    workload(k, "Job", "work", task(exit_after="never"), parallelism=2, activeDeadlineSeconds=2)
    k.see("status", status(reaches(k, "Job", "work", "Failed")))
    k.see("pods", count(k, "Pod", 0))


def case_tracking_finalizer(k):
    workload(k, "Job", "short", task(labels={"app": "short"}))
    workload(k, "Job", "long", task(labels={"app": "long"}, exit_after="never"))
    reaches(k, "Job", "short", "Complete")
    settled(k, "Job", "long", ready=1)
    k.see("finalizers", {labels_of(p)["app"]: p["metadata"].get("finalizers") for p in items(k, "Pod")})
    delete(k, "Job", "long")  # orphans by default
    gone(k, "Job", "long")
    orphan = wait(k, "Pod", names(k, "Pod", "app=long")[0], lambda p: not p["metadata"].get("finalizers"))
    k.see("orphan", {"owners": owners(orphan), "phase": orphan["status"]["phase"]})


def case_generated_selector(k):
    job = workload(k, "Job", "work", task())
    [made] = count(k, "Pod", 1)
    for what, labels in (("selector", job["spec"]["selector"]["matchLabels"]), ("job", labels_of(job)),
                         ("pod", labels_of(made))):
        k.see(what, {key: value.replace(uid(job), "UID") for key, value in labels.items()})


def case_ttl_after_finished(k):
    workload(k, "Job", "kept", task(), ttlSecondsAfterFinished=3600)
    workload(k, "Job", "unfinished", task(exit_after="never"), ttlSecondsAfterFinished=0)
    workload(k, "Job", "expired", task(), ttlSecondsAfterFinished=1)
    reaches(k, "Job", "kept", "Complete")
    gone(k, "Job", "expired")
    k.see("jobs", names(k, "Job"))
    k.see("pods", sorted(owners(p) for p in count(k, "Pod", 2)))
