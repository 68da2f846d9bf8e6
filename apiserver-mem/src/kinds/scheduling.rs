//! PriorityClasses, RuntimeClasses, disruption budgets and Leases: small kinds that say who may run.

use super::check::Check;
use super::pod::{placement, resources};
use super::{Generation, PLAIN, Rules, forms, metadata};
use crate::{Object, names};

/// The classes that every cluster has, with their values.
pub(crate) const SYSTEM_PRIORITIES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
/// No class of a user's can outrank those of the system.
const HIGHEST_OWN_PRIORITY: i64 = 1_000_000_000;

pub(super) const PRIORITY_CLASS: Rules = Rules { generation: Generation::Once, validate: priority_class, ..PLAIN };

/// Pods that are running were started with the handler, so it does not change.
pub(super) const RUNTIME_CLASS: Rules = Rules {
    validate: |root, _, old| {
        root.get("handler").follows(names::dns_label);
        metadata::label_map(&root.get("scheduling.nodeSelector"));
        let tolerations = root.get("scheduling.tolerations");
        tolerations.unique_values();
        // Kubernetes names the list twice.
        placement::tolerations(&tolerations.holding("tolerations", &tolerations));
        resources::overhead(&root.holding("overhead", root.at("overhead.podFixed")));
        old.inspect(|old| root.get("handler").immutable(&old.body["handler"]));
    },
    unconditional_update: false,
    create_on_update: true,
    ..PLAIN
};

/// Evictions and the controller both write a budget, so an update must name the version that it read.
pub(super) const DISRUPTION_BUDGET: Rules = Rules {
    name: names::path_segment,
    generation: Generation::Content,
    validate: |root, _, _| {
        let spec = root.get("spec");
        let limits = ["minAvailable", "maxUnavailable"].map(|field| spec.get(field));
        spec.invalid_if(limits.iter().all(|it| it.is_set()), "minAvailable and maxUnavailable cannot be both set");
        limits.iter().for_each(|limit| _ = forms::share(limit));
        metadata::label_selector(&spec.get("selector"));
        spec.get("unhealthyPodEvictionPolicy").one_of(&["AlwaysAllow", "IfHealthyBudget"]);
    },
    validate_status: |status, _, _| {
        forms::conditions(&status.get("conditions"));
        status.non_negative(&["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"]);
    },
    unconditional_update: false,
    ..PLAIN
};

/// Leader election rests on the conflict that the slower of two candidates gets, so an update must name a version.
pub(super) const LEASE: Rules = Rules {
    validate: |root, _, _| {
        let duration = root.get("spec.leaseDurationSeconds");
        duration.invalid_if(duration.is_below(1), "must be greater than 0");
        root.non_negative(&["spec.leaseTransitions"]);
    },
    unconditional_update: false,
    create_on_update: true,
    ..PLAIN
};

fn priority_class(root: &Check, class: &Object, old: Option<&Object>) {
    let name = class.key.name.as_str();
    let value = root.get("value");
    let reserved = |why: std::fmt::Arguments| {
        root.get("metadata.name").forbidden(format_args!(
            "priority class names with 'system-' prefix are reserved for system use only. error: {why}"
        ));
    };
    match SYSTEM_PRIORITIES.iter().find(|(known, _)| *known == name) {
        Some((_, fixed)) if *fixed != value.int() => {
            reserved(format_args!("value of {name} PriorityClass must be {fixed}"))
        }
        Some(_) => {}
        None if name.starts_with("system-") => reserved(format_args!("{name} is not a known system priority class")),
        None => value.forbidden_if(
            value.int() > HIGHEST_OWN_PRIORITY,
            format_args!("maximum allowed value of a user defined priority is {HIGHEST_OWN_PRIORITY}"),
        ),
    }
    let policy = root.get("preemptionPolicy");
    policy.required_one_of(&["PreemptLowerPriority", "Never"]);
    // Pods are given a copy of these when they are admitted, which a change would not reach.
    if let Some(old) = old {
        value.forbidden_if(*value != old.body["value"], "may not be changed in an update.");
        policy.immutable(&old.body["preemptionPolicy"]);
    }
}
