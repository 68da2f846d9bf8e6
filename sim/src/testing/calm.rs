//! What runs without faults come to, as the measure of those with.

use std::collections::BTreeSet;

use towtank_apiserver::{EventType, Key, Kind, Object, Set, Table};

use super::ledger::{Ledger, SAME_END_STATE};
use super::likeness::{EndState, Identity, Likeness, identity_of};
use crate::cluster::Actor;
use crate::invariants::{Verdict, Violation};
use crate::text::{counted, shortened};
use crate::trace::difference::{FieldChange, json_changes};

const MOST_DIFFERENCES: usize = 8;

pub(super) struct Calm {
    runs: Vec<(Ledger, EndState)>,
    /// The kinds whose names differ between calm runs, so that only their numbers can be compared.
    nameless: Set<Kind>,
    /// The fields that differ between calm runs, each with its kind.
    pub(super) unsteady: BTreeSet<(String, String)>,
    ignored: Vec<(String, String)>,
    checks_counts: bool,
}

impl Calm {
    /// There must be at least one run.
    pub(super) fn of(runs: Vec<(Ledger, EndState)>, ignored: Vec<(String, String)>, checks_counts: bool) -> Calm {
        let mut nameless = Set::default();
        let mut unsteady = BTreeSet::new();
        let (first_ledger, first) = &runs[0];
        for (ledger, state) in &runs[1..] {
            let new_names = ledger.counts.keys().filter(|key| !first_ledger.counts.contains_key(*key));
            nameless.extend(new_names.filter(|(what, _)| *what == EventType::Added).map(|(_, (kind, _))| *kind));
            for (identity, objects) in state {
                let changes = differences(first.get(identity).map_or(&[], |it| it), objects);
                unsteady.extend(changes.into_iter().map(|change| (identity.0.name.into(), change.path)));
            }
        }
        Calm { runs, nameless, unsteady, ignored, checks_counts }
    }

    fn is_like(&self, left: &Identity, right: &Identity) -> bool {
        left == right || left.0 == right.0 && self.nameless.contains(&left.0)
    }

    fn name(&self, (kind, key): &Identity) -> String {
        if self.nameless.contains(kind) { format!("a {kind}") } else { format!("{kind} {key}") }
    }

    /// Whether the test has created what it does in a calm run, or the beginning of that.
    /// If steps are hurried it may not have, as when it applies an object that has yet to go.
    pub(super) fn agrees_with(&self, ledger: &Ledger, is_over: bool) -> bool {
        let calm = &self.runs[0].0.created_by_test;
        let made = &ledger.created_by_test;
        (made.len() == calm.len() || !is_over) && made.iter().zip(calm).all(|(made, calm)| self.is_like(made, calm))
    }

    /// Fewer is no harm where the end state is the same: an operator may skip what is out of date.
    pub(super) fn check_count(&self, ledger: &Ledger, actor: Actor, what: EventType, object: &Object) -> Verdict {
        let identity = identity_of(object);
        let count = |ledger: &Ledger| {
            let alike = ledger.counts.iter().filter(|((other, its), _)| *other == what && self.is_like(its, &identity));
            alike.map(|(_, count)| count).sum::<u32>()
        };
        let most = self.runs.iter().map(|(calm, _)| count(calm)).max().unwrap_or(0);
        let count = count(ledger);
        if count <= most || !self.checks_counts {
            return Ok(());
        }
        let deed = if what == EventType::Added { "created" } else { "deleted" };
        let name = self.name(&identity);
        let message = match most {
            0 => format!("{actor} {deed} {object}, which no one does without faults"),
            _ => format!(
                "{actor} {deed} {object}: {name} has been {deed} {count} times, and {} without faults",
                counted(most, "time")
            ),
        };
        Err(Violation::about([object], message))
    }

    /// After hurried steps, claims that only a passing state called for may be missing.
    pub(super) fn check_end(&self, state: &EndState, was_hurried: bool) -> Verdict {
        let (calm, mut found): (_, Table<String, Vec<(Kind, Key)>>) = (&self.runs[0].1, Table::default());
        for identity in calm.keys().chain(state.keys()) {
            let alike = |state| self.alike(state, identity);
            let numbers = self.runs.iter().map(|(_, state)| alike(state).len());
            let least = numbers.clone().min().unwrap_or(0);
            let most = numbers.max().unwrap_or(0);
            let objects = alike(state);
            let name = self.name(identity);
            let may_be_missing = was_hurried && alike(calm).iter().all(|it| it.fields.is_null());
            let lines = match objects.len() {
                count if count < least && may_be_missing => Vec::new(),
                0 if least == 1 => vec![format!("{name} is missing")],
                1 if most == 0 => vec![format!("{name} is left over")],
                count if !(least..=most).contains(&count) => vec![format!("there are {count} of {name}, not {most}")],
                _ => self.field_lines(identity, calm, state),
            };
            let keys = objects.iter().map(|it| &it.key).chain([&identity.1]);
            let subjects: Vec<_> = keys.map(|key| (identity.0, key.clone())).collect();
            found.extend(lines.into_iter().map(|line| (line, subjects.clone())));
        }
        let Some(first) = found.keys().next() else { return Ok(()) };
        let violation = Violation {
            message: format!("compared with a run without faults, {first}"),
            details: found.keys().take(MOST_DIFFERENCES).skip(1).cloned().collect(),
            subjects: found.into_values().flatten().collect(),
            ..Violation::default()
        };
        Err(Box::new(violation).of(SAME_END_STATE))
    }

    fn alike<'a>(&self, state: &'a EndState, identity: &Identity) -> Vec<&'a Likeness> {
        state.iter().filter(|(other, _)| self.is_like(other, identity)).flat_map(|(_, objects)| objects).collect()
    }

    fn field_lines(&self, identity: &Identity, calm: &EndState, state: &EndState) -> Vec<String> {
        let (Some(calm), Some(objects), (kind, key)) = (calm.get(identity), state.get(identity), identity) else {
            return Vec::new();
        };
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let is_left_out = |change: &FieldChange| {
            self.unsteady.iter().chain(&self.ignored).any(|(of, path)| of == kind.name && is_within(&change.path, path))
        };
        let told = |FieldChange { path, old, new }| {
            format!("{path} of {kind} {key} is {}, not {}", shortened(new, 60), shortened(old, 60))
        };
        differences(calm, objects).into_iter().filter(|change| !is_left_out(change)).map(told).collect()
    }
}

/// Several objects with one generated name cannot be paired, and are only counted.
fn differences(old: &[Likeness], new: &[Likeness]) -> Vec<FieldChange> {
    match (old, new) {
        ([old], [new]) if old.fields.is_set() && new.fields.is_set() => json_changes(&old.fields, &new.fields),
        _ => Vec::new(),
    }
}
