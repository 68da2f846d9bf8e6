use std::fmt;
use std::hash::{Hash, Hasher};

/// A kind of object, whatever its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub name: &'static str,
    pub group: &'static str,
}

/// An empty literal points nowhere, and some processors take a slow path to compare even no bytes at such an address.
const fn anchored(group: &'static str) -> &'static str {
    if group.is_empty() { "core".split_at(0).0 } else { group }
}

macro_rules! kinds {
    ($($group:literal: $($constant:ident = $name:literal),+;)*) => {
        impl Kind {
            $($(pub const $constant: Kind = Kind { name: $name, group: anchored($group) };)+)*
        }
    };
}

// The kinds that code refers to. The registry knows every kind that is served.
kinds! {
    "": BINDING = "Binding", CONFIG_MAP = "ConfigMap", ENDPOINTS = "Endpoints", EVENT = "Event",
        LIMIT_RANGE = "LimitRange", NAMESPACE = "Namespace", NODE = "Node", PERSISTENT_VOLUME = "PersistentVolume",
        PERSISTENT_VOLUME_CLAIM = "PersistentVolumeClaim", POD = "Pod", POD_TEMPLATE = "PodTemplate",
        REPLICATION_CONTROLLER = "ReplicationController", RESOURCE_QUOTA = "ResourceQuota", SECRET = "Secret",
        SERVICE = "Service", SERVICE_ACCOUNT = "ServiceAccount";
    "apps": CONTROLLER_REVISION = "ControllerRevision", DAEMON_SET = "DaemonSet", DEPLOYMENT = "Deployment",
        REPLICA_SET = "ReplicaSet", STATEFUL_SET = "StatefulSet";
    "autoscaling": HORIZONTAL_POD_AUTOSCALER = "HorizontalPodAutoscaler", SCALE = "Scale";
    "batch": CRON_JOB = "CronJob", JOB = "Job";
    "coordination.k8s.io": LEASE = "Lease";
    "discovery.k8s.io": ENDPOINT_SLICE = "EndpointSlice";
    "networking.k8s.io": INGRESS = "Ingress", INGRESS_CLASS = "IngressClass", NETWORK_POLICY = "NetworkPolicy";
    "node.k8s.io": RUNTIME_CLASS = "RuntimeClass";
    "policy": POD_DISRUPTION_BUDGET = "PodDisruptionBudget";
    "rbac.authorization.k8s.io": CLUSTER_ROLE = "ClusterRole", CLUSTER_ROLE_BINDING = "ClusterRoleBinding",
        ROLE = "Role", ROLE_BINDING = "RoleBinding";
    "scheduling.k8s.io": PRIORITY_CLASS = "PriorityClass";
    "storage.k8s.io": STORAGE_CLASS = "StorageClass";
}

impl Kind {
    /// Whether an `apiVersion` and `kind` pair names this kind.
    pub fn is(self, api_version: &str, name: &str) -> bool {
        self.name == name && self.group == group_of(api_version)
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or(anchored(""), |(group, _)| group)
}

/// Every lookup of an object begins with its kind, and these few bytes tell nearly all kinds apart.
impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let name = self.name.as_bytes();
        let [first, middle, last] = [name.first(), name.get(name.len() / 2), name.last()].map(|it| *it.unwrap_or(&0));
        state.write_u32(u32::from_le_bytes([first, middle, last, (name.len() + self.group.len()) as u8]));
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}
