use std::sync::Arc;

use towtank_apiserver::api::{Pod, StatefulSet, split_ordinal};
use towtank_apiserver::{Kind, Object, Table, format_str};

use super::{Dependents, Rest, Shortfall, reports};

pub(super) fn judge(rest: &Rest, set: Arc<Object>, dependents: &Dependents) -> Shortfall {
    let pods: Vec<Pod> = dependents.of(&set);
    let set = StatefulSet::from(set);
    let spec = set.spec();
    let ready = pods.iter().filter(|pod| pod.status().phase() == "Running" && pod.is_ready()).count();
    reports(&set, &[("replicas", pods.len()), ("readyReplicas", ready)])?;
    // A set waits for any pod that is not healthy, for as long as it takes.
    if pods.iter().any(|pod| !pod.is_active() || !pod.is_available(spec.min_ready_seconds(), rest.now)) {
        return Ok(());
    }
    let by_ordinal: Table<i64, &Pod> =
        pods.iter().filter_map(|pod| Some((split_ordinal(&pod.key.name)?.1, pod))).collect();
    if let Some(missing) = spec.ordinals().find(|ordinal| !by_ordinal.contains_key(ordinal)) {
        return if is_blocked(rest, &set, missing) {
            Ok(())
        } else {
            Err(format!("lacks its pod {}-{missing}", set.key.name))
        };
    }
    let updates_from = spec.first_ordinal() + spec.partition().unwrap_or(0);
    by_ordinal.iter().try_for_each(|(ordinal, pod)| {
        let is_due = spec.update_strategy() == "RollingUpdate" && *ordinal >= updates_from;
        if !spec.ordinals().contains(ordinal) {
            Err(format!("keeps {}, which it does not ask for", pod.key.name))
        } else if is_due && pod.labels.get_str("controller-revision-hash") != Some(set.status().update_revision()) {
            Err(format!("has not updated {}", pod.key.name))
        } else {
            Ok(())
        }
    })
}

/// Whether a stranger has the pod's name, or one of its claims is on its way out.
fn is_blocked(rest: &Rest, set: &StatefulSet, ordinal: i64) -> bool {
    let name = format_str!("{}-{ordinal}", set.key.name);
    let claims = set.spec().volume_claim_templates().iter().filter_map(|template| {
        let key = set.key.sibling(format_str!("{}-{name}", template["metadata"]["name"].str()));
        rest.server.peek(Kind::PERSISTENT_VOLUME_CLAIM, &key)
    });
    let is_leaving = |claim: &Arc<Object>| claim.is_deleting() || claim.controller().is_some_and(|it| it.name == name);
    rest.server.peek(Kind::POD, &set.key.sibling(name.clone())).is_some() || claims.into_iter().any(is_leaving)
}
