//! Finding the best node for a pod, or the reasons why there is none.
//!
//! The filters of the plugins leave the feasible nodes, their scores rank those, and the seed breaks a tie.

use towtank_model::api::{Node, Pod};
use towtank_model::{Str, Table};

use super::cache::{PodState, SchedulerCache};
use super::node_info::{NodeIndex, NodeInfo};
use super::plugins::{CycleState, Plugins};
use super::pod_info::PodInfo;
use super::queue::ClusterEvents;

/// Kubernetes stops looking once a share of the nodes fit, but never before this many do.
pub(super) const FEWEST_FEASIBLE: usize = 100;

/// All that the choice of a node depends on, beside the pod and the seed.
#[derive(Default)]
pub(super) struct Algorithm {
    pub(super) cache: SchedulerCache,
    /// By pod UID.
    pub(super) nominations: Table<Str, Nomination>,
    /// Where the last search stopped, so that every node of a large cluster gets its turn.
    next_start: NodeIndex,
}

/// A pod that has preempted others, and the node that is kept for it while they stop.
pub(super) struct Nomination {
    pub(super) info: PodInfo,
    pub(super) node: NodeIndex,
}

/// How many nodes each reason holds for.
#[derive(Default)]
pub(super) struct Reasons(Table<String, usize>);

/// The nodes that an extender has ruled out, each with the reason and whether preemption may help.
pub(super) type Refusals = Table<Str, (Str, bool)>;

/// Why a pod fits nowhere.
#[derive(Default)]
pub(super) struct Diagnosis {
    pub(super) message: String,
    /// What would make another try worth while.
    pub(super) until: ClusterEvents,
    /// The nodes on which it might fit if other pods left.
    pub(super) resolvable: Vec<NodeIndex>,
}

impl Reasons {
    pub(super) fn add(&mut self, reason: impl Into<String>, nodes: usize) {
        if nodes > 0 {
            *self.0.entry(reason.into()).or_default() += nodes;
        }
    }

    /// As Kubernetes words it, which sorts the reasons as text, with their counts in front.
    pub(super) fn sentence(&self, nodes: usize) -> String {
        let mut reasons: Vec<_> = self.0.iter().map(|(reason, nodes)| format!("{nodes} {reason}")).collect();
        reasons.sort();
        unavailable(nodes, &reasons.join(", "))
    }
}

pub(super) fn unavailable(nodes: usize, why: &str) -> String {
    // An extender may drop nodes and give no reason.
    if why.is_empty() {
        format!("0/{nodes} nodes are available:")
    } else {
        format!("0/{nodes} nodes are available: {why}.")
    }
}

/// How many feasible nodes are enough: half of all, less a point for every 125 nodes, down to 5%.
fn enough_of(nodes: usize) -> usize {
    FEWEST_FEASIBLE.max(nodes * 50_usize.saturating_sub(nodes / 125).max(5) / 100)
}

impl Algorithm {
    pub(super) fn nominate(&mut self, pod: &Pod, node: &str) {
        let nomination = Nomination { info: self.cache.pod_info(pod), node: self.cache.index_of(node) };
        self.nominations.insert(pod.uid.clone(), nomination);
    }

    /// Does something as if each other nominated pod that this one may not displace were on its node already.
    pub(super) fn with_nominated<T>(&mut self, pod: &Pod, act: impl FnOnce(&mut SchedulerCache) -> T) -> T {
        let comes_first = |it: &Pod| it.uid != pod.uid && it.spec().priority() >= pod.spec().priority();
        let others: Vec<_> = self.nominations.values().filter(|it| comes_first(&it.info.pod)).collect();
        for Nomination { info, node } in &others {
            self.cache.add(PodState { info: info.clone(), node: *node, is_assumed: true });
        }
        let result = act(&mut self.cache);
        others.iter().for_each(|it| drop(self.cache.remove(&it.info.pod.uid)));
        result
    }

    /// The feasible node with the highest score, with `chance` breaking ties.
    pub(super) fn best_node(&mut self, cycle: &CycleState, chance: u64) -> Option<NodeIndex> {
        self.with_feasible(cycle, true, |plugins, all, nodes| match nodes {
            [only] => Some(*only),
            _ => highest(nodes, &plugins.scores(all, nodes), chance),
        })
    }

    pub(super) fn feasible_nodes(&mut self, cycle: &CycleState, prefers_nominated: bool) -> Vec<Node> {
        self.with_feasible(cycle, prefers_nominated, |_, all, nodes| {
            nodes.iter().map(|it| all[*it].node.clone()).collect()
        })
    }

    #[inline]
    fn with_feasible<T>(
        &mut self,
        cycle: &CycleState,
        prefers_nominated: bool,
        then: impl FnOnce(&Plugins, &[NodeInfo], &[NodeIndex]) -> T,
    ) -> T {
        let pod = &cycle.info.pod;
        // A nominated pod may never come, so it can keep this one off a node but must not be what draws it there. A
        // node has to pass the filters both with the nominated pods and without them.
        let passes_with_nominated = (!self.nominations.is_empty()).then(|| {
            self.with_nominated(pod, |cache| {
                let plugins = Plugins::prepare(cycle, cache);
                Vec::from_iter(cache.nodes.iter().map(|node| plugins.passes(node)))
            })
        });
        let cache = &self.cache;
        let plugins = Plugins::prepare(cycle, cache);
        let is_open = |node: &NodeInfo| node.exists && passes_with_nominated.as_ref().is_none_or(|it| it[node.index]);
        let is_feasible = |node: &&NodeInfo| is_open(node) && plugins.passes(node);
        // Pods have been evicted for its sake there, so no other node is considered while that one fits.
        let nomination = self.nominations.get(&pod.uid).filter(|_| prefers_nominated);
        if let Some(own) = nomination.map(|own| &cache.nodes[own.node]).filter(is_feasible) {
            return then(&plugins, &cache.nodes, &[own.index]);
        }
        // A DaemonSet's pods name their nodes, and to try every node for each would take the square of their number.
        if let Some(name) = pod.spec().destined_node() {
            return then(
                &plugins,
                &cache.nodes,
                cache.node_named(name).filter(is_feasible).map(|it| it.index).as_slice(),
            );
        }
        let are_all_open = passes_with_nominated.is_none() && cache.node_count == cache.nodes.len();
        let feasible = find_feasible(cache, &mut self.next_start, |nodes| {
            if !are_all_open {
                nodes.retain(|node| is_open(&cache.nodes[*node]));
            }
            plugins.retain_passing(&cache.nodes, nodes);
        });
        then(&plugins, &cache.nodes, &feasible)
    }

    /// Goes over the nodes again to collect the reasons, which a pod that fits then never pays for.
    pub(super) fn diagnose(&mut self, cycle: &CycleState, refusals: &Refusals) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        let mut reasons = Reasons::default();
        let pod = &cycle.info.pod;
        let mut unexplained: Vec<_> = match pod.spec().destined_node() {
            Some(name) => self.cache.node_named(name).map(|node| node.index).into_iter().collect(),
            None => self.cache.nodes.iter().filter(|node| node.exists).map(|node| node.index).collect(),
        };
        reasons.add("node(s) didn't satisfy plugin(s) [NodeAffinity]", self.cache.node_count - unexplained.len());
        let mut examine = |cache: &mut SchedulerCache| {
            let plugins = Plugins::prepare(cycle, cache);
            unexplained.retain(|&node| {
                let Some((rejection, why)) = plugins.first_rejection(&cache.nodes[node]) else { return true };
                why.into_iter().for_each(|reason| reasons.add(reason, 1));
                diagnosis.until |= rejection.until;
                diagnosis.resolvable.extend(rejection.is_resolvable.then_some(node));
                false
            });
        };
        self.with_nominated(pod, &mut examine);
        // What is left passed only thanks to a nominated pod.
        if !self.nominations.is_empty() {
            examine(&mut self.cache);
        }
        for node in unexplained {
            // Nobody knows what an extender waits for.
            diagnosis.until = ClusterEvents::MAX;
            let Some((why, may_help)) = refusals.get(&self.cache.nodes[node].node.key.name) else { continue };
            reasons.add(why.as_str(), 1);
            diagnosis.resolvable.extend(may_help.then_some(node));
        }
        Diagnosis { message: reasons.sentence(self.cache.node_count), ..diagnosis }
    }
}

/// The node with the highest score, with `chance` breaking ties.
pub(super) fn highest<S: Copy + Ord>(nodes: &[NodeIndex], scores: &[S], chance: u64) -> Option<NodeIndex> {
    let highest = scores.iter().copied().fold(*scores.first()?, Ord::max);
    let ties = scores.iter().filter(|score| **score == highest).count();
    let mut best = nodes.iter().zip(scores).filter(|(_, score)| **score == highest);
    best.nth(chance as usize % ties).map(|(node, _)| *node)
}

/// Goes round the nodes from `start` until enough have passed the `filter`, and then moves `start` past the last.
///
/// They are filtered in batches, so that each plugin runs a tight loop of its own. A batch is never more than are
/// still wanted, so the search stops at the very node at which it would if it took them one by one.
fn find_feasible(
    cache: &SchedulerCache,
    start: &mut NodeIndex,
    filter: impl Fn(&mut Vec<NodeIndex>),
) -> Vec<NodeIndex> {
    let enough = enough_of(cache.node_count);
    let mut feasible = Vec::new();
    for mut untried in [*start..cache.nodes.len(), 0..*start] {
        while !untried.is_empty() {
            let end = untried.end.min(untried.start + enough - feasible.len());
            let mut batch = Vec::from_iter(std::mem::replace(&mut untried.start, end)..end);
            filter(&mut batch);
            match feasible.is_empty() {
                true => feasible = batch,
                false => feasible.append(&mut batch),
            }
            if feasible.len() == enough {
                *start = end;
                return feasible;
            }
        }
    }
    feasible
}
