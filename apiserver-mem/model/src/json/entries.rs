//! What a map holds: its keys, its values in the same order, and what has been worked out about them.

use super::facts::Facts;
use super::keys::Keys;
use super::{Json, Name};

/// A map that has gained one field mostly gains a few more. Doubling would waste more, in every stored object.
pub(super) const SPARE_ROOM: usize = 3;
/// From this size on a map grows by doubling, so that filling it does not copy it again and again.
const LARGE: usize = 32;

pub(super) struct Entries {
    pub(super) keys: Keys,
    values: Vec<Json>,
    /// Every method that changes an entry forgets these.
    pub(super) facts: Facts,
}

impl Entries {
    #[inline]
    pub(super) fn new(keys: Keys, values: Vec<Json>) -> Entries {
        debug_assert_eq!(keys.names().len(), values.len());
        Entries { keys, values, facts: Facts::default() }
    }

    #[inline]
    pub(super) fn values(&self) -> &[Json] {
        &self.values
    }

    /// A copy that is about to be changed, with room for so many more entries.
    #[inline]
    pub(super) fn copy(&self, room: usize) -> Entries {
        let mut values = Vec::with_capacity(self.values.len() + room);
        values.extend_from_slice(&self.values);
        Entries::new(self.keys.clone(), values)
    }

    #[inline]
    pub(super) fn value_mut(&mut self, position: usize) -> &mut Json {
        self.facts = Facts::default();
        &mut self.values[position]
    }

    /// Adds a key that is not there, with a null. `name` makes the key a name, which is seldom needed.
    #[inline]
    pub(super) fn add(&mut self, key: &str, name: impl FnOnce() -> Name) -> &mut Json {
        if self.values.len() == self.values.capacity() && self.values.len() < LARGE {
            self.values.reserve_exact(SPARE_ROOM);
        }
        let position = self.keys.toggle(key, name);
        self.values.insert(position, Json::Null);
        self.value_mut(position)
    }

    pub(super) fn remove(&mut self, position: usize) -> Json {
        let name = self.keys.names()[position].clone();
        self.keys.toggle(name.as_str(), || name.clone());
        self.facts = Facts::default();
        self.values.remove(position)
    }
}
