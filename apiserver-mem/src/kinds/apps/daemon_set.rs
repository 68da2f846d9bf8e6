//! The rules of a DaemonSet.

use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, forms, pod};
use crate::{Object, format_str};

/// Where `apps/v1` keeps what was a field of the spec in older versions.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub(in crate::kinds) const RULES: Rules = Rules {
    generation: Generation::Content,
    complete: |set| {
        if !set.annotations.contains_key(TEMPLATE_GENERATION) {
            set.annotations.insert(TEMPLATE_GENERATION, "0");
        }
    },
    prepare,
    validate,
    validate_status: |status, _, old| {
        status.non_negative(&["currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady"]);
        status.non_negative(&["updatedNumberScheduled", "numberAvailable", "numberUnavailable"]);
        super::generation_and_collisions(status, old);
    },
    ..PLAIN
};

/// An annotation counts the changes to the template.
fn prepare(set: &mut Object, old: Option<&Object>) {
    let counted = old.unwrap_or(set).annotations.get_str(TEMPLATE_GENERATION).and_then(|text| text.parse::<i64>().ok());
    let is_changed = old.is_some_and(|old| old.body["spec"]["template"] != set.body["spec"]["template"]);
    let count = counted.unwrap_or(0).max(1).saturating_add(is_changed.into());
    set.annotations.insert(TEMPLATE_GENERATION, format_str!("{count}"));
}

fn validate(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    let selector = spec.get("selector");
    let template = spec.get("template");
    super::selects_template(&spec);
    selector.invalid_if(selector.is_set() && selector.is_zero(), "empty selector is invalid for daemonset");
    pod::validate_template(&template);
    super::restarts_always(&template, "DaemonSet");
    spec.non_negative(&["minReadySeconds", "revisionHistoryLimit"]);
    let strategy = spec.get("updateStrategy");
    match strategy["type"].str() {
        "OnDelete" => {}
        "RollingUpdate" => {
            let [unavailable, surge] =
                ["rollingUpdate.maxUnavailable", "rollingUpdate.maxSurge"].map(|it| strategy.get(it));
            // An update either takes old pods away first or starts new ones beside them. It must do one, and not both.
            match (forms::share(&unavailable), forms::share(&surge)) {
                (0, 0) => unavailable.missing("cannot be 0 when maxSurge is 0"),
                (0, _) | (_, 0) => {}
                _ => surge.invalid("may not be set when maxUnavailable is non-zero"),
            }
        }
        _ => strategy.unsupported(&["RollingUpdate", "OnDelete"]),
    }
    super::immutable_selector(&spec, old);
}
