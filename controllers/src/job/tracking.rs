//! Counting each pod once, whenever it is deleted and wherever the controller crashes.
//!
//! No one write can change both a pod and its Job, so a finished pod is counted in three:
//!
//! 1. Its UID is added to `status.uncountedTerminatedPods`.
//! 2. It loses its finalizer, and is free to be deleted.
//! 3. Its UID is taken off that list, and added to `status.succeeded` or `status.failed`.
//!
//! After a crash, the list and the finalizer together tell the next sync how far each pod has come.

use std::cell::RefCell;

use towtank_model::api::{JOB_TRACKING, Job, Pod};
use towtank_model::{Json, Key, Kind, Reason, Result, Set, Str};

use super::back_off::BackOff;
use super::conditions::FinishedCondition;
use super::policies::{FailureAction, failure_action};
use super::{JobSync, Jobs, has_succeeded};
use crate::Bug;
use crate::runtime::{Client, Tolerate, all};

const UNCOUNTED: &str = "uncountedTerminatedPods";
/// The most pods that one sync accounts for, which bounds the size of the status.
const BURST: usize = 500;

impl Jobs {
    /// Whether no Job will ever count this pod, as its Job is finished or gone.
    ///
    /// A pod that some other kind controls, or whose Job is `managedBy` another controller, is not this one's to touch.
    pub(super) fn is_orphan(&self, pod: &Pod) -> bool {
        let is_over = |job: Job| job.is_finished() && job.spec().is_managed_here();
        pod.controller().is_none_or(|owner| Kind::JOB.is(&owner.api_version, &owner.kind))
            && self.jobs.controller_of(pod).is_none_or(is_over)
    }

    /// Without this, the finalizer would keep the pods of a deleted Job for ever.
    pub(super) async fn sync_orphan(&self, key: &Key) -> Result<()> {
        let orphan = self.pods.get(key).filter(|pod| pod.has_finalizer(JOB_TRACKING) && self.is_orphan(pod));
        let Some(pod) = orphan else { return Ok(()) };
        self.cx.client().drop_finalizer(&pod, JOB_TRACKING).await.tolerate(Reason::NotFound).map(drop)
    }

    /// Removes the finalizer of a pod that the status accounts for.
    async fn remove_finalizer(&self, client: &Client, pod: &Pod) -> Result<()> {
        // The cache may show the Job's new status before the pod's loss of the finalizer. The pod would then look
        // uncounted, so it is remembered until the cache agrees (kubernetes#105200). That is done before the request,
        // as the event may arrive before the reply.
        let is_awaited = self.pods.get(&pod.key).is_some_and(|cached| cached.has_finalizer(JOB_TRACKING));
        if is_awaited && !self.cx.has(Bug::JobNoFinalizerExpectations) {
            self.finalizers_removed.borrow_mut().insert(pod.uid.clone());
        }
        // After a failure there may be no event to wait for, and a later sync must try again.
        let result = client.drop_finalizer(pod, JOB_TRACKING).await;
        result
            .inspect_err(|_| _ = self.finalizers_removed.borrow_mut().swap_remove(&pod.uid))
            .tolerate(Reason::NotFound)
            .map(drop)
    }
}

impl<'a> JobSync<'a> {
    /// A finalizer keeps a finished pod until it is counted. Without one, a Job has only the pods that still exist to
    /// go by, and repeats the work of any that was deleted (kubernetes#28486).
    pub(super) fn uses_finalizers(&self) -> bool {
        !self.controller.cx.has(Bug::JobNoTrackingFinalizer)
    }

    /// Forgets all counts and takes every pod as new, which is all that a Job without finalizers can do.
    pub(super) fn count_from_scratch(&mut self) {
        self.status.map_mut().retain(|field, _| !["completedIndexes", "failed", "succeeded"].contains(&field));
        (self.tracked, self.back_off) = (self.pods.iter().collect(), BackOff::default());
    }

    /// The tracked pods that pass the test, and that the status does not list yet. In an Indexed Job, a pod without a
    /// valid index never counts.
    fn unlisted(&self, test: impl Fn(&Pod) -> bool) -> Vec<&'a Pod> {
        let status = self.status();
        let listed: Set<_> =
            status.uncounted_succeeded().iter().chain(status.uncounted_failed()).map(Json::str).collect();
        let counts =
            |pod: &Pod| !listed.contains(&*pod.uid) && (!self.spec.is_indexed() || self.spec.index_of(pod).is_some());
        self.tracked.iter().copied().filter(|pod| test(pod) && counts(pod)).collect()
    }

    pub(super) fn newly_succeeded(&self) -> Vec<&'a Pod> {
        self.unlisted(has_succeeded)
    }

    pub(super) fn newly_failed(&self) -> Vec<&'a Pod> {
        self.unlisted(|pod| self.has_failed(pod))
    }

    /// How many have succeeded, at whichever step of being counted. An Indexed Job counts indexes, not pods.
    pub(super) fn succeeded(&self) -> i64 {
        if self.spec.is_indexed() {
            return self.completed_indexes.count();
        }
        self.status().succeeded() + (self.status().uncounted_succeeded().len() + self.newly_succeeded().len()) as i64
    }

    /// How many failures count towards `backoffLimit`, at whichever step of being counted.
    pub(super) fn failed(&self) -> i64 {
        let new = self.newly_failed().into_iter().filter(|pod| failure_action(self.spec, pod) != FailureAction::Ignore);
        self.status().failed() + (self.status().uncounted_failed().len() + new.count()) as i64
    }

    /// Takes the finished pods through the three steps, and writes the status. Ends the Job if nothing is left to wait
    /// for.
    pub(super) async fn count_and_write_status(mut self, finished: Option<FinishedCondition>) -> Result<()> {
        let mut held: Set<Str> = self.tracked.iter().map(|pod| pod.uid.clone()).collect();
        // An earlier sync may have stopped between the second step and the third.
        self.count_listed(&held);
        let mut done = self.done_pods(finished.as_ref());
        let is_all = done.len() <= BURST || !self.uses_finalizers();
        done.truncate(if is_all { done.len() } else { BURST });
        self.tracked = done;
        self.list_tracked(finished.as_ref().is_some_and(|finished| !finished.is_success));
        finished.iter().for_each(|finished| self.set_interim_condition(finished));

        let mut stored = self.job.clone();
        let mut removed = Ok(());
        if self.uses_finalizers() {
            // The UIDs must be stored before any finalizer goes, or a crash in between would lose those pods.
            self.write_status(&mut stored).await?;
            // Only a stored failure is remembered. Had the write failed, the next sync would add it a second time.
            self.controller.back_offs.borrow_mut().insert(self.job.uid.clone(), self.back_off);
            let still_held = RefCell::new(&mut held);
            removed = all(&self.tracked, async |pod| {
                self.controller
                    .remove_finalizer(self.client, pod)
                    .await
                    .map(|()| still_held.borrow_mut().swap_remove(&pod.uid))
            })
            .await;
        } else {
            held.clear();
        }
        self.count_listed(&held);
        // A finished Job is never synced again, so `Complete` or `Failed` waits until every pod is counted and none is
        // terminating.
        let finished = finished.filter(|_| is_all && removed.is_ok() && self.terminating == 0);
        finished.iter().for_each(|finished| self.set_terminal_condition(finished));
        self.write_status(&mut stored).await?;
        if let Some(finished) = finished {
            self.controller.note_finished(self.job);
            self.report_finished(finished);
        }
        removed
    }

    /// The tracked pods that can lose their finalizer: those that have finished, or all if the Job is ending or
    /// deleted.
    fn done_pods(&self, finished: Option<&FinishedCondition>) -> Vec<&'a Pod> {
        let kept: Set<_> = self.last_failed_pods().into_values().map(|pod| &pod.uid).collect();
        let is_over = finished.is_some() || self.job.is_deleting();
        let is_done = |pod: &Pod| has_succeeded(pod) || (self.has_failed(pod) && !kept.contains(&pod.uid));
        self.tracked.iter().copied().filter(|pod| is_over || is_done(pod)).collect()
    }

    /// Lists the tracked pods as uncounted, and sets the figures of the status that need no tracking.
    ///
    /// When the Job fails, the pods that it stops fail with it. A completed index needs no list, as it cannot count
    /// twice.
    fn list_tracked(&mut self, has_job_failed: bool) {
        let failed = self.unlisted(|pod| {
            !has_succeeded(pod)
                && (has_job_failed || self.has_failed(pod))
                && failure_action(self.spec, pod) != FailureAction::Ignore
        });
        let succeeded = if self.spec.is_indexed() { Vec::new() } else { self.newly_succeeded() };
        for (list, pods) in [("failed", failed), ("succeeded", succeeded)] {
            self.status[UNCOUNTED][list].items_mut().extend(pods.iter().map(|pod| Json::from(&pod.uid)));
        }
        if self.spec.is_indexed() {
            self.status.set("succeeded", self.completed_indexes.count());
            self.status.set("completedIndexes", self.completed_indexes.to_string());
        }
        self.status.set("failedIndexes", self.spec.backoff_limit_per_index().map(|_| self.failed_indexes.to_string()));
        // Kubernetes reports none while it backs off. If a pod is ready, the server refuses that until the wait is
        // over.
        self.status.set("active", if self.is_backing_off { 0 } else { self.active.len() + self.created });
        self.status.set("ready", self.active.iter().filter(|pod| pod.is_ready()).count());
        self.status.set("terminating", self.terminating);
    }

    /// Turns into numbers the listed pods that no longer have the finalizer. `held` has the UIDs of those that do.
    fn count_listed(&mut self, held: &Set<Str>) {
        for outcome in ["failed", "succeeded"] {
            let listed = self.status[UNCOUNTED][outcome].items_mut();
            let before = listed.len();
            listed.retain(|uid| held.contains(uid.str()));
            let counted = before - listed.len();
            self.status.set(outcome, self.status[outcome].int() + counted as i64);
        }
    }

    /// The write names the version that it builds on, so that a stale view cannot undo a count.
    async fn write_status(&self, stored: &mut Job) -> Result<()> {
        if let Some(changed) = stored.with_new_status(self.status.clone()) {
            *stored = self.client.update_status(changed).await?.into();
        }
        Ok(())
    }
}
