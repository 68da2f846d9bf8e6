//! A StatefulSet at rest has a pod for each ordinal, updated as far as its strategy says.

use std::sync::Arc;

use towtank_apiserver::api::{Pod, REVISION_HASH, StatefulSet, split_ordinal};
use towtank_apiserver::{Key, Kind, Object, Table, format_str};

use super::{AtRest, Shortfall, Workloads, reports};

pub(super) fn judge(all: &Workloads, set: Arc<Object>) -> Result<(), Shortfall> {
    let pods: Vec<Pod> = all.dependents(&set);
    let set = StatefulSet::from(set);
    let spec = set.spec();
    let ready = pods.iter().filter(|pod| pod.status().phase() == "Running" && pod.is_ready()).count();
    reports(&set, &[("replicas", pods.len()), ("readyReplicas", ready)])?;
    pods.iter()
        .filter(|pod| pod.is_active() && pod.status().phase() == "Pending")
        .try_for_each(|pod| has_claims(all, &set, pod))?;
    // A set waits for any pod that is not healthy, for as long as it takes.
    if pods.iter().any(|pod| !pod.is_active() || !pod.is_available(spec.min_ready_seconds(), all.rest.now)) {
        return Ok(());
    }
    let by_ordinal: Table<i64, &Pod> =
        pods.iter().filter_map(|pod| Some((split_ordinal(&pod.key.name)?.1, pod))).collect();
    if let Some(missing) = spec.ordinals().find(|ordinal| !by_ordinal.contains_key(ordinal)) {
        return if is_blocked(all.rest, &set, missing) {
            Ok(())
        } else {
            Err(Shortfall::MissingPod(format_str!("{}-{missing}", set.key.name)))
        };
    }
    let updates_from = spec.first_ordinal() + spec.partition().unwrap_or(0);
    by_ordinal.iter().try_for_each(|(ordinal, pod)| {
        let is_due = spec.update_strategy() == "RollingUpdate" && *ordinal >= updates_from;
        if !spec.ordinals().contains(ordinal) {
            Err(Shortfall::UnwantedPod(pod.key.name.clone()))
        } else if is_due && pod.labels.get_str(REVISION_HASH) != Some(set.status().update_revision()) {
            Err(Shortfall::NotUpdated(pod.key.name.clone()))
        } else {
            Ok(())
        }
    })
}

fn claims_of(set: &StatefulSet, pod: &str) -> impl Iterator<Item = Key> {
    let templates = set.spec().volume_claim_templates().iter();
    templates.map(move |template| set.key.sibling(format_str!("{}-{pod}", template["metadata"]["name"].str())))
}

/// The loss of a claim does not wake its set, so the set answers for it only if something has since.
fn has_claims(all: &Workloads, set: &StatefulSet, pod: &Pod) -> Result<(), Shortfall> {
    let is_overdue = |key: &Key| {
        all.lost_claims.get(key).is_some_and(|lost| *lost < set.resource_version)
            && all.rest.server.peek(Kind::PERSISTENT_VOLUME_CLAIM, key).is_none()
    };
    // An ordered set tends no pod behind one that it waits for.
    let is_tended = set.spec().pod_management_policy() == "Parallel"
        || set.status().replicas() - set.status().available_replicas() == 1;
    let is_member = split_ordinal(&pod.key.name).is_some_and(|(_, ordinal)| set.spec().ordinals().contains(&ordinal));
    match claims_of(set, &pod.key.name).find(is_overdue).filter(|_| is_tended && is_member) {
        Some(claim) => Err(Shortfall::MissingClaim { pod: pod.key.name.clone(), claim: claim.name }),
        None => Ok(()),
    }
}

/// Whether a stranger has the pod's name, or one of its claims is on its way out.
fn is_blocked(rest: &AtRest, set: &StatefulSet, ordinal: i64) -> bool {
    let name = format_str!("{}-{ordinal}", set.key.name);
    let claims = claims_of(set, &name).filter_map(|key| rest.server.peek(Kind::PERSISTENT_VOLUME_CLAIM, &key));
    let is_leaving = |claim: &Arc<Object>| claim.is_deleting() || claim.controller().is_some_and(|it| it.name == name);
    rest.server.peek(Kind::POD, &set.key.sibling(name.clone())).is_some() || claims.into_iter().any(is_leaving)
}
