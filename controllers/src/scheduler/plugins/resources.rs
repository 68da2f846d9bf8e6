//! A node must have free what the pod requests. It is the better the more stays free, and the more evenly CPU and
//! memory are requested.

use super::{CycleState, Plugin, Prepared, Rejection};
use crate::scheduler::cache::SchedulerCache;
use crate::scheduler::fits::Fits;
use crate::scheduler::node_info::{NodeIndex, NodeInfo, Score, as_float};
use crate::scheduler::queue::POD_REMOVED;
use crate::scheduler::requests::Requests;

const FULL: Rejection = Rejection { reason: "Insufficient", is_resolvable: true, until: POD_REMOVED };
/// The pod would not fit even if the node were empty.
const TOO_SMALL: Rejection = Rejection { is_resolvable: false, until: 0, ..FULL };

struct Fit<'a> {
    requests: &'a Requests,
    known: Fits,
    /// The CPU and the memory that the pod requests.
    requested: [f64; 2],
    /// The same, with what it is presumed to use beyond that.
    used: [f64; 2],
}

pub(super) fn prepare<'a>(cycle: &'a CycleState, cache: &SchedulerCache) -> Prepared<'a> {
    let requests = &*cycle.info.requests;
    let requested = [as_float(requests.amounts.cpu), as_float(requests.amounts.memory)];
    let used = [0, 1].map(|resource| requested[resource] + as_float(requests.presumed[resource]));
    let known = cache.fits.of(requests.serial, cache.nodes.len());
    Some(Box::new(Fit { requests, known, requested, used }))
}

impl Fit<'_> {
    /// Two scores of equal weight, Kubernetes' `LeastAllocated` and `BalancedAllocation`, or `None` if it does not fit.
    #[inline(never)]
    fn work_out(&self, NodeInfo { free, cpu, memory, .. }: &NodeInfo) -> Option<Score> {
        if !self.requests.amounts.is_within(free) {
            return None;
        }
        let share = |amount: f64, allocatable: f64| if amount < allocatable { amount / allocatable } else { 1.0 };
        let left = |amount, allocatable| (100.0 - 100.0 * share(amount, allocatable)) as Score;
        let [used_cpu, used_memory] = self.used;
        let least_allocated =
            (left(cpu.used + used_cpu, cpu.allocatable) + left(memory.used + used_memory, memory.allocatable)) / 2;
        let [own_cpu, own_memory] = self.requested;
        // A pod that requests nothing upsets no balance, and all such would go to the node that has the best.
        if own_cpu + own_memory <= 0.0 {
            return Some(least_allocated);
        }
        let gap =
            share(cpu.requested + own_cpu, cpu.allocatable) - share(memory.requested + own_memory, memory.allocatable);
        Some(least_allocated + (100.0 - 50.0 * gap.abs()) as Score)
    }

    /// A function from a node to [`Fit::work_out`] for it.
    fn of_node(&self, all: &[NodeInfo]) -> impl Fn(NodeIndex) -> Option<Score> {
        self.known.reader(|node| self.work_out(&all[node]))
    }
}

impl Plugin for Fit<'_> {
    fn filter(&self, node: &NodeInfo) -> Option<&'static Rejection> {
        if self.requests.amounts.is_within(&node.free) {
            return None;
        }
        Some(if self.requests.amounts.is_within(&node.allocatable) { &FULL } else { &TOO_SMALL })
    }

    fn retain_passing(&self, all: &[NodeInfo], nodes: &mut Vec<NodeIndex>) {
        let fit = self.of_node(all);
        nodes.retain(|node| fit(*node).is_some());
    }

    fn explain(&self, node: &NodeInfo, rejection: &Rejection) -> Vec<String> {
        let say = |resource| {
            if resource == "pods" { "Too many pods".into() } else { format!("{} {resource}", rejection.reason) }
        };
        self.requests.amounts.beyond(&node.free).map(say).collect()
    }

    fn score(&self, all: &[NodeInfo], nodes: &[NodeIndex], totals: &mut [Score]) {
        let fit = self.of_node(all);
        totals.iter_mut().zip(nodes).for_each(|(total, node)| *total += fit(*node).unwrap_or(0));
    }
}
