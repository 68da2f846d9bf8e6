//! How each of Kubernetes' own races shows in the record of a run.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::Pod;
use towtank_apiserver::{Change, EventType, Kind, Object};

use super::Record;
use crate::cluster::Origin;
use crate::trace::Happening;

pub(super) fn pod_went_unseen(record: &Record) -> bool {
    let is_adoption = |it: &Change| {
        it.previous.as_ref().is_some_and(|old| old.controller().is_none()) && it.object.controller().is_some()
    };
    let is_gained =
        |it: &Change| it.what == EventType::Added && record.stems_from_subject(&it.object) || is_adoption(it);
    record.writes(Kind::POD).filter(|(_, it)| is_gained(it)).any(|(actor, Change { object: pod, .. })| {
        record.leaving_version(Kind::POD, &pod.uid).is_some_and(|leaving| !record.was_seen(actor.process, pod, leaving))
    })
}

pub(super) fn user_of_claim_went_unseen(record: &Record) -> bool {
    let lister = record.world.trace.recent().rev().find_map(|entry| match &entry.what {
        Happening::Answered { call, .. } if call.origin.actor.controller == "storage-protection" => {
            (call.kind == Kind::POD).then_some(call.origin.actor.process)
        }
        _ => None,
    });
    let uses_subject = |pod: &Arc<Object>| {
        let is_subject = |key| record.violation.subjects.contains(&(Kind::PERSISTENT_VOLUME_CLAIM, key));
        Pod::from(pod.clone()).claims().any(|(key, _)| is_subject(key))
    };
    let pods = |what| record.writes(Kind::POD).filter(move |(_, it)| it.what == what).map(|(_, it)| &it.object);
    pods(EventType::Added).filter(|pod| uses_subject(pod)).any(|pod| {
        let gone = pods(EventType::Deleted).find(|it| it.uid == pod.uid);
        gone.zip(lister).is_some_and(|(gone, lister)| !record.was_seen(lister, pod, gone.resource_version))
    })
}

pub(super) fn claim_was_collected(record: &Record) -> bool {
    let is_of_subject = |claim: &Object| {
        let pod = claim.controller().filter(|owner| owner.kind == Kind::POD.name);
        pod.is_some_and(|pod| record.violation.message.ends_with(&format!(" {}", pod.name)))
    };
    record
        .writes(Kind::PERSISTENT_VOLUME_CLAIM)
        .any(|(_, change)| change.what == EventType::Deleted && is_of_subject(&change.object))
}

fn tells_of_start(fault: &str) -> bool {
    fault.starts_with("start ") || fault.starts_with("restart ") || fault.contains(" exits and starts again")
}

pub(super) fn first_list_was_stale(record: &Record) -> bool {
    // A list that lacks what was written before its process started did not just take long to arrive.
    let mut written = 0;
    let mut written_before_start = 0;
    record.world.trace.recent().any(|entry| {
        match &entry.what {
            Happening::Wrote { change, .. } if change.object.kind == Kind::POD => {
                written = change.object.resource_version
            }
            Happening::Fault(text) if tells_of_start(text) => written_before_start = written,
            Happening::Cached { kind: Kind::POD, previous: None, version, .. } => {
                return *version < written_before_start;
            }
            _ => {}
        }
        false
    })
}

pub(super) fn two_managers_took_turns(record: &Record) -> bool {
    let mut creators: Vec<_> = record
        .writes(Kind::POD)
        .filter(|(_, it)| it.what == EventType::Added)
        .map(|(actor, _)| actor.process)
        .collect();
    creators.dedup();
    creators.len() > 1 && record.any(|it| matches!(it, Happening::Fault(text) if text.starts_with("resume")))
}

pub(super) fn reply_was_lost(record: &Record) -> bool {
    record.any(|it| matches!(it, Happening::Failed { call, committed: true, .. } if call.kind == Kind::POD))
}

pub(super) fn expectation_expired(record: &Record) -> bool {
    let Some((culprit, origin, surplus)) = record.culprit() else { return false };
    let is_old_sibling = |change: &Change| {
        let age = change.object.creation_timestamp.map(|created| culprit.at - created);
        change.what == EventType::Added
            && change.object.controller() == surplus.object.controller()
            && age > Some(Duration::from_mins(5))
    };
    origin.reconcile.is_some_and(|began| record.was_behind(began, origin.actor.process, Kind::POD, is_old_sibling))
}

pub(super) fn dependent_was_unseen(record: &Record) -> bool {
    let Some((_, origin, Change { previous: Some(dependent), object, .. })) = record.culprit() else { return false };
    let is_cited = |owner: &Object| dependent.owner_references.iter().any(|it| it.uid == owner.uid);
    // The cache may be behind as the deletion begins, or go back in time before the collector ends it.
    let mut moments = record.world.trace.recent().filter_map(|entry| match &entry.what {
        Happening::Wrote { origin, change, .. } if change.object.is_deleting() && is_cited(&change.object) => {
            Some(origin.reconcile.unwrap_or(entry.number))
        }
        _ => None,
    });
    let gains_owner = |it: &Change| {
        it.object.uid == object.uid
            && it.object.owner_references == dependent.owner_references
            && it.previous.as_ref().is_none_or(|old| old.owner_references != it.object.owner_references)
    };
    moments.any(|moment| record.was_behind(moment, origin.actor.process, object.kind, gains_owner))
}

pub(super) fn claim_never_had_an_owner(record: &Record) -> bool {
    let claims = record.writes(Kind::PERSISTENT_VOLUME_CLAIM).map(|(_, change)| &change.object);
    claims
        .filter(|it| record.violation.subjects.contains(&(it.kind, it.key.clone())))
        .all(|it| it.owner_references.is_empty())
}

pub(super) fn revision_was_unseen(record: &Record) -> bool {
    let Some((_, Origin { actor, reconcile: Some(began) }, _)) = record.culprit() else { return false };
    let current = |set: &Object| set.body["status"]["currentRevision"].clone();
    let names_it =
        |change: &Change| change.previous.as_ref().is_some_and(|old| current(old) != current(&change.object));
    record.was_behind(began, actor.process, Kind::STATEFUL_SET, names_it)
        || record.was_behind(began, actor.process, Kind::CONTROLLER_REVISION, |change| change.what == EventType::Added)
}

pub(super) fn job_overshot(record: &Record) -> bool {
    let has_overshot = |job: &&Arc<Object>| {
        job.body["spec"]["completions"].as_int().is_some_and(|wanted| job.body["status"]["succeeded"].int() > wanted)
    };
    record.world.server.peek_all(Kind::JOB, "").filter(has_overshot).any(|job| {
        record.world.trace.recent().any(|entry| match &entry.what {
            Happening::Wrote { origin: Origin { actor, reconcile: Some(began) }, change, .. } => {
                change.what == EventType::Added
                    && change.object.is_controlled_by(job)
                    && record.was_behind(*began, actor.process, Kind::JOB, |it| it.object.uid == job.uid)
            }
            _ => false,
        })
    })
}

pub(super) fn count_missed_a_create(record: &Record) -> bool {
    let Some((_, _, surplus)) = record.culprit() else { return false };
    record.world.trace.recent().any(|entry| match &entry.what {
        Happening::Wrote { origin: Origin { actor, reconcile: Some(began) }, change, .. } => {
            let is_create =
                |it: &Change| it.what == EventType::Added && it.object.key.namespace == change.object.key.namespace;
            actor.controller == "resourcequota"
                && record.was_behind(*began, actor.process, surplus.object.kind, is_create)
        }
        _ => false,
    })
}
