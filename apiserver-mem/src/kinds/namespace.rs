//! The rules of a Namespace.
//!
//! Beside the finalizers of its metadata it has some in its spec, which hold it until its content is gone.

use super::check::Check;
use super::{PLAIN, Rules, metadata, old_spec};
use crate::{Json, Kind, Object, Str, names};

pub(super) const RULES: Rules = Rules {
    name: names::dns_label,
    complete: label_with_name,
    prepare: |namespace, old| {
        label_with_name(namespace);
        let own = Json::from("kubernetes");
        if old.is_some() {
            // Only the `finalize` subresource changes these finalizers.
            namespace.body.set("spec", old_spec(old));
        } else if !namespace.body["spec"]["finalizers"].items().contains(&own) {
            namespace.body.at_mut("spec.finalizers").items_mut().push(own);
        }
    },
    validate: |root, _, old| finalizers(&root.get("spec.finalizers"), old.is_some()),
    // The phase only shows whether it has been deleted, and may not say otherwise.
    validate_status: |status, namespace, _| {
        let (phase, when) = if namespace.is_deleting() { ("Terminating", "not empty") } else { ("Active", "empty") };
        let why = format_args!("may only be '{phase}' if `deletionTimestamp` is {when}");
        status.holding("Phase", &status["phase"]).invalid_if(status["phase"].str() != phase, why);
    },
    selectable: &["status.phase"],
    returns_deleted: true,
    ..PLAIN
};

/// With this label a selector can pick a namespace by name, so a client can neither change nor drop it.
fn label_with_name(namespace: &mut Object) {
    let name = namespace.key.name.clone();
    if !name.is_empty() {
        namespace.labels.insert(Str::new_static("kubernetes.io/metadata.name"), name);
    }
}

/// Kubernetes says which one is wrong only in an update.
fn finalizers(list: &Check, is_update: bool) {
    let names: Vec<_> = if is_update { list.each().collect() } else { list.each_unindexed().collect() };
    for name in names {
        name.follows(names::qualified);
        metadata::finalizer_domain(&name);
    }
}

/// Whether this is a namespace that waits to be emptied.
pub(crate) fn holds_content(object: &Object) -> bool {
    object.kind == Kind::NAMESPACE && !object.body.at("spec.finalizers").is_zero()
}
