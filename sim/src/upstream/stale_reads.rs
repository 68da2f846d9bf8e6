//! The races in which one sync goes wrong because its cache lacks one write.

use std::time::Duration;

use towtank_apiserver::api::{StatefulSetSpec, StatefulSetStatus};
use towtank_apiserver::{Key, Kind, Object, Propagation};
use towtank_controllers::named;

use super::Case;
use crate::past::{Past, Written, subject_of};
use crate::plan::{Fault, ProcessId};
use crate::trace::{Entry, EntryId, Happening};

/// For so long a deleted namespace is left alone, so that every API server can learn of its deletion.
const DELETION_DELAY: Duration = Duration::from_secs(5);

/// The entries of a process's first list of pods, if that was answered after a write and yet lacked it.
pub(super) fn stale_first_list(past: Past, whose: ProcessId, before: &Entry, write: Written) -> Option<Vec<EntryId>> {
    let (list, version) =
        past.trace.entries().rev().filter(|it| it.id < before.id).find_map(|entry| match entry.what {
            Happening::Cached { process, kind: Kind::POD, is_first: true, version, .. } if process == whose => {
                Some((entry, version))
            }
            _ => None,
        })?;
    let answer = list.causes.trigger.filter(|answer| write.id() < *answer && write.version() > version)?;
    Some(list.causes.fault.into_iter().chain([answer, list.id]).collect())
}

pub(super) fn first_list_had_deleted_pod(case: &Case) -> Option<Vec<EntryId>> {
    let start = case.past.trace.get(case.violation.culprit?)?;
    let Happening::Started { actor, pod } = &start.what else { return None };
    let reconcile = case.past.reconcile_of(start)?;
    let mut missed = case.past.missed(reconcile, Kind::POD);
    let removal = missed.find(|it| it.object().key == *pod && it.change.current().is_none())?;
    let list = stale_first_list(case.past, actor.process, reconcile, removal)?;
    Some([list, vec![removal.id(), start.id]].concat())
}

pub(super) fn dependent_was_unseen(case: &Case) -> Option<Vec<EntryId>> {
    let (culprit, _) = case.culprit().filter(|(it, _)| it.actor.controller == named::GARBAGE_COLLECTOR)?;
    let dependent = culprit.change.previous.as_ref()?;
    let orphans = |owner: &Object| owner.has_finalizer(Propagation::Orphan.finalizer());
    let lets_go = |it: &Written| {
        it.change.previous.as_deref().is_some_and(orphans) && it.change.current().is_none_or(|now| !orphans(now))
    };
    let cites = |dependent: &Object, owner: &Object| dependent.owner_references.iter().any(|it| it.uid == owner.uid);
    case.past.all_writes().filter(|it| cites(dependent, it.object()) && lets_go(it)).find_map(|release| {
        let reconcile = case.past.reconcile_of(release.entry)?;
        // The collector does not wait for the list of a kind that has only just come into use.
        let seen = reconcile.causes.version_read(dependent.kind).unwrap_or(0);
        let gain = case.past.writes(dependent.kind).rfind(|it| {
            it.object().uid == dependent.uid
                && cites(it.object(), release.object())
                && it.change.previous.as_ref().is_none_or(|old| !cites(old, release.object()))
        })?;
        (gain.version() > seen).then(|| vec![gain.id(), reconcile.id, release.id(), culprit.id()])
    })
}

pub(super) fn claim_was_never_tended(case: &Case) -> Option<Vec<EntryId>> {
    let past = case.past;
    let creation = past.writes_to(case.subject(Kind::PERSISTENT_VOLUME_CLAIM)?).rfind(|it| it.creates())?;
    let set = case.subject(Kind::STATEFUL_SET)?;
    // The sync that made the claim may not have seen the deletion yet.
    let seen = past.reconcile_of(creation.entry)?.causes.version_read(Kind::STATEFUL_SET)?;
    let deletion = past.writes_to(set).find(|it| it.version() > seen && it.deletes())?;
    // A sync that had the claim, found every pod available and met no failure would have given the claim its owner.
    let had_its_chance = |report: Written| {
        let body = &report.object().body;
        let is_whole =
            StatefulSetStatus(&body["status"]).available_replicas() == StatefulSetSpec(&body["spec"]).replicas();
        past.reconcile_of(report.entry).is_some_and(|sync| {
            let has_failed = |it: &Entry| it.causes.reconcile == Some(sync.id) && it.write().is_none();
            is_whole
                && sync.causes.version_read(Kind::PERSISTENT_VOLUME_CLAIM) >= Some(creation.version())
                && !past.trace.entries().any(has_failed)
        })
    };
    let mut meanwhile = past.writes_to(set).filter(|it| (creation.id()..deletion.id()).contains(&it.id()));
    (!meanwhile.any(had_its_chance)).then(|| vec![creation.id(), deletion.id()])
}

pub(super) fn revision_was_unseen(case: &Case) -> Option<Vec<EntryId>> {
    let (culprit, reconcile) = case.culprit()?;
    let current = |set: &Object| set.body["status"]["currentRevision"].to_str();
    let forgotten = current(culprit.change.previous.as_ref()?);
    let makes_it = |it: &Written| it.creates() && it.object().key == culprit.object().key.sibling(forgotten.clone());
    let names_it = |it: &Written| {
        it.object().uid == culprit.object().uid
            && current(it.object()) == forgotten
            && it.change.previous.as_ref().is_some_and(|old| current(old) != forgotten)
    };
    let unseen = (case.past.missed(reconcile, Kind::CONTROLLER_REVISION).find(makes_it))
        .or_else(|| case.past.missed(reconcile, Kind::STATEFUL_SET).find(names_it))?;
    Some(vec![unseen.id(), reconcile.id, culprit.id()])
}

pub(super) fn rollout_was_unseen(case: &Case) -> Option<Vec<EntryId>> {
    let rollouts = case.violation.subjects.iter().filter(|(kind, _)| *kind == Kind::REPLICATION_CONTROLLER);
    let creations = rollouts.filter_map(|rollout| case.past.writes_to(rollout).rfind(|it| it.creates()));
    let (earlier, later) = (creations.clone().min_by_key(|it| it.id())?, creations.max_by_key(|it| it.id())?);
    let reconcile = case.past.reconcile_of(later.entry)?;
    let unseen = case.past.missed(reconcile, Kind::REPLICATION_CONTROLLER).find(|it| it.id() == earlier.id())?;
    Some(vec![unseen.id(), reconcile.id, later.id(), case.violation.culprit?])
}

pub(super) fn count_missed_a_create(case: &Case) -> Option<Vec<EntryId>> {
    let past = case.past;
    let excess = Written::of(past.trace.get(case.violation.culprit?)?)?;
    let mut counts = past.writes_to(case.subject(Kind::RESOURCE_QUOTA)?).filter(|it| it.id() < excess.id());
    let count = counts.rfind(|it| it.actor.controller == named::RESOURCE_QUOTA)?;
    let reconcile = past.reconcile_of(count.entry)?;
    let uncounted = past.missed(reconcile, excess.object().kind).find(|it| {
        let (kind, key) = subject_of(it.object());
        it.creates()
            && key.namespace == excess.object().key.namespace
            && past.server.peek(kind, &key).is_some_and(|stored| stored.uid == it.object().uid)
    })?;
    Some(vec![uncounted.id(), reconcile.id, count.id(), excess.id()])
}

pub(super) fn admission_was_far_behind(case: &Case) -> Option<Vec<EntryId>> {
    let past = case.past;
    let leftover = case.violation.subjects.iter().find(|(kind, _)| *kind != Kind::NAMESPACE)?;
    let creation = past.writes_to(leftover).rfind(|it| it.creates())?;
    let namespace = (Kind::NAMESPACE, Key::cluster(leftover.1.namespace.clone()));
    let deletion = past.writes_to(&namespace).rfind(|it| it.deletes() && it.id() < creation.id())?;
    let freeze = past.trace.get(creation.entry.causes.fault?)?;
    let is_freeze = matches!(&freeze.what, Happening::Fault(change) if matches!(change.fault(), Fault::Freeze(_)));
    (is_freeze && creation.entry.at - deletion.entry.at >= DELETION_DELAY)
        .then(|| vec![freeze.id, deletion.id(), creation.id()])
}
