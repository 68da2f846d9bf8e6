//! Creating and deleting a CronJob's Jobs, and keeping its status true to them.

use towtank_model::api::{CronJob, CronJobStatus, Job, SCHEDULED_FOR};
use towtank_model::{
    DeleteOptions, Json, Key, Kind, Meta, Object, Propagation, Reason, Result, Str, Time, format_str, json,
};

use crate::Bug;
use crate::runtime::{Context, OwnerClient, Tolerate};

/// One sync of one CronJob.
pub(super) struct CronJobSync<'a> {
    cx: &'a Context,
    pub(super) client: &'a OwnerClient<'a>,
    cron: &'a CronJob,
    /// The status that is to be written.
    status: Json,
}

/// Whether the status lists this very Job as active.
fn is_active_in(status: CronJobStatus, job: &Job) -> bool {
    status.active().iter().any(|entry| entry["uid"].str() == job.uid)
}

impl<'a> CronJobSync<'a> {
    pub(super) fn new(cx: &'a Context, client: &'a OwnerClient, cron: &'a CronJob) -> CronJobSync<'a> {
        CronJobSync { cx, client, cron, status: cron.status().0.clone() }
    }

    fn status(&self) -> CronJobStatus<'_> {
        CronJobStatus(&self.status)
    }

    /// The key and the UID of each Job that is listed as active.
    fn active(&self) -> Vec<(Key, Str)> {
        let each = self.status().active().iter();
        each.map(|entry| (self.cron.key.sibling(entry["name"].to_str()), entry["uid"].to_str())).collect()
    }

    fn remove_from_active(&mut self, uid: &str) {
        self.status["active"].items_mut().retain(|entry| entry["uid"].str() != uid);
    }

    /// The write names the cached version, so a sync that went by a stale status cannot overwrite a newer one.
    pub(super) async fn write_status(&self) -> Result<()> {
        let Some(changed) = self.cron.with_new_status(self.status.clone()) else { return Ok(()) };
        self.client.update_status(changed).await.map(drop)
    }

    /// Takes off the active list the Jobs that have finished or vanished, and keeps `lastSuccessfulTime`.
    pub(super) async fn update_active(&mut self, jobs: &[Job]) -> Result<()> {
        for job in jobs {
            match (is_active_in(self.status(), job), job.status().end()) {
                (true, Some(end)) => {
                    self.remove_from_active(&job.uid);
                    let message = format!("Saw completed job: {}, condition: {}", job.key.name, end.kind());
                    self.client.note("SawCompletedJob", message);
                }
                // The cache may lack the status write that listed this Job, so the server is asked before the warning.
                // As in Kubernetes, the Job is not added to the list.
                (false, None) if !is_active_in(self.client.get::<CronJob>(&self.cron.key).await?.status(), job) => {
                    let message = format!("Saw a job that the controller did not create or forgot: {}", job.key.name);
                    self.client.warn("UnexpectedJob", message);
                }
                _ => {}
            }
            self.status
                .set("lastSuccessfulTime", self.status().last_successful_time().max(job.status().completion_time()));
        }
        // The cache may not show a Job that was just created, so the server is asked. To drop the entry in error would
        // let a second Job start under `Forbid`.
        for (key, uid) in self.active().into_iter().filter(|(_, uid)| jobs.iter().all(|job| job.uid != *uid)) {
            if self.client.get::<Job>(&key).await.tolerate(Reason::NotFound)?.is_none() {
                self.client.note("MissingJob", format!("Active job went missing: {}", key.name));
                self.remove_from_active(&uid);
            }
        }
        Ok(())
    }

    /// Deletes the finished Jobs that started first, until the successful and the failed ones are each within their
    /// limit.
    pub(super) async fn truncate_history(&mut self, jobs: &[Job]) -> Result<()> {
        let spec = self.cron.spec();
        for (end, limit) in
            [("Complete", spec.successful_jobs_history_limit()), ("Failed", spec.failed_jobs_history_limit())]
        {
            let mut ended: Vec<_> = jobs.iter().filter(|job| job.status().holds(end).is_some()).collect();
            ended.sort_by_cached_key(|job| {
                (job.status().start_time().is_none(), job.status().start_time(), &job.key.name)
            });
            for job in &ended[..limit.map_or(0, |limit| ended.len().saturating_sub(limit as usize))] {
                self.delete(job).await?;
            }
        }
        Ok(())
    }

    async fn delete(&mut self, job: &Job) -> Result<()> {
        // By default the delete of a Job orphans its pods.
        let options = DeleteOptions { propagation: Some(Propagation::Background), ..DeleteOptions::default() };
        match self.client.delete_with(job, options).await {
            Ok(()) => self.client.note("SuccessfulDelete", format!("Deleted job {}", job.key.name)),
            Err(status) if status.is(Reason::NotFound) => {}
            Err(status) => {
                self.client.warn("FailedDelete", format!("Deleted job: {}", status.message));
                return Err(status);
            }
        }
        self.remove_from_active(&job.uid);
        Ok(())
    }

    /// Starts the Job for this scheduled time, as far as the concurrency policy allows. `timestamp` is that time in the
    /// CronJob's zone.
    pub(super) async fn start(&mut self, time: Time, timestamp: Str) -> Result<()> {
        let job = self.new_job(time, timestamp);
        let active = self.active();
        match self.cron.spec().concurrency_policy() {
            // This time has its Job already, which `Replace` must not take for an earlier one.
            _ if active.iter().any(|(key, _)| *key == job.key) => return Ok(()),
            // `lastScheduleTime` stays as it is, so the Job starts late if the active one ends within the deadline.
            "Forbid" if !active.is_empty() => {
                let why = "Not starting job because prior execution is running and concurrency policy is Forbid";
                self.client.note("JobAlreadyActive", why);
                return Ok(());
            }
            "Replace" => {
                for (key, _) in active {
                    self.delete(&self.client.get(&key).await?).await?;
                }
            }
            _ => {}
        }
        if let Some(job) = self.create(job).await? {
            self.status.push("active", job.reference());
            self.status.set("lastScheduleTime", time);
        }
        Ok(())
    }

    fn new_job(&self, time: Time, timestamp: Str) -> Object {
        let cron = self.cron;
        let spec = self.cron.spec();
        let mut meta = Meta {
            labels: spec.job_labels().clone(),
            annotations: spec.job_annotations().clone(),
            owner_references: [cron.controller_reference()].into(),
            ..Meta::named(cron.key.sibling(""))
        };
        meta.annotations.insert(SCHEDULED_FOR, timestamp);
        // The name follows from the scheduled time. If the controller crashes before it has recorded the Job, the
        // server refuses its second try (kubernetes#25595).
        if self.cx.has(Bug::CronJobRandomJobNames) {
            meta.generate_name = format_str!("{}-", cron.key.name);
        } else {
            meta.key.name = format_str!("{}-{}", cron.key.name, time.timestamp().as_second() / 60);
        }
        Object::new(Kind::JOB, meta, json! { "spec": spec.job_spec().0 })
    }

    /// Returns the Job if it is this CronJob's to record.
    async fn create(&self, job: Object) -> Result<Option<Job>> {
        match self.client.create(job).await {
            Ok(job) => {
                self.client.note("SuccessfulCreate", format!("Created job {}", job.key.name));
                Ok(Some(job.into()))
            }
            Err(status) if status.is(Reason::AlreadyExists) => {
                // An earlier sync may have made it, and then failed to write that down. So the run stays due
                // (kubernetes#120649). The guard is to look the Job up, but 1.34 does so in no namespace. The sync then
                // fails, and is tried again until the next run is due (kubernetes#136918).
                if self.cx.has(Bug::CronJobIgnoreExistingJob) { Ok(None) } else { Err(status) }
            }
            // An Event could not be created in that namespace either.
            Err(status) if status.has_cause("NamespaceTerminating") => Err(status),
            Err(status) => {
                self.client.warn("FailedCreate", format!("Error creating job: {}", status.message));
                Err(status)
            }
        }
    }
}
