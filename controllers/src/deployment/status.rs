//! A Deployment's counts and conditions.

use towtank_model::api::{DeploymentStatus, condition};
use towtank_model::{Json, Result, Str, Time, json};

use super::Rollout;
use crate::replica_set::FAILURE;

pub(super) const PROGRESSING: &str = "Progressing";
const COMPLETE: &str = "NewReplicaSetAvailable";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";
const PAUSED: &str = "DeploymentPaused";

fn remove_condition(status: &mut Json, kind: &str) {
    if condition(status, kind).is_some() {
        status["conditions"].items_mut().retain(|other| other["type"].str() != kind);
    }
}

/// Puts the condition last, as updated at `now`. Its `lastTransitionTime` moves only if its status does.
fn renew_condition(status: &mut Json, [kind, holds, reason]: [&str; 3], message: Json, now: Time) {
    let unchanged = condition(status, kind).filter(|old| old.status() == holds);
    let new = json! {
        "lastTransitionTime": unchanged.and_then(|old| old.last_transition_time()).unwrap_or(now),
        "lastUpdateTime": now,
        "message": message,
        "reason": reason,
        "status": holds,
        "type": kind,
    };
    let others = status["conditions"].items().iter().filter(|other| other["type"].str() != kind);
    status["conditions"] = others.cloned().chain([new]).collect();
}

impl Rollout<'_> {
    /// Does nothing if only the message would change, so that the times of the condition stay.
    fn set_condition(&self, status: &mut Json, kind: &str, holds: &str, reason: &str, message: impl Into<Json>) {
        if condition(status, kind).is_none_or(|old| (old.status(), old.reason()) != (holds, reason)) {
            renew_condition(status, [kind, holds, reason], message.into(), self.controller.cx.now());
        }
    }

    /// The largest 32-bit number is how the API says that there is none.
    fn has_deadline(&self) -> bool {
        self.deployment.spec().progress_deadline_seconds() != i64::from(i32::MAX)
    }

    pub(super) fn set_progress(&self, status: &mut Json, holds: &str, reason: &str, message: impl Into<Json>) {
        if self.has_deadline() {
            self.set_condition(status, PROGRESSING, holds, reason, message);
        }
    }

    fn progress_reason(&self) -> &str {
        condition(self.deployment.status().0, PROGRESSING).map_or("", |progress| progress.reason())
    }

    /// When a rollout that is under way counts as stuck.
    pub(super) fn deadline(&self) -> Option<Time> {
        let progress = condition(self.deployment.status().0, PROGRESSING)?;
        let is_running = self.has_deadline() && ![COMPLETE, TIMED_OUT, PAUSED].contains(&progress.reason());
        let updated = || Time::parse(progress.0["lastUpdateTime"].str()).unwrap_or_default();
        is_running.then(|| updated().plus_seconds(self.deployment.spec().progress_deadline_seconds()))
    }

    /// A pause stops the clock of the deadline, and resuming starts it afresh.
    pub(super) async fn report_pause(&mut self) -> Result<()> {
        let (reason, message) = match (self.deployment.spec().paused(), self.progress_reason()) {
            (false, PAUSED) => ("DeploymentResumed", "Deployment is resumed"),
            (false, _) | (true, PAUSED | TIMED_OUT) => return Ok(()),
            (true, _) => (PAUSED, "Deployment is paused"),
        };
        let mut status = self.deployment.status().0.clone();
        self.set_progress(&mut status, "Unknown", reason, message);
        self.write_status(status).await
    }

    /// Whether this status shows all the wanted pods as updated and available, and no others.
    pub(super) fn is_complete(&self, status: DeploymentStatus) -> bool {
        let counts = [status.replicas(), status.updated_replicas(), status.available_replicas()];
        counts == [self.deployment.spec().replicas(); 3] && status.observed_generation() >= self.deployment.generation
    }

    /// The counts and the `Available` condition. The other conditions stay as they are.
    pub(super) fn counted_status(&self) -> Json {
        let old = self.deployment.status().0;
        let available = self.total(|set| set.status().available_replicas());
        let mut status = json! {
            "availableReplicas": Json::unless_zero(available),
            "collisionCount": &old["collisionCount"],
            "conditions": &old["conditions"],
            "observedGeneration": self.deployment.generation,
            "readyReplicas": Json::unless_zero(self.total(|set| set.status().ready_replicas())),
            "replicas": Json::unless_zero(self.total(|set| set.status().replicas())),
            "unavailableReplicas": Json::unless_zero((self.total_size() - available).max(0)),
            "updatedReplicas": Json::unless_zero(self.new_set().map(|set| set.status().replicas())),
        };
        let (holds, reason, message) = if available >= self.deployment.spec().fewest_available() {
            ("True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
        } else {
            ("False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
        };
        self.set_condition(&mut status, "Available", holds, reason, message);
        status
    }

    /// The same, with the `Progressing` and `ReplicaFailure` conditions brought up to date.
    pub(super) fn status_with_progress(&self) -> Json {
        let mut status = self.counted_status();
        let counts = DeploymentStatus(&status);
        // Once a rollout is complete, pods that come and go do not reopen it.
        let is_over = counts.replicas() == counts.updated_replicas() && self.progress_reason() == COMPLETE;
        if !self.has_deadline() {
            remove_condition(&mut status, PROGRESSING);
        } else if !is_over {
            self.judge_progress(&mut status);
        }
        // A failure of the new set comes before those of the old ones.
        let mut sets = self.new_set().into_iter().chain(&self.sets);
        match sets.find_map(|set| condition(set.status().0, FAILURE)) {
            Some(it) => self.set_condition(&mut status, FAILURE, it.status(), it.reason(), it.message()),
            None => remove_condition(&mut status, FAILURE),
        }
        status
    }

    fn judge_progress(&self, status: &mut Json) {
        let say = |what: &str| match self.new_set() {
            Some(set) => Str::concat(&["ReplicaSet \"", &set.key.name, "\" ", what, "."]),
            None => Str::concat(&["Deployment \"", &self.deployment.key.name, "\" ", what, "."]),
        };
        // A rise in any of these is progress: more new pods, fewer old ones, more ready, more available.
        let measures = |it: DeploymentStatus| {
            [it.updated_replicas(), it.updated_replicas() - it.replicas(), it.ready_replicas(), it.available_replicas()]
        };
        let after = measures(DeploymentStatus(status));
        let before = measures(self.deployment.status());
        let now = self.controller.cx.now();
        if self.is_complete(DeploymentStatus(status)) {
            self.set_progress(status, "True", COMPLETE, say("has successfully progressed"));
        } else if after.iter().zip(before).any(|(after, before)| *after > before) {
            // Even the same condition is renewed, since its `lastUpdateTime` is what the deadline counts from.
            renew_condition(status, [PROGRESSING, "True", "ReplicaSetUpdated"], say("is progressing").into(), now);
        } else if self.deadline().is_some_and(|deadline| deadline < now) {
            self.set_progress(status, "False", TIMED_OUT, say("has timed out progressing"));
        }
    }
}
