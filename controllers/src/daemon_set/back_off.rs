//! Slows the replacing of failed pods, so that the controller does not fight in a hot loop with a kubelet that rejects
//! each one.

use std::cell::RefCell;
use std::time::Duration;

use towtank_model::api::DaemonSet;
use towtank_model::{Str, Table, Time};

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(15 * 60);

/// For each set and node, when a failed pod was last deleted, and how long the next must wait after that.
#[derive(Default)]
pub(super) struct BackOff(RefCell<Table<Place, (Time, Duration)>>);

/// The UID and generation of a set, and a node. A change to the set may be the cure, so it starts afresh.
type Place = (Str, i64, Str);

impl BackOff {
    /// Allows a failed pod to be deleted now and doubles the wait for the next, or else says when it will be allowed.
    pub(super) fn take_turn(&self, set: &DaemonSet, node: &str, now: Time) -> Result<(), Time> {
        let mut turns = self.0.borrow_mut();
        // A node that has had no failure for this long starts afresh, which also bounds the table.
        turns.retain(|_, (last, _)| now - *last <= 2 * LONGEST);
        let key = (set.uid.clone(), set.generation, Str::new(node));
        let wait = match turns.get(&key) {
            Some(&(last, wait)) if now < last + wait => return Err(last + wait),
            Some(&(_, wait)) => LONGEST.min(2 * wait),
            None => FIRST,
        };
        turns.insert(key, (now, wait));
        Ok(())
    }
}
