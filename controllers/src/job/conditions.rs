//! Whether a Job is over, and the conditions that say so.

use towtank_model::api::{condition, set_condition};
use towtank_model::{Str, Time, json};

use super::JobSync;
use super::policies::{FailureAction, failure_action, met_success_rule};

/// How a Job ends.
///
/// An interim condition, `SuccessCriteriaMet` or `FailureTarget`, records it at once. The terminal one, `Complete` or
/// `Failed`, follows when the last pod has stopped.
pub(super) struct FinishedCondition {
    pub(super) is_success: bool,
    reason: Str,
    message: String,
}

fn finish_with(is_success: bool, reason: &str, message: impl Into<String>) -> Option<FinishedCondition> {
    Some(FinishedCondition { is_success, reason: reason.into(), message: message.into() })
}

impl JobSync<'_> {
    /// How the Job ends, if it must do so without waiting for its active pods.
    ///
    /// The order of the checks decides which reason is given when several apply. A failure goes before the success
    /// policy.
    pub(super) fn early_finish(&self) -> Option<FinishedCondition> {
        // An interim condition is final. The pod that caused it may be gone by now, and the pods that were stopped
        // since must not turn a success into a failure.
        let interim = self.status().holds("SuccessCriteriaMet").or(self.status().holds("FailureTarget"));
        if let Some(it) = interim {
            return finish_with(it.kind() == "SuccessCriteriaMet", it.reason(), it.message());
        }
        for pod in self.pods.iter().filter(|pod| self.has_failed(pod)) {
            if let FailureAction::FailJob(why) = failure_action(self.spec, pod) {
                return finish_with(false, "PodFailurePolicy", why);
            }
        }
        let completed = self.completed_indexes.count();
        let failed = self.failed_indexes.count();
        if self.failed() > self.spec.backoff_limit() || self.has_restarted_too_often() {
            finish_with(false, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
        } else if self.deadline().is_some_and(|deadline| deadline <= self.now) {
            finish_with(false, "DeadlineExceeded", "Job was active longer than specified deadline")
        } else if self.spec.max_failed_indexes().is_some_and(|most| failed > most) {
            finish_with(
                false,
                "MaxFailedIndexesExceeded",
                "Job has exceeded the specified maximal number of failed indexes",
            )
        } else if failed > 0 && Some(completed + failed) >= self.spec.completions() {
            finish_with(false, "FailedIndexes", "Job has failed indexes")
        } else {
            let rule = met_success_rule(self.spec, &self.completed_indexes)?;
            finish_with(true, "SuccessPolicy", format!("Matched rules at index {rule}"))
        }
    }

    /// The ordinary end: enough pods have succeeded, and none is active. Without `completions`, one success is enough.
    pub(super) fn completion(&self) -> Option<FinishedCondition> {
        let is_done = self.succeeded() >= self.spec.completions().unwrap_or(1) && self.active.len() + self.created == 0;
        finish_with(true, "CompletionsReached", "Reached expected number of succeeded pods").filter(|_| is_done)
    }

    /// Under `OnFailure` a container is restarted in place and its pod never fails, so restarts count against the
    /// limit. A limit of 0 allows the first start, and is exceeded by the first restart.
    fn has_restarted_too_often(&self) -> bool {
        let statuses =
            self.pods.iter().map(|pod| pod.status()).filter(|it| matches!(it.phase(), "Pending" | "Running"));
        let containers =
            statuses.flat_map(|status| status.container_statuses().chain(status.init_container_statuses()));
        self.spec.template().spec().restart_policy() == "OnFailure"
            && containers.map(|container| container.restart_count()).sum::<i64>() >= self.spec.backoff_limit().max(1)
    }

    /// A Job gets a new `startTime` only once it has resumed, so one that was suspended past its deadline fails
    /// instead.
    fn deadline(&self) -> Option<Time> {
        let is_running = !self.spec.suspend();
        Some(self.status().start_time().filter(|_| is_running)?.plus_seconds(self.spec.active_deadline_seconds()?))
    }

    /// No event tells that the deadline has passed, so the Job is queued for then.
    pub(super) fn await_deadline(&self) {
        self.deadline().inspect(|deadline| self.wake_at(*deadline));
    }

    /// Makes the `Suspended` condition follow the spec.
    pub(super) fn report_suspension(&mut self) {
        match (self.spec.suspend(), self.status().holds("Suspended").is_some()) {
            (true, false) => {
                self.set_condition("Suspended", "True", "JobSuspended", "Job suspended");
                self.client.note("Suspended", "Job suspended");
            }
            (false, true) => {
                self.set_condition("Suspended", "False", "JobResumed", "Job resumed");
                self.client.note("Resumed", "Job resumed");
                self.status.set("startTime", self.now);
            }
            _ => {}
        }
    }

    pub(super) fn set_interim_condition(
        &mut self,
        FinishedCondition { is_success, reason, message }: &FinishedCondition,
    ) {
        self.set_condition(if *is_success { "SuccessCriteriaMet" } else { "FailureTarget" }, "True", reason, message);
    }

    pub(super) fn set_terminal_condition(
        &mut self,
        FinishedCondition { is_success, reason, message }: &FinishedCondition,
    ) {
        self.set_condition(if *is_success { "Complete" } else { "Failed" }, "True", reason, message);
        self.status.set("completionTime", is_success.then_some(self.now));
    }

    /// Reports in Events that the Job has finished.
    pub(super) fn report_finished(&self, finished: FinishedCondition) {
        if !finished.is_success {
            return self.client.warn(&finished.reason, finished.message);
        }
        if self.spec.completions().is_some_and(|completions| self.status().succeeded() > completions) {
            self.client.warn("TooManySucceededPods", "Too many succeeded pods running after completion count reached");
        }
        self.client.note("Completed", "Job completed");
    }

    /// Leaves alone a condition that already has this status. A new `lastProbeTime` would make every sync a write.
    fn set_condition(&mut self, kind: &str, holds: &str, reason: &str, message: &str) {
        if condition(&self.status, kind).is_none_or(|old| old.status() != holds) {
            let new = json! { "message": message, "reason": reason, "status": holds, "type": kind };
            set_condition(&mut self.status, new.with("lastProbeTime", self.now), self.now);
        }
    }
}
