//! Which of a scenario's checks still prove something once the search has changed what leads up to them.

use towtank_apiserver::{Json, Kind};

use crate::plan::{Doubt, Fault, FaultChange, FaultStep, Step, StepAction, StepKind, WriteStep};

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
        self.is_timed |= makes_time_matter(step) || self.is_unsettled && step.kind().writes();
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
            .or((self.is_disturbed && is_timed).then_some(Doubt::Timing))
    }
}

/// Whether what becomes of an object depends on the clock. A quota is in force only once its controller has counted.
fn is_timed(object: &Json) -> bool {
    let deadlines = [
        "spec.activeDeadlineSeconds",
        "spec.progressDeadlineSeconds",
        "spec.template.spec.activeDeadlineSeconds",
        "spec.ttlSecondsAfterFinished",
    ];
    [Kind::CRON_JOB, Kind::HORIZONTAL_POD_AUTOSCALER, Kind::RESOURCE_QUOTA]
        .iter()
        .any(|it| it.name == object["kind"].str())
        || deadlines.iter().any(|path| object.at(path).is_set())
}

fn makes_time_matter(step: &Step) -> bool {
    match &step.action {
        StepAction::Write { write: WriteStep::Apply(manifests), .. } => manifests.iter().any(|it| is_timed(&it.object)),
        StepAction::Write { write, .. } => matches!(write, WriteStep::Drain(_) | WriteStep::Load { .. }),
        StepAction::Settle | StepAction::Advance(_) | StepAction::Expect(_) => false,
        StepAction::Fault(_) => true,
    }
}
