//! The status of a DeploymentConfig.

use towtank_model::api::{ReplicationController, condition, set_condition};
use towtank_model::{Json, Object, Time, json};

use super::leeway;
use super::rollout::{Phase, is_cancelled, pod_key, replicas_of};

pub(super) fn progress(status: &str, reason: &str, message: String) -> Json {
    json! { "message": message, "reason": Json::unless_zero(reason), "status": status, "type": "Progressing" }
}

/// `news` is a condition that goes before what the latest rollout shows.
pub(super) fn of(
    config: &Object,
    rollouts: &[ReplicationController],
    latest: Option<&ReplicationController>,
    news: Option<Json>,
    now: Time,
) -> Json {
    let (spec, old) = (&config.body["spec"], &config.body["status"]);
    let total = |field: &str| rollouts.iter().map(|it| it.body["status"][field].int()).sum::<i64>();
    let available = total("availableReplicas");
    let mut status = old.clone();
    status.set("availableReplicas", available);
    status.set("readyReplicas", Json::unless_zero(total("readyReplicas")));
    status.set("replicas", total("replicas"));
    status.set("unavailableReplicas", (rollouts.iter().map(|it| replicas_of(it)).sum::<i64>() - available).max(0));
    status.set("updatedReplicas", latest.map_or(0, |it| it.body["status"]["replicas"].int()));
    // A change of the replicas is not acted on until the rollout is over.
    if latest.is_none_or(|it| Phase::of(it).is_final()) || spec["paused"].is_true() {
        status.set("observedGeneration", config.generation);
    }
    let replicas = spec["replicas"].int();
    let (holds, has) = match available > 0 && available >= replicas - leeway(spec, replicas).1 {
        true => ("True", "has"),
        false => ("False", "does not have"),
    };
    let message = format!("Deployment config {has} minimum availability.");
    update(&mut status, json! { "message": message, "status": holds, "type": "Available" }, now);
    if let Some(progress) = news.or_else(|| progress_of(latest?, old, &status)) {
        update(&mut status, progress, now);
    }
    status
}

fn progress_of(latest: &Object, old: &Json, new: &Json) -> Option<Json> {
    let name = latest.key.name.as_str();
    let updated = |status: &Json| status["updatedReplicas"].int();
    let outdated = |status: &Json| status["replicas"].int() - updated(status);
    let (status, reason, message) = match Phase::of(latest) {
        Phase::Pending => {
            let pod = pod_key(&latest.key, "deploy").name;
            ("Unknown", "", format!("replication controller {name:?} is waiting for pod {:?} to run", &*pod))
        }
        Phase::Running if updated(new) > updated(old) || outdated(new) < outdated(old) => {
            ("True", "ReplicationControllerUpdated", format!("replication controller {name:?} is progressing"))
        }
        Phase::New | Phase::Running => return None,
        Phase::Complete => (
            "True",
            "NewReplicationControllerAvailable",
            format!("replication controller {name:?} successfully rolled out"),
        ),
        Phase::Failed if is_cancelled(latest) => {
            ("False", "RolloutCancelled", format!("rollout of replication controller {name:?} was cancelled"))
        }
        Phase::Failed => {
            ("False", "ProgressDeadlineExceeded", format!("replication controller {name:?} has failed progressing"))
        }
    };
    Some(progress(status, reason, message))
}

/// A condition that says the same keeps its times, or each write would lead to another.
fn update(status: &mut Json, new: Json, now: Time) {
    let old = condition(status, new["type"].str());
    if !old.is_some_and(|old| ["message", "reason", "status"].iter().all(|field| old.0[field] == new[field])) {
        set_condition(status, new.with("lastUpdateTime", now), now);
    }
}
