//! What a PodDisruptionBudget promises of its status, from which evictions are granted.

use std::sync::Arc;

use towtank_apiserver::api::{
    Deployment, Pod, PodDisruptionBudget, ReplicaSet, ReplicationController, StatefulSet, Typed, condition,
};
use towtank_apiserver::{Json, Kind, Object, Table};
use towtank_controllers::named::DISRUPTION;

use super::act::Act;
use super::act::Sort::Status;
use super::pods::{is_ready, time};
use super::rule::{Kept, Promise, at_rest, count, counts, on, same, share};
use super::view::View;

/// For how many seconds a pod counts as evicted that is not seen to be.
const EVICTION_LASTS: i64 = 120;

pub(super) const PROMISES: &[Promise] = &[Promise {
    name: "budget-status",
    description: "A PodDisruptionBudget allows as many evictions as it has healthy pods beyond those that it needs.",
    rules: &[
        on(DISRUPTION, Status, Kind::POD_DISRUPTION_BUDGET, reports_what_it_saw),
        at_rest(DISRUPTION, Kind::POD_DISRUPTION_BUDGET, reports_what_is),
    ],
}];

fn pods_of(view: &View, budget: &PodDisruptionBudget) -> Vec<Pod> {
    let selector = budget.spec().selector();
    view.select(&budget.key.namespace, |pod| selector.matches(&pod.labels))
}

fn has_failed(status: &Json) -> bool {
    condition(status, "DisruptionAllowed").is_some_and(|it| it.reason() == "SyncFailed")
}

/// How many pods their workloads ask for, if those are all of built-in kinds.
fn scale(view: &View, pods: &[Pod]) -> Option<i64> {
    let mut sizes = Table::default();
    for pod in pods.iter().filter(|pod| pod.controller().is_some()) {
        let set = view.controller_of::<ReplicaSet>(pod);
        let deployment = set.as_ref().and_then(|set| view.controller_of::<Deployment>(set));
        let workload = (deployment.map(|it| it.shared().clone()).or(set.map(|it| it.shared().clone())))
            .or_else(|| Some(view.controller_of::<StatefulSet>(pod)?.shared().clone()))
            .or_else(|| Some(view.controller_of::<ReplicationController>(pod)?.shared().clone()))?;
        sizes.insert(workload.uid.clone(), workload.body["spec"]["replicas"].int());
    }
    Some(sizes.values().sum())
}

/// How many pods are expected, and how many must be healthy.
fn terms(view: &View, budget: &PodDisruptionBudget, pods: &[Pod]) -> Option<(i64, i64)> {
    match (&budget.spec().0["maxUnavailable"], &budget.spec().0["minAvailable"]) {
        (Json::Null, Json::Null) => Some((0, 0)),
        (Json::Null, Json::Int(least)) => Some((pods.len() as i64, *least)),
        (Json::Null, least) => scale(view, pods).map(|all| (all, share(least, all)[1])),
        (most, _) => scale(view, pods).map(|all| (all, (all - share(most, all)[1]).max(0))),
    }
}

fn reports_what_it_saw(act: &Act) -> Kept {
    let budget: PodDisruptionBudget = given!(act.owner());
    let status = &act.after.body["status"];
    let pods = pods_of(act, &budget);
    let terms = terms(act, &budget, &pods);
    if has_failed(status) {
        require!(
            terms.is_none() || !act.failures().is_empty(),
            "it says that it could not count, and nothing has failed"
        );
        return same("disruptionsAllowed", status["disruptionsAllowed"].int(), 0);
    }
    let is_awaited = |pod: &&Pod| {
        let granted = budget.status().disrupted_pods().get(&pod.key.name).and_then(time);
        !pod.is_deleting() && granted.is_some_and(|at| at.plus_seconds(EVICTION_LASTS) > act.now)
    };
    let awaited: Vec<_> = pods.iter().filter(is_awaited).collect();
    let listed = status["disruptedPods"].map();
    let is_right = listed.len() == awaited.len() && awaited.iter().all(|pod| listed.contains_key(&pod.key.name));
    require!(is_right, "its disruptedPods are not the {} whose eviction is under way", awaited.len());
    let (expected, desired) = given!(terms);
    counts(status, &[("expectedPods", expected), ("desiredHealthy", desired)])?;
    allows_the_surplus(&budget, &pods, status)
}

/// A workload that is scaled wakes no budget until a pod changes, so what is expected may be out of date.
fn reports_what_is(view: &View, budget: &Arc<Object>) -> Kept {
    let budget = PodDisruptionBudget::from(budget.clone());
    let status = budget.status().0;
    let pods = pods_of(view, &budget);
    given!(terms(view, &budget, &pods).filter(|_| !has_failed(status)));
    allows_the_surplus(&budget, &pods, status)
}

fn allows_the_surplus(budget: &Object, pods: &[Pod], status: &Json) -> Kept {
    let is_evicted = |pod: &Pod| pod.is_deleting() || status["disruptedPods"].map().contains_key(&pod.key.name);
    let healthy = count(pods, |pod| is_ready(pod) && !is_evicted(pod));
    let allowed = if status["expectedPods"].int() > 0 { (healthy - status["desiredHealthy"].int()).max(0) } else { 0 };
    counts(
        status,
        &[("observedGeneration", budget.generation), ("currentHealthy", healthy), ("disruptionsAllowed", allowed)],
    )?;
    let said = condition(status, "DisruptionAllowed").map(|it| (it.is_true(), it.reason()));
    let reason = if allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
    require!(said == Some((allowed > 0, reason)), "its condition DisruptionAllowed does not say {reason}");
    Ok(())
}
