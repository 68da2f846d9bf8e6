"""The rules of each workload kind."""

from _api import (Resource, claim, complaints, container, content, deletion, in_template, job, names, ok, pick,
                  see_changes, see_refusals, see_spec_refusals, template, warnings, workload)

START, END = "2020-01-01T00:00:00Z", "2020-01-02T00:00:00Z"


def on_no_node(**fields):
    """The spec of a DaemonSet without pods."""
    return pick(workload(template=template(nodeSelector={"no": "node"})), "selector", "template") | fields


def case_deployment(k):
    see_spec_refusals(
        k, "Deployment", workload(), no_selector={"selector": None},
        recreate={"strategy": {"type": "Recreate", "rollingUpdate": {}}},
        percentages={"strategy": {"rollingUpdate": {"maxSurge": "5", "maxUnavailable": "101%"}}},
        deadline={"minReadySeconds": 600}, pods_with_a_deadline={"template": template(activeDeadlineSeconds=1)},
        expression={"selector": {"matchExpressions": [{"key": "app", "operator": "In"}]}})
    k.see("Recreate", content(Resource(k, "Deployment").dry_create("a", spec=workload(strategy={"type": "Recreate"}))))
    k.see("a dotted name", warnings(Resource(k, "Deployment").dry_create("a.b", spec=workload())))


def case_daemon_set(k):
    see_spec_refusals(k, "DaemonSet", on_no_node(), both={"updateStrategy": {"rollingUpdate": {"maxSurge": 1}}},
                      neither={"updateStrategy": {"rollingUpdate": {"maxUnavailable": 0}}})
    sets = Resource(k, "DaemonSet")
    sets.create("a", spec=on_no_node())
    for what, patch in {"the template": in_template(hostname="a"), "the rest": {"spec": {"minReadySeconds": 1}},
                        "the annotation": {"metadata": {"annotations": None}}}.items():
        k.see(what, pick(ok(sets.merge("a", patch))["metadata"], "generation", "annotations"))


def case_stateful_set(k):
    mounting = template(containers=[container(volumeMounts=[{"name": "data", "mountPath": "/data"}])])
    data = {"metadata": {"name": "data"}, "spec": claim()}
    see_spec_refusals(k, "StatefulSet", workload(), no_claim={"template": mounting},
                      a_claim={"template": mounting, "volumeClaimTemplates": [data]},
                      an_empty_claim={"volumeClaimTemplates": [data | {"spec": {}}]},
                      policy={"podManagementPolicy": "Random"}, service={"serviceName": "a.b"})
    sets = Resource(k, "StatefulSet")
    sets.create("a", spec=workload())
    see_changes(k, sets, "a", service={"spec": {"serviceName": "b"}}, ordinals={"spec": {"ordinals": {"start": 3}}},
                strategy={"spec": {"updateStrategy": {"type": "OnDelete"}}})


def case_replication_controller(k):
    controllers = Resource(k, "ReplicationController")
    created = controllers.create("a", spec={"replicas": 0, "template": template()})
    k.see("from the template", [created["metadata"]["labels"], created["spec"]["selector"], created["status"]])
    see_refusals(k, "ReplicationController", empty={"spec": {}},
                 other_pods={"spec": {"selector": {"app": "other"}, "template": template()}})
    k.see("scale", ok(controllers.get("a/scale"))["status"])
    k.see("pods are orphaned", deletion(ok(controllers.delete("a"))))


def case_status_counts(k):
    for kind in ("Deployment", "ReplicaSet", "StatefulSet"):
        objects = Resource(k, kind)
        objects.create("a", spec=workload())
        see_changes(k, objects, "a/status", ready={"status": {"replicas": 1, "readyReplicas": 2}},
                    available={"status": {"replicas": 1, "availableReplicas": 1}})


def case_controller_revision(k):
    revisions = Resource(k, "ControllerRevision")
    revisions.create("a", data={"a": 1}, revision=1)
    see_changes(k, revisions, "a", data={"data": {"a": 2}})
    see_refusals(k, "ControllerRevision", no_data={"revision": -1})


def case_job_selector(k):
    selector = {"matchLabels": {"app": "web"}}
    see_spec_refusals(k, "Job", job(), not_manual={"selector": selector}, no_selector={"manualSelector": True})
    made = Resource(k, "Job").create("a", {"labels": {"own": "1"}}, spec=job(manualSelector=True, selector=selector))
    k.see("manual", [made["metadata"]["labels"], made["spec"]["selector"], made["spec"]["template"]["metadata"]])


def case_indexed_job(k):
    indexed = job(completionMode="Indexed", completions=3)
    see_spec_refusals(k, "Job", job(), plain={"backoffLimitPerIndex": 1},
                      endless={"completionMode": "Indexed", "parallelism": 1})
    see_spec_refusals(k, "Job", indexed, failures={"backoffLimitPerIndex": 1, "maxFailedIndexes": 4}, **{
        f"indexes {text}": {"successPolicy": {"rules": [{"succeededIndexes": text, "succeededCount": 2}]}}
        for text in ("0-2", "1", "0,3", "2,1", "a")})
    jobs = Resource(k, "Job")
    k.see("backoffLimit", jobs.create("a", spec=indexed | {"backoffLimitPerIndex": 1})["spec"]["backoffLimit"])
    see_changes(k, jobs, "a", alone={"spec": {"completions": 5}},
                together={"spec": {"completions": 5, "parallelism": 5}})


def case_job_failure_policy(k):
    def policy(action="FailJob", **rule):
        return {"podFailurePolicy": {"rules": [{"action": action, **rule}]}}

    disrupted = policy(onPodConditions=[{"type": "DisruptionTarget"}])
    see_spec_refusals(k, "Job", job(), empty=policy(), zero=policy(onExitCodes={"operator": "In", "values": [1, 0]}),
                      index=policy("FailIndex", onExitCodes={"operator": "NotIn", "values": [0], "containerName": "b"}),
                      restarting=disrupted | {"template": template(restartPolicy="OnFailure")},
                      replacement=disrupted | {"podReplacementPolicy": "TerminatingOrFailed"})
    spec = ok(Resource(k, "Job").dry_create("a", spec=job(**disrupted)))["spec"]
    k.see("defaults", pick(spec, "podFailurePolicy", "podReplacementPolicy"))


def case_job_updates(k):
    jobs = Resource(k, "Job")
    for name, suspend in (("running", False), ("suspended", True)):
        jobs.create(name, spec=job(suspend=suspend))
        see_changes(k, jobs, name, **{f"{name} {what}": patch for what, patch in {
            "nodes": in_template(nodeSelector={"a": "b"}), "hostname": in_template(hostname="a"),
            "completions": {"spec": {"completions": 2}}, "parallelism": {"spec": {"parallelism": 2}}}.items()})
    k.see("pods are orphaned", deletion(ok(jobs.delete("running"))))


def case_job_status(k):
    def status(*kinds, **fields):
        return {"status": {"conditions": [{"type": kind, "status": "True"} for kind in kinds], **fields}}

    jobs = Resource(k, "Job")
    jobs.create("a", spec=job())
    complete = status("SuccessCriteriaMet", "Complete", startTime=START, completionTime=END, succeeded=1)
    see_changes(k, jobs, "a/status", bare_success=status("Complete"), bare_failure=status("Failed", active=1),
                early_end=status(completionTime=END), ready=status(ready=1), indexes=status(completedIndexes="0"))
    k.see("complete", complaints(jobs.merge("a/status", complete)))
    k.see("by successes", names(jobs.list(fieldSelector="status.successful=1")))
    see_changes(k, jobs, "a/status", fewer={"status": {"succeeded": 0}}, undone={"status": {"conditions": None}})


def case_cron_job(k):
    base = {"schedule": "@daily", "suspend": True, "jobTemplate": {"spec": job()}}
    schedules = ("* * * *", "0 0 * * 7", "0 0 * JAN mon-fri", "5/15 ? * * *", "0 0 L * *", "*/0 * * * *", "@every 1h",
                 "@reboot", "0 0 30 2 *", "TZ=UTC 0 0 * * *", "0 0 0 * *")
    see_spec_refusals(k, "CronJob", base, policy={"concurrencyPolicy": "Queue"},
                      **{text: {"schedule": text} for text in schedules},
                      **{f"zone {name}": {"timeZone": name} for name in ("Asia/Tokyo", "Mars/Olympus", "Local", "")})
    k.see("a long name", complaints(Resource(k, "CronJob").dry_create("a" * 53, spec=base)))


def case_autoscaler(k):
    base = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}, "maxReplicas": 3}
    k.see("defaults", content(Resource(k, "HorizontalPodAutoscaler").dry_create("a", spec=base | {"behavior": {}})))
    see_spec_refusals(
        k, "HorizontalPodAutoscaler", base, zero={"minReplicas": 0}, crossed={"minReplicas": 4},
        no_source={"metrics": [{"type": "Pods"}]}, no_group={"scaleTargetRef": {"kind": "Deployment", "name": "a"}},
        no_target={"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization"}}}]},
        window={"behavior": {"scaleDown": {"stabilizationWindowSeconds": 3601}}})
