"""The Events that controllers and the scheduler report."""

import re

from _workloads import (
    GATE, count, cron_job, items, make_overdue, name_of, ok, patch, quiet, reaches, roll, running, scale, settled,
    task, template, tidy, wait, workload,
)


def events(k, kind, number):
    """What has been said of the objects of a kind, once there are that many different things."""
    def probe():
        found = ok(k.request("GET", k.path("events"), fieldSelector=f"involvedObject.kind={kind}"))["items"]
        lines = {
            " | ".join([e["type"], e["reason"], e["source"].get("component") or e["reportingComponent"], e["message"]])
            for e in found
        }
        shown = sorted({re.sub(r"-[bcdfghjklmnpqrstvwxz0-9]{5,}\b", "-*", line) for line in lines})
        return len(shown) >= number and shown
    k.until(f"{number} events", probe)
    quiet()
    return probe()


def case_deployment(k):
    running(k, "Deployment", "web", 2, strategy={"type": "Recreate"})
    roll(k, "Deployment", "web", 2, template("v2"))
    k.see("deployment", events(k, "Deployment", 2))
    k.see("replica sets", events(k, "ReplicaSet", 2))


def case_stateful_set_and_daemon_set(k):
    running(k, "StatefulSet", "db", 1, template(labels={"app": "db"}))
    scale(k, "StatefulSet", "db", 0)
    count(k, "Pod", 0)
    running(k, "DaemonSet", "agent", 1, template(nodeSelector={"kubernetes.io/hostname": "node-0"}))
    k.see("scheduler", [line for line in events(k, "Pod", 2) if "agent" in line])
    patch(k, "Pod", f"{name_of(items(k, 'Pod')[0])}/status", status={"phase": "Failed"})
    # The controller has no expectations, so with a stale cache it may try to delete the pod a second time.
    k.see("stateful set", [line for line in events(k, "StatefulSet", 2) if not line.endswith('"db-0" not found')])
    k.see("daemon set", events(k, "DaemonSet", 3))


def case_job_and_cron_job(k):
    cron_job(k, "report", "0 0 1 1 *", task())
    make_overdue(k, "report")
    workload(k, "Job", "broken", task(exit_code=1), backoffLimit=0)
    workload(k, "Job", "idle", task(), suspend=True)
    wait(k, "CronJob", "report", lambda c: c["status"]["lastSuccessfulTime"])
    reaches(k, "Job", "broken", "Failed")
    k.see("jobs", events(k, "Job", 5))
    k.see("cron job", events(k, "CronJob", 2))


def case_refused_creates(k):
    workload(k, "ReplicationController", "web", template(serviceAccountName="nobody"))
    k.see("events", events(k, "ReplicationController", 1))


@tidy
def case_many_are_combined_and_limited(k):
    workload(k, "ReplicaSet", "web", template(schedulingGates=GATE), replicas=40)
    settled(k, "ReplicaSet", "web", replicas=40)

    def counts():
        return sorted(e["count"] for e in ok(k.request("GET", k.path("events")))["items"])
    k.until("25 occurrences", lambda: sum(counts()) >= 25)
    quiet()
    k.see("counts", counts())
    k.see("messages", events(k, "ReplicaSet", 2))
