//! The defaults of the kinds that make pods, and of the autoscaler that scales them.

use crate::{Json, json};

pub(super) fn daemon_set_spec(spec: &mut Json) {
    spec.set_default("revisionHistoryLimit", 10);
    let mut strategy = spec["updateStrategy"].clone();
    strategy.set_default("type", "RollingUpdate");
    if strategy["type"].str() == "RollingUpdate" {
        strategy["rollingUpdate"].set_default("maxSurge", 0);
        strategy["rollingUpdate"].set_default("maxUnavailable", 1);
    } else if strategy["rollingUpdate"].is_set() {
        ["maxSurge", "maxUnavailable"].into_iter().for_each(|limit| strategy["rollingUpdate"].set_default(limit, 0));
    }
    spec.set("updateStrategy", strategy);
}

pub(super) fn deployment_spec(spec: &mut Json) {
    spec.set_default("progressDeadlineSeconds", 600);
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    let mut strategy = spec["strategy"].clone();
    strategy.set_default("type", "RollingUpdate");
    if strategy["type"].str() == "RollingUpdate" {
        strategy["rollingUpdate"].set_default("maxSurge", "25%");
        strategy["rollingUpdate"].set_default("maxUnavailable", "25%");
    }
    spec.set("strategy", strategy);
}

/// Unlike its successors, it may leave its selector to follow from its template.
pub(super) fn replication_controller_spec(spec: &mut Json) {
    spec.set_default("selector", spec.at("template.metadata.labels").clone());
}

pub(super) fn stateful_set_spec(spec: &mut Json) {
    spec.set_default("podManagementPolicy", "OrderedReady");
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    let strategy = &mut spec["updateStrategy"];
    if strategy["type"].is_null() {
        // Only a set that names no strategy gets `rollingUpdate`. One that names the type alone goes without.
        strategy.set("type", "RollingUpdate");
        strategy.set_default("rollingUpdate", json! {});
    }
    if strategy["type"].str() == "RollingUpdate" && strategy["rollingUpdate"].is_set() {
        strategy["rollingUpdate"].set_default("partition", 0);
    }
    for when in ["whenDeleted", "whenScaled"] {
        spec["persistentVolumeClaimRetentionPolicy"].set_default(when, "Retain");
    }
    // Kubernetes' conversion gives each template its type, whatever the client sent.
    if spec["volumeClaimTemplates"].is_set() {
        for claim in spec["volumeClaimTemplates"].items_mut() {
            claim.set("apiVersion", "v1");
            claim.set("kind", "PersistentVolumeClaim");
        }
    }
}

pub(super) fn cron_job_spec(spec: &mut Json) {
    spec.set_default("concurrencyPolicy", "Allow");
    spec.set_default("failedJobsHistoryLimit", 1);
    spec.set_default("successfulJobsHistoryLimit", 3);
    spec.set_default("suspend", false);
}

/// The defaults that a Job gets and a job template does not.
pub(super) fn job(job: &mut Json) {
    let mut spec = job["spec"].clone();
    // A Job with a parallelism and no completions is a work queue, and must not get any.
    if spec["parallelism"].is_null() {
        spec.set_default("completions", 1);
        spec.set("parallelism", 1);
    }
    // With a limit for each index, the limit for the whole Job must not cut in first.
    spec.set_default("backoffLimit", if spec["backoffLimitPerIndex"].is_set() { i32::MAX } else { 6 });
    spec.set_default("completionMode", "NonIndexed");
    spec.set_default("manualSelector", false);
    // A failure policy can judge only a pod that has ended, so the replacement waits for that.
    let replacement = if spec["podFailurePolicy"].is_set() { "Failed" } else { "TerminatingOrFailed" };
    spec.set_default("podReplacementPolicy", replacement);
    spec.set_default("suspend", false);
    job.set("spec", spec);
}

pub(super) fn autoscaler_spec(spec: &mut Json) {
    spec.set_default("minReplicas", 1);
    let cpu = json! { "name": "cpu", "target": json! { "averageUtilization": 80, "type": "Utilization" } };
    spec.set_default("metrics", [json! { "resource": cpu, "type": "Resource" }]);
    // An autoscaler with no `behavior` at all follows the controller's older rules, and gets none.
    if spec["behavior"].is_set() {
        let policy = |kind, value| json! { "periodSeconds": 15, "type": kind, "value": value };
        let up = spec.at_mut("behavior.scaleUp");
        up.set_default("policies", [policy("Pods", 4), policy("Percent", 100)]);
        up.set_default("selectPolicy", "Max");
        up.set_default("stabilizationWindowSeconds", 0);
        let down = spec.at_mut("behavior.scaleDown");
        down.set_default("policies", [policy("Percent", 100)]);
        down.set_default("selectPolicy", "Max");
    }
}
