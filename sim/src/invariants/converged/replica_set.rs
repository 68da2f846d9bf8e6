use std::sync::Arc;

use towtank_apiserver::Object;
use towtank_apiserver::api::{Pod, ReplicaSet};

use super::{Shortfall, Survey, reports};

/// Also for a ReplicationController, which has the same fields.
pub(super) fn judge(survey: &Survey, set: Arc<Object>) -> Shortfall {
    let pods: Vec<Pod> = survey.dependents(&set);
    let set = ReplicaSet::from(set);
    let spec = set.spec();
    let active = || pods.iter().filter(|pod| pod.is_active());
    let count = active().count();
    if count as i64 != spec.replicas() {
        return Err(format!("has {count} active pods, and asks for {}", spec.replicas()));
    }
    let ready = active().filter(|pod| pod.is_ready()).count();
    let available = active().filter(|pod| pod.is_available(spec.min_ready_seconds(), survey.rest.now)).count();
    reports(&set, &[("replicas", count), ("readyReplicas", ready), ("availableReplicas", available)])
}
