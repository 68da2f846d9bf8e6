//! What the culprit's caches held when it began to reconcile, against what was stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use towtank_apiserver::{Change, Key, Kind, Object, Set, Time};

use super::story::{Concern, fields};
use crate::cluster::{Cluster, World};
use crate::invariants::Violation;
use crate::plan::Actor;
use crate::text::{counted, listing};
use crate::trace::{Entry, EntryId, Happening};

pub(super) struct StaleView {
    pub(super) actor: Actor,
    pub(super) key: Key,
    pub(super) at: Time,
    /// The entry of the trace at which the reconcile began.
    pub(super) entry: EntryId,
    pub(super) caches: Vec<CacheView>,
}

pub(super) struct CacheView {
    pub(super) kind: Kind,
    /// Such as `3 writes behind`.
    pub(super) state: String,
    pub(super) cached: String,
    /// Left out if it is the same.
    pub(super) stored: Option<String>,
    /// The entries of the writes that it had not had.
    pub(super) missed: Vec<EntryId>,
}

type Objects = BTreeMap<Key, Arc<Object>>;

pub(super) fn view_behind(cluster: &Cluster, violation: &Violation) -> Option<StaleView> {
    let began = moment_of_reading(&cluster.world(), violation)?;
    let (actor, key) = match &began.what {
        Happening::Reconcile { actor, key } => (*actor, key),
        Happening::Wrote { actor, change, .. } => (*actor, &change.object.key),
        _ => return None,
    };
    let violation = &Concern::of(violation);
    let followed = cluster.kinds_followed_by(actor.process);
    let world = cluster.world();
    // A cache that a fault has kept behind is shown too, if it lacks anything that concerns the violation.
    let is_lacking = |kind| world.past().missed(&began, kind).any(|it| violation.concerns(it.object()));
    let held = began.causes.caches().iter().filter(|it| it.fault.is_some() && is_lacking(it.kind)).map(|it| it.kind);
    let kinds = violation.subjects.iter().map(|(kind, _)| *kind).chain(held);
    let kinds: Set<Kind> = kinds.filter(|it| followed.contains(it)).collect();
    let moment = Moment { world: &world, violation, entry: began.id };
    let caches: Vec<_> = kinds.into_iter().map(|kind| moment.cache(kind, began.causes.version_read(kind))).collect();
    (!caches.is_empty()).then(|| StaleView { actor, key: key.clone(), at: began.at, entry: began.id, caches })
}

/// The entry that says what the culprit had read: its reconcile, or as an operator's are hidden, its write.
fn moment_of_reading(world: &World, violation: &Violation) -> Option<Entry> {
    let culprit = world.trace().get(violation.culprit?)?;
    match culprit.causes.reconcile {
        Some(reconcile) => world.trace().get(reconcile).cloned(),
        None => culprit.write().filter(|(actor, _)| actor.process.is_operator()).map(|_| culprit.clone()),
    }
}

/// The cluster as it was just before one entry of the trace, as far as it concerns a violation.
struct Moment<'a> {
    world: &'a World,
    violation: &'a Concern<'a>,
    entry: EntryId,
}

impl Moment<'_> {
    /// `version` is how far the cache had come, if it had been listed.
    fn cache(&self, kind: Kind, version: Option<u64>) -> CacheView {
        let stored = self.undoing(kind, |entry, _| entry >= self.entry);
        let Some(version) = version else {
            return CacheView {
                kind,
                state: "not listed yet".into(),
                cached: "none".into(),
                stored: Some(self.names(&stored, &stored)),
                missed: Vec::new(),
            };
        };
        let is_unseen = |change: &Change| change.object.resource_version > version;
        let cached = self.undoing(kind, |_, change| is_unseen(change));
        let missed = self.writes(kind).filter(|(entry, change)| *entry < self.entry && is_unseen(change));
        let missed: Vec<_> =
            missed.filter(|(_, change)| self.violation.concerns(&change.object)).map(|(entry, _)| entry).collect();
        match missed.len() {
            0 => CacheView {
                kind,
                state: "up to date".into(),
                cached: self.names(&cached, &cached),
                stored: None,
                missed,
            },
            count => {
                let state = format!("{} behind", counted(count, "write"));
                CacheView {
                    kind,
                    state,
                    cached: self.names(&cached, &cached),
                    stored: Some(self.names(&stored, &cached)),
                    missed,
                }
            }
        }
    }

    /// The writes to a kind with their entries, newest first.
    fn writes(&self, kind: Kind) -> impl Iterator<Item = (EntryId, &Change)> {
        self.world.trace().entries().rev().filter_map(move |entry| match &entry.what {
            Happening::Wrote { change, .. } if change.object.kind == kind => Some((entry.id, change)),
            _ => None,
        })
    }

    /// The objects of a kind as they were before some of the writes.
    fn undoing(&self, kind: Kind, is_undone: impl Fn(EntryId, &Change) -> bool) -> Objects {
        let mut objects: Objects =
            self.world.server().peek_all(kind, "").map(|it| (it.key.clone(), it.clone())).collect();
        for (_, change) in self.writes(kind).filter(|(entry, change)| is_undone(*entry, change)) {
            match &change.previous {
                Some(previous) => objects.insert(previous.key.clone(), previous.clone()),
                None => objects.remove(&change.object.key),
            };
        }
        objects.retain(|_, object| self.violation.concerns(object));
        objects
    }

    /// The names of the objects, each with how it differs from its counterpart.
    fn names(&self, objects: &Objects, counterparts: &Objects) -> String {
        let told = objects.iter().map(|(key, object)| match counterparts.get(key) {
            Some(other) if other.uid != object.uid => format!("{key} (a new one)"),
            Some(other) if other != object => format!("{key} ({})", fields(other, object, self.violation)),
            _ => key.to_string(),
        });
        if objects.is_empty() { "none".into() } else { listing(told) }
    }
}
