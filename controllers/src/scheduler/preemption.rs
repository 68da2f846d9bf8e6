//! Choosing the pods that make way for a more important one.

use std::cmp::Reverse;
use std::sync::Arc;

use towtank_model::api::Pod;
use towtank_model::{Object, Selector, Time};

use super::algorithm::{FEWEST_FEASIBLE, Reasons};
use super::cache::SchedulerCache;
use super::node_info::NodeIndex;
use super::plugins::{CycleState, Plugins};

/// A node on which the pod would fit, and the pods that would have to go.
pub(super) struct Candidate {
    pub(super) node: NodeIndex,
    pub(super) victims: Vec<Pod>,
    /// How many of them a disruption budget would have kept.
    pub(super) violations: usize,
}

/// Orders pods, the most important first. One that has not started counts as the youngest.
fn rank(pod: &Pod) -> (Reverse<i64>, bool, Option<Time>) {
    let started = pod.status().start_time();
    (Reverse(pod.spec().priority()), started.is_none(), started)
}

/// The pods of a node that have a lower priority than this.
pub(super) fn pods_below(cache: &SchedulerCache, node: NodeIndex, priority: i64) -> impl Iterator<Item = &Pod> {
    let pods = cache.nodes[node].pods.iter().filter_map(|uid| cache.pod(uid));
    pods.map(|it| &it.info.pod).filter(move |pod| pod.spec().priority() < priority)
}

impl Candidate {
    /// The least is the best. In Kubernetes' order: the fewest budgets violated, the least important foremost victim,
    /// the lowest sum of priorities, the fewest victims, and the latest start of the foremost.
    fn harm(&self) -> impl Ord + use<> {
        let ranks = || self.victims.iter().map(rank);
        // Priorities may be negative, and one more victim must never seem the lesser harm.
        let sum: i64 = ranks().map(|(Reverse(priority), ..)| priority - i64::from(i32::MIN)).sum();
        let foremost = ranks().min();
        (self.violations, foremost.map(|(Reverse(priority), ..)| priority), sum, self.victims.len(), Reverse(foremost))
    }
}

pub(super) fn least_harmful(candidates: Vec<Candidate>) -> Option<Candidate> {
    candidates.into_iter().min_by_key(Candidate::harm)
}

/// Some ways to fit the pod on one of the `resolvable` nodes, or why there is none.
pub(super) fn candidates(
    cache: &mut SchedulerCache,
    cycle: &CycleState,
    resolvable: &[NodeIndex],
    budgets: &[Arc<Object>],
) -> Result<Vec<Candidate>, String> {
    let mut found = Vec::<Candidate>::new();
    let mut reasons = Reasons::default();
    reasons.add("Preemption is not helpful for scheduling", cache.node_count - resolvable.len());
    for &node in resolvable {
        match select_victims(cache, cycle, node, budgets) {
            Ok(candidate) => found.push(candidate),
            Err(why) => why.into_iter().for_each(|reason| reasons.add(reason, 1)),
        }
        // A sample of a large cluster is enough, provided that it has a way which violates no budget.
        if found.len() >= FEWEST_FEASIBLE.max(resolvable.len() / 10) && found.iter().any(|it| it.violations == 0) {
            break;
        }
    }
    if found.is_empty() { Err(reasons.sentence(cache.node_count)) } else { Ok(found) }
}

/// Takes out all the lesser pods, and then puts back as many as leave the pod fitting. The cache ends as it began.
fn select_victims(
    cache: &mut SchedulerCache,
    cycle: &CycleState,
    node: NodeIndex,
    budgets: &[Arc<Object>],
) -> Result<Candidate, Vec<String>> {
    let priority = cycle.info.pod.spec().priority();
    let mut lesser = Vec::new();
    if cache.has_priority_below(priority) {
        lesser.extend(pods_below(cache, node, priority).cloned());
    }
    if lesser.is_empty() {
        return Err(vec!["No preemption victims found for incoming pod".into()]);
    }
    lesser.sort_by_key(rank);
    let rejection = |cache: &SchedulerCache| Plugins::prepare(cycle, cache).first_rejection(&cache.nodes[node]);
    let protected = are_protected(&lesser, budgets);
    let mut out: Vec<_> = lesser.iter().filter_map(|pod| cache.remove(&pod.uid)).zip(protected).collect();
    if let Some((_, why)) = rejection(cache) {
        out.into_iter().for_each(|(state, _)| cache.add(state));
        return Err(why);
    }
    // Those that a budget protects get the first chance to stay, and then the most important.
    out.sort_by_key(|(_, is_protected)| !is_protected);
    let mut victims = Vec::new();
    let mut violations = 0;
    for (state, is_protected) in out {
        let uid = state.info.pod.uid.clone();
        cache.add(state);
        if rejection(cache).is_some() {
            victims.extend(cache.remove(&uid));
            violations += usize::from(is_protected);
        }
    }
    let pods = victims.iter().map(|it| it.info.pod.clone()).collect();
    victims.into_iter().for_each(|state| cache.add(state));
    Ok(Candidate { node, victims: pods, violations })
}

/// For each pod, whether a budget would be overdrawn if it went after those before it.
fn are_protected(pods: &[Pod], budgets: &[Arc<Object>]) -> Vec<bool> {
    let mut protected = vec![false; pods.len()];
    for budget in budgets {
        let selector = Selector::from_json(&budget.body["spec"]["selector"]);
        let status = &budget.body["status"];
        // A pod in `disruptedPods` has been taken off the budget already.
        let draws_on_it = |pod: &Pod| {
            pod.key.namespace == budget.key.namespace
                && !selector.is_empty()
                && selector.matches(&pod.labels)
                && status["disruptedPods"][&pod.key.name].is_null()
        };
        let covered = pods.iter().zip(&mut protected).filter(|(pod, _)| draws_on_it(pod));
        covered
            .skip(status["disruptionsAllowed"].int().max(0) as usize)
            .for_each(|(_, is_protected)| *is_protected = true);
    }
    protected
}
