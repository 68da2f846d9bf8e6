//! A check that has failed.

use std::any::Any;
use std::fmt::{Debug, Display};
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use towtank_apiserver::{Key, Kind, Object, Str};

use crate::plan::Selection;
use crate::trace::EntryId;

pub(crate) type Verdict = Result<(), Box<Violation>>;
/// All that one look has found, so that to accept a finding for one object hides none about another.
pub(crate) type Violations = Vec<Box<Violation>>;

/// What an invariant has found, as the facts. Each invariant has a type of its own for them, which says how they are
/// worded; whatever must know more than the invariant's name asks for that type.
pub(crate) trait Finding: Any + Debug + Display + Send + Sync + RefUnwindSafe {
    /// For a report: a sentence, and then any details, such as a diff.
    fn lines(&self) -> Vec<String> {
        vec![self.to_string()]
    }

    /// Whether a check of many objects together would pass if these were not there, if that can be told.
    fn holds_without(&self, _is_left_out: &dyn Fn(&Object) -> bool) -> Option<bool> {
        None
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Violation {
    pub(crate) invariant: Str,
    pub(crate) finding: Arc<dyn Finding>,
    pub(crate) author: Author,
    /// The objects that its story is about. Of a built-in check, the first is the one at fault.
    pub(crate) subjects: Vec<(Kind, Key)>,
    /// What there are too many or too few of, so that its story is of all that came and went.
    pub(crate) wanted: Option<(Kind, Selection)>,
    /// The names of the fields whose values it is about.
    pub(crate) fields: Vec<Str>,
    /// Whether the run cannot go on past it, as when an operator is down for good.
    pub(crate) is_final: bool,
    /// Whether the check itself is at fault, as when its CEL cannot be evaluated. That reproduces nothing.
    pub(crate) is_mistake: bool,
    /// The entry of the write that broke the invariant.
    pub(crate) culprit: Option<EntryId>,
}

/// Whose check has failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Author {
    /// One of the invariants for the harm that a race does.
    BuiltIn,
    /// One of the promises that the API makes of a built-in controller.
    Promise,
    /// A comparison with the runs that had no faults.
    Comparison,
    User,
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
            author: Author::BuiltIn,
            subjects: Vec::new(),
            wanted: None,
            fields: Vec::new(),
            is_final: false,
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

    pub(crate) fn by(mut self: Box<Self>, author: Author) -> Box<Violation> {
        self.author = author;
        self
    }

    pub(crate) fn ending_the_run(mut self: Box<Self>) -> Box<Violation> {
        self.is_final = true;
        self
    }

    /// Whether these objects are all that is wrong.
    pub(crate) fn is_due_to(&self, is_one: impl Fn(&(Kind, Key)) -> bool) -> bool {
        match self.finding.holds_without(&|object| is_one(&(object.kind, object.key.clone()))) {
            None => self.subjects.iter().any(is_one),
            Some(holds) => holds || !self.subjects.is_empty() && self.subjects.iter().all(is_one),
        }
    }

    /// The facts, if they are of this type.
    pub(crate) fn finding_as<F: Finding>(&self) -> Option<&F> {
        (&*self.finding as &dyn Any).downcast_ref()
    }
}
