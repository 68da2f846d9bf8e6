//! The names of the steps, and what sort of step each is.

use super::format::{Action, Manifest, Step};

pub(super) const WRITES: &[&str] = &["apply", "patch", "scale", "delete", "evict", "drain", "load"];
pub(super) const FAULTS: &[&str] =
    &["hold", "disconnect", "crash", "restart", "pause", "partition", "fail", "freeze", "route"];
pub(super) const UNDOINGS: &[&str] = &["release", "start", "resume", "repair", "thaw"];
pub(super) const OTHER_STEPS: &[&str] = &["settle", "advance", "expect"];

/// The keys that may stand beside the name of a step, or among its own.
pub(super) fn modifiers_of(step: &str) -> &'static [&'static str] {
    match step {
        _ if WRITES.contains(&step) => &["refused"],
        _ if FAULTS.contains(&step) => &["for", "after"],
        _ if UNDOINGS.contains(&step) => &["after"],
        _ => &[],
    }
}

impl Action {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Action::Settle => "settle",
            Action::Apply(_) => "apply",
            Action::Patch(_) => "patch",
            Action::Scale(_) => "scale",
            Action::Delete(_) => "delete",
            Action::Evict(_) => "evict",
            Action::Drain(_) => "drain",
            Action::Load(_) => "load",
            Action::Advance(_) => "advance",
            Action::Expect(_) => "expect",
            Action::Hold(_) => "hold",
            Action::Release(_) => "release",
            Action::Disconnect(_) => "disconnect",
            Action::Crash(_) => "crash",
            Action::Start(_) => "start",
            Action::Restart(_) => "restart",
            Action::Pause(_) => "pause",
            Action::Resume(_) => "resume",
            Action::Partition(_) => "partition",
            Action::Repair(_) => "repair",
            Action::Fail(_) => "fail",
            Action::Freeze(_) => "freeze",
            Action::Thaw(_) => "thaw",
            Action::Route(_) => "route",
        }
    }
}

impl Step {
    pub(crate) fn manifests(&self) -> &[Manifest] {
        if let Action::Apply(manifests) = &self.action { manifests } else { &[] }
    }

    pub(crate) fn is_settle(&self) -> bool {
        matches!(self.action, Action::Settle)
    }

    pub(crate) fn is_write(&self) -> bool {
        WRITES.contains(&self.action.name())
    }

    pub(crate) fn is_fault(&self) -> bool {
        FAULTS.contains(&self.action.name())
    }

    pub(crate) fn is_undoing(&self) -> bool {
        UNDOINGS.contains(&self.action.name())
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Step {
        Step { action, refused: None, lasting: None, after: None, place: None }
    }
}
