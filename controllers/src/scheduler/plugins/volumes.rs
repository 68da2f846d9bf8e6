use towtank_model::api::{Node, PersistentVolume};

use super::{Applicant, Obstacle, Plugin, Prepared};
use crate::nodes::{REGION, ZONE};
use crate::scheduler::ledger::Ledger;
use crate::scheduler::line::{POD_LEFT, STORAGE_CHANGED};
use crate::scheduler::room::Room;
use crate::scheduler::storage::{Claims, reaches};

const IN_USE: Obstacle = Obstacle {
    reason: "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by \
             another pod",
    is_movable: true,
    ends_with: POD_LEFT,
};
const OUT_OF_REACH: Obstacle = Obstacle {
    reason: "node(s) didn't match PersistentVolume's node affinity",
    is_movable: false,
    ends_with: STORAGE_CHANGED,
};
const NONE_TO_BIND: Obstacle =
    Obstacle { reason: "node(s) didn't find available persistent volumes to bind", ..OUT_OF_REACH };
const OTHER_ZONE: Obstacle = Obstacle { reason: "node(s) had no available volume zone", ..OUT_OF_REACH };

struct Volumes<'a> {
    claims: &'a Claims,
    is_taken: bool,
}

pub(super) fn prepare<'a>(applicant: &'a Applicant, ledger: &Ledger) -> Prepared<'a> {
    let claims = applicant.claims.as_ref()?;
    let is_taken = claims.exclusive.iter().any(|claim| ledger.claim_users.get(claim).is_some());
    Some(Box::new(Volumes { claims, is_taken }))
}

/// Older volumes say where they are in labels, with `__` between several zones.
fn is_in_zone_of(volume: &PersistentVolume, node: &Node) -> bool {
    let labels = [ZONE, REGION].map(|label| (volume.labels.get_str(label), node.labels.get_str(label)));
    labels.iter().all(|(_, own)| own.is_none())
        || labels.iter().all(|(wanted, own)| wanted.is_none_or(|all| all.split("__").any(|one| Some(one) == *own)))
}

impl Plugin for Volumes<'_> {
    fn obstacle(&self, Room { node, .. }: &Room) -> Option<&'static Obstacle> {
        if self.is_taken {
            Some(&IN_USE)
        } else if !self.claims.bound.iter().all(|volume| reaches(volume, node)) {
            Some(&OUT_OF_REACH)
        } else if self.claims.plan_for(node).is_none() {
            Some(&NONE_TO_BIND)
        } else {
            (!self.claims.bound.iter().all(|volume| is_in_zone_of(volume, node))).then_some(&OTHER_ZONE)
        }
    }
}
