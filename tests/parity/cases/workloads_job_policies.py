"""Jobs that fail, shrink, resume or end early, and the history of CronJobs."""

import time

from _workloads import (
    count, create, cron_job, delete, get, gone, items, make_overdue, name_of, names, notes_of, owners, patch, quiet,
    reaches, ref, settled, started, status, task, tidy, wait, workload,
)

INDEX = "batch.kubernetes.io/job-completion-index"
INDEXED = {"completionMode": "Indexed", "completions": 3, "parallelism": 3}
YEARLY = "0 0 1 1 *"


def messages(job):
    return {c["type"]: c["message"] for c in job["status"]["conditions"]}


def end(k, index, phase):
    [found] = items(k, "Pod", f"{INDEX}={index}")
    patch(k, "Pod", f"{name_of(found)}/status", status={"phase": phase})


def start(k, active, **spec):
    workload(k, "Job", "work", task(exit_after="never", stop_after=spec.pop("stop_after", "0s")), **spec)
    return settled(k, "Job", "work", active=active, ready=active)


def case_backoff_limit_per_index(k):
    start(k, 3, backoffLimitPerIndex=0, **INDEXED)
    k.see(
        "annotations",
        sorted(sorted(item for item in notes_of(p).items() if "batch" in item[0]) for p in items(k, "Pod")),
    )
    end(k, 1, "Failed")
    k.see("one failed", status(settled(k, "Job", "work", failed=1, active=2)))
    end(k, 0, "Succeeded")
    end(k, 2, "Succeeded")
    done = reaches(k, "Job", "work", "Failed")
    k.see("end", {"status": status(done), "messages": messages(done)})


def case_index_is_retried_with_its_count(k):
    workload(k, "Job", "work", task(exit_code=1), completionMode="Indexed", backoffLimitPerIndex=1, maxFailedIndexes=0)
    done = reaches(k, "Job", "work", "Failed")
    k.see("end", {"status": status(done), "messages": messages(done)})
    k.see("counts", sorted(notes_of(p)["batch.kubernetes.io/job-index-failure-count"] for p in items(k, "Pod")))


def case_success_policy(k):
    start(
        k,
        3,
        successPolicy={"rules": [{"succeededCount": 3}, {"succeededIndexes": "1-2", "succeededCount": 1}]},
        **INDEXED,
    )
    end(k, 0, "Succeeded")
    settled(k, "Job", "work", succeeded=1)
    end(k, 2, "Succeeded")
    done = reaches(k, "Job", "work", "Complete")
    k.see("end", {"status": status(done), "messages": messages(done)})
    k.see("pods", sorted(notes_of(p)[INDEX] for p in count(k, "Pod", 2)))


def case_ignored_failure(k):
    rule = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    start(k, 1, backoffLimit=0, podFailurePolicy={"rules": [rule]})
    patch(
        k,
        "Pod",
        f"{names(k)[0]}/status",
        status={"phase": "Failed", "conditions": [{"type": "DisruptionTarget", "status": "True"}]},
    )
    k.see("backing off", status(settled(k, "Job", "work", active=0, ready=0)))
    count(k, "Pod", 2)
    k.see("replaced", status(settled(k, "Job", "work", active=1, ready=1)))


def case_status_while_backing_off(k):
    """The controller then reports no active pods, which the server refuses while one is ready."""
    start(k, 2, parallelism=2, completions=2)
    patch(k, "Pod", f"{names(k)[0]}/status", status={"phase": "Failed"})
    k.see("status", status(settled(k, "Job", "work", failed=1)))


@tidy
def case_deleted_pod_counts_as_failed(k):
    start(k, 1, stop_after="never")
    delete(k, "Pod", names(k)[0])
    k.see("status", status(settled(k, "Job", "work", failed=1, terminating=1)))
    k.see("finalizers", items(k, "Pod")[0]["metadata"].get("finalizers"))


@tidy
def case_replacement_waits_for_the_end(k):
    start(k, 1, stop_after="never", podReplacementPolicy="Failed")
    delete(k, "Pod", names(k)[0])
    k.see("status", status(settled(k, "Job", "work", active=0, terminating=1)))
    k.see("finalizers", [p["metadata"].get("finalizers") for p in items(k, "Pod")])


def case_elastic_indexes(k):
    start(k, 3, **INDEXED)
    end(k, 2, "Succeeded")
    settled(k, "Job", "work", succeeded=1)
    patch(k, "Job", "work", spec={"completions": 1, "parallelism": 1})
    count(k, "Pod", 2)
    k.see("shrunk", status(settled(k, "Job", "work", active=1, terminating=0)))
    k.see("pods", sorted(notes_of(p)[INDEX] for p in items(k, "Pod")))


def case_work_queue(k):
    start(k, 2, parallelism=2)
    first, second = names(k)
    patch(k, "Pod", f"{first}/status", status={"phase": "Succeeded"})
    k.see("one done", status(settled(k, "Job", "work", succeeded=1)))
    patch(k, "Pod", f"{second}/status", status={"phase": "Succeeded"})
    k.see("both done", status(reaches(k, "Job", "work", "Complete")))


def case_resuming_restarts_the_clock(k):
    before = start(k, 1)["status"]["startTime"]
    patch(k, "Job", "work", spec={"suspend": True})
    count(k, "Pod", 0)
    settled(k, "Job", "work", terminating=0)
    time.sleep(1)
    patch(k, "Job", "work", spec={"suspend": False})
    resumed = settled(k, "Job", "work", active=1, ready=1)
    k.see("resumed", {"status": status(resumed), "starts later": resumed["status"]["startTime"] > before})


def case_nothing_to_do(k):
    workload(k, "Job", "none", task(), completions=0)
    workload(k, "Job", "held", task(), parallelism=0)
    workload(k, "Job", "foreign", task(), managedBy="example.com/other")
    k.see("no completions", status(reaches(k, "Job", "none", "Complete")))
    k.see("no parallelism", status(wait(k, "Job", "held", lambda j: j["status"]["startTime"])))
    k.see("managed elsewhere", {"status": get(k, "Job", "foreign")["status"], "pods": names(k)})


def case_adoption_adds_the_finalizer(k):
    started(k, "stray", restartPolicy="Never", exit_after="never")
    start(k, 1, manualSelector=True)
    k.see("adopted", [[owners(p), p["metadata"].get("finalizers")] for p in items(k, "Pod")])
    patch(k, "Pod", "stray", metadata={"labels": {"app": "other"}})
    k.see("released", wait(k, "Pod", "stray", lambda p: not owners(p))["metadata"].get("finalizers"))


def case_cron_job_history(k):
    cron_job(k, "report", YEARLY, task(), suspend=True, successfulJobsHistoryLimit=1, failedJobsHistoryLimit=0)
    owner = {"ownerReferences": [ref(get(k, "CronJob", "report"), controller=True)]}
    for name in ("z-first", "a-second"):
        workload(k, "Job", name, task(), owner)
        reaches(k, "Job", name, "Complete")
    workload(k, "Job", "broken", task(exit_code=1), owner, backoffLimit=0)
    k.see("kept", [name_of(job) for job in count(k, "Job", 1)])
    k.see("status", status(get(k, "CronJob", "report")))


def case_cron_job_time_zone_and_missing_job(k):
    create(k, "CronJob", "report", spec={"schedule": "0 0 1 1 *", "timeZone": "Asia/Kolkata",
                                         "jobTemplate": {"spec": {"template": task(exit_after="never")}}})
    make_overdue(k, "report")
    cron = wait(k, "CronJob", "report", lambda c: c["status"]["active"])
    [job] = items(k, "Job")
    k.see("times", [cron["status"]["lastScheduleTime"][4:], *(value[4:] for value in notes_of(job).values())])
    k.see("entry", sorted(cron["status"]["active"][0]))
    delete(k, "Job", name_of(job), propagationPolicy="Background")
    gone(k, "Job", name_of(job))
    k.see("afterwards", status(wait(k, "CronJob", "report", lambda c: not c["status"].get("active"))))
    quiet()
    k.see("jobs", names(k, "Job"))
