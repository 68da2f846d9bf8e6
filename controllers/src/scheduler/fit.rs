//! Whether a pod may run on a node.

use std::fmt;

use towtank_apiserver::api::{Node, NodeSelectorTerm, Pod, PodSpec, Taint};
use towtank_apiserver::{Map, Selector, json};

/// Why a node is not for a pod.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Obstacle {
    Cordoned,
    Tainted(String),
    NotSelected,
    Insufficient(towtank_apiserver::Str),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Obstacle::Cordoned => f.write_str("node(s) were unschedulable"),
            Obstacle::Tainted(taint) => write!(f, "node(s) had untolerated taint {{{taint}}}"),
            Obstacle::NotSelected => f.write_str("node(s) didn't match Pod's node affinity/selector"),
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
    let is_tolerated = |taint: Taint| spec.tolerations().any(|toleration| toleration.tolerates(taint));
    let cordon = || json! { "effect": "NoSchedule", "key": "node.kubernetes.io/unschedulable" };
    if node.spec().unschedulable() && !is_tolerated(Taint(&cordon())) {
        return Some(Obstacle::Cordoned);
    }
    if let Some(taint) =
        node.spec().taints().find(|taint| taint.effect() != "PreferNoSchedule" && !is_tolerated(*taint))
    {
        return Some(Obstacle::Tainted(format!("{}: {}", taint.key(), taint.value())));
    }
    let has_affinity = spec.required_node_affinity().is_none_or(|mut terms| terms.any(|term| selects(term, node)));
    (!has_affinity || !node.labels.contains_all(spec.node_selector())).then_some(Obstacle::NotSelected)
}

fn selects(term: NodeSelectorTerm, node: &Node) -> bool {
    let (labels, fields) =
        (Selector::default().and(term.match_expressions()), Selector::default().and(term.match_fields()));
    !(labels.is_empty() && fields.is_empty())
        && labels.matches(&node.labels)
        && fields.matches(&Map::from_iter([("metadata.name", &node.key.name)]))
}

/// A hard constraint of this pod's that the scheduler does not know, and so could break.
pub(super) fn unsupported(pod: &Pod) -> Option<&'static str> {
    let spec = pod.spec();
    if !spec.required_pod_affinity().is_empty() || !spec.required_pod_anti_affinity().is_empty() {
        Some("required pod affinity or anti-affinity")
    } else if spec.topology_spread_constraints().iter().any(|it| it["whenUnsatisfiable"].str() == "DoNotSchedule") {
        Some("a DoNotSchedule topology spread constraint")
    } else {
        spec.containers()
            .flat_map(|container| container.ports())
            .find_map(|port| port.host_port())
            .map(|_| "a host port")
    }
}
