//! The plugins: what rules a node out for a pod, and what makes one better than another.

mod host_ports;
mod node_affinity;
mod pod_affinity;
mod resources;
mod spread;
mod taints;
mod volumes;

use towtank_model::api::Namespace;

use super::cache::SchedulerCache;
use super::node_info::{NodeIndex, NodeInfo, Score};
use super::pod_info::PodInfo;
use super::queue::ClusterEvents;
use super::volume_binder::PodClaims;
use crate::runtime::Cache;

/// The pod that a cycle is about, with what it refers to.
pub(super) struct CycleState {
    pub(super) info: PodInfo,
    /// There whenever the pod mounts a claim.
    pub(super) claims: Option<PodClaims>,
    /// There whenever this pod or a placed one has affinity to others.
    pub(super) namespaces: Option<Cache<Namespace>>,
}

/// One concern, prepared for one pod.
pub(super) trait Plugin {
    /// Why the pod cannot go to this node, or `None` if this plugin lets it.
    fn filter(&self, _node: &NodeInfo) -> Option<&'static Rejection> {
        None
    }

    /// Keeps the nodes that pass [`Plugin::filter`], at the cost of one dynamic call for them all.
    fn retain_passing(&self, all: &[NodeInfo], nodes: &mut Vec<NodeIndex>) {
        nodes.retain(|node| self.filter(&all[*node]).is_none());
    }

    /// The reasons for a node that has been rejected, as the pod's condition gives them.
    fn explain(&self, _node: &NodeInfo, rejection: &Rejection) -> Vec<String> {
        vec![rejection.reason.into()]
    }

    /// Adds to each node's total from 0 to 100 times the plugin's weight. The nodes have passed every filter.
    fn score(&self, _all: &[NodeInfo], _nodes: &[NodeIndex], _totals: &mut [Score]) {}
}

/// Why a filter rules a node out.
pub(super) struct Rejection {
    pub(super) reason: &'static str,
    /// Whether the node may pass if pods leave it, so that preemption is worth a try.
    pub(super) is_resolvable: bool,
    /// What may lift it, beside a change to a node.
    pub(super) until: ClusterEvents,
}

/// `None` from a plugin that has nothing to say of this pod, which then costs nothing for each node.
type Prepared<'a> = Option<Box<dyn Plugin + 'a>>;

/// A node's first rejection, in this order, is the one that is reported.
const PLUGINS: [for<'a> fn(&'a CycleState, &SchedulerCache) -> Prepared<'a>; 7] = [
    taints::prepare,
    node_affinity::prepare,
    host_ports::prepare,
    resources::prepare,
    volumes::prepare,
    spread::prepare,
    pod_affinity::prepare,
];

/// The plugins that concern one pod. They hold counts from the cache, so a change to it calls for new ones.
pub(super) struct Plugins<'a>(Vec<Box<dyn Plugin + 'a>>);

impl<'a> Plugins<'a> {
    pub(super) fn prepare(cycle: &'a CycleState, cache: &SchedulerCache) -> Plugins<'a> {
        Plugins(PLUGINS.iter().filter_map(|prepare| prepare(cycle, cache)).collect())
    }

    pub(super) fn passes(&self, node: &NodeInfo) -> bool {
        self.0.iter().all(|plugin| plugin.filter(node).is_none())
    }

    pub(super) fn retain_passing(&self, all: &[NodeInfo], nodes: &mut Vec<NodeIndex>) {
        self.0.iter().for_each(|plugin| plugin.retain_passing(all, nodes));
    }

    /// With the reasons to report for it.
    pub(super) fn first_rejection(&self, node: &NodeInfo) -> Option<(&'static Rejection, Vec<String>)> {
        self.0.iter().find_map(|plugin| plugin.filter(node).map(|found| (found, plugin.explain(node, found))))
    }

    pub(super) fn scores(&self, all: &[NodeInfo], nodes: &[NodeIndex]) -> Vec<Score> {
        let mut totals = vec![0; nodes.len()];
        self.0.iter().for_each(|plugin| plugin.score(all, nodes, &mut totals));
        totals
    }
}

/// From 0 to 100, rounded down, for a `part` from 0 to `whole`.
fn percent(part: i64, whole: i64) -> Score {
    if whole > 0 { (100 * part / whole) as Score } else { 0 }
}

/// Adds each raw score as a share of the highest.
fn add_shares(totals: &mut [Score], raw: &[i64], weight: Score) {
    let highest = raw.iter().copied().max().unwrap_or(0);
    totals.iter_mut().zip(raw).for_each(|(total, raw)| *total += weight * percent(*raw, highest));
}
