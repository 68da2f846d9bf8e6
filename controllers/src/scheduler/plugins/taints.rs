//! A cordon, or a taint that the pod does not tolerate, rules a node out. `PreferNoSchedule` only lowers its score.

use towtank_model::api::{PodSpec, Taint};
use towtank_model::json;

use super::{CycleState, Plugin, Prepared, Rejection, add_shares};
use crate::scheduler::cache::SchedulerCache;
use crate::scheduler::node_info::{NodeIndex, NodeInfo, Score};

const WEIGHT: Score = 3;
const CORDONED: Rejection = Rejection { reason: "node(s) were unschedulable", is_resolvable: false, until: 0 };
const TAINTED: Rejection = Rejection { reason: "node(s) had untolerated taint(s)", is_resolvable: false, until: 0 };

struct Taints<'a>(PodSpec<'a>);

pub(super) fn prepare<'a>(cycle: &'a CycleState, cache: &SchedulerCache) -> Prepared<'a> {
    (cache.restricted_count > 0).then(|| Box::new(Taints(cycle.info.pod.spec())) as _)
}

/// Whether the node has a taint that keeps this pod off it.
pub(super) fn has_untolerated_taint(info: &NodeInfo, spec: PodSpec) -> bool {
    info.is_restricted && info.node.spec().taints().any(|it| it.effect() != "PreferNoSchedule" && !spec.tolerates(it))
}

impl Plugin for Taints<'_> {
    fn filter(&self, info: &NodeInfo) -> Option<&'static Rejection> {
        // A pod that tolerates the taint of a cordon, as a DaemonSet's does, passes the cordon itself too.
        let cordon = || json! { "effect": "NoSchedule", "key": "node.kubernetes.io/unschedulable" };
        if info.is_restricted && info.node.spec().unschedulable() && !self.0.tolerates(Taint(&cordon())) {
            return Some(&CORDONED);
        }
        has_untolerated_taint(info, self.0).then_some(&TAINTED)
    }

    fn score(&self, all: &[NodeInfo], nodes: &[NodeIndex], totals: &mut [Score]) {
        let deters = |taint: &Taint| taint.effect() == "PreferNoSchedule" && !self.0.tolerates(*taint);
        let count =
            |info: &NodeInfo| if info.is_restricted { info.node.spec().taints().filter(deters).count() } else { 0 };
        // Fewer is better, so each node starts from the full score and loses its share.
        totals.iter_mut().for_each(|total| *total += 100 * WEIGHT);
        add_shares(totals, &Vec::from_iter(nodes.iter().map(|node| count(&all[*node]) as i64)), -WEIGHT);
    }
}
