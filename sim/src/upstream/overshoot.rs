//! The race in which a Job runs more pods than it needs. The API allows that, so only a user's own check notices it.

use towtank_apiserver::api::{JOB_TRACKING, JobSpec, JobStatus, Pod};
use towtank_apiserver::{Kind, Object, Set, Table};

use super::{JOB_OVERSHOOTS, Occurrence};
use crate::invariants::Violation;
use crate::past::{Past, Written, subject_of};

/// What one more pod can change in a Job. A check of other fields has failed for some other reason.
const AFFECTED: [&str; 8] =
    ["active", "completedIndexes", "completionTime", "conditions", "failed", "ready", "succeeded", "terminating"];

pub(super) fn jobs_that_overshot(past: Past, violation: &Violation) -> Vec<Occurrence> {
    let is_of_pods = violation
        .wanted
        .iter()
        .map(|it| it.0)
        .chain(violation.subjects.iter().map(|it| it.0))
        .any(|it| it == Kind::POD);
    // Nothing tells which fields a test's code has read.
    let is_affected = violation.fields.is_empty() && violation.wanted.is_none()
        || violation.fields.iter().any(|field| AFFECTED.contains(&field.as_str()));
    let creations = past.writes(Kind::POD).filter(|it| (is_of_pods || is_affected) && it.creates());
    let (pods, races): (Set<_>, Vec<_>) =
        creations.filter_map(|it| Some((&it.object().uid, overshoot(past, it)?))).unzip();
    let needs_no_such_pod =
        is_of_pods && violation.finding.holds_without(&|pod| pods.contains(&pod.uid)) == Some(false);
    if needs_no_such_pod { Vec::new() } else { races }
}

fn overshoot(past: Past, creation: Written) -> Option<Occurrence> {
    let owner = creation.object().controller().filter(|owner| owner.kind == Kind::JOB.name)?;
    let sync = past.reconcile_of(creation.entry)?;
    let unseen = || past.missed(sync, Kind::JOB).filter(|it| it.object().uid == owner.uid);
    let count = unseen().find(|it| it.change.previous.as_deref().map(ended) < Some(ended(it.object())))?;
    // A controller does remember that it has finished a Job.
    let job = Some(unseen().next_back()?.object()).filter(|job| JobStatus(&job.body["status"]).end().is_none())?;
    let mut pods = Table::default();
    let earlier = || past.writes(Kind::POD).filter(|it| it.id() < creation.id() && it.object().is_controlled_by(job));
    earlier().for_each(|it| _ = pods.insert(&it.object().uid, it.change.current().cloned().map(Pod::from)));
    let pods: Vec<_> = pods.into_values().flatten().collect();
    // The pod cache had come further than that of Jobs, and so showed the pod as counted.
    let release = earlier().find(|it| {
        it.id() > count.id()
            && Some(it.version()) <= sync.causes.version_read(Kind::POD)
            && it.change.previous.as_ref().is_some_and(|old| old.has_finalizer(JOB_TRACKING))
            && it.change.current().is_none_or(|now| !now.has_finalizer(JOB_TRACKING))
    })?;
    let entries = vec![count.id(), release.id(), sync.id, creation.id()];
    is_needless(job, &creation.object().clone().into(), &pods)
        .then(|| Occurrence::new(&JOB_OVERSHOOTS, entries, vec![subject_of(job)]))
}

/// How many pods a Job has on record as succeeded, and as failed.
fn outcomes(job: &Object) -> [i64; 2] {
    let status = JobStatus(&job.body["status"]);
    [
        status.succeeded() + status.uncounted_succeeded().len() as i64,
        status.failed() + status.uncounted_failed().len() as i64,
    ]
}

fn ended(job: &Object) -> i64 {
    outcomes(job).iter().sum()
}

/// Whether the Job as it was stored had no use for this pod.
fn is_needless(job: &Object, pod: &Pod, pods: &[Pod]) -> bool {
    let spec = JobSpec(&job.body["spec"]);
    let status = JobStatus(&job.body["status"]);
    let is_on_record = |pod: &Pod| {
        let mut uncounted = status.uncounted_succeeded().iter().chain(status.uncounted_failed());
        !pod.has_finalizer(JOB_TRACKING) || uncounted.any(|uid| pod.uid == uid.str())
    };
    let unrecorded =
        |phase| pods.iter().filter(|it| it.body["status"]["phase"].str() == phase && !is_on_record(it)).count();
    let [succeeded, failed] = outcomes(job);
    let succeeded = succeeded + unrecorded("Succeeded") as i64;
    let failed = failed + unrecorded("Failed") as i64;
    let active = pods.iter().filter(|pod| pod.is_active()).count() as i64;
    let is_done = |index| status.completed_indexes().union(&status.failed_indexes()).contains(index);
    spec.completions().map_or(succeeded > 0, |wanted| succeeded + active >= wanted)
        || spec.index_of(pod).is_some_and(is_done)
        || failed > spec.backoff_limit()
        || status.holds("FailureTarget").or(status.holds("SuccessCriteriaMet")).is_some()
}
