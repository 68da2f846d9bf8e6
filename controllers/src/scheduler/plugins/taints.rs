use towtank_model::api::{PodSpec, Taint};
use towtank_model::json;

use super::{Applicant, Obstacle, Plugin, Prepared, add_shares};
use crate::scheduler::ledger::Ledger;
use crate::scheduler::room::Room;

const WEIGHT: i64 = 3;
const CORDONED: Obstacle = Obstacle { reason: "node(s) were unschedulable", is_movable: false, ends_with: 0 };
const TAINTED: Obstacle = Obstacle { reason: "node(s) had untolerated taint(s)", is_movable: false, ends_with: 0 };

struct Taints<'a>(PodSpec<'a>);

pub(super) fn prepare<'a>(applicant: &'a Applicant, ledger: &Ledger) -> Prepared<'a> {
    (ledger.restricted > 0).then(|| Box::new(Taints(applicant.tenant.pod.spec())) as _)
}

pub(super) fn repel(room: &Room, spec: PodSpec) -> bool {
    room.is_restricted && room.node.spec().taints().any(|it| it.effect() != "PreferNoSchedule" && !spec.tolerates(it))
}

impl Plugin for Taints<'_> {
    fn obstacle(&self, room: &Room) -> Option<&'static Obstacle> {
        let cordon = || json! { "effect": "NoSchedule", "key": "node.kubernetes.io/unschedulable" };
        if room.is_restricted && room.node.spec().unschedulable() && !self.0.tolerates(Taint(&cordon())) {
            return Some(&CORDONED);
        }
        repel(room, self.0).then_some(&TAINTED)
    }

    fn score(&self, rooms: &[&Room], totals: &mut [i64]) {
        let deters = |taint: &Taint| taint.effect() == "PreferNoSchedule" && !self.0.tolerates(*taint);
        let count =
            |room: &&Room| if room.is_restricted { room.node.spec().taints().filter(deters).count() } else { 0 };
        totals.iter_mut().for_each(|total| *total += 100 * WEIGHT);
        add_shares(totals, &Vec::from_iter(rooms.iter().map(|room| count(room) as i64)), -WEIGHT);
    }
}
