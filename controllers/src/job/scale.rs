//! Keeping as many pods active as a Job has use for.

use std::cmp::Reverse;

use towtank_model::api::{JOB_TRACKING, Pod};
use towtank_model::{Reason, Result, Set, Str, Time};

use super::JobSync;
use crate::runtime::{Purpose, Tolerate, all, new_pod};

/// The most pods that one sync creates or deletes, so that a huge Job does not hold a worker for long.
const BURST: usize = 500;

impl<'a> JobSync<'a> {
    /// How many pods should be active.
    fn wanted(&self) -> usize {
        match self.spec.completions() {
            _ if self.spec.suspend() => 0,
            Some(completions) => (completions - self.succeeded()).min(self.spec.parallelism()).max(0) as usize,
            // The pods share a queue of work, and a success means that it is empty. The others may finish, but none is
            // replaced.
            None if self.succeeded() > 0 => self.active.len(),
            None => self.spec.parallelism() as usize,
        }
    }

    /// Deletes the pods that are not wanted, or else creates those that are lacking. One sync never does both.
    pub(super) async fn scale(&mut self) -> Result<()> {
        let wanted = self.wanted();
        let mut kept = self.active.clone();
        // The pods whose loss wastes the least work come first: unbound, pending, unready, ready for the shortest time,
        // restarted most, youngest.
        kept.sort_by_cached_key(|pod| {
            let is_bound = !pod.spec().node_name().is_empty();
            let status = pod.status();
            let age =
                (pod.ready_since().map(Reverse), Reverse(status.most_restarts()), Reverse(pod.creation_timestamp));
            (is_bound, status.progress(), pod.is_ready(), age)
        });
        let mut to_delete = if self.spec.is_indexed() { self.take_without_own_index(&mut kept) } else { Vec::new() };
        to_delete.extend(kept.drain(..kept.len().saturating_sub(wanted)));
        if !to_delete.is_empty() {
            return self.delete_surplus(&to_delete[..to_delete.len().min(BURST)]).await;
        }
        let present = self.active.len() + if self.awaits_termination() { self.terminating } else { 0 };
        self.create(BURST.min(wanted.saturating_sub(present))).await
    }

    /// Deletes pods that are not wanted. They lose their finalizer first, so that they do not count as failures.
    async fn delete_surplus(&mut self, to_delete: &[&Pod]) -> Result<()> {
        let client = self.client;
        let tracked = to_delete.iter().filter(|pod| pod.has_finalizer(JOB_TRACKING));
        all(tracked, async |pod| client.drop_finalizer(pod, JOB_TRACKING).await.tolerate(Reason::NotFound)).await?;
        self.controller.control.change(client, Vec::new(), to_delete).await?;
        let uids: Set<&Str> = to_delete.iter().map(|pod| &pod.uid).collect();
        self.active.retain(|pod| !uids.contains(&pod.uid));
        self.terminating += to_delete.len();
        Ok(())
    }

    /// Deletes every active pod of a Job that is ending. They keep their finalizer, so that they are counted.
    pub(super) async fn stop_active_pods(&mut self) -> Result<()> {
        all(&self.active, async |pod| self.controller.control.delete(self.client, pod).await).await?;
        self.terminating += std::mem::take(&mut self.active).len();
        Ok(())
    }

    async fn create(&mut self, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        // With a limit per index, each index backs off on its own and the Job as a whole does not.
        if self.spec.backoff_limit_per_index().is_none() && self.back_off.next_try() > self.now {
            self.wake_at(self.back_off.next_try());
            self.is_backing_off = true;
            return Ok(());
        }
        let mut template = new_pod(self.job, self.spec.template());
        // The pod has the finalizer from its creation, so there is no moment at which it could vanish uncounted.
        if self.uses_finalizers() && !template.has_finalizer(JOB_TRACKING) {
            template.finalizers.push(Str::new_static(JOB_TRACKING));
        }
        let (pods, next_try) =
            if self.spec.is_indexed() { self.indexed_pods(&template, count) } else { (vec![template; count], None) };
        next_try.inspect(|time| self.wake_at(*time));
        let count = pods.len();
        self.is_backing_off = count == 0 && next_try.is_some();
        self.controller.control.change(self.client, pods, &[]).await?;
        self.created = count;
        Ok(())
    }

    pub(super) fn wake_at(&self, time: Time) {
        self.controller.jobs.queue.add_at(&self.job.key, time, Purpose::Work);
    }
}
