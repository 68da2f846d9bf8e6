//! PersistentVolumes and StorageClasses.

use super::check::Check;
use super::pod::placement;
use super::volume_source::{Holder, one_source};
use super::{PLAIN, Rules, claim};
use crate::{Json, Map, Object, names};

/// The fields of a volume's spec that do not say where its data is.
const SETTINGS: [&str; 9] = [
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "nodeAffinity",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeAttributesClassName",
    "volumeMode",
];

pub(super) const VOLUME: Rules = Rules { validate: volume, returns_deleted: true, ..PLAIN };
pub(super) const CLASS: Rules = Rules { validate: class, returns_deleted: true, ..PLAIN };

/// The fields that say where a volume's data is. A valid spec has one.
fn sources(spec: &Json) -> Map {
    let mut sources = spec.map().clone();
    sources.retain(|field, _| !SETTINGS.contains(&field));
    sources
}

fn volume(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    spec.required_fields(&["accessModes", "capacity"]);
    claim::access_modes(&spec.get("accessModes"));
    let capacity = spec.get("capacity");
    if capacity["storage"].is_null() || capacity.map().len() > 1 {
        capacity.unsupported(&["storage"]);
    }
    capacity.entries().for_each(|(_, amount)| amount.invalid_if(amount.millis() <= 0, "must be greater than zero"));
    let policy = spec.get("persistentVolumeReclaimPolicy");
    policy.one_of(&["Delete", "Recycle", "Retain"]);
    // To recycle a volume is to delete all that is in it.
    let is_root = spec.at("hostPath.path").str() == "/";
    policy.forbidden_if(is_root && policy.str() == "Recycle", "may not be 'recycle' for a hostPath mount of '/'");
    let affinity = spec.get("nodeAffinity");
    if affinity.is_set() && affinity.get("required").required_because("must specify required node constraints") {
        placement::node_selector(&affinity.get("required"));
    }
    // A local disk is on one node, and nothing else tells the scheduler which.
    affinity.missing_if(affinity.is_null() && spec["local"].is_set(), "Local volume requires node affinity");
    one_source(&spec, Holder::PersistentVolume, &SETTINGS);
    let lacks_driver = spec["volumeAttributesClassName"].is_set() && spec["csi"].is_null();
    spec.get("csi").missing_if(lacks_driver, "has to be specified when using volumeAttributesClassName");
    claim::classes(&spec);
    let Some(was) = old.map(|old| &old.body["spec"]) else { return };
    let why = "spec.persistentvolumesource is immutable after creation";
    spec.get("persistentvolumesource").forbidden_if(sources(&spec) != sources(was), why);
    root.holding("volumeMode", &spec["volumeMode"]).immutable(&was["volumeMode"]);
    // An affinity may be added later, but pods have been placed by one that is there.
    if was["nodeAffinity"].is_set() {
        let why = "field is immutable, except for updating from beta label to GA";
        root.holding("nodeAffinity", &affinity).invalid_if(*affinity != was["nodeAffinity"], why);
    }
}

/// The spec that a VolumeAttachment has in place of a volume: only how a driver reaches the data.
pub(super) fn inline_spec(spec: &Check) {
    for field in ["capacity", "claimRef", "nodeAffinity", "storageClassName", "volumeAttributesClassName"] {
        spec.get(field).absent("may not be specified in the context of inline volumes");
    }
    for (field, only) in [("persistentVolumeReclaimPolicy", "Retain"), ("volumeMode", "Filesystem")] {
        spec.get(field).forbidden_if(
            spec[field].str() != only,
            format_args!("may only be {only} in the context of inline volumes"),
        );
    }
    spec.get("csi").missing_if(spec["csi"].is_null(), "has to be specified in the context of inline volumes");
    spec.get("accessModes").required();
    claim::access_modes(&spec.get("accessModes"));
    one_source(spec, Holder::PersistentVolume, &SETTINGS);
}

/// What a class tells its driver.
pub(super) fn driver_and_parameters(driver: &Check, parameters: &Check) {
    driver.required_name(|name| names::qualified(&name.to_ascii_lowercase()));
    parameters.showing(&"".into()).invalid_if(parameters[""].is_set(), "field can not be empty.");
}

/// The fields of a class that never change.
pub(super) fn forbid_updates(root: &Check, old: &Object, fields: &[&str]) {
    for field in fields {
        root.get(field).forbidden_if(root[field] != old.body[field], format_args!("updates to {field} are forbidden."));
    }
}

/// A StorageClass.
fn class(root: &Check, _: &Object, old: Option<&Object>) {
    driver_and_parameters(&root.get("provisioner"), &root.get("parameters"));
    if !root["reclaimPolicy"].is_zero() {
        root.get("reclaimPolicy").one_of(&["Delete", "Retain"]);
    }
    root.get("volumeBindingMode").one_of(&["Immediate", "WaitForFirstConsumer"]);
    let topologies = root.get("allowedTopologies");
    topologies.repeats(Some, |term| term.holding("matchLabelExpressions", &"".into()).duplicate());
    for term in topologies.each() {
        let expressions = term.get("matchLabelExpressions");
        // Kubernetes takes a term without expressions for a repeat, even if it is the first.
        if expressions.is_null() {
            expressions.or_empty().duplicate();
        }
        expressions.unique("key");
        for expression in expressions.each() {
            expression.get("key").follows(names::qualified);
            expression.get("values").required();
            expression.get("values").unique_values();
        }
    }
    let Some(old) = old else { return };
    // The volumes that have been made from a class would no longer be as it says.
    forbid_updates(root, old, &["parameters", "provisioner", "reclaimPolicy"]);
    root.get("volumeBindingMode").immutable(&old.body["volumeBindingMode"]);
}
