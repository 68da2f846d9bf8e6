//! A Deployment at rest has finished its rollout, unless it is paused or a pod holds it up.

use std::sync::Arc;

use towtank_apiserver::Object;
use towtank_apiserver::api::{Deployment, DeploymentSpec, Pod, ReplicaSet};

use super::{Shortfall, Workloads, reports};

pub(super) fn judge(all: &Workloads, deployment: Arc<Object>) -> Result<(), Shortfall> {
    let deployment = Deployment::from(deployment);
    let spec = deployment.spec();
    let sets = all.dependents::<ReplicaSet>(&deployment);
    let total = |count: fn(&ReplicaSet) -> i64| sets.iter().map(count).sum::<i64>();
    let size = total(|set| set.spec().replicas());
    let available = total(|set| set.status().available_replicas());
    let pods = || sets.iter().flat_map(|set| all.dependents::<Pod>(set));
    // A rollout waits for any pod that is not available or will not stop, for as long as it takes.
    let is_blocked = available != size || pods().any(|pod| pod.is_deleting() && !pod.status().is_terminal());
    // Beside a pod that has ended, nothing tells Recreate that the last running one has gone (kubernetes#128798).
    let is_blocked = is_blocked || !spec.is_rolling() && size == 0 && pods().any(|pod| pod.status().is_terminal());
    if !spec.paused() && !is_blocked && !is_wedged(spec, &sets) {
        let updated = sets.iter().filter(|set| set.spec().template().equals_but_for_hash(spec.template()));
        match updated.map(|set| set.spec().replicas()).max() {
            None => return Err(Shortfall::NoReplicaSet),
            Some(updated) if [updated, size] != [spec.replicas(); 2] => {
                return Err(Shortfall::Rollout { size, updated, wanted: spec.replicas() });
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
