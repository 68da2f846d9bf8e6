//! How far the caches of one process have come, as that is the "what it could have seen" of everything that it does.

use std::collections::VecDeque;

use towtank_apiserver::{Kind, KindTable, Time};

use crate::trace::{CacheVersion, CacheVersions, EntryId};

#[derive(Default)]
pub(super) struct Caches {
    progress: KindTable<Progress>,
    versions: Vec<CacheVersion>,
    /// A copy of those, if a reconcile has begun since they last changed.
    shared: Option<CacheVersions>,
    /// When the first list came. The process knows nothing of the time before.
    pub(super) since: Option<Time>,
}

#[derive(Default)]
struct Progress {
    /// Of its entry among the versions.
    index: usize,
    has_received: bool,
    /// The lists and events that have reached the process and wait for its informer, which may be paused.
    received: VecDeque<(u64, EntryId)>,
    /// The one that the informer took in last. A list is taken in object by object.
    current: Option<EntryId>,
    /// A fault is to blame for the cache until it has reached this version.
    caught_up_at: u64,
}

impl Caches {
    #[inline]
    fn of(&mut self, kind: Kind) -> (usize, &mut Progress) {
        let progress = self.progress.get_or_insert_with(kind, || {
            self.shared = None;
            self.versions.push(CacheVersion { kind, version: None, fault: None });
            Progress { index: self.versions.len() - 1, ..Progress::default() }
        });
        (progress.index, progress)
    }

    pub(super) fn versions(&mut self) -> CacheVersions {
        self.shared.get_or_insert_with(|| self.versions.as_slice().into()).clone()
    }

    pub(super) fn current(&self) -> &[CacheVersion] {
        &self.versions
    }

    pub(super) fn has_received(&self, kind: Kind) -> bool {
        self.progress.get(kind).is_some_and(|progress| progress.has_received)
    }

    /// The fault that is keeping news from a cache.
    pub(super) fn fault_of(&self, kind: Kind) -> Option<EntryId> {
        self.versions[self.progress.get(kind)?.index].fault
    }

    /// Notes that a list or an event has reached the process.
    pub(super) fn receive(&mut self, kind: Kind, version: u64, entry: EntryId, now: Time) {
        self.since.get_or_insert(now);
        let (_, progress) = self.of(kind);
        progress.has_received = true;
        progress.received.push_back((version, entry));
    }

    /// Notes that the cache takes in what was received with this version, and returns the entry of that.
    pub(super) fn take_in(&mut self, kind: Kind, version: u64) -> Option<EntryId> {
        let (index, progress) = self.of(kind);
        let is_it = |(received, _): &(u64, EntryId)| *received == version;
        // Nearly always it is the oldest.
        if !progress.received.front().is_some_and(is_it) {
            let Some(place) = progress.received.iter().position(is_it) else { return progress.current };
            progress.received.drain(..place);
        }
        let (_, entry) = progress.received.pop_front()?;
        progress.current = Some(entry);
        let is_behind = version < progress.caught_up_at;
        self.shared = None;
        let cache = &mut self.versions[index];
        cache.version = Some(version);
        cache.fault = cache.fault.filter(|_| is_behind);
        Some(entry)
    }

    /// Notes that a fault keeps the cache from reaching this version.
    pub(super) fn blame(&mut self, kind: Kind, version: u64, fault: EntryId) {
        let (index, progress) = self.of(kind);
        progress.caught_up_at = progress.caught_up_at.max(version);
        if self.versions[index].fault != Some(fault) {
            self.shared = None;
            self.versions[index].fault = Some(fault);
        }
    }
}
