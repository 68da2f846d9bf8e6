use std::fmt;

/// A kind of object, whatever its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub name: &'static str,
    pub group: &'static str,
}

macro_rules! kinds {
    ($($group:literal: $($constant:ident = $name:literal),+;)*) => {
        impl Kind {
            $($(pub const $constant: Kind = Kind { name: $name, group: $group };)+)*
        }
    };
}

// The kinds that code refers to. The registry knows every kind that is served.
kinds! {
    "": BINDING = "Binding", CONFIG_MAP = "ConfigMap", EVENT = "Event", NAMESPACE = "Namespace", NODE = "Node",
        PERSISTENT_VOLUME_CLAIM = "PersistentVolumeClaim", POD = "Pod", POD_TEMPLATE = "PodTemplate",
        REPLICATION_CONTROLLER = "ReplicationController", SECRET = "Secret", SERVICE = "Service",
        SERVICE_ACCOUNT = "ServiceAccount";
    "apps": CONTROLLER_REVISION = "ControllerRevision", DAEMON_SET = "DaemonSet", DEPLOYMENT = "Deployment",
        REPLICA_SET = "ReplicaSet", STATEFUL_SET = "StatefulSet";
    "autoscaling": SCALE = "Scale";
    "batch": CRON_JOB = "CronJob", JOB = "Job";
    "coordination.k8s.io": LEASE = "Lease";
    "scheduling.k8s.io": PRIORITY_CLASS = "PriorityClass";
}

impl Kind {
    /// Whether an `apiVersion` and `kind` pair names this kind.
    pub fn is(self, api_version: &str, name: &str) -> bool {
        self.name == name && self.group == group_of(api_version)
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}
