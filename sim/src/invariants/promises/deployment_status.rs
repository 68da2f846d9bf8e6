//! What a Deployment promises of its status.

use std::sync::Arc;

use towtank_apiserver::api::{Condition, DeploymentStatus, condition};
use towtank_apiserver::{Json, Kind, Object, Time};
use towtank_controllers::named::DEPLOYMENT;

use super::act::Act;
use super::act::Sort::Status;
use super::deployments::{Rollout, has_template_of, is_complete};
use super::pods::time;
use super::rule::{Broken, Kept, Promise, at_rest, counts, on, same};
use super::view::View;

const COMPLETE: &str = "NewReplicaSetAvailable";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";
const PAUSED: &str = "DeploymentPaused";
const COUNTS: [&str; 6] =
    ["observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"];

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "deployment-status",
        description: "A Deployment's status adds up those of its sets, and is `Available` just when enough pods are.",
        rules: &[
            on(DEPLOYMENT, Status, Kind::DEPLOYMENT, reports_what_it_saw),
            at_rest(DEPLOYMENT, Kind::DEPLOYMENT, reports_what_is),
        ],
    },
    Promise {
        name: "deployment-progress",
        description: "`Progressing` says whether a rollout moves, is complete, is paused or has passed its deadline.",
        rules: &[
            on(DEPLOYMENT, Status, Kind::DEPLOYMENT, judges_progress),
            at_rest(DEPLOYMENT, Kind::DEPLOYMENT, has_judged_progress).looking_ahead(),
        ],
    },
];

/// Some writes only set a condition, and leave the counts as they were.
fn has_counted(act: &Act) -> bool {
    let [before, after] = act.statuses();
    COUNTS.iter().any(|field| before[*field] != after[*field])
}

fn reports_what_it_saw(act: &Act) -> Kept {
    let [had, has] = act.statuses().map(|status| status["collisionCount"].int());
    require!(had == has || has_collided(act), "its collisionCount moves, and no other set has the name that it wanted");
    let [was, is] = act.statuses().map(|status| condition(status, "Available"));
    let is_renewed = was.zip(is).is_some_and(|(was, is)| was.status() == is.status() && was.0 != is.0);
    require!(
        !is_renewed || act.circumstances.was_meddled_with(act.after),
        "Available is written anew, and is the same"
    );
    is_true_of(&given!(Rollout::of(act).filter(|_| has_counted(act))), &act.after.body["status"])
}

fn has_collided(act: &Act) -> bool {
    let mut namesakes =
        act.failures().into_iter().filter_map(|(request, _)| act.get_any(Kind::REPLICA_SET, &request.key));
    namesakes.any(|set| !(set.is_controlled_by(act.after) && has_template_of(set, act.after)))
}

fn reports_what_is(view: &View, deployment: &Arc<Object>) -> Kept {
    let rollout = given!(Rollout::seen(view, deployment));
    let status = &deployment.body["status"];
    is_true_of(&rollout, status)?;
    let mut sets = rollout.new.iter().chain(&rollout.old);
    let has_failed = sets.any(|set| condition(set.status().0, "ReplicaFailure").is_some());
    let says_so = condition(status, "ReplicaFailure").is_some();
    require!(rollout.is_scaling || has_failed == says_so, "its condition ReplicaFailure is not that of its sets");
    Ok(())
}

fn is_true_of(rollout: &Rollout, status: &Json) -> Kept {
    let available = rollout.total(|set| set.status().available_replicas());
    let numbers = [
        rollout.deployment.generation,
        rollout.total(|set| set.status().replicas()),
        rollout.new.as_ref().map_or(0, |set| set.status().replicas()),
        rollout.total(|set| set.status().ready_replicas()),
        available,
        (rollout.total(|set| set.spec().replicas()) - available).max(0),
    ];
    counts(status, &Vec::from_iter(COUNTS.into_iter().zip(numbers)))?;
    let is_enough = if available >= rollout.fewest { "True" } else { "False" };
    same("Available", condition(status, "Available").map_or("absent", Condition::status), is_enough)
}

fn reason(status: &Json) -> &str {
    condition(status, "Progressing").map_or("absent", Condition::reason)
}

fn has_deadline(deployment: &Object) -> bool {
    deployment.body["spec"]["progressDeadlineSeconds"].int() != i64::from(i32::MAX)
}

/// When the rollout counts as stuck, unless it moves before then.
fn deadline(deployment: &Object, status: &Json) -> Option<Time> {
    let last_progress = time(&condition(status, "Progressing")?.0["lastUpdateTime"])?;
    Some(last_progress.plus_seconds(deployment.body["spec"]["progressDeadlineSeconds"].int()))
}

fn has_progressed(before: DeploymentStatus, after: DeploymentStatus) -> bool {
    let old = |it: DeploymentStatus| it.replicas() - it.updated_replicas();
    after.updated_replicas() > before.updated_replicas()
        || old(after) < old(before)
        || after.ready_replicas() > before.ready_replicas()
        || after.available_replicas() > before.available_replicas()
}

fn judges_progress(act: &Act) -> Kept {
    let rollout = given!(Rollout::of(act));
    let deployment = &rollout.deployment;
    let [before, after] = act.statuses();
    let is_paused = deployment.spec().paused();
    let has_progressed = has_progressed(DeploymentStatus(before), DeploymentStatus(after));
    let is_renewed = deadline(deployment, before) != deadline(deployment, after);
    match reason(after) {
        "absent" => {}
        _ if reason(after) == reason(before) && !is_renewed => {}
        _ if !has_deadline(deployment) => return Err(Broken("without a deadline there is no Progressing".into())),
        PAUSED => require!(is_paused && reason(before) != TIMED_OUT, "it is not paused, or has timed out already"),
        "DeploymentResumed" => require!(!is_paused && reason(before) == PAUSED, "it has not been resumed"),
        COMPLETE => require!(is_complete(deployment, after), "its rollout is not complete"),
        "ReplicaSetCreateError" => {
            require!(act.failures().iter().any(|(_, code)| *code != 409), "it has not been refused a ReplicaSet");
        }
        "ReplicaSetUpdated" => require!(has_progressed, "its rollout has made no progress"),
        TIMED_OUT => require!(
            deadline(deployment, before).is_some_and(|it| it < act.at) && ![COMPLETE, PAUSED].contains(&reason(before)),
            "its progress deadline has not passed"
        ),
        _ => {}
    }
    let is_rolling_out =
        has_counted(act) && has_deadline(deployment) && !rollout.is_scaling && !deployment.is_deleting();
    // Pods that come and go do not reopen a rollout that is complete.
    let is_over = reason(before) == COMPLETE && after["replicas"] == after["updatedReplicas"];
    if is_rolling_out && (is_over || is_complete(deployment, after)) {
        same("the reason of Progressing", reason(after), COMPLETE)?;
    } else if is_rolling_out && has_progressed {
        same("the reason of Progressing", reason(after), "ReplicaSetUpdated")?;
        let updated = condition(after, "Progressing").and_then(|it| time(&it.0["lastUpdateTime"]));
        require!(act.is_now(updated), "its progress does not put the deadline off");
    }
    Ok(())
}

fn has_judged_progress(view: &View, deployment: &Arc<Object>) -> Kept {
    let rollout = given!(Rollout::seen(view, deployment).filter(|_| has_deadline(deployment)));
    let status = &deployment.body["status"];
    if rollout.deployment.spec().paused() {
        require!([PAUSED, TIMED_OUT].contains(&reason(status)), "it is paused, and Progressing does not say so");
    } else if !rollout.is_scaling && is_complete(deployment, status) {
        same("the reason of Progressing", reason(status), COMPLETE)?;
    } else if !rollout.is_scaling && ![COMPLETE, TIMED_OUT].contains(&reason(status)) {
        require!(reason(status) != PAUSED, "it is not paused, and Progressing says that it is");
        let is_overdue = deadline(deployment, status).is_some_and(|it| it.plus_seconds(2) < view.now);
        require!(!is_overdue, "its progress deadline has passed, and Progressing does not say so");
    }
    Ok(())
}
