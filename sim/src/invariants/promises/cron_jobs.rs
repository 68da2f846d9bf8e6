//! What a CronJob promises: when a Job starts, how runs may overlap, what is kept, and its status.

use std::sync::Arc;

use towtank_apiserver::api::{CronJob, CronJobStatus, Job, SCHEDULED_FOR};
use towtank_apiserver::{Json, Kind, Object, Schedule, Time, Verb};
use towtank_controllers::named::CRON_JOB;

use super::act::Act;
use super::act::Sort::{Create, Delete, Status};
use super::pods::holds;
use super::rule::{Kept, Promise, at_rest, count, on, same};
use super::view::View;

/// The conditions that end a Job, each with the field that says how many such are kept.
const LIMITS: [(&str, &str); 2] = [("Complete", "successfulJobsHistoryLimit"), ("Failed", "failedJobsHistoryLimit")];

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "cronjob-schedule",
        description: "A CronJob starts the latest run that is due, within its deadline and its concurrency policy.",
        rules: &[
            on(CRON_JOB, Create, Kind::JOB, is_due),
            on(CRON_JOB, Create, Kind::JOB, keeps_to_policy),
            at_rest(CRON_JOB, Kind::CRON_JOB, has_missed_no_run),
        ],
    },
    Promise {
        name: "cronjob-history",
        description: "A CronJob keeps its latest finished Jobs up to its limits, and deletes others only to replace them.",
        rules: &[on(CRON_JOB, Delete, Kind::JOB, may_go), at_rest(CRON_JOB, Kind::CRON_JOB, keeps_to_limits)],
    },
    Promise {
        name: "cronjob-status",
        description: "A CronJob lists the Jobs that it has started until they end, and tells when the last ran and succeeded.",
        rules: &[
            on(CRON_JOB, Status, Kind::CRON_JOB, follows_its_jobs),
            at_rest(CRON_JOB, Kind::CRON_JOB, is_up_to_date),
        ],
    },
];

fn schedule(cron: &CronJob) -> Option<Schedule> {
    Schedule::parse(cron.spec().schedule(), cron.spec().time_zone()).ok()
}

/// The runs up to this time are done with, or too late to start.
fn done_until(cron: &CronJob, now: Time) -> Option<Time> {
    let too_late = cron.spec().starting_deadline_seconds().map(|seconds| now.plus_seconds(-seconds));
    cron.status().last_schedule_time().or(cron.creation_timestamp).max(too_late)
}

fn has_ended(job: &Object) -> bool {
    LIMITS.iter().any(|(end, _)| holds(job, end))
}

/// Whether a status has this very Job as active.
pub(super) fn lists(status: CronJobStatus, job: &Object) -> bool {
    status.active().iter().any(|entry| entry["uid"].str() == job.uid)
}

fn scheduled_for(job: &Object) -> Option<Time> {
    Time::parse(job.annotations.get_str(SCHEDULED_FOR)?)
}

fn is_due(act: &Act) -> Kept {
    let cron: CronJob = given!(act.owner());
    let job = act.after;
    require!(!cron.spec().suspend() && !cron.is_deleting(), "{} is suspended, or is being deleted", &*cron);
    require!(job.is_controlled_by(&cron) && scheduled_for(job).is_some(), "it does not say whose run it is, and which");
    let (time, schedule) = given!(scheduled_for(job).zip(schedule(&cron)));
    let is_by_calendar = !cron.spec().schedule().contains("@every");
    require!(
        !is_by_calendar || schedule.next_after(time.plus_seconds(-1)) == Some(time),
        "its time is not in the schedule"
    );
    require!(time <= act.now, "its time has not come");
    require!(Some(time) > done_until(&cron, act.now), "its time has had its run, or is past the starting deadline");
    require!(schedule.next_after(time).is_none_or(|next| next > act.now), "a later run is due");
    same("its name", job.key.name.as_str(), &format!("{}-{}", cron.key.name, time.timestamp().as_second() / 60))?;
    require!(job.labels.contains_all(cron.spec().job_labels()), "it lacks a label of the template");
    let containers = |spec: &Json| spec["template"]["spec"]["containers"].clone();
    same("its containers", containers(&job.body["spec"]), containers(cron.spec().job_spec().0))
}

fn keeps_to_policy(act: &Act) -> Kept {
    let cron: CronJob = given!(act.owner());
    let policy = cron.spec().concurrency_policy();
    let deleted = act.asked_to_delete(Kind::JOB);
    for entry in cron.status().active().iter().filter(|_| policy != "Allow") {
        let key = cron.key.sibling(entry["name"].to_str());
        let seen = act.get::<Job>(&key).filter(|job| job.uid == entry["uid"].str() && job.is_controlled_by(&cron));
        let runs = seen.map_or_else(|| act.lately(Kind::JOB, &key).iter().all(Option::is_some), |job| !has_ended(&job));
        require!(
            !runs || policy == "Replace" && deleted.contains(&&key),
            "under {policy}, it must not run beside {key}"
        );
    }
    Ok(())
}

fn has_missed_no_run(view: &View, cron: &Arc<Object>) -> Kept {
    let cron = CronJob::from(cron.clone());
    let schedule =
        given!(schedule(&cron).filter(|_| !cron.spec().suspend() && !cron.spec().schedule().contains("@every")));
    let due = given!(done_until(&cron, view.now).and_then(|since| schedule.next_after(since)));
    // Of several that were missed, Kubernetes finds none in some uneven schedules.
    let is_only_one = schedule.next_after(due).is_none_or(|next| next > view.now);
    let name = format!("{}-{}", cron.key.name, due.timestamp().as_second() / 60);
    let is_blocked = cron.spec().concurrency_policy() != "Allow" && !cron.status().active().is_empty()
        || view.get::<Job>(&cron.key.sibling(name.as_str())).is_some()
        || cron.status().active().iter().any(|entry| entry["name"].str() == name);
    require!(
        due.plus_seconds(1) >= view.now || !is_only_one || is_blocked,
        "it has not started its run of {}",
        due.to_rfc3339()
    );
    Ok(())
}

fn may_go(act: &Act) -> Kept {
    let cron: CronJob = given!(act.owner());
    let jobs: Vec<Job> = act.controlled_by(&cron);
    require!(!act.after.has_finalizer("orphan"), "its pods will stay behind");
    let Some(doomed) = jobs.iter().find(|job| job.key == act.after.key && has_ended(job)) else {
        let is_listed = cron.status().active().iter().any(|entry| entry["name"].str() == act.after.key.name);
        require!(is_listed && cron.spec().concurrency_policy() == "Replace", "it has not ended");
        let next = schedule(&cron).zip(done_until(&cron, act.now)).and_then(|(it, since)| it.next_after(since));
        require!(!cron.spec().suspend() && next.is_some_and(|next| next <= act.now), "no run is due to replace it");
        return Ok(());
    };
    let (end, field) = given!(LIMITS.into_iter().find(|(end, _)| holds(doomed, end)));
    let order = |job: &Job| (job.status().start_time().is_none(), job.status().start_time(), job.key.clone());
    let later = count(&jobs, |job| holds(job, end) && order(job) > order(doomed));
    require!(cron.spec().0[field].as_int().is_some_and(|limit| later >= limit), "it is among those that {field} keeps");
    Ok(())
}

fn keeps_to_limits(view: &View, cron: &Arc<Object>) -> Kept {
    let jobs: Vec<Job> = view.controlled_by(cron);
    for (end, field) in LIMITS {
        let kept = count(&jobs, |job| holds(job, end) && !job.is_deleting());
        require!(
            cron.body["spec"][field].as_int().is_none_or(|limit| kept <= limit),
            "it keeps {kept}, beyond {field}"
        );
    }
    Ok(())
}

fn follows_its_jobs(act: &Act) -> Kept {
    let cron: CronJob = given!(act.owner());
    let [before, after] = act.statuses().map(CronJobStatus);
    let jobs: Vec<Job> = act.controlled_by(&cron);
    let deleted = act.asked_to_delete(Kind::JOB);
    for entry in before.active().iter().filter(|entry| !after.active().contains(entry)) {
        let key = cron.key.sibling(entry["name"].to_str());
        let is_gone = || act.lately(Kind::JOB, &key).iter().any(Option::is_none);
        let is_over = jobs.iter().find(|job| job.uid == entry["uid"].str()).map_or_else(is_gone, |job| has_ended(job));
        require!(is_over || deleted.contains(&&key), "{key} is no longer listed, and has not ended");
    }
    for job in act.earlier_writes(Verb::Create, Kind::JOB).into_iter().filter(|_| act.failures().is_empty()) {
        require!(lists(after, job), "it does not list {job}");
        require!(after.last_schedule_time() == scheduled_for(job), "its lastScheduleTime is not that of {job}");
    }
    let has_started = after.active().iter().any(|entry| !before.active().contains(entry));
    require!(
        has_started || after.last_schedule_time() == before.last_schedule_time(),
        "lastScheduleTime moves with no run"
    );
    let latest = jobs.iter().map(|job| job.status().completion_time()).fold(before.last_successful_time(), Option::max);
    let may_be = before.last_successful_time()..=latest;
    require!(may_be.contains(&after.last_successful_time()), "no Job has succeeded at its lastSuccessfulTime");
    Ok(())
}

fn is_up_to_date(view: &View, cron: &Arc<Object>) -> Kept {
    let status = CronJobStatus(&cron.body["status"]);
    for job in view.controlled_by::<Job>(cron) {
        require!(!(lists(status, &job) && has_ended(&job)), "it lists {} as active, which has ended", &*job);
        require!(
            job.status().completion_time() <= status.last_successful_time(),
            "it has missed the success of {}",
            &*job
        );
    }
    Ok(())
}
