//! A Job's `podFailurePolicy`, which says what a failed pod means, and its `successPolicy`, which says when enough
//! indexes have succeeded.

use towtank_model::Json;
use towtank_model::api::{FailureRule, Indexes, JobSpec, Pod, SuccessRule, condition};

/// What a pod failure policy does with a failed pod.
#[derive(PartialEq)]
pub(super) enum FailureAction {
    /// The failure counts towards the back-off limit, as it does without a policy.
    Count,
    /// The pod is replaced, and the failure does not count.
    Ignore,
    /// The pod's index is not tried again.
    FailIndex,
    /// The whole Job fails, with this message.
    FailJob(String),
}

/// The first rule that matches decides.
pub(super) fn failure_action(spec: JobSpec, pod: &Pod) -> FailureAction {
    let found = spec.failure_rules().enumerate().find_map(|(index, rule)| {
        let message = by_exit_code(rule, pod).or_else(|| by_condition(rule, pod))?;
        Some(match rule.action() {
            "Ignore" => FailureAction::Ignore,
            "FailIndex" => FailureAction::FailIndex,
            "FailJob" => FailureAction::FailJob(format!("{message} matching FailJob rule at index {index}")),
            _ => FailureAction::Count,
        })
    });
    found.unwrap_or(FailureAction::Count)
}

/// If the rule matches an exit code of the pod, a message that says which.
fn by_exit_code(rule: FailureRule, pod: &Pod) -> Option<String> {
    let wants_listed = rule.operator()? == "In";
    let status = pod.status();
    let container = status.container_statuses().chain(status.init_container_statuses()).find(|container| {
        rule.container_name().is_none_or(|name| name == container.name())
            // A container that succeeded matches no rule, or nearly every `NotIn` would match it.
            && container.exit_code() != 0
            && rule.exit_codes().contains(&container.exit_code().into()) == wants_listed
    })?;
    let name = container.name();
    let code = container.exit_code();
    let key = &pod.key;
    Some(format!("Container {name} for pod {}/{} failed with exit code {code}", key.namespace, key.name))
}

/// If the rule matches a condition of the pod, such as `DisruptionTarget`, a message that says which.
fn by_condition(rule: FailureRule, pod: &Pod) -> Option<String> {
    let met = |it: &Json| condition(pod.status().0, it["type"].str()).filter(|own| own.status() == it["status"].str());
    let kind = rule.conditions().iter().find_map(met)?.kind();
    Some(format!("Pod {}/{} has condition {kind}", pod.key.namespace, pod.key.name))
}

/// The place of the first rule that these indexes meet.
pub(super) fn met_success_rule(spec: JobSpec, completed: &Indexes) -> Option<usize> {
    spec.success_rules().position(|rule: SuccessRule| match rule.succeeded_indexes() {
        Some(listed) => {
            let listed = listed.below(spec.completions().unwrap_or(0));
            // The size of the intersection. It must not be empty, or a list with nothing below `completions` would be
            // met from the start.
            let both = listed.count() + completed.count() - listed.union(completed).count();
            both > 0 && (both == listed.count() || rule.succeeded_count().is_some_and(|count| both >= count))
        }
        None => rule.succeeded_count().is_some_and(|count| completed.count() >= count),
    })
}

#[cfg(test)]
mod tests {
    use towtank_model::json;

    use super::*;

    /// The first of these rules that a Job of 10 completions meets with these indexes complete.
    fn met(rules: &[Json], completed: &[i64]) -> Option<usize> {
        let spec = json! { "completions": 10, "successPolicy": json! { "rules": rules.to_vec() } };
        met_success_rule(JobSpec(&spec), &Indexes::default().with(completed.iter().copied()))
    }

    #[test]
    fn a_count_beside_a_list_counts_only_the_listed_indexes() {
        let rules = [json! { "succeededCount": 2, "succeededIndexes": "0-3" }, json! { "succeededCount": 4 }];
        assert_eq!(met(&rules, &[0, 7, 8]), None);
        assert_eq!(met(&rules, &[0, 3]), Some(0));
        assert_eq!(met(&rules, &[0, 7, 8, 9]), Some(1));
    }

    #[test]
    fn listed_indexes_beyond_the_completions_are_not_awaited() {
        assert_eq!(met(&[json! { "succeededIndexes": "8-12" }], &[8, 9]), Some(0));
        assert_eq!(met(&[json! { "succeededIndexes": "10-12" }], &[8, 9]), None);
    }
}
