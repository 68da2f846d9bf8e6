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
pub(super) struct BackOff(RefCell<Table<SetOnNode, (Time, Duration)>>);

/// The UID and generation of a set, and a node. A change to the set may be the cure, so it starts afresh.
type SetOnNode = (Str, i64, Str);

impl BackOff {
    /// Allows a failed pod to be deleted now and doubles the wait for the next, or else says when it will be allowed.
    pub(super) fn try_delete(&self, set: &DaemonSet, node: &str, now: Time) -> Result<(), Time> {
        let mut waits = self.0.borrow_mut();
        // A node that has had no failure for this long starts afresh, which also bounds the table.
        waits.retain(|_, (last, _)| now - *last <= 2 * LONGEST);
        let key = (set.uid.clone(), set.generation, Str::new(node));
        let wait = match waits.get(&key) {
            Some(&(last, wait)) if now < last + wait => return Err(last + wait),
            Some(&(_, wait)) => LONGEST.min(2 * wait),
            None => FIRST,
        };
        waits.insert(key, (now, wait));
        Ok(())
    }
}
