use std::cell::RefCell;
use std::time::Duration;

use towtank_model::api::DaemonSet;
use towtank_model::{Str, Table, Time};

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(15 * 60);

/// Slows the replacing of pods on a node that fails every one, until the set changes.
#[derive(Default)]
pub(super) struct BackOff(RefCell<Table<Place, (Time, Duration)>>);

/// The UID and generation of a set, and a node.
type Place = (Str, i64, Str);

impl BackOff {
    /// Takes the turn to replace a failed pod, or says when the next one comes.
    pub(super) fn take_turn(&self, set: &DaemonSet, node: &str, now: Time) -> Result<(), Time> {
        let mut turns = self.0.borrow_mut();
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
