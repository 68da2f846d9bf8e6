//! HorizontalPodAutoscalers, as `autoscaling/v2` has them.
//!
//! A write in `autoscaling/v1` is converted before it comes here.

use super::check::Check;
use super::pod::resources;
use super::{PLAIN, Rules};
use crate::{Json, Object, names};

/// Each type of metric, and the field that describes it.
pub(super) const SOURCES: [(&str, &str); 5] = [
    ("ContainerResource", "containerResource"),
    ("External", "external"),
    ("Object", "object"),
    ("Pods", "pods"),
    ("Resource", "resource"),
];

pub(super) const RULES: Rules = Rules {
    validate,
    validate_status: |status, _, _| status.non_negative(&["currentReplicas", "desiredReplicas"]),
    ..PLAIN
};

fn validate(root: &Check, _: &Object, _: Option<&Object>) {
    let spec = root.get("spec");
    let least = spec.get("minReplicas");
    let most = spec.get("maxReplicas");
    least.at_least(1);
    most.invalid_if(most.int() < 1, "must be greater than 0");
    most.invalid_if(most.int() < least.int(), "must be greater than or equal to `minReplicas`");
    reference(&spec.get("scaleTargetRef"), true);
    spec.get("metrics").each().for_each(|each| metric(&each));
    // With no pods there are no metrics of pods, so only a metric from elsewhere could scale up again.
    let is_shared = |metric: &Json| matches!(metric["type"].str(), "External" | "Object");
    spec.get("metrics").forbidden_if(
        least.int() == 0 && !spec["metrics"].items().iter().any(is_shared),
        "must specify at least one Object or External metric to support scaling to zero replicas",
    );
    spec.get("behavior").fields().for_each(|(_, rules)| scaling(&rules));
}

/// What is scaled, or what a metric describes. The only kind with no group that can be scaled is a
/// ReplicationController.
fn reference(reference: &Check, needs_group: bool) {
    for field in ["kind", "name"] {
        reference.get(field).required_name(names::path_segment);
    }
    let version = reference.get("apiVersion").or_empty();
    let has_group = version.str().find('/').is_some_and(|slash| slash > 0);
    match version.str().matches('/').count() {
        0 | 1 if needs_group && !has_group && reference["kind"].str() != "ReplicationController" => {
            version.invalid("apiVersion must specify API group")
        }
        0 | 1 => {}
        _ => version.invalid(format_args!("unexpected GroupVersion string: {}", version.str())),
    }
}

/// A metric is a union: its type names the one source that it must have.
fn metric(metric: &Check) {
    let kind = metric.get("type");
    kind.required_because("must specify a metric source type");
    kind.one_of(&SOURCES.map(|(kind, _)| kind));
    let expected = SOURCES.iter().find(|(name, _)| *name == kind.str()).map(|(_, field)| *field);
    if let Some(field) = expected {
        metric.get(field).missing_if(metric[field].is_null(), "must populate information for the given metric source");
    }
    let sources = || metric.fields().filter(|(name, _)| *name != "type");
    for (name, settings) in sources() {
        source(name, &settings);
        settings.forbidden_if(
            sources().count() > 1 && Some(name) != expected,
            "must populate the given metric source only",
        );
    }
}

/// `name` is the field that the source is in, which decides the sorts of target that it may have.
fn source(name: &str, source: &Check) {
    let target = source.get("target");
    let [value, average, utilization] = ["value", "averageValue", "averageUtilization"].map(|field| target.get(field));
    let kind = target.get("type");
    kind.required_because("must specify a metric target type");
    kind.invalid_if(
        !matches!(kind.str(), "AverageValue" | "Utilization" | "Value"),
        "must be either Utilization, Value, or AverageValue",
    );
    [value, average].iter().for_each(|it| it.invalid_if(it.is_set() && it.millis() <= 0, "must be positive"));
    utilization.invalid_if(utilization.is_below(1), "must be greater than 0");
    if matches!(name, "resource" | "containerResource") {
        source.get("name").required_because("must specify a resource name");
        utilization.missing_if(
            utilization.is_null() && average.is_null(),
            "must set either a target raw value or a target utilization",
        );
        average.forbidden_if(
            utilization.is_set() && average.is_set(),
            "may not set both a target raw value and a target utilization",
        );
    } else if source.get("metric.name").required_because("must specify a metric name") {
        source.get("metric.name").follows(names::path_segment);
    }
    let has_neither = value.is_null() && average.is_null();
    match name {
        "containerResource" => {
            if !source["name"].is_zero() {
                source.get("name").follows(resources::container_resource);
            }
            if source.get("container").required_because("must specify a container") {
                source.get("container").follows(names::dns_label);
            }
        }
        "external" => {
            average.missing_if(has_neither, "must set either a target value for metric or a per-pod target");
            value.forbidden_if(
                value.is_set() && average.is_set(),
                "may not set both a target value for metric and a per-pod target",
            );
        }
        "object" => {
            reference(&source.get("describedObject"), false);
            average.missing_if(has_neither, "must set either a target value or averageValue");
        }
        "pods" => average.missing_if(average.is_null(), "must specify a positive target averageValue"),
        _ => {}
    }
}

/// The `behavior` in one direction.
fn scaling(rules: &Check) {
    let at_most = |place: &Check, most| {
        place.invalid_if(place.int() > most, format_args!("must be less than or equal to {most}"))
    };
    let window = rules.get("stabilizationWindowSeconds");
    window.invalid_if(window.is_below(0), "must be greater than or equal to zero");
    at_most(&window, 3600);
    rules.get("selectPolicy").one_of(&["Disabled", "Max", "Min"]);
    for policy in rules.get("policies").each() {
        policy.get("type").one_of(&["Percent", "Pods"]);
        for number in ["value", "periodSeconds"].map(|field| policy.get(field)) {
            number.invalid_if(number.is_below(1), "must be greater than zero");
        }
        at_most(&policy.get("periodSeconds"), 1800);
    }
}
