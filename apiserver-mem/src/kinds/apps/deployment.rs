//! The rules of a Deployment.

use crate::Object;
use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, forms};

pub(in crate::kinds) const RULES: Rules = Rules {
    generation: Generation::Content,
    // Annotations are copied to ReplicaSets, so a change to them alone is a generation too.
    prepare: |new, old| {
        if old.is_some_and(|old| old.annotations != new.annotations && old.body == new.body) {
            new.generation += 1;
        }
    },
    validate,
    validate_status: |status, _, old| {
        super::replica_counts(status, old, ["updatedReplicas", "readyReplicas", "availableReplicas"]);
        status.non_negative(&["unavailableReplicas"]);
    },
    status_keeps: &["labels"],
    ..PLAIN
};

fn validate(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    spec.non_negative(&["replicas"]);
    super::selector_and_template(&spec);
    let strategy = spec.get("strategy");
    let rolling = strategy.get("rollingUpdate");
    match strategy["type"].str() {
        "Recreate" => rolling.absent("may not be specified when strategy `type` is 'Recreate'"),
        "RollingUpdate" => {
            let unavailable = rolling.get("maxUnavailable");
            // With room neither below nor above the wanted number, a rollout could never take a step.
            let most_unavailable = forms::share(&unavailable);
            let most_surge = forms::count_or_percentage(&rolling.get("maxSurge"));
            unavailable.invalid_if(most_unavailable == 0 && most_surge == 0, "may not be 0 when `maxSurge` is 0");
        }
        _ => strategy.unsupported(&["Recreate", "RollingUpdate"]),
    }
    spec.non_negative(&["minReadySeconds", "revisionHistoryLimit", "progressDeadlineSeconds"]);
    // A shorter deadline would pass before any new pod could count as available.
    let deadline = spec.get("progressDeadlineSeconds");
    deadline.invalid_if(deadline.int() <= spec["minReadySeconds"].int(), "must be greater than minReadySeconds");
    super::immutable_selector(&spec, old);
}
