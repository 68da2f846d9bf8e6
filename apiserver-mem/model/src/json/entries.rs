//! What a map holds: its keys, its values in the same order, and what has been worked out about them.

use super::block::{Block, Unique};
use super::facts::Facts;
use super::keys::Keys;
use super::{Json, Name};

pub(super) type Entries = Block<Head>;

pub(super) struct Head {
    pub(super) keys: Keys,
    /// Every method that changes an entry forgets these.
    pub(super) facts: Facts,
}

/// A copy is made in order to be changed.
impl Clone for Head {
    #[inline]
    fn clone(&self) -> Head {
        Head::new(self.keys.clone())
    }
}

impl Head {
    #[inline]
    fn new(keys: Keys) -> Head {
        Head { keys, facts: Facts::default() }
    }
}

impl Entries {
    /// It is inlined in thousands of places, where a second check of the position would be a tenth of its code.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[expect(unsafe_code, reason = "the keys and the values are apart, so the compiler cannot know that they agree")]
    pub(super) fn get(&self, key: &str) -> Option<&Json> {
        // SAFETY: there is a value for each key. `Map::of` sees to that, and `add` and `take` keep it so.
        self.head().keys.find(key).map(|position| unsafe { self.values().get_unchecked(position) })
    }
}

impl Unique<Head> {
    /// It is for the caller to push a value for each key, or else to [toggle](Self::toggle) that key.
    #[inline]
    pub(super) fn with_keys(keys: Keys, capacity: usize) -> Self {
        Unique::new(Head::new(keys), capacity)
    }

    #[inline]
    pub(super) fn toggle(&mut self, name: &Name) -> usize {
        self.head().keys.toggle(name.as_str(), || name.clone())
    }

    #[inline]
    pub(super) fn value_mut(&mut self, position: usize) -> &mut Json {
        self.head().facts = Facts::default();
        &mut self.values()[position]
    }

    /// Adds a key that is not there, with a null. `name` makes the key a name, which is seldom needed.
    #[inline]
    pub(super) fn add(&mut self, key: &str, name: impl FnOnce() -> Name) -> &mut Json {
        let position = self.head().keys.toggle(key, name);
        self.insert(position, Json::Null);
        self.value_mut(position)
    }

    pub(super) fn take(&mut self, position: usize) -> Json {
        let name = self.head().keys.names()[position].clone();
        self.toggle(&name);
        self.head().facts = Facts::default();
        self.remove(position)
    }
}
