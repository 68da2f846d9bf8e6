//! An informer's cache: the objects of one kind as a process last heard of them, and the indexes into them.
//!
//! Each object has a slot for as long as its name is taken. Indexes hold slots, so a new version that stays in its
//! groups changes none of them. Every list comes in an order that depends only on the updates so far.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::future::poll_fn;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};

use slab::Slab;
use towtank_model::api::Handle;
use towtank_model::{Groups, Key, Meta, Object, QuickHash, QuickTable, Selector, Span, Str};

use super::index::{Index, Slot};
use super::label_index::LabelIndex;

/// A process's view of one kind. It may be behind the server, and behind the views of other kinds.
pub(crate) struct Cache<K>(Rc<Shared>, PhantomData<K>);

#[derive(Default)]
struct Shared {
    store: RefCell<Store>,
    has_synced: Cell<bool>,
    waiting_for_sync: RefCell<Vec<Waker>>,
}

/// Each index is built when it is first needed.
#[derive(Default)]
struct Store {
    objects: Slab<Arc<Object>>,
    /// By namespace, and then by name.
    slots: QuickTable<Str, QuickTable<Str, Slot>>,
    /// By namespace and controller UID, which is empty for an orphan.
    by_controller: Option<Groups<Key, Slot>>,
    by_label: Option<LabelIndex>,
    /// Those that controllers have defined.
    others: Vec<(Index, Groups<Key, Slot>)>,
}

fn controller_group(object: &Meta) -> Key {
    object.key.sibling(object.controller().map(|reference| reference.uid.clone()).unwrap_or_default())
}

/// Whether two versions of an object have the same reference to their controller, or both have none.
pub(super) fn have_same_controller(old: &Meta, new: &Meta) -> bool {
    new.has_owners_of(old) || old.controller() == new.controller()
}

/// Moves a slot from one group to another. `None` is for an object that is new, or gone.
fn shift(groups: &mut Groups<Key, Slot>, slot: Slot, from: Option<Key>, to: Option<Key>) {
    from.inspect(|from| groups.remove(from, &slot));
    to.inspect(|to| groups.insert(to, slot));
}

impl Store {
    fn all_slots(&self) -> impl Iterator<Item = Slot> {
        self.slots.values().flat_map(QuickTable::values).copied()
    }

    fn slots_in(&self, namespace: &Str) -> impl Iterator<Item = Slot> {
        self.slots.get(namespace).map(QuickTable::entries).unwrap_or_default().iter().map(|(_, slot)| *slot)
    }

    fn read<K: From<Arc<Object>>>(&self, slots: impl Iterator<Item = Slot>) -> Vec<K> {
        slots.map(|slot| self.objects[slot].clone().into()).collect()
    }

    fn group_by(&self, group_of: impl Fn(&Object) -> Key) -> Groups<Key, Slot> {
        let mut groups = Groups::default();
        self.all_slots().for_each(|slot| groups.insert(&group_of(&self.objects[slot]), slot));
        groups
    }

    /// Brings every index up to date with a change to one slot.
    fn reindex(&mut self, slot: Slot, old: Option<&Object>, new: Option<&Object>) {
        let both = old.zip(new);
        if let Some(index) = &mut self.by_controller
            && !both.is_some_and(|(old, new)| have_same_controller(old, new))
        {
            shift(index, slot, old.map(|it| controller_group(it)), new.map(|it| controller_group(it)));
        }
        if let Some(index) = &mut self.by_label
            && both.is_none_or(|(old, new)| old.labels != new.labels)
        {
            old.inspect(|old| index.remove(old, slot));
            new.inspect(|new| index.insert(new, slot));
        }
        for (index, groups) in &mut self.others {
            let [from, to] = [old, new].map(|version| version.map(index.group_of));
            if from != to {
                shift(groups, slot, from, to);
            }
        }
    }
}

impl<K> Clone for Cache<K> {
    fn clone(&self) -> Self {
        self.typed()
    }
}

impl<K> Cache<K> {
    pub(super) fn new() -> Cache<K> {
        Cache(Rc::default(), PhantomData)
    }

    /// The same cache, read through another type.
    pub(super) fn typed<T>(&self) -> Cache<T> {
        Cache(self.0.clone(), PhantomData)
    }

    pub(super) fn span(&self) -> Span {
        Span::of(&*self.0)
    }

    /// For an object that is about to be added.
    pub(crate) fn prefetch(&self, key: &Key) {
        self.0.store.borrow().slots.get(&key.namespace).inspect(|names| names.prefetch(&key.name));
    }

    /// Returns the version that this one replaces.
    pub(super) fn insert(&self, object: &Arc<Object>) -> Option<Arc<Object>> {
        let store = &mut *self.0.store.borrow_mut();
        let Key { namespace, name } = &object.key;
        let vacant = store.objects.vacant_key();
        let slot = *store.slots.get_or_default(namespace).get_or_insert_with(name, || vacant);
        let old = match store.objects.get_mut(slot) {
            Some(known) => Some(std::mem::replace(known, object.clone())),
            None => {
                store.objects.insert(object.clone());
                None
            }
        };
        store.reindex(slot, old.as_deref(), Some(object));
        old
    }

    pub(super) fn remove(&self, key: &Key) -> Option<Arc<Object>> {
        let store = &mut *self.0.store.borrow_mut();
        let names = store.slots.get_mut(&key.namespace)?;
        let slot = names.swap_remove(&key.name)?;
        if names.is_empty() {
            store.slots.swap_remove(&key.namespace);
        }
        let old = store.objects.remove(slot);
        store.reindex(slot, Some(&old), None);
        Some(old)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.store.borrow().objects.is_empty()
    }

    pub(super) fn mark_synced(&self) {
        self.0.has_synced.set(true);
        self.0.waiting_for_sync.take().into_iter().for_each(Waker::wake);
    }

    /// Ends once the first list is in the cache and the handlers have seen it.
    pub(crate) fn synced(&self) -> impl Future<Output = ()> {
        poll_fn(|task| {
            if self.0.has_synced.get() {
                return Poll::Ready(());
            }
            self.0.waiting_for_sync.borrow_mut().push(task.waker().clone());
            Poll::Pending
        })
    }
}

impl<K: Handle> Cache<K> {
    pub(crate) fn get(&self, key: &Key) -> Option<K> {
        self.peek(&key.namespace, &key.name).as_deref().cloned()
    }

    /// As [`Cache::get`], for a mere look. Until that is over, the cache can be neither changed nor indexed.
    pub(crate) fn peek<Q: QuickHash + ?Sized>(&self, namespace: &Q, name: &Q) -> Option<Ref<'_, K>>
    where
        Str: PartialEq<Q>,
    {
        Ref::filter_map(self.0.store.borrow(), |store| {
            Some(K::of(&store.objects[*store.slots.get(namespace)?.get(name)?]))
        })
        .ok()
    }

    pub(crate) fn all(&self) -> Vec<K> {
        let store = self.0.store.borrow();
        store.read(store.all_slots())
    }

    pub(crate) fn in_namespace(&self, namespace: &Str) -> Vec<K> {
        let store = self.0.store.borrow();
        store.read(store.slots_in(namespace))
    }

    /// The objects in a namespace that have these labels, whoever controls them.
    pub(crate) fn matching(&self, namespace: &Str, selector: &Selector) -> Vec<K> {
        let store = &mut *self.0.store.borrow_mut();
        if store.by_label.is_none() {
            let mut index = LabelIndex::default();
            store.all_slots().for_each(|slot| index.insert(&store.objects[slot], slot));
            store.by_label = Some(index);
        }
        let matches = |slot: &Slot| selector.matches(&store.objects[*slot].labels);
        match store.by_label.as_ref().and_then(|index| index.candidates(namespace, selector)) {
            Some(candidates) => store.read(candidates.filter(matches)),
            None => store.read(store.slots_in(namespace).filter(matches)),
        }
    }

    /// The objects in one group of an index.
    pub(crate) fn grouped(&self, index: Index, group: &Key) -> Vec<K> {
        let store = &mut *self.0.store.borrow_mut();
        let place = store.others.iter().position(|(known, _)| known.name == index.name).unwrap_or_else(|| {
            store.others.push((index, store.group_by(index.group_of)));
            store.others.len() - 1
        });
        store.read(store.others[place].1.members(group).copied())
    }

    /// The objects in a namespace whose controller has this UID.
    pub(crate) fn controlled_by(&self, namespace: &Str, uid: &Str) -> Vec<K> {
        let store = self.by_controller();
        let group = Key::new(namespace.clone(), uid.clone());
        store.by_controller.as_ref().map_or_else(Vec::new, |index| store.read(index.members(&group).copied()))
    }

    /// As [`Cache::controlled_by`], without reading them all.
    pub(crate) fn has_any_controlled_by(&self, owner: &Object) -> bool {
        let group = owner.key.sibling(owner.uid.clone());
        self.by_controller().by_controller.as_ref().is_some_and(|index| index.size_of(&group) > 0)
    }

    /// The store, with that index.
    fn by_controller(&self) -> RefMut<'_, Store> {
        let mut store = self.0.store.borrow_mut();
        if store.by_controller.is_none() {
            store.by_controller = Some(store.group_by(|object| controller_group(object)));
        }
        store
    }

    /// What an owner may claim: that which it controls, and the orphans in its namespace.
    pub(crate) fn claimable_by(&self, owner: &Meta) -> Vec<K> {
        let mut candidates = self.controlled_by(&owner.key.namespace, &owner.uid);
        candidates.extend(self.controlled_by(&owner.key.namespace, &Str::default()));
        candidates
    }
}
