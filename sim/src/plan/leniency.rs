//! The failed checks that a run goes on past: those that its author accepts, and those that a search sets aside.

use std::fmt;
use std::path::PathBuf;

use towtank_apiserver::{Key, Kind, Str};

use super::Selection;

/// An item of `ignore`.
#[derive(Clone)]
pub(crate) struct Ignore {
    /// The name of a check, or of a race of Kubernetes' own.
    pub(crate) check: Str,
    /// The objects for which it is accepted, with their dependents. Without it, all.
    pub(crate) objects: Option<Selection>,
}

/// What a search lets a run go on past. A file can ask for none of it.
#[derive(Clone, Default)]
pub(crate) struct Leniency {
    /// Whether that is a built-in invariant which one of Kubernetes' own races has broken.
    pub(crate) races: bool,
    /// The failures that have been reported already.
    pub(crate) known: Vec<Signature>,
    /// Whether that is all that it can, as the run is made only to see what it comes to.
    pub(crate) everything: bool,
}

/// What the failures of two runs share if they are the same one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub(crate) check: Str,
    pub(crate) race: Option<&'static str>,
    /// The outermost controller of the object at fault, as the names of the others differ from run to run.
    pub(crate) object: Option<(Kind, Key)>,
    /// The file and line of an `expect` or an assertion.
    pub(crate) line: Option<(PathBuf, usize)>,
    /// Whether the check itself is at fault.
    pub(crate) is_mistake: bool,
}

/// Why a check that was written for one timing proves nothing by failing under another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Doubt {
    Shortened,
    Timing,
    /// The same, but only if it turns out to be about something that goes by the clock.
    Clock,
    FaultInForce,
}

impl Ignore {
    pub(crate) fn everywhere(check: impl Into<Str>) -> Ignore {
        Ignore { check: check.into(), objects: None }
    }
}

/// Such as `expect at web.yaml:12`, or `converged of ReplicaSet web`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.line, &self.object) {
            (Some((path, line)), _) => write!(f, "{} at {}:{line}", self.check, path.display()),
            (None, Some((kind, key))) => write!(f, "{} of {kind} {key}", self.check),
            (None, None) => f.write_str(&self.check),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Doubt::Shortened => "a settle before it was cut short",
            Doubt::Timing | Doubt::Clock => "it depends on timing, which a fault has changed",
            Doubt::FaultInForce => "a fault was still in force",
        })
    }
}
