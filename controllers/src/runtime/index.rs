//! What the indexes of a cache are made of, and how a controller defines one of its own.

use std::hash::Hash;

use towtank_model::{Key, Object, Set, Table};

/// A way to group the objects of a cache. It costs nothing until it is first used.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    /// Controllers that use the same name share the index.
    pub(crate) name: &'static str,
    pub(crate) group_of: fn(&Object) -> Key,
}

/// Where a cache keeps an object.
pub(super) type Slot = usize;

/// Slots by something that their objects share. A group with no members takes no memory.
pub(super) struct Groups<G>(Table<G, Set<Slot>>);

impl<G> Default for Groups<G> {
    fn default() -> Self {
        Groups(Table::default())
    }
}

impl<G: Hash + Eq> Groups<G> {
    pub(super) fn insert(&mut self, group: G, slot: Slot) {
        self.0.entry(group).or_default().insert(slot);
    }

    pub(super) fn remove(&mut self, group: &G, slot: Slot) {
        if self.0.get_mut(group).is_some_and(|members| members.swap_remove(&slot) && members.is_empty()) {
            self.0.swap_remove(group);
        }
    }

    /// Moves a slot from one group to another. `None` is for an object that is new, or gone.
    pub(super) fn shift(&mut self, slot: Slot, from: Option<G>, to: Option<G>) {
        if let Some(from) = from {
            self.remove(&from, slot);
        }
        if let Some(to) = to {
            self.insert(to, slot);
        }
    }

    pub(super) fn members(&self, group: &G) -> impl ExactSizeIterator<Item = Slot> + use<'_, G> {
        self.0.get(group).map(Set::iter).unwrap_or_default().copied()
    }
}
