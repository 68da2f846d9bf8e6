//! Which nodes a set's pods are for, and how a pod is tied to its node.

use towtank_model::api::{DaemonSet, Node, PodSpec};
use towtank_model::{Object, json};

use crate::runtime::new_pod;

/// A daemon is part of its node, so it stays through the node's troubles.
const TOLERATED: [(&str, &str); 6] = [
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    ("node.kubernetes.io/unschedulable", "NoSchedule"),
];
/// Such a pod needs no pod network, and may be the very one that sets it up.
const TOLERATED_ON_HOST_NETWORK: (&str, &str) = ("node.kubernetes.io/network-unavailable", "NoSchedule");

/// Whether a set's pod should run on a node.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// It should have a pod.
    Wanted,
    /// It gets no pod, but may keep one that it has, as its taint is only `NoSchedule`.
    KeptIfRunning,
    /// It gets no pod, and loses any that it has.
    Barred,
}

/// A set's pod, before it is meant for any one node.
pub struct DaemonPod(pub(super) Object);

impl DaemonPod {
    /// The set's template, with the tolerations that every daemon pod gets.
    pub fn of(set: &DaemonSet) -> DaemonPod {
        let mut pod = new_pod(set, set.spec().template());
        let spec = &mut pod.body["spec"];
        for (key, effect) in
            TOLERATED.into_iter().chain(spec["hostNetwork"].is_true().then_some(TOLERATED_ON_HOST_NETWORK))
        {
            let toleration = json! { "effect": effect, "key": key, "operator": "Exists" };
            let tolerations = spec["tolerations"].items_mut();
            // The template's own toleration of this taint is replaced, as it may have a time limit.
            match tolerations.iter_mut().find(|own| own.map().contains_all(toleration.map())) {
                Some(own) => *own = toleration,
                None => tolerations.push(toleration),
            }
        }
        DaemonPod(pod)
    }

    /// Resources play no part: a pod for a full node is created, and waits or preempts like any other.
    pub fn placement(&self, node: &Node) -> Placement {
        let spec = PodSpec(&self.0.body["spec"]);
        let repels = |effect| node.spec().taints().any(|taint| taint.effect() == effect && !spec.tolerates(taint));
        if !["", &node.key.name].contains(&spec.node_name()) || !spec.selects(node) || repels("NoExecute") {
            Placement::Barred
        } else if repels("NoSchedule") {
            Placement::KeptIfRunning
        } else {
            Placement::Wanted
        }
    }

    /// The scheduler binds the pod, and its affinity leaves it one choice. That replaces the template's required
    /// affinity, which the node has met already.
    pub(super) fn pod_for(&self, node: &str) -> Object {
        let field = json! { "key": "metadata.name", "operator": "In", "values": [node] };
        let mut pod = self.0.clone();
        let required = json! { "nodeSelectorTerms": [json! { "matchFields": [field] }] };
        pod.body.at_mut("spec.affinity.nodeAffinity").set("requiredDuringSchedulingIgnoredDuringExecution", required);
        pod
    }
}
