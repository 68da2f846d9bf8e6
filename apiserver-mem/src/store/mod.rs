//! The objects, their recent history, and who is watching.

mod pages;
mod watches;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use watches::{Filter, Watches};

use crate::{
    Discards, Event, EventType, Key, Kind, KindTable, Object, Query, QuickTable, Reason, Result, Span, Status, Str,
    Table, WatchId,
};

/// How many changes of each kind are kept for watches to resume from.
pub(crate) const HISTORY: usize = 2_000;
/// Fewer are kept if clients sent more than this for them.
const HISTORY_BYTES: usize = 16 << 20;

/// One committed write.
#[derive(Clone, Debug)]
pub struct Change {
    pub what: EventType,
    /// As written. For a removal, as it last was, with the resourceVersion of the removal.
    pub object: Arc<Object>,
    pub previous: Option<Arc<Object>>,
}

impl Change {
    /// What is stored after this change.
    pub fn current(&self) -> Option<&Arc<Object>> {
        (self.what != EventType::Deleted).then_some(&self.object)
    }
}

/// A change in the history.
struct Past {
    change: Change,
    /// That of its object, which has left the processor's caches by the time that this is asked for.
    version: u64,
    /// The size of the body that made it.
    bytes: usize,
}

/// The objects of one kind, and their recent changes.
#[derive(Default)]
struct Collection {
    namespaces: QuickTable<Str, QuickTable<Str, Arc<Object>>>,
    count: usize,
    history: VecDeque<Past>,
    history_bytes: usize,
    /// The newest resourceVersion that has dropped out of the history.
    forgotten: u64,
}

/// What etcd and the watch cache are to Kubernetes. One counter gives the versions of all kinds.
pub(crate) struct Store {
    resource_version: u64,
    history_limit: usize,
    collections: KindTable<Collection>,
    /// Of the list that was last asked for a later page.
    being_paged: Option<pages::Snapshot>,
    discards: Discards,
    pub(crate) watches: Watches,
    pub(crate) changes: Vec<Change>,
}

impl Store {
    pub(crate) fn new(history_limit: usize) -> Store {
        Store {
            resource_version: 1,
            history_limit,
            collections: KindTable::default(),
            being_paged: None,
            discards: Discards::default(),
            watches: Watches::default(),
            changes: Vec::new(),
        }
    }

    pub(crate) fn resource_version(&self) -> u64 {
        self.resource_version
    }

    /// The kinds that have ever had an object, in that order.
    pub(crate) fn kinds(&self) -> impl ExactSizeIterator<Item = Kind> {
        self.collections.kinds()
    }

    #[inline]
    pub(crate) fn has_had(&self, kind: Kind) -> bool {
        self.collections.get(kind).is_some()
    }

    pub(crate) fn count(&self, kind: Kind) -> usize {
        self.collections.get(kind).map_or(0, |collection| collection.count)
    }

    /// The version of the last change to any object of a kind, or 0.
    pub(crate) fn last_change(&self, kind: Kind) -> u64 {
        let Some(Collection { history, forgotten, .. }) = self.collections.get(kind) else { return 0 };
        history.back().map_or(*forgotten, |past| past.version)
    }

    #[inline]
    pub(crate) fn get(&self, kind: Kind, key: &Key) -> Option<&Arc<Object>> {
        self.get_in(kind, &key.namespace, &key.name)
    }

    #[inline]
    pub(crate) fn get_in(&self, kind: Kind, namespace: &Str, name: &Str) -> Option<&Arc<Object>> {
        self.collections.get(kind)?.namespaces.get(namespace)?.get(name)
    }

    /// For an object that is about to be created.
    #[inline]
    pub(crate) fn prefetch(&self, kind: Kind, key: &Key) {
        let names = self.collections.get(kind).and_then(|collection| collection.namespaces.get(&key.namespace));
        names.inspect(|names| names.prefetch(&key.name));
    }

    #[inline]
    pub(crate) fn get_cluster(&self, kind: Kind, name: &str) -> Option<&Arc<Object>> {
        self.collections
            .get(kind)?
            .namespaces
            .entries()
            .first()
            .filter(|(namespace, _)| namespace.is_empty())?
            .1
            .get(name)
    }

    /// The objects in one namespace, or in all if it is empty, in no useful order.
    pub(crate) fn scan(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        let namespaces = self.collections.get(kind).and_then(|collection| match namespace {
            "" => Some(collection.namespaces.entries()),
            _ => collection.namespaces.position(namespace).map(|at| &collection.namespaces.entries()[at..=at]),
        });
        namespaces.into_iter().flatten().flat_map(|(_, objects)| objects.values())
    }

    /// The objects of one namespace.
    #[inline]
    pub(crate) fn in_name_order(&self, kind: Kind, namespace: &Str) -> Vec<Arc<Object>> {
        let Some(objects) = self.collections.get(kind).and_then(|it| it.namespaces.get(namespace)) else {
            return Vec::new();
        };
        let mut objects: Vec<_> = objects.values().cloned().collect();
        objects.sort_by(|left, right| left.key.name.cmp(&right.key.name));
        objects
    }

    /// The objects that match, in etcd's order.
    pub(crate) fn list(&self, filter: &Filter) -> Vec<Arc<Object>> {
        // Every informer starts with a list, and most kinds have never had an object.
        if self.collections.get(filter.kind).is_none() {
            return Vec::new();
        }
        sorted(self.scan(filter.kind, &filter.namespace), filter)
    }

    /// As [`Store::list`] was at an earlier version.
    pub(crate) fn list_at(&self, filter: &Filter, version: u64) -> Result<Vec<Arc<Object>>> {
        let since = self.changes_after(filter.kind, version)?;
        // Of several changes to one object, the earliest knows what it was.
        let undone: Table<_, _> = since.rev().map(|change| (&change.object.key, change.previous.as_ref())).collect();
        let unchanged = self.scan(filter.kind, &filter.namespace).filter(|object| !undone.contains_key(&object.key));
        Ok(sorted(unchanged.chain(undone.values().copied().flatten()), filter))
    }

    /// Stores an object under the next version. `body_bytes` is what it counts for in the history.
    pub(crate) fn put(&mut self, mut object: Box<Object>, body_bytes: usize) -> Arc<Object> {
        self.resource_version += 1;
        object.resource_version = self.resource_version;
        let object: Arc<Object> = object.into();
        let Key { namespace, name } = &object.key;
        let namespaces = &mut self.collections.get_or_default(object.kind).namespaces;
        let previous = namespaces.get_or_default(namespace).insert(name, object.clone());
        let what = if previous.is_some() { EventType::Modified } else { EventType::Added };
        self.record(Change { what, object: object.clone(), previous }, body_bytes);
        object
    }

    /// A removal takes a version too, so that a watch can resume after it.
    pub(crate) fn remove(&mut self, stored: &Arc<Object>) -> Arc<Object> {
        let namespaces = &mut self.collections.get_or_default(stored.kind).namespaces;
        if let Some(namespace) = namespaces.get_mut(&stored.key.namespace) {
            namespace.swap_remove(&stored.key.name);
            if namespace.is_empty() {
                namespaces.swap_remove(&stored.key.namespace);
            }
        }
        self.resource_version += 1;
        let object = at_version(stored, self.resource_version);
        self.record(Change { what: EventType::Deleted, object: object.clone(), previous: Some(stored.clone()) }, 0);
        object
    }

    /// Tells the watches and the host of a change, and keeps it for watches that resume.
    fn record(&mut self, change: Change, body_bytes: usize) {
        self.watches.notify(&change);
        let collection = self.collections.get_or_default(change.object.kind);
        collection.count += usize::from(change.current().is_some());
        collection.count -= usize::from(change.previous.is_some());
        collection.history.push_back(Past {
            change: change.clone(),
            version: self.resource_version,
            bytes: body_bytes,
        });
        collection.history_bytes += body_bytes;
        while (collection.history.len() > self.history_limit || collection.history_bytes > HISTORY_BYTES)
            && let Some(oldest) = collection.history.pop_front()
        {
            collection.history.front().inspect(|next| Span::of(*next).beyond().prefetch());
            collection.forgotten = oldest.version;
            collection.history_bytes -= oldest.bytes;
            // What a client sent may be large, and so must not wait beyond the limit.
            if oldest.bytes == 0 {
                let Change { object, previous, .. } = oldest.change;
                previous.into_iter().chain([object]).for_each(|object| self.discards.add(object));
            }
        }
        self.changes.push(change);
    }

    /// Opens a watch on what happens after the query's version, or on the current state and what follows.
    pub(crate) fn watch(&mut self, filter: Filter, query: &Query) -> Result<WatchId> {
        let from = query.resource_version.filter(|version| *version != 0 && query.initial_events != Some(true));
        let mut backlog: Vec<Event> = match from {
            Some(from) => {
                self.changes_after(filter.kind, from)?.filter_map(|change| filter.event(change, [true; 2])).collect()
            }
            None if query.initial_events == Some(false) => Vec::new(),
            None => self.list(&filter).into_iter().map(|object| Event { what: EventType::Added, object }).collect(),
        };
        if query.initial_events == Some(true) && query.bookmarks {
            backlog.push(Event::bookmark(filter.kind, self.resource_version, true));
        }
        Ok(self.watches.open(filter, from.unwrap_or(0), query.bookmarks, backlog))
    }

    /// Fails if some of them are forgotten, which is what makes a client list again.
    fn changes_after(&self, kind: Kind, version: u64) -> Result<impl DoubleEndedIterator<Item = &Change>> {
        let collection = self.collections.get(kind);
        if let Some(Collection { forgotten, .. }) = collection.filter(|collection| version < collection.forgotten) {
            return Err(Status::new(Reason::Expired, format!("too old resource version: {version} ({forgotten})")));
        }
        Ok(collection.into_iter().flat_map(move |Collection { history, .. }| {
            let first = history.partition_point(|past| past.version <= version);
            history.range(first..).map(|past| &past.change)
        }))
    }
}

fn sorted<'a>(objects: impl Iterator<Item = &'a Arc<Object>>, filter: &Filter) -> Vec<Arc<Object>> {
    let mut items: Vec<_> = objects.filter(|object| filter.matches(object)).cloned().collect();
    items.sort_unstable_by(|left, right| storage_order(&left.key, &right.key));
    items
}

/// etcd orders by `namespace/name`, which puts `a-b/x` before `a/x`.
fn storage_order(left: &Key, right: &Key) -> std::cmp::Ordering {
    if left.namespace == right.namespace {
        return left.name.cmp(&right.name);
    }
    left.namespace.bytes().chain([b'/']).cmp(right.namespace.bytes().chain([b'/']))
}

fn at_version(object: &Object, resource_version: u64) -> Arc<Object> {
    let mut object = object.clone();
    object.resource_version = resource_version;
    Arc::new(object)
}
