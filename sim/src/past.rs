//! Questions about a run so far, which the trace and the store answer together.

use std::sync::Arc;

use towtank_apiserver::{Change, EventType, Key, Kind, Object, OwnerReference, Server, Set, Table};

use crate::plan::Actor;
use crate::trace::{Entry, EntryId, Trace};

/// An object by its name, whether or not it exists.
pub(crate) type Subject = (Kind, Key);

/// Owners may form a circle, and no real chain of them is longer.
pub(crate) const MOST_GENERATIONS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Past<'a> {
    pub(crate) trace: &'a Trace,
    pub(crate) server: &'a Server,
}

/// An entry that is a write.
#[derive(Clone, Copy)]
pub(crate) struct Written<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) actor: Actor,
    pub(crate) change: &'a Change,
}

pub(crate) fn subject_of(object: &Object) -> Subject {
    (object.kind, object.key.clone())
}

impl<'a> Written<'a> {
    pub(crate) fn of(entry: &'a Entry) -> Option<Written<'a>> {
        entry.write().map(|(actor, change)| Written { entry, actor, change })
    }

    pub(crate) fn id(self) -> EntryId {
        self.entry.id
    }

    pub(crate) fn object(self) -> &'a Arc<Object> {
        &self.change.object
    }

    pub(crate) fn version(self) -> u64 {
        self.change.object.resource_version
    }

    pub(crate) fn creates(self) -> bool {
        self.change.what == EventType::Added
    }

    /// Whether it is the write with which the object begins to leave.
    pub(crate) fn deletes(self) -> bool {
        self.change.previous.as_ref().is_some_and(|old| !old.is_deleting())
            && self.change.current().is_none_or(|now| now.is_deleting())
    }
}

impl<'a> Past<'a> {
    pub(crate) fn all_writes(self) -> impl DoubleEndedIterator<Item = Written<'a>> + Clone {
        self.trace.entries().filter_map(Written::of)
    }

    pub(crate) fn writes(self, kind: Kind) -> impl DoubleEndedIterator<Item = Written<'a>> + Clone {
        self.all_writes().filter(move |it| it.object().kind == kind)
    }

    pub(crate) fn writes_to(self, (kind, key): &Subject) -> impl DoubleEndedIterator<Item = Written<'a>> + Clone {
        self.writes(*kind).filter(move |it| it.object().key == *key)
    }

    /// The entry at which the reconcile began that another is part of.
    pub(crate) fn reconcile_of(self, entry: &Entry) -> Option<&'a Entry> {
        self.trace.get(entry.causes.reconcile?)
    }

    /// The earlier writes that a reconcile's cache lacked. One that had never been listed counts as lacking none.
    pub(crate) fn missed(self, reconcile: &Entry, kind: Kind) -> impl DoubleEndedIterator<Item = Written<'a>> + Clone {
        let seen = reconcile.causes.version_read(kind).unwrap_or(u64::MAX);
        self.writes(kind).filter(move |it| it.id() < reconcile.id && it.version() > seen)
    }

    /// The object as it is stored, or else as it last was.
    pub(crate) fn latest(self, subject: &Subject) -> Option<&'a Arc<Object>> {
        self.server.peek(subject.0, &subject.1).or_else(|| self.writes_to(subject).next_back().map(Written::object))
    }

    fn owner(self, dependent: &Object, owner: &OwnerReference) -> Option<Subject> {
        let resource = self.server.registry().of_type(&owner.api_version, &owner.kind)?;
        let namespace = if resource.namespaced { dependent.key.namespace.as_str() } else { "" };
        Some((resource.kind, Key::new(namespace, owner.name.clone())))
    }

    /// The object, its controller, the controller of that, and so on.
    pub(crate) fn lineage(self, subject: &Subject) -> impl Iterator<Item = Subject> {
        let controller = move |subject: &Subject| {
            let object = self.latest(subject)?;
            self.owner(object, object.controller()?)
        };
        std::iter::successors(Some(subject.clone()), controller).take(MOST_GENERATIONS)
    }

    /// The objects, with all that have ever depended on them, and all that control them. Siblings are left out.
    pub(crate) fn family(self, subjects: &[Subject]) -> Set<Subject> {
        let mut dependents = Table::<Subject, Vec<Subject>>::default();
        let mut controllers = Table::default();
        let has_new_owners =
            |it: &Written| it.change.previous.as_ref().is_none_or(|old| !it.object().has_owners_of(old));
        let stored = subjects.iter().filter_map(|(kind, key)| self.server.peek(*kind, key));
        for object in self.all_writes().filter(has_new_owners).map(Written::object).chain(stored) {
            let owners = object.owner_references.iter().filter_map(|owner| self.owner(object, owner));
            owners.for_each(|owner| dependents.entry(owner).or_default().push(subject_of(object)));
            controllers.insert(subject_of(object), object.controller().and_then(|owner| self.owner(object, owner)));
        }
        let mut family: Set<_> = subjects.iter().cloned().collect();
        let mut next = 0;
        while let Some(member) = family.get_index(next) {
            family.extend(dependents.swap_remove(member).into_iter().flatten());
            next += 1;
        }
        for subject in subjects {
            let above = std::iter::successors(Some(subject), |it| controllers.get(*it)?.as_ref());
            family.extend(above.take(MOST_GENERATIONS).cloned());
        }
        family
    }
}
