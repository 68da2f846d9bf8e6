//! The defaults of Services and NetworkPolicies.

use crate::Json;
use crate::api::ServiceSpec;

/// Most defaults depend on the type, so that is settled before them.
pub(super) fn service(service: &mut Json) {
    let spec = &mut service["spec"];
    spec.set_default("sessionAffinity", "None");
    match spec["sessionAffinity"].str() {
        "None" => spec.set("sessionAffinityConfig", Json::Null),
        "ClientIP" => spec.at_mut("sessionAffinityConfig.clientIP").set_default("timeoutSeconds", 3 * 60 * 60),
        _ => {}
    }
    spec.set_default("type", "ClusterIP");
    spec.set_default("externalTrafficPolicy", ServiceSpec(spec).is_external().then_some("Cluster"));
    spec.set_default("internalTrafficPolicy", ServiceSpec(spec).has_cluster_ip().then_some("Cluster"));
    if !ServiceSpec(spec).is("LoadBalancer") {
        return;
    }
    spec.set_default("allocateLoadBalancerNodePorts", true);
    if service.at("status.loadBalancer.ingress").is_set() {
        for entry in service.at_mut("status.loadBalancer.ingress").items_mut() {
            entry.set_default("ipMode", entry["ip"].is_set().then_some("VIP"));
        }
    }
}

/// A policy always restricts what comes in, and what goes out only if it has rules for that.
pub(super) fn policy_spec(spec: &mut Json) {
    let directions = ["Ingress"].into_iter().chain(spec["egress"].is_set().then_some("Egress"));
    spec.set_default("policyTypes", Json::from_iter(directions));
}
