use std::cell::{Cell, OnceCell, RefCell};
use std::future::poll_fn;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};

use towtank_model::{Key, Meta, Object, Selector, Str, Table};

use super::index::{Grouping, Index};
use super::label_index::LabelIndex;

/// A process's view of one kind. It may be behind the server, and behind the views of other kinds.
pub(crate) struct Cache<K>(Rc<Contents>, PhantomData<K>);

#[derive(Default)]
struct Contents {
    objects: RefCell<Groups<Str>>,
    /// By namespace and controller UID, which is empty for an orphan. It is built when it is first needed.
    by_controller: OnceCell<RefCell<Groups<Key>>>,
    /// Likewise.
    by_label: OnceCell<RefCell<LabelIndex>>,
    groupings: RefCell<Table<&'static str, Grouping>>,
    has_synced: Cell<bool>,
    waiting_for_sync: RefCell<Vec<Waker>>,
}

/// Objects by something that they share, and then by name.
struct Groups<G>(Table<G, Table<Str, Arc<Object>>>);

impl<G> Default for Groups<G> {
    fn default() -> Self {
        Groups(Table::default())
    }
}

impl<G: std::hash::Hash + Eq> Groups<G> {
    fn insert(&mut self, group: G, object: &Arc<Object>) -> Option<Arc<Object>> {
        self.0.entry(group).or_default().insert(object.key.name.clone(), object.clone())
    }

    fn remove(&mut self, group: &G, name: &str) -> Option<Arc<Object>> {
        let members = self.0.get_mut(group)?;
        let removed = members.swap_remove(name);
        if members.is_empty() {
            self.0.swap_remove(group);
        }
        removed
    }

    fn members<K: From<Arc<Object>>>(&self, group: &G) -> Vec<K> {
        self.0.get(group).map_or_else(Vec::new, |members| members.values().cloned().map(K::from).collect())
    }
}

fn controller_group(object: &Meta) -> Key {
    object.key.sibling(object.controller().map(|reference| reference.uid.clone()).unwrap_or_default())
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

    pub(super) fn typed<T>(&self) -> Cache<T> {
        Cache(self.0.clone(), PhantomData)
    }

    /// Returns the version that this one replaces.
    pub(super) fn insert(&self, object: &Arc<Object>) -> Option<Arc<Object>> {
        let old = self.0.objects.borrow_mut().insert(object.key.namespace.clone(), object);
        if let Some(mut index) = self.0.by_controller.get().map(RefCell::borrow_mut) {
            if let Some(old) = old.as_ref().filter(|old| old.controller() != object.controller()) {
                index.remove(&controller_group(old), &old.key.name);
            }
            index.insert(controller_group(object), object);
        }
        if let Some(mut index) = self.0.by_label.get().map(RefCell::borrow_mut)
            && old.as_ref().is_none_or(|old| old.labels != object.labels)
        {
            old.iter().for_each(|old| index.remove(old));
            index.insert(object);
        }
        self.regroup(&object.key, old.as_deref(), Some(object));
        old
    }

    fn regroup(&self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        self.0.groupings.borrow_mut().values_mut().for_each(|grouping| grouping.update(key, old, new));
    }

    pub(super) fn remove(&self, key: &Key) {
        let old = self.0.objects.borrow_mut().remove(&key.namespace, &key.name);
        if let (Some(old), Some(index)) = (&old, self.0.by_label.get()) {
            index.borrow_mut().remove(old);
        }
        self.regroup(key, old.as_deref(), None);
        if let (Some(old), Some(index)) = (old, self.0.by_controller.get()) {
            index.borrow_mut().remove(&controller_group(&old), &key.name);
        }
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

impl<K: From<Arc<Object>>> Cache<K> {
    pub(crate) fn get(&self, key: &Key) -> Option<K> {
        self.0.objects.borrow().0.get(&key.namespace)?.get(&key.name).cloned().map(K::from)
    }

    pub(crate) fn all(&self) -> Vec<K> {
        self.0.objects.borrow().0.values().flat_map(Table::values).cloned().map(K::from).collect()
    }

    pub(crate) fn in_namespace(&self, namespace: &Str) -> Vec<K> {
        self.0.objects.borrow().members(namespace)
    }

    /// The objects in a namespace that have these labels, whoever controls them.
    pub(crate) fn matching(&self, namespace: &Str, selector: &Selector) -> Vec<K> {
        let untyped = self.typed::<Arc<Object>>();
        let index = self.0.by_label.get_or_init(|| {
            let mut index = LabelIndex::default();
            untyped.all().iter().for_each(|object| index.insert(object));
            RefCell::new(index)
        });
        let candidates = match index.borrow().candidates(namespace, selector) {
            Some(names) => names.filter_map(|name| untyped.get(&Key::new(namespace.clone(), name.clone()))).collect(),
            None => untyped.in_namespace(namespace),
        };
        candidates.into_iter().filter(|object| selector.matches(&object.labels)).map(K::from).collect()
    }

    pub(crate) fn grouped(&self, index: Index, group: &Key) -> Vec<K> {
        let mut groupings = self.0.groupings.borrow_mut();
        let grouping = groupings.entry(index.name).or_insert_with(|| {
            let mut grouping = Grouping::new(index);
            self.typed::<Arc<Object>>().all().iter().for_each(|it| grouping.update(&it.key, None, Some(it)));
            grouping
        });
        grouping.members(group).filter_map(|key| self.get(key)).collect()
    }

    /// The objects in a namespace whose controller has this UID.
    pub(crate) fn controlled_by(&self, namespace: &Str, uid: &Str) -> Vec<K> {
        let index = self.0.by_controller.get_or_init(|| {
            let mut index = Groups::default();
            for object in self.typed::<Arc<Object>>().all() {
                index.insert(controller_group(&object), &object);
            }
            RefCell::new(index)
        });
        index.borrow().members(&Key::new(namespace.clone(), uid.clone()))
    }

    /// What an owner may claim: that which it controls, and the orphans in its namespace.
    pub(crate) fn claimable_by(&self, owner: &Meta) -> Vec<K> {
        let mut candidates = self.controlled_by(&owner.key.namespace, &owner.uid);
        candidates.extend(self.controlled_by(&owner.key.namespace, &Str::default()));
        candidates
    }
}
