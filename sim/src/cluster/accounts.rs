//! Who the API server takes each built-in controller for. They are the accounts that Kubernetes' default roles name.

use std::sync::LazyLock;

use towtank_apiserver::{Key, Kind, Table, User, UserInfo};
use towtank_controllers::{named, root_ca};

use crate::plan::ProcessId;

const ACCOUNTS: [(&str, &str); 27] = [
    (named::AUTOSCALER, "horizontal-pod-autoscaler"),
    (named::CRON_JOB, "cronjob-controller"),
    (named::DAEMON_SET, "daemon-set-controller"),
    (named::DEPLOYMENT, "deployment-controller"),
    (named::DISRUPTION, "disruption-controller"),
    (named::ENDPOINTS, "endpoint-controller"),
    (named::ENDPOINT_SLICE, "endpointslice-controller"),
    (named::EPHEMERAL_VOLUME, "ephemeral-volume-controller"),
    (named::GARBAGE_COLLECTOR, "generic-garbage-collector"),
    (named::JOB, "job-controller"),
    (named::LOAD_BALANCER, "service-controller"),
    (named::MIRRORING, "endpointslicemirroring-controller"),
    (named::NAMESPACE, "namespace-controller"),
    (named::NODE_IPAM, "node-controller"),
    (named::NODE_LIFECYCLE, "node-controller"),
    (named::NODE_TTL, "ttl-controller"),
    (named::POD_COLLECTOR, "pod-garbage-collector"),
    (named::REPLICATION_CONTROLLER, "replication-controller"),
    (named::REPLICA_SET, "replicaset-controller"),
    (named::RESOURCE_QUOTA, "resourcequota-controller"),
    (named::ROLE_AGGREGATION, "clusterrole-aggregation-controller"),
    (named::SERVICE_ACCOUNT, "service-account-controller"),
    (named::STATEFUL_SET, "statefulset-controller"),
    (named::TAINT_EVICTION, "node-controller"),
    (named::TTL_AFTER_FINISHED, "ttl-after-finished-controller"),
    (named::VOLUME_BINDER, "persistent-volume-binder"),
    (root_ca::NAME, "root-ca-cert-publisher"),
];

static USERS: LazyLock<Table<&str, UserInfo>> =
    LazyLock::new(|| ACCOUNTS.into_iter().map(|(controller, name)| (controller, account(name))).collect());
/// Of claims, and of volumes.
static PROTECTORS: LazyLock<[UserInfo; 2]> =
    LazyLock::new(|| ["pvc-protection-controller", "pv-protection-controller"].map(account));

fn account(name: &str) -> UserInfo {
    UserInfo::of_account(&Key::new("kube-system", name))
}

/// The user of a process itself, which fills its caches and stands for election.
pub(super) fn user_of_process(process: ProcessId) -> User {
    let (name, group) = match process {
        ProcessId::Kubelet(_) => (format!("system:node:{process}"), Some("system:nodes")),
        ProcessId::Scheduler => ("system:kube-scheduler".into(), None),
        _ => ("system:kube-controller-manager".into(), None),
    };
    UserInfo::new(name, group).into()
}

/// The user as whom a controller asks about a kind, unless that is the user of its process.
pub(super) fn user_of_controller(controller: &str, kind: Kind) -> Option<User> {
    match controller {
        // These stand in for etcd and for a storage driver, which have no default role.
        named::EVENT_EXPIRY | named::PROVISIONER => Some(User::admin()),
        named::STORAGE_PROTECTION => Some((&PROTECTORS[usize::from(kind == Kind::PERSISTENT_VOLUME)]).into()),
        _ => USERS.get(controller).map(User::from),
    }
}
