//! How far the caches of one process have come, as that is the "what it could have seen" of everything that it does.

use std::collections::VecDeque;

use smallvec::SmallVec;
use towtank_apiserver::{Kind, Time};

use crate::trace::{CacheVersion, CacheVersions, EntryId};

#[derive(Default)]
pub(super) struct Caches {
    /// A kubelet has one, and there are thousands of kubelets.
    versions: SmallVec<[CacheVersion; 1]>,
    /// In the same order.
    progress: SmallVec<[Progress; 1]>,
    /// The index of the last to change, which is mostly the next too.
    last_used: usize,
    /// A copy of the versions, if a reconcile has begun since they last changed.
    shared: Option<CacheVersions>,
    /// When the first list came. The process knows nothing of the time before.
    pub(super) since: Option<Time>,
}

#[derive(Default)]
struct Progress {
    has_received: bool,
    /// The lists and events that have reached the process and wait for its informer, which may be paused.
    /// Nearly always that is only the latest.
    latest: Option<(u64, EntryId)>,
    earlier: VecDeque<(u64, EntryId)>,
    /// The one that the informer took in last. A list is taken in object by object.
    current: Option<EntryId>,
    /// A fault is to blame for the cache until it has reached this version.
    caught_up_at: u64,
}

impl Progress {
    /// The oldest that was received with this version. Those before it are let go.
    #[inline]
    fn take(&mut self, version: u64) -> Option<EntryId> {
        if let Some(place) = self.earlier.iter().position(|(received, _)| *received == version) {
            return self.earlier.drain(..=place).next_back().map(|(_, entry)| entry);
        }
        let (_, entry) = self.latest.take_if(|(received, _)| *received == version)?;
        self.earlier.clear();
        Some(entry)
    }
}

impl Caches {
    #[inline]
    fn index_of(&self, kind: Kind) -> Option<usize> {
        let is_of_kind = |cache: &CacheVersion| cache.kind == kind;
        let is_last = self.versions.get(self.last_used).is_some_and(is_of_kind);
        if is_last { Some(self.last_used) } else { self.versions.iter().position(is_of_kind) }
    }

    #[inline]
    fn of(&mut self, kind: Kind) -> (usize, &mut Progress) {
        let index = self.index_of(kind).unwrap_or_else(|| {
            self.shared = None;
            self.versions.push(CacheVersion { kind, version: None, fault: None });
            self.progress.push(Progress::default());
            self.versions.len() - 1
        });
        self.last_used = index;
        (index, &mut self.progress[index])
    }

    pub(super) fn versions(&mut self) -> CacheVersions {
        let copy = || CacheVersions::new(SmallVec::from_slice(&self.versions));
        // To share so little would cost more than to copy it.
        if self.versions.len() <= 2 { copy() } else { self.shared.get_or_insert_with(copy).clone() }
    }

    pub(super) fn current(&self) -> &[CacheVersion] {
        &self.versions
    }

    pub(super) fn has_received(&self, kind: Kind) -> bool {
        self.index_of(kind).is_some_and(|index| self.progress[index].has_received)
    }

    /// The fault that is keeping news from a cache.
    pub(super) fn fault_of(&self, kind: Kind) -> Option<EntryId> {
        self.versions[self.index_of(kind)?].fault
    }

    /// Notes that a list or an event has reached the process.
    pub(super) fn receive(&mut self, kind: Kind, version: u64, entry: EntryId, now: Time) {
        self.since.get_or_insert(now);
        let (_, progress) = self.of(kind);
        progress.has_received = true;
        progress.latest.replace((version, entry)).inspect(|before| progress.earlier.push_back(*before));
    }

    /// Notes that the cache takes in what was received with this version, and returns the entry of that.
    pub(super) fn take_in(&mut self, kind: Kind, version: u64) -> Option<EntryId> {
        let (index, progress) = self.of(kind);
        let Some(entry) = progress.take(version) else { return progress.current };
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
