//! The record of a run. It is kept as data, and formatted only when it is shown.

pub(crate) mod difference;
mod lines;

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use towtank_apiserver::{Change, Event, Key, Kind, Request, Str, Subresource, Table, Time, Verb};

use crate::cluster::{Actor, Fault, Origin, ProcessId};

/// How many entries are kept, unless all are. Steps and faults are kept beyond these.
const RECENT: usize = 20_000;

/// A request, without its body.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Call {
    pub(crate) origin: Origin,
    pub(crate) verb: Verb,
    pub(crate) kind: Kind,
    pub(crate) key: Key,
    pub(crate) subresource: Subresource,
}

#[derive(Clone, Debug)]
pub(crate) enum Happening {
    /// The step with this number, counted from 1, begins.
    Step(usize),
    /// A fault is put in force or undone.
    Fault(Str),
    Reconcile {
        actor: Actor,
        key: Key,
    },
    Wrote {
        origin: Origin,
        verb: Verb,
        subresource: Subresource,
        change: Change,
    },
    /// A kubelet starts a pod, or finds it running.
    Started {
        origin: Origin,
        pod: Key,
    },
    /// A request changed nothing.
    Answered {
        call: Call,
        code: u16,
        /// Why it was refused, unless the code says it all.
        reason: Option<Str>,
    },
    /// A fault failed a request.
    Failed {
        call: Call,
        code: u16,
        committed: bool,
    },
    /// An event, or else a list, brought a cache from one resourceVersion to another.
    Cached {
        process: ProcessId,
        kind: Kind,
        previous: Option<u64>,
        version: u64,
        event: Option<Event>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) number: u64,
    pub(crate) at: Time,
    pub(crate) what: Happening,
}

/// How long a fault was in force.
pub(crate) struct FaultSpan {
    pub(crate) fault: Fault,
    /// The entry that announced it.
    pub(crate) began: u64,
    /// The last entry before it was lifted, if it was.
    pub(crate) ended: Option<u64>,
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

pub(crate) struct Trace {
    /// The steps and faults from before `recent`.
    milestones: Vec<Entry>,
    recent: VecDeque<Entry>,
    /// Only if all entries are kept.
    fault_spans: Vec<FaultSpan>,
    keeps_all: bool,
    is_off: bool,
    recorded: u64,
    hasher: FxHasher,
    pub(crate) stats: Stats,
    by_controller: Option<Table<&'static str, Stats>>,
}

impl Call {
    pub(crate) fn of(origin: Origin, request: &Request) -> Call {
        Call {
            origin,
            verb: request.verb(),
            kind: request.kind,
            key: request.key.clone(),
            subresource: request.subresource,
        }
    }
}

impl Trace {
    pub(crate) fn new(keeps_all: bool) -> Trace {
        let (milestones, recent, fault_spans, hasher, stats) = Default::default();
        Trace {
            milestones,
            recent,
            fault_spans,
            keeps_all,
            is_off: false,
            recorded: 0,
            hasher,
            stats,
            by_controller: None,
        }
    }

    /// For a cluster that nobody will report on, where old entries would only keep old objects in memory.
    pub(crate) fn switch_off(&mut self) {
        self.is_off = true;
    }

    /// Returns the number of the new entry.
    pub(crate) fn record(&mut self, at: Time, what: Happening) -> u64 {
        if self.is_off {
            return 0;
        }
        (at, &what).hash(&mut self.hasher);
        match &what {
            Happening::Reconcile { actor, .. } => self.count(*actor, |stats| stats.reconciles += 1),
            Happening::Wrote { origin, .. } => self.count(origin.actor, |stats| stats.writes += 1),
            _ => {}
        }
        if self.recent.len() == RECENT && !self.keeps_all {
            let oldest = self.recent.pop_front();
            self.milestones.extend(oldest.filter(|it| matches!(it.what, Happening::Step(_) | Happening::Fault(_))));
        }
        self.recorded += 1;
        self.recent.push_back(Entry { number: self.recorded, at, what });
        self.recorded
    }

    fn count(&mut self, actor: Actor, add: impl Fn(&mut Stats)) {
        add(&mut self.stats);
        self.by_controller.iter_mut().for_each(|counts| add(counts.entry(actor.controller).or_default()));
    }

    /// Keeps separate counts from now on.
    pub(crate) fn count_by_controller(&mut self) {
        self.by_controller = Some(Table::default());
    }

    pub(crate) fn by_controller(&self) -> Table<&'static str, Stats> {
        self.by_controller.clone().unwrap_or_default()
    }

    /// Notes that the newest entry has put this fault in force.
    pub(crate) fn begin_fault(&mut self, fault: &Fault) {
        if self.keeps_all {
            self.fault_spans.push(FaultSpan { fault: fault.clone(), began: self.recorded, ended: None });
        }
    }

    /// Takes, for each fault in force from the oldest on, whether it is being lifted.
    pub(crate) fn end_faults(&mut self, are_over: &[bool]) {
        for (span, is_over) in self.fault_spans.iter_mut().filter(|span| span.ended.is_none()).zip(are_over) {
            span.ended = is_over.then_some(self.recorded);
        }
    }

    pub(crate) fn take_fault_spans(&mut self) -> Vec<FaultSpan> {
        std::mem::take(&mut self.fault_spans)
    }

    /// The same entries whether or not all are kept, so that asking for a trace does not change a report.
    pub(crate) fn recent(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        let is_kept = |entry: &&Entry| {
            entry.number + RECENT as u64 > self.recorded
                || matches!(entry.what, Happening::Step(_) | Happening::Fault(_))
        };
        self.milestones.iter().chain(&self.recent).filter(is_kept)
    }

    /// Every entry, if all were kept.
    pub(crate) fn take_all(&mut self) -> Vec<Entry> {
        if self.keeps_all { std::mem::take(&mut self.recent).into() } else { Vec::new() }
    }

    /// A hash of every entry so far, kept or not.
    pub(crate) fn digest(&self) -> u64 {
        self.hasher.finish()
    }
}

impl Hash for Happening {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Happening::Step(number) => (0, number).hash(state),
            Happening::Fault(text) => (1, text).hash(state),
            Happening::Reconcile { actor, key } => (2, actor, key).hash(state),
            Happening::Answered { call, code, .. } => (3, call, code).hash(state),
            Happening::Failed { call, code, committed } => (4, call, code, committed).hash(state),
            Happening::Started { origin, pod } => (7, origin, pod).hash(state),
            Happening::Cached { process, kind, version, .. } => (5, process, kind, version).hash(state),
            Happening::Wrote { origin, verb, subresource, change: Change { what, object, previous } } => {
                (6, origin, verb, subresource, what, object.kind, &object.meta).hash(state);
                // What the write left alone went into the hash when it was written.
                let is_new = |(name, value): &(&Str, &_)| previous.as_ref().is_none_or(|old| old.body[name] != **value);
                object.body.map().iter().filter(is_new).for_each(|field| field.hash(state));
            }
        }
    }
}
