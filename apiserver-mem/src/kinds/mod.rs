//! What differs from kind to kind. The pipeline in `server` is the same for all of them.

pub(crate) mod check;
mod claim;
pub mod columns;
mod config;
pub(crate) mod defaults;
pub(crate) mod metadata;
pub(crate) mod namespace;
mod node;
pub(crate) mod pod;
mod pod_spec;
mod warnings;
mod workloads;

use check::Check;
pub use warnings::{update_warnings, warnings};

use crate::{Json, Kind, Object, Propagation, names};

pub(crate) struct Rules {
    pub(crate) name: names::Rule,
    pub(crate) generation: Generation,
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
    /// Whether a create may set the status, although the kind has a status subresource.
    pub(crate) status_on_create: bool,
    /// Whether a delete is answered with the object, and not with a `Status`.
    pub(crate) returns_deleted: bool,
    pub(crate) default_propagation: Propagation,
}

/// What `metadata.generation` counts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Generation {
    Nothing,
    /// Changes to anything but the metadata and the status subresource.
    Content,
}

pub(crate) const PLAIN: Rules = Rules {
    name: names::dns_subdomain,
    generation: Generation::Nothing,
    prepare: |_, _| {},
    validate: |_, _, _| {},
    validate_status: |_, _, _| {},
    selectable: &[],
    unconditional_update: true,
    create_on_update: false,
    status_on_create: false,
    returns_deleted: false,
    default_propagation: Propagation::Background,
};

pub(crate) fn rules(kind: Kind) -> &'static Rules {
    match kind {
        Kind::CONFIG_MAP => &config::CONFIG_MAP,
        Kind::CONTROLLER_REVISION => &workloads::CONTROLLER_REVISION,
        crate::crd::DEFINITION => &crate::crd::DEFINITION_RULES,
        Kind::LEASE => &Rules { unconditional_update: false, create_on_update: true, ..PLAIN },
        Kind::NAMESPACE => &namespace::RULES,
        Kind::NODE => &node::RULES,
        Kind::PERSISTENT_VOLUME_CLAIM => &claim::RULES,
        Kind::POD => &pod::RULES,
        Kind::REPLICA_SET => &workloads::REPLICA_SET,
        Kind::SECRET => &config::SECRET,
        Kind::SERVICE_ACCOUNT => &Rules { returns_deleted: true, ..PLAIN },
        Kind::STATEFUL_SET => &workloads::STATEFUL_SET,
        Kind { group: "rbac.authorization.k8s.io", .. } => {
            &Rules { name: names::path_segment, create_on_update: true, ..PLAIN }
        }
        _ => &PLAIN,
    }
}

/// The stored object's spec, or null on a create.
fn old_spec(old: Option<&Object>) -> &Json {
    old.map_or(Json::null(), |old| &old.body["spec"])
}
