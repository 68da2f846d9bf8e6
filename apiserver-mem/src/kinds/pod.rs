use super::check::Check;
use super::{Generation, PLAIN, Rules, pod_spec};
use crate::api::{PodSpec, PodStatus};
use crate::{Json, Object, json};

const MIRROR: &str = "kubernetes.io/config.mirror";
const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

pub(super) const RULES: Rules = Rules {
    generation: Generation::Content,
    prepare,
    validate,
    selectable: &[
        "spec.hostNetwork",
        "spec.nodeName",
        "spec.restartPolicy",
        "spec.schedulerName",
        "spec.serviceAccountName",
        "status.nominatedNodeName",
        "status.phase",
        "status.podIP",
    ],
    returns_deleted: true,
    ..PLAIN
};

/// The defaults that a pod gets and a pod template does not.
pub(super) fn defaults(pod: &mut Json) {
    let mut spec = pod["spec"].clone();
    spec.set_default("enableServiceLinks", true);
    let host_network = spec["hostNetwork"].is_true();
    for list in CONTAINER_LISTS {
        if spec[list].items().iter().any(|container| host_network || container.at("resources.limits").is_set()) {
            let completed = spec[list].items().iter().map(|container| complete(container.clone(), host_network));
            spec.set(list, Json::from_iter(completed));
        }
    }
    pod.set("spec", spec);
}

fn complete(mut container: Json, host_network: bool) -> Json {
    if let Json::Map(mut requests) = container.at("resources.limits").clone() {
        requests.overlay(container.at("resources.requests").map());
        container["resources"].set("requests", requests);
    }
    if host_network && container["ports"].is_set() {
        for port in container["ports"].items_mut() {
            port.set_default("hostPort", port["containerPort"].clone());
        }
    }
    container
}

fn prepare(pod: &mut Object, old: Option<&Object>) {
    if old.is_some() {
        return;
    }
    let spec = PodSpec(&pod.body["spec"]);
    let gated = (!spec.scheduling_gates().is_empty()).then(|| {
        [json! {
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "reason": "SchedulingGated",
            "status": "False",
            "type": "PodScheduled",
        }]
    });
    let status = json! { "conditions": gated, "phase": "Pending", "qosClass": quality_of_service(spec) };
    pod.body.set("status", status);
}

fn quality_of_service(spec: PodSpec) -> &'static str {
    let (mut any, mut all) = (false, true);
    for container in spec.containers().chain(spec.init_containers()) {
        for resource in ["cpu", "memory"] {
            let (request, limit) = (container.requests().millis(resource), container.limits().millis(resource));
            any |= request > 0 || limit > 0;
            all &= limit > 0 && request == limit;
        }
    }
    match (any, all) {
        (false, _) => "BestEffort",
        (true, false) => "Burstable",
        (true, true) => "Guaranteed",
    }
}

fn validate(root: &Check, pod: &Object, old: Option<&Object>) {
    let (spec, annotations) = (root.get("spec"), root.get("metadata.annotations"));
    let mirror = pod.annotations.get(MIRROR);
    if let (Some(mirror), true) = (mirror, spec["nodeName"].is_null()) {
        annotations.key(MIRROR).invalid_value(mirror, "must set spec.nodeName if mirror pod annotation is set");
    }
    match old {
        Some(old) if old.annotations.get(MIRROR) != mirror => {
            annotations.key(MIRROR).forbidden("may not add, remove or update the mirror pod annotation");
        }
        Some(old) if old.body["spec"] == *spec => {}
        Some(old) => {
            pod_spec::validate(&spec);
            validate_change(&spec, &old.body["spec"]);
        }
        None => {
            pod_spec::validate(&spec);
            if spec["ephemeralContainers"].is_set() {
                spec.get("ephemeralContainers")
                    .forbidden("cannot be set on create; use the ephemeralcontainers subresource instead");
            }
            if spec["nodeName"].is_set() && spec["schedulingGates"].is_set() {
                spec.get("nodeName").forbidden("cannot be set until all schedulingGates have been cleared");
            }
        }
    }
}

/// Puts back, in a copy, each field that may change. Whatever still differs may not.
fn validate_change(spec: &Check, old: &Json) {
    let mut rest = spec.value().clone();
    for list in CONTAINER_LISTS.into_iter().filter(|list| spec[list] != old[list]) {
        if spec[list].items().len() != old[list].items().len() {
            return spec.get(list).forbidden("pod updates may not add or remove containers");
        }
        for (container, old) in rest[list].items_mut().iter_mut().zip(old[list].items()) {
            container.set("image", &old["image"]);
        }
    }
    let deadline = spec.get("activeDeadlineSeconds");
    if old["activeDeadlineSeconds"].as_int().is_some_and(|was| deadline.as_int().is_none_or(|now| now > was)) {
        deadline.invalid("must be less than or equal to previous value");
    }
    let timeless = |toleration: &Json| toleration.clone().with("tolerationSeconds", Json::Null);
    let is_kept = |old| spec["tolerations"].items().iter().any(|new| timeless(new) == timeless(old));
    if !old["tolerations"].items().iter().all(is_kept) {
        spec.get("tolerations").forbidden("existing toleration can not be modified except its tolerationSeconds");
    }
    for gate in spec.get("schedulingGates").each().filter(|gate| !old["schedulingGates"].items().contains(gate)) {
        gate.get("name").forbidden("only deletion is allowed, but found a new scheduling gate");
    }
    let mut free = vec!["activeDeadlineSeconds", "schedulingGates", "tolerations"];
    if old["terminationGracePeriodSeconds"].int() < 0 && spec["terminationGracePeriodSeconds"].int() == 1 {
        free.push("terminationGracePeriodSeconds");
    }
    // While a pod is gated, where it may go can be narrowed.
    if old["schedulingGates"].is_set() && spec["nodeSelector"].map().contains_all(old["nodeSelector"].map()) {
        free.push("nodeSelector");
    }
    free.into_iter().for_each(|field| rest.set(field, &old[field]));
    if rest != *old {
        spec.forbidden(
            "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,\
             `spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),\
             `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
        );
    }
}

/// The seconds that a deleted pod is given to stop. One that runs nowhere needs none.
pub(crate) fn grace_period(pod: &Object, asked: Option<i64>) -> i64 {
    let spec = PodSpec(&pod.body["spec"]);
    match asked.unwrap_or(spec.termination_grace_period_seconds()) {
        _ if spec.node_name().is_empty() || PodStatus(&pod.body["status"]).is_terminal() => 0,
        ..0 => 1,
        seconds => seconds,
    }
}
