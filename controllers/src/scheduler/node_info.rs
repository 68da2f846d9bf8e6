//! One node, and what its pods take of it.

use towtank_model::api::Node;
use towtank_model::{Json, Span, Str, WorkingSet, json};

use super::pod_info::{HostPort, PodInfo};
use super::resources::Resources;

/// A node's place in the scheduler's cache.
pub(super) type NodeIndex = usize;
/// How good a node is for a pod. More is better.
pub(super) type Score = i32;

pub(super) struct NodeInfo {
    pub(super) index: NodeIndex,
    pub(super) name: Str,
    /// For a node that pods are bound to but that the informer has never shown, it has no more than a name.
    pub(super) node: Node,
    /// The body of a Binding to it.
    pub(super) binding: Json,
    /// What the server and the checks read when a pod is bound to it.
    pub(super) working_set: WorkingSet,
    pub(super) exists: bool,
    /// Whether it is cordoned or has taints.
    pub(super) is_restricted: bool,
    pub(super) allocatable: Resources,
    /// Below zero if pods have been bound to it by someone who did not check.
    pub(super) free: Resources,
    pub(super) ports: Vec<HostPort>,
    /// The UIDs of its pods.
    pub(super) pods: Vec<Str>,
    /// The CPU and the memory that its pods are presumed to use without requesting them.
    presumed: [i128; 2],
    pub(super) cpu: Usage,
    pub(super) memory: Usage,
}

/// One resource, in the form that scores use. Floats cannot overflow, whatever a pod requests.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// At least 1, so that it can be divided by.
    pub(super) allocatable: f64,
    pub(super) requested: f64,
    /// With what pods are presumed to use beyond their requests.
    pub(super) used: f64,
}

impl NodeInfo {
    /// For a node that is only known by name so far.
    pub(super) fn new(index: NodeIndex, node: Node) -> NodeInfo {
        NodeInfo {
            index,
            binding: json! { "target": json! { "kind": "Node", "name": &node.key.name } },
            name: node.key.name.clone(),
            working_set: WorkingSet::default(),
            node,
            exists: false,
            is_restricted: false,
            allocatable: Resources::default(),
            free: Resources::default(),
            ports: Vec::new(),
            pods: Vec::new(),
            presumed: [0; 2],
            cpu: Usage::default(),
            memory: Usage::default(),
        }
    }

    pub(super) fn set_node(&mut self, node: Node, exists: bool) {
        self.free.subtract(&self.allocatable);
        self.allocatable = Resources::of(node.status().allocatable());
        self.free.add(&self.allocatable);
        self.is_restricted = exists && (node.spec().unschedulable() || node.spec().taints().next().is_some());
        self.working_set = WorkingSet::default();
        let parts = [&self.binding, &self.binding["target"], &node.body, node.spec().0].map(Json::span);
        self.working_set.extend([Span::of(&*node).first(1)].into_iter().chain(parts));
        self.node = node;
        self.exists = exists;
        self.update_usage([0; 2]);
    }

    pub(super) fn add_pod(&mut self, info: &PodInfo) {
        self.free.subtract(&info.requests.amounts);
        self.ports.extend_from_slice(&info.ports);
        self.pods.push(info.pod.uid.clone());
        self.update_usage(info.requests.presumed);
    }

    pub(super) fn remove_pod(&mut self, info: &PodInfo) {
        self.free.add(&info.requests.amounts);
        info.ports.iter().for_each(|port| remove_one(&mut self.ports, port));
        remove_one(&mut self.pods, &info.pod.uid);
        self.update_usage(info.requests.presumed.map(|amount| -amount));
    }

    /// To be called after every change to `free` or `allocatable`, with the change to what is presumed.
    fn update_usage(&mut self, [cpu, memory]: [i128; 2]) {
        self.presumed = [self.presumed[0] + cpu, self.presumed[1] + memory];
        let usage = |allocatable: i128, free: i128, presumed: i128| {
            let requested = as_float(allocatable.saturating_sub(free));
            Usage { allocatable: as_float(allocatable.max(1)), requested, used: requested + as_float(presumed) }
        };
        self.cpu = usage(self.allocatable.cpu, self.free.cpu, self.presumed[0]);
        self.memory = usage(self.allocatable.memory, self.free.memory, self.presumed[1]);
    }
}

/// As `as f64`. The processor can convert only 64 bits by itself, and most amounts fit in those.
pub(super) fn as_float(amount: i128) -> f64 {
    #[inline(never)]
    fn slowly(amount: i128) -> f64 {
        amount as f64
    }
    i64::try_from(amount).map_or_else(|_| slowly(amount), |amount| amount as f64)
}

/// It looks from the end, where preemption has just put the pod that it takes out again.
fn remove_one<T: PartialEq>(items: &mut Vec<T>, item: &T) {
    items.iter().rposition(|other| other == item).map(|index| items.swap_remove(index));
}
