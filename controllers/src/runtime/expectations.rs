use std::cell::RefCell;
use std::time::Duration;

use towtank_model::{Key, Meta, Set, Str, Table, Time};

/// A pod that is created and deleted within a gap in the watch is never seen, so a debt must not last for ever.
const EXPIRY: Duration = Duration::from_secs(5 * 60);

/// The watch events that each owner is still owed for its own creates and deletes.
///
/// Until they arrive its cache is known to be behind, and to act on it would repeat the work.
#[derive(Default)]
pub(super) struct Expectations(RefCell<Table<Key, Debt>>);

struct Debt {
    creditor: Str,
    creations: usize,
    /// By name, since a pod is seen to be deleted twice: when it starts to terminate, and when it is gone.
    deletions: Set<Str>,
    since: Time,
}

impl Expectations {
    /// The UID of the owner that is still owed something under this name.
    pub(super) fn creditor(&self, owner: &Key, now: Time) -> Option<Str> {
        let debts = self.0.borrow();
        let debt = debts.get(owner).filter(|debt| debt.creations > 0 || !debt.deletions.is_empty())?;
        (now - debt.since <= EXPIRY).then(|| debt.creditor.clone())
    }

    pub(super) fn expect(&self, owner: &Meta, creations: usize, deletions: Set<Str>, now: Time) {
        let debt = Debt { creditor: owner.uid.clone(), creations, deletions, since: now };
        self.0.borrow_mut().insert(owner.key.clone(), debt);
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
