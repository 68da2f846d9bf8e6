use towtank_model::Json;
use towtank_model::api::{NodeSelectorTerm, PodSpec};

use super::{Applicant, Obstacle, Plugin, Prepared, add_shares};
use crate::scheduler::ledger::Ledger;
use crate::scheduler::room::Room;

const WEIGHT: i64 = 2;
const NOT_SELECTED: Obstacle =
    Obstacle { reason: "node(s) didn't match Pod's node affinity/selector", is_movable: false, ends_with: 0 };

struct NodeAffinity<'a>(PodSpec<'a>);

/// Whether the pod rules out some nodes by their labels or names.
pub(super) fn is_choosy(spec: PodSpec) -> bool {
    !spec.node_selector().is_empty() || spec.required_node_affinity().is_some()
}

pub(super) fn prepare<'a>(applicant: &'a Applicant, _: &Ledger) -> Prepared<'a> {
    let spec = applicant.tenant.pod.spec();
    (is_choosy(spec) || !spec.preferred_node_affinity().is_empty()).then(|| Box::new(NodeAffinity(spec)) as _)
}

impl Plugin for NodeAffinity<'_> {
    fn obstacle(&self, room: &Room) -> Option<&'static Obstacle> {
        (!self.0.selects(&room.node)).then_some(&NOT_SELECTED)
    }

    fn score(&self, rooms: &[&Room], totals: &mut [i64]) {
        let appeal = |room: &&Room| {
            let is_met = |wish: &&Json| NodeSelectorTerm(&wish["preference"]).selects(&room.node);
            self.0.preferred_node_affinity().iter().filter(is_met).map(|wish| wish["weight"].int()).sum()
        };
        add_shares(totals, &Vec::from_iter(rooms.iter().map(appeal)), WEIGHT);
    }
}
