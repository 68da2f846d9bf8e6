//! What is known of a run so far: its trace, its checks, and whether it must end.

use towtank_apiserver::{Set, Str};

use crate::error::Error;
use crate::invariants::{Checks, Verdict, Violation};
use crate::trace::{EntryId, Note, Trace};

pub(crate) struct Record {
    pub(crate) trace: Trace,
    pub(crate) checks: Checks,
    pub(crate) notes: Vec<Note>,
    /// The UIDs of the autoscalers that would work if a load were set.
    pub(crate) lacking_load: Set<Str>,
    /// Whatever finds a reason to end the run is deep in some task, and leaves it here for the driver.
    halt: Option<Halt>,
}

/// Why a run ends early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Halt {
    #[error("{}: {}", .0.invariant, .0.finding)]
    Failed(Box<Violation>),
    /// A step or an object asks for something that cannot be simulated.
    #[error("{}", .0.message())]
    BadInput(Error),
}

impl Record {
    pub(super) fn new(trace: Trace) -> Record {
        Record { trace, checks: Checks::default(), notes: Vec::new(), lacking_load: Set::default(), halt: None }
    }

    /// The first reason holds, as later ones are likely to follow from it.
    pub(super) fn halt(&mut self, halt: Halt) {
        self.halt.get_or_insert(halt);
    }

    /// Ends the run if a check has failed. The culprit is the entry that it judged.
    pub(super) fn heed(&mut self, verdict: Verdict, culprit: Option<EntryId>) {
        if let Err(mut violation) = verdict {
            violation.culprit = culprit;
            self.halt(Halt::Failed(violation));
        }
    }

    pub(super) fn take_halt(&mut self) -> Result<(), Halt> {
        self.halt.take().map_or(Ok(()), Err)
    }
}
