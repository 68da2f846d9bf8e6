//! Topology spread constraints, and the two soft ones that the replicas of a workload have by default.

use towtank_model::api::{Pod, PodSpec};
use towtank_model::{Json, Kind, Selector};

use super::node_affinity::selects_nodes;
use super::{CycleState, Plugin, Prepared, Rejection, percent, taints};
use crate::nodes::{HOSTNAME, ZONE};
use crate::scheduler::cache::SchedulerCache;
use crate::scheduler::node_info::{NodeIndex, NodeInfo, Score};
use crate::scheduler::pod_groups::PodLabels;
use crate::scheduler::queue::{POD_ADDED, POD_REMOVED};
use crate::scheduler::topology::DomainCounts;

const WEIGHT: Score = 2;
/// By how much the crowding of a node mostly exceeds the least.
const USUAL_EXCESS: i64 = 16;
/// Crowding is reckoned in these fractions. They leave room for a `maxSkew` of 32 bits in each of many constraints.
const ONE: i64 = 1 << 26;
/// The topology keys and the `maxSkew` of kube-scheduler's default constraints.
const DEFAULT_SKEWS: [(&str, i64); 2] = [(HOSTNAME, 3), (ZONE, 5)];
const SPREAD_BY_DEFAULT: [Kind; 3] = [Kind::REPLICA_SET, Kind::STATEFUL_SET, Kind::REPLICATION_CONTROLLER];
const SKEWED: Rejection = Rejection {
    reason: "node(s) didn't match pod topology spread constraints",
    is_resolvable: true,
    until: POD_ADDED | POD_REMOVED,
};
const UNLABELLED: Rejection = Rejection {
    reason: "node(s) didn't match pod topology spread constraints (missing required label)",
    is_resolvable: false,
    until: 0,
};

#[derive(Default)]
struct Spread {
    /// Each with the most pods that a domain may have before this one joins it.
    hard: Vec<(DomainCounts, i64)>,
    /// Each with its `maxSkew`.
    soft: Vec<(DomainCounts, i64)>,
    /// Whether a node that lacks a soft constraint's label comes last.
    needs_labels: bool,
}

pub(super) fn prepare<'a>(cycle: &'a CycleState, cache: &SchedulerCache) -> Prepared<'a> {
    let pod = &cycle.info.pod;
    let constraints = pod.spec().topology_spread_constraints();
    if constraints.is_empty() {
        return Some(Box::new(by_default(pod, cache)?));
    }
    let mut spread = Spread { needs_labels: true, ..Spread::default() };
    for constraint in constraints {
        let selector = Selector::from_json(&constraint["labelSelector"]);
        let nodes = eligible_nodes(constraint, pod.spec(), cache);
        let is_counted = |it: &PodLabels| {
            it.namespace == pod.key.namespace && !it.is_deleting && !selector.is_empty() && selector.matches(&it.labels)
        };
        let mut counts = cache.domains(constraint["topologyKey"].str());
        let is_eligible = |node| nodes.as_ref().is_none_or(|nodes: &Vec<_>| nodes.binary_search(node).is_ok());
        let pods = cache.pods_where(&selector, is_counted).into_iter().flatten();
        counts.add(pods.filter(|(node, _)| is_eligible(*node)), 1);
        let skew = constraint["maxSkew"].int();
        if constraint["whenUnsatisfiable"].str() == "DoNotSchedule" {
            let (domains, fewest) = match &nodes {
                Some(nodes) => (counts.domains_among(nodes), counts.at_each(nodes).flatten().min()),
                None => counts.domains_and_lowest(),
            };
            // With fewer than `minDomains`, the missing ones count as empty.
            let fewest = fewest.filter(|_| domains as i64 >= constraint["minDomains"].int()).unwrap_or(0);
            // A pod that its own selector matches adds one to the domain that it joins.
            spread.hard.push((counts, fewest + skew - i64::from(selector.matches(&pod.labels))));
        } else {
            spread.soft.push((counts, skew));
        }
    }
    Some(Box::new(spread))
}

/// The nodes that count for a constraint, in order, or `None` if they all do.
fn eligible_nodes(constraint: &Json, spec: PodSpec, cache: &SchedulerCache) -> Option<Vec<NodeIndex>> {
    // A node counts only if it has the labels of all the constraints that are as hard, or as soft, as this one.
    let is_as_strict = |other: &&Json| other["whenUnsatisfiable"] == constraint["whenUnsatisfiable"];
    let peers = spec.topology_spread_constraints().iter().filter(is_as_strict);
    let labels: Vec<_> = peers.map(|it| cache.domains(it["topologyKey"].str())).collect();
    let heeds_affinity = constraint["nodeAffinityPolicy"].str() != "Ignore" && selects_nodes(spec);
    let heeds_taints = constraint["nodeTaintsPolicy"].str() == "Honor" && cache.restricted_count > 0;
    if !heeds_affinity && !heeds_taints && labels.iter().all(DomainCounts::covers_every_node) {
        return None;
    }
    let is_eligible = |node: &&NodeInfo| {
        labels.iter().all(|label| label.at(node).is_some())
            && (!heeds_affinity || spec.selects(&node.node))
            && !(heeds_taints && taints::has_untolerated_taint(node, spec))
    };
    Some(cache.nodes.iter().filter(is_eligible).map(|node| node.index).collect())
}

/// The default constraints, which spread a pod apart from the others of its controller. The first has no such others.
fn by_default(pod: &Pod, cache: &SchedulerCache) -> Option<Spread> {
    let owner = pod.controller().filter(|owner| SPREAD_BY_DEFAULT.iter().any(|kind| owner.kind == kind.name))?;
    let siblings = cache.by_controller.get(&owner.uid)?;
    let soft = DEFAULT_SKEWS.iter().map(|(label, skew)| {
        let mut counts = cache.domains(label);
        counts.add(siblings, 1);
        (counts, *skew)
    });
    Some(Spread { soft: soft.collect(), ..Spread::default() })
}

impl Plugin for Spread {
    fn filter(&self, node: &NodeInfo) -> Option<&'static Rejection> {
        for (counts, most) in &self.hard {
            match counts.at(node) {
                None => return Some(&UNLABELLED),
                Some(count) if count > *most => return Some(&SKEWED),
                Some(_) => {}
            }
        }
        None
    }

    fn retain_passing(&self, all: &[NodeInfo], nodes: &mut Vec<NodeIndex>) {
        if !self.hard.is_empty() {
            nodes.retain(|node| self.filter(&all[*node]).is_none());
        }
    }

    fn score(&self, _: &[NodeInfo], nodes: &[NodeIndex], totals: &mut [Score]) {
        // It starts at a half, so that cutting off the fraction rounds it. A node that comes last gets less than 0.
        let mut crowding = vec![ONE / 2; nodes.len()];
        for (counts, skew) in &self.soft {
            // One pod more means more where there are many small domains.
            let per_pod = (((counts.domains_among(nodes) + 2) as f64).ln() * ONE as f64) as i64;
            let allowance = (skew - 1) * ONE;
            let unlabelled = if self.needs_labels { i64::MIN } else { 0 };
            counts.add_weights(nodes, &mut crowding, |count| count * per_pod + allowance, unlabelled);
        }
        // As an unsigned number, the sum of a node that comes last is never the least.
        let (least, most) =
            crowding.iter().fold((u64::MAX, 0), |(least, most), sum| (least.min(*sum as u64), most.max(*sum)));
        let (least, most) = ((least / ONE as u64) as i64, most / ONE);
        let score_of = |excess: i64| WEIGHT * if most == 0 { 100 } else { percent(most - excess, most) };
        // Spreading keeps the sums close together, so a few divisions serve for all the nodes.
        let usual: Vec<_> = (0..=(most - least).min(USUAL_EXCESS)).map(score_of).collect();
        for (total, sum) in totals.iter_mut().zip(crowding).filter(|(_, sum)| *sum >= 0) {
            let excess = (sum >> ONE.ilog2()) - least;
            *total += usual.get(excess as usize).copied().unwrap_or_else(|| score_of(excess));
        }
    }
}
