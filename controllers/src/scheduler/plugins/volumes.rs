//! A node must reach the pod's bound volumes, and there must be a volume for it, or a way to make one, for each
//! other claim.

use towtank_model::api::{Node, PersistentVolume};

use super::{CycleState, Plugin, Prepared, Rejection};
use crate::nodes::{REGION, ZONE};
use crate::scheduler::cache::SchedulerCache;
use crate::scheduler::node_info::NodeInfo;
use crate::scheduler::queue::{POD_REMOVED, STORAGE_CHANGED};
use crate::scheduler::volume_binder::PodClaims;
use crate::volumes::reaches;

const IN_USE: Rejection = Rejection {
    reason: "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by \
             another pod",
    is_resolvable: true,
    until: POD_REMOVED,
};
const OUT_OF_REACH: Rejection = Rejection {
    reason: "node(s) didn't match PersistentVolume's node affinity",
    is_resolvable: false,
    until: STORAGE_CHANGED,
};
const NONE_TO_BIND: Rejection =
    Rejection { reason: "node(s) didn't find available persistent volumes to bind", ..OUT_OF_REACH };
const OTHER_ZONE: Rejection = Rejection { reason: "node(s) had no available volume zone", ..OUT_OF_REACH };

struct Volumes<'a> {
    claims: &'a PodClaims,
    /// Whether another pod mounts one of its `ReadWriteOncePod` claims, which rules out every node.
    is_taken: bool,
}

pub(super) fn prepare<'a>(cycle: &'a CycleState, cache: &SchedulerCache) -> Prepared<'a> {
    let claims = cycle.claims.as_ref()?;
    let is_taken = claims.exclusive.iter().any(|claim| cache.by_claim.get(claim).is_some());
    Some(Box::new(Volumes { claims, is_taken }))
}

/// Older volumes say where they are in labels, with `__` between several zones.
fn is_in_zone_of(volume: &PersistentVolume, node: &Node) -> bool {
    let labels = [ZONE, REGION].map(|label| (volume.labels.get_str(label), node.labels.get_str(label)));
    labels.iter().all(|(_, own)| own.is_none())
        || labels.iter().all(|(wanted, own)| wanted.is_none_or(|all| all.split("__").any(|one| Some(one) == *own)))
}

impl Plugin for Volumes<'_> {
    fn filter(&self, NodeInfo { node, .. }: &NodeInfo) -> Option<&'static Rejection> {
        if self.is_taken {
            Some(&IN_USE)
        } else if !self.claims.bound.iter().all(|volume| reaches(volume, node)) {
            Some(&OUT_OF_REACH)
        } else if self.claims.volumes_on(node).is_none() {
            Some(&NONE_TO_BIND)
        } else {
            (!self.claims.bound.iter().all(|volume| is_in_zone_of(volume, node))).then_some(&OTHER_ZONE)
        }
    }
}
