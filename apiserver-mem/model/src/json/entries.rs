//! What a map holds, and what has been worked out about it. Any change forgets the latter.

use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU64};

use crate::{Json, Str};

pub(super) type Entry = (Str, Json);

/// Up to this size a scan of the tags beats a binary search.
const TAGGED: usize = 28;
/// A map that is copied for a change mostly gains a field or two.
const SPARE_ROOM: usize = 2;

#[derive(Default)]
pub(super) struct Entries {
    /// Sorted by key.
    items: Vec<Entry>,
    /// A byte for each of the first keys, so that a lookup need not touch the keys that it does not want.
    tags: [u8; TAGGED],
    /// Each is 0 until it is known.
    hash: AtomicU64,
    stored_form_of: AtomicU16,
    gist: AtomicU8,
}

#[inline(always)]
fn tag(key: &str) -> u8 {
    let bytes = key.as_bytes();
    let byte = |index: usize| bytes.get(index).map_or(0, |byte| usize::from(*byte));
    (bytes.len() * 29 + byte(0) * 7 + byte(bytes.len() / 2) * 3 + byte(bytes.len().wrapping_sub(1))) as u8
}

impl Entries {
    pub(super) fn new(items: Vec<Entry>) -> Entries {
        let mut entries = Entries { items, ..Entries::default() };
        entries.retag_from(0);
        entries
    }

    fn retag_from(&mut self, first: usize) {
        self.tags.iter_mut().zip(&self.items).skip(first).for_each(|(slot, (key, _))| *slot = tag(key));
    }

    #[inline]
    pub(super) fn position(&self, key: &str) -> Option<usize> {
        let Some(tags) = self.tags.get(..self.items.len()) else { return self.search(key).ok() };
        let wanted = tag(key);
        tags.iter().zip(&self.items).position(|(tag, (other, _))| *tag == wanted && other.as_str() == key)
    }

    /// Where the key is, or else where it belongs.
    pub(super) fn search(&self, key: &str) -> Result<usize, usize> {
        self.items.binary_search_by(|(other, _)| other.bytes().cmp(key.bytes()))
    }

    fn forget(&mut self) {
        (*self.hash.get_mut(), *self.stored_form_of.get_mut(), *self.gist.get_mut()) = (0, 0, 0);
    }

    pub(super) fn value_mut(&mut self, index: usize) -> &mut Json {
        self.forget();
        &mut self.items[index].1
    }

    pub(super) fn insert(&mut self, index: usize, entry: Entry) {
        self.forget();
        if self.items.len() == self.items.capacity() && self.items.len() < TAGGED {
            self.items.reserve_exact(2 * SPARE_ROOM);
        }
        if index < TAGGED {
            self.tags.copy_within(index..TAGGED - 1, index + 1);
            self.tags[index] = tag(&entry.0);
        }
        self.items.insert(index, entry);
    }

    pub(super) fn remove(&mut self, index: usize) -> Json {
        self.forget();
        let (_, value) = self.items.remove(index);
        self.retag_from(index);
        value
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&str, &Json) -> bool) {
        self.forget();
        self.items.retain(|(key, value)| keep(key, value));
        self.retag_from(0);
    }

    pub(super) fn hash(&self) -> u64 {
        if self.hash.load(Relaxed) == 0 {
            self.hash.store(rustc_hash::FxBuildHasher.hash_one(&self.items), Relaxed);
        }
        self.hash.load(Relaxed)
    }

    #[inline]
    pub(super) fn gist(&self, work_out: impl FnOnce() -> u8) -> u8 {
        if self.gist.load(Relaxed) == 0 {
            self.gist.store(work_out(), Relaxed);
        }
        self.gist.load(Relaxed)
    }

    pub(super) fn is_stored_form_of(&self, type_index: usize) -> bool {
        self.stored_form_of.load(Relaxed) as usize == type_index + 1
    }

    pub(super) fn note_stored_form_of(&self, type_index: usize) {
        self.stored_form_of.store(type_index as u16 + 1, Relaxed);
    }
}

impl Deref for Entries {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.items
    }
}

/// A copy is made only to be changed.
impl Clone for Entries {
    fn clone(&self) -> Entries {
        let mut items = Vec::with_capacity(self.items.len() + SPARE_ROOM);
        items.extend_from_slice(&self.items);
        Entries { items, tags: self.tags, ..Entries::default() }
    }
}
