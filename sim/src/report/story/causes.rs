//! The entries of a trace without which a story would not explain its violation.

use towtank_apiserver::api::{PodDisruptionBudget, condition};
use towtank_apiserver::{Key, Kind, Object, Set, Subresource};
use towtank_controllers::kubelet;

use super::wording::matters;
use super::{Concern, is_telling_refusal};
use crate::difference::field_changes;
use crate::driver::Failure;
use crate::invariants::Violation;
use crate::past::{Past, Subject, Written, subject_of};
use crate::plan::ProcessId;
use crate::trace::{Entry, EntryId, Happening, RequestHead};

/// Of many objects that are held back or changed alike, a few stand for the rest.
const MOST_OBJECTS: usize = 3;

pub(super) struct Causes<'a> {
    past: Past<'a>,
    violation: &'a Concern<'a>,
    family: Set<Subject>,
    found: Set<EntryId>,
}

/// The objects that a violation is about or has looked for, with their dependents and their controllers.
pub(in crate::report) fn objects_concerned(violation: &Violation, past: Past) -> Set<Subject> {
    let mut subjects = violation.subjects.clone();
    if let Some((kind, selection)) = &violation.wanted {
        let selected = past.writes(*kind).filter(|it| selection.selects(it.object(), past.server.registry()));
        subjects.extend(selected.filter(|it| it.creates()).map(|it| subject_of(it.object())));
    }
    past.family(&subjects)
}

impl<'a> Causes<'a> {
    pub(super) fn of(Failure { race, .. }: &Failure, violation: &'a Concern<'a>, past: Past<'a>) -> Causes<'a> {
        let mut causes = Causes { past, violation, family: objects_concerned(violation, past), found: Set::default() };
        causes.found.extend(race.iter().flat_map(|race| &race.entries));
        match violation.culprit.and_then(|culprit| past.trace.get(culprit)) {
            Some(culprit) => causes.follow_culprit(culprit),
            None => causes.explain_state(),
        }
        causes
    }

    pub(super) fn includes(&self, entry: EntryId) -> bool {
        self.found.contains(&entry)
    }

    /// What the culprit did not know and why, and what set it off.
    fn follow_culprit(&mut self, culprit: &Entry) {
        let reading = self.past.reconcile_of(culprit).unwrap_or(culprit);
        self.found.extend([Some(culprit.id), culprit.causes.fault, reading.causes.fault].into_iter().flatten());
        for cache in reading.causes.caches() {
            let missed = self.past.missed(reading, cache.kind).find(|it| self.violation.concerns(it.object()));
            let is_awaited = cache.version.is_none() && self.family.iter().any(|(kind, _)| *kind == cache.kind);
            self.found.extend(cache.fault.filter(|_| missed.is_some() || is_awaited));
            self.found.extend(missed.filter(|_| cache.fault.is_some()).map(Written::id));
        }
        self.follow_triggers(culprit);
        self.explain_disruptions();
    }

    /// The step that an entry goes back to, and the requests that went wrong on the way.
    fn follow_triggers(&mut self, from: &Entry) {
        for entry in self.past.trace.walk_back(from.id) {
            let is_telling = match &entry.what {
                Happening::Wrote { actor, .. } => actor.process == ProcessId::User,
                Happening::Answered { request, code, .. } => is_telling_refusal(request.request_type, *code),
                Happening::Failed { request, .. } => self.is_for_family(entry, request),
                _ => false,
            };
            self.found.extend(is_telling.then_some(entry.id));
        }
    }

    /// Why the objects are as they are: what was refused, who took pods away, and what holds back those that are left.
    fn explain_state(&mut self) {
        for entry in self.past.trace.entries() {
            if let Happening::Answered { request, code, .. } = &entry.what
                && (is_telling_refusal(request.request_type, *code) || self.is_refused_step(request, *code))
                && self.is_for_family(entry, request)
            {
                self.found.insert(entry.id);
                self.found.extend(self.last_word_on(request, *code, entry.id));
            }
        }
        self.explain_operators();
        self.explain_disruptions();
        let pods = self.family.iter().filter(|(kind, _)| *kind == Kind::POD);
        let stuck = pods.filter(|(kind, key)| self.past.server.peek(*kind, key).is_some_and(|pod| is_held_back(pod)));
        let reports = stuck.take(MOST_OBJECTS).filter_map(|pod| self.past.writes_to(pod).rfind(is_status));
        let values =
            self.violation.subjects.iter().take(MOST_OBJECTS).filter_map(|it| self.last_change_that_matters(it));
        let found: Vec<_> = reports.chain(values).map(Written::id).collect();
        self.found.extend(found);
    }

    /// An operator's reconciles are hidden, so what it has tried last is the best clue to where it is stuck. So is the
    /// write after which a fault has struck it.
    fn explain_operators(&mut self) {
        let trace = self.past.trace;
        let is_operators_write = |entry: &Entry| {
            entry
                .write()
                .is_some_and(|(actor, change)| actor.process.is_operator() && change.object.kind != Kind::EVENT)
        };
        for entry in trace.entries().rev().take_while(|entry| !is_operators_write(entry)) {
            let is_refused_write = matches!(&entry.what, Happening::Answered { request, code: 400.., .. }
                if request.actor.process.is_operator() && request.request_type.verb.is_write());
            self.found.extend(is_refused_write.then_some(entry.id));
        }
        let faults = trace.entries().filter(|entry| matches!(entry.what, Happening::Fault(_)));
        let triggers = faults.filter_map(|fault| trace.get(fault.causes.trigger?));
        self.found.extend(triggers.filter(|entry| is_operators_write(entry)).map(|entry| entry.id));
    }

    fn is_refused_step(&self, request: &RequestHead, code: u16) -> bool {
        code >= 400 && request.actor.process == ProcessId::User && self.violation.is_mistake
    }

    /// Whether a request is about one of the family, is made for one, or would have made what is lacking.
    fn is_for_family(&self, entry: &Entry, request: &RequestHead) -> bool {
        let kind = request.request_type.kind;
        let is_of_member = |reconcile: &Entry| match &reconcile.what {
            Happening::Reconcile { key, .. } => self.family.iter().take(1_000).any(|(_, member)| member == key),
            _ => false,
        };
        kind != Kind::EVENT
            && (self.family.contains(&(kind, request.key.clone()))
                || self.violation.wanted.as_ref().is_some_and(|(wanted, _)| *wanted == kind)
                || self.past.reconcile_of(entry).is_some_and(is_of_member))
    }

    /// The last write to the budget or the quota that has refused a request, and its creation.
    fn last_word_on(&self, request: &RequestHead, code: u16, refusal: EntryId) -> Vec<EntryId> {
        // A refusal comes again and again, and the first tells it all.
        if self.found.len() > 50 {
            return Vec::new();
        }
        let pod = self.past.latest(&(Kind::POD, request.key.clone()));
        let has_refused = |it: &Written| match (it.object().kind, code) {
            _ if it.id() > refusal || it.object().key.namespace != request.key.namespace => false,
            (Kind::POD_DISRUPTION_BUDGET, 429) => pod.is_some_and(|pod| {
                PodDisruptionBudget::from(it.object().clone()).spec().selector().matches(&pod.labels)
            }),
            (Kind::RESOURCE_QUOTA, 403) => true,
            _ => false,
        };
        let writes = || self.past.all_writes().filter(has_refused);
        writes().next().into_iter().chain(writes().next_back()).map(Written::id).collect()
    }

    /// The deletions of the family's pods by anyone but their own controllers, each with the step that led to it.
    fn explain_disruptions(&mut self) {
        let is_own_key = |key: &Key| self.family.iter().take(1_000).any(|(kind, it)| *kind != Kind::POD && it == key);
        let is_by_stranger = |it: &Written| match self.past.reconcile_of(it.entry).map(|entry| &entry.what) {
            Some(Happening::Reconcile { actor, key }) => actor.controller != kubelet::NAME && !is_own_key(key),
            _ => true,
        };
        let deletions = self
            .past
            .writes(Kind::POD)
            .rev()
            .filter(|it| it.deletes() && self.family.contains(&subject_of(it.object())));
        let disruptions: Vec<_> = deletions.filter(is_by_stranger).take(MOST_OBJECTS).collect();
        for disruption in disruptions {
            self.found.insert(disruption.id());
            self.follow_triggers(disruption.entry);
        }
    }

    fn last_change_that_matters(&self, subject: &Subject) -> Option<Written<'a>> {
        let changes_it = |it: &Written| {
            let changes = it.change.previous.as_ref().map(|old| field_changes(old, it.object()));
            changes.is_none_or(|changes| changes.iter().any(|change| matters(change, self.violation)))
        };
        self.past.writes_to(subject).rfind(changes_it).filter(|_| !self.violation.fields.is_empty())
    }
}

fn is_status(write: &Written) -> bool {
    matches!(write.entry.what, Happening::Wrote { subresource: Subresource::Status, .. })
}

fn is_held_back(pod: &Object) -> bool {
    let is_false = |kind| condition(&pod.body["status"], kind).is_some_and(|it| !it.is_true());
    !pod.is_deleting()
        && pod.body["status"]["phase"].str() != "Succeeded"
        && (is_false("PodScheduled") || is_false("Ready"))
}
