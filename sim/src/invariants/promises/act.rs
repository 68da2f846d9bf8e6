//! One request of a built-in controller, as a rule is shown it.

use std::ops::Deref;
use std::sync::Arc;

use towtank_apiserver::api::Typed;
use towtank_apiserver::{Change, Json, Key, Kind, Object, Subresource, Time, Verb};

use super::view::View;
use crate::plan::Actor;
use crate::trace::{CacheVersion, Entry, Happening, RequestHead, RequestType, Trace};

/// A request that has just been served, and is not in the trace yet.
pub(crate) struct Deed<'a> {
    pub(crate) actor: Actor,
    pub(crate) request_type: RequestType,
    pub(crate) change: &'a Change,
    /// If not, the change only says which object was asked for, and has it as it is.
    pub(crate) is_committed: bool,
    /// The object that the actor is acting for, as its cache showed it.
    pub(crate) owner: Option<&'a Arc<Object>>,
    /// The entry at which its reconcile began, which says how far the caches had come by then.
    pub(crate) reconcile: &'a Entry,
    /// How far they have come by now.
    pub(crate) caches: &'a [CacheVersion],
    /// Since when its process has had caches.
    pub(crate) up_since: Time,
    pub(crate) at: Time,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Create,
    Update,
    Status,
    Delete,
    Bind,
    Scale,
    /// From the server, and not from a cache.
    Read,
    /// A write that changes nothing.
    Repeat,
}

/// It stands for a view of the cluster too.
pub(super) struct Act<'a> {
    pub(super) view: View<'a>,
    pub(super) deed: &'a Deed<'a>,
    pub(super) trace: &'a Trace,
    /// What is being reconciled.
    pub(super) key: &'a Key,
    /// The object as it was, which for a create is as it is.
    pub(super) before: &'a Arc<Object>,
    pub(super) after: &'a Arc<Object>,
    /// When the reconcile began. The controller has read the clock between then and `at`.
    pub(super) began: Time,
    pub(super) at: Time,
}

impl Sort {
    /// In the order in which they are declared.
    pub(super) const ALL: [Sort; 8] =
        [Sort::Create, Sort::Update, Sort::Status, Sort::Delete, Sort::Bind, Sort::Scale, Sort::Read, Sort::Repeat];

    pub(super) fn did(self) -> &'static str {
        match self {
            Sort::Create => "created",
            Sort::Update => "updated",
            Sort::Status => "wrote the status of",
            Sort::Delete => "deleted",
            Sort::Bind => "bound",
            Sort::Scale => "scaled",
            Sort::Read => "asked the server for",
            Sort::Repeat => "sent a write that changes nothing in",
        }
    }
}

impl Deed<'_> {
    pub(super) fn sort(&self) -> Option<Sort> {
        Some(match (self.request_type.verb, self.request_type.subresource) {
            (verb, _) if !verb.is_write() => Sort::Read,
            _ if !self.is_committed => Sort::Repeat,
            (Verb::Create, Subresource::None) => Sort::Create,
            (Verb::Delete, _) => Sort::Delete,
            (_, Subresource::None) => Sort::Update,
            (_, Subresource::Status) => Sort::Status,
            (_, Subresource::Binding) => Sort::Bind,
            (_, Subresource::Scale) => Sort::Scale,
            _ => return None,
        })
    }
}

impl<'a> Deref for Act<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

impl<'a> Act<'a> {
    pub(super) fn owner<K: From<Arc<Object>>>(&self) -> Option<K> {
        self.deed.owner.cloned().map(K::from)
    }

    pub(super) fn written<K: From<Arc<Object>>>(&self) -> K {
        self.after.clone().into()
    }

    /// The object that is written to, as the cache showed it.
    pub(super) fn seen<K: Typed>(&self) -> Option<&'a K> {
        let is_current = self.deed.is_committed && self.before.resource_version <= self.version(K::KIND);
        let current =
            Some(self.before).filter(|it| is_current && it.kind == K::KIND && self.deed.change.previous.is_some());
        current.or_else(|| self.get_any(K::KIND, &self.after.key)).map(K::of)
    }

    /// Before and after.
    pub(super) fn statuses(&self) -> [&'a Json; 2] {
        [self.before, self.after].map(|object| &object.body["status"])
    }

    /// Whether a time that the API keeps in whole seconds is one of this reconcile.
    pub(super) fn is_now(&self, time: Option<Time>) -> bool {
        time.is_some_and(|time| (self.began.whole_seconds()..=self.at).contains(&time))
    }

    /// What has come of the earlier requests of the same reconcile.
    fn earlier(&self) -> impl Iterator<Item = &'a Entry> {
        let id = self.deed.reconcile.id;
        let since = self.meter.or_give_up(self.trace.after(id)).filter(|since| self.meter.allows(since.len() / 8));
        since.map(|_| self.trace.parts_of(id)).into_iter().flatten()
    }

    pub(super) fn earlier_changes(&self) -> impl Iterator<Item = &'a Change> {
        self.earlier().filter_map(Entry::write).map(|(_, change)| change)
    }

    /// Its earlier writes of one sort, each with the object as it was left.
    pub(super) fn earlier_writes(&self, verb: Verb, kind: Kind) -> Vec<&'a Arc<Object>> {
        let written = self.earlier().filter_map(|entry| match &entry.what {
            Happening::Wrote { verb: its, change, .. } if (*its, change.object.kind) == (verb, kind) => Some(change),
            _ => None,
        });
        let mut objects: Vec<_> = written.map(|change| &change.object).collect();
        // To delete with no grace period is two changes.
        objects.dedup_by(|next, last| verb == Verb::Delete && next.uid == last.uid);
        objects
    }

    /// Its earlier requests that were refused or failed, each with the code.
    pub(super) fn failures(&self) -> Vec<(&'a RequestHead, u16)> {
        let failure = |entry: &'a Entry| match &entry.what {
            Happening::Answered { request, code: code @ 400.., .. } | Happening::Failed { request, code, .. } => {
                Some((&**request, *code))
            }
            _ => None,
        };
        self.earlier().filter_map(failure).filter(|(request, _)| request.request_type.kind != Kind::EVENT).collect()
    }

    /// Whether it has read this object from the server, or with no name a list, whatever the answer was.
    pub(super) fn has_read(&self, kind: Kind, name: &str) -> bool {
        self.earlier().any(|entry| {
            matches!(&entry.what, Happening::Answered { request, .. }
                if !request.request_type.verb.is_write() && request.request_type.kind == kind && request.key.name == name)
        })
    }

    /// The keys of the objects that it has asked to delete, whatever came of that.
    pub(super) fn asked_to_delete(&self, kind: Kind) -> Vec<&'a Key> {
        let asked = self.earlier().filter_map(|entry| match &entry.what {
            Happening::Wrote { verb, change, .. } => Some((*verb, change.object.kind, &change.object.key)),
            Happening::Answered { request, .. } | Happening::Failed { request, .. } => {
                Some((request.request_type.verb, request.request_type.kind, &request.key))
            }
            _ => None,
        });
        let mut keys: Vec<_> = asked.filter(|it| (it.0, it.1) == (Verb::Delete, kind)).map(|(.., key)| key).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// The objects, with those that this reconcile has created or updated as it has left them.
    pub(super) fn with_own_writes<K: Typed>(&self, mut objects: Vec<K>) -> Vec<K> {
        for object in self.earlier_changes().filter_map(Change::current).filter(|it| it.kind == K::KIND) {
            objects.retain(|other| other.key != object.key);
            objects.push(object.clone().into());
        }
        objects
    }

    /// Each state that a live read in this reconcile could have found an object in, from the oldest on.
    pub(super) fn lately(&self, kind: Kind, key: &Key) -> Vec<Option<&'a Arc<Object>>> {
        let changes = self.meter.or_give_up(self.history.after_entry(kind, self.deed.reconcile.id.number()));
        let earlier = changes.into_iter().flatten().filter(|change| change.key() == key);
        let mut states: Vec<_> =
            [self.server.peek(kind, key)].into_iter().chain(earlier.map(|it| it.previous_as_of(u64::MAX))).collect();
        states.reverse();
        states
    }
}
