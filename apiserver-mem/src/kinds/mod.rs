//! What differs from kind to kind. The pipeline in `server` is the same for all of them.

mod api_service;
mod apps;
mod autoscaler;
mod batch;
mod by_name;
pub(crate) mod certificate;
pub(crate) mod check;
pub(crate) mod claim;
pub mod columns;
mod config;
mod csi;
pub(crate) mod delete_options;
pub(crate) mod devices;
mod event;
mod flow_control;
pub(crate) mod forms;
pub(crate) mod metadata;
pub(crate) mod namespace;
pub(crate) mod network;
mod node;
pub(crate) mod pod;
pub(crate) mod policies;
mod quota;
mod rbac;
pub(crate) mod scheduling;
mod storage;
mod volume_source;
mod warnings;
pub(crate) mod webhooks;

use check::Check;
pub(crate) use warnings::{update_warnings, warnings};

use crate::{Json, Kind, Object, Propagation, names};

/// What Kubernetes calls the strategy of a kind.
pub(crate) struct Rules {
    pub(crate) name: names::Rule,
    pub(crate) generation: Generation,
    /// Fills in the metadata that counts as the client's own, as a default does.
    pub(crate) complete: fn(&mut Object),
    /// Fills in what the server decides on. The second argument is the stored object, on an update.
    pub(crate) prepare: fn(&mut Object, Option<&Object>),
    /// Judges the body of a create or of an update to the object itself.
    pub(crate) validate: fn(&Check, &Object, Option<&Object>),
    /// Judges `status`, given the new object and the stored one.
    pub(crate) validate_status: fn(&Check, &Object, &Object),
    /// The fields that a field selector may use, beside the name and the namespace.
    pub(crate) selectable: &'static [&'static str],
    /// Whether an update that names no resourceVersion overwrites whatever is there.
    pub(crate) unconditional_update: bool,
    pub(crate) create_on_update: bool,
    pub(crate) status_writes: StatusWrites,
    /// The metadata that a write to the status has no say over.
    pub(crate) status_keeps: &'static [&'static str],
    /// Whether managers own the fields of the spec.
    pub(crate) has_owned_spec: bool,
    /// Whether a delete is answered with the object, and not with a `Status`.
    pub(crate) returns_deleted: bool,
    pub(crate) default_propagation: Propagation,
}

/// What `metadata.generation` counts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Generation {
    Nothing,
    /// It is 1, and stays so.
    Once,
    /// Changes to anything but the metadata and the status subresource.
    Content,
    /// The same, from 0.
    Changes,
}

/// When a write to the object itself sets the status, although the kind has a subresource for that.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum StatusWrites {
    Never,
    OnCreate,
    Always,
}

const ALL_METADATA: &[&str] = &["annotations", "finalizers", "labels", "ownerReferences"];

/// The rules of a kind with nothing of its own, which the others start from.
pub(crate) const PLAIN: Rules = Rules {
    name: names::dns_subdomain,
    generation: Generation::Nothing,
    complete: |_| {},
    prepare: |_, _| {},
    validate: |_, _, _| {},
    validate_status: |_, _, _| {},
    selectable: &[],
    unconditional_update: true,
    create_on_update: false,
    status_writes: StatusWrites::Never,
    status_keeps: &[],
    has_owned_spec: true,
    returns_deleted: false,
    default_propagation: Propagation::Background,
};

/// The rules of a built-in kind. Those of a CustomResourceDefinition are in `crd`, which builds on this module.
pub(crate) fn rules(kind: Kind) -> &'static Rules {
    match kind {
        Kind::CLUSTER_ROLE | Kind::ROLE => &rbac::ROLE,
        Kind::CLUSTER_ROLE_BINDING | Kind::ROLE_BINDING => &rbac::BINDING,
        Kind::CONFIG_MAP => &config::CONFIG_MAP,
        Kind::CONTROLLER_REVISION => &apps::CONTROLLER_REVISION,
        Kind::CRON_JOB => &batch::cron_job::RULES,
        Kind::DAEMON_SET => &apps::daemon_set::RULES,
        Kind::DEPLOYMENT => &apps::deployment::RULES,
        Kind::ENDPOINTS => &network::endpoints::RULES,
        Kind::ENDPOINT_SLICE => &network::endpoints::SLICE,
        Kind::EVENT => &event::CORE,
        Kind::EVENTS_EVENT => &event::STRICT,
        Kind::HORIZONTAL_POD_AUTOSCALER => &autoscaler::RULES,
        Kind::INGRESS => &network::ingress::RULES,
        Kind::INGRESS_CLASS => &network::ingress::CLASS,
        Kind::JOB => &batch::job::RULES,
        Kind::LEASE => &scheduling::LEASE,
        Kind::LIMIT_RANGE => &quota::LIMIT_RANGE,
        Kind::MUTATING_WEBHOOKS | Kind::VALIDATING_WEBHOOKS => &webhooks::CONFIGURATION,
        Kind::NAMESPACE => &namespace::RULES,
        Kind::NETWORK_POLICY => &network::policy::RULES,
        Kind::NODE => &node::RULES,
        Kind::PERSISTENT_VOLUME => &storage::VOLUME,
        Kind::PERSISTENT_VOLUME_CLAIM => &claim::RULES,
        Kind::POD => &pod::RULES,
        Kind::POD_DISRUPTION_BUDGET => &scheduling::DISRUPTION_BUDGET,
        Kind::POD_TEMPLATE => &pod::TEMPLATE,
        Kind::POLICY | Kind::POLICY_BINDING => &policies::RULES,
        Kind::PRIORITY_CLASS => &scheduling::PRIORITY_CLASS,
        Kind::REPLICA_SET => &apps::replica_set::RULES,
        Kind::REPLICATION_CONTROLLER => &apps::replica_set::CONTROLLER,
        Kind::RESOURCE_QUOTA => &quota::QUOTA,
        Kind::RUNTIME_CLASS => &scheduling::RUNTIME_CLASS,
        Kind::SECRET => &config::SECRET,
        Kind::SERVICE => &network::service::RULES,
        Kind::SERVICE_ACCOUNT => &Rules { returns_deleted: true, ..PLAIN },
        Kind::SIGNING_REQUEST => &certificate::RULES,
        Kind::STATEFUL_SET => &apps::stateful_set::RULES,
        Kind::STORAGE_CLASS => &storage::CLASS,
        _ => match kind.name {
            "APIService" => &api_service::RULES,
            "CSIDriver" => &csi::DRIVER,
            "CSINode" => &csi::NODE,
            "CSIStorageCapacity" => &csi::CAPACITY,
            "DeviceClass" => &devices::CLASS,
            "FlowSchema" => &flow_control::SCHEMA,
            "IPAddress" => &network::addresses::ADDRESS,
            "PriorityLevelConfiguration" => &flow_control::LEVEL,
            "ResourceClaim" => &devices::CLAIM,
            "ResourceClaimTemplate" => &devices::TEMPLATE,
            "ResourceSlice" => &devices::SLICE,
            "ServiceCIDR" => &network::addresses::RANGE,
            "VolumeAttachment" => &csi::ATTACHMENT,
            "VolumeAttributesClass" => &csi::ATTRIBUTES_CLASS,
            _ => &PLAIN,
        },
    }
}

/// The stored object's spec, or null on a create.
fn old_spec(old: Option<&Object>) -> &Json {
    old.map_or(Json::null(), |old| &old.body["spec"])
}

/// An object without labels takes those of its pod template.
fn labels_from_template(object: &mut Object) {
    if object.labels.is_empty() {
        object.labels = object.body.at("spec.template.metadata.labels").map().clone();
    }
}
