//! What a Job promises of its pods: when they are created, deleted and let go.

use std::sync::Arc;

use towtank_apiserver::api::{COMPLETION_INDEX, JOB_TRACKING, Job, Pod};
use towtank_apiserver::{Json, Kind, Object, Time, Verb};
use towtank_controllers::named::{JOB, TTL_AFTER_FINISHED};

use super::act::Act;
use super::act::Sort::{Create, Delete, Update};
use super::job_status::is_under_way;
use super::job_tally::{FAILURE_COUNT, IGNORED_COUNT, Tally, failures_before, ignored_before, on_record};
use super::pods::{is_active, is_terminating, phase, progress, time};
use super::rule::{Kept, Promise, at_rest, count, on, same};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "job-pods",
        description: "A Job starts a pod only while it has work and room for one, and stops only those that it must.",
        rules: &[
            on(JOB, Create, Kind::POD, has_room),
            on(JOB, Create, Kind::POD, has_open_index),
            on(JOB, Delete, Kind::POD, must_stop),
        ],
    },
    Promise {
        name: "job-back-off",
        description: "A Job waits 10 s after a failure before it starts another pod, and twice as long after each further one.",
        rules: &[on(JOB, Create, Kind::POD, has_backed_off), at_rest(JOB, Kind::JOB, waits_no_longer)],
    },
    Promise {
        name: "job-tracking",
        description: "A Job's pod keeps its finalizer until it is on record or of no account, and no longer.",
        rules: &[on(JOB, Update, Kind::POD, is_accounted_for), at_rest(JOB, Kind::POD, is_let_go).even_if_deleted()],
    },
    Promise {
        name: "job-ttl",
        description: "A finished Job is deleted, with its pods, once `ttlSecondsAfterFinished` is over, and not before.",
        rules: &[
            on(TTL_AFTER_FINISHED, Delete, Kind::JOB, has_expired),
            at_rest(TTL_AFTER_FINISHED, Kind::JOB, is_alive).looking_ahead(),
        ],
    },
];

fn has_room(act: &Act) -> Kept {
    require!(act.after.has_finalizer(JOB_TRACKING), "it lacks the finalizer by which it is counted");
    let tally = given!(Tally::of_act(act));
    let job = &*tally.job;
    require!(tally.early_ending().is_none(), "{job} is ending, for {}", given!(tally.early_ending()).1);
    let present =
        count(&tally.pods, |pod| tally.holds_place(pod)) + act.earlier_writes(Verb::Create, Kind::POD).len() as i64;
    require!(present < tally.wanted(), "{job} has use for {} pods, and had {present}", tally.wanted());
    Ok(())
}

fn has_open_index(act: &Act) -> Kept {
    let tally = given!(Tally::of_act(act).filter(Tally::is_indexed));
    let pod = act.after;
    require!(tally.index_of(pod).is_some(), "it has no index of {}", &*tally.job);
    let index = given!(tally.index_of(pod));
    require!(!tally.completed.union(&tally.failed_indexes).contains(index), "the index {index} is done with");
    let others = act.with_own_writes(tally.pods.clone());
    let twins = || others.iter().filter(|other| tally.index_of(other) == Some(index));
    require!(!twins().any(|pod| tally.holds_place(pod)), "the index {index} has a pod already");
    same(COMPLETION_INDEX, pod.labels.get_str(COMPLETION_INDEX).unwrap_or_default(), &index.to_string())?;
    same("its hostname", pod.body["spec"]["hostname"].str(), &format!("{}-{index}", tally.job.key.name))?;
    require!(pod.generate_name.ends_with(&format!("-{index}-")), "its name lacks its index");
    let is_told =
        |container: &Json| container["env"].items().iter().any(|it| it["name"].str() == "JOB_COMPLETION_INDEX");
    let mut containers = ["containers", "initContainers"].iter().flat_map(|list| pod.body["spec"][*list].items());
    require!(containers.all(is_told), "a container lacks JOB_COMPLETION_INDEX");
    let is_per_index = tally.spec().backoff_limit_per_index().is_some();
    let is_its_own =
        |name| pod.annotations.contains_key(name) && !tally.spec().template().annotations().contains_key(name);
    if !is_per_index {
        require!(!is_its_own(FAILURE_COUNT), "it has {FAILURE_COUNT}, and no index has a limit");
        return Ok(());
    }
    require!(pod.annotations.contains_key(FAILURE_COUNT), "it lacks {FAILURE_COUNT}");
    let failed = || twins().filter(|pod| pod.has_finalizer(JOB_TRACKING) && tally.has_failed(pod));
    let is_ignored = |pod: &Pod| tally.action_for(pod) == "Ignore";
    let failures = failed().map(|pod| failures_before(pod) + i64::from(!is_ignored(pod))).max();
    same("its count of failures", failures_before(pod), failures.unwrap_or(0))?;
    let ignored = failed().map(|pod| ignored_before(pod) + i64::from(is_ignored(pod))).max().unwrap_or(0);
    require!(ignored > 0 || !is_its_own(IGNORED_COUNT), "it has {IGNORED_COUNT}, and no failure was ignored");
    if failed().count() == 1 { same("its count of ignored failures", ignored_before(pod), ignored) } else { Ok(()) }
}

/// When the last of its containers ended.
fn finish_time(pod: &Pod) -> Option<Time> {
    let containers = pod.status().0["containerStatuses"].items().iter();
    containers.map(|it| time(&it["state"]["terminated"]["finishedAt"])).collect::<Option<Vec<_>>>()?.into_iter().max()
}

fn has_backed_off(act: &Act) -> Kept {
    let tally = given!(Tally::of_act(act));
    let failed = || tally.pods.iter().filter(|pod| phase(pod) == "Failed");
    let (failures, last) = if tally.spec().backoff_limit_per_index().is_some() {
        let is_record =
            |pod: &&Pod| pod.has_finalizer(JOB_TRACKING) && tally.index_of(pod) == tally.index_of(act.after);
        let last = given!(failed().filter(is_record).max_by_key(|pod| failures_before(pod)));
        (failures_before(last) + ignored_before(last) + 1, given!(finish_time(last)))
    } else {
        // The count is kept in memory. A success begins it anew, so it is known only until the first.
        let stored = given!(act.server.peek(Kind::JOB, &tally.job.key));
        given!((tally.succeeded() + on_record(&stored.body["status"], "succeeded") == 0).then_some(()));
        let remembered = failed().filter(|pod| !pod.is_deleting() && pod.creation_timestamp > Some(act.deed.up_since));
        let times: Vec<_> = given!(remembered.map(finish_time).collect());
        ((times.len() as i64).min(tally.failed()), given!(times.into_iter().max()))
    };
    let seconds = back_off(failures);
    let is_patient = failures == 0 || act.circumstances.had_amnesia || last.plus_seconds(seconds) <= act.at;
    require!(is_patient, "after {failures} failures it must wait {seconds} s");
    Ok(())
}

/// In seconds.
fn back_off(failures: i64) -> i64 {
    (5 << failures.clamp(0, 7)).min(600)
}

fn waits_no_longer(view: &View, job: &Arc<Object>) -> Kept {
    let tally = given!(Tally::of(view, job).filter(|_| is_under_way(job) && !view.circumstances.had_gap));
    // What is ignored leaves no count, and an index that waits keeps those after it waiting.
    let is_plain = tally.spec().0["podFailurePolicy"].is_null() && tally.spec().backoff_limit_per_index().is_none();
    given!((is_plain && tally.early_ending().is_none() && !view.circumstances.was_meddled_with(job)).then_some(()));
    let is_short = count(&tally.pods, |pod| is_active(pod) || is_terminating(pod)) < tally.wanted();
    require!(
        !is_short || back_off(tally.failed()) > 100,
        "it lacks a pod, and has failed only {} times",
        tally.failed()
    );
    Ok(())
}

/// Whether an active pod is one that the Job has no use for.
fn is_surplus(tally: &Tally, pod: &Pod) -> Kept {
    let active = tally.active();
    let is_twin = |other: &&Pod| other.key != pod.key && tally.index_of(other) == tally.index_of(pod);
    if tally.is_indexed() && (tally.index_of(pod).is_none() || active.iter().any(is_twin)) {
        return Ok(());
    }
    let surplus = active.len() as i64 - tally.wanted();
    let strays = count(&active, |other| tally.is_indexed() && tally.index_of(other).is_none());
    require!(strays == 0 || surplus > strays, "the pods whose index is gone must go first");
    require!(surplus > 0, "{} has use for it", &*tally.job);
    require!(count(&active, |other| progress(other) < progress(pod)) < surplus, "others have come less far");
    Ok(())
}

fn must_stop(act: &Act) -> Kept {
    let tally = given!(Tally::of_act(act).filter(|tally| tally.early_ending().is_none()));
    let pod = tally.pods.iter().find(|pod| pod.key == act.after.key && is_active(pod));
    require!(pod.is_some() && !tally.job.is_deleting(), "it was no active pod of a live Job");
    require!(!act.before.has_finalizer(JOB_TRACKING), "it is only surplus, and would count as a failure");
    let deleted = act.earlier_writes(Verb::Delete, Kind::POD).len() as i64;
    let left = tally.active().len() as i64 - deleted;
    require!(tally.is_indexed() || left > tally.wanted(), "{} has use for the {left} pods that were left", &*tally.job);
    is_surplus(&tally, given!(pod))
}

/// Whether no Job will ever count the pod.
fn is_orphan(view: &View, pod: &Object) -> bool {
    let is_over = |job: Job| {
        job.status().end().is_some() && job.spec().managed_by().is_none_or(|it| it.starts_with("kubernetes.io/"))
    };
    pod.controller().is_none_or(|owner| owner.kind == Kind::JOB.name && owner.api_version == "batch/v1")
        && view.controller_of(pod).is_none_or(is_over)
}

fn is_accounted_for(act: &Act) -> Kept {
    let lets_go = act.before.has_finalizer(JOB_TRACKING) && !act.after.has_finalizer(JOB_TRACKING);
    let pod: &Pod = given!(act.seen().filter(|_| lets_go && act.after.has_owners_of(act.before)));
    if act.deed.owner.is_none() {
        require!(is_orphan(act, pod), "its Job has yet to count it");
        return Ok(());
    }
    let tally = given!(Tally::of_act(act).filter(|it| !it.is_indexed() || it.index_of(pod).is_some()));
    let jobs = act.with_own_writes(vec![tally.job.clone()]);
    let status = given!(jobs.last()).status();
    let is_listed = status.uncounted_succeeded().iter().chain(status.uncounted_failed()).any(|it| it.str() == pod.uid);
    let is_over =
        tally.job.is_deleting() || status.holds("FailureTarget").or(status.holds("SuccessCriteriaMet")).is_some();
    if phase(pod) == "Succeeded" {
        let is_completed = tally.index_of(pod).is_some_and(|index| status.completed_indexes().contains(index));
        require!(is_listed || is_completed, "its success is not on record");
    } else if tally.has_failed(pod) {
        require!(is_listed || tally.action_for(pod) == "Ignore", "its failure is not on record");
    } else if !is_over {
        require!(is_active(pod), "it has yet to end");
        is_surplus(&tally, pod)?;
    }
    Ok(())
}

fn is_let_go(view: &View, pod: &Arc<Object>) -> Kept {
    require!(
        !pod.has_finalizer(JOB_TRACKING) || !is_orphan(view, pod),
        "no Job will count it, and it keeps its finalizer"
    );
    Ok(())
}

pub(super) fn expiry(job: &Arc<Object>) -> Option<Time> {
    let job = Job::from(job.clone());
    Some(job.status().end()?.last_transition_time()?.plus_seconds(job.spec().ttl_seconds_after_finished()?))
}

fn has_expired(act: &Act) -> Kept {
    let mut versions = act.lately(Kind::JOB, &act.after.key).into_iter().flatten();
    require!(versions.any(|job| expiry(job).is_some_and(|time| time <= act.at)), "its time to live is not over");
    require!(act.after.has_finalizer("foregroundDeletion"), "its pods should go before it does");
    Ok(())
}

fn is_alive(view: &View, job: &Arc<Object>) -> Kept {
    require!(
        expiry(job).is_none_or(|time| time > view.now),
        "its time to live is over, or soon will be with nothing to notice"
    );
    Ok(())
}
