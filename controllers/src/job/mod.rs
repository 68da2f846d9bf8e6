//! The Job controller: runs each Job's pods until enough have succeeded or too many have failed.
//!
//! It counts each pod exactly once, whenever the pod is deleted and wherever the controller crashes, and it calls a Job
//! finished only when none of its pods is still running. A sync has four steps:
//!
//! 1. Claim the Job's pods.
//! 2. Decide whether the Job must end early ([`conditions`], [`policies`]).
//! 3. If so, delete the active pods. If not, create or delete pods until the right number is active ([`scale`],
//!    [`indexed`], [`back_off`]).
//! 4. Count the finished pods and write the status ([`tracking`]), even if step 3 failed.

mod back_off;
mod conditions;
mod indexed;
mod policies;
mod scale;
mod tracking;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Indexes, JOB_TRACKING, Job, JobSpec, JobStatus, Pod};
use towtank_model::{Json, Key, Result, Selector, Set, Str, Table, Time};

use self::back_off::BackOff;
use crate::Bug;
use crate::runtime::{Cache, Context, Delta, OwnerClient, Owners, PodControl, Queue, Retries, Setup, Workload};

const WORKERS: usize = 5;

struct Jobs {
    cx: Context,
    jobs: Owners<Job>,
    pods: Cache<Pod>,
    control: PodControl,
    /// Pods that have the finalizer, and may have no running Job to take it off.
    orphans: Queue,
    /// By UID, the pods whose finalizer has been removed although the cache still shows it.
    finalizers_removed: RefCell<Set<Str>>,
    /// By UID, the Jobs that have been finished although the cache does not show it.
    finished_jobs: RefCell<Set<Str>>,
    /// By the UID of their Job. These are only in memory, as in Kubernetes, so a restart forgets earlier failures.
    back_offs: RefCell<Table<Str, BackOff>>,
}

/// One sync's view of a Job and its pods, which follows what the sync does.
struct JobSync<'a> {
    controller: &'a Jobs,
    client: &'a OwnerClient<'a>,
    job: &'a Job,
    spec: JobSpec<'a>,
    /// When the sync began.
    now: Time,
    /// The status that is to be written.
    status: Json,
    pods: &'a [Pod],
    /// The pods that still wait for their finalizer to be removed.
    tracked: Vec<&'a Pod>,
    active: Vec<&'a Pod>,
    /// How many pods this sync has created. They are active, but not in `active`.
    created: usize,
    /// How many pods are terminating, with those that this sync has deleted.
    terminating: usize,
    /// Whether pods are lacking, and the back-off let this sync create none.
    is_backing_off: bool,
    /// The indexes in the status, and those of the pods that it does not count yet. Likewise `failed_indexes`.
    completed_indexes: Indexes,
    failed_indexes: Indexes,
    back_off: BackOff,
}

impl Workload for Job {
    const REPORTER: &str = "job-controller";
    const FINALIZER: Option<&str> = Some(JOB_TRACKING);
    /// Pods that finish together cost one status write.
    const BATCH: Duration = Duration::from_secs(1);
    const RETRIES: Retries = Retries::without_bucket(Duration::from_secs(1), Duration::from_mins(1));

    fn selector(&self) -> Selector {
        self.spec().selector()
    }
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Jobs {
        cx: setup.context(),
        jobs: Owners::new(setup),
        pods: setup.cache(),
        control: PodControl::new(setup),
        orphans: Queue::retrying(setup, Job::RETRIES),
        finalizers_removed: RefCell::default(),
        finished_jobs: RefCell::default(),
        back_offs: RefCell::default(),
    });
    setup.on(&this, Jobs::job_changed);
    setup.on(&this, Jobs::pod_changed);
    setup.run(&this, &this.jobs.queue, WORKERS, Jobs::sync);
    setup.run(&this, &this.orphans, WORKERS, Jobs::sync_orphan);
}

impl Jobs {
    fn job_changed(&self, delta: Delta<Job>) {
        let job = delta.object();
        match &delta {
            Delta::Deleted(old) => self.forget_job(old),
            // After a gap in the watch, a Job that was deleted and made again looks like one that changed.
            Delta::Updated { old, .. } if old.uid != job.uid => self.forget_job(old),
            _ => {}
        }
        match &delta {
            _ if job.is_finished() => {
                self.forget_job(job);
                self.jobs.queue.cancel_timer(&job.key);
            }
            // The spec is the same, so this is most likely the controller's own status write. To sync at once would
            // undo the batching of pod events.
            Delta::Updated { old, .. } if (&old.uid, old.generation) == (&job.uid, job.generation) => {
                self.jobs.add_batched(&job.key);
            }
            _ => self.jobs.queue.add(&job.key),
        }
    }

    /// Drops what is remembered of a Job that is finished or gone. No sync will look at its pods again, so those that
    /// still have the finalizer are queued to lose it.
    fn forget_job(&self, job: &Job) {
        self.control.forget(&job.key);
        self.back_offs.borrow_mut().swap_remove(&job.uid);
        self.finished_jobs.borrow_mut().swap_remove(&job.uid);
        let pods = self.pods.controlled_by(&job.key.namespace, &job.uid);
        pods.iter().filter(|pod| pod.has_finalizer(JOB_TRACKING)).for_each(|pod| self.orphans.add(&pod.key));
    }

    /// Remembers a Job that was just finished, until the cache shows that. If the cache already does, no event would
    /// come to remove the entry, so none is made.
    fn note_finished(&self, job: &Job) {
        if self.jobs.cache.get(&job.key).is_some_and(|cached| cached.uid == job.uid && !cached.is_finished()) {
            self.finished_jobs.borrow_mut().insert(job.uid.clone());
        }
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        let pod = delta.object();
        // Once the cache has caught up with the removal of a finalizer, there is no need to remember it.
        if matches!(delta, Delta::Deleted(_)) || !pod.has_finalizer(JOB_TRACKING) {
            self.finalizers_removed.borrow_mut().swap_remove(&pod.uid);
        } else if self.is_orphan(pod) {
            self.orphans.add(&pod.key);
        }
        self.control.pod_changed(&self.jobs, &delta);
        // The controller reference tells whose pod this is. Without that guard, every Job that selects it is told.
        if self.cx.has(Bug::JobIgnoreControllerRef) {
            self.jobs.wake_selecting(pod);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(job) = self.jobs.cache.get(key).filter(|job| job.spec().is_managed_here() && !job.is_finished())
        else {
            self.control.forget(key);
            return Ok(());
        };
        // This controller has finished the Job, and its pods have been counted and may be gone. By the stale status in
        // the cache, it would run again (kubernetes#130103).
        if self.finished_jobs.borrow().contains(&job.uid) {
            return Ok(());
        }
        // Both records are read before the pods. The other way round, an event in between could clear a record, and the
        // sync would trust a list of pods from before that event.
        let is_cache_current = self.control.is_cache_current(&job);
        let finalizers_removed = self.finalizers_removed.borrow().clone();
        let client = self.jobs.client_for(&job);
        let pods = self.claim_pods(&client, &job).await?;
        let mut sync = JobSync::new(self, &client, &job, &pods, &finalizers_removed);
        let mut finished = sync.early_finish();
        let acted = if finished.is_some() {
            let stopped = sync.stop_active_pods().await;
            // Until every pod is known and told to stop, the Job is not over.
            finished = finished.filter(|_| stopped.is_ok() && is_cache_current);
            stopped
        } else {
            // While the cache lacks pods that were just created or deleted, to scale would repeat that work.
            let may_scale = is_cache_current && !job.is_deleting();
            let scaled = if may_scale { sync.scale().await } else { Ok(()) };
            finished = sync.completion();
            // The `Suspended` condition says that the pods have been dealt with, so it waits for a sync that could
            // scale.
            if may_scale && finished.is_none() {
                sync.report_suspension();
            }
            sync.await_deadline();
            scaled
        };
        sync.count_and_write_status(finished).await.and(acted)
    }

    async fn claim_pods(&self, client: &OwnerClient<'_>, job: &Job) -> Result<Vec<Pod>> {
        let selector = job.selector();
        // A manual selector may well match the pods of another Job, so only those that this one controls or can adopt
        // are its own (kubernetes#42176).
        if self.cx.has(Bug::JobIgnoreControllerRef) {
            return Ok(self.pods.selected_by(job));
        }
        client.claim(self.pods.claimable_by(job), |pod| selector.matches(&pod.labels)).await
    }
}

impl<'a> JobSync<'a> {
    fn new(
        controller: &'a Jobs,
        client: &'a OwnerClient,
        job: &'a Job,
        pods: &'a [Pod],
        finalizers_removed: &Set<Str>,
    ) -> JobSync<'a> {
        let mut sync = JobSync {
            controller,
            client,
            job,
            spec: job.spec(),
            now: controller.cx.now(),
            status: job.status().0.clone(),
            pods,
            tracked: pods
                .iter()
                .filter(|pod| pod.has_finalizer(JOB_TRACKING) && !finalizers_removed.contains(&pod.uid))
                .collect(),
            active: pods.iter().filter(|pod| pod.is_active()).collect(),
            created: 0,
            is_backing_off: false,
            terminating: pods.iter().filter(|pod| is_terminating(pod)).count(),
            completed_indexes: Indexes::default(),
            failed_indexes: Indexes::default(),
            back_off: controller.back_offs.borrow().get(&job.uid).copied().unwrap_or_default(),
        };
        if !sync.uses_finalizers() {
            sync.count_from_scratch();
        }
        // A Job that is created suspended has not started, so its deadline does not run yet.
        if !sync.spec.suspend() {
            sync.status.set_default("startTime", sync.now);
        }
        sync.update_indexes();
        sync.back_off = sync.back_off.after(&sync.newly_succeeded(), &sync.newly_failed());
        sync
    }

    fn status(&self) -> JobStatus<'_> {
        JobStatus(&self.status)
    }

    /// Whether a terminating pod is replaced only once it has ended, and counts by the phase in which it ends.
    fn awaits_termination(&self) -> bool {
        self.spec.pod_replacement_policy() == "Failed"
    }

    /// A pod that is replaced as soon as it terminates counts as failed from then on, however it ends.
    fn has_failed(&self, pod: &Pod) -> bool {
        pod.status().phase() == "Failed" || (is_terminating(pod) && !self.awaits_termination())
    }
}

fn has_succeeded(pod: &Pod) -> bool {
    pod.status().phase() == "Succeeded"
}

fn is_terminating(pod: &Pod) -> bool {
    pod.is_deleting() && !pod.status().is_terminal()
}
