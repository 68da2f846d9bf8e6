//! The races in which a controller waits for an event that never comes.

use std::time::Duration;

use towtank_apiserver::api::Pod;
use towtank_apiserver::{Key, Kind, Object};
use towtank_controllers::named;

use super::Case;
use crate::invariants::{Shortfall, Unconverged, WronglyListed};
use crate::past::{Past, Written};
use crate::plan::{Fault, FaultChange, ProcessId};
use crate::trace::{Entry, EntryId, Happening};

/// No reply takes longer, unless a fault holds it up.
const SLOWEST_REPLY: Duration = Duration::from_millis(3);

/// The entries of a gap in a process's watch in which it missed both this write and the deletion of its object.
fn gap_around(past: Past, whose: ProcessId, gain: Written) -> Option<Vec<EntryId>> {
    let object = gain.object();
    let leaving = past.writes(object.kind).find(|it| it.object().uid == object.uid && it.deletes())?;
    let mut news = past.trace.entries().filter_map(|entry| match &entry.what {
        Happening::Cached { process, kind, version, is_first, event } if (*process, *kind) == (whose, object.kind) => {
            (*version >= gain.version()).then_some((entry, *version, *is_first, event.is_none()))
        }
        _ => None,
    });
    let (relist, version, is_first, is_list) = news.next()?;
    // A restart forgets what was waited for.
    let has_restarted = is_first || news.any(|(_, _, is_first, _)| is_first);
    (is_list && version >= leaving.version() && !has_restarted)
        .then(|| relist.causes.fault.into_iter().chain([gain.id(), leaving.id(), relist.id]).collect())
}

/// The entry at which a controller last began to reconcile a key.
fn last_reconcile<'a>(past: Past<'a>, controller: &str, of: &Key) -> Option<&'a Entry> {
    past.trace.entries().rfind(
        |entry| matches!(&entry.what, Happening::Reconcile { actor, key } if actor.controller == controller && key == of),
    )
}

pub(super) fn pod_went_unseen(case: &Case) -> Option<Vec<EntryId>> {
    let Unconverged { workload, .. } = case.violation.finding_as()?;
    let is_owned = |pod: &Object| pod.is_controlled_by(workload);
    let own_work =
        || case.past.writes(Kind::POD).filter(|it| is_owned(it.object()) && it.entry.causes.reconcile.is_some());
    // Only the last sync that created anything has set the expectations that are still unmet.
    let last_sync = own_work().rfind(|it| it.creates()).and_then(|it| it.entry.causes.reconcile);
    let is_expected = |it: &Written| it.creates() && it.entry.causes.reconcile == last_sync;
    // The tombstone of an adopted pod shows it as the orphan that it was, and so wakes nobody.
    let is_adoption = |it: &Written| it.change.previous.as_ref().is_some_and(|old| !is_owned(old));
    own_work()
        .filter(|it| is_expected(it) || is_adoption(it))
        .find_map(|it| gap_around(case.past, it.actor.process, it))
}

pub(super) fn user_of_claim_went_unseen(case: &Case) -> Option<Vec<EntryId>> {
    let past = case.past;
    let (_, claim) = case.subject(Kind::PERSISTENT_VOLUME_CLAIM)?;
    let sync = last_reconcile(past, named::STORAGE_PROTECTION, claim)?;
    let (list, lister) = past.trace.entries().find_map(|entry| match &entry.what {
        Happening::Answered { request, .. } if entry.causes.reconcile == Some(sync.id) => Some((entry, request.actor)),
        _ => None,
    })?;
    let uses_it = |it: &Written| Pod::from(it.object().clone()).claims().any(|(key, _)| key == *claim);
    let was_listed = |pod: &Written| {
        let is_gone =
            |it: Written| it.id() < list.id && it.object().uid == pod.object().uid && it.change.current().is_none();
        pod.id() < list.id && !past.writes(Kind::POD).any(is_gone)
    };
    let mut users = past.writes(Kind::POD).filter(|it| it.creates() && uses_it(it) && was_listed(it));
    users.find_map(|pod| Some([gap_around(past, lister.process, pod)?, vec![list.id]].concat()))
}

pub(super) fn claim_was_collected(case: &Case) -> Option<Vec<EntryId>> {
    let Unconverged { workload, shortfall: Shortfall::MissingPod(pod) } = case.violation.finding_as()? else {
        return None;
    };
    let sync = last_reconcile(case.past, named::STATEFUL_SET, &workload.key)?;
    let seen = sync.causes.version_read(Kind::PERSISTENT_VOLUME_CLAIM)?;
    let removal = case.past.writes(Kind::PERSISTENT_VOLUME_CLAIM).rfind(|it| {
        let claim = it.object();
        it.change.current().is_none()
            && claim.key.namespace == workload.key.namespace
            && claim.controller().is_some_and(|owner| owner.kind == Kind::POD.name && owner.name == *pod)
    })?;
    (removal.version() > seen).then(|| vec![sync.id, removal.id()])
}

pub(super) fn claim_was_lost_unseen(case: &Case) -> Option<Vec<EntryId>> {
    let Unconverged { workload, shortfall: Shortfall::MissingClaim { claim, .. } } = case.violation.finding_as()?
    else {
        return None;
    };
    let sync = last_reconcile(case.past, named::STATEFUL_SET, &workload.key)?;
    let mut missed = case.past.missed(sync, Kind::PERSISTENT_VOLUME_CLAIM);
    let removal =
        missed.rfind(|it| it.change.current().is_none() && it.object().key == workload.key.sibling(claim.clone()))?;
    Some(vec![removal.id(), sync.id])
}

pub(super) fn slice_was_deleted_unnoticed(case: &Case) -> Option<Vec<EntryId>> {
    let past = case.past;
    let WronglyListed { service, kind: Kind::ENDPOINT_SLICE, .. } = case.violation.finding_as()? else { return None };
    // The controller tracks slices by the name of their Service, so those of an earlier namesake count too.
    let is_its =
        |slice: &Object| slice.controller().is_some_and(|it| slice.key.sibling(it.name.clone()) == service.key);
    let writes = || past.writes(Kind::ENDPOINT_SLICE).filter(|it| is_its(it.object()));
    let is_own = |it: &Written| it.actor.controller == named::ENDPOINT_SLICE;
    // Once it waits, it writes no more.
    let last_sync = writes().rfind(is_own)?.entry.causes.reconcile;
    writes().filter(|it| it.entry.causes.reconcile == last_sync && !it.deletes()).find_map(|write| {
        let removal = writes().find(|it| it.object().uid == write.object().uid && it.deletes() && !is_own(it))?;
        let seen = past.trace.entries().find(|entry| {
            matches!(entry.what, Happening::Cached { process, kind: Kind::ENDPOINT_SLICE, version, .. }
                if process == write.actor.process && version >= removal.version())
        })?;
        let delay = past.trace.entries().take_while(|entry| entry.id < seen.id).filter(|entry| {
            let Happening::Fault(change) = &entry.what else { return false };
            let is_pause = matches!(change.fault(), Fault::Pause(target) if target.includes(write.actor));
            is_pause || matches!(change.fault(), Fault::Partition(process, _) if *process == write.actor.process)
        });
        let delay = delay
            .last()
            .filter(|it| matches!(&it.what, Happening::Fault(it) if matches!(**it, FaultChange::Inject(..))));
        let overtook = (delay.is_some() || seen.at - write.entry.at <= SLOWEST_REPLY)
            .then(|| delay.map(|it| it.id).into_iter().chain([write.id(), removal.id(), seen.id]).collect());
        overtook.or_else(|| gap_around(past, write.actor.process, write).filter(|_| write.creates()))
    })
}

pub(super) fn job_was_never_recorded(case: &Case) -> Option<Vec<EntryId>> {
    let Unconverged { workload, shortfall: Shortfall::MissedRun(_) } = case.violation.finding_as()? else {
        return None;
    };
    let taken_name = |sync: EntryId| {
        case.past.trace.entries().find_map(|entry| match &entry.what {
            Happening::Answered { request, code: 409, .. }
                if entry.causes.reconcile == Some(sync) && request.request_type.kind == Kind::JOB =>
            {
                Some((entry.id, &request.key))
            }
            _ => None,
        })
    };
    // A sync that was woken by the one before it, and has met the same Job, is a retry.
    let sync = last_reconcile(case.past, named::CRON_JOB, &workload.key)?;
    let ((first, job), (again, same)) = taken_name(sync.causes.trigger?).zip(taken_name(sync.id))?;
    let create = case.past.writes(Kind::JOB).rfind(|it| it.creates() && it.object().key == *job)?;
    (job == same).then(|| vec![create.id(), first, again])
}
