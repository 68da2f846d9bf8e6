//! How long a Job waits before it replaces a failed pod: 10 s, doubling with each failure in a row, up to 10 min.

use std::time::Duration;

use towtank_model::Time;
use towtank_model::api::{Pod, condition};

const FIRST: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(10 * 60);

/// The failures since the last success.
#[derive(Clone, Copy, Default)]
pub(super) struct BackOff {
    pub(super) failures: u32,
    /// When the latest of them happened.
    pub(super) last: Time,
}

impl BackOff {
    /// Takes in the pods that have finished since the last sync.
    ///
    /// One sync may see many, in any order, so their finish times decide which failures came after the last success.
    pub(super) fn after(self, succeeded: &[&Pod], failed: &[&Pod]) -> BackOff {
        let success = succeeded.iter().map(|pod| finish_time(pod)).max();
        let failures = failed.iter().map(|pod| finish_time(pod)).filter(|time| Some(*time) > success);
        failures.fold(if success.is_some() { BackOff::default() } else { self }, |back_off, time| BackOff {
            failures: back_off.failures + 1,
            last: back_off.last.max(time),
        })
    }

    /// The earliest time for a new pod. The wait runs from the failure, and not from when the controller saw it.
    pub(super) fn next_try(self) -> Time {
        let wait = |doublings| FIRST.saturating_mul(2_u32.saturating_pow(doublings)).min(LONGEST);
        self.last + self.failures.checked_sub(1).map_or(Duration::ZERO, wait)
    }
}

/// When the pod ended, by the best evidence that it has.
///
/// A terminating pod can count as failed while its containers still run, and a pod that never started has none. The
/// present time is never the answer, as each sync would then push the end of the wait further off.
pub(super) fn finish_time(pod: &Pod) -> Time {
    let exits: Option<Vec<Time>> = pod.status().container_statuses().map(|container| container.finished_at()).collect();
    let unready = || condition(pod.status().0, "Ready").filter(|it| it.status() == "False")?.last_transition_time();
    // The deletion timestamp is the end of the grace period, so the delete itself was that much earlier.
    let deleted = || Some(pod.deletion_timestamp?.plus_seconds(-pod.deletion_grace_period_seconds.unwrap_or(0)));
    let exited = exits.and_then(|times| times.into_iter().max());
    exited.or_else(unready).or_else(deleted).or(pod.creation_timestamp).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use towtank_model::{Kind, Meta, Object, json};

    use super::*;

    fn at(seconds: i64) -> Time {
        Time::from_unix_seconds(seconds)
    }

    fn finished_at(seconds: i64) -> Pod {
        let container = json! { "state": json! { "terminated": json! { "finishedAt": at(seconds) } } };
        let body = json! { "status": json! { "containerStatuses": [container] } };
        Arc::new(Object::new(Kind::POD, Meta::default(), body)).into()
    }

    #[test]
    fn the_wait_doubles_from_ten_seconds_up_to_ten_minutes() {
        let waits = [0, 1, 2, 3, 6, 7, 1000].map(|failures| BackOff { failures, last: at(0) }.next_try());
        assert_eq!(waits, [0, 10, 20, 40, 320, 600, 600].map(at));
    }

    #[test]
    fn a_success_clears_only_the_failures_before_it() {
        let earlier = BackOff { failures: 5, last: at(10) };
        let failed = [&finished_at(40), &finished_at(20)];
        assert_eq!(earlier.after(&[], &failed).failures, 7);
        assert_eq!(earlier.after(&[&finished_at(30)], &failed).next_try(), at(50));
        assert_eq!(earlier.after(&[&finished_at(45)], &failed).failures, 0);
    }

    #[test]
    fn a_pod_that_is_still_terminating_ended_when_it_was_deleted() {
        let meta =
            Meta { deletion_timestamp: Some(at(130)), deletion_grace_period_seconds: Some(30), ..Meta::default() };
        assert_eq!(finish_time(&Arc::new(Object::new(Kind::POD, meta, json! {})).into()), at(100));
    }
}
