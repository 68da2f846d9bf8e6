//! Which of a CronJob's scheduled times is due, and which comes next.

use towtank_model::api::CronJob;
use towtank_model::{Schedule, Str, Time};

/// The runs that a CronJob has yet to make.
pub struct CronSchedule {
    schedule: Schedule,
    /// Runs up to this time are dealt with.
    since: Time,
    starting_deadline_seconds: Option<i64>,
}

impl CronSchedule {
    /// `None` for a CronJob that starts no Jobs: it is suspended, is being deleted, or has no valid schedule.
    pub fn of(cron: &CronJob) -> Option<CronSchedule> {
        let spec = Some(cron.spec()).filter(|spec| !spec.suspend() && !cron.is_deleting())?;
        Some(CronSchedule {
            schedule: Schedule::parse(spec.schedule(), spec.time_zone()).ok()?,
            since: cron.status().last_schedule_time().or(cron.creation_timestamp)?,
            starting_deadline_seconds: spec.starting_deadline_seconds(),
        })
    }

    /// The latest run whose time has come and whose deadline has not passed, and about how many such runs there are.
    pub fn due(&self, now: Time) -> Option<(Time, u64)> {
        let earliest = self.starting_deadline_seconds.map(|seconds| now.plus_seconds(-seconds));
        self.latest(earliest.map_or(self.since, |earliest| earliest.max(self.since)), now)
    }

    /// The first scheduled time after `now`.
    pub(super) fn next(&self, now: Time) -> Option<Time> {
        let after_latest =
            self.schedule.next_after(self.latest(self.since, now).map_or(self.since, |(time, _)| time))?;
        if after_latest > now { Some(after_latest) } else { self.schedule.next_after(now) }
    }

    /// The last scheduled time after `since` and up to `now`, and an estimate of how many there are.
    ///
    /// Years may have been missed, so this jumps ahead as if all runs were as far apart as the first two. As in
    /// Kubernetes, it finds none if that lands in a longer gap of an uneven schedule.
    fn latest(&self, since: Time, now: Time) -> Option<(Time, u64)> {
        let first = self.schedule.next_after(since).filter(|first| *first <= now)?;
        let Some(second) = self.schedule.next_after(first).filter(|second| *second <= now) else {
            return Some((first, 1));
        };
        let period = (second - first).as_secs().max(1);
        let periods = (now - first).as_secs() / period;
        // The jump stops one period short, and the schedule itself is followed from there, so that the answer is a time
        // that it really has.
        let runs = std::iter::successors(Some(first.plus_seconds(((periods - 1) * period) as i64)), |time| {
            self.schedule.next_after(*time)
        });
        runs.skip(1).take_while(|time| *time <= now).last().map(|time| (time, periods + 1))
    }

    /// The time in RFC 3339, in the CronJob's time zone.
    pub(super) fn local_timestamp(&self, time: Time) -> Str {
        self.schedule.local_rfc3339(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3600;

    fn at(seconds: i64) -> Time {
        Time::from_unix_seconds(seconds)
    }

    fn hourly(starting_deadline_seconds: Option<i64>) -> CronSchedule {
        CronSchedule { schedule: Schedule::parse("0 * * * *", None).unwrap(), since: at(0), starting_deadline_seconds }
    }

    #[test]
    fn a_run_is_due_from_its_very_time() {
        assert_eq!(hourly(None).due(at(HOUR - 1)), None);
        assert_eq!(hourly(None).due(at(HOUR)), Some((at(HOUR), 1)));
    }

    #[test]
    fn of_many_missed_runs_only_the_latest_is_due() {
        let now = at(10_000 * HOUR + 5);
        assert_eq!(hourly(None).due(now), Some((at(10_000 * HOUR), 10_000)));
        assert_eq!(hourly(None).next(now), Some(at(10_001 * HOUR)));
    }

    #[test]
    fn a_run_past_its_starting_deadline_is_skipped() {
        assert_eq!(hourly(Some(60)).due(at(5 * HOUR + 59)), Some((at(5 * HOUR), 1)));
        assert_eq!(hourly(Some(60)).due(at(5 * HOUR + 61)), None);
    }
}
