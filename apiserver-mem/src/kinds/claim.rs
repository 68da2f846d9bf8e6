use super::check::Check;
use super::{PLAIN, Rules, metadata, old_spec};
use crate::{Object, names};

pub(super) const RULES: Rules = Rules { validate, returns_deleted: true, ..PLAIN };

pub(super) fn validate_spec(spec: &Check) {
    let modes = spec.get("accessModes");
    if modes.is_zero() {
        modes.missing("at least 1 access mode is required");
    }
    for mode in modes.items() {
        spec.holding("accessModes", mode).one_of(&[
            "ReadOnlyMany",
            "ReadWriteMany",
            "ReadWriteOnce",
            "ReadWriteOncePod",
        ]);
    }
    let resources = spec.holding("resources", spec.at("resources.requests"));
    let storage = resources.key("storage");
    if storage.required() && storage.millis() <= 0 {
        storage.invalid("must be greater than zero");
    }
    spec.get("volumeMode").one_of(&["Block", "Filesystem"]);
    if !spec["storageClassName"].is_zero() {
        spec.get("storageClassName").follows(names::dns_subdomain);
    }
    metadata::label_selector(&spec.get("selector"));
}

fn validate(root: &Check, claim: &Object, old: Option<&Object>) {
    let (spec, was) = (root.get("spec"), old_spec(old));
    validate_spec(&spec);
    let is_bound = claim.body.at("status.phase").str() == "Bound";
    let may_change = |field: &str| match field {
        "volumeName" | "storageClassName" => was[field].is_null(),
        "resources" | "volumeAttributesClassName" => is_bound,
        _ => false,
    };
    let mut fields = spec.map().keys().chain(was.map().keys());
    if old.is_some() && fields.any(|field| spec[field] != was[field] && !may_change(field)) {
        spec.forbidden(
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        );
    }
}
