//! The CronJob controller: starts each CronJob's Jobs on time, and keeps a few of the finished ones.
//!
//! Each scheduled time gets at most one Job, and of several missed times only the latest is made up for. A sync brings
//! `status.active` into line with the Jobs that exist, deletes those beyond the history limits, queues the CronJob for
//! its next time, and starts the Job that is due, if any. It writes the status once, at the end.

mod jobs;
mod schedule;

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{CronJob, Job, SCHEDULED_FOR};
use towtank_model::{Json, Key, Result, Selector};

use self::jobs::CronJobSync;
pub use self::schedule::CronSchedule;
use crate::Bug;
use crate::runtime::{Cache, Context, Delta, Owners, Purpose, Setup, Workload};

const WORKERS: usize = 5;
/// A sync comes a little after the time of a run, in case the clock is adjusted.
const MARGIN: Duration = Duration::from_millis(100);
/// More missed times than this earn a warning. The latest still runs.
const MANY_MISSED: u64 = 100;

struct CronJobs {
    cx: Context,
    crons: Owners<CronJob>,
    jobs: Cache<Job>,
}

impl Workload for CronJob {
    const REPORTER: &str = "cronjob-controller";

    /// It adopts nothing.
    fn selector(&self) -> Selector {
        Selector::from_json(Json::null())
    }
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(CronJobs { cx: setup.context(), crons: Owners::new(setup), jobs: setup.cache() });
    setup.on(&this, |this, delta: Delta<CronJob>| this.crons.queue.add(&delta.object().key));
    setup.on(&this, |this, delta: Delta<Job>| this.crons.wake(&delta));
    setup.run(&this, &this.crons.queue, WORKERS, CronJobs::sync);
}

impl CronJobs {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(cron) = self.crons.cache.get(key) else { return Ok(()) };
        let client = self.crons.client_for(&cron);
        let mut sync = CronJobSync::new(&self.cx, &client, &cron);
        let stepped = self.step(&mut sync, &cron).await;
        // What was done before a failure must still be recorded.
        stepped.and(sync.write_status().await)
    }

    async fn step(&self, sync: &mut CronJobSync<'_>, cron: &CronJob) -> Result<()> {
        let jobs = self.jobs_of(cron);
        sync.update_active(&jobs).await?;
        // A failure to delete an old Job must not hold up a new one, so it is returned only at the end.
        let truncated = sync.truncate_history(&jobs).await;
        let Some(schedule) = CronSchedule::of(cron) else { return truncated };
        let now = self.cx.now();
        // No event tells that the time has come. The timer is set first, so that it stands whatever becomes of this
        // run.
        let await_next = |purpose| {
            self.crons.queue.cancel_timer(&cron.key);
            schedule.next(now).inspect(|next| self.crons.queue.add_at(&cron.key, *next + MARGIN, purpose));
        };
        await_next(Purpose::Calendar);
        let Some((due, missed)) = schedule.due(now) else { return truncated };
        if missed > MANY_MISSED {
            let advice = "Set or decrease .spec.startingDeadlineSeconds or check clock skew";
            sync.client.warn("TooManyMissedTimes", format!("too many missed start times. {advice}"));
        }
        let started = sync.start(due, schedule.local_timestamp(due)).await;
        if started.is_err() {
            // It may come before the retry, and then stands for it: the work is not done yet.
            await_next(Purpose::Retry);
        }
        started.and(truncated)
    }

    fn jobs_of(&self, cron: &CronJob) -> Vec<Job> {
        // Who made a Job stays the same when it is given away. Only the controller reference says whose it is, and so
        // who may delete it (kubernetes#42177).
        if self.cx.has(Bug::CronJobIgnoreControllerRef) {
            let is_named_for = |job: &Job| job.key.name.rsplit_once('-').is_some_and(|(name, _)| name == cron.key.name);
            let mut jobs = self.jobs.in_namespace(&cron.key.namespace);
            jobs.retain(|job| job.annotations.contains_key(SCHEDULED_FOR) && is_named_for(job));
            return jobs;
        }
        self.jobs.controlled_by(&cron.key.namespace, &cron.uid)
    }
}
