//! The races that end in a pod too many. In each the controller's cache lacks a pod of the same owner, and they differ
//! in why its expectations did not make it wait.

use std::time::Duration;

use towtank_apiserver::{Kind, Object, Subresource, Verb};
use towtank_controllers::leader_election;

use super::Case;
use super::stale_reads::stale_first_list;
use crate::past::Written;
use crate::plan::{Actor, Fault, FaultChange};
use crate::trace::{Entry, EntryId, Happening, RequestType};

const EXPECTATIONS_LAST: Duration = Duration::from_mins(5);

/// A pod too many, and one write by which its owner had gained a pod that the cache lacked.
struct Unseen<'a> {
    surplus: Written<'a>,
    reconcile: &'a Entry,
    sibling: Written<'a>,
}

/// Has `explain` look at each such write, and adds the entries that all these races have to those that it finds.
fn explained(case: &Case, explain: impl Fn(&Unseen) -> Option<Vec<EntryId>>) -> Option<Vec<EntryId>> {
    let (surplus, reconcile) = case.culprit()?;
    let owner = &surplus.object().controller()?.uid;
    // To act before the first list is a mistake, and no race.
    let seen = reconcile.causes.version_read(Kind::POD)?;
    let is_gained = |it: &Written| {
        let is_owned = |pod: &Object| pod.controller().is_some_and(|it| it.uid == *owner);
        is_owned(it.object()) && it.change.previous.as_ref().is_none_or(|old| !is_owned(old))
    };
    let unseen = case.past.writes(Kind::POD).filter(|it| it.version() > seen && it.id() < surplus.id());
    unseen.filter(|it| is_gained(it) && it.entry.causes.reconcile != Some(reconcile.id)).find_map(|sibling| {
        let own = explain(&Unseen { surplus, reconcile, sibling })?;
        Some([own, vec![sibling.id(), reconcile.id, surplus.id()]].concat())
    })
}

pub(super) fn reply_was_lost(case: &Case) -> Option<Vec<EntryId>> {
    let creation = RequestType { verb: Verb::Create, kind: Kind::POD, subresource: Subresource::None };
    explained(case, |Unseen { surplus, sibling, .. }| {
        let made_by = case.past.reconcile_of(sibling.entry).filter(|_| sibling.actor == surplus.actor)?;
        // The event of a pod that nobody expects any more settles the expectation of another. So the reply may be one
        // of the same sync, or of an earlier one whose pod was still unseen.
        let is_of_owner = |it: &Written| it.creates() && it.object().controller() == surplus.object().controller();
        let earlier = case.past.missed(made_by, Kind::POD).filter(is_of_owner);
        let syncs: Vec<_> = earlier.filter_map(|it| it.entry.causes.reconcile).chain([made_by.id]).collect();
        let lost = case.past.trace.entries().rfind(|entry| {
            matches!(&entry.what, Happening::Failed { request, committed: true, .. } if request.request_type == creation)
                && entry.causes.reconcile.is_some_and(|it| syncs.contains(&it))
        })?;
        Some(lost.causes.fault.into_iter().chain([lost.id]).collect())
    })
}

pub(super) fn two_managers_took_turns(case: &Case) -> Option<Vec<EntryId>> {
    explained(case, |Unseen { surplus, sibling, .. }| {
        let managers = [surplus.actor.process, sibling.actor.process];
        let stops_election = |entry: &&Entry| {
            let Happening::Fault(change) = &entry.what else { return false };
            let FaultChange::Inject(Fault::Pause(target), _) = **change else { return false };
            managers.iter().any(|&process| target.includes(Actor { process, controller: leader_election::NAME }))
        };
        let pause = case.past.trace.entries().rfind(|entry| entry.id < surplus.id() && stops_election(entry))?;
        (managers[0] != managers[1] && sibling.actor.controller == surplus.actor.controller).then(|| vec![pause.id])
    })
}

pub(super) fn first_list_was_stale(case: &Case) -> Option<Vec<EntryId>> {
    explained(case, |Unseen { surplus, reconcile, sibling }| {
        stale_first_list(case.past, surplus.actor.process, reconcile, *sibling)
    })
}

pub(super) fn expectation_expired(case: &Case) -> Option<Vec<EntryId>> {
    explained(case, |Unseen { surplus, reconcile, sibling }| {
        let expected_since = case.past.reconcile_of(sibling.entry)?.at;
        let lag = reconcile.causes.caches().iter().find(|cache| cache.kind == Kind::POD)?.fault;
        (sibling.creates() && sibling.actor == surplus.actor && reconcile.at - expected_since > EXPECTATIONS_LAST)
            .then(|| lag.into_iter().collect())
    })
}
