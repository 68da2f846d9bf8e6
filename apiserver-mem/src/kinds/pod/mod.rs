//! Pods, and the templates that other kinds make them from.

mod change;
mod container;
mod environment;
pub(crate) mod parts;
pub(super) mod placement;
pub(crate) mod resources;
mod security;
mod spec;
mod status;
pub(super) mod volumes;

pub(super) use spec::validate_template;

use super::check::{Check, Shared};
use super::{Generation, PLAIN, Rules};
use crate::api::{CONTAINER_LISTS, PodSpec, PodStatus};
use crate::{Json, Map, Object, Summary, json};

/// The annotation of a pod that only shows what a kubelet runs from a file.
pub(crate) const MIRROR: &str = "kubernetes.io/config.mirror";

pub(super) const RULES: Rules = Rules {
    generation: Generation::Content,
    prepare,
    validate,
    validate_status: status::validate,
    // Old kubelets mangle them.
    status_keeps: &["ownerReferences"],
    selectable: &[
        "spec.host",
        "spec.hostNetwork",
        "spec.nodeName",
        "spec.restartPolicy",
        "spec.schedulerName",
        "spec.serviceAccountName",
        "status.nominatedNodeName",
        "status.phase",
        "status.podIP",
        "status.podIPs",
    ],
    returns_deleted: true,
    ..PLAIN
};

pub(super) const TEMPLATE: Rules = Rules {
    generation: Generation::Content,
    validate: |root, _, _| validate_template(&root.get("template")),
    returns_deleted: true,
    ..PLAIN
};

thread_local! {
    /// The status that all new pods of each [`resources::QosClass`] share.
    static PENDING: [Json; 3] =
        ["BestEffort", "Burstable", "Guaranteed"].map(|class| json! { "phase": "Pending", "qosClass": class });
}

/// A new pod is pending, and gets its class of service for life.
fn prepare(pod: &mut Object, old: Option<&Object>) {
    if old.is_some() {
        return;
    }
    let spec = PodSpec(&pod.body["spec"]);
    let class = spec.0.map().summary(Summary::QosClass, || resources::quality_of_service(spec) as u8);
    let status = PENDING.with(|statuses| statuses[usize::from(class)].clone());
    if spec.0["affinity"].is_set() || !spec.topology_spread_constraints().is_empty() {
        placement::resolve_label_keys(&mut pod.body["spec"], &pod.meta.labels);
    }
    pod.body.set("status", status);
}

fn validate(root: &Check, pod: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    validate_annotations(&root.holding("metadata.annotations", Json::null()), pod, old);
    match old {
        None => spec.once(Shared::NewPodSpec, validate_new_spec),
        // The stored spec has passed already.
        Some(old) if old.body["spec"] == *spec => {}
        Some(old) => {
            validate_own_spec(&spec);
            change::validate(&spec, &old.body["spec"]);
        }
    }
}

fn validate_own_spec(spec: &Check) {
    spec::validate(spec);
    // A template may have such an image. Only a pod is refused for it.
    for list in CONTAINER_LISTS {
        for container in spec.get(list).each() {
            let image = container.get("image");
            image.invalid_if(image.str().trim() != image.str(), "must not have leading or trailing whitespace");
        }
    }
}

fn validate_new_spec(spec: &Check) {
    validate_own_spec(spec);
    spec.get("ephemeralContainers").absent("cannot be set on create; use the ephemeralcontainers updates instead");
    if spec["schedulingGates"].is_set() {
        spec.get("nodeName").absent("cannot be set until all schedulingGates have been cleared");
    }
}

/// A pod is a mirror from the start, or never.
fn validate_annotations(place: &Check, pod: &Object, old: Option<&Object>) {
    annotations(place, &pod.annotations, &pod.body["spec"]);
    match (old.map(|old| old.annotations.get(MIRROR)), pod.annotations.get(MIRROR)) {
        (Some(None), Some(_)) => place.key(MIRROR).forbidden("may not add mirror pod annotation"),
        (Some(was), now) if was != now => place.key(MIRROR).forbidden("may not remove or update mirror pod annotation"),
        _ => {}
    }
}

/// The annotations that mean something on a pod, and so on a template too.
fn annotations(place: &Check, annotations: &Map, spec: &Json) {
    const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
    if let Some(mirror) = annotations.get(MIRROR).filter(|_| spec["nodeName"].is_null()) {
        place.key(MIRROR).invalid_value(mirror, "must set spec.nodeName if mirror pod annotation is set");
    }
    if let Some(cost) = annotations.get(DELETION_COST) {
        // Each number has one spelling, so a plus sign and leading zeros are refused.
        let is_plain = cost.str() == "0" || !cost.str().starts_with(['+', '0']);
        let is_number = is_plain && cost.str().parse::<i32>().is_ok();
        place.key(DELETION_COST).showing(cost).invalid_if(!is_number, "must be a 32bit integer");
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
