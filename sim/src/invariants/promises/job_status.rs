//! What a Job promises of its status.

use std::sync::Arc;

use towtank_apiserver::api::{Condition, JOB_TRACKING, Job, JobStatus, Pod, condition};
use towtank_apiserver::{Json, Kind, Object, Verb};
use towtank_controllers::named::JOB;

use super::act::Act;
use super::act::Sort::Status;
use super::job_tally::{Ending, Tally, on_record};
use super::pods::{is_finished, is_ready, is_terminating, phase};
use super::rule::{Kept, Promise, at_rest, count, counts, on, same};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "job-status",
        description: "A Job's status counts each pod that ends once, and says how many are active, ready and terminating.",
        rules: &[
            on(JOB, Status, Kind::JOB, counts_ended_pods),
            on(JOB, Status, Kind::JOB, counts_other_pods),
            at_rest(JOB, Kind::JOB, has_counted),
        ],
    },
    Promise {
        name: "job-conditions",
        description: "A Job succeeds, fails and is suspended just when its spec says so, and ends once its pods have.",
        rules: &[
            on(JOB, Status, Kind::JOB, ends_for_a_reason),
            on(JOB, Status, Kind::JOB, keeps_time),
            at_rest(JOB, Kind::JOB, has_ended_if_it_must).looking_ahead(),
        ],
    },
];

fn decided(status: &Json) -> Option<Ending<'_>> {
    let status = JobStatus(status);
    let success = status.holds("SuccessCriteriaMet").map(|it| (true, it.reason()));
    success.or(status.holds("FailureTarget").map(|it| (false, it.reason())))
}

fn counts_ended_pods(act: &Act) -> Kept {
    let tally = given!(Tally::of_act(act));
    let status = &act.after.body["status"];
    same("the number that succeeded", on_record(status, "succeeded"), tally.succeeded())?;
    if tally.is_indexed() {
        same("completedIndexes", status["completedIndexes"].str(), &tally.completed.to_string())?;
    }
    let is_per_index = tally.spec().backoff_limit_per_index().is_some();
    if is_per_index {
        same("failedIndexes", status["failedIndexes"].str(), &tally.failed_indexes.to_string())?;
    }
    // The last failure of an index is held back until the next pod is there. The pods that a failing Job stops fail.
    let least = if is_per_index { on_record(tally.job.status().0, "failed") } else { tally.failed() };
    let is_stopped =
        |pod: &Pod| phase(pod) != "Succeeded" && !tally.has_failed(pod) && tally.action_for(pod) != "Ignore";
    let is_failing = matches!(decided(status), Some((false, _)));
    let most = tally.failed() + if is_failing { count(&tally.unlisted, is_stopped) } else { 0 };
    let least = if is_failing && decided(tally.job.status().0).is_none() { most } else { least };
    let failed = on_record(status, "failed");
    same("the number that failed", failed, failed.clamp(least, most))
}

fn counts_other_pods(act: &Act) -> Kept {
    let tally = given!(Tally::of_act(act).filter(|_| act.failures().is_empty()));
    let status = &act.after.body["status"];
    let deleted = act.asked_to_delete(Kind::POD);
    let mut active = tally.active();
    active.retain(|pod| !deleted.contains(&&pod.key));
    let created = act.earlier_writes(Verb::Create, Kind::POD).len();
    let terminating = count(&tally.pods, |pod| is_terminating(pod)) + deleted.len() as i64;
    counts(status, &[("ready", count(&active, |pod| is_ready(pod))), ("terminating", terminating)])?;
    // Kubernetes reports none while it backs off.
    let may_back_off = created == 0 && (active.len() as i64) < tally.wanted() && status["active"].int() == 0;
    if may_back_off { Ok(()) } else { same("active", status["active"].int(), (active.len() + created) as i64) }
}

/// Whether it is the built-in controller's to run, and has not been called off.
pub(super) fn is_under_way(job: &Arc<Object>) -> bool {
    let job = Job::from(job.clone());
    job.status().end().is_none() && job.spec().managed_by().is_none_or(|it| it == "kubernetes.io/job-controller")
}

fn has_counted(view: &View, job: &Arc<Object>) -> Kept {
    let tally = given!(Tally::of(view, job).filter(|_| is_under_way(job)));
    let status = &job.body["status"];
    let terminating = count(&tally.pods, |pod| is_terminating(pod));
    counts(status, &[("ready", count(&tally.active(), |pod| is_ready(pod))), ("terminating", terminating)])?;
    same("succeeded", status["succeeded"].int(), tally.succeeded())?;
    let is_per_index = tally.spec().backoff_limit_per_index().is_some();
    if is_per_index { Ok(()) } else { same("failed", status["failed"].int(), tally.failed()) }
}

fn ends_for_a_reason(act: &Act) -> Kept {
    let tally = given!(Tally::of_act(act));
    let [before, after] = act.statuses();
    let left = tally.active().len() - act.asked_to_delete(Kind::POD).len().min(tally.active().len());
    let ending = tally.ending(left);
    let told = |ending: Option<Ending>| ending.map_or("to go on".into(), |(_, reason)| format!("to end for {reason}"));
    if decided(before).is_none() && decided(after).is_some() {
        require!(decided(after) == ending, "it is {}, and ought {}", told(decided(after)), told(ending));
    }
    let end = given!(JobStatus(after).end().filter(|_| JobStatus(before).end().is_none()));
    require!(
        Some((end.kind() == "Complete", end.reason())) == ending,
        "it is {}, and ought {}",
        end.kind(),
        told(ending)
    );
    let running = tally.pods.iter().find(|pod| !is_finished(pod));
    require!(running.is_none(), "it is {}, and {} has not ended", end.kind(), &**given!(running));
    let is_held = |pod: &&Pod| act.server.peek(Kind::POD, &pod.key).is_some_and(|it| it.has_finalizer(JOB_TRACKING));
    let held = tally.unlisted.iter().find(is_held);
    require!(held.is_none(), "it is {}, and {} is not counted", end.kind(), &**given!(held));
    same("whether it has a completionTime", act.is_now(JobStatus(after).completion_time()), end.kind() == "Complete")
}

fn keeps_time(act: &Act) -> Kept {
    let job: Job = given!(act.owner());
    let [before, after] = act.statuses().map(JobStatus);
    let [was, is] = [before, after].map(|status| condition(status.0, "Suspended").map(Condition::is_true));
    require!(is == was || is == Some(job.spec().suspend()), "the condition Suspended does not follow its spec");
    // Until the pods have been dealt with, it would promise too much.
    let is_ending = decided(after.0).is_some() || job.is_deleting();
    require!(is == was || !is_ending, "the condition Suspended changes as it ends");
    for old in before.0["conditions"].items().iter().map(Condition) {
        let kept = condition(after.0, old.kind()).filter(|new| new.status() == old.status());
        require!(kept.is_none_or(|new| new.0 == old.0), "{} is written anew, and its status is the same", old.kind());
    }
    let starts = !job.spec().suspend() && (before.start_time().is_none() || was == Some(true) && is == Some(false));
    if starts {
        require!(act.is_now(after.start_time()), "it starts or resumes, and its startTime is not now");
    } else {
        require!(after.start_time() == before.start_time(), "its startTime has moved");
    }
    Ok(())
}

fn has_ended_if_it_must(view: &View, job: &Arc<Object>) -> Kept {
    // After a gap in the watch it may wait for a pod that it will never see, and does nothing meanwhile.
    let tally = given!(Tally::of(view, job).filter(|_| is_under_way(job) && !view.circumstances.had_gap));
    let Some((_, reason)) = tally.ending(tally.active().len()) else {
        same("whether it is Suspended", tally.job.status().holds("Suspended").is_some(), tally.spec().suspend())?;
        let active = tally.active().len() as i64;
        require!(active <= tally.wanted(), "it has {active} active pods, and use for {}", tally.wanted());
        return Ok(());
    };
    require!(decided(&job.body["status"]).is_some() && tally.active().is_empty(), "it ought to end, for {reason}");
    require!(!tally.pods.iter().all(|pod| is_finished(pod)), "its pods have ended, and it has not");
    Ok(())
}
