//! Expectations: the watch events that each owner has yet to see for its own creates and deletes.
//!
//! Until they arrive its cache is known to be behind, and to act on it would repeat the work.

use std::cell::RefCell;
use std::time::Duration;

use towtank_model::{Key, Meta, Set, Str, Table, Time};

/// A pod that is created and deleted within a gap in the watch is never seen, so a wait must not last for ever.
const EXPIRY: Duration = Duration::from_secs(5 * 60);

/// By the key of the owner, since that is all that a sync has once the owner is gone.
#[derive(Default)]
pub(super) struct Expectations(RefCell<Table<Key, Expected>>);

struct Expected {
    owner_uid: Str,
    /// Only a count, since the server chooses the names and the event may come before the reply.
    creations: usize,
    /// By name, since a pod is seen to be deleted twice: when it starts to terminate, and when it is gone.
    deletions: Set<Str>,
    since: Time,
}

impl Expectations {
    /// The UID of the owner that still expects something under this key.
    pub(super) fn unsatisfied(&self, owner: &Key, now: Time) -> Option<Str> {
        let all = self.0.borrow();
        let expected = all.get(owner).filter(|it| it.creations > 0 || !it.deletions.is_empty())?;
        (now - expected.since <= EXPIRY).then(|| expected.owner_uid.clone())
    }

    /// Replaces whatever was expected under the owner's key. It must be called before the requests are sent.
    pub(super) fn expect(&self, owner: &Meta, creations: usize, deletions: Set<Str>, now: Time) {
        let expected = Expected { owner_uid: owner.uid.clone(), creations, deletions, since: now };
        self.0.borrow_mut().insert(owner.key.clone(), expected);
    }

    /// For creations that were seen, and for those that failed and never will be.
    pub(super) fn observe_creations(&self, owner: &Key, count: usize) {
        if let Some(expected) = self.0.borrow_mut().get_mut(owner) {
            // Someone else may create a pod that names this owner.
            expected.creations = expected.creations.saturating_sub(count);
        }
    }

    /// For a deletion that was seen, or that failed.
    pub(super) fn observe_deletion(&self, owner: &Key, name: &Str) {
        if let Some(expected) = self.0.borrow_mut().get_mut(owner) {
            expected.deletions.swap_remove(name);
        }
    }

    pub(super) fn forget(&self, owner: &Key) {
        self.0.borrow_mut().swap_remove(owner);
    }
}
