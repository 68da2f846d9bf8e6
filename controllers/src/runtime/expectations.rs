//! Expectations: the watch events that each owner has yet to see for its own creates and deletes.
//!
//! Until they arrive its cache is known to be behind, and to act on it would repeat the work.

use std::cell::RefCell;
use std::time::Duration;

use towtank_model::{Key, Meta, QuickTable, Set, Str, Time};

/// A pod that is created and deleted within a gap in the watch is never seen, so a wait must not last for ever.
const EXPIRY: Duration = Duration::from_secs(5 * 60);

/// By the key of the owner, since that is all that a sync has once the owner is gone.
#[derive(Default)]
pub(super) struct Expectations(RefCell<QuickTable<Key, Expected>>);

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
        self.0.borrow_mut().insert(&owner.key, expected);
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

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time::from_unix_seconds(1000);

    fn web() -> Key {
        Key::new("default", "web")
    }

    fn expecting(creations: usize, deletions: &[&str]) -> Expectations {
        let expectations = Expectations::default();
        let owner = Meta { uid: "first".into(), ..Meta::named(web()) };
        expectations.expect(&owner, creations, deletions.iter().map(Str::new).collect(), START);
        expectations
    }

    fn is_satisfied(expectations: &Expectations) -> bool {
        expectations.unsatisfied(&web(), START).is_none()
    }

    #[test]
    fn an_owner_waits_until_every_creation_and_deletion_is_seen() {
        let expectations = expecting(2, &["web-a"]);
        expectations.observe_creations(&web(), 1);
        expectations.observe_deletion(&web(), &"web-a".into());
        assert!(!is_satisfied(&expectations));
        expectations.observe_creations(&web(), 1);
        assert!(is_satisfied(&expectations));
    }

    #[test]
    fn a_deletion_that_is_seen_twice_counts_once() {
        let expectations = expecting(0, &["web-a", "web-b"]);
        expectations.observe_deletion(&web(), &"web-a".into());
        expectations.observe_deletion(&web(), &"web-a".into());
        assert!(!is_satisfied(&expectations));
    }

    #[test]
    fn more_creations_than_expected_leave_an_owner_satisfied() {
        let expectations = expecting(1, &[]);
        expectations.observe_creations(&web(), 2);
        assert!(is_satisfied(&expectations));
    }

    #[test]
    fn one_owner_s_events_do_not_count_for_another() {
        let expectations = expecting(1, &[]);
        expectations.observe_creations(&Key::new("other", "web"), 1);
        assert!(!is_satisfied(&expectations));
    }

    #[test]
    fn expectations_expire_after_five_minutes() {
        let expectations = expecting(1, &[]);
        assert!(expectations.unsatisfied(&web(), START.plus_seconds(300)).is_some());
        assert!(expectations.unsatisfied(&web(), START.plus_seconds(301)).is_none());
    }

    #[test]
    fn expectations_name_their_owner_so_that_a_namesake_can_disown_them() {
        let expectations = expecting(1, &[]);
        assert_eq!(expectations.unsatisfied(&web(), START).as_deref(), Some("first"));
        expectations.forget(&web());
        assert!(is_satisfied(&expectations));
    }
}
