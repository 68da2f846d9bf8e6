//! Views of Jobs and CronJobs.

use super::view::{Items, objects, views};
use super::{Condition, Indexes, Pod, PodTemplate, condition};
use crate::{Json, Map, Selector, Time};

objects! {
    CronJob = CRON_JOB { spec: CronJobSpec<'_>, status: CronJobStatus<'_>, }
    Job = JOB { spec: JobSpec<'_>, status: JobStatus<'_>, }
}

/// The finalizer that keeps a Job's pod until it has been counted.
pub const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
/// The annotation and label that tell which index of its Job a pod works on.
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// The annotation that tells which run of its CronJob a Job is.
pub const SCHEDULED_FOR: &str = "batch.kubernetes.io/cronjob-scheduled-timestamp";

views! {
    CronJobSpec = "batch.v1.CronJobSpec" {
        concurrency_policy: &'a str = "concurrencyPolicy",
        failed_jobs_history_limit: Option<i64> = "failedJobsHistoryLimit",
        job_annotations: &'a Map = "jobTemplate" / "metadata" / "annotations",
        job_labels: &'a Map = "jobTemplate" / "metadata" / "labels",
        job_spec: JobSpec<'a> = "jobTemplate" / "spec",
        schedule: &'a str = "schedule",
        starting_deadline_seconds: Option<i64> = "startingDeadlineSeconds",
        successful_jobs_history_limit: Option<i64> = "successfulJobsHistoryLimit",
        suspend: bool = "suspend",
        time_zone: Option<&'a str> = "timeZone",
    }
    CronJobStatus = "batch.v1.CronJobStatus" {
        active: &'a [Json] = "active",
        last_schedule_time: Option<Time> = "lastScheduleTime",
        last_successful_time: Option<Time> = "lastSuccessfulTime",
    }
    FailureRule = "batch.v1.PodFailurePolicyRule" {
        action: &'a str = "action",
        conditions: &'a [Json] = "onPodConditions",
        container_name: Option<&'a str> = "onExitCodes" / "containerName",
        exit_codes: &'a [Json] = "onExitCodes" / "values",
        operator: Option<&'a str> = "onExitCodes" / "operator",
    }
    JobSpec = "batch.v1.JobSpec" {
        active_deadline_seconds: Option<i64> = "activeDeadlineSeconds",
        backoff_limit: i64 = "backoffLimit",
        backoff_limit_per_index: Option<i64> = "backoffLimitPerIndex",
        completion_mode: &'a str = "completionMode",
        completions: Option<i64> = "completions",
        failure_rules: Items<'a, FailureRule<'a>> = "podFailurePolicy" / "rules",
        managed_by: Option<&'a str> = "managedBy",
        max_failed_indexes: Option<i64> = "maxFailedIndexes",
        parallelism: i64 = "parallelism",
        pod_replacement_policy: &'a str = "podReplacementPolicy",
        selector: Selector = "selector",
        success_rules: Items<'a, SuccessRule<'a>> = "successPolicy" / "rules",
        suspend: bool = "suspend",
        template: PodTemplate<'a> = "template",
        ttl_seconds_after_finished: Option<i64> = "ttlSecondsAfterFinished",
    }
    JobStatus = "batch.v1.JobStatus" {
        completed_indexes: Indexes = "completedIndexes",
        completion_time: Option<Time> = "completionTime",
        failed: i64 = "failed",
        failed_indexes: Indexes = "failedIndexes",
        start_time: Option<Time> = "startTime",
        succeeded: i64 = "succeeded",
        uncounted_failed: &'a [Json] = "uncountedTerminatedPods" / "failed",
        uncounted_succeeded: &'a [Json] = "uncountedTerminatedPods" / "succeeded",
    }
    SuccessRule = "batch.v1.SuccessPolicyRule" {
        succeeded_count: Option<i64> = "succeededCount",
        succeeded_indexes: Option<Indexes> = "succeededIndexes",
    }
}

impl JobSpec<'_> {
    pub fn is_indexed(self) -> bool {
        self.completion_mode() == "Indexed"
    }

    /// Whether the Job is the built-in controller's to run.
    pub fn is_managed_here(self) -> bool {
        self.managed_by().is_none_or(|manager| manager == "kubernetes.io/job-controller")
    }

    /// The index that a pod works on, if it is one of this Job's.
    pub fn index_of(self, pod: &Pod) -> Option<i64> {
        let index = pod.annotations.get_str(COMPLETION_INDEX)?.parse().ok()?;
        (self.is_indexed() && (0..self.completions()?).contains(&index)).then_some(index)
    }
}

impl<'a> JobStatus<'a> {
    /// The condition of this type, if it is true.
    pub fn holds(self, kind: &str) -> Option<Condition<'a>> {
        condition(self.0, kind).filter(|condition| condition.is_true())
    }

    /// The condition that says that the Job is over.
    pub fn end(self) -> Option<Condition<'a>> {
        self.holds("Complete").or(self.holds("Failed"))
    }
}

impl Job {
    /// A Job that has only met the criteria for success or failure is not finished: its pods must stop first.
    pub fn is_finished(&self) -> bool {
        self.status().end().is_some()
    }
}
