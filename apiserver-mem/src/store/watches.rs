//! The open watches, and which of them a change reaches.

use smallvec::SmallVec;

use super::{Change, at_version};
use crate::{
    Event, EventType, FieldSelector, Kind, KindTable, Object, Query, QuickTable, Selector, Str, Table, WatchId,
};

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
            && (self.labels.is_empty() || self.labels.matches(&object.labels))
            && self.fields.matches(object)
    }

    /// To a watch, an object that starts to match is added, and one that stops is deleted as it last matched.
    /// The flags are whether the object was, and is, on the node that the watch is limited to.
    #[inline]
    pub(super) fn event(&self, change: &Change, [was_in_scope, is_in_scope]: [bool; 2]) -> Option<Event> {
        let matched = change.previous.as_ref().filter(|previous| was_in_scope && self.matches(previous));
        let (what, object) = match (matched, change.current().is_some_and(|it| is_in_scope && self.matches(it))) {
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
    /// Without what its scope says.
    filter: Filter,
    /// Changes up to this version are not for it, even if they are yet to come.
    after: u64,
    wants_bookmarks: bool,
}

/// A kind, and the node that a watch is limited to. A pod's write then costs the same with 5,000 kubelets as with 3.
type Scope = (Kind, Option<Str>);

/// A node mostly has one.
type InScope = SmallVec<[Watch; 1]>;

/// The open watches, and the events that the host has yet to take from them.
#[derive(Default)]
pub(crate) struct Watches {
    opened: u64,
    by_kind: KindTable<InScope>,
    by_node: QuickTable<Str, InScope>,
    scope_of: Table<WatchId, Scope>,
    pub(crate) events: Vec<(WatchId, Event)>,
}

impl Watches {
    /// The backlog is queued first, so that no later change overtakes it.
    pub(super) fn open(
        &mut self,
        mut filter: Filter,
        after: u64,
        wants_bookmarks: bool,
        backlog: Vec<Event>,
    ) -> WatchId {
        self.opened += 1;
        let id = WatchId(self.opened);
        self.events.extend(backlog.into_iter().map(|event| (id, event)));
        let scope = (filter.kind, (filter.kind == Kind::POD).then(|| filter.fields.take_required(NODE_NAME)).flatten());
        self.in_scope(&scope).push(Watch { id, filter, after, wants_bookmarks });
        self.scope_of.insert(id, scope);
        id
    }

    fn in_scope(&mut self, scope: &Scope) -> &mut InScope {
        match scope {
            (_, Some(node)) => self.by_node.get_or_default(node),
            (kind, None) => self.by_kind.get_or_default(*kind),
        }
    }

    pub(crate) fn close(&mut self, id: WatchId) {
        let Some(scope) = self.scope_of.swap_remove(&id) else { return };
        let watches = self.in_scope(&scope);
        watches.retain(|watch| watch.id != id);
        if let (true, (_, Some(node))) = (watches.is_empty(), scope) {
            self.by_node.swap_remove(&node);
        }
    }

    /// A watch that starts in the future gets none until then, or its client would be set back.
    pub(crate) fn bookmark(&self, id: WatchId, version: u64) -> Option<Event> {
        let (kind, node) = self.scope_of.get(&id)?;
        let watches = node.as_ref().map_or_else(|| self.by_kind.get(*kind), |node| self.by_node.get(node))?;
        let watch = watches.iter().find(|watch| watch.id == id)?;
        (watch.wants_bookmarks && watch.after <= version).then(|| Event::bookmark(*kind, version, false))
    }

    /// Queues the event that each watch makes of a change.
    pub(super) fn notify(&mut self, change: &Change) {
        let mut notify = |watches: Option<&InScope>, in_scope| {
            for watch in watches.into_iter().flatten().filter(|watch| watch.after < change.object.resource_version) {
                self.events.extend(watch.filter.event(change, in_scope).map(|event| (watch.id, event)));
            }
        };
        notify(self.by_kind.get(change.object.kind), [true; 2]);
        if change.object.kind == Kind::POD {
            let node = node_of(&change.object);
            // The watch on the node that a pod had, which is none until it is bound, must see it leave.
            let former = change.previous.as_deref().map(node_of).filter(|former| *former != node);
            former.inspect(|former| notify(self.by_node.get(*former), [true, false]));
            notify(self.by_node.get(node), [former.is_none(), true]);
        }
    }
}

fn node_of(pod: &Object) -> &Str {
    pod.body["spec"]["nodeName"].text()
}
