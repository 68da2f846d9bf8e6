//! What the built-in controllers have failed at, and have yet to try again.

use std::rc::{Rc, Weak};

use towtank_controllers::FailedSync;

use super::World;
use crate::plan::Actor;

/// A work queue holds each failure only until the item's next sync begins, and a crash drops the queue. So those that are
/// still alive are the ones that stand.
#[derive(Default)]
pub(super) struct FailedSyncs(Vec<(Actor, Weak<FailedSync>)>);

impl FailedSyncs {
    pub(super) fn add(&mut self, actor: Actor, failure: Weak<FailedSync>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|(_, it)| it.strong_count() > 0);
            // Or else a list that stays nearly full would be gone through at each failure.
            self.0.reserve(self.0.len());
        }
        self.0.push((actor, failure));
    }
}

impl World {
    /// The failures that are only waiting for their time. So not those of a controller that is paused, and may have lost
    /// the lead meanwhile, nor those whose time has come while all its workers are busy.
    pub(crate) fn awaiting_retry(&self) -> impl Iterator<Item = (Actor, Rc<FailedSync>)> {
        let standing = self.record.failed_syncs.0.iter().filter_map(|(actor, it)| Some((*actor, it.upgrade()?)));
        standing.filter(|(actor, it)| self.faults.pausing(*actor).is_none() && it.next_try > self.now())
    }
}
