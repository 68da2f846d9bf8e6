//! What a user should know although nothing failed. Most notes say that a step did not do what it seems to.

use std::time::Duration;

use towtank_apiserver::Str;

use super::Untamed;
use crate::error::Place;
use crate::plan::{FaultChange, ProcessId, Trigger};
use crate::text::rounded_up;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Note {
    #[error("`{0}` found nothing to undo")]
    NothingToUndo(FaultChange),
    #[error(
        "`{change}` never struck: it waited for `{}` to succeed, which it did {matched} of {} times",
        after.pattern,
        after.nth
    )]
    NeverTriggered { change: FaultChange, after: Trigger, matched: u32 },
    #[error("`{0}` never struck: {1}")]
    NeverStruck(FaultChange, NoEffect),
    #[error("the invariant {0} never selected an object")]
    IdleInvariant(Str),
    #[error("item {} of `pods` applied to no pod", .0 + 1)]
    IdlePodRule(usize),
    #[error("the built-in invariant {0} is not checked, as one of your own has its name")]
    Shadowed(Str),
    #[error("more is due within {}, which is too far off for `settle`; use `advance`", rounded_up(*.0))]
    FarOffWork(Duration),
    #[error("{place}: this `{step}` selected nothing")]
    NothingSelected { place: Place, step: &'static str },
    #[error("{place}: no autoscaler in this step's namespace reads the metric {metric}")]
    UnreadMetric { place: Place, metric: Str },
    #[error("{place}: there is no namespace {namespace}")]
    NoSuchNamespace { place: Place, namespace: Str },
    #[error("{0}: no time has passed since the last write; a `settle` lets the controllers act")]
    NoTimePassed(Place),
    #[error("{0} has tried to {1}, which lockstep does not allow")]
    Refused(ProcessId, String),
    #[error("{0} has asked for {1}, and nothing under `http` answers that")]
    Unanswered(ProcessId, String),
    #[error("{0}")]
    LeftUndone(String),
    #[error("{0} {1}")]
    Untamed(ProcessId, Untamed),
}

impl Note {
    /// Whether it tells of something that an operator could not reach.
    pub(crate) fn is_of_reach(&self) -> bool {
        matches!(self, Note::Refused(..) | Note::Unanswered(..) | Note::Untamed(..))
    }
}

/// Why a fault that was in force has had no effect.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoEffect {
    #[error("no request matched before it was undone")]
    NoMatch,
    #[error("too few requests matched before it was undone")]
    TooFewMatches,
    #[error("{0} does not watch that kind")]
    NotWatched(ProcessId),
    #[error("that controller is switched off")]
    SwitchedOff,
}
