//! The ways in which a run with faults can differ from those without.

use std::fmt;
use std::sync::Arc;

use towtank_apiserver::{EventType, Key, Kind, Object};

use crate::difference::FieldChange;
use crate::invariants::Finding;
use crate::plan::Actor;
use crate::text::{contrasted, counted};

const MOST_DEVIATIONS: usize = 8;

/// An object, or any of its kind if their names differ between any two runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub(super) kind: Kind,
    pub(super) key: Option<Key>,
}

/// A create or a delete beyond those of every run without faults.
#[derive(Debug)]
pub(super) struct ExtraWrite {
    pub(super) actor: Actor,
    pub(super) what: EventType,
    pub(super) object: Arc<Object>,
    pub(super) subject: Subject,
    pub(super) count: u32,
    pub(super) most: u32,
}

/// There is at least one.
#[derive(Debug, thiserror::Error)]
#[error("compared with a run without faults, {}", .0[0])]
pub(super) struct EndStateDiffers(pub(super) Vec<Deviation>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub(super) enum Deviation {
    #[error("{0} is missing")]
    Missing(Subject),
    #[error("{0} is left over")]
    LeftOver(Subject),
    #[error("there are {count} of {subject}, not {most}")]
    Count { subject: Subject, count: usize, most: usize },
    #[error("{} of {kind} {key} is {}", change.path, contrasted(&change.new, &change.old).join(", not "))]
    Field { kind: Kind, key: Key, change: FieldChange },
}

impl Finding for ExtraWrite {}

impl Finding for EndStateDiffers {
    fn lines(&self) -> Vec<String> {
        let others = self.0.iter().take(MOST_DEVIATIONS).skip(1).map(ToString::to_string);
        [self.to_string()].into_iter().chain(others).collect()
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{} {key}", self.kind),
            None => write!(f, "a {}", self.kind),
        }
    }
}

impl fmt::Display for ExtraWrite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ExtraWrite { actor, what, object, subject, count, most } = self;
        let did = if *what == EventType::Added { "created" } else { "deleted" };
        write!(f, "{actor} {did} {object}")?;
        match most {
            0 => f.write_str(", which no one does without faults"),
            _ => write!(f, ": {subject} has been {did} {count} times, and {} without faults", counted(*most, "time")),
        }
    }
}
