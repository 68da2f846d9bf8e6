//! Views of the core group, and the questions about pods and nodes that several controllers ask.

use super::view::{Items, objects, views};
use crate::json::same_text;
use crate::{Json, Key, Map, Quantity, Selector, Time, format_str, json};

/// The fields of a pod's spec that list the containers that it is created with.
pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

objects! {
    Namespace = NAMESPACE {}
    Node = NODE { spec: NodeSpec<'_>, status: NodeStatus<'_>, }
    PersistentVolume = PERSISTENT_VOLUME { spec: VolumeSpec<'_>, }
    PersistentVolumeClaim = PERSISTENT_VOLUME_CLAIM { spec: ClaimSpec<'_>, status: ClaimStatus<'_>, }
    Pod = POD { spec: PodSpec<'_>, status: PodStatus<'_>, }
    ReplicationController = REPLICATION_CONTROLLER {}
    ServiceAccount = SERVICE_ACCOUNT {}
    StorageClass = STORAGE_CLASS {}
}

views! {
    ClaimSpec = "core.v1.PersistentVolumeClaimSpec" {
        access_modes: &'a [Json] = "accessModes",
        requests: Amounts<'a> = "resources" / "requests",
        selector: Option<Selector> = "selector",
        volume_mode: &'a str = "volumeMode",
        volume_name: &'a str = "volumeName",
    }
    ClaimStatus = "core.v1.PersistentVolumeClaimStatus" {
        capacity: Amounts<'a> = "capacity",
    }
    Condition = "core.v1.PodCondition" {
        kind: &'a str = "type",
        status: &'a str = "status",
        reason: &'a str = "reason",
        message: &'a str = "message",
        last_transition_time: Option<Time> = "lastTransitionTime",
    }
    Container = "core.v1.Container" {
        name: &'a str = "name",
        image: &'a Json = "image",
        restart_policy: &'a str = "restartPolicy",
        requests: Amounts<'a> = "resources" / "requests",
        limits: Amounts<'a> = "resources" / "limits",
        ports: Items<'a, ContainerPort<'a>> = "ports",
    }
    ContainerPort = "core.v1.ContainerPort" {
        host_ip: &'a str = "hostIP",
        host_port: Option<i64> = "hostPort",
        protocol: &'a str = "protocol",
    }
    ContainerStatus = "core.v1.ContainerStatus" {
        exit_code: i64 = "state" / "terminated" / "exitCode",
        finished_at: Option<Time> = "state" / "terminated" / "finishedAt",
        name: &'a str = "name",
        image: &'a Json = "image",
        restart_count: i64 = "restartCount",
    }
    Amounts = "core.v1.ResourceRequirements" {}
    NodeSpec = "core.v1.NodeSpec" {
        pod_cidr: Option<&'a str> = "podCIDR",
        taints: Items<'a, Taint<'a>> = "taints",
        unschedulable: bool = "unschedulable",
    }
    NodeStatus = "core.v1.NodeStatus" {
        allocatable: Amounts<'a> = "allocatable",
    }
    NodeSelectorTerm = "core.v1.NodeSelectorTerm" {
        match_expressions: &'a [Json] = "matchExpressions",
        match_fields: &'a [Json] = "matchFields",
    }
    PodSpec = "core.v1.PodSpec" {
        containers: Items<'a, Container<'a>> = "containers",
        active_deadline_seconds: Option<i64> = "activeDeadlineSeconds",
        init_containers: Items<'a, Container<'a>> = "initContainers",
        node_name: &'a str = "nodeName",
        node_selector: &'a Map = "nodeSelector",
        overhead: Amounts<'a> = "overhead",
        pod_affinity: &'a Json = "affinity" / "podAffinity",
        pod_anti_affinity: &'a Json = "affinity" / "podAntiAffinity",
        preemption_policy: &'a str = "preemptionPolicy",
        preferred_node_affinity: &'a [Json] =
            "affinity" / "nodeAffinity" / "preferredDuringSchedulingIgnoredDuringExecution",
        priority: i64 = "priority",
        readiness_gates: &'a [Json] = "readinessGates",
        requests: Amounts<'a> = "resources" / "requests",
        required_node_affinity: Option<Items<'a, NodeSelectorTerm<'a>>> =
            "affinity" / "nodeAffinity" / "requiredDuringSchedulingIgnoredDuringExecution" / "nodeSelectorTerms",
        restart_policy: &'a str = "restartPolicy",
        scheduler_name: &'a str = "schedulerName",
        scheduling_gates: &'a [Json] = "schedulingGates",
        termination_grace_period_seconds: i64 = "terminationGracePeriodSeconds",
        tolerations: Items<'a, Toleration<'a>> = "tolerations",
        topology_spread_constraints: &'a [Json] = "topologySpreadConstraints",
        volumes: Items<'a, Volume<'a>> = "volumes",
    }
    PodStatus = "core.v1.PodStatus" {
        container_statuses: Items<'a, ContainerStatus<'a>> = "containerStatuses",
        init_container_statuses: Items<'a, ContainerStatus<'a>> = "initContainerStatuses",
        nominated_node_name: Option<&'a str> = "nominatedNodeName",
        phase: &'a str = "phase",
        pod_ip: &'a str = "podIP",
        start_time: Option<Time> = "startTime",
    }
    PodTemplate = "core.v1.PodTemplateSpec" {
        annotations: &'a Map = "metadata" / "annotations",
        finalizers: &'a [Json] = "metadata" / "finalizers",
        labels: &'a Map = "metadata" / "labels",
        spec: PodSpec<'a> = "spec",
    }
    Taint = "core.v1.Taint" {
        effect: &'a str = "effect",
        key: &'a str = "key",
        value: &'a str = "value",
    }
    Toleration = "core.v1.Toleration" {
        effect: &'a str = "effect",
        key: &'a str = "key",
        operator: &'a str = "operator",
        seconds: Option<i64> = "tolerationSeconds",
        value: &'a str = "value",
    }
    Volume = "core.v1.Volume" {
        claim_name: Option<&'a str> = "persistentVolumeClaim" / "claimName",
        claim_template: Option<&'a Json> = "ephemeral" / "volumeClaimTemplate",
        name: &'a str = "name",
    }
    VolumeSpec = "core.v1.PersistentVolumeSpec" {
        access_modes: &'a [Json] = "accessModes",
        capacity: Amounts<'a> = "capacity",
        claim: Option<&'a Json> = "claimRef",
        claim_uid: Option<&'a str> = "claimRef" / "uid",
        reclaim_policy: &'a str = "persistentVolumeReclaimPolicy",
        required_nodes: Option<Items<'a, NodeSelectorTerm<'a>>> = "nodeAffinity" / "required" / "nodeSelectorTerms",
        volume_mode: &'a str = "volumeMode",
    }
}

/// The condition of this type in the status of any kind.
#[inline]
pub fn condition<'a>(status: &'a Json, kind: &str) -> Option<Condition<'a>> {
    status["conditions"].items().iter().map(Condition).find(|condition| same_text(condition.kind(), kind))
}

/// Whether the condition of this type is there and true.
pub fn has_condition(status: &Json, kind: &str) -> bool {
    condition(status, kind).is_some_and(Condition::is_true)
}

/// Adds a condition or replaces the one of its type. Its `lastTransitionTime` moves only if its status does.
pub fn set_condition(status: &mut Json, mut new: Json, now: Time) {
    let old = condition(status, new["type"].str()).filter(|old| old.status() == new["status"].str());
    new.set("lastTransitionTime", old.map_or_else(|| now.into(), |old| old.0["lastTransitionTime"].clone()));
    match status["conditions"].items().iter().position(|old| old["type"] == new["type"]) {
        Some(index) => status["conditions"].items_mut()[index] = new,
        None => status.push("conditions", new),
    }
}

impl Condition<'_> {
    pub fn is_true(self) -> bool {
        self.status() == "True"
    }
}

/// A list of resources, such as a container's requests. Amounts are in thousandths.
impl<'a> Amounts<'a> {
    pub fn millis(self, resource: &str) -> i128 {
        self.0[resource].as_str().and_then(Quantity::parse).map_or(0, Quantity::millis)
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a crate::Str, i128)> {
        self.0.map().iter().map(|(name, amount)| (name, Quantity::parse(amount.str()).map_or(0, Quantity::millis)))
    }
}

impl Toleration<'_> {
    /// An empty effect or key in a toleration stands for any.
    pub fn tolerates(self, taint: Taint) -> bool {
        ["", taint.effect()].contains(&self.effect())
            && ["", taint.key()].contains(&self.key())
            && (self.operator() == "Exists" || self.value() == taint.value())
    }
}

impl Node {
    pub fn condition(&self, kind: &str) -> Option<Condition<'_>> {
        condition(self.status().0, kind)
    }

    /// The status of a condition, which is empty if the node has never reported it.
    pub fn reports(&self, kind: &str) -> &str {
        self.condition(kind).map_or("", Condition::status)
    }
}

impl StorageClass {
    /// Its `allowedTopologies`, as the terms of a node selector. Without any, all nodes are allowed.
    pub fn allowed_nodes(&self) -> Vec<Json> {
        let term = |topology: &Json| {
            let labels = topology["matchLabelExpressions"].items().iter();
            json! { "matchExpressions": Json::from_iter(labels.map(|it| it.clone().with("operator", "In"))) }
        };
        self.body["allowedTopologies"].items().iter().map(term).collect()
    }
}

impl NodeSelectorTerm<'_> {
    pub fn selects(self, node: &Node) -> bool {
        let [labels, fields] = [self.match_expressions(), self.match_fields()].map(|it| Selector::default().and(it));
        // Unlike an empty label selector, an empty term selects nothing.
        !(labels.is_empty() && fields.is_empty())
            && labels.matches(&node.labels)
            && (fields.is_empty() || fields.matches(&Map::from_iter([("metadata.name", &node.key.name)])))
    }
}

impl<'a> PodSpec<'a> {
    pub fn tolerates(self, taint: Taint) -> bool {
        self.tolerations().any(|toleration| toleration.tolerates(taint))
    }

    /// Whether the node meets the node selector and the required node affinity.
    pub fn selects(self, node: &Node) -> bool {
        node.labels.contains_all(self.node_selector())
            && self.required_node_affinity().is_none_or(|mut terms| terms.any(|term| term.selects(node)))
    }

    /// The node that the pod is bound to, or the only one that its affinity allows by name.
    pub fn destined_node(self) -> Option<&'a str> {
        if !self.node_name().is_empty() {
            return Some(self.node_name());
        }
        let mut terms = self.required_node_affinity()?;
        let (Some(term), None) = (terms.next(), terms.next()) else { return None };
        match term.match_fields().iter().find(|field| field["operator"].str() == "In")?["values"].items() {
            [only] => only.as_str(),
            _ => None,
        }
    }
}

impl PodStatus<'_> {
    /// The bits of a summary.
    const TERMINAL: u8 = 1;
    const READY: u8 = 2;

    /// Orders phases by how far a pod that has not finished has come.
    pub fn progress(self) -> Option<usize> {
        ["Unknown", "Running"].iter().position(|phase| *phase == self.phase())
    }

    pub fn most_restarts(self) -> i64 {
        self.container_statuses().map(|container| container.restart_count()).max().unwrap_or(0)
    }

    /// Whether the pod has succeeded or failed, which it never comes back from.
    pub fn is_terminal(self) -> bool {
        self.summary() & Self::TERMINAL != 0
    }

    /// Every sync of an owner asks this of every pod, and most of them have not changed.
    fn summary(self) -> u8 {
        self.0.map().summary(crate::Summary::PodStatus, || {
            let is_terminal = matches!(self.phase(), "Succeeded" | "Failed");
            let is_ready = has_condition(self.0, "Ready");
            (u8::from(is_terminal) * Self::TERMINAL) | (u8::from(is_ready) * Self::READY)
        })
    }
}

/// The class of a claim or of a volume, if it names one. The annotation that came before the field still wins.
pub fn storage_class(object: &crate::Object) -> Option<&str> {
    object
        .annotations
        .get_str("volume.beta.kubernetes.io/storage-class")
        .or(object.body["spec"]["storageClassName"].as_str())
}

impl Pod {
    /// Neither finished nor being deleted.
    pub fn is_active(&self) -> bool {
        !self.is_deleting() && !self.status().is_terminal()
    }

    /// Each claim that it mounts, with the volume that names it or is its template.
    pub fn claims(&self) -> impl Iterator<Item = (Key, Volume<'_>)> {
        self.spec().volumes().filter_map(|volume| {
            let own = || volume.claim_template().map(|_| format_str!("{}-{}", self.key.name, volume.name()));
            Some((self.key.sibling(volume.claim_name().map(Into::into).or_else(own)?), volume))
        })
    }

    /// Whether the claim must stay for this pod's sake. No kubelet starts a pod with a claim that is being deleted, so
    /// one without a node does not count.
    pub fn holds(&self, claim: &crate::Object) -> bool {
        // A pod holds its ephemeral claim until the kubelet is done with it, which a grace period of zero tells.
        let holds_own = || claim.is_controlled_by(self) && self.deletion_grace_period_seconds != Some(0);
        !self.spec().node_name().is_empty()
            && self.claims().any(|(key, volume)| key == claim.key && (volume.claim_name().is_some() || holds_own()))
    }

    fn readiness(&self) -> Option<Condition<'_>> {
        condition(self.status().0, "Ready").filter(|ready| ready.is_true())
    }

    pub fn is_ready(&self) -> bool {
        self.status().summary() & PodStatus::READY != 0
    }

    pub fn ready_since(&self) -> Option<Time> {
        self.readiness()?.last_transition_time()
    }

    /// When this pod, if it is ready and stays so, has been ready for long enough.
    pub fn available_at(&self, min_ready_seconds: i64) -> Option<Time> {
        match min_ready_seconds {
            // Without a minimum, Kubernetes does not look at the time, which may be absent or in the future.
            0 => self.is_ready().then(Time::default),
            seconds => Some(self.ready_since()?.plus_seconds(seconds)),
        }
    }

    pub fn is_available(&self, min_ready_seconds: i64, now: Time) -> bool {
        self.available_at(min_ready_seconds).is_some_and(|time| time <= now)
    }
}
