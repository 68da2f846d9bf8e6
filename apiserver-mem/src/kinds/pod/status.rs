//! What a kubelet or anyone else may report about a pod.

use crate::kinds::by_name::ByName;
use crate::kinds::check::{Check, Shared};
use crate::kinds::forms;
use crate::{Json, Object, names};

/// Only the fields that changed are judged, as a kubelet sends them all each time.
pub(super) fn validate(status: &Check, pod: &Object, old: &Object) {
    let spec = &pod.body["spec"];
    let was = &old.body["status"];
    for (name, field) in status.fields() {
        let has_changed = || *field != was[name];
        match name {
            "conditions" if has_changed() => field.each().for_each(|it| it.once(Shared::PodCondition, condition)),
            "containerStatuses" | "initContainerStatuses" if has_changed() => containers(&field, &was[name], spec),
            "hostIPs" | "podIPs" if has_changed() => addresses(&field),
            "nominatedNodeName" if has_changed() => field.follows(names::dns_subdomain),
            "observedGeneration" if has_changed() => field.invalid_if(field.is_below(0), NEGATIVE),
            "qosClass" => field.immutable(&was["qosClass"]),
            "resourceClaimStatuses" => claims(&field, spec),
            _ => {}
        }
    }
    if let Some(first) = status["hostIPs"].items().first().filter(|first| first["ip"] != status["hostIP"]) {
        status.holding("hostIPs[0].ip", &first["ip"]).invalid("must be equal to `hostIP`");
    }
}

const NEGATIVE: &str = "must be a non-negative integer";

fn condition(condition: &Check) {
    condition.holding("Type", &condition["type"]).follows(names::qualified);
    condition.get("observedGeneration").invalid_if(condition["observedGeneration"].int() < 0, NEGATIVE);
}

/// Which ResourceClaim has been made for each claim of the spec.
fn claims(list: &Check, spec: &Json) {
    list.unique("name");
    let known = ByName::of(&spec["resourceClaims"]);
    for claim in list.each() {
        let is_known = known.has(&claim["name"]);
        claim.get("name").invalid_if(!is_known, "must match the name of an entry in `spec.resourceClaims`");
        claim.holding("name", &claim["resourceClaimName"]).follows(names::dns_subdomain);
    }
}

/// A dual-stack pod or node has one address of each family.
fn addresses(list: &Check) {
    list.each().for_each(|entry| entry.once(Shared::Address, |entry| entry.showing(&entry["ip"]).follows(forms::ip)));
    forms::one_per_family(list, |entry| entry["ip"].str(), "IP");
}

/// A container that has ended and is not to be restarted stays ended.
fn containers(statuses: &Check, old: &Json, spec: &Json) {
    let init_containers = ByName::of(&spec["initContainers"]);
    for (status, old) in statuses.each().zip(old.items()) {
        let ended = &old["state"]["terminated"];
        if ended.is_null() || status["name"] != old["name"] || status["state"]["terminated"].is_set() {
            continue;
        }
        let is_sidecar = init_containers.get(&old["name"]).is_some_and(|it| it["restartPolicy"].is_set());
        let policy = spec["restartPolicy"].str();
        let restarts = is_sidecar || policy == "Always" || (policy == "OnFailure" && ended["exitCode"].int() != 0);
        status.get("state").forbidden_if(!restarts, "may not be transitioned to non-terminated state");
    }
}
