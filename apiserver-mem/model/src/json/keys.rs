//! The keys of a map, apart from its values, so that the maps with the same keys can share them.
//!
//! The keys of a `json!` literal last for as long as the process. Such a set remembers what it becomes when a field is
//! added or removed, so the thousandth pod that gains a `nodeName` sorts, indexes and copies no keys. None of that can
//! be seen from outside: a map is the same whichever way it holds its keys.

use std::ops::Deref;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceBox;
use triomphe::{Arc, OffsetArc};

use super::key_index::{Bucket, KeyIndex};
use super::name::Interned;
use super::{Name, same_text};

/// How many sets may be derived from the lasting ones. All the scenarios together need a few hundred.
const MOST_DERIVED: usize = 10_000;
const NEIGHBOUR_LISTS: usize = 4;

static DERIVED: AtomicUsize = AtomicUsize::new(0);
static NONE: LazyLock<KeySet> = LazyLock::new(|| KeySet::new(Vec::new()));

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
    name: &'static Interned,
    /// Of that key, in the larger of the two.
    position: usize,
    keys: KeySet,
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
            *self = Keys::Lasting(&neighbour.keys);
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
        // A user's own keys must not last, or a server that is sent new ones for ever would grow for ever.
        let Some(name) = name.interned().filter(|_| DERIVED.fetch_add(1, Ordering::Relaxed) < MOST_DERIVED) else {
            *self = Keys::Own(Arc::into_raw_offset(Arc::new(keys)));
            return position;
        };
        let mut new = Box::new(Neighbour { name, position, keys, next: OnceBox::new() });
        // Another thread may fill the place first, with this neighbour or with another.
        while let Err(place) = set.neighbour(name.text) {
            let Err(refused) = place.set(new) else { break };
            new = refused;
        }
        self.toggle(name.text, || Name::Interned(name))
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
            Some(Name::Interned(name)) => (name.text == key).then_some(position),
            _ if self.index.lacks(bucket) => None,
            _ => self.find_other(position, key),
        }
    }

    /// The rest of [`KeySet::find`], which is kept out of the thousands of places where that is inlined.
    #[inline(never)]
    fn find_other(&self, candidate: usize, key: &str) -> Option<usize> {
        match self.names.get(candidate) {
            Some(name) => same_text(name.as_str(), key).then_some(candidate),
            None => self.names.binary_search_by(|name| name.as_str().cmp(key)).ok(),
        }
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

    /// The set that differs from this one in a key, or else the place for it.
    #[inline]
    fn neighbour(&self, key: &str) -> Result<&Neighbour, &OnceBox<Neighbour>> {
        let mut place = &self.neighbours[key.len() % NEIGHBOUR_LISTS];
        loop {
            match place.get() {
                Some(neighbour) if same_text(neighbour.name.text, key) => return Ok(neighbour),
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
