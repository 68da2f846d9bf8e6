//! PersistentVolumeClaims.
//!
//! The rules that a claim shares with a volume, or with the template of a claim, are here too.

use super::check::Check;
use super::{PLAIN, Rules, metadata};
use crate::{Json, Object, Quantity, names};

const RESIZE_STATES: [&str; 5] = [
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
    "NodeResizePending",
];

pub(super) const RULES: Rules = Rules { prepare, validate, validate_status, returns_deleted: true, ..PLAIN };

/// `dataSource` and `dataSourceRef` are two spellings of one thing. The older one knows only two kinds.
fn prepare(claim: &mut Object, _: Option<&Object>) {
    let spec = &mut claim.body["spec"];
    // Sources in other namespaces are behind a feature gate.
    if !spec["dataSourceRef"]["namespace"].is_zero() {
        spec.set("dataSourceRef", Json::Null);
    }
    let source = (spec["dataSource"]["apiGroup"].str(), spec["dataSource"]["kind"].str());
    let is_known = matches!(source, ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot"));
    if !is_known && spec["dataSourceRef"].is_null() {
        spec.set("dataSource", Json::Null);
    }
    spec.set_default("dataSourceRef", spec["dataSource"].clone());
    if spec["dataSourceRef"].is_set() {
        spec.set_default("dataSource", spec["dataSourceRef"].clone().with("namespace", Json::Null));
    }
}

/// The access modes of a claim or of a volume.
pub(super) fn access_modes(modes: &Check) {
    for mode in modes.each_unindexed() {
        mode.one_of(&["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"]);
    }
    let has = |wanted: fn(&str) -> bool| modes.items().iter().any(|mode| wanted(mode.str()));
    let is_mixed = has(|it| it == "ReadWriteOncePod")
        && has(|it| matches!(it, "ReadOnlyMany" | "ReadWriteMany" | "ReadWriteOnce"));
    modes.forbidden_if(is_mixed, "may not use ReadWriteOncePod with other access modes");
}

/// What a claim and a volume both say about their kind of storage.
pub(super) fn classes(spec: &Check) {
    for class in
        ["storageClassName", "volumeAttributesClassName"].map(|it| spec.get(it)).iter().filter(|it| !it.is_zero())
    {
        class.follows(names::dns_subdomain);
    }
    spec.get("volumeMode").one_of(&["Block", "Filesystem"]);
}

/// The spec of a claim, or of a template for one.
pub(super) fn validate_spec(spec: &Check) {
    spec.get("accessModes").required_because("at least 1 access mode is required");
    access_modes(&spec.get("accessModes"));
    metadata::label_selector(&spec.get("selector"));
    // Kubernetes' path for the size leaves out `requests`.
    let resources = spec.holding("resources", spec.at("resources.requests"));
    let storage = resources.key("storage");
    storage.invalid_if(storage.required() && storage.millis() <= 0, "must be greater than zero");
    classes(spec);
    for source in ["dataSource", "dataSourceRef"].into_iter().filter_map(|field| spec.get(field).present()) {
        source.required_fields(&["name", "kind"]);
        if !source["apiGroup"].is_zero() {
            source.get("apiGroup").follows(names::dns_subdomain);
        }
        source.showing(&source["kind"]).invalid_if(
            source["apiGroup"].is_zero() && source["kind"].str() != "PersistentVolumeClaim",
            "must be 'PersistentVolumeClaim' when referencing the default apiGroup",
        );
    }
    let source = &spec["dataSource"];
    let reference = &spec["dataSourceRef"];
    let differs = source.is_set() && reference.is_set() && *source != reference.clone().with("namespace", Json::Null);
    spec.showing(&"dataSource".into()).invalid_if(differs, "must match dataSourceRef");
}

/// The size that a claim asks for, in thousandths of a byte.
pub(crate) fn size(claim: &Object) -> i128 {
    Quantity::parse(claim.body.at("spec.resources.requests.storage").str()).map_or(0, Quantity::millis)
}

fn validate(root: &Check, claim: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    validate_spec(&spec);
    let Some(old) = old else { return };
    let was = &old.body["spec"];
    // What may change is put back as it was, and the rest must then be equal. The volume and the class may be set once,
    // and a bound claim may be resized.
    let mut rest = spec.value().clone();
    for field in ["volumeName", "storageClassName"].into_iter().filter(|field| was[field].is_null()) {
        rest.set(field, Json::Null);
    }
    if claim.body.at("status.phase").str() == "Bound" {
        rest["resources"]["requests"].set("storage", was.at("resources.requests.storage"));
        rest.set("volumeAttributesClassName", &was["volumeAttributesClassName"]);
    }
    spec.forbidden_if(
        rest != *was,
        "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
    );
    // A claim may ask for less, to back out of an expansion that failed, but a volume never shrinks.
    let is_too_small = size(claim) < size(old) && size(claim) <= root.get("status.capacity.storage").millis();
    spec.get("resources.requests.storage").forbidden_if(is_too_small, "field can not be less than status.capacity");
    root.holding("volumeMode", &spec["volumeMode"]).immutable(&was["volumeMode"]);
}

fn validate_status(status: &Check, _: &Object, _: &Object) {
    let states = status.get("allocatedResourceStatuses");
    for list in [states, status.get("allocatedResources")] {
        // A driver may have resources of its own, under its domain.
        for name in list.map().keys().map(Json::from) {
            let name = list.showing(&name);
            name.follows(names::qualified);
            if names::qualified(name.str()).is_none() && !names::is_extended(name.str()) {
                name.one_of(&["storage"]);
            }
        }
    }
    states.entries().for_each(|(_, state)| states.showing(&state).one_of(&RESIZE_STATES));
    for list in ["capacity", "allocatedResources"].map(|list| status.get(list)) {
        for (_, amount) in list.entries() {
            amount.invalid_if(amount.str().starts_with('-'), "must be a valid resource quantity");
        }
    }
}
