//! How each of Kubernetes' own races shows in the trace of a run.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::Pod;
use towtank_apiserver::{Change, EventType, Kind, Object};
use towtank_controllers::named;

use super::Evidence;
use crate::invariants::{Shortfall, Unconverged};
use crate::plan::{Fault, FaultChange};
use crate::trace::{ExitCause, Happening};

pub(super) fn pod_went_unseen(evidence: &Evidence) -> bool {
    let is_adoption = |it: &Change| {
        it.previous.as_ref().is_some_and(|old| old.controller().is_none()) && it.object.controller().is_some()
    };
    let is_gained =
        |it: &Change| it.what == EventType::Added && evidence.stems_from_subject(&it.object) || is_adoption(it);
    evidence.writes(Kind::POD).filter(|(_, it)| is_gained(it)).any(|(actor, Change { object: pod, .. })| {
        evidence
            .leaving_version(Kind::POD, &pod.uid)
            .is_some_and(|leaving| !evidence.was_seen(actor.process, pod, leaving))
    })
}

pub(super) fn user_of_claim_went_unseen(evidence: &Evidence) -> bool {
    let lister = evidence.trace.recent().rev().find_map(|entry| match &entry.what {
        Happening::Answered { request, .. } if request.actor.controller == named::STORAGE_PROTECTION => {
            (request.request_type.kind == Kind::POD).then_some(request.actor.process)
        }
        _ => None,
    });
    let uses_subject = |pod: &Arc<Object>| {
        let is_subject = |key| evidence.violation.subjects.contains(&(Kind::PERSISTENT_VOLUME_CLAIM, key));
        Pod::from(pod.clone()).claims().any(|(key, _)| is_subject(key))
    };
    let pods = |what| evidence.writes(Kind::POD).filter(move |(_, it)| it.what == what).map(|(_, it)| &it.object);
    pods(EventType::Added).filter(|pod| uses_subject(pod)).any(|pod| {
        let gone = pods(EventType::Deleted).find(|it| it.uid == pod.uid);
        gone.zip(lister).is_some_and(|(gone, lister)| !evidence.was_seen(lister, pod, gone.resource_version))
    })
}

pub(super) fn claim_was_collected(evidence: &Evidence) -> bool {
    let Some(Unconverged { shortfall: Shortfall::MissingPod(missing), .. }) = evidence.violation.finding_as() else {
        return false;
    };
    let is_of_subject =
        |claim: &Object| claim.controller().is_some_and(|owner| owner.kind == Kind::POD.name && owner.name == *missing);
    evidence
        .writes(Kind::PERSISTENT_VOLUME_CLAIM)
        .any(|(_, change)| change.what == EventType::Deleted && is_of_subject(&change.object))
}

/// Whether a process that was down starts again at this entry.
fn is_start(what: &Happening) -> bool {
    match what {
        Happening::Fault(change) => matches!(
            **change,
            FaultChange::Undo(Fault::Crash(_)) | FaultChange::Inject(Fault::Crash(_), Some(Duration::ZERO))
        ),
        Happening::Exit { cause, .. } => matches!(cause, ExitCause::BuiltIn(_)),
        _ => false,
    }
}

pub(super) fn first_list_was_stale(evidence: &Evidence) -> bool {
    // A list that lacks what was written before its process started did not just take long to arrive.
    let mut written = 0;
    let mut written_before_start = 0;
    evidence.trace.recent().any(|entry| {
        match &entry.what {
            Happening::Wrote { change, .. } if change.object.kind == Kind::POD => {
                written = change.object.resource_version
            }
            what if is_start(what) => written_before_start = written,
            Happening::Cached { kind: Kind::POD, is_first: true, version, .. } => {
                return *version < written_before_start;
            }
            _ => {}
        }
        false
    })
}

pub(super) fn two_managers_took_turns(evidence: &Evidence) -> bool {
    let mut creators: Vec<_> = evidence
        .writes(Kind::POD)
        .filter(|(_, it)| it.what == EventType::Added)
        .map(|(actor, _)| actor.process)
        .collect();
    creators.dedup();
    let is_resume = |change: &FaultChange| matches!(change, FaultChange::Undo(Fault::Pause(_)));
    creators.len() > 1 && evidence.any(|it| matches!(it, Happening::Fault(change) if is_resume(change)))
}

pub(super) fn reply_was_lost(evidence: &Evidence) -> bool {
    evidence.any(
        |it| matches!(it, Happening::Failed { request, committed: true, .. } if request.request_type.kind == Kind::POD),
    )
}

pub(super) fn expectation_expired(evidence: &Evidence) -> bool {
    let Some((culprit, actor, surplus)) = evidence.culprit() else { return false };
    let is_old_sibling = |change: &Change| {
        let age = change.object.creation_timestamp.map(|created| culprit.at - created);
        change.what == EventType::Added
            && change.object.controller() == surplus.object.controller()
            && age > Some(Duration::from_mins(5))
    };
    culprit.causes.reconcile.is_some_and(|began| evidence.was_behind(began, actor.process, Kind::POD, is_old_sibling))
}

pub(super) fn dependent_was_unseen(evidence: &Evidence) -> bool {
    let Some((_, actor, Change { previous: Some(dependent), object, .. })) = evidence.culprit() else { return false };
    let is_cited = |owner: &Object| dependent.owner_references.iter().any(|it| it.uid == owner.uid);
    // The cache may be behind as the deletion begins, or go back in time before the collector ends it.
    let mut moments = evidence.trace.recent().filter_map(|entry| match &entry.what {
        Happening::Wrote { change, .. } if change.object.is_deleting() && is_cited(&change.object) => {
            Some(entry.causes.reconcile.unwrap_or(entry.id))
        }
        _ => None,
    });
    let gains_owner = |it: &Change| {
        it.object.uid == object.uid
            && it.object.owner_references == dependent.owner_references
            && it.previous.as_ref().is_none_or(|old| old.owner_references != it.object.owner_references)
    };
    moments.any(|moment| evidence.was_behind(moment, actor.process, object.kind, gains_owner))
}

pub(super) fn claim_never_had_an_owner(evidence: &Evidence) -> bool {
    let claims = evidence.writes(Kind::PERSISTENT_VOLUME_CLAIM).map(|(_, change)| &change.object);
    claims
        .filter(|it| evidence.violation.subjects.contains(&(it.kind, it.key.clone())))
        .all(|it| it.owner_references.is_empty())
}

pub(super) fn revision_was_unseen(evidence: &Evidence) -> bool {
    let Some((culprit, actor, _)) = evidence.culprit() else { return false };
    let Some(began) = culprit.causes.reconcile else { return false };
    let current = |set: &Object| set.body["status"]["currentRevision"].clone();
    let names_it =
        |change: &Change| change.previous.as_ref().is_some_and(|old| current(old) != current(&change.object));
    evidence.was_behind(began, actor.process, Kind::STATEFUL_SET, names_it)
        || evidence
            .was_behind(began, actor.process, Kind::CONTROLLER_REVISION, |change| change.what == EventType::Added)
}

pub(super) fn job_overshot(evidence: &Evidence) -> bool {
    let has_overshot = |job: &&Arc<Object>| {
        job.body["spec"]["completions"].as_int().is_some_and(|wanted| job.body["status"]["succeeded"].int() > wanted)
    };
    evidence.server.peek_all(Kind::JOB, "").filter(has_overshot).any(|job| {
        evidence.reconciled_writes().any(|(began, actor, change)| {
            change.what == EventType::Added
                && change.object.is_controlled_by(job)
                && evidence.was_behind(began, actor.process, Kind::JOB, |it| it.object.uid == job.uid)
        })
    })
}

pub(super) fn count_missed_a_create(evidence: &Evidence) -> bool {
    let Some((_, _, surplus)) = evidence.culprit() else { return false };
    evidence.reconciled_writes().any(|(began, actor, change)| {
        let is_create =
            |it: &Change| it.what == EventType::Added && it.object.key.namespace == change.object.key.namespace;
        actor.controller == named::RESOURCE_QUOTA
            && evidence.was_behind(began, actor.process, surplus.object.kind, is_create)
    })
}
