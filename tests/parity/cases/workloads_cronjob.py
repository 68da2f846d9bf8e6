"""CronJobs, made to fire at once by a last run that lies in the past."""

import calendar
import time

from _workloads import (
    count, cron_job, items, labels_of, make_overdue, name_of, names, notes_of, owners, patch, quiet, references,
    status, task, wait,
)

KIND, YEARLY = "CronJob", "0 0 1 1 *"


def case_runs_the_latest_missed_time(k):
    cron_job(k, "report", YEARLY, task())
    make_overdue(k, "report")
    done = wait(k, KIND, "report", lambda c: c["status"]["lastSuccessfulTime"] and not c["status"].get("active"))
    [job] = items(k, "Job")
    year = time.gmtime().tm_year
    minutes = calendar.timegm((year, 1, 1, 0, 0, 0)) // 60
    k.see("status", status(done) | {"lastScheduleTime": done["status"]["lastScheduleTime"].replace(str(year), "YEAR")})
    k.see("job", {"name": name_of(job).replace(str(minutes), "MINUTES"), "labels": labels_of(job),
                  "references": references(job),
                  "annotations": {key: value.replace(str(year), "YEAR") for key, value in notes_of(job).items()}})


def case_suspend_and_starting_deadline(k):
    cron_job(k, "suspended", YEARLY, task(), suspend=True)
    cron_job(k, "late", YEARLY, task(), startingDeadlineSeconds=10)
    for name in ("suspended", "late"):
        make_overdue(k, name)
    quiet()
    k.see("jobs", names(k, "Job"))
    patch(k, KIND, "suspended", spec={"suspend": False})
    k.see("resumed", [owners(job) for job in count(k, "Job", 1)])


def case_concurrency_policy(k):
    policies = ("Allow", "Forbid", "Replace")
    for policy in policies:
        name = policy.lower()
        cron_job(k, name, YEARLY, task(exit_after="never"), concurrencyPolicy=policy)
        make_overdue(k, name)
        wait(k, KIND, name, lambda c: c["status"]["active"])
    first = names(k, "Job")
    for policy in policies:
        patch(k, KIND, policy.lower(), spec={"schedule": "0 0 1 7 *", "suspend": True})
        make_overdue(k, policy.lower())
        patch(k, KIND, policy.lower(), spec={"suspend": False})
    k.until("two new Jobs", lambda: len(set(names(k, "Job")) - set(first)) == 2)
    quiet()
    k.see("jobs",
          sorted(f"{owners(job)[0]} {'first' if name_of(job) in first else 'second'}" for job in items(k, "Job")))
