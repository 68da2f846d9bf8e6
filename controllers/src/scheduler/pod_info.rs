//! A pod, and what it takes of a node.

use std::rc::Rc;

use towtank_model::Str;
use towtank_model::api::{ContainerPort, Pod, PodSpec};

use super::requests::Requests;

#[derive(Clone)]
pub(super) struct PodInfo {
    pub(super) pod: Pod,
    pub(super) requests: Rc<Requests>,
    pub(super) ports: Vec<HostPort>,
}

/// A port of a node that a pod takes for itself.
#[derive(Clone, PartialEq)]
pub(super) struct HostPort {
    /// The number and the protocol.
    port: (i64, Str),
    /// `None` for every address.
    address: Option<Str>,
}

impl PodInfo {
    pub(super) fn new(pod: Pod, requests: Rc<Requests>) -> PodInfo {
        PodInfo { ports: HostPort::all_of(pod.spec()), requests, pod }
    }

    /// Whether another version of the pod is the same to the scheduler. The generation moves with the spec, and when
    /// the pod starts to terminate.
    pub(super) fn is_like(&self, other: &Pod) -> bool {
        let pod = &self.pod;
        pod.generation == other.generation && pod.labels == other.labels && pod.has_owners_of(other)
    }
}

impl HostPort {
    fn all_of(spec: PodSpec) -> Vec<HostPort> {
        // The other init containers have ended before the pod runs, and hold no port.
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
