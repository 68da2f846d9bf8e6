//! What Kubernetes calls each of the built-in controllers.

use towtank_controllers::{Home, every_controller, named, root_ca};

pub(crate) struct RealName {
    pub(crate) controller: &'static str,
    /// Of its ServiceAccount in `kube-system`, and of its client in a `User-Agent`.
    pub(crate) account: &'static str,
    /// As `--controllers` takes it, before `-controller`. There is none if it needs a cloud, a metrics server or
    /// the key of an authority.
    pub(crate) flag: Option<&'static str>,
}

const fn row(controller: &'static str, account: &'static str, flag: Option<&'static str>) -> RealName {
    RealName { controller, account, flag }
}

/// Of several with one account, the first does whatever is not plainly another's work.
pub(crate) const REAL_NAMES: &[RealName] = &[
    row(named::AUTOSCALER, "horizontal-pod-autoscaler", None),
    row(named::BOOTSTRAP_SIGNER, "bootstrap-signer", Some("bootstrap-signer")),
    row(named::CRON_JOB, "cronjob-controller", Some("cronjob")),
    row(named::CSR_APPROVING, "certificate-controller", None),
    row(named::CSR_CLEANER, "certificate-controller", None),
    row(named::CSR_SIGNING, "certificate-controller", None),
    row(named::DAEMON_SET, "daemon-set-controller", Some("daemonset")),
    row(named::DEPLOYMENT, "deployment-controller", Some("deployment")),
    row(named::DISRUPTION, "disruption-controller", Some("disruption")),
    row(named::ENDPOINTS, "endpoint-controller", Some("endpoints")),
    row(named::ENDPOINT_SLICE, "endpointslice-controller", Some("endpointslice")),
    row(named::EPHEMERAL_VOLUME, "ephemeral-volume-controller", Some("ephemeral-volume")),
    row(named::GARBAGE_COLLECTOR, "generic-garbage-collector", Some("garbage-collector")),
    row(named::JOB, "job-controller", Some("job")),
    row(named::LOAD_BALANCER, "service-controller", None),
    row(named::MIRRORING, "endpointslicemirroring-controller", Some("endpointslice-mirroring")),
    row(named::NAMESPACE, "namespace-controller", Some("namespace")),
    row(named::NODE_LIFECYCLE, "node-controller", Some("node-lifecycle")),
    row(named::NODE_IPAM, "node-controller", Some("node-ipam")),
    row(named::NODE_TTL, "ttl-controller", Some("ttl")),
    row(named::POD_COLLECTOR, "pod-garbage-collector", Some("pod-garbage-collector")),
    row(named::REPLICATION_CONTROLLER, "replication-controller", Some("replicationcontroller")),
    row(named::REPLICA_SET, "replicaset-controller", Some("replicaset")),
    row(named::RESOURCE_QUOTA, "resourcequota-controller", Some("resourcequota")),
    row(named::ROLE_AGGREGATION, "clusterrole-aggregation-controller", Some("clusterrole-aggregation")),
    row(named::SERVICE_ACCOUNT, "service-account-controller", Some("serviceaccount")),
    row(named::STATEFUL_SET, "statefulset-controller", Some("statefulset")),
    row(named::STORAGE_PROTECTION, "pvc-protection-controller", Some("persistentvolumeclaim-protection")),
    row(named::STORAGE_PROTECTION, "pv-protection-controller", Some("persistentvolume-protection")),
    row(named::TAINT_EVICTION, "node-controller", Some("taint-eviction")),
    row(named::TOKEN_CLEANER, "token-cleaner", Some("token-cleaner")),
    row(named::TTL_AFTER_FINISHED, "ttl-after-finished-controller", Some("ttl-after-finished")),
    row(named::VOLUME_BINDER, "persistent-volume-binder", Some("persistentvolume-binder")),
    row(root_ca::NAME, "root-ca-cert-publisher", Some("root-ca-certificate-publisher")),
];

/// Whether a built-in controller runs even beside Kubernetes' own.
pub(crate) fn is_stand_in(controller: &str) -> bool {
    every_controller().any(|it| it.name == controller && it.home == Home::ControllerManager)
        && !REAL_NAMES.iter().any(|it| it.controller == controller && it.flag.is_some())
}
