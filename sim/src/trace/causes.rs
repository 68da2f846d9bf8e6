//! How an entry of the trace points at the entries that led to it.
//!
//! A write points at its reconcile, the reconcile at the event that woke it, and the event at an earlier write. The
//! chain ends at a step, or at the start of a process. Faults hang off it wherever they touched something.

use std::sync::Arc;

use smallvec::SmallVec;
use towtank_apiserver::{Kind, Set};

use super::EntryId;

#[derive(Clone, Debug, Default)]
pub(crate) struct Causes {
    /// The reconcile that it is part of.
    pub(crate) reconcile: Option<EntryId>,
    /// What set it off, beside that:
    ///
    /// - for a reconcile, the event, list or earlier reconcile that put its key in the queue;
    /// - for an event, the write that it tells of, and for a list, the request;
    /// - for a request, the step, the call-out, or an earlier request of the same task that a fault spoilt;
    /// - for a guest's request, as its reconciles are hidden, the last list, event or spoilt reply that it was sent;
    /// - for a fault, the step or the request that it waited for, or for its end, its beginning.
    pub(crate) trigger: Option<EntryId>,
    /// The fault that failed it, held it up, or had it answered from old data.
    pub(crate) fault: Option<EntryId>,
    /// For a reconcile, and for a guest's request: how far each cache of the process had come.
    pub(crate) read: Option<CacheVersions>,
}

/// Shared by all the reconciles that begin before the next event. It is one word, so that an entry is two lines of the
/// processor's cache.
pub(crate) type CacheVersions = Arc<SmallVec<[CacheVersion; 2]>>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct CacheVersion {
    pub(crate) kind: Kind,
    /// The resourceVersion of the last list or event that it has taken in, if there has been one.
    pub(crate) version: Option<u64>,
    /// The fault that is keeping news from it. What was never delivered has no entry, so this is the only link.
    pub(crate) fault: Option<EntryId>,
}

impl Causes {
    pub(crate) fn triggered_by(trigger: Option<EntryId>) -> Causes {
        Causes { trigger, ..Causes::default() }
    }

    /// Each entry that this points at, once.
    pub(crate) fn entries(&self) -> Set<EntryId> {
        let behind = self.caches().iter().map(|cache| cache.fault);
        [self.reconcile, self.trigger, self.fault].into_iter().chain(behind).flatten().collect()
    }

    pub(crate) fn caches(&self) -> &[CacheVersion] {
        self.read.as_ref().map_or(&[], |read| read)
    }

    /// The resourceVersion that a cache had reached, unless it had yet to be listed.
    pub(crate) fn version_read(&self, kind: Kind) -> Option<u64> {
        self.caches().iter().find(|cache| cache.kind == kind)?.version
    }
}
