//! A CronJob at rest has started the run that was last due, and lists no Job as active that has ended.

use std::sync::Arc;

use towtank_apiserver::api::{CronJob, Job};
use towtank_apiserver::{Kind, Object, format_str};
use towtank_controllers::CronSchedule;

use super::{Shortfall, Workloads};

pub(super) fn judge(all: &Workloads, cron: Arc<Object>) -> Result<(), Shortfall> {
    let cron = CronJob::from(cron);
    let rest = all.rest;
    let active = cron.status().active();
    let jobs = all.dependents::<Job>(&cron);
    let stored = |name: &str| rest.server.peek(Kind::JOB, &cron.key.sibling(name));
    for (name, uid) in active.iter().map(|entry| (entry["name"].str(), entry["uid"].str())) {
        if stored(name).is_none() || jobs.iter().any(|job| job.uid == uid && job.is_finished()) {
            return Err(Shortfall::EndedJobActive(name.into()));
        }
    }
    let due = CronSchedule::of(&cron).and_then(|schedule| schedule.due(rest.now));
    // The controller is a little late on purpose.
    let Some((time, _)) = due.filter(|(time, _)| time.plus_seconds(1) < rest.now) else { return Ok(()) };
    let name = format_str!("{}-{}", cron.key.name, time.timestamp().as_second() / 60);
    let is_blocked = (cron.spec().concurrency_policy() == "Forbid" && !active.is_empty())
        || active.iter().any(|entry| entry["name"].str() == name)
        || stored(&name).is_some_and(|job| !job.is_controlled_by(&cron));
    if is_blocked { Ok(()) } else { Err(Shortfall::MissedRun(time)) }
}
