//! The kinds that keep the pods of a template running.
//!
//! What they have in common is here: a selector that must match the template, and a status that counts replicas.

pub(super) mod daemon_set;
pub(super) mod deployment;
pub(super) mod replica_set;
pub(super) mod stateful_set;

use super::check::Check;
use super::{PLAIN, Rules, metadata, pod};
use crate::{Kind, Object, Selector};

/// A revision is a snapshot to roll back to, so its data never changes.
pub(super) const CONTROLLER_REVISION: Rules = Rules {
    validate: |root, _, old| {
        root.get("revision").at_least(0);
        match old {
            Some(old) => root.get("data").immutable(&old.body["data"]),
            None => root.get("data").missing_if(root["data"].is_null(), "data is mandatory"),
        }
    },
    ..PLAIN
};

/// `noun` is what the message calls the kind.
fn own_selector(selector: &Check, noun: &str) {
    selector.missing_if(selector.is_null(), "");
    metadata::label_selector(selector);
    // An empty selector matches everything, so its owner would adopt every orphan in the namespace.
    selector.invalid_if(selector.is_set() && selector.is_zero(), format_args!("empty selector is invalid for {noun}"));
}

/// The selector and template of a ReplicaSet, or of a Deployment that makes those.
fn selector_and_template(spec: &Check) {
    let selector = spec.get("selector");
    // Kubernetes' message says "deployment" for a ReplicaSet too.
    own_selector(&selector, "deployment");
    if metadata::is_label_selector(&selector) {
        long_running_template(&spec.get("template"), &Selector::from_json(&selector), "ReplicaSet");
    } else {
        selector.invalid("invalid label selector");
    }
}

/// A template whose pods match `selector` and never end.
fn long_running_template(template: &Check, selector: &Selector, kind: &str) {
    matching_labels(template, selector);
    pod::validate_template(template);
    restarts_always(template, kind);
}

/// A selector that is sound must match the template's labels.
pub(super) fn selects_template(spec: &Check) {
    let selector = spec.get("selector");
    metadata::label_selector(&selector);
    if metadata::is_label_selector(&selector) {
        matching_labels(&spec.get("template"), &Selector::from_json(&selector));
    }
}

/// A controller whose selector missed its own pods would go on making more for ever.
fn matching_labels(template: &Check, selector: &Selector) {
    let labels = template.get("metadata.labels");
    labels.invalid_if(!selector.matches(labels.map()), "`selector` does not match template `labels`");
}

/// The pods of these kinds are meant to run until they are deleted.
fn restarts_always(template: &Check, kind: &str) {
    template.get("spec.restartPolicy").one_of(&["Always"]);
    template.get("spec.activeDeadlineSeconds").absent(format_args!("activeDeadlineSeconds in {kind} is not Supported"));
}

/// A new selector would orphan the pods that are running.
fn immutable_selector(spec: &Check, old: Option<&Object>) {
    old.inspect(|old| spec.get("selector").immutable(&old.body["spec"]["selector"]));
}

/// A status whose `parts` each count some of its `replicas`.
fn replica_counts<const N: usize>(status: &Check, old: &Object, parts: [&str; N]) {
    let replicas = status.get("replicas");
    let parts = parts.map(|part| status.get(part).or_zero());
    replicas.at_least(0);
    parts.iter().for_each(|part| part.at_least(0));
    generation_and_collisions(status, old);
    for part in parts {
        part.invalid_if(part.int() > replicas.int(), "cannot be greater than status.replicas");
    }
    let available = status.get("availableReplicas").or_zero();
    let ready = if old.kind == Kind::STATEFUL_SET { "status.readyReplicas" } else { "readyReplicas" };
    available
        .invalid_if(available.int() > status["readyReplicas"].int(), format_args!("cannot be greater than {ready}"));
}

/// The count of collisions goes into the hash of a template, so to lower it would bring back a name that clashed.
fn generation_and_collisions(status: &Check, old: &Object) {
    status.non_negative(&["observedGeneration", "collisionCount"]);
    let collisions = status.get("collisionCount");
    let was = old.body["status"]["collisionCount"].as_int();
    collisions.or_zero().invalid_if(collisions.as_int() < was && was != Some(0), "cannot be decremented");
}
