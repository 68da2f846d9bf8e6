use std::sync::Arc;

use towtank_apiserver::Object;
use towtank_apiserver::api::{Deployment, DeploymentSpec, Pod, ReplicaSet};

use super::{Shortfall, Survey, reports};

pub(super) fn judge(survey: &Survey, deployment: Arc<Object>) -> Shortfall {
    let deployment = Deployment::from(deployment);
    let (spec, sets): (_, Vec<ReplicaSet>) = (deployment.spec(), survey.dependents(&deployment));
    let total = |count: fn(&ReplicaSet) -> i64| sets.iter().map(count).sum::<i64>();
    let size = total(|set| set.spec().replicas());
    let available = total(|set| set.status().available_replicas());
    let pods = || sets.iter().flat_map(|set| survey.dependents::<Pod>(set));
    // A rollout waits for any pod that is not available or will not stop, for as long as it takes.
    let is_blocked = available != size || pods().any(|pod| pod.is_deleting() && !pod.status().is_terminal());
    if !spec.paused() && !is_blocked && !is_wedged(spec, &sets) {
        let updated = sets.iter().filter(|set| set.spec().template().equals_but_for_hash(spec.template()));
        match updated.map(|set| set.spec().replicas()).max() {
            None => return Err("has no ReplicaSet of its template".into()),
            Some(updated) if [updated, size] != [spec.replicas(); 2] => {
                return Err(format!("has {size} pods, {updated} of them updated, and asks for {}", spec.replicas()));
            }
            Some(_) => {}
        }
    }
    let replicas = total(|set| set.status().replicas());
    reports(&deployment, &[("replicas", replicas as usize), ("availableReplicas", available as usize)])
}

/// Kubernetes moves no rollout on while a set is noted as sized for other `replicas`. In two states its scaling does
/// nothing, and so the note stays.
fn is_wedged(spec: DeploymentSpec, sets: &[ReplicaSet]) -> bool {
    let active: Vec<_> = sets.iter().filter(|set| set.spec().replicas() > 0).collect();
    let noted = |set: &ReplicaSet| set.annotations.get_str("deployment.kubernetes.io/desired-replicas")?.parse().ok();
    active.iter().any(|set| noted(set).is_some_and(|replicas: i64| replicas != spec.replicas()))
        && match active[..] {
            [only] => only.spec().replicas() == spec.replicas(),
            _ => !spec.is_rolling(),
        }
}
