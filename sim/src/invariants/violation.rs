//! A check that has failed.

use std::any::Any;
use std::fmt::{Debug, Display};
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use towtank_apiserver::{Key, Kind, Object, Str};

use crate::trace::EntryId;

pub(crate) type Verdict = Result<(), Box<Violation>>;

/// What an invariant has found, as the facts. Each invariant has a type of its own for them, which says how they are
/// worded; whatever must know more than the invariant's name asks for that type.
pub(crate) trait Finding: Any + Debug + Display + Send + Sync + RefUnwindSafe {
    /// For a report: a sentence, and then any details, such as a diff.
    fn lines(&self) -> Vec<String> {
        vec![self.to_string()]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Violation {
    pub(crate) invariant: Str,
    pub(crate) finding: Arc<dyn Finding>,
    /// The objects that its story is about.
    pub(crate) subjects: Vec<(Kind, Key)>,
    /// A kind of which there are too many or too few, so that its story is of all that came and went.
    pub(crate) wanted_kind: Option<Kind>,
    /// Whether the check itself is at fault, as when its CEL cannot be evaluated. That reproduces nothing.
    pub(crate) is_mistake: bool,
    /// The entry of the write that broke the invariant.
    pub(crate) culprit: Option<EntryId>,
}

/// What a user's own code has said in failing: the message of a panic, or an error. It may have several lines.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsersWords(pub(crate) String);

impl Finding for UsersWords {
    fn lines(&self) -> Vec<String> {
        self.0.lines().map(String::from).collect()
    }
}

impl Violation {
    /// Its `invariant` is filled in by whoever asked for the check.
    pub(crate) fn new(finding: impl Finding) -> Box<Violation> {
        Box::new(Violation {
            invariant: Str::default(),
            finding: Arc::new(finding),
            subjects: Vec::new(),
            wanted_kind: None,
            is_mistake: false,
            culprit: None,
        })
    }

    pub(crate) fn about<'a>(self: Box<Self>, objects: impl IntoIterator<Item = &'a Arc<Object>>) -> Box<Violation> {
        self.about_keys(objects.into_iter().map(|object| (object.kind, object.key.clone())))
    }

    /// For objects that may not exist.
    pub(crate) fn about_keys(mut self: Box<Self>, keys: impl IntoIterator<Item = (Kind, Key)>) -> Box<Violation> {
        self.subjects.extend(keys);
        self
    }

    pub(crate) fn of(mut self: Box<Self>, invariant: impl Into<Str>) -> Box<Violation> {
        self.invariant = invariant.into();
        self
    }

    /// The facts, if they are of this type.
    pub(crate) fn finding_as<F: Finding>(&self) -> Option<&F> {
        (&*self.finding as &dyn Any).downcast_ref()
    }
}
