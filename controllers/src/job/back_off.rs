//! How long a Job waits before it replaces a failed pod: 10 s, doubling with each failure in a row, up to 10 min.

use std::time::Duration;

use towtank_model::Time;
use towtank_model::api::{Pod, condition};

const FIRST: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(10 * 60);

/// The failures since the last success.
#[derive(Clone, Copy, Default)]
pub(super) struct Streak {
    pub(super) failures: u32,
    /// When the latest of them happened.
    pub(super) last: Time,
}

impl Streak {
    /// Takes in the pods that have finished since the last sync.
    ///
    /// One sync may see many, in any order, so their finish times decide which failures came after the last success.
    pub(super) fn after(self, succeeded: &[&Pod], failed: &[&Pod]) -> Streak {
        let success = succeeded.iter().map(|pod| finish_time(pod)).max();
        let failures = failed.iter().map(|pod| finish_time(pod)).filter(|time| Some(*time) > success);
        failures.fold(if success.is_some() { Streak::default() } else { self }, |streak, time| Streak {
            failures: streak.failures + 1,
            last: streak.last.max(time),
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
