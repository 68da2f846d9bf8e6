//! Where a pod may go: affinity, spread and tolerations.

use crate::kinds::check::{Check, Shared};
use crate::kinds::metadata;
use crate::{Json, Map, json, names};

pub(in crate::kinds) const TAINT_EFFECTS: &[&str] = &["NoSchedule", "PreferNoSchedule", "NoExecute"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// To nodes, to pods and away from pods. Each has terms that are required and terms that are preferred.
pub(super) fn affinity(affinity: &Check) {
    for (name, rules) in affinity.fields() {
        let is_about_nodes = name == "nodeAffinity";
        match rules.get(REQUIRED).present() {
            Some(selector) if is_about_nodes => node_selector(&selector),
            Some(terms) => terms.each().for_each(|term| pod_term(&term)),
            None => {}
        }
        for preferred in rules.get(PREFERRED).each() {
            let weight = preferred.get("weight");
            weight.invalid_if(weight.is_outside(1..=100), "must be in the range 1-100");
            if is_about_nodes {
                node_term(&preferred.get("preference"), false);
            } else {
                pod_term(&preferred.get("podAffinityTerm"));
            }
        }
    }
}

/// Whether two specs have the same `affinity`, apart from that to nodes.
pub(in crate::kinds) fn has_same_pod_affinities(left: &Json, right: &Json) -> bool {
    let to_pods = |spec: &Json| spec["affinity"].clone().with("nodeAffinity", Json::Null);
    to_pods(left).map() == to_pods(right).map()
}

pub(in crate::kinds) fn node_selector(selector: &Check) {
    let terms = selector.get("nodeSelectorTerms");
    terms.required_because("must have at least one node selector term");
    terms.each().for_each(|term| node_term(&term, true));
}

/// A term about a node's labels or its name.
fn node_term(term: &Check, is_required: bool) {
    for expression in term.get("matchExpressions").each() {
        let values = expression.get("values");
        if matches!(expression["operator"].str(), "Gt" | "Lt") {
            let why = "must be specified single value when `operator` is 'Lt' or 'Gt'";
            values.missing_if(values.items().len() != 1, why);
        } else {
            metadata::selector_operator(&expression);
        }
        expression.get("key").follows(names::qualified);
        // Kubernetes lets a preferred term have values that no label could.
        if is_required {
            values.all_follow(names::label_value);
        }
    }
    for expression in term.get("matchFields").each() {
        let operator = expression.get("operator");
        let values = expression.get("values");
        let is_known = matches!(operator.str(), "In" | "NotIn");
        operator.invalid_if(!is_known, "not a valid selector operator");
        let why = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector";
        values.missing_if(is_known && values.items().len() != 1, why);
        match expression["key"].str() {
            "metadata.name" => values.all_follow(names::dns_subdomain),
            _ => expression.get("key").invalid("not a valid field selector key"),
        }
    }
}

/// A term about the pods that share a domain, such as a zone, with the node.
fn pod_term(term: &Check) {
    metadata::label_selector(&term.get("labelSelector"));
    metadata::label_selector(&term.get("namespaceSelector"));
    term.holding("namespace", &term["namespaces"]).each_unindexed().for_each(|name| name.follows(names::dns_label));
    label_keys(term);
    term.get("topologyKey").required_because("can not be empty");
    term.get("topologyKey").follows(names::qualified);
}

/// These keys add to a label selector, so there must be one.
fn label_keys(term: &Check) {
    for keys in ["matchLabelKeys", "mismatchLabelKeys"].map(|field| term.get(field)) {
        if term["labelSelector"].is_null() {
            keys.absent("must not be specified when labelSelector is not set");
        } else {
            keys.all_follow(names::qualified);
        }
    }
}

/// A pod's `topologySpreadConstraints`.
pub(super) fn spread(constraints: &Check) {
    for constraint in constraints.each() {
        let domains = constraint.get("minDomains");
        let action = constraint.get("whenUnsatisfiable");
        for count in [constraint.get("maxSkew"), domains] {
            count.invalid_if(count.is_below(1), "must be greater than zero");
        }
        constraint.get("topologyKey").required_because("can not be empty");
        action.one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        domains.invalid_if(
            domains.is_set() && action.str() != "DoNotSchedule",
            format_args!("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {}", action.str()),
        );
        for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            constraint.get(policy).one_of(&["Honor", "Ignore"]);
        }
        label_keys(&constraint);
        metadata::label_selector(&constraint.get("labelSelector"));
    }
    let identity = |it: &Json| (it["topologyKey"].to_str(), it["whenUnsatisfiable"].to_str());
    // Unlike other duplicates, it is each but the last that is reported.
    let last: crate::Table<_, _> = constraints.items().iter().map(identity).zip(0..).collect();
    for (constraint, _) in constraints.each().zip(0..).filter(|(it, index)| last[&identity(it)] != *index) {
        let (key, action) = identity(&constraint);
        constraint.holding("{topologyKey, whenUnsatisfiable}", &format!("{{{key}, {action}}}").into()).duplicate();
    }
}

pub(in crate::kinds) fn tolerations(tolerations: &Check) {
    tolerations.each().for_each(|each| each.once(Shared::Toleration, toleration));
}

fn toleration(toleration: &Check) {
    let operator = toleration.get("operator").or_empty();
    let effect = toleration.get("effect").or_empty();
    // Kubernetes reports a fault of the value at the operator.
    let value = operator.showing(&toleration["value"]);
    toleration.get("key").follows(names::qualified);
    operator.invalid_if(
        toleration["key"].is_null() && operator.str() != "Exists",
        "operator must be Exists when `key` is empty, which means \"match all values and all keys\"",
    );
    // Only `NoExecute` evicts, so only for that is there a time to count.
    let is_timed = toleration["tolerationSeconds"].is_set();
    effect.invalid_if(
        is_timed && effect.str() != "NoExecute",
        "effect must be 'NoExecute' when `tolerationSeconds` is set",
    );
    match operator.str() {
        "" | "Equal" => value.follows(names::label_value),
        "Exists" => value.invalid_if(value.is_set(), "value must be empty when `operator` is 'Exists'"),
        _ => operator.unsupported(&["Equal", "Exists"]),
    }
    if !effect.is_zero() {
        effect.one_of(TAINT_EFFECTS);
    }
}

/// Turns `matchLabelKeys` and `mismatchLabelKeys` into conditions on the values that the pod itself has.
pub(super) fn resolve_label_keys(spec: &mut Json, labels: &Map) {
    let resolve = |term: &mut Json| {
        let mut added = Vec::new();
        for (field, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            for key in term[field].items() {
                let value = labels.get(key.str());
                added.extend(value.map(|value| json! { "key": key, "operator": operator, "values": [value] }));
            }
        }
        if !added.is_empty() && term["labelSelector"].is_set() {
            term["labelSelector"]["matchExpressions"].items_mut().extend(added);
        }
    };
    let mut in_list = |path: &str, inner: Option<&str>| {
        if spec.at(path).is_set() {
            for item in spec.at_mut(path).items_mut() {
                resolve(if let Some(field) = inner { &mut item[field] } else { item });
            }
        }
    };
    in_list("topologySpreadConstraints", None);
    for side in ["podAffinity", "podAntiAffinity"] {
        in_list(&format!("affinity.{side}.{REQUIRED}"), None);
        in_list(&format!("affinity.{side}.{PREFERRED}"), Some("podAffinityTerm"));
    }
}
