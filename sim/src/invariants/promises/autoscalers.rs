//! What a HorizontalPodAutoscaler promises of the size of its target.

use std::sync::Arc;

use towtank_apiserver::api::{AutoscalerSpec, HorizontalPodAutoscaler, ScalingRules, condition};
use towtank_apiserver::{Kind, Object};
use towtank_controllers::named::AUTOSCALER;

use super::act::Act;
use super::act::Sort::{Scale, Status};
use super::pods::{holds, time};
use super::rule::{Kept, Promise, at_rest, on, same};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[Promise {
    name: "autoscaler-bounds",
    description: "An autoscaler keeps its target between its bounds and within its policies, and says what it has done.",
    rules: &[
        on(AUTOSCALER, Scale, Kind::DEPLOYMENT, scales_within_bounds).of_any_kind(),
        on(AUTOSCALER, Status, Kind::HORIZONTAL_POD_AUTOSCALER, reports_its_decision),
        at_rest(AUTOSCALER, Kind::HORIZONTAL_POD_AUTOSCALER, has_target_within_bounds),
    ],
}];

fn replicas(target: &Object) -> Option<i64> {
    target.body["spec"]["replicas"].as_int()
}

/// The most by which the policies let one step change the size, whatever was done earlier in their periods.
fn largest_step(rules: ScalingRules, spec: AutoscalerSpec) -> i64 {
    let steps = rules.policies().map(|policy| match policy.kind() {
        "Pods" => policy.value(),
        _ => (spec.max_replicas() * policy.value() + 99) / 100,
    });
    match rules.select_policy() {
        "Disabled" => 0,
        "Min" => steps.min().unwrap_or(0),
        _ => steps.max().unwrap_or(0),
    }
}

fn scales_within_bounds(act: &Act) -> Kept {
    let autoscaler: HorizontalPodAutoscaler = given!(act.get(act.key));
    let spec = autoscaler.spec();
    let (before, after) = given!(replicas(act.before).zip(replicas(act.after)));
    require!(act.after.key.name == spec.target_name(), "it is not the target of {}", &*autoscaler);
    require!(before != 0, "a target with no replicas has its autoscaler switched off");
    let bounds = spec.min_replicas()..=spec.max_replicas();
    if !bounds.contains(&before) {
        return same("its size", after, before.clamp(*bounds.start(), *bounds.end()));
    }
    require!(bounds.contains(&after), "{after} is not from {} to {}", bounds.start(), bounds.end());
    let rules = if after > before { spec.scale_up() } else { spec.scale_down() };
    // A change the other way within the period leaves more room, so only the first is held to it.
    let is_first = autoscaler.body["status"]["lastScaleTime"].is_null() && !act.circumstances.had_amnesia;
    let most = match rules {
        Some(rules) if is_first || rules.select_policy() == "Disabled" => largest_step(rules, spec),
        None if after > before => before.max(4 - before),
        _ => return Ok(()),
    };
    require!((after - before).abs() <= most, "its policies allow a change of at most {most}");
    Ok(())
}

fn reports_its_decision(act: &Act) -> Kept {
    let [before, after] = act.statuses();
    let scaled = act.earlier_changes().find(|change| change.object.kind != Kind::EVENT);
    given!(act.failures().is_empty().then_some(()));
    let Some(scaled) = scaled else {
        return same("lastScaleTime", &after["lastScaleTime"], &before["lastScaleTime"]);
    };
    same("currentReplicas", after["currentReplicas"].int(), given!(scaled.previous.as_deref().and_then(replicas)))?;
    same("desiredReplicas", after["desiredReplicas"].int(), given!(replicas(&scaled.object)))?;
    require!(
        act.is_now(time(&after["lastScaleTime"])) && holds(act.after, "AbleToScale"),
        "it does not say that it scaled"
    );
    Ok(())
}

fn has_target_within_bounds(view: &View, autoscaler: &Arc<Object>) -> Kept {
    let spec = AutoscalerSpec(&autoscaler.body["spec"]);
    let resource = given!(view.server.registry().of_type(spec.target_api_version(), spec.target_kind()));
    let target = given!(view.get_any(resource.kind, &autoscaler.key.sibling(spec.target_name())));
    let is_known = matches!(target.kind, Kind::DEPLOYMENT | Kind::REPLICA_SET | Kind::STATEFUL_SET);
    let size = given!(replicas(target).filter(|_| is_known && !view.circumstances.was_meddled_with(autoscaler)));
    let status = &autoscaler.body["status"];
    require!(condition(status, "AbleToScale").is_some_and(|it| it.is_true()), "it says that it cannot scale");
    same("currentReplicas", status["currentReplicas"].int(), size)?;
    require!(size == 0 || (spec.min_replicas()..=spec.max_replicas()).contains(&size), "{target} is out of its bounds");
    Ok(())
}
