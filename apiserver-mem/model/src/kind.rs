//! Kinds of objects. Every request, write and watch event is sorted by its kind, so each is a small number.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use parking_lot::Mutex;

/// A kind of object, whatever its version. It dereferences to its name and group.
///
/// The kinds that have a constant are numbered first, and the others as this process meets them. That order depends on
/// what else has run, so it may serve as an index and for nothing that can be seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind(u32);

/// The kinds that have no constant.
static OTHERS: boxcar::Vec<GroupKind> = boxcar::Vec::new();
static BY_NAMES: Mutex<BTreeMap<(&str, &str), Kind>> = parking_lot::const_mutex(BTreeMap::new());

/// The names of a [`Kind`]. The core group is the empty one.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    pub name: &'static str,
    pub group: &'static str,
}

/// An empty literal points nowhere, and some processors take a slow path to compare even no bytes at such an address.
const fn anchored(group: &'static str) -> &'static str {
    if group.is_empty() { "core".split_at(0).0 } else { group }
}

macro_rules! kinds {
    ($($group:literal: $($constant:ident = $name:literal),+;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "each is named after its constant")]
        enum Number {
            $($($constant,)+)*
        }

        /// By their numbers.
        const NUMBERED: &[(Kind, GroupKind)] =
            &[$($((Kind::$constant, GroupKind { name: $name, group: anchored($group) }),)+)*];

        impl Kind {
            $($(pub const $constant: Kind = Kind(Number::$constant as u32);)+)*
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
    "apiextensions.k8s.io": CUSTOM_RESOURCE_DEFINITION = "CustomResourceDefinition";
    "apps": CONTROLLER_REVISION = "ControllerRevision", DAEMON_SET = "DaemonSet", DEPLOYMENT = "Deployment",
        REPLICA_SET = "ReplicaSet", STATEFUL_SET = "StatefulSet";
    "autoscaling": HORIZONTAL_POD_AUTOSCALER = "HorizontalPodAutoscaler", SCALE = "Scale";
    "batch": CRON_JOB = "CronJob", JOB = "Job";
    "coordination.k8s.io": LEASE = "Lease";
    "discovery.k8s.io": ENDPOINT_SLICE = "EndpointSlice";
    "events.k8s.io": EVENTS_EVENT = "Event";
    "networking.k8s.io": INGRESS = "Ingress", INGRESS_CLASS = "IngressClass", NETWORK_POLICY = "NetworkPolicy";
    "node.k8s.io": RUNTIME_CLASS = "RuntimeClass";
    "policy": EVICTION = "Eviction", POD_DISRUPTION_BUDGET = "PodDisruptionBudget";
    "rbac.authorization.k8s.io": CLUSTER_ROLE = "ClusterRole", CLUSTER_ROLE_BINDING = "ClusterRoleBinding",
        ROLE = "Role", ROLE_BINDING = "RoleBinding";
    "scheduling.k8s.io": PRIORITY_CLASS = "PriorityClass";
    "storage.k8s.io": STORAGE_CLASS = "StorageClass";
    "admissionregistration.k8s.io": MUTATING_WEBHOOKS = "MutatingWebhookConfiguration",
        POLICY = "ValidatingAdmissionPolicy", POLICY_BINDING = "ValidatingAdmissionPolicyBinding",
        VALIDATING_WEBHOOKS = "ValidatingWebhookConfiguration";
    "authentication.k8s.io": TOKEN_REQUEST = "TokenRequest";
    "certificates.k8s.io": SIGNING_REQUEST = "CertificateSigningRequest";
}

impl Kind {
    /// A kind is `Copy`, so its names live for ever. Each pair is kept once, however many servers define it.
    pub fn new(group: &str, name: &str) -> Kind {
        if let Some(kind) = Kind::numbered(group, name) {
            return kind;
        }
        let mut by_names = BY_NAMES.lock();
        let known = by_names.get(&(name, group)).copied();
        known.unwrap_or_else(|| {
            let name = String::leak(name.into());
            let group = anchored(String::leak(group.into()));
            let kind = Kind((NUMBERED.len() + OTHERS.push(GroupKind { name, group })) as u32);
            by_names.insert((name, group), kind);
            kind
        })
    }

    /// As [`Kind::new`], if anybody has named it before.
    pub(crate) fn known(group: &str, name: &str) -> Option<Kind> {
        Kind::numbered(group, name).or_else(|| BY_NAMES.lock().get(&(name, group)).copied())
    }

    fn numbered(group: &str, name: &str) -> Option<Kind> {
        NUMBERED.iter().find(|(_, names)| names.name == name && names.group == group).map(|(kind, _)| *kind)
    }

    /// For a table by kind, such as a [`KindTable`](crate::KindTable).
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether an `apiVersion` and `kind` pair names this kind.
    pub fn is(self, api_version: &str, name: &str) -> bool {
        self.name == name && self.group == group_of(api_version)
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.bytes().position(|byte| byte == b'/').map_or(anchored(""), |slash| &api_version[..slash])
}

impl Deref for Kind {
    type Target = GroupKind;

    #[inline]
    fn deref(&self) -> &GroupKind {
        NUMBERED.get(self.index()).map_or_else(|| &OTHERS[self.index() - NUMBERED.len()], |(_, names)| names)
    }
}

/// The same in every process, since it goes into the digest of a trace.
impl Hash for Kind {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if self.index() < NUMBERED.len() { state.write_u32(self.0) } else { GroupKind::hash(self, state) }
    }
}

/// By name and then by group, as people expect to see kinds listed.
impl Ord for Kind {
    #[inline]
    fn cmp(&self, other: &Kind) -> Ordering {
        if self == other { Ordering::Equal } else { GroupKind::cmp(self, other) }
    }
}

impl PartialOrd for Kind {
    #[inline]
    fn partial_cmp(&self, other: &Kind) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        GroupKind::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::Kind;

    #[test]
    fn a_kind_is_the_same_however_it_was_made() {
        assert_eq!(Kind::new("apps", "Deployment"), Kind::DEPLOYMENT);
        assert_eq!(Kind::new("example.com", "Pod"), Kind::new("example.com", "Pod"));
        assert_ne!(Kind::new("example.com", "Pod"), Kind::POD);
    }

    #[test]
    fn kinds_sort_by_their_names_and_not_by_their_numbers() {
        assert!([Kind::DEPLOYMENT, Kind::POD, Kind::new("example.com", "Pod"), Kind::SECRET].is_sorted());
    }
}
