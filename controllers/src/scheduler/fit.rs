//! Whether a pod may run on a node.

use std::fmt;

use towtank_apiserver::api::{ContainerPort, Node, Pod, PodSpec, Taint};
use towtank_apiserver::{Str, json};

/// Why a node is not for a pod.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Obstacle {
    Cordoned,
    Tainted(String),
    NotSelected,
    NotNamed,
    PortTaken,
    Insufficient(Str),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Obstacle::Cordoned => f.write_str("node(s) were unschedulable"),
            Obstacle::Tainted(taint) => write!(f, "node(s) had untolerated taint {{{taint}}}"),
            Obstacle::NotSelected => f.write_str("node(s) didn't match Pod's node affinity/selector"),
            Obstacle::NotNamed => f.write_str("node(s) didn't satisfy plugin(s) [NodeAffinity]"),
            Obstacle::PortTaken => f.write_str("node(s) didn't have free ports for the requested pod ports"),
            Obstacle::Insufficient(resource) if resource == "pods" => f.write_str("Too many pods"),
            Obstacle::Insufficient(resource) => write!(f, "Insufficient {resource}"),
        }
    }
}

/// Whether the node turns some pods away, whatever room it has.
pub(super) fn is_restricted(node: &Node) -> bool {
    node.spec().unschedulable() || node.spec().taints().next().is_some()
}

/// Whether the pod rules out some nodes, whatever room they have.
pub(super) fn is_choosy(spec: PodSpec) -> bool {
    !spec.node_selector().is_empty() || spec.required_node_affinity().is_some()
}

pub(crate) fn obstacle(spec: PodSpec, node: &Node) -> Option<Obstacle> {
    let cordon = || json! { "effect": "NoSchedule", "key": "node.kubernetes.io/unschedulable" };
    if node.spec().unschedulable() && !spec.tolerates(Taint(&cordon())) {
        return Some(Obstacle::Cordoned);
    }
    if let Some(taint) =
        node.spec().taints().find(|taint| taint.effect() != "PreferNoSchedule" && !spec.tolerates(*taint))
    {
        return Some(Obstacle::Tainted(format!("{}: {}", taint.key(), taint.value())));
    }
    (!spec.selects(node)).then_some(Obstacle::NotSelected)
}

/// A port of a node that a pod takes for itself.
#[derive(Clone, PartialEq)]
pub(super) struct HostPort {
    port: (i64, Str),
    /// `None` for every address.
    address: Option<Str>,
}

impl HostPort {
    pub(super) fn all_of(spec: PodSpec) -> Vec<HostPort> {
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

/// A hard constraint of this pod's that the scheduler does not know, and so could break.
pub(super) fn unsupported(pod: &Pod) -> Option<&'static str> {
    let spec = pod.spec();
    if !spec.required_pod_affinity().is_empty() || !spec.required_pod_anti_affinity().is_empty() {
        Some("required pod affinity or anti-affinity")
    } else if spec.topology_spread_constraints().iter().any(|it| it["whenUnsatisfiable"].str() == "DoNotSchedule") {
        Some("a DoNotSchedule topology spread constraint")
    } else {
        None
    }
}
