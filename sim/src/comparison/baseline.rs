//! What runs without faults come to, as the measure of those with.

use std::collections::BTreeSet;
use std::sync::Arc;

use towtank_apiserver::{EventType, Key, Kind, Object, Server, Set, Table};

use super::deviation::{Deviation, ExtraWrite, Subject};
use super::end_state::{ComparableObject, EndState, Identity, Reference, end_state, identity_of};
use super::write_log::WriteLog;
use crate::difference::{FieldChange, json_changes};
use crate::invariants::{Author, Verdict, Violation};
use crate::plan::Actor;
use crate::text::listing;

pub(crate) struct Baseline {
    runs: Vec<(WriteLog, Reference)>,
    /// The kinds whose names differ between runs without faults, so that only their numbers can be compared.
    nameless: Set<Kind>,
    /// What every run has created, and so is known by its name even among those.
    named: Set<Identity>,
    /// The fields that differ between runs without faults, each with its kind.
    unsteady: BTreeSet<(String, String)>,
    ignored: Vec<(String, String)>,
    checks_counts: bool,
}

impl Baseline {
    /// There must be at least one run.
    pub(crate) fn of(
        runs: Vec<(WriteLog, Reference)>,
        ignored: Vec<(String, String)>,
        checks_counts: bool,
    ) -> Baseline {
        let mut nameless = Set::default();
        let mut unsteady = BTreeSet::new();
        let (first_log, first) = &runs[0];
        for (write_log, state) in &runs[1..] {
            let new_names = write_log.counts.keys().filter(|key| !first_log.counts.contains_key(*key));
            nameless.extend(new_names.filter(|(what, _)| *what == EventType::Added).map(|(_, (kind, _))| *kind));
            for (identity, objects) in &state.covered {
                let changes = differences(first.covered.get(identity).map_or(&[], |it| it), objects);
                unsteady.extend(changes.into_iter().map(|change| (identity.0.name.into(), change.path)));
            }
        }
        let is_in_all =
            |key: &&(EventType, Identity)| runs.iter().all(|(write_log, _)| write_log.counts.contains_key(*key));
        let named = first_log.counts.keys().filter(is_in_all).map(|(_, identity)| identity.clone()).collect();
        Baseline { runs, nameless, named, unsteady, ignored, checks_counts }
    }

    /// In words, what any of these cannot compare.
    pub(crate) fn unsteady_fields<'a>(all: impl IntoIterator<Item = &'a Arc<Baseline>>) -> Option<String> {
        let mut unsteady = BTreeSet::new();
        for baseline in all {
            unsteady.extend(baseline.unsteady.iter().map(|(kind, path)| (kind.as_str(), path.as_str())));
            unsteady.extend(baseline.nameless.iter().map(|kind| (kind.name, "the name")));
        }
        let fields = unsteady.iter().map(|(kind, path)| format!("{path} of {kind}"));
        (!unsteady.is_empty()).then(|| format!("not compared, as it varies without faults: {}", listing(fields)))
    }

    fn is_like(&self, left: &Identity, right: &Identity) -> bool {
        left == right || left.0 == right.0 && self.is_nameless(left) && self.is_nameless(right)
    }

    fn is_nameless(&self, identity: &Identity) -> bool {
        self.nameless.contains(&identity.0) && !self.named.contains(identity)
    }

    fn subject(&self, identity: &Identity) -> Subject {
        Subject { kind: identity.0, key: (!self.is_nameless(identity)).then(|| identity.1.clone()) }
    }

    /// Whether the test has created what it does in a run without faults, or the beginning of that.
    /// If steps are hurried it may not have, as when it applies an object that has yet to go.
    pub(super) fn agrees_with(&self, write_log: &WriteLog, is_over: bool) -> bool {
        let baseline = &self.runs[0].0.created_by_test;
        let made = &write_log.created_by_test;
        (made.len() == baseline.len() || !is_over)
            && made.iter().zip(baseline).all(|(made, baseline)| self.is_like(made, baseline))
    }

    /// Fewer is no harm where the end state is the same: an operator may skip what is out of date.
    pub(super) fn check_count(
        &self,
        write_log: &WriteLog,
        actor: Actor,
        what: EventType,
        object: &Arc<Object>,
    ) -> Verdict {
        let identity = identity_of(object);
        let count = |write_log: &WriteLog| {
            if !self.is_nameless(&identity) {
                return write_log.counts.get(&(what, identity.clone())).copied().unwrap_or(0);
            }
            let alike =
                write_log.counts.iter().filter(|((other, its), _)| *other == what && self.is_like(its, &identity));
            alike.map(|(_, count)| count).sum::<u32>()
        };
        let most = self.runs.iter().map(|(baseline, _)| count(baseline)).max().unwrap_or(0);
        let count = count(write_log);
        if count <= most || !self.checks_counts {
            return Ok(());
        }
        let finding = ExtraWrite { actor, what, object: object.clone(), subject: self.subject(&identity), count, most };
        Err(Violation::new(finding).about([object]).by(Author::Comparison))
    }

    /// After hurried steps, what only a passing state called for may be missing: a claim of a workload, or what an
    /// operator leaves behind of something that was deleted before it got to that.
    pub(super) fn deviations(
        &self,
        server: &Server,
        write_log: &WriteLog,
        was_hurried: bool,
    ) -> Table<Deviation, Vec<(Kind, Key)>> {
        let baseline = &self.runs[0].1.covered;
        // An object is compared if it was written in either run.
        let state = &end_state(server, write_log, |identity| baseline.contains_key(identity));
        let mut found = Table::<Deviation, Vec<(Kind, Key)>>::default();
        for identity in baseline.keys().chain(state.keys()) {
            let alike = |state| self.alike(state, identity);
            let baseline = self.runs[0].1.holding(identity);
            let numbers = self.runs.iter().map(|(_, reference)| alike(reference.holding(identity)).len());
            let least = numbers.clone().min().unwrap_or(0);
            let most = numbers.max().unwrap_or(0);
            let objects = alike(state);
            let subject = self.subject(identity);
            let is_unborn_relic = self.runs[0].0.relics.contains(identity)
                && !write_log.counts.contains_key(&(EventType::Added, identity.clone()));
            let may_be_missing = was_hurried && (is_unborn_relic || alike(baseline).iter().all(|it| it.is_left_alone));
            let deviations = match objects.len() {
                count if count < least && may_be_missing => Vec::new(),
                0 if least == 1 => vec![Deviation::Missing(subject)],
                1 if most == 0 => vec![Deviation::LeftOver(subject)],
                count if !(least..=most).contains(&count) => vec![Deviation::Count { subject, count, most }],
                _ => self.changed_fields(identity, baseline, state),
            };
            let keys = objects.iter().map(|it| &it.key).chain([&identity.1]);
            let subjects: Vec<_> = keys.map(|key| (identity.0, key.clone())).collect();
            found.extend(deviations.into_iter().map(|it| (it, subjects.clone())));
        }
        found
    }

    fn alike<'a>(&self, state: &'a EndState, identity: &Identity) -> Vec<&'a ComparableObject> {
        if !self.is_nameless(identity) {
            return state.get(identity).into_iter().flatten().collect();
        }
        state.iter().filter(|(other, _)| self.is_like(other, identity)).flat_map(|(_, objects)| objects).collect()
    }

    fn changed_fields(&self, identity: &Identity, baseline: &EndState, state: &EndState) -> Vec<Deviation> {
        let (Some(baseline), Some(objects), (kind, key)) = (baseline.get(identity), state.get(identity), identity)
        else {
            return Vec::new();
        };
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let is_left_out = |change: &FieldChange| {
            self.unsteady.iter().chain(&self.ignored).any(|(of, path)| of == kind.name && is_within(&change.path, path))
        };
        let deviation = |change| Deviation::Field { kind: *kind, key: key.clone(), change };
        differences(baseline, objects).into_iter().filter(|change| !is_left_out(change)).map(deviation).collect()
    }
}

/// Several objects with one generated name cannot be paired, and are only counted.
fn differences(old: &[ComparableObject], new: &[ComparableObject]) -> Vec<FieldChange> {
    match (old, new) {
        ([old], [new]) if !(old.is_left_alone && new.is_left_alone) => json_changes(&old.fields, &new.fields),
        _ => Vec::new(),
    }
}
