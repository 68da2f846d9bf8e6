//! A pod's node selector and required node affinity rule nodes out, and its preferred node affinity ranks the rest.

use towtank_model::Json;
use towtank_model::api::{NodeSelectorTerm, PodSpec};

use super::{CycleState, Plugin, Prepared, Rejection, add_shares};
use crate::scheduler::cache::SchedulerCache;
use crate::scheduler::node_info::{NodeIndex, NodeInfo, Score};

const WEIGHT: Score = 2;
const NOT_SELECTED: Rejection =
    Rejection { reason: "node(s) didn't match Pod's node affinity/selector", is_resolvable: false, until: 0 };

struct NodeAffinity<'a>(PodSpec<'a>);

/// Whether the pod rules out some nodes by their labels or names.
pub(super) fn selects_nodes(spec: PodSpec) -> bool {
    !spec.node_selector().is_empty() || spec.required_node_affinity().is_some()
}

pub(super) fn prepare<'a>(cycle: &'a CycleState, _: &SchedulerCache) -> Prepared<'a> {
    let spec = cycle.info.pod.spec();
    (selects_nodes(spec) || !spec.preferred_node_affinity().is_empty()).then(|| Box::new(NodeAffinity(spec)) as _)
}

impl Plugin for NodeAffinity<'_> {
    fn filter(&self, info: &NodeInfo) -> Option<&'static Rejection> {
        (!self.0.selects(&info.node)).then_some(&NOT_SELECTED)
    }

    fn score(&self, all: &[NodeInfo], nodes: &[NodeIndex], totals: &mut [Score]) {
        let preference = |node: &NodeIndex| {
            let is_met = |term: &&Json| NodeSelectorTerm(&term["preference"]).selects(&all[*node].node);
            self.0.preferred_node_affinity().iter().filter(is_met).map(|term| term["weight"].int()).sum()
        };
        add_shares(totals, &Vec::from_iter(nodes.iter().map(preference)), WEIGHT);
    }
}
