//! What a map holds: its entries in order, an index of their keys, and what has been worked out about them.

use std::ops::Deref;

use super::facts::Facts;
use super::key_index::{Bucket, KeyIndex};
use super::{Json, Name, same_text};

pub(crate) type Entry = (Name, Json);

/// A map that has gained one field mostly gains a few more. Doubling would waste more, in every stored object.
const SPARE_ROOM: usize = 4;
/// From this size on a map grows by doubling, so that filling it does not copy it again and again.
const LARGE: usize = 32;

pub(super) struct Entries {
    /// Sorted by key.
    items: Vec<Entry>,
    index: KeyIndex,
    /// Every method that changes an entry forgets these.
    pub(super) facts: Facts,
}

impl Entries {
    /// The items must be sorted, with no key twice.
    #[inline]
    pub(super) fn new(mut items: Vec<Entry>) -> Entries {
        if items.capacity() - items.len() > SPARE_ROOM {
            items.shrink_to_fit();
        }
        let index = KeyIndex::of(items.iter().map(|(name, _)| name.bucket()));
        Entries::indexed(items, index)
    }

    #[inline]
    pub(super) fn indexed(items: Vec<Entry>, index: KeyIndex) -> Entries {
        Entries { items, index, facts: Facts::default() }
    }

    /// A copy that is about to be changed, with room for so many more entries.
    #[inline]
    pub(super) fn copy(&self, room: usize) -> Entries {
        let mut items = Vec::with_capacity(self.items.len() + room);
        items.extend(self.items.iter().map(|(name, value)| (name.clone(), value.clone())));
        Entries::indexed(items, self.index)
    }

    /// The position and the value of a key. Only where this is inlined does the work on a literal key fold away.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find(&self, key: &str) -> Option<(usize, &Json)> {
        let bucket = Bucket::of(key);
        let position = self.index.candidate(bucket);
        match self.items.get(position) {
            Some((Name::Interned(name), value)) => (name.text == key).then_some((position, value)),
            _ if self.index.lacks(bucket) => None,
            _ => self.find_other(position, key),
        }
    }

    /// The rest of [`Entries::find`], which is kept out of the thousands of places where that is inlined.
    #[inline(never)]
    fn find_other(&self, candidate: usize, key: &str) -> Option<(usize, &Json)> {
        let position = match self.items.get(candidate) {
            Some((name, _)) => same_text(name.as_str(), key).then_some(candidate)?,
            None => self.items.binary_search_by(|(name, _)| name.as_str().cmp(key)).ok()?,
        };
        Some((position, &self.items[position].1))
    }

    /// As [`Entries::find`], for a key that is known only at run time but is at hand as a name.
    #[inline]
    pub(super) fn position(&self, name: &Name) -> Option<usize> {
        let bucket = name.bucket();
        let position = self.index.candidate(bucket);
        match self.items.get(position) {
            Some((other, _)) => (other == name).then_some(position),
            None if self.index.lacks(bucket) => None,
            None => self.search(name).ok(),
        }
    }

    /// Where the key is, or else where it belongs.
    fn search(&self, name: &Name) -> Result<usize, usize> {
        self.items.binary_search_by(|(other, _)| other.order(name))
    }

    #[inline]
    pub(super) fn value_mut(&mut self, position: usize) -> &mut Json {
        self.facts = Facts::default();
        &mut self.items[position].1
    }

    /// Adds a key that is not there, with a null.
    pub(super) fn add(&mut self, name: Name) -> &mut Json {
        if self.items.len() == self.items.capacity() && self.items.len() < LARGE {
            self.items.reserve_exact(SPARE_ROOM);
        }
        let (Ok(position) | Err(position)) = self.search(&name);
        self.index.insert(name.bucket(), position, self.items.len());
        self.items.insert(position, (name, Json::Null));
        self.value_mut(position)
    }

    pub(super) fn remove(&mut self, position: usize) -> Json {
        let (_, value) = self.items.remove(position);
        self.index = KeyIndex::of(self.items.iter().map(|(name, _)| name.bucket()));
        self.facts = Facts::default();
        value
    }
}

impl Deref for Entries {
    type Target = [Entry];

    #[inline]
    fn deref(&self) -> &[Entry] {
        &self.items
    }
}
