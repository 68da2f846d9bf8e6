//! The defaults of the kinds that configure a cluster: Secrets, limits, RBAC, webhooks and definitions.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::{Json, Kind, json};

/// `stringData` is only ever written: its entries move to `data`, and win over those there.
pub(super) fn secret(secret: &mut Json) {
    secret.set_default("type", "Opaque");
    for (key, text) in secret.map_mut().remove("stringData").unwrap_or_default().map().iter() {
        secret["data"][key] = BASE64.encode(text.str()).into();
    }
}

/// A container's default limit is its maximum, and its default request is its default limit or else its minimum.
pub(super) fn limit_range_item(item: &mut Json) {
    if item["type"].str() == "Container" {
        for (list, from) in [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")] {
            let mut completed = item[from].map().clone();
            completed.overlay(item[list].map());
            item.set(list, (!completed.is_empty()).then_some(completed));
        }
    }
}

pub(super) fn rbac_group(reference: &mut Json) {
    if reference["apiGroup"].is_zero() {
        reference.set("apiGroup", Kind::ROLE.group);
    }
}

/// A ServiceAccount is in the core group, whose name is empty.
pub(super) fn subject(subject: &mut Json) {
    if matches!(subject["kind"].str(), "Group" | "User") {
        rbac_group(subject);
    }
}

/// The selectors become empty ones, which match everything, where absent ones would match nothing.
pub(super) fn match_resources(matching: &mut Json) {
    matching.set_default("matchPolicy", "Equivalent");
    matching.set_default("namespaceSelector", json! {});
    matching.set_default("objectSelector", json! {});
}

pub(super) fn webhook(webhook: &mut Json) {
    match_resources(webhook);
    webhook.set_default("failurePolicy", "Fail");
    webhook.set_default("timeoutSeconds", 10);
}

pub(super) fn definition_spec(spec: &mut Json) {
    let kind = spec.at("names.kind").to_str();
    if !kind.is_empty() {
        spec["names"].set_default("singular", kind.to_lowercase());
        spec["names"].set_default("listKind", format!("{kind}List"));
    }
    spec.set_default("conversion", json! { "strategy": "None" });
}
