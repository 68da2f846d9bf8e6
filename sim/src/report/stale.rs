//! What the culprit's caches held when it began to reconcile, against what was stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use towtank_apiserver::{Change, Key, Kind, Object, Set, Time};

use super::story::{concerns, fields};
use crate::cluster::{Actor, ProcessId, World};
use crate::invariants::Violation;
use crate::text::{counted, listing};
use crate::trace::Happening;

pub(super) struct View {
    pub(super) actor: Actor,
    pub(super) key: Key,
    pub(super) at: Time,
    /// The entry of the trace at which the reconcile began.
    pub(super) entry: u64,
    pub(super) caches: Vec<Cache>,
}

pub(super) struct Cache {
    pub(super) kind: Kind,
    /// Such as `3 writes behind`.
    pub(super) state: String,
    pub(super) cached: String,
    /// Left out if it is the same.
    pub(super) stored: Option<String>,
    /// The entries of the writes that it had not had.
    pub(super) missed: Vec<u64>,
}

type Objects = BTreeMap<Key, Arc<Object>>;

pub(super) fn view_behind(
    world: &World,
    violation: &Violation,
    followed: impl Fn(ProcessId) -> Vec<Kind>,
) -> Option<View> {
    let entry = |number: u64| world.trace.recent().rev().find(|entry| entry.number == number);
    let (Happening::Wrote { origin, .. } | Happening::Started { origin, .. }) = &entry(violation.culprit?)?.what else {
        return None;
    };
    // When an operator begins to reconcile is not known, so its caches are shown as they were when it wrote.
    let began = entry(origin.reconcile.or(violation.culprit.filter(|_| origin.actor.process.is_operator()))?)?;
    let (actor, key) = match &began.what {
        Happening::Reconcile { actor, key } => (actor, key),
        Happening::Wrote { origin, change, .. } => (&origin.actor, &change.object.key),
        _ => return None,
    };
    let kinds: Set<Kind> = violation.subjects.iter().map(|(kind, _)| *kind).collect();
    let followed = followed(actor.process);
    let past = Past { world, violation, entry: began.number - 1 };
    let caches: Vec<_> =
        kinds.into_iter().filter(|kind| followed.contains(kind)).map(|kind| past.cache(actor.process, kind)).collect();
    (!caches.is_empty()).then(|| View { actor: *actor, key: key.clone(), at: began.at, entry: began.number, caches })
}

/// The cluster as it was at one entry of the trace, as far as it concerns a violation.
struct Past<'a> {
    world: &'a World,
    violation: &'a Violation,
    entry: u64,
}

impl Past<'_> {
    fn cache(&self, process: ProcessId, kind: Kind) -> Cache {
        let stored = self.undoing(kind, |entry, _| entry > self.entry);
        let Some(version) = self.version_cached(process, kind) else {
            return Cache {
                kind,
                state: "not listed yet".into(),
                cached: "none".into(),
                stored: Some(names(&stored, &stored)),
                missed: Vec::new(),
            };
        };
        let is_unseen = |change: &Change| change.object.resource_version > version;
        let cached = self.undoing(kind, |_, change| is_unseen(change));
        let missed = self.writes(kind).filter(|(entry, change)| *entry <= self.entry && is_unseen(change));
        let missed: Vec<_> =
            missed.filter(|(_, change)| concerns(self.violation, &change.object)).map(|(entry, _)| entry).collect();
        match missed.len() {
            0 => Cache { kind, state: "up to date".into(), cached: names(&cached, &cached), stored: None, missed },
            count => {
                let state = format!("{} behind", counted(count, "write"));
                Cache { kind, state, cached: names(&cached, &cached), stored: Some(names(&stored, &cached)), missed }
            }
        }
    }

    fn version_cached(&self, whose: ProcessId, wanted: Kind) -> Option<u64> {
        let later =
            self.world.trace.recent().filter(|entry| entry.number > self.entry).find_map(|entry| match entry.what {
                Happening::Cached { process, kind, previous, .. } if (process, kind) == (whose, wanted) => {
                    Some(previous)
                }
                _ => None,
            });
        later.unwrap_or_else(|| self.world.cached_by(whose).get(&wanted).copied())
    }

    /// The writes to a kind with their entries, newest first.
    fn writes(&self, kind: Kind) -> impl Iterator<Item = (u64, &Change)> {
        self.world.trace.recent().rev().filter_map(move |entry| match &entry.what {
            Happening::Wrote { change, .. } if change.object.kind == kind => Some((entry.number, change)),
            _ => None,
        })
    }

    /// The objects of a kind as they were before some of the writes.
    fn undoing(&self, kind: Kind, is_undone: impl Fn(u64, &Change) -> bool) -> Objects {
        let mut objects: Objects =
            self.world.server.peek_all(kind, "").map(|it| (it.key.clone(), it.clone())).collect();
        for (_, change) in self.writes(kind).filter(|(entry, change)| is_undone(*entry, change)) {
            match &change.previous {
                Some(previous) => objects.insert(previous.key.clone(), previous.clone()),
                None => objects.remove(&change.object.key),
            };
        }
        objects.retain(|_, object| concerns(self.violation, object));
        objects
    }
}

/// The names of the objects, each with how it differs from its counterpart.
fn names(objects: &Objects, counterparts: &Objects) -> String {
    let told = objects.iter().map(|(key, object)| match counterparts.get(key) {
        Some(other) if other.uid != object.uid => format!("{key} (a new one)"),
        Some(other) if other != object => format!("{key} ({})", fields(other, object)),
        _ => key.to_string(),
    });
    if objects.is_empty() { "none".into() } else { listing(told) }
}
