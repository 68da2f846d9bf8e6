//! Jobs and CronJobs.

pub(super) mod cron_job;
mod indexes;
pub(super) mod job;
mod job_status;
mod policies;
