//! ReplicaSets, and the ReplicationControllers that came before them.

use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, labels_from_template};
use crate::{Object, Propagation, Selector};

pub(in crate::kinds) const RULES: Rules = Rules {
    generation: Generation::Content,
    validate: |root, _, old| {
        let spec = root.get("spec");
        spec.non_negative(&["replicas", "minReadySeconds"]);
        super::selector_and_template(&spec);
        super::immutable_selector(&spec, old);
    },
    validate_status: |status, _, old| {
        super::replica_counts(status, old, ["fullyLabeledReplicas", "readyReplicas", "availableReplicas"])
    },
    ..PLAIN
};

/// A ReplicationController's selector is a plain map of labels, and may change.
pub(in crate::kinds) const CONTROLLER: Rules = Rules {
    complete: labels_from_template,
    prepare: |controller, _| labels_from_template(controller),
    validate: controller,
    selectable: &["status.replicas"],
    // The kind is older than garbage collection, and its delete still leaves the pods unless it asks otherwise.
    default_propagation: Propagation::Orphan,
    ..RULES
};

fn controller(root: &Check, _: &Object, _: Option<&Object>) {
    let spec = root.get("spec");
    spec.non_negative(&["minReadySeconds", "replicas"]);
    spec.get("selector").required();
    if spec.get("template").required() {
        let selector = Selector::from_labels(spec["selector"].map());
        super::long_running_template(&spec.get("template"), &selector, "ReplicationController");
    }
}
