//! Kubernetes' controllers. They read informer caches and write through a client, and know the world only as a
//! [`Host`].
//!
//! This crate is internal to `towtank` and may change in any release.

mod account_tokens;
mod autoscaler;
mod bootstrap;
mod bugs;
mod certificates;
pub mod cloud;
mod cron_job;
mod daemon_set;
mod deployment;
mod disruption;
mod endpoints;
mod event_expiry;
mod garbage_collector;
mod job;
pub mod kubelet;
pub mod leader_election;
mod load_balancer;
pub mod named;
mod namespace;
mod nodes;
mod openshift;
mod pod_collector;
mod pod_network;
mod quota;
mod replica_set;
mod role_aggregation;
pub mod root_ca;
mod runtime;
mod scheduler;
mod service_account;
mod stateful_set;
mod ttl_after_finished;
mod volumes;

pub use autoscaler::{LOAD, Load};
pub use bugs::{Bug, Bugs};
pub use cron_job::CronSchedule;
pub use daemon_set::{DaemonPod, Placement};
pub use nodes::lifecycle::NODE_GRACE_PERIOD;
pub use pod_network::PodNetwork;
pub use runtime::{
    AddOn, Cause, Controller, ExitReason, Extender, FailedSync, Giver, Home, Host, INFORMER, Lack, Posting, Process,
    Purpose, REFLECTOR, Taker, Task, Watcher, handover,
};
pub use scheduler::{Resources, extender_error, extender_field};
pub use volumes::provisioner::default_storage_class;

use runtime::{managed, on_demand, scheduling};
use towtank_model::Kind;
use towtank_model::api::{ReplicaSet, ReplicationController};

/// What a cluster has only if it is named.
pub const ADD_ONS: &[AddOn] = &[bootstrap::ADD_ON, cloud::ADD_ON, openshift::ADD_ON];

/// Those of [`CONTROLLERS`], and then those of the add-ons.
pub fn every_controller() -> impl Iterator<Item = &'static Controller> + Clone {
    CONTROLLERS.iter().chain(ADD_ONS.iter().flat_map(|add_on| add_on.controllers))
}

/// The controllers that `all` stands for, in the order in which a process starts them and so tells them of each change.
pub const CONTROLLERS: &[Controller] = &[
    on_demand(
        named::ROLE_AGGREGATION,
        &[Kind::CLUSTER_ROLE],
        role_aggregation::start,
        "Gathers the rules of each aggregated ClusterRole.",
    ),
    managed(named::CRON_JOB, cron_job::start, "Starts each CronJob's Jobs on time."),
    on_demand(
        named::CSR_APPROVING,
        &[Kind::SIGNING_REQUEST],
        certificates::approver::start,
        "Approves the requests of kubelets for client certificates.",
    ),
    on_demand(
        named::CSR_CLEANER,
        &[Kind::SIGNING_REQUEST],
        certificates::cleaner::start,
        "Deletes old CertificateSigningRequests.",
    ),
    on_demand(
        named::CSR_SIGNING,
        &[Kind::SIGNING_REQUEST],
        certificates::signer::start,
        "Signs the approved requests for Kubernetes' own signers.",
    ),
    managed(named::DAEMON_SET, daemon_set::start, "Keeps a pod of each DaemonSet on every node that it is meant for."),
    managed(named::DEPLOYMENT, deployment::start, "Rolls each Deployment out through ReplicaSets."),
    managed(named::DISRUPTION, disruption::start, "Works out how many evictions each PodDisruptionBudget allows."),
    on_demand(
        named::ENDPOINTS,
        &[Kind::SERVICE],
        endpoints::legacy::start,
        "Lists each Service's pods in its Endpoints.",
    ),
    on_demand(
        named::ENDPOINT_SLICE,
        &[Kind::SERVICE],
        endpoints::slices::start,
        "Lists each Service's pods in EndpointSlices.",
    ),
    on_demand(
        named::MIRRORING,
        &[Kind::ENDPOINTS],
        endpoints::mirror::start,
        "Copies the Endpoints of a Service without a selector into EndpointSlices.",
    ),
    managed(named::EPHEMERAL_VOLUME, volumes::ephemeral::start, "Creates the claims of a pod's ephemeral volumes."),
    managed(named::EVENT_EXPIRY, event_expiry::start, "Deletes Events after an hour."),
    managed(
        named::GARBAGE_COLLECTOR,
        garbage_collector::start,
        "Deletes or orphans the dependents of deleted objects.",
    ),
    on_demand(
        named::AUTOSCALER,
        &[Kind::HORIZONTAL_POD_AUTOSCALER],
        autoscaler::start,
        "Scales each autoscaler's target to its load.",
    ),
    managed(named::JOB, job::start, "Runs each Job's pods until enough have succeeded or too many have failed."),
    on_demand(
        named::LOAD_BALANCER,
        &[Kind::SERVICE],
        load_balancer::start,
        "Gives each LoadBalancer Service an address.",
    ),
    managed(named::NAMESPACE, namespace::start, "Empties a deleted namespace, then lets it go."),
    managed(named::NODE_IPAM, nodes::ipam::start, "Gives each node a block of the pod network."),
    managed(
        named::NODE_LIFECYCLE,
        nodes::lifecycle::start,
        "Taints a node that is silent, cordoned or reports trouble.",
    ),
    managed(named::NODE_TTL, nodes::ttl::start, "Annotates each node with how long its kubelet may cache objects."),
    managed(named::POD_COLLECTOR, pod_collector::start, "Ends the pods that no kubelet will."),
    on_demand(
        named::PROVISIONER,
        volumes::KINDS,
        volumes::provisioner::start,
        "Makes, grows and deletes volumes, as a storage driver would.",
    ),
    managed(named::REPLICA_SET, replica_set::start::<ReplicaSet>, "Keeps each ReplicaSet's number of pods."),
    managed(
        named::REPLICATION_CONTROLLER,
        replica_set::start::<ReplicationController>,
        "Keeps each ReplicationController's number of pods.",
    ),
    on_demand(
        named::RESOURCE_QUOTA,
        &[Kind::RESOURCE_QUOTA],
        quota::start,
        "Counts what each ResourceQuota has in use.",
    ),
    managed(root_ca::NAME, root_ca::start, "Gives each namespace the ConfigMap kube-root-ca.crt."),
    managed(named::SERVICE_ACCOUNT, service_account::start, "Gives each namespace its default ServiceAccount."),
    on_demand(
        named::TOKENS,
        &[Kind::SECRET],
        account_tokens::start,
        "Fills in the Secrets that ask for a ServiceAccount's token.",
    ),
    managed(
        named::STATEFUL_SET,
        stateful_set::start,
        "Keeps each StatefulSet's named pods, their claims and its revisions.",
    ),
    on_demand(
        named::STORAGE_PROTECTION,
        volumes::KINDS,
        volumes::protection::start,
        "Keeps deleted claims and volumes while they are in use.",
    ),
    managed(named::TAINT_EVICTION, nodes::eviction::start, "Deletes the pods that do not tolerate a NoExecute taint."),
    managed(
        named::TTL_AFTER_FINISHED,
        ttl_after_finished::start,
        "Deletes a finished Job once its time to live is over.",
    ),
    on_demand(
        named::VOLUME_BINDER,
        volumes::KINDS,
        volumes::binder::start,
        "Binds claims to volumes, and releases volumes again.",
    ),
    scheduling(named::SCHEDULER, scheduler::start, "Binds each pod to the best node that fits it, or makes room."),
];
