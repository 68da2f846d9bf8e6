//! What happened in a run, and because of what. It is kept as data, and knows nothing of how it is shown.

mod causes;
mod digest;
mod entry;
mod note;
mod untamed;

use std::collections::VecDeque;

use towtank_apiserver::{Discards, Event, Set, Span, Time};

pub(crate) use self::causes::{CacheVersion, CacheVersions, Causes};
use self::digest::Digest;
pub(crate) use self::digest::DigestOf;
pub(crate) use self::entry::{Entry, EntryId, ExitCause, Happening, RequestHead, RequestType, StepSource};
pub(crate) use self::note::{NoEffect, Note};
pub use self::untamed::Untamed;
use crate::plan::Fault;

/// So many of the last entries are kept in any case. Steps and faults are kept beyond these.
pub(crate) const RECENT: usize = 20_000;
/// Older ones are let go so many at a time.
const BATCH: usize = 32;
/// How many entries there is room for at first.
const SHORT_RUN: usize = 1_000;

/// How much of a trace is kept.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Retention {
    /// For a cluster that nobody will report on, where old entries would only keep old objects in memory.
    Nothing,
    #[default]
    Recent,
    /// Beyond the recent ones, all but what comes round whatever happens. It is for a failure whose cause lies far back.
    Causes,
    Whole,
}

/// How long a fault was in force.
#[derive(Clone)]
pub(crate) struct FaultSpan {
    pub(crate) fault: Fault,
    /// The entry that announced it.
    pub(crate) began: EntryId,
    /// The last entry before it was lifted, if it was.
    pub(crate) ended: Option<EntryId>,
}

/// How much was done.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Stats {
    /// Keys that were taken from a queue.
    pub reconciles: u64,
    /// Requests that changed the store.
    pub writes: u64,
}

impl std::iter::Sum for Stats {
    fn sum<I: Iterator<Item = Stats>>(parts: I) -> Stats {
        parts.fold(Stats::default(), |sum, it| Stats {
            reconciles: sum.reconciles + it.reconciles,
            writes: sum.writes + it.writes,
        })
    }
}

#[derive(Default)]
pub(crate) struct Trace {
    retention: Retention,
    /// What is kept from before `recent`.
    older: Vec<Entry>,
    /// Whether an entry has been let go that might have been a cause.
    has_forgotten: bool,
    recent: VecDeque<Entry>,
    /// The resourceVersion and the entry of each recent write, by which a watch event finds its cause.
    writes: VecDeque<(u64, EntryId)>,
    /// Each recent entry that is part of a reconcile, with that. To look through these reads a fortieth of the memory.
    parts: VecDeque<(EntryId, EntryId)>,
    /// Only if the whole is kept.
    fault_spans: Vec<FaultSpan>,
    discards: Discards,
    recorded: u64,
    digest: Option<Digest>,
    stats: Stats,
    by_controller: Option<Vec<(&'static str, Stats)>>,
}

impl Trace {
    /// To hash every object is a cost that only a run with a report has a use for.
    pub(crate) fn new(retention: Retention, digest: Option<DigestOf>) -> Trace {
        let recent = VecDeque::with_capacity(SHORT_RUN);
        Trace { retention, recent, digest: digest.map(Digest::new), ..Trace::default() }
    }

    /// It is inlined so that an entry is built where it is kept.
    #[inline(always)]
    pub(crate) fn record(&mut self, at: Time, what: Happening, causes: Causes) -> EntryId {
        self.recorded += 1;
        let id = EntryId::new(self.recorded);
        if self.retention != Retention::Nothing {
            self.note(id, at, &what, causes.reconcile);
            self.recent.push_back(Entry { id, at, what, causes });
            if self.recent.len() == self.recent.capacity() && self.retention != Retention::Whole {
                self.make_room();
            }
        }
        id
    }

    /// Gives its event to an entry that has just been recorded without.
    #[inline]
    pub(crate) fn attach(&mut self, id: EntryId, event: Event) {
        if let Some(Entry { what: Happening::Cached { event: place, .. }, .. }) =
            self.recent.iter_mut().rfind(|it| it.id == id)
        {
            *place = Some(event);
        }
    }

    #[inline(always)]
    fn note(&mut self, id: EntryId, at: Time, what: &Happening, reconcile: Option<EntryId>) {
        if let Some(reconcile) = reconcile {
            self.parts.front().inspect(|oldest| Span::of(*oldest).beyond().prefetch());
            self.parts.pop_front_if(|(oldest, _)| id.number() - oldest.number() > RECENT as u64);
            self.parts.push_back((id, reconcile));
        }
        self.digest.iter_mut().for_each(|digest| digest.add(at, what));
        match what {
            Happening::Reconcile { actor, .. } => self.count(actor.controller, |stats| stats.reconciles += 1),
            Happening::Wrote { actor, change, .. } => {
                self.writes.back().inspect(|last| Span::of(*last).beyond().prefetch());
                if self.writes.len() == RECENT {
                    self.writes.pop_front();
                }
                self.writes.push_back((change.object.resource_version, id));
                self.count(actor.controller, |stats| stats.writes += 1);
            }
            _ => {}
        }
    }

    /// Most runs are either short or very long, so it grows only once.
    #[cold]
    fn make_room(&mut self) {
        if self.recent.len() < RECENT + BATCH {
            return self.recent.reserve_exact(RECENT + BATCH - self.recent.len());
        }
        self.recent.range(BATCH..2 * BATCH).for_each(Entry::prefetch_shared_parts);
        self.recent.range(2 * BATCH..3 * BATCH).for_each(|entry| Span::of(entry).prefetch());
        for entry in self.recent.range_mut(..BATCH) {
            if entry.is_milestone() || self.retention == Retention::Causes && !entry.is_routine() {
                self.older.push(entry.clone());
            } else {
                self.has_forgotten = self.has_forgotten || !entry.is_routine();
            }
            // This is the last entry to hold a version.
            if let Happening::Wrote { change, .. } = &mut entry.what {
                change.previous.take().into_iter().for_each(|object| self.discards.add(object));
            }
        }
        self.recent.drain(..BATCH);
    }

    fn count(&mut self, controller: &'static str, add: impl Fn(&mut Stats)) {
        add(&mut self.stats);
        let Some(counts) = &mut self.by_controller else { return };
        let found = counts.iter().rposition(|(name, _)| std::ptr::eq(*name, controller));
        // One name may be at two addresses.
        let index = found.or_else(|| counts.iter().position(|(name, _)| *name == controller)).unwrap_or_else(|| {
            counts.push((controller, Stats::default()));
            counts.len() - 1
        });
        add(&mut counts[index].1);
    }

    pub(crate) fn stats(&self) -> Stats {
        self.stats
    }

    /// Keeps separate counts from now on.
    pub(crate) fn count_by_controller(&mut self) {
        self.by_controller = Some(Vec::new());
    }

    pub(crate) fn by_controller(&self) -> Vec<(&'static str, Stats)> {
        self.by_controller.clone().unwrap_or_default()
    }

    pub(crate) fn begin_fault(&mut self, began: EntryId, fault: &Fault) {
        if self.retention == Retention::Whole {
            self.fault_spans.push(FaultSpan { fault: fault.clone(), began, ended: None });
        }
    }

    pub(crate) fn end_fault(&mut self, began: EntryId) {
        if let Some(span) = self.fault_spans.iter_mut().rfind(|span| span.began == began) {
            span.ended = Some(EntryId::new(self.recorded));
        }
    }

    pub(crate) fn fault_spans(&self) -> &[FaultSpan] {
        &self.fault_spans
    }

    /// How many entries there have been.
    pub(crate) fn len(&self) -> u64 {
        self.recorded
    }

    pub(crate) fn has_forgotten(&self) -> bool {
        self.has_forgotten
    }

    /// Those that are kept, from the oldest on.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.older.iter().chain(&self.recent)
    }

    /// The entries after this one, unless it is so old that they are kept only on request. What goes by this is the
    /// same whether or not anyone has asked for a trace.
    pub(crate) fn after(&self, id: EntryId) -> Option<impl ExactSizeIterator<Item = &Entry> + Clone> {
        let count = (self.recorded - id.number()) as usize;
        (count < RECENT.min(self.recent.len())).then(|| self.recent.range(self.recent.len() - count..))
    }

    /// What has come of a reconcile so far, if [`Trace::after`] has it.
    pub(crate) fn parts_of(&self, reconcile: EntryId) -> impl Iterator<Item = &Entry> {
        let since = self.parts.range(self.parts.partition_point(|(id, _)| *id < reconcile)..);
        since.filter(move |(_, its)| *its == reconcile).filter_map(|(id, _)| self.get(*id))
    }

    pub(crate) fn get(&self, id: EntryId) -> Option<&Entry> {
        match id.number().checked_sub(self.recent.front()?.id.number()) {
            Some(index) => self.recent.get(index as usize),
            None => self.older.binary_search_by_key(&id, |entry| entry.id).ok().map(|index| &self.older[index]),
        }
    }

    /// The entry of the write that made this resourceVersion.
    pub(crate) fn write_of(&self, version: u64) -> Option<EntryId> {
        // Each write takes the next version, so its place can be counted.
        let index = version.checked_sub(self.writes.front()?.0)?;
        self.writes.get(index as usize).filter(|(found, _)| *found == version).map(|(_, id)| *id)
    }

    /// The entries that led to this one, by any number of steps, with the nearest first.
    pub(crate) fn walk_back(&self, from: EntryId) -> impl Iterator<Item = &Entry> {
        let mut found = Set::from_iter([from]);
        let mut next = 0;
        while let Some(id) = found.get_index(next) {
            found.extend(self.get(*id).into_iter().flat_map(|entry| entry.causes.entries()));
            next += 1;
        }
        found.into_iter().skip(1).filter_map(|id| self.get(id))
    }

    /// Every entry, if the whole was kept.
    pub(crate) fn take_all(&mut self) -> Vec<Entry> {
        if self.retention == Retention::Whole { std::mem::take(&mut self.recent).into() } else { Vec::new() }
    }

    /// A hash of every entry so far, kept or not, if one was asked for.
    pub(crate) fn digest(&self) -> Option<u64> {
        self.digest.as_ref().map(Digest::finish)
    }
}
