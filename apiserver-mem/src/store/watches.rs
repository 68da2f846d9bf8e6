//! The open watches, and which of them a change reaches.

use super::{Change, at_version};
use crate::{Event, EventType, FieldSelector, Kind, Object, Query, Selector, Str, Table, WatchId};

const NODE_NAME: &str = "spec.nodeName";

/// The objects that a list or a watch is about.
pub(crate) struct Filter {
    pub(crate) kind: Kind,
    pub(crate) namespace: Str,
    pub(crate) labels: Selector,
    pub(crate) fields: FieldSelector,
}

impl Filter {
    pub(crate) fn new(kind: Kind, namespace: Str, query: &Query) -> Filter {
        Filter { kind, namespace, labels: query.labels.clone(), fields: query.fields.clone() }
    }

    pub(super) fn matches(&self, object: &Object) -> bool {
        (self.namespace.is_empty() || self.namespace == object.key.namespace)
            && self.labels.matches(&object.labels)
            && self.fields.matches(object)
    }

    /// To a watch, an object that starts to match is added, and one that stops is deleted as it last matched.
    pub(super) fn event(&self, change: &Change) -> Option<Event> {
        let matched = change.previous.as_ref().filter(|previous| self.matches(previous));
        let (what, object) = match (matched, change.current().is_some_and(|current| self.matches(current))) {
            (None, false) => return None,
            (None, true) => (EventType::Added, change.object.clone()),
            (Some(_), true) => (EventType::Modified, change.object.clone()),
            (Some(_), false) if change.what == EventType::Deleted => (EventType::Deleted, change.object.clone()),
            (Some(previous), false) => (EventType::Deleted, at_version(previous, change.object.resource_version)),
        };
        Some(Event { what, object })
    }
}

struct Watch {
    id: WatchId,
    filter: Filter,
    /// Changes up to this version are not for it, even if they are yet to come.
    after: u64,
    wants_bookmarks: bool,
}

/// A kind, and the node that a watch is limited to. A pod's write then costs the same with 5,000 kubelets as with 3.
type Scope = (Kind, Option<Str>);

/// The open watches, and the events that the host has yet to take from them.
#[derive(Default)]
pub(crate) struct Watches {
    opened: u64,
    by_scope: Table<Scope, Vec<Watch>>,
    scope_of: Table<WatchId, Scope>,
    pub(crate) events: Vec<(WatchId, Event)>,
}

impl Watches {
    /// The backlog is queued first, so that no later change overtakes it.
    pub(super) fn open(&mut self, filter: Filter, after: u64, wants_bookmarks: bool, backlog: Vec<Event>) -> WatchId {
        self.opened += 1;
        let id = WatchId(self.opened);
        self.events.extend(backlog.into_iter().map(|event| (id, event)));
        let scope = (filter.kind, filter.fields.required(NODE_NAME).filter(|_| filter.kind == Kind::POD).cloned());
        self.by_scope.entry(scope.clone()).or_default().push(Watch { id, filter, after, wants_bookmarks });
        self.scope_of.insert(id, scope);
        id
    }

    pub(crate) fn close(&mut self, id: WatchId) {
        let Some(scope) = self.scope_of.swap_remove(&id) else { return };
        let watches = &mut self.by_scope[&scope];
        watches.retain(|watch| watch.id != id);
        if watches.is_empty() {
            self.by_scope.swap_remove(&scope);
        }
    }

    /// A watch that starts in the future gets none until then, or its client would be set back.
    pub(crate) fn bookmark(&self, id: WatchId, version: u64) -> Option<Event> {
        let watch = self.by_scope.get(self.scope_of.get(&id)?)?.iter().find(|watch| watch.id == id)?;
        (watch.wants_bookmarks && watch.after <= version).then(|| Event::bookmark(watch.filter.kind, version, false))
    }

    /// Queues the event that each watch makes of a change.
    pub(super) fn notify(&mut self, change: &Change) {
        self.notify_scope(None, change);
        if change.object.kind == Kind::POD {
            let node = change.object.body.at(NODE_NAME);
            // The watch on the node that a pod had, which is none until it is bound, must see it leave.
            let former = change.previous.as_ref().map(|pod| pod.body.at(NODE_NAME)).filter(|former| *former != node);
            for node in former.into_iter().chain([node]) {
                self.notify_scope(Some(node.to_str()), change);
            }
        }
    }

    fn notify_scope(&mut self, node: Option<Str>, change: &Change) {
        let watches = self.by_scope.get(&(change.object.kind, node)).into_iter().flatten();
        let due = watches.filter(|watch| watch.after < change.object.resource_version);
        self.events.extend(due.filter_map(|watch| Some((watch.id, watch.filter.event(change)?))));
    }
}
