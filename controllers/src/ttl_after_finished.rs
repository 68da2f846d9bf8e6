//! The TTL-after-finished controller: deletes a Job `ttlSecondsAfterFinished` after it has finished.
//!
//! A sync sets a timer if it is too early. Otherwise it confirms the expiry with the server, and deletes the Job.

use std::rc::Rc;

use towtank_model::api::Job;
use towtank_model::{DeleteOptions, Key, Propagation, Reason, Result, Time};

use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Setup, Tolerate};

const WORKERS: usize = 5;

struct TtlAfterFinished {
    cx: Context,
    jobs: Cache<Job>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(TtlAfterFinished { cx: setup.context(), jobs: setup.cache(), queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Job>| match (&delta, expiry(delta.object())) {
        (Delta::Deleted(job), _) => this.queue.cancel_timer(&job.key),
        (_, Some(_)) => this.queue.add(&delta.object().key),
        (_, None) => {}
    });
    setup.run(&this, &this.queue, WORKERS, TtlAfterFinished::sync);
}

/// When the Job is to be deleted, or `None` if it is unfinished, has no time to live, or is being deleted already.
fn expiry(job: &Job) -> Option<Time> {
    let seconds = job.spec().ttl_seconds_after_finished().filter(|_| !job.is_deleting())?;
    Some(job.status().end()?.last_transition_time()?.plus_seconds(seconds))
}

impl TtlAfterFinished {
    async fn sync(&self, key: &Key) -> Result<()> {
        if !self.jobs.get(key).is_some_and(|job| self.has_expired(&job)) {
            return Ok(());
        }
        // The cache may not show that the time to live was raised, and a deletion cannot be taken back.
        let client = self.cx.client();
        let live = client.get::<Job>(key).await.tolerate(Reason::NotFound)?;
        let Some(job) = live.filter(|job| self.has_expired(job)) else { return Ok(()) };
        // The pods go before the Job does, and the UID keeps the delete off a later Job of the same name.
        let propagation = Some(Propagation::Foreground);
        let uid = Some(job.uid.clone());
        client.delete_with(&job, DeleteOptions { propagation, uid, ..DeleteOptions::default() }).await
    }

    /// Whether the Job's time is up. If it is still to come, the Job is queued for then.
    fn has_expired(&self, job: &Job) -> bool {
        let Some(expiry) = expiry(job) else { return false };
        if expiry > self.cx.now() {
            self.queue.add_at(&job.key, expiry, Purpose::Work);
        }
        expiry <= self.cx.now()
    }
}
