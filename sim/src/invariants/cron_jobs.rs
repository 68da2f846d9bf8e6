//! A CronJob starts one Job for each run, and deletes only its own.

use std::sync::Arc;

use towtank_apiserver::api::{CronJobStatus, SCHEDULED_FOR};
use towtank_apiserver::{Change, EventType, Kind, Object, Str, Table};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct OneJobPerRun {
    /// How many Jobs each run has, so that a namespace is searched for a twin only if there is one.
    jobs: Table<Run, usize>,
}

/// The UID of a Job's controller, and the time that it is scheduled for.
type Run = (Str, Option<Str>);

fn run_of(owner: &Str, job: &Object) -> Run {
    (owner.clone(), job.annotations.get_str(SCHEDULED_FOR).map(Str::new))
}

impl OneJobPerRun {
    fn count(&mut self, change: &Change) {
        let run = |job: &Arc<Object>| Some(run_of(&job.controller()?.uid, job));
        if let Some(old) = change.previous.as_ref().and_then(run) {
            match self.jobs.get_mut(&old) {
                Some(jobs @ 2..) => *jobs -= 1,
                _ => _ = self.jobs.swap_remove(&old),
            }
        }
        if let Some(new) = change.current().and_then(run) {
            *self.jobs.entry(new).or_default() += 1;
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum CronJobMistake {
    #[error("{actor} created {job} for the run of {cron} at {time}, which had {twin} already")]
    SecondJob { actor: Actor, cron: Arc<Object>, time: Str, job: Arc<Object>, twin: Arc<Object> },
    #[error("{actor}, acting for {cron}, deleted {job}, which it does not control")]
    DeletedStranger { actor: Actor, cron: Arc<Object>, job: Arc<Object> },
}

impl Finding for CronJobMistake {}

impl Invariant for OneJobPerRun {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::JOB
    }

    fn on_write(&mut self, Write { actor, owner, change, server, .. }: &Write) -> Verdict {
        let job = &change.object;
        let cron = owner.filter(|it| change.what == EventType::Added && self.jobs.contains_key(&run_of(&it.uid, job)));
        self.count(change);
        let Some(cron) = cron else { return Ok(()) };
        let time = job.annotations.get_str(SCHEDULED_FOR);
        let mut siblings = server.peek_all(Kind::JOB, &job.key.namespace).filter(|it| it.is_controlled_by(cron));
        let Some(twin) = siblings.find(|it| it.uid != job.uid && it.annotations.get_str(SCHEDULED_FOR) == time) else {
            return Ok(());
        };
        let time = time.unwrap_or_default().into();
        let finding =
            CronJobMistake::SecondJob { actor: *actor, cron: cron.clone(), time, job: job.clone(), twin: twin.clone() };
        Err(Violation::new(finding).about([cron, job, twin]))
    }
}

#[derive(Default)]
pub(super) struct OwnJobsOnly;

impl Invariant for OwnJobsOnly {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::JOB
    }

    fn on_write(&mut self, Write { actor, owner, change, .. }: &Write) -> Verdict {
        let cron = owner.filter(|owner| owner.kind == Kind::CRON_JOB);
        let (Some(cron), Some(job)) = (cron, &change.previous) else {
            return Ok(());
        };
        // The policy Replace goes by this list alone.
        let is_listed = CronJobStatus(&cron.body["status"]).active().iter().any(|it| it["name"].str() == job.key.name);
        if is_listed || job.is_controlled_by(cron) {
            return Ok(());
        }
        let finding = CronJobMistake::DeletedStranger { actor: *actor, cron: cron.clone(), job: job.clone() };
        Err(Violation::new(finding).about([cron, job]))
    }
}
