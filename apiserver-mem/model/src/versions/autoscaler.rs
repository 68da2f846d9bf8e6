//! `autoscaling/v1`, which has fields for CPU utilisation alone and carries the rest of v2 in annotations.
//!
//! The annotations let a client of v1 read an autoscaler and write it back without losing what it cannot see.

use super::Conversion;
use crate::{Json, Kind, Object, Str, format_str, json};

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

pub(super) const V1: Conversion =
    Conversion { stored_kind: Kind::HORIZONTAL_POD_AUTOSCALER, to_stored: to_v2, from_stored: to_v1, renamed: &[] };

/// Where v2 and v1 have each field of a metric's source. `side` is `target` in a spec and `current` in a status.
fn places(source: &str, side: &str) -> Vec<(Str, Str)> {
    let (selector, average) = match source {
        "object" => ("selector", "averageValue".into()),
        "external" => ("metricSelector", format_str!("{side}AverageValue")),
        _ => ("selector", format_str!("{side}AverageValue")),
    };
    let fixed = [
        ("container", "container"),
        ("describedObject", "target"),
        ("metric.name", "metricName"),
        ("metric.selector", selector),
        ("name", "name"),
    ];
    let amounts = [
        (format_str!("{side}.averageUtilization"), format_str!("{side}AverageUtilization")),
        (format_str!("{side}.averageValue"), average),
        (format_str!("{side}.value"), format_str!("{side}Value")),
    ];
    fixed.into_iter().map(|(v2, v1)| (v2.into(), v1.into())).chain(amounts).collect()
}

/// One metric in the other version's fields.
fn convert_metric(metric: &Json, side: &str, is_to_v2: bool) -> Json {
    let mut converted = metric.clone();
    for (name, source) in metric.map().iter().filter(|(name, _)| *name != "type") {
        let mut moved = json! {};
        for (v2, v1) in places(name, side) {
            let (from, to) = if is_to_v2 { (v1, v2) } else { (v2, v1) };
            if source.at(&from).is_set() {
                *moved.at_mut(&to) = source.at(&from).clone();
            }
        }
        // v1 has no type of target. It follows from which of the amounts is set.
        if is_to_v2 && side == "target" {
            let types = [("averageUtilization", "Utilization"), ("averageValue", "AverageValue")];
            let kind = types.iter().find(|(field, _)| moved[side][*field].is_set()).map_or("Value", |(_, kind)| kind);
            moved[side].set("type", kind);
        }
        if !is_to_v2 && side == "current" && !matches!(name.as_str(), "external" | "object") {
            moved.set_default("currentAverageValue", "0");
        }
        converted[name] = moved;
    }
    converted
}

/// The percentage, if this is the one sort of metric that v1 has a field for.
fn cpu_utilization<'a>(metric: &'a Json, side: &str) -> Option<&'a Json> {
    Some(&metric["resource"][side]["averageUtilization"])
        .filter(|percent| percent.is_set() && metric["resource"]["name"].str() == "cpu")
}

/// The annotation has the names of Go's fields, which start with a capital.
fn recased(value: &Json, case: fn(&mut str)) -> Json {
    let key = |key: &Str| {
        let mut key = key.to_string();
        key.get_mut(..1).map(case);
        key
    };
    match value {
        Json::Map(map) => Json::Map(map.iter().map(|(name, value)| (key(name), recased(value, case))).collect()),
        Json::List(items) => items.iter().map(|item| recased(item, case)).collect(),
        value => value.clone(),
    }
}

fn to_v1(mut object: Object) -> Object {
    let mut take = |part: &str, field| object.body[part].map_mut().remove(field).unwrap_or_default();
    let metrics = take("spec", "metrics");
    let behavior = take("spec", "behavior");
    let current = take("status", "currentMetrics");
    let conditions = take("status", "conditions");
    let cpu = |metrics: &Json, side| metrics.items().iter().find_map(|metric| cpu_utilization(metric, side)).cloned();
    object.body["spec"].set("targetCPUUtilizationPercentage", cpu(&metrics, "target"));
    object.body["status"].set("currentCPUUtilizationPercentage", cpu(&current, "current"));
    object.body["status"].set_default("currentReplicas", 0);
    let others = metrics.items().iter().filter(|metric| cpu_utilization(metric, "target").is_none());
    let carried = [
        (METRICS, others.map(|metric| convert_metric(metric, "target", false)).collect()),
        (CURRENT_METRICS, current.items().iter().map(|metric| convert_metric(metric, "current", false)).collect()),
        (BEHAVIOR, recased(&behavior, str::make_ascii_uppercase)),
        (CONDITIONS, conditions),
    ];
    for (annotation, value) in carried.iter().filter(|(_, value)| !value.is_zero()) {
        object.annotations.insert(*annotation, value.to_string());
    }
    object
}

fn to_v2(mut object: Object) -> Object {
    let [metrics, current, behavior, conditions] = [METRICS, CURRENT_METRICS, BEHAVIOR, CONDITIONS]
        .map(|annotation| object.annotations.remove(annotation).and_then(|text| text.str().parse::<Json>().ok()))
        .map(Option::unwrap_or_default);
    let mut cpu = |part: &str, side: &str| {
        let percent = object.body[part].map_mut().remove(&format!("{side}CPUUtilizationPercentage"))?;
        let mut metric = json! { "resource": json! { "name": "cpu" }, "type": "Resource" };
        metric["resource"][&format!("{side}AverageUtilization")] = percent;
        Some(metric)
    };
    let target_cpu = cpu("spec", "target");
    // The annotation of current metrics has all of them, so the field counts only without it.
    let current_cpu = cpu("status", "current").filter(|_| current.is_zero());
    let all = |metrics: &Json, cpu: Option<Json>, side| {
        Json::from_iter(metrics.items().iter().chain(&cpu).map(|metric| convert_metric(metric, side, true)))
    };
    object.body["spec"].set("metrics", all(&metrics, target_cpu, "target"));
    object.body["spec"].set("behavior", recased(&behavior, str::make_ascii_lowercase));
    object.body["status"].set("currentMetrics", Some(all(&current, current_cpu, "current")).filter(|it| !it.is_zero()));
    object.body["status"].set("conditions", conditions);
    object
}
