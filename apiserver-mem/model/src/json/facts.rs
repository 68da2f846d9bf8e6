//! What has been worked out about one map, kept in the map so that everyone who shares it has the answer too.
//!
//! Each fact depends on nothing but the content of the map, and is forgotten when that changes. So it makes no
//! difference to a run whether a fact is known, or which thread found it out; it only saves the work.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU64};

use once_cell::race::OnceBox;

use super::Map;

/// Each number is 0 until it is known.
#[derive(Default)]
pub(super) struct Facts {
    hash: AtomicU64,
    /// One more than the index of a type in the schema.
    stored_form_of: AtomicU16,
    /// For a map that is not in stored form: the index of a type, and what the map becomes as that type.
    stored_form: OnceBox<(usize, Map)>,
    /// A bit for each check that the map has passed.
    passed: AtomicU16,
    /// A [`Summary`] in the high byte, and its value in the low one.
    summary: AtomicU16,
}

/// A byte that is worked out from a map. A map remembers the one that it was last asked for.
#[derive(Clone, Copy)]
pub enum Summary {
    PodStatus = 1,
    QosClass,
}

impl Facts {
    #[inline]
    pub(super) fn hash(&self, work_out: impl FnOnce() -> u64) -> u64 {
        if self.hash.load(Relaxed) == 0 {
            self.hash.store(work_out(), Relaxed);
        }
        self.hash.load(Relaxed)
    }

    #[inline]
    pub(super) fn summary(&self, which: Summary, work_out: impl FnOnce() -> u8) -> u8 {
        let [known, value] = self.summary.load(Relaxed).to_be_bytes();
        if known == which as u8 {
            return value;
        }
        let value = work_out();
        self.summary.store(u16::from_be_bytes([which as u8, value]), Relaxed);
        value
    }

    #[inline]
    pub(super) fn is_stored_form_of(&self, type_index: usize) -> bool {
        usize::from(self.stored_form_of.load(Relaxed)) == type_index + 1
    }

    #[inline]
    pub(super) fn note_stored_form_of(&self, type_index: usize) {
        self.stored_form_of.store(type_index as u16 + 1, Relaxed);
    }

    #[inline]
    pub(super) fn stored_form(&self, type_index: usize) -> Option<&Map> {
        self.stored_form.get().filter(|(index, _)| *index == type_index).map(|(_, map)| map)
    }

    pub(super) fn note_stored_form(&self, type_index: usize, stored: &Map) {
        self.stored_form.get_or_init(|| Box::new((type_index, stored.clone())));
    }

    pub(super) fn inherit_from(&self, other: &Facts) {
        self.passed.store(other.passed.load(Relaxed), Relaxed);
        self.summary.store(other.summary.load(Relaxed), Relaxed);
    }

    #[inline]
    pub(super) fn has_passed(&self, check: u8) -> bool {
        self.passed.load(Relaxed) & (1 << check) != 0
    }

    #[inline]
    pub(super) fn note_passed(&self, check: u8) {
        // If two threads race, a bit is lost and its check runs again, which is cheaper than locking the bus.
        self.passed.store(self.passed.load(Relaxed) | (1 << check), Relaxed);
    }
}
