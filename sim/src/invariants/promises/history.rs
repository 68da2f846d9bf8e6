//! The recent changes to the store, from which an earlier state of any kind can be worked out.

use std::collections::VecDeque;
use std::sync::Arc;

use towtank_apiserver::{Change, Discards, Groups, Key, Kind, KindTable, Object, Span, Str};

use super::pod_index::PodIndex;

/// For each kind. A cache that is further behind cannot be judged.
const MOST_CHANGES: usize = 4_000;
/// The kinds that are looked up by their controller.
const DEPENDENTS: [Kind; 4] = [Kind::POD, Kind::REPLICA_SET, Kind::CONTROLLER_REVISION, Kind::JOB];

#[derive(Default)]
pub(super) struct History {
    logs: KindTable<Log>,
    pub(super) pods: PodIndex,
    discards: Discards,
}

#[derive(Default)]
struct Log {
    changes: VecDeque<Past>,
    /// Of the last change that was let go.
    forgotten: Place,
    /// The names of the stored objects by their [`group`].
    groups: Groups<Str, Str>,
}

/// When a change was made.
#[derive(Clone, Copy, Default)]
struct Place {
    version: u64,
    /// How many entries the trace had before it.
    entries: u64,
}

/// One change, with what it takes to undo it.
pub(super) struct Past {
    place: Place,
    /// As it was before, or for a creation as it was made.
    object: Arc<Object>,
    /// Its version before, which is kept here as the object has left the processor's caches when that is asked for.
    replaced: Option<u64>,
}

impl Past {
    pub(super) fn version(&self) -> u64 {
        self.place.version
    }

    pub(super) fn key(&self) -> &Key {
        &self.object.key
    }

    /// What it has replaced, if that was there by this version.
    pub(super) fn previous_as_of(&self, version: u64) -> Option<&Arc<Object>> {
        self.replaced.filter(|replaced| *replaced <= version).map(|_| &self.object)
    }
}

/// The UID of an object's controller, or for an orphan its namespace.
fn group(object: &Object) -> &Str {
    object.controller().map_or(&object.key.namespace, |owner| &owner.uid)
}

impl History {
    pub(super) fn add(&mut self, change: &Change, entries: u64) {
        let Change { object, previous, .. } = change;
        if object.kind == Kind::POD {
            self.pods.add(change);
        }
        let log = self.logs.get_or_default(object.kind);
        let stays = change.current().is_some() && previous.as_ref().is_some_and(|old| object.has_owners_of(old));
        if !stays && DEPENDENTS.contains(&object.kind) {
            previous.iter().for_each(|old| log.groups.remove(group(old), &old.key.name));
            change.current().into_iter().for_each(|new| log.groups.insert(group(new), new.key.name.clone()));
        }
        if log.changes.len() == MOST_CHANGES
            && let Some(oldest) = log.changes.pop_front()
        {
            log.changes.front().inspect(|next| Span::of(*next).beyond().prefetch());
            log.forgotten = oldest.place;
            self.discards.add(oldest.object);
        }
        log.changes.back().inspect(|last| Span::of(*last).beyond().prefetch());
        log.changes.push_back(Past {
            place: Place { version: object.resource_version, entries },
            object: previous.as_ref().unwrap_or(object).clone(),
            replaced: previous.as_ref().map(|old| old.resource_version),
        });
    }

    /// The changes after a version, the newest first, unless some have been let go.
    pub(super) fn after_version(&self, kind: Kind, version: u64) -> Option<impl Iterator<Item = &Past>> {
        let log = self.logs.get(kind);
        let changes = log.into_iter().flat_map(|log| log.changes.iter().rev());
        (log.is_none_or(|log| log.forgotten.version <= version))
            .then(|| changes.take_while(move |it| it.place.version > version))
    }

    /// The same for those after an entry of the trace.
    pub(super) fn after_entry(&self, kind: Kind, entry: u64) -> Option<impl Iterator<Item = &Past>> {
        let log = self.logs.get(kind);
        let changes = log.into_iter().flat_map(|log| log.changes.iter().rev());
        (log.is_none_or(|log| log.forgotten.entries < entry))
            .then(|| changes.take_while(move |it| it.place.entries >= entry))
    }

    /// A version at which the kind was as the cluster began.
    pub(super) fn before_first_change(&self, kind: Kind) -> u64 {
        let first = self.logs.get(kind).and_then(|log| log.changes.front());
        first.map_or(u64::MAX, |it| it.place.version - 1)
    }

    /// The names of the stored objects whose controller has this UID, or of the orphans of this namespace.
    pub(super) fn names_in(&self, kind: Kind, group: &Str) -> impl Iterator<Item = &Str> {
        self.logs.get(kind).map(|log| log.groups.members(group)).into_iter().flatten()
    }
}
