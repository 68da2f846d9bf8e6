//! When a Job counts as failed or as done.

use super::indexes;
use crate::api::CONTAINER_LISTS;
use crate::kinds::check::Check;
use crate::{Json, names};

const MOST_RULES: usize = 20;

/// A `podFailurePolicy`, given the spec of its Job.
pub(super) fn failure(policy: &Check, spec: &Json) {
    let rules = policy.get("rules");
    rules.at_most_items(MOST_RULES);
    for rule in rules.each() {
        let action = rule.get("action");
        if action.required_because(r#"valid values: ["Count" "FailIndex" "FailJob" "Ignore"]"#) {
            action.one_of(&["Count", "FailIndex", "FailJob", "Ignore"]);
        }
        let lacks_limit = action.str() == "FailIndex" && spec["backoffLimitPerIndex"].is_null();
        action.invalid_if(lacks_limit, "requires the backoffLimitPerIndex to be set");
        let codes = rule.get("onExitCodes");
        let patterns = rule.get("onPodConditions");
        codes.present().inspect(|codes| exit_codes(codes, &spec["template"]["spec"]));
        patterns.at_most_items(MOST_RULES);
        for pattern in patterns.each() {
            pattern.get("type").follows(names::qualified);
            pattern.get("status").one_of(&["False", "True", "Unknown"]);
        }
        rule.wrong_if(
            codes.is_set() && patterns.is_set(),
            "specifying both OnExitCodes and OnPodConditions is not supported",
        );
        rule.wrong_if(
            codes.is_null() && patterns.is_null(),
            "specifying one of OnExitCodes and OnPodConditions is required",
        );
    }
}

/// The `onExitCodes` of a rule, given the spec of the pods.
fn exit_codes(codes: &Check, pod: &Json) {
    let operator = codes.get("operator");
    let container = codes.get("containerName");
    let values = codes.get("values");
    if operator.required_because(r#"valid values: ["In" "NotIn"]"#) {
        operator.one_of(&["In", "NotIn"]);
    }
    let mut containers = CONTAINER_LISTS.iter().flat_map(|list| pod[list].items());
    container.invalid_if(
        container.is_set() && !containers.any(|other| other["name"] == *container),
        "must be one of the container or initContainer names in the pod template",
    );
    values.invalid_if(values.is_zero(), "at least one value is required");
    values.at_most_items(255);
    values.unique_values();
    // A container that exits with 0 has not failed, and no rule looks at it.
    for value in values.each() {
        value.invalid_if(operator.str() == "In" && value.int() == 0, "must not be 0 for the In operator");
    }
    values.invalid_if(!values.items().is_sorted_by_key(Json::int), "must be ordered");
}

/// A `successPolicy`. A rule may not ask for more successes than there can be.
pub(super) fn success(policy: &Check, completions: i64) {
    let rules = policy.get("rules");
    rules.required_because("at least one rules must be specified when the successPolicy is specified");
    rules.at_most_items(MOST_RULES);
    for rule in rules.each() {
        let count = rule.get("succeededCount");
        let list = rule.get("succeededIndexes");
        rule.missing_if(rule.is_zero(), "at least one of succeededCount or succeededIndexes must be specified");
        list.at_most_bytes(64 << 10);
        let listed = indexes::count(list.str(), completions).unwrap_or_else(|problem| {
            list.invalid(format_args!("error parsing succeededIndexes: {problem}"));
            0
        });
        count.at_least(0);
        count.invalid_if(
            count.is_set() && count.int() > completions,
            format_args!("must be less than or equal to {completions} (the number of specified completions)"),
        );
        count.invalid_if(
            list.is_set() && count.int() > listed,
            format_args!(
                "must be less than or equal to {listed} (the number of indexes in the specified succeededIndexes field)"
            ),
        );
    }
}
