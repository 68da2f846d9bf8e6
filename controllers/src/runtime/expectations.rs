use std::cell::RefCell;
use std::time::Duration;

use towtank_apiserver::{Key, Set, Str, Table, Time};

/// A pod that is created and deleted within a gap in the watch is never seen, so a debt must not last for ever.
const EXPIRY: Duration = Duration::from_secs(5 * 60);

/// The watch events that each owner is still owed for its own creates and deletes.
///
/// Until they arrive its cache is known to be behind, and to act on it would repeat the work.
#[derive(Default)]
pub(super) struct Expectations(RefCell<Table<Key, Debt>>);

struct Debt {
    creations: usize,
    /// By name, since a pod is seen to be deleted twice: when it starts to terminate, and when it is gone.
    deletions: Set<Str>,
    since: Time,
}

impl Expectations {
    pub(super) fn are_met(&self, owner: &Key, now: Time) -> bool {
        let debts = self.0.borrow();
        debts
            .get(owner)
            .is_none_or(|debt| (debt.creations == 0 && debt.deletions.is_empty()) || now - debt.since > EXPIRY)
    }

    pub(super) fn expect(&self, owner: &Key, creations: usize, deletions: Set<Str>, now: Time) {
        self.0.borrow_mut().insert(owner.clone(), Debt { creations, deletions, since: now });
    }

    /// For creations that were seen, and for those that failed and never will be.
    pub(super) fn settle_creations(&self, owner: &Key, count: usize) {
        if let Some(debt) = self.0.borrow_mut().get_mut(owner) {
            debt.creations = debt.creations.saturating_sub(count);
        }
    }

    pub(super) fn settle_deletion(&self, owner: &Key, name: &Str) {
        if let Some(debt) = self.0.borrow_mut().get_mut(owner) {
            debt.deletions.swap_remove(name);
        }
    }

    pub(super) fn forget(&self, owner: &Key) {
        self.0.borrow_mut().swap_remove(owner);
    }
}
