//! ResourceQuotas and LimitRanges.
//!
//! These are the rules of the objects themselves. It is the server's admission that holds other objects to them.

use super::check::Check;
use super::pod::resources;
use super::{PLAIN, Rules};
use crate::{Json, Object, Set};

/// What a quota can be narrowed to.
const SCOPES: [&str; 7] = [
    "BestEffort",
    "CrossNamespacePodAffinity",
    "NotBestEffort",
    "NotTerminating",
    "PriorityClass",
    "Terminating",
    "VolumeAttributesClass",
];

pub(super) const QUOTA: Rules = Rules {
    validate: quota,
    validate_status: |status, _, _| ["hard", "used"].iter().for_each(|list| amounts(&status.get(list))),
    returns_deleted: true,
    ..PLAIN
};

pub(super) const LIMIT_RANGE: Rules = Rules {
    // It is the one kind for which Kubernetes makes a name up.
    prepare: |range, _| {
        if range.key.name.is_empty() {
            range.key.name = range.uid.clone();
        }
    },
    validate: |root, _, _| {
        let items = root.get("spec.limits");
        items.unique("type");
        items.each().for_each(|item| limits(&item));
    },
    create_on_update: true,
    ..PLAIN
};

/// A list of amounts, by the names of what a quota can limit.
fn amounts(list: &Check) {
    for (name, amount) in list.entries() {
        amount.showing(&name.into()).follows(resources::quota_resource);
        resources::amount(name, &amount);
    }
}

fn quota(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    amounts(&spec.get("hard"));
    let scopes = spec.get("scopes");
    let expressions = spec.get("scopeSelector.matchExpressions");
    let listed: Set<_> = scopes.items().iter().map(Json::str).collect();
    listed.iter().for_each(|name| scope(&scopes, &scopes, name, &spec["hard"]));
    conflicts(&scopes, &listed);
    for expression in expressions.each_unindexed() {
        let name = expression["scopeName"].str();
        let operator = expression.get("operator");
        let values = expression.get("values");
        scope(&expression.get("scopeName"), &expressions, name, &spec["hard"]);
        // A pod either is in such a scope or is not. Only the scopes of classes have values to compare.
        let is_flag = SCOPES.contains(&name) && !name.ends_with("Class");
        operator.invalid_if(
            is_flag && operator.str() != "Exists",
            "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, \
             ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or \
             ResourceQuotaScopeCrossNamespacePodAffinity",
        );
        match operator.str() {
            "In" | "NotIn" => {
                _ = values.required_because(
                    "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector",
                )
            }
            "Exists" | "DoesNotExist" => {
                values.invalid_if(
                    values.is_set(),
                    "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector",
                );
            }
            _ => operator.invalid("not a valid selector operator"),
        }
    }
    conflicts(&expressions, &expressions.items().iter().map(|it| it["scopeName"].str()).collect());
    if let Some(old) = old {
        // As sets, since a change of order is no change.
        let was: Set<_> = old.body["spec"]["scopes"].items().iter().map(Json::str).collect();
        scopes.invalid_if(was != listed, "field is immutable");
    }
}

/// A scope may go only with the resources that the objects in it can take.
fn scope(place: &Check, list: &Check, scope: &str, hard: &Json) {
    place.invalid_if(!SCOPES.contains(&scope), "unsupported scope");
    let applies = |name: &str| match (scope, name.rsplit('.').next().unwrap_or(name)) {
        // Kubernetes checks this only for the resources that it defines. A bad name or scope is reported elsewhere.
        _ if name.contains('/') || resources::quota_resource(name).is_some() || !SCOPES.contains(&scope) => true,
        ("VolumeAttributesClass", last) => matches!(last, "persistentvolumeclaims" | "storage"),
        ("BestEffort", last) => last == "pods",
        (_, last) => matches!(last, "cpu" | "memory" | "pods"),
    };
    list.invalid_if(!hard.map().keys().all(|name| applies(name)), "unsupported scope applied to resource");
}

/// All scopes must hold at once, so a pair of opposites would match nothing.
fn conflicts(place: &Check, scopes: &Set<&str>) {
    for pair in [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]] {
        place.invalid_if(pair.iter().all(|scope| scopes.contains(scope)), "conflicting scopes");
    }
}

/// One item of a LimitRange.
fn limits(item: &Check) {
    let kind = item.get("type");
    let is_standard = matches!(kind.str(), "Container" | "PersistentVolumeClaim" | "Pod");
    kind.follows(crate::names::qualified);
    kind.invalid_if(!is_standard && !kind.str().contains('/'), "must be a standard limit type or fully qualified");
    let [max, min, default, request, ratio] =
        ["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"].map(|list| item.get(list));
    if matches!(kind.str(), "Container" | "Pod") {
        for (name, amount) in [&max, &min, &default, &request, &ratio].into_iter().flat_map(Check::entries) {
            amount.showing(&name.into()).follows(resources::container_resource);
        }
    }
    // Defaults are given to containers, and there is no saying how to share out a pod's.
    if kind.str() == "Pod" {
        [default, request].iter().for_each(|list| list.absent("may not be specified when `type` is 'Pod'"));
    }
    let lacks_size = kind.str() == "PersistentVolumeClaim" && min["storage"].is_null() && max["storage"].is_null();
    item.get("limits")
        .missing_if(lacks_size, "either minimum or maximum storage value is required, but neither was provided");
    // Each row has a list, one that may not be below it, and the one to blame.
    for ((low, lower), (high, higher), blamed) in [
        ((min, "min value"), (max, "max value"), min),
        ((min, "min value"), (request, "default request value"), request),
        ((request, "default request value"), (max, "max value"), request),
        ((request, "default request value"), (default, "default limit value"), request),
        ((min, "min value"), (default, "default value"), default),
        ((default, "default value"), (max, "max value"), default),
    ] {
        for (name, amount) in
            low.entries().filter(|(name, it)| high[name].is_set() && it.millis() > high.key(name).millis())
        {
            blamed.key(name).invalid(format_args!(
                "{lower} {} is greater than {higher} {}",
                amount.str(),
                high[name].str()
            ));
        }
    }
    // The ratio is of a limit to a request, so it is at least 1, and no more than the bounds allow.
    for (name, ratio) in ratio.entries() {
        if min[name].is_set() && max[name].is_set() {
            let span = max.key(name).millis() as f64 / min.key(name).millis() as f64;
            let why = format_args!("ratio {} is greater than max/min = {span:.6}", ratio.str());
            ratio.invalid_if(ratio.millis() as f64 / 1000.0 > span, why);
        }
        ratio.invalid_if(ratio.millis() < 1000, format_args!("ratio {} is less than 1", ratio.str()));
    }
}
