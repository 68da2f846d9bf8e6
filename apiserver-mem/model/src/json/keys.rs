//! The keys of a map, apart from its values, so that the maps with the same keys can share them.
//!
//! The keys of a `json!` literal last for as long as the process. Such a set remembers what it becomes when a field is
//! added or removed, so the thousandth pod that gains a `nodeName` sorts, indexes and copies no keys. None of that can
//! be seen from outside: a map is the same whichever way it holds its keys.

use std::ops::Deref;
use std::sync::LazyLock;

use once_cell::race::OnceBox;
use parking_lot::Mutex;
use triomphe::{Arc, OffsetArc};

use super::Name;
use super::key_index::{Bucket, KeyIndex};
use crate::Table;

/// How many neighbours are remembered in all, and how large they may be. All the scenarios together need a few hundred.
const MOST_NEIGHBOURS: usize = 10_000;
const MOST_LASTING_KEYS: usize = 48;
const NEIGHBOUR_LISTS: usize = 4;

/// The sets that have been derived from the literals'. Each is kept once, however many ways lead to it.
static DERIVED: LazyLock<Mutex<Derived>> = LazyLock::new(Mutex::default);
static NONE: LazyLock<KeySet> = LazyLock::new(|| KeySet::new(Vec::new()));

#[derive(Default)]
struct Derived {
    sets: Table<&'static [Name], &'static KeySet>,
    neighbours: usize,
}

#[derive(Clone)]
pub(super) enum Keys {
    /// It has no reference count for the threads of a search to fight over.
    Lasting(&'static KeySet),
    /// Shared by the versions of one map, and gone with the last of them.
    Own(OffsetArc<KeySet>),
}

pub(super) struct KeySet {
    index: KeyIndex,
    /// Sorted.
    names: Vec<Name>,
    /// Only a lasting set has any.
    neighbours: [OnceBox<Neighbour>; NEIGHBOUR_LISTS],
}

/// The set that has one key more, or one fewer.
struct Neighbour {
    name: Name,
    /// Of that key, in the larger of the two.
    position: usize,
    keys: &'static KeySet,
    next: OnceBox<Neighbour>,
}

impl Keys {
    pub(super) fn none() -> Keys {
        Keys::Lasting(&NONE)
    }

    /// The names must be sorted, with none twice.
    pub(super) fn own(names: Vec<Name>) -> Keys {
        Keys::Own(Arc::into_raw_offset(Arc::new(KeySet::new(names))))
    }

    /// Adds a key that is not there, or removes one that is. Returns its position. `name` makes the key a name.
    #[inline]
    pub(super) fn toggle(&mut self, key: &str, name: impl FnOnce() -> Name) -> usize {
        if let Keys::Lasting(set) = *self
            && let Ok(neighbour) = set.neighbour(key)
        {
            *self = Keys::Lasting(neighbour.keys);
            return neighbour.position;
        }
        self.toggle_afresh(name())
    }

    fn toggle_afresh(&mut self, name: Name) -> usize {
        let set = match self {
            Keys::Own(set) => return set.make_mut().toggle(name),
            Keys::Lasting(set) => *set,
        };
        let mut keys = set.clone();
        let position = keys.toggle(name.clone());
        // Only the names of fields can last, as a server may be sent other new keys for ever.
        let may_last = name.number().is_some() && keys.names.len() <= MOST_LASTING_KEYS;
        *self = match may_last.then(|| set.add_neighbour(name, position, &keys)).flatten() {
            Some(lasting) => Keys::Lasting(lasting),
            None => Keys::Own(Arc::into_raw_offset(Arc::new(keys))),
        };
        position
    }
}

impl Deref for Keys {
    type Target = KeySet;

    #[inline(always)]
    fn deref(&self) -> &KeySet {
        match self {
            Keys::Lasting(set) => set,
            Keys::Own(set) => set,
        }
    }
}

impl KeySet {
    /// The names must be sorted, with none twice.
    pub(super) fn new(names: Vec<Name>) -> KeySet {
        KeySet { index: KeyIndex::of(names.iter().map(Name::bucket)), names, neighbours: Default::default() }
    }

    #[inline]
    pub(super) fn names(&self) -> &[Name] {
        &self.names
    }

    /// The position of a key. Only where this is inlined does the work on a literal key fold away.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find(&self, key: &str) -> Option<usize> {
        let bucket = Bucket::of(key);
        let position = self.index.candidate(bucket);
        match self.names.get(position) {
            Some(name) => name.is(key).then_some(position),
            None if self.index.lacks(bucket) => None,
            None => self.find_among_all(key),
        }
    }

    /// The rest of [`KeySet::find`], which is kept out of the thousands of places where that is inlined.
    #[inline(never)]
    fn find_among_all(&self, key: &str) -> Option<usize> {
        self.names.binary_search_by(|name| name.as_str().cmp(key)).ok()
    }

    /// As [`KeySet::find`], for a key that is known only at run time but is at hand as a name.
    #[inline(always)]
    pub(super) fn position(&self, name: &Name) -> Option<usize> {
        let bucket = name.bucket();
        let position = self.index.candidate(bucket);
        match self.names.get(position) {
            Some(other) => (other == name).then_some(position),
            None if self.index.lacks(bucket) => None,
            None => self.search(name).ok(),
        }
    }

    /// Where the key is, or else where it belongs.
    #[inline(never)]
    fn search(&self, name: &Name) -> Result<usize, usize> {
        self.names.binary_search_by(|other| other.order(name))
    }

    fn toggle(&mut self, name: Name) -> usize {
        let found = self.search(&name);
        let (Ok(position) | Err(position)) = found;
        if found.is_ok() {
            self.names.remove(position);
            self.index = KeyIndex::of(self.names.iter().map(Name::bucket));
        } else {
            self.index.insert(name.bucket(), position, self.names.len());
            self.names.insert(position, name);
        }
        position
    }

    /// Remembers that this set becomes `keys` by way of `name`, unless too much is remembered already.
    fn add_neighbour(&self, name: Name, position: usize, keys: &KeySet) -> Option<&'static KeySet> {
        let derived = &mut *DERIVED.lock();
        let place = match self.neighbour(name.as_str()) {
            // Another thread has been quicker.
            Ok(neighbour) => return Some(neighbour.keys),
            Err(place) => (derived.neighbours < MOST_NEIGHBOURS).then_some(place)?,
        };
        derived.neighbours += 1;
        let keys = derived.sets.get(keys.names()).copied().unwrap_or_else(|| {
            let keys = &*Box::leak(Box::new(keys.clone()));
            derived.sets.insert(keys.names(), keys);
            keys
        });
        place.get_or_init(|| Box::new(Neighbour { name, position, keys, next: OnceBox::new() }));
        Some(keys)
    }

    /// The set that differs from this one in a key, or else the place for it.
    #[inline]
    fn neighbour(&self, key: &str) -> Result<&Neighbour, &OnceBox<Neighbour>> {
        let mut place = &self.neighbours[key.len() % NEIGHBOUR_LISTS];
        loop {
            match place.get() {
                Some(neighbour) if neighbour.name.is(key) => return Ok(neighbour),
                Some(other) => place = &other.next,
                None => return Err(place),
            }
        }
    }
}

/// A copy is made in order to be changed, so it has room for one more key and none of the neighbours.
impl Clone for KeySet {
    fn clone(&self) -> KeySet {
        let mut names = Vec::with_capacity(self.names.len() + 1);
        names.extend_from_slice(&self.names);
        KeySet { index: self.index, names, neighbours: Default::default() }
    }
}

impl PartialEq for KeySet {
    #[inline]
    fn eq(&self, other: &KeySet) -> bool {
        std::ptr::eq(self, other) || self.names == other.names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_comes_and_goes_makes_no_more_sets() {
        let mut keys = Keys::none();
        let mut toggle = |key: &str| {
            keys.toggle(key, || Name::new(key));
            std::ptr::from_ref::<KeySet>(&keys)
        };
        let sets = ["uid", "name", "name", "name", "uid", "uid"].map(&mut toggle);
        assert_eq!([sets[2], sets[3], sets[5]], [sets[0], sets[1], sets[1]]);
    }
}
