//! How far a workload has come in replacing its pods.

use towtank_apiserver::api::condition;
use towtank_apiserver::{Kind, Object, Server, Subresource};

use crate::text::counted;

/// The kinds that have rollouts.
pub(crate) const KINDS: [Kind; 3] = [Kind::DEPLOYMENT, Kind::STATEFUL_SET, Kind::DAEMON_SET];

/// Those of add-ons that have them too.
pub(crate) fn added_kinds(server: &Server) -> impl Iterator<Item = Kind> {
    server.registry().all().filter(|it| it.has(Subresource::Rollback)).map(|it| it.kind)
}

/// Whether a new template waits for somebody to resume it, or to delete the pods.
pub(crate) fn is_manual(workload: &Object) -> bool {
    let spec = &workload.body["spec"];
    spec["paused"].is_true() || spec.at("updateStrategy.type").str() == "OnDelete"
}

pub(crate) fn wanted(workload: &Object) -> i64 {
    workload
        .body
        .at(if workload.kind == Kind::DAEMON_SET { "status.desiredNumberScheduled" } else { "spec.replicas" })
        .int()
}

/// What `kubectl rollout status` would still wait for, in words that follow the workload's name.
pub(crate) fn remaining(workload: &Object) -> Option<String> {
    let count = |field: &str| workload.body["status"][field].int();
    let wanted = wanted(workload);
    let (updated, available, all) = match workload.kind {
        Kind::DAEMON_SET => (count("updatedNumberScheduled"), count("numberAvailable"), wanted),
        _ => (count("updatedReplicas"), count("availableReplicas"), count("replicas")),
    };
    let kept = workload.body.at("spec.updateStrategy.rollingUpdate.partition").int();
    if count("observedGeneration") < workload.generation {
        Some("has a spec that its controller has not seen".into())
    } else if updated < wanted - kept && !is_manual(workload) {
        Some(format!("has {updated} of {} updated", counted(wanted, "pod")))
    } else if all > wanted && !is_manual(workload) {
        Some(format!("still has {} to replace", counted(all - wanted, "old pod")))
    } else if available < wanted {
        Some(format!("has {available} of {} available", counted(wanted, "pod")))
    } else {
        // The deployer of a DeploymentConfig may yet fail, as in a hook.
        let progress = condition(&workload.body["status"], "Progressing").filter(|_| !KINDS.contains(&workload.kind));
        let is_open = progress.is_some_and(|it| it.reason() != "NewReplicationControllerAvailable");
        (is_open && !is_manual(workload)).then(|| "has not completed its latest version".into())
    }
}

/// Whether its controller has given up on the spec that it has now.
pub(crate) fn is_overdue(workload: &Object) -> bool {
    let status = &workload.body["status"];
    status["observedGeneration"].int() >= workload.generation
        && condition(status, "Progressing").is_some_and(|it| it.reason() == "ProgressDeadlineExceeded")
}
