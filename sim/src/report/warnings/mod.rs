//! What somebody who has applied plain manifests should know, although no invariant is broken.

mod overlaps;
mod references;
mod selections;
mod shortfalls;

use std::cell::LazyCell;
use std::fmt::Display;
use std::sync::Arc;

use towtank_apiserver::patch::LAST_APPLIED;
use towtank_apiserver::{Key, Kind, Object};

pub(crate) use self::shortfalls::{HOOK_FAILS, of_hook, troubles_of};
use super::{Accepted, NOT_UP, Report, RunReport, WARNING};
use crate::past::{Subject, subject_of};
use crate::references::{WORKLOADS, pattern_of};

#[derive(Clone)]
pub(crate) struct Warning {
    /// The object for which it can be accepted.
    pub(crate) about: Option<Subject>,
    pub(crate) message: String,
    pub(crate) causes: Vec<String>,
}

impl Warning {
    /// The words follow the object's name.
    pub(crate) fn about(object: &Object, words: impl Display) -> Warning {
        Warning::concerning(object, format!("{object} {words}"))
    }

    fn concerning(object: &Object, message: String) -> Warning {
        Warning { about: Some(subject_of(object)), message, causes: Vec::new() }
    }

    fn is_covered_by(&self, accepted: &Accepted) -> bool {
        self.about.as_ref().is_some_and(|about| accepted.covers(WARNING, about))
    }
}

impl Report {
    /// Without those that are accepted.
    pub(crate) fn warnings(&self) -> Vec<Warning> {
        self.all_warnings().filter(|warning| !self.accepted.iter().any(|it| warning.is_covered_by(it))).collect()
    }

    pub(super) fn fatal_warning(&self) -> Option<Warning> {
        self.is_strict.then(|| self.warnings().into_iter().next()).flatten()
    }

    /// The steps of a scenario may well mean to leave its objects as they are, so it must ask.
    fn judges_objects(&self) -> Option<&RunReport> {
        self.runs().next().filter(|_| self.shows_objects || self.is_strict)
    }

    fn all_warnings(&self) -> impl Iterator<Item = Warning> {
        let notices = self.runs().take(1).flat_map(|run| run.notices.iter().cloned());
        let notices = notices.map(|message| Warning { about: None, message, causes: Vec::new() });
        let hooks = self.runs().take(1).flat_map(|run| run.failed_hooks.iter().map(of_hook));
        hooks
            .chain(self.judges_objects().into_iter().flat_map(of_objects))
            .chain(self.further_warnings.clone())
            .chain(notices)
    }

    /// Those of the first run. A second one is cut short, so that its faults may well not strike.
    ///
    /// `found` is whatever else there is to accept, each by its name and its object.
    pub(crate) fn notes(&self, found: &[(&str, Subject)]) -> Vec<String> {
        let mut notes: Vec<_> = self.runs().take(1).flat_map(|run| run.notes.iter().cloned()).collect();
        if let Some(run) = self.judges_objects() {
            notes.extend(references::assumed(StoredObjects(&run.objects), &run.makers));
            notes.extend(selections::assumed(run));
        }
        let warnings = LazyCell::new(|| Vec::from_iter(self.all_warnings()));
        // A failure ends the search for more, and what is not up is put through no trial.
        let is_partial =
            self.runs().take(1).any(|run| run.failure.is_some()) || found.iter().any(|(name, _)| *name == NOT_UP);
        for accepted in &self.accepted {
            let covered: Vec<_> = warnings.iter().filter(|it| it.is_covered_by(accepted)).collect();
            if covered.is_empty() && !found.iter().any(|(name, about)| accepted.covers(name, about)) {
                notes.push(if is_partial {
                    format!("nothing was found to accept for {accepted}, but not all was checked")
                } else {
                    format!("there was nothing to accept for {accepted}")
                });
            }
            notes.extend(covered.iter().map(|it| format!("accepted: {}", it.message)));
        }
        notes
    }
}

fn of_objects(run: &RunReport) -> Vec<Warning> {
    let stored = StoredObjects(&run.objects);
    let mut warnings = Vec::new();
    // A run that was cut short has given nothing the time to come up.
    if run.failure.is_none() {
        warnings.extend(shortfalls::find(stored));
        warnings.extend(references::find(stored, &run.makers).chain(selections::find(run)));
    }
    warnings.extend(overlaps::find(stored));
    warnings.extend(run.inert.iter().map(|(object, what)| Warning::concerning(object, format!("{object}: {what}"))));
    warnings
}

/// The stored objects, by kind and then by key.
#[derive(Clone, Copy)]
pub(crate) struct StoredObjects<'a>(pub(crate) &'a [Arc<Object>]);

impl<'a> StoredObjects<'a> {
    pub(crate) fn of(self, kind: Kind) -> &'a [Arc<Object>] {
        &self.0[self.0.partition_point(|it| it.kind < kind)..self.0.partition_point(|it| it.kind <= kind)]
    }

    pub(crate) fn get(self, kind: Kind, key: &Key) -> Option<&'a Arc<Object>> {
        self.of(kind).binary_search_by(|it| it.key.cmp(key)).ok().map(|index| &self.of(kind)[index])
    }

    /// The workloads and pods that somebody applied, and not a controller.
    fn sources_of_pods(self) -> impl Iterator<Item = &'a Arc<Object>> {
        let all = WORKLOADS.into_iter().chain([Kind::POD]).flat_map(move |kind| self.of(kind));
        all.filter(|object| is_applied(object))
    }
}

fn is_applied(object: &Object) -> bool {
    object.annotations.contains_key(LAST_APPLIED) || object.controller().is_none()
}
