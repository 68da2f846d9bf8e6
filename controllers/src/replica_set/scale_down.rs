//! Which pods go first when a set shrinks.

use std::cmp::Reverse;

use towtank_model::api::Pod;
use towtank_model::{Table, Time};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// The pods, with the least missed first. `related` are those whose spread over the nodes should stay even.
pub(super) fn order<'a>(pods: &'a [Pod], related: &[Pod], now: Time) -> Vec<&'a Pod> {
    let mut crowding: Table<&str, usize> = Table::default();
    for pod in related.iter().filter(|pod| pod.is_active()) {
        *crowding.entry(pod.spec().node_name()).or_default() += 1;
    }
    // Ages count by their order of magnitude, so that among pods of about one age the UID decides, as chance would.
    let magnitude = |since: Option<Time>| since.and_then(|since| (now - since).as_nanos().checked_ilog2());
    let mut pods: Vec<_> = pods.iter().collect();
    // Kubernetes' order. First go the pods without a node, then those that have come less far, the unready, the cheap,
    // those of the most crowded nodes, the lately ready, the often restarted and the young.
    pods.sort_by_cached_key(|pod| {
        let node = pod.spec().node_name();
        let status = pod.status();
        (
            !node.is_empty(),
            status.progress(),
            pod.is_ready(),
            pod.annotations.get_str(DELETION_COST).and_then(|cost| cost.parse::<i32>().ok()).unwrap_or(0),
            Reverse(crowding.get(node).copied().unwrap_or(0)),
            magnitude(pod.ready_since()),
            Reverse(status.most_restarts()),
            magnitude(pod.creation_timestamp),
            &pod.uid,
        )
    });
    pods
}
