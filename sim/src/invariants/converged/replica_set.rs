//! A ReplicaSet at rest has as many active pods as it asks for.

use std::sync::Arc;

use towtank_apiserver::Object;
use towtank_apiserver::api::{Pod, ReplicaSet};

use super::{Shortfall, Workloads, reports};

/// Also for a ReplicationController, which has the same fields.
pub(super) fn judge(all: &Workloads, set: Arc<Object>) -> Result<(), Shortfall> {
    let pods: Vec<Pod> = all.dependents(&set);
    let set = ReplicaSet::from(set);
    let spec = set.spec();
    let active = || pods.iter().filter(|pod| pod.is_active());
    let count = active().count();
    if count as i64 != spec.replicas() {
        return Err(Shortfall::Replicas { active: count, wanted: spec.replicas() });
    }
    let ready = active().filter(|pod| pod.is_ready()).count();
    let available = active().filter(|pod| pod.is_available(spec.min_ready_seconds(), all.rest.now)).count();
    reports(&set, &[("replicas", count), ("readyReplicas", ready), ("availableReplicas", available)])
}
