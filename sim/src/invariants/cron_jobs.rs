use towtank_apiserver::api::{CronJobStatus, SCHEDULED_FOR};
use towtank_apiserver::{EventType, Kind};

use super::{Invariant, Verdict, Violation, Write};

#[derive(Default)]
pub(super) struct OneJobPerRun;

impl Invariant for OneJobPerRun {
    fn on_write(&mut self, Write { actor, owner, change, server, .. }: &Write) -> Verdict {
        let is_new_job = change.what == EventType::Added && change.object.kind == Kind::JOB;
        let Some(cron) = owner.filter(|_| is_new_job) else { return Ok(()) };
        let job = &change.object;
        let time = change.object.annotations.get_str(SCHEDULED_FOR);
        let mut siblings = server.peek_all(Kind::JOB, &job.key.namespace).filter(|it| it.is_controlled_by(cron));
        let Some(twin) = siblings.find(|it| it.uid != job.uid && it.annotations.get_str(SCHEDULED_FOR) == time) else {
            return Ok(());
        };
        let time = time.unwrap_or_default();
        let message = format!("{actor} created {job} for the run of {cron} at {time}, which had {twin} already");
        Err(Violation::about([&**cron, job, twin], message))
    }
}

#[derive(Default)]
pub(super) struct OwnJobsOnly;

impl Invariant for OwnJobsOnly {
    fn on_write(&mut self, Write { actor, owner, change, .. }: &Write) -> Verdict {
        let cron = owner.filter(|owner| owner.kind == Kind::CRON_JOB);
        let (Some(cron), Some(job)) = (cron, change.previous.as_ref().filter(|it| it.kind == Kind::JOB)) else {
            return Ok(());
        };
        // The policy Replace goes by this list alone.
        let is_listed = CronJobStatus(&cron.body["status"]).active().iter().any(|it| it["name"].str() == job.key.name);
        if is_listed || job.is_controlled_by(cron) {
            return Ok(());
        }
        Err(Violation::about(
            [&**cron, job],
            format!("{actor}, acting for {cron}, deleted {job}, which it does not control"),
        ))
    }
}
