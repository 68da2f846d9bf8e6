//! The kinds of the `apps` group.

use super::check::Check;
use super::{Generation, PLAIN, Rules, claim, metadata, old_spec, pod_spec};
use crate::{Json, Object, Selector, names};

pub(super) const REPLICA_SET: Rules = Rules {
    generation: Generation::Content,
    validate: |root, _, old| {
        let spec = root.get("spec");
        replicated(&spec);
        if old.is_some() {
            spec.get("selector").immutable(&old_spec(old)["selector"]);
        }
    },
    validate_status: |status, _, _| counts(status, &["fullyLabeledReplicas", "readyReplicas", "availableReplicas"]),
    selectable: &["status.replicas"],
    ..PLAIN
};

pub(super) const STATEFUL_SET: Rules = Rules {
    name: names::dns_label,
    generation: Generation::Content,
    validate: stateful_set,
    validate_status: |status, _, _| {
        counts(status, &["readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"]);
    },
    ..PLAIN
};

pub(super) const CONTROLLER_REVISION: Rules = Rules {
    validate: |root, _, old| {
        root.get("revision").at_least(0);
        match old {
            Some(old) => root.get("data").immutable(&old.body["data"]),
            None if root["data"].is_null() => root.get("data").missing("data is mandatory"),
            None => {}
        }
    },
    unconditional_update: true,
    ..PLAIN
};

/// What holds for everything that keeps the pods of a template running.
fn replicated(spec: &Check) {
    selection(spec);
    pod_spec::validate_template(&spec.get("template"));
}

fn selection(spec: &Check) {
    spec.non_negative(&["replicas", "minReadySeconds", "revisionHistoryLimit"]);
    let (selector, labels) = (spec.get("selector"), spec.get("template.metadata.labels"));
    match selector.value() {
        Json::Null => selector.missing(""),
        empty if empty.is_zero() => selector.invalid("empty selector is invalid for a workload"),
        _ => metadata::label_selector(&selector),
    }
    if !Selector::from_json(&selector).matches(labels.map()) {
        labels.invalid("`selector` does not match template `labels`");
    }
    spec.get("template.spec.restartPolicy").one_of(&["Always"]);
    if let Some(deadline) = spec.get("template.spec.activeDeadlineSeconds").present() {
        deadline.forbidden("activeDeadlineSeconds is not supported in pods that are kept running");
    }
}

fn stateful_set(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    selection(&spec);
    // The controller adds a volume for each claim template, and containers may mount those.
    let mut template = spec["template"].clone();
    for name in spec["volumeClaimTemplates"].items().iter().map(|claim| claim.at("metadata.name")) {
        let volumes = template["spec"]["volumes"].items_mut();
        volumes.retain(|volume| volume["name"] != *name);
        volumes.push(crate::json! { "name": name });
    }
    pod_spec::validate_template(&spec.holding("template", &template));
    spec.get("volumeClaimTemplates").each().for_each(|template| claim::validate_spec(&template.get("spec")));
    spec.non_negative(&["ordinals.start", "updateStrategy.rollingUpdate.partition"]);
    if !["OrderedReady", "Parallel"].contains(&spec["podManagementPolicy"].str()) {
        spec.get("podManagementPolicy").invalid("must be 'OrderedReady' or 'Parallel'");
    }
    let strategy = spec.get("updateStrategy");
    match (strategy["type"].str(), strategy.get("rollingUpdate").present()) {
        ("RollingUpdate", _) | ("OnDelete", None) => {}
        ("OnDelete", Some(rolling)) => rolling.invalid("only allowed for updateStrategy 'RollingUpdate'"),
        _ => strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
    }
    for when in ["whenDeleted", "whenScaled"] {
        spec.get("persistentVolumeClaimRetentionPolicy").get(when).one_of(&["Retain", "Delete"]);
    }
    if old.is_none() && !spec["serviceName"].is_zero() {
        spec.get("serviceName").follows(names::dns_label);
    }
    let fixed = ["podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates"];
    if old.is_some() && fixed.iter().any(|field| spec[field] != old_spec(old)[field]) {
        spec.forbidden(
            "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', \
             'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
        );
    }
}

/// A status whose `parts` each count some of its `replicas`.
fn counts(status: &Check, parts: &[&str]) {
    status.non_negative(&["replicas", "observedGeneration", "collisionCount"]);
    status.non_negative(parts);
    for part in parts.iter().filter(|part| status[part].int() > status["replicas"].int()) {
        status.get(part).invalid("cannot be greater than status.replicas");
    }
    if status["availableReplicas"].int() > status["readyReplicas"].int() {
        status.get("availableReplicas").invalid("cannot be greater than readyReplicas");
    }
}
