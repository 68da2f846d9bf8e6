//! What an update may do to a pod's spec.

use super::{CONTAINER_LISTS, placement};
use crate::kinds::by_name::ByName;
use crate::kinds::check::Check;
use crate::{Json, Set};

const REQUIRED_TERMS: &str = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";

/// Puts back, in a copy, each field that may change. Whatever still differs may not.
pub(super) fn validate(spec: &Check, old: &Json) {
    let mut rest = spec.value().clone();
    for list in CONTAINER_LISTS.into_iter().filter(|list| spec[list] != old[list]) {
        if spec[list].items().len() != old[list].items().len() {
            return spec.get(list).forbidden("pod updates may not add or remove containers");
        }
        for (container, old) in rest[list].items_mut().iter_mut().zip(old[list].items()) {
            container.set("image", &old["image"]);
        }
    }
    // A deadline may be set or brought forward, but never put off.
    let deadline = spec.get("activeDeadlineSeconds");
    match (old["activeDeadlineSeconds"].as_int(), deadline.as_int()) {
        (Some(was), Some(now)) if now > was => return deadline.invalid("must be less than or equal to previous value"),
        (Some(_), None) => deadline.invalid("must not update from a positive integer to nil value"),
        _ => {}
    }
    // The pod was placed on the strength of its tolerations, so none may be taken away.
    let timeless = |toleration: &Json| toleration.clone().with("tolerationSeconds", Json::Null);
    let kept: Set<_> = spec["tolerations"].items().iter().map(timeless).collect();
    if !old["tolerations"].items().iter().all(|old| kept.contains(&timeless(old))) {
        spec.get("tolerations").forbidden("existing toleration can not be modified except its tolerationSeconds");
    }
    // The scheduler may have the pod already, so a gate cannot be added.
    let old_gates = ByName::of(&old["schedulingGates"]);
    for gate in spec.get("schedulingGates").each().filter(|gate| !old_gates.has(&gate["name"])) {
        let name = gate.get("name");
        name.forbidden(format_args!("only deletion is allowed, but found new scheduling gate '{}'", name.str()));
    }
    for field in ["activeDeadlineSeconds", "schedulingGates", "tolerations"] {
        rest.set(field, &old[field]);
    }
    if old["schedulingGates"].is_set() {
        narrowing(spec, old);
        rest.set("nodeSelector", &old["nodeSelector"]);
        if placement::has_same_pod_affinities(&rest, old) {
            rest.set("affinity", &old["affinity"]);
        }
    }
    spec.forbidden_if(
        rest != *old,
        "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,\
         `spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),\
         `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
    );
}

/// While a pod is gated, where it may go can be narrowed.
fn narrowing(spec: &Check, old: &Json) {
    let selector = spec.get("nodeSelector");
    selector.invalid_if(
        !selector.map().contains_all(old["nodeSelector"].map()),
        "only additions to spec.nodeSelector are allowed (no mutations or deletions)",
    );
    let terms = spec.get(REQUIRED_TERMS);
    let old_terms = old.at(REQUIRED_TERMS).items();
    // Terms are alternatives, so one more would widen the choice.
    if !old_terms.is_empty() && old_terms.len() != terms.items().len() {
        return terms.invalid("no additions/deletions to non-empty NodeSelectorTerms list are allowed");
    }
    for (term, old) in terms.each().zip(old_terms) {
        let extends = |list: &str| term[list].items().starts_with(old[list].items());
        let why = "only additions are allowed (no mutations or deletions)";
        term.invalid_if(!extends("matchExpressions") || !extends("matchFields"), why);
    }
}
