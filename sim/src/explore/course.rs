//! Which of a scenario's checks still prove something once the search has changed what leads up to them.

use crate::plan::{Doubt, Fault, FaultChange, FaultStep, Step, StepKind};

/// What the steps of a variation have done so far, as far as it decides what a later check can prove.
#[derive(Default)]
pub(super) struct Course {
    /// Whether the search has changed anything.
    pub(super) is_disturbed: bool,
    was_shortened: bool,
    has_endless_fault: bool,
    /// Whether the state depends on how long things took, for good or until the next `settle`.
    is_timed: bool,
    is_unsettled: bool,
}

impl Course {
    pub(super) fn note_fault(&mut self, fault: &FaultStep) {
        self.is_disturbed = true;
        self.has_endless_fault |=
            matches!(fault.change, FaultChange::Inject(Fault::Freeze(_) | Fault::Route(..), None));
    }

    pub(super) fn note_step(&mut self, step: &Step, is_shortened: bool) {
        self.was_shortened |= is_shortened;
        // A write that follows some time, and no rest, meets whatever has happened by then.
        // A drain is several writes with no rest between them.
        self.is_timed |=
            matches!(step.kind(), StepKind::Fault | StepKind::Drain) || self.is_unsettled && step.kind().writes();
        self.is_unsettled = match step.kind() {
            StepKind::Settle => false,
            StepKind::Advance => true,
            _ => self.is_unsettled,
        };
    }

    pub(super) fn doubt_about(&self, step: &Step) -> Option<Doubt> {
        let is_timed = self.is_timed || self.is_unsettled || step.kind() == StepKind::Drain;
        (self.was_shortened.then_some(Doubt::Shortened))
            .or(self.has_endless_fault.then_some(Doubt::FaultInForce))
            .or(self.is_disturbed.then_some(if is_timed { Doubt::Timing } else { Doubt::Clock }))
    }
}
