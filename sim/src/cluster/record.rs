//! What is known of a run so far: its trace, its checks, and whether it must end.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use towtank_apiserver::{Object, Set, Str, Table};
use towtank_controllers::kubelet::PodRule;

use super::failed_syncs::FailedSyncs;
use crate::error::Error;
use crate::invariants::{Checks, Violation, Violations};
use crate::past::Subject;
use crate::trace::{EntryId, Note, Trace};

pub(crate) struct Record {
    pub(crate) trace: Trace,
    pub(crate) checks: Checks,
    pub(crate) notes: Vec<Note>,
    /// The faults that steps have put in force, in order.
    pub(crate) injections: Vec<Injection>,
    /// The UIDs of the autoscalers that would work if a load were set.
    pub(crate) lacking_load: Set<Str>,
    /// By UID, what keeps an object of an add-on from doing what it is for.
    pub(crate) hindrances: Table<Str, String>,
    /// The ConfigMaps and Secrets that pods need and that something would make or fill on a cluster, each with what.
    pub(crate) makers: Table<Subject, String>,
    pub(crate) failed_hooks: Vec<FailedHook>,
    pub(super) failed_syncs: FailedSyncs,
    /// The items of `pods` that have applied to none yet, each with its index.
    pub(crate) idle_pod_rules: Vec<(usize, PodRule)>,
    /// Whatever finds a reason to end the run is deep in some task, and leaves it here for the driver.
    halts: VecDeque<Halt>,
}

/// One of Helm's hooks that has not succeeded. It may yet, once the rest is applied, which Helm would never come to.
#[derive(Clone)]
pub(crate) struct FailedHook {
    pub(crate) hook: Arc<Object>,
    /// The Events and pods of its namespace at that time, in the order of a report's objects.
    pub(crate) scene: Vec<Arc<Object>>,
}

/// Why a run ends early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Halt {
    #[error("{}: {}", .0.invariant, .0.finding)]
    Failed(Box<Violation>),
    #[error("a failure was set aside that the run cannot go on past")]
    SetAside,
    #[error("the time is up")]
    Stopped,
    /// A step or an object asks for something that cannot be simulated.
    #[error("{}", .0.message())]
    BadInput(Error),
}

/// Who has asked for a fault.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Instigator {
    /// The user, in the step with this index.
    Step(usize),
    Search,
}

pub(crate) struct Injection {
    pub(crate) entry: EntryId,
    pub(crate) by: Instigator,
    pub(crate) step_name: &'static str,
    /// Whether it has stopped, held up or failed anything.
    pub(crate) has_struck: Cell<bool>,
}

impl Record {
    /// The notes on what an operator could not reach.
    pub(crate) fn out_of_reach(&self) -> Vec<String> {
        self.notes.iter().filter(|it| it.is_of_reach()).map(ToString::to_string).collect()
    }

    pub(super) fn new(trace: Trace) -> Record {
        Record {
            trace,
            checks: Checks::default(),
            notes: Vec::new(),
            injections: Vec::new(),
            lacking_load: Set::default(),
            hindrances: Table::default(),
            makers: Table::default(),
            failed_hooks: Vec::new(),
            failed_syncs: FailedSyncs::default(),
            idle_pod_rules: Vec::new(),
            halts: VecDeque::new(),
        }
    }

    /// Says once that something has been left undone.
    pub(super) fn remark(&mut self, text: String) {
        if !self.notes.iter().any(|note| matches!(note, Note::LeftUndone(known) if *known == text)) {
            self.notes.push(Note::LeftUndone(text));
        }
    }

    pub(super) fn halt(&mut self, halt: Halt) {
        self.halts.push_back(halt);
    }

    /// The culprit is the entry that the checks have judged.
    #[inline]
    pub(super) fn heed(&mut self, violations: Violations, culprit: Option<EntryId>) {
        for mut violation in violations {
            violation.culprit = culprit;
            self.halt(Halt::Failed(violation));
        }
    }

    /// From the oldest on, as later ones are likely to follow from it.
    #[inline]
    pub(crate) fn next_halt(&mut self) -> Option<Halt> {
        self.halts.pop_front()
    }

    /// That of the fault which this entry began, if a step has asked for it.
    pub(crate) fn injection(&self, fault: EntryId) -> Option<&Injection> {
        self.injections.binary_search_by_key(&fault, |it| it.entry).ok().map(|index| &self.injections[index])
    }

    /// How often a promise was not checked.
    pub(crate) fn unchecked(&self) -> u64 {
        self.checks.promises.as_ref().map_or(0, |promises| promises.unchecked())
    }

    pub(super) fn note_struck(&self, fault: EntryId) {
        self.injection(fault).inspect(|it| it.has_struck.set(true));
    }
}
