//! A Job's own rules for what a failed pod means, and for when enough indexes have succeeded.

use towtank_model::Json;
use towtank_model::api::{FailureRule, Indexes, JobSpec, Pod, SuccessRule, condition};

#[derive(PartialEq)]
pub(super) enum Failure {
    Count,
    Ignore,
    FailIndex,
    /// With the message that says why.
    FailJob(String),
}

/// The first rule that matches decides.
pub(super) fn judge_failure(spec: JobSpec, pod: &Pod) -> Failure {
    let found = spec.failure_rules().enumerate().find_map(|(index, rule)| {
        let evidence = by_exit_code(rule, pod).or_else(|| by_condition(rule, pod))?;
        Some(match rule.action() {
            "Ignore" => Failure::Ignore,
            "FailIndex" => Failure::FailIndex,
            "FailJob" => Failure::FailJob(format!("{evidence} matching FailJob rule at index {index}")),
            _ => Failure::Count,
        })
    });
    found.unwrap_or(Failure::Count)
}

fn by_exit_code(rule: FailureRule, pod: &Pod) -> Option<String> {
    let wants_listed = rule.operator()? == "In";
    let status = pod.status();
    let container = status.container_statuses().chain(status.init_container_statuses()).find(|container| {
        rule.container_name().is_none_or(|name| name == container.name())
            && container.exit_code() != 0
            && rule.exit_codes().contains(&container.exit_code().into()) == wants_listed
    })?;
    let name = container.name();
    let code = container.exit_code();
    let key = &pod.key;
    Some(format!("Container {name} for pod {}/{} failed with exit code {code}", key.namespace, key.name))
}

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
            let both = listed.count() + completed.count() - listed.union(completed).count();
            both > 0 && (both == listed.count() || rule.succeeded_count().is_some_and(|count| both >= count))
        }
        None => rule.succeeded_count().is_some_and(|count| completed.count() >= count),
    })
}
