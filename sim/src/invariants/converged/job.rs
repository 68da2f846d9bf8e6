//! A Job at rest has counted its pods, and has either finished or as many running as it has work for.

use std::sync::Arc;

use towtank_apiserver::Object;
use towtank_apiserver::api::{JOB_TRACKING, Job, Pod};

use super::{Shortfall, Workloads, counts};

pub(super) fn judge(all: &Workloads, job: Arc<Object>) -> Result<(), Shortfall> {
    let job = Job::from(job);
    let spec = job.spec();
    let status = job.status();
    let pods = all.dependents::<Pod>(&job);
    if !spec.is_managed_here() {
        return Ok(());
    }
    let is_done_with = |pod: &&Pod| job.is_finished() || pod.status().phase() == "Succeeded";
    if let Some(pod) = pods.iter().filter(is_done_with).find(|pod| pod.has_finalizer(JOB_TRACKING)) {
        return Err(Shortfall::NotCounted(pod.key.name.clone()));
    }
    if job.is_finished() {
        return Ok(());
    }
    let active = pods.iter().filter(|pod| pod.is_active()).count();
    let left = spec.completions().map(|completions| (completions - status.succeeded()).max(0));
    let wanted = match left {
        _ if spec.suspend() => 0,
        None if status.succeeded() > 0 => active as i64,
        left => spec.parallelism().min(left.unwrap_or(i64::MAX)),
    };
    // It may be backing off after a failure, even one that it ignores; or be waiting for a pod to stop.
    let is_blocked = status.failed() > 0
        || spec.failure_rules().next().is_some()
        || pods.iter().any(|pod| !pod.is_active() && pod.status().phase() != "Succeeded");
    if active as i64 > wanted || ((active as i64) < wanted && !is_blocked) {
        return Err(Shortfall::Parallelism { active, wanted });
    }
    if left.map_or(status.succeeded() > 0, |left| left == 0) && pods.iter().all(|pod| pod.status().is_terminal()) {
        return Err(Shortfall::NotComplete);
    }
    if is_blocked { Ok(()) } else { counts(&job, &[("active", active)]) }
}
