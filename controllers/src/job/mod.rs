//! Runs each Job's pods until enough have succeeded or too many have failed, and counts each pod once.

mod back_off;
mod indexed;
mod policies;
mod scale;
mod tracking;
mod verdict;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Indexes, JOB_TRACKING, Job, JobSpec, JobStatus, Pod};
use towtank_model::{Json, Key, Result, Selector, Set, Str, Table, Time};

use self::back_off::Streak;
use crate::Bug;
use crate::runtime::{Agent, Cache, Context, Delta, Owners, PodControl, Queue, Setup, Workload};

const WORKERS: usize = 5;

struct Jobs {
    cx: Context,
    jobs: Owners<Job>,
    pods: Cache<Pod>,
    control: PodControl,
    /// Pods that have the finalizer, and may have no running Job to take it off.
    orphans: Queue,
    /// By UID, the pods whose finalizer has been removed although the cache still shows it.
    released: RefCell<Set<Str>>,
    /// By UID, the Jobs that have been finished although the cache does not show it.
    finished: RefCell<Set<Str>>,
    /// By the UID of their Job.
    streaks: RefCell<Table<Str, Streak>>,
}

/// One sync's view of a Job and its pods, which follows what the sync does.
struct Run<'a> {
    controller: &'a Jobs,
    agent: &'a Agent<'a>,
    job: &'a Job,
    spec: JobSpec<'a>,
    now: Time,
    /// What is to be written.
    status: Json,
    pods: &'a [Pod],
    /// The pods that still wait for their finalizer to be removed.
    tracked: Vec<&'a Pod>,
    active: Vec<&'a Pod>,
    /// How many pods are active beside those, and how many are terminating.
    created: usize,
    terminating: usize,
    is_backing_off: bool,
    /// These take in the pods that the status does not count yet.
    completed_indexes: Indexes,
    failed_indexes: Indexes,
    streak: Streak,
}

impl Workload for Job {
    const REPORTER: &str = "job-controller";
    const FINALIZER: Option<&str> = Some(JOB_TRACKING);
    /// Pods that finish together cost one status write.
    const BATCH: Duration = Duration::from_secs(1);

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
        orphans: Queue::new(setup),
        released: RefCell::default(),
        finished: RefCell::default(),
        streaks: RefCell::default(),
    });
    setup.on(&this, Jobs::job_changed);
    setup.on(&this, Jobs::pod_changed);
    setup.run(&this, &this.jobs.queue, WORKERS, Jobs::sync);
    setup.run(&this, &this.orphans, WORKERS, Jobs::release_orphan);
}

impl Jobs {
    fn job_changed(&self, delta: Delta<Job>) {
        let job = delta.object();
        match &delta {
            Delta::Deleted(old) => self.retire(old),
            Delta::Updated { old, .. } if old.uid != job.uid => self.retire(old),
            _ => {}
        }
        match &delta {
            _ if job.is_finished() => {
                self.retire(job);
                self.jobs.queue.cancel_timer(&job.key);
            }
            Delta::Updated { old, .. } if (&old.uid, old.generation) == (&job.uid, job.generation) => {
                self.jobs.add_batched(&job.key);
            }
            _ => self.jobs.queue.add(&job.key),
        }
    }

    /// For a Job that is over or gone.
    fn retire(&self, job: &Job) {
        self.control.forget(&job.key);
        self.streaks.borrow_mut().swap_remove(&job.uid);
        self.finished.borrow_mut().swap_remove(&job.uid);
        let pods = self.pods.controlled_by(&job.key.namespace, &job.uid);
        pods.iter().filter(|pod| pod.has_finalizer(JOB_TRACKING)).for_each(|pod| self.orphans.add(&pod.key));
    }

    fn note_finished(&self, job: &Job) {
        if self.jobs.cache.get(&job.key).is_some_and(|cached| cached.uid == job.uid && !cached.is_finished()) {
            self.finished.borrow_mut().insert(job.uid.clone());
        }
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        let pod = delta.object();
        if matches!(delta, Delta::Deleted(_)) || !pod.has_finalizer(JOB_TRACKING) {
            self.released.borrow_mut().swap_remove(&pod.uid);
        } else if self.is_orphan(pod) {
            self.orphans.add(&pod.key);
        }
        self.control.pod_changed(&self.jobs, &delta);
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
        // Its pods have been counted and let go, so by its cached status it would run again (kubernetes#130103).
        if self.finished.borrow().contains(&job.uid) {
            return Ok(());
        }
        let is_cache_current = self.control.is_cache_current(&job);
        let released = self.released.borrow().clone();
        let agent = self.jobs.agent_for(&job);
        let pods = self.claim_pods(&agent, &job).await?;
        let mut run = Run::new(self, &agent, &job, &pods, &released);
        let mut verdict = run.early_verdict();
        let acted = if verdict.is_some() {
            let stopped = run.stop_active_pods().await;
            // Until every pod is known and told to stop, the Job is not over.
            verdict = verdict.filter(|_| stopped.is_ok() && is_cache_current);
            stopped
        } else {
            let may_scale = is_cache_current && !job.is_deleting();
            let scaled = if may_scale { run.scale().await } else { Ok(()) };
            verdict = run.completion();
            if may_scale && verdict.is_none() {
                run.report_suspension();
            }
            run.await_deadline();
            scaled
        };
        run.account(verdict).await.and(acted)
    }

    async fn claim_pods(&self, agent: &Agent<'_>, job: &Job) -> Result<Vec<Pod>> {
        let selector = job.selector();
        // A manual selector may well match the pods of another Job (kubernetes#42176).
        if self.cx.has(Bug::JobIgnoreControllerRef) {
            return Ok(self.pods.selected_by(job));
        }
        agent.claim(self.pods.claimable_by(job), |pod| selector.matches(&pod.labels)).await
    }
}

impl<'a> Run<'a> {
    fn new(controller: &'a Jobs, agent: &'a Agent, job: &'a Job, pods: &'a [Pod], released: &Set<Str>) -> Run<'a> {
        let mut run = Run {
            controller,
            agent,
            job,
            spec: job.spec(),
            now: controller.cx.now(),
            status: job.status().0.clone(),
            pods,
            tracked: pods
                .iter()
                .filter(|pod| pod.has_finalizer(JOB_TRACKING) && !released.contains(&pod.uid))
                .collect(),
            active: pods.iter().filter(|pod| pod.is_active()).collect(),
            created: 0,
            is_backing_off: false,
            terminating: pods.iter().filter(|pod| is_terminating(pod)).count(),
            completed_indexes: Indexes::default(),
            failed_indexes: Indexes::default(),
            streak: controller.streaks.borrow().get(&job.uid).copied().unwrap_or_default(),
        };
        if !run.uses_finalizers() {
            run.count_from_scratch();
        }
        if !run.spec.suspend() {
            run.status.set_default("startTime", run.now);
        }
        run.tally_indexes();
        run.streak = run.streak.after(&run.newly_succeeded(), &run.newly_failed());
        run
    }

    fn status(&self) -> JobStatus<'_> {
        JobStatus(&self.status)
    }

    /// Whether a terminating pod keeps its place, and is judged by how it ends.
    fn awaits_termination(&self) -> bool {
        self.spec.pod_replacement_policy() == "Failed"
    }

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
