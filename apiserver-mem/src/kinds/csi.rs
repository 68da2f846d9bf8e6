//! The kinds by which a storage driver and the cluster tell each other what they can do.

use super::by_name::ByName;
use super::check::Check;
use super::{ALL_METADATA, Generation, PLAIN, Rules, metadata, old_spec, storage};
use crate::{Object, names};

const COMMON: Rules = Rules { unconditional_update: false, returns_deleted: true, ..PLAIN };

pub(super) const DRIVER: Rules = Rules { generation: Generation::Changes, validate: driver, ..COMMON };
pub(super) const NODE: Rules = Rules { validate: node, ..COMMON };
pub(super) const CAPACITY: Rules = Rules { validate: capacity, returns_deleted: false, ..COMMON };
pub(super) const ATTACHMENT: Rules = Rules { validate: attachment, status_keeps: ALL_METADATA, ..COMMON };
pub(super) const ATTRIBUTES_CLASS: Rules = Rules { validate: attributes_class, unconditional_update: true, ..COMMON };

/// A domain, in which capitals are allowed.
fn driver_form(name: &str) -> Option<&'static str> {
    names::dns_subdomain(&name.to_ascii_lowercase())
}

/// The name of a driver of storage or of devices.
pub(super) fn driver_name(name: &Check) {
    name.required();
    name.at_most_bytes(63);
    name.or_empty().follows(driver_form);
}

fn driver(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    spec.get("fsGroupPolicy").one_of(&["File", "None", "ReadWriteOnceWithFSType"]);
    let modes = spec.get("volumeLifecycleModes");
    modes.each_unindexed().for_each(|mode| mode.one_of(&["Persistent", "Ephemeral"]));
    let tokens = spec.get("tokenRequests");
    tokens.repeats(|token| Some(&token["audience"]), |token| token.get("audience").duplicate());
    tokens.each().for_each(|token| super::forms::token_lifetime(&token.get("expirationSeconds")));
    if old.is_some() {
        spec.holding("attachedRequired", &spec["attachRequired"]).immutable(&old_spec(old)["attachRequired"]);
        modes.immutable(&old_spec(old)["volumeLifecycleModes"]);
    }
}

fn node(root: &Check, _: &Object, old: Option<&Object>) {
    let drivers = root.get("spec.drivers");
    drivers.unique("name");
    let old_drivers = ByName::of(&old_spec(old)["drivers"]);
    for driver in drivers.each() {
        driver_name(&driver.get("name"));
        let id = driver.get("nodeID");
        id.invalid_if(id.required() && id.str().len() > 256, "must be 256 characters or less");
        driver.non_negative(&["allocatable.count"]);
        let keys = driver.get("topologyKeys");
        keys.repeats(Some, |key| driver.showing(key).duplicate());
        for key in keys.items().iter().map(|key| driver.showing(key)) {
            key.required();
            key.follows(names::qualified);
        }
        // A driver may come and go, but volumes have been placed by what it said.
        old_drivers.get(&driver["name"]).inspect(|former| drivers.showing(&driver).immutable(former));
    }
}

fn capacity(root: &Check, _: &Object, old: Option<&Object>) {
    metadata::label_selector(&root.get("nodeTopology"));
    root.get("storageClassName").follows(names::dns_subdomain);
    root.get("capacity").invalid_if(root["capacity"].str().starts_with('-'), "must be greater than or equal to 0");
    for field in ["nodeTopology", "storageClassName"] {
        old.inspect(|old| root.get(field).immutable(&old.body[field]));
    }
}

fn attachment(root: &Check, _: &Object, old: Option<&Object>) {
    const ONE: &str = "must specify exactly one of inlineVolumeSpec and persistentVolumeName";
    let spec = root.get("spec");
    let source = spec.get("source");
    spec.get("nodeName").follows(names::dns_subdomain);
    match (source.get("inlineVolumeSpec").present(), source.get("persistentVolumeName").present()) {
        (None, None) => source.missing(ONE),
        (Some(_), Some(_)) => source.forbidden(ONE),
        (Some(inline), None) => storage::inline_spec(&inline),
        (None, Some(name)) => _ = name.required_because("must specify non empty persistentVolumeName"),
    }
    if old.is_some() {
        spec.get("attacher").required();
        return spec.immutable(old_spec(old));
    }
    driver_name(&spec.get("attacher"));
    source.get("persistentVolumeName").follows(names::dns_subdomain);
}

fn attributes_class(root: &Check, _: &Object, old: Option<&Object>) {
    storage::driver_and_parameters(&root.get("driverName"), &root.get("parameters"));
    root.get("parameters").required_because("must contain at least one key/value pair");
    old.inspect(|old| storage::forbid_updates(root, old, &["driverName", "parameters"]));
}
