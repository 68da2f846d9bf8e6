//! How a Job stands by its status and its pods together, and so whether it must end.

use std::sync::Arc;

use towtank_apiserver::api::{COMPLETION_INDEX, Indexes, JOB_TRACKING, Job, JobSpec, Pod, condition};
use towtank_apiserver::{Json, Kind, Object, Time};

use super::act::Act;
use super::dependents::members;
use super::pods::{is_active, is_terminating, phase};
use super::rule::count;
use super::view::View;

pub(super) const FAILURE_COUNT: &str = "batch.kubernetes.io/job-index-failure-count";
pub(super) const IGNORED_COUNT: &str = "batch.kubernetes.io/job-index-ignored-failure-count";
/// A larger Job is dealt with in parts.
const MOST_PODS: usize = 400;

pub(super) struct Tally {
    pub(super) job: Job,
    pub(super) pods: Vec<Pod>,
    /// The pods that count, and of which the status has no record yet.
    pub(super) unlisted: Vec<Pod>,
    pub(super) completed: Indexes,
    pub(super) failed_indexes: Indexes,
    now: Time,
}

/// Whether a Job ends in success, and the reason that its condition gives.
pub(super) type Ending<'a> = (bool, &'a str);

impl Tally {
    pub(super) fn of(view: &View, job: &Arc<Object>) -> Option<Tally> {
        let job = Job::from(job.clone());
        let pods = members::<Pod>(view, &job).filter(|pods| pods.len() <= MOST_PODS)?;
        let status = job.status();
        let completions = job.spec().completions().unwrap_or(0);
        let mut tally = Tally {
            completed: status.completed_indexes().below(completions),
            failed_indexes: status.failed_indexes().below(completions),
            unlisted: Vec::new(),
            job: job.clone(),
            pods: pods.clone(),
            now: view.now,
        };
        for pod in pods.iter().filter(|pod| pod.has_finalizer(JOB_TRACKING)) {
            let index = tally.index_of(pod);
            tally.completed = tally.completed.with(index.filter(|_| phase(pod) == "Succeeded"));
            tally.failed_indexes = tally.failed_indexes.with(index.filter(|_| tally.fails_its_index(pod)));
            let mut listed = status.uncounted_succeeded().iter().chain(status.uncounted_failed());
            let counts = index.is_some() || !tally.is_indexed();
            tally.unlisted.extend((counts && !listed.any(|uid| uid.str() == pod.uid)).then(|| pod.clone()));
        }
        Some(tally)
    }

    /// A controller may remember that it has let a pod go which its cache still shows as held, and no view tells.
    pub(super) fn of_act(act: &Act) -> Option<Tally> {
        let tally = Tally::of(act, act.deed.owner?)?;
        let is_held = |pod: &Pod| act.lately(Kind::POD, &pod.key)[0].is_some_and(|it| it.has_finalizer(JOB_TRACKING));
        tally.pods.iter().filter(|pod| pod.has_finalizer(JOB_TRACKING)).all(is_held).then_some(tally)
    }

    pub(super) fn spec(&self) -> JobSpec<'_> {
        self.job.spec()
    }

    pub(super) fn is_indexed(&self) -> bool {
        self.spec().completion_mode() == "Indexed"
    }

    pub(super) fn index_of(&self, pod: &Object) -> Option<i64> {
        let index = pod.annotations.get_str(COMPLETION_INDEX)?.parse().ok()?;
        (self.is_indexed() && index >= 0 && Some(index) < self.spec().completions()).then_some(index)
    }

    /// Whether a pod that is being deleted is replaced, and counted, only once it has ended.
    fn awaits_termination(&self) -> bool {
        self.spec().pod_replacement_policy() == "Failed"
    }

    /// Whether no other pod may be started in its place.
    pub(super) fn holds_place(&self, pod: &Object) -> bool {
        is_active(pod) || is_terminating(pod) && self.awaits_termination()
    }

    pub(super) fn has_failed(&self, pod: &Object) -> bool {
        phase(pod) == "Failed" || is_terminating(pod) && !self.awaits_termination()
    }

    /// Of the first rule of the failure policy that matches.
    pub(super) fn action_for(&self, pod: &Object) -> &str {
        let status = &pod.body["status"];
        let containers = || status["containerStatuses"].items().iter().chain(status["initContainerStatuses"].items());
        let matches = |rule: &&Json| {
            let codes = &rule["onExitCodes"];
            let by_code = |container: &Json| {
                let code = &container["state"]["terminated"]["exitCode"];
                code.int() != 0
                    && (codes["containerName"].is_null() || codes["containerName"] == container["name"])
                    && codes["values"].items().contains(code) == (codes["operator"].str() == "In")
            };
            let by_condition =
                |it: &Json| condition(status, it["type"].str()).is_some_and(|own| own.0["status"] == it["status"]);
            codes.is_set() && containers().any(by_code) || rule["onPodConditions"].items().iter().any(by_condition)
        };
        self.spec().0["podFailurePolicy"]["rules"].items().iter().find(matches).map_or("Count", |it| it["action"].str())
    }

    fn fails_its_index(&self, pod: &Pod) -> bool {
        let Some(limit) = self.spec().backoff_limit_per_index().filter(|_| self.has_failed(pod)) else { return false };
        match self.action_for(pod) {
            "Ignore" => false,
            action => action == "FailIndex" || failures_before(pod) >= limit,
        }
    }

    pub(super) fn active(&self) -> Vec<&Pod> {
        self.pods.iter().filter(|pod| is_active(pod)).collect()
    }

    pub(super) fn succeeded(&self) -> i64 {
        let new = count(&self.unlisted, |pod| phase(pod) == "Succeeded");
        if self.is_indexed() { self.completed.count() } else { on_record(self.job.status().0, "succeeded") + new }
    }

    pub(super) fn failed(&self) -> i64 {
        on_record(self.job.status().0, "failed")
            + count(&self.unlisted, |pod| self.has_failed(pod) && self.action_for(pod) != "Ignore")
    }

    /// How many pods should be active.
    pub(super) fn wanted(&self) -> i64 {
        let spec = self.spec();
        match spec.completions() {
            _ if spec.suspend() => 0,
            Some(completions) => (completions - self.succeeded()).clamp(0, spec.parallelism()),
            // The first success says that the queue of work is empty.
            None if self.succeeded() > 0 => self.active().len() as i64,
            None => spec.parallelism(),
        }
    }

    /// How the Job ends, if it does so with this many pods active.
    pub(super) fn ending(&self, active: usize) -> Option<Ending<'_>> {
        let is_done = self.succeeded() >= self.spec().completions().unwrap_or(1) && active == 0;
        self.early_ending().or(is_done.then_some((true, "CompletionsReached")))
    }

    /// How the Job ends, if it must do so whatever its active pods are doing.
    pub(super) fn early_ending(&self) -> Option<Ending<'_>> {
        let spec = self.spec();
        let decided = |kind, is_success| Some((is_success, self.job.status().holds(kind)?.reason()));
        let failed_indexes = self.failed_indexes.count();
        let is_fatal = |pod: &Pod| self.has_failed(pod) && self.action_for(pod) == "FailJob";
        let failures = [
            ("PodFailurePolicy", self.pods.iter().any(is_fatal)),
            ("BackoffLimitExceeded", self.failed() > spec.backoff_limit() || self.has_restarted_too_often()),
            ("DeadlineExceeded", self.deadline().is_some_and(|deadline| deadline <= self.now)),
            ("MaxFailedIndexesExceeded", spec.max_failed_indexes().is_some_and(|most| failed_indexes > most)),
            (
                "FailedIndexes",
                failed_indexes > 0 && Some(failed_indexes + self.completed.count()) >= spec.completions(),
            ),
        ];
        (decided("SuccessCriteriaMet", true).or_else(|| decided("FailureTarget", false)))
            .or_else(|| failures.iter().find(|(_, holds)| *holds).map(|(reason, _)| (false, *reason)))
            .or_else(|| self.meets_success_policy().then_some((true, "SuccessPolicy")))
    }

    fn has_restarted_too_often(&self) -> bool {
        let running = self.pods.iter().filter(|pod| matches!(phase(pod), "Pending" | "Running"));
        let lists =
            running.flat_map(|pod| ["containerStatuses", "initContainerStatuses"].map(|it| &pod.status().0[it]));
        let restarts: i64 = lists.flat_map(Json::items).map(|container| container["restartCount"].int()).sum();
        self.spec().template().spec().restart_policy() == "OnFailure" && restarts >= self.spec().backoff_limit().max(1)
    }

    /// A Job that is suspended has none, but its old one comes back as it resumes.
    fn deadline(&self) -> Option<Time> {
        let is_running = !self.spec().suspend();
        let start = self.job.status().start_time().unwrap_or(self.now.whole_seconds());
        self.spec().active_deadline_seconds().filter(|_| is_running).map(|seconds| start.plus_seconds(seconds))
    }

    fn meets_success_policy(&self) -> bool {
        self.spec().success_rules().any(|rule| {
            let Some(listed) = rule.succeeded_indexes() else {
                return rule.succeeded_count().is_some_and(|least| self.completed.count() >= least);
            };
            let listed = listed.below(self.spec().completions().unwrap_or(0));
            let done = listed.count() - (listed.union(&self.completed).count() - self.completed.count());
            done > 0 && done >= rule.succeeded_count().unwrap_or(i64::MAX).min(listed.count())
        })
    }
}

/// How many pods a status has as `succeeded` or as `failed`, counted or not.
pub(super) fn on_record(status: &Json, outcome: &str) -> i64 {
    status[outcome].int() + status["uncountedTerminatedPods"][outcome].items().len() as i64
}

/// How often the pod's index had failed before it.
pub(super) fn failures_before(pod: &Object) -> i64 {
    noted(pod, FAILURE_COUNT)
}

/// The same for the failures that a policy has ignored.
pub(super) fn ignored_before(pod: &Object) -> i64 {
    noted(pod, IGNORED_COUNT)
}

fn noted(pod: &Object, annotation: &str) -> i64 {
    pod.annotations.get_str(annotation).and_then(|it| it.parse::<i32>().ok()).unwrap_or(0).max(0).into()
}
