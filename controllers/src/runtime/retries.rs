//! When a work queue tries again what has failed.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::{Key, QuickTable, Reason, Status, Time};

use super::{FailedSync, Purpose};

/// The wait before a failed item is tried again doubles from the first to the longest.
#[derive(Clone, Copy)]
pub(crate) struct Retries {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
    /// Whether it may be longer still, for lack of a token.
    pub(crate) has_bucket: bool,
}

impl Retries {
    pub(crate) const USUAL: Retries =
        Retries { first: Duration::from_millis(5), longest: Duration::from_secs(1000), has_bucket: true };
    /// For a controller whose every try may be many writes.
    pub(crate) const SLOW: Retries = Retries { first: Duration::from_secs(1), ..Retries::USUAL };

    /// For a queue whose items wait no longer however many of them fail.
    pub(crate) const fn without_bucket(first: Duration, longest: Duration) -> Retries {
        Retries { first, longest, has_bucket: false }
    }

    pub(crate) const fn up_to(self, longest: Duration) -> Retries {
        Retries { longest, ..self }
    }
}

/// All the retries of one queue share a bucket of 100 tokens, which gains 10 a second.
const TOKEN_INTERVAL: Duration = Duration::from_millis(100);
const BUCKET: Duration = Duration::from_secs(10);
/// A wait is out of proportion if it is this long, and so many times as long as its item has been failing.
const UNDUE: (Duration, u32) = (Duration::from_mins(1), 16);

/// The failures of one queue.
pub(super) struct BackOff<I> {
    retries: Retries,
    streaks: QuickTable<I, Streak>,
    /// When the tokens that have been taken will all have been made good.
    bucket_full_at: Time,
}

/// The syncs of one item that have failed in a row.
struct Streak {
    count: u32,
    first: Time,
    last: Time,
    next_try: Time,
    /// The latest, which stands for as long as it is held here.
    failure: Option<Rc<FailedSync>>,
}

impl<I: AsRef<Key> + Clone + Eq> BackOff<I> {
    pub(super) fn new(retries: Retries) -> BackOff<I> {
        BackOff { retries, streaks: QuickTable::default(), bucket_full_at: Time::default() }
    }

    /// The streak goes on, but what has failed last may not be what holds this sync up.
    pub(super) fn begin_sync(&mut self, item: &I) {
        if let Some(streak) = self.streaks.get_mut(item) {
            streak.failure = None;
        }
    }

    pub(super) fn forget(&mut self, item: &I) {
        self.streaks.swap_remove(item);
    }

    /// Counts a failure. The next try is after the longer of the item's own wait and the wait for a token: the first
    /// keeps one broken item from spinning, and the second keeps many from flooding the server.
    pub(super) fn add_failure(&mut self, item: &I, status: Status, now: Time) -> (Rc<FailedSync>, Purpose) {
        let new = || Streak { count: 0, first: now, last: now, next_try: now, failure: None };
        let streak = self.streaks.get_or_insert_with(item, new);
        // A real sync takes time, so events that come at one instant would not each have had one.
        if streak.count == 0 || streak.last < now {
            let Retries { first, longest, has_bucket } = self.retries;
            let mut wait = first.saturating_mul(2_u32.saturating_pow(streak.count)).min(longest);
            if has_bucket {
                self.bucket_full_at = self.bucket_full_at.max(now) + TOKEN_INTERVAL;
                wait = wait.max(self.bucket_full_at - (now + BUCKET));
            }
            (streak.count, streak.last, streak.next_try) = (streak.count + 1, now, now + wait);
        }
        let (least, factor) = UNDUE;
        let is_undue = streak.next_try - now > least.max((now - streak.first) * factor);
        let purpose = if is_undue && status.is(Reason::Conflict) { Purpose::CatchUp } else { Purpose::Retry };
        let failure = FailedSync { key: item.as_ref().clone(), status, next_try: streak.next_try };
        (streak.failure.insert(Rc::new(failure)).clone(), purpose)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time::from_unix_seconds(1000);

    /// The wait and its purpose after one item has failed so many microseconds from the start.
    fn after(failures: impl IntoIterator<Item = u64>, reason: Reason) -> (Duration, Purpose) {
        let mut back_off = BackOff::new(Retries::USUAL);
        let waits = failures.into_iter().map(|micros| {
            let now = START + Duration::from_micros(micros);
            let (failure, purpose) = back_off.add_failure(&Key::cluster("web"), Status::new(reason, "it fails"), now);
            (failure.next_try - now, purpose)
        });
        waits.reduce(|_, last| last).unwrap()
    }

    #[test]
    fn failures_at_one_instant_count_once() {
        assert_eq!(after([0; 30], Reason::Conflict), (Duration::from_millis(5), Purpose::Retry));
        assert_eq!(after([0, 0, 1, 1], Reason::Conflict), (Duration::from_millis(10), Purpose::Retry));
    }

    #[test]
    fn many_failures_delay_one_another_only_with_a_bucket() {
        let last_wait = |retries| {
            let (mut back_off, failure) = (BackOff::new(retries), Status::new(Reason::Forbidden, "it fails"));
            let tries = (0..2_000).map(|number| {
                back_off.add_failure(&Key::cluster(number.to_string()), failure.clone(), START).0.next_try
            });
            tries.max().unwrap() - START
        };
        assert_eq!(last_wait(Retries::SLOW), Duration::from_secs(190));
        assert_eq!(last_wait(Retries { has_bucket: false, ..Retries::SLOW }), Duration::from_secs(1));
    }

    #[test]
    fn only_a_long_wait_after_a_short_spell_of_conflicts_is_for_catching_up() {
        let longest = Retries::USUAL.longest;
        assert_eq!(after(0..30, Reason::Conflict), (longest, Purpose::CatchUp));
        assert_eq!(after(0..30, Reason::Forbidden), (longest, Purpose::Retry));
        assert_eq!(after((0..30).chain([1_000_000_000]), Reason::Conflict), (longest, Purpose::Retry));
    }
}
