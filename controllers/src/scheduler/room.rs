//! One node, and what is taken of it.

use towtank_model::Str;
use towtank_model::api::Node;

use super::resources::Resources;
use super::tenant::{HostPort, Tenant};

pub(super) struct Room {
    pub(super) index: usize,
    /// For a node that pods are bound to but that the cache does not show, it has no more than a name.
    pub(super) node: Node,
    pub(super) exists: bool,
    /// Whether it is cordoned or has taints.
    pub(super) is_restricted: bool,
    pub(super) allocatable: Resources,
    pub(super) free: Resources,
    pub(super) ports: Vec<HostPort>,
    /// The UIDs of its pods.
    pub(super) residents: Vec<Str>,
    unstated: [i128; 2],
    pub(super) cpu: Gauge,
    pub(super) memory: Gauge,
}

/// One resource, in the form that scores use. Floats cannot overflow, whatever a pod requests.
#[derive(Clone, Copy, Default)]
pub(super) struct Gauge {
    pub(super) size: f64,
    pub(super) requested: f64,
    /// With what pods are presumed to use beyond their requests.
    pub(super) used: f64,
}

impl Room {
    pub(super) fn new(index: usize, node: Node) -> Room {
        let (allocatable, free, ports, residents, unstated, cpu, memory) = Default::default();
        let exists = false;
        let is_restricted = false;
        Room { index, node, exists, is_restricted, allocatable, free, ports, residents, unstated, cpu, memory }
    }

    pub(super) fn set_node(&mut self, node: Node, exists: bool) {
        self.free.subtract(&self.allocatable);
        self.allocatable = Resources::of(node.status().allocatable());
        self.free.add(&self.allocatable);
        self.is_restricted = exists && (node.spec().unschedulable() || node.spec().taints().next().is_some());
        (self.node, self.exists) = (node, exists);
        self.read_gauges(0, [0; 2]);
    }

    pub(super) fn admit(&mut self, tenant: &Tenant) {
        self.free.subtract(&tenant.requests);
        self.ports.extend_from_slice(&tenant.ports);
        self.residents.push(tenant.pod.uid.clone());
        self.read_gauges(1, tenant.unstated);
    }

    pub(super) fn release(&mut self, tenant: &Tenant) {
        self.free.add(&tenant.requests);
        tenant.ports.iter().for_each(|port| remove_one(&mut self.ports, port));
        remove_one(&mut self.residents, &tenant.pod.uid);
        self.read_gauges(-1, tenant.unstated);
    }

    fn read_gauges(&mut self, sign: i128, [cpu, memory]: [i128; 2]) {
        self.unstated = [self.unstated[0] + sign * cpu, self.unstated[1] + sign * memory];
        let gauge = |size: i128, free: i128, unstated: i128| {
            let requested = size.saturating_sub(free) as f64;
            Gauge { size: size.max(1) as f64, requested, used: requested + unstated as f64 }
        };
        self.cpu = gauge(self.allocatable.cpu, self.free.cpu, self.unstated[0]);
        self.memory = gauge(self.allocatable.memory, self.free.memory, self.unstated[1]);
    }
}

fn remove_one<T: PartialEq>(items: &mut Vec<T>, item: &T) {
    items.iter().rposition(|other| other == item).map(|index| items.swap_remove(index));
}
