//! What the built-in controllers have failed at, and have yet to try again.

use std::rc::{Rc, Weak};
use std::time::Duration;

use towtank_apiserver::{Table, Time, format_duration};
use towtank_controllers::FailedSync;

use crate::plan::Actor;
use crate::text::counted;

/// A work queue holds each failure only until the item's next sync, and a crash drops the queue. So those that are still
/// alive are the ones that stand.
#[derive(Default)]
pub(crate) struct FailedSyncs(Vec<(Actor, Weak<FailedSync>)>);

impl FailedSyncs {
    pub(super) fn add(&mut self, actor: Actor, failure: Weak<FailedSync>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|(_, it)| it.strong_count() > 0);
            // Or else a list that stays nearly full would be gone through at each failure.
            self.0.reserve(self.0.len());
        }
        self.0.push((actor, failure));
    }

    /// A line for each controller, about the item that has waited longest.
    pub(crate) fn lines(&self, now: Time) -> Vec<String> {
        let standing = self.0.iter().filter_map(|(actor, it)| Some((actor, it.upgrade()?)));
        let mut by_actor = Table::<_, Vec<_>>::default();
        for (actor, failure) in standing.filter(|(_, it)| it.next_try > now) {
            by_actor.entry(actor).or_default().push(failure);
        }
        by_actor.into_iter().map(|(actor, failures)| line(actor, &failures, now)).collect()
    }
}

fn line(actor: &Actor, failures: &[Rc<FailedSync>], now: Time) -> String {
    let FailedSync { key, status, next_try } = &*failures[0];
    let wait = format_duration(Duration::from_secs((*next_try - now).as_secs() + 1));
    let more = match failures.len() - 1 {
        0 => String::new(),
        others => format!(" (and it has failed on {})", counted(others, "other object")),
    };
    format!("{actor} has failed to sync {key}, and tries again within {wait}: {status}{more}")
}
