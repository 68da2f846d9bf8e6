//! A pod, and what it takes of a node.

use towtank_model::Str;
use towtank_model::api::{ContainerPort, Pod, PodSpec};

use super::resources::Resources;

/// In scores, a container that requests no CPU or no memory counts as using this much, in thousandths.
const PRESUMED_USE: [(&str, i128); 2] = [("cpu", 100), ("memory", (200 << 20) * 1000)];

#[derive(Clone)]
pub(super) struct Tenant {
    pub(super) pod: Pod,
    pub(super) requests: Resources,
    /// The CPU and the memory that it is presumed to use without requesting them.
    pub(super) unstated: [i128; 2],
    pub(super) ports: Vec<HostPort>,
}

/// A port of a node that a pod takes for itself.
#[derive(Clone, PartialEq)]
pub(super) struct HostPort {
    port: (i64, Str),
    /// `None` for every address.
    address: Option<Str>,
}

impl Tenant {
    pub(super) fn new(pod: Pod) -> Tenant {
        let spec = pod.spec();
        let silent_on = |resource: &str| spec.containers().filter(|it| it.requests().0[resource].is_null()).count();
        let unstated = PRESUMED_USE.map(|(resource, amount)| amount * silent_on(resource) as i128);
        Tenant { requests: Resources::requested_by(spec), unstated, ports: HostPort::all_of(spec), pod }
    }

    /// Whether another version of the pod is the same to the scheduler.
    pub(super) fn is_like(&self, other: &Pod) -> bool {
        let pod = &self.pod;
        pod.generation == other.generation
            && pod.labels == other.labels
            && pod.owner_references == other.owner_references
    }
}

impl HostPort {
    fn all_of(spec: PodSpec) -> Vec<HostPort> {
        let sidecars = spec.init_containers().filter(|container| container.restart_policy() == "Always");
        let of = |port: ContainerPort| {
            let address = Some(port.host_ip()).filter(|ip| !["", "0.0.0.0"].contains(ip)).map(Str::new);
            Some(HostPort { port: (port.host_port()?, port.protocol().into()), address })
        };
        spec.containers().chain(sidecars).flat_map(|container| container.ports()).filter_map(of).collect()
    }

    pub(super) fn clashes_with(&self, other: &HostPort) -> bool {
        self.port == other.port && self.address.as_ref().zip(other.address.as_ref()).is_none_or(|(own, its)| own == its)
    }
}
