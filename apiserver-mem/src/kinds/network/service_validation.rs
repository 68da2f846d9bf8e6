//! The validation of a Service, most of which depends on its type.

use crate::api::ServiceSpec;
use crate::kinds::check::Check;
use crate::kinds::{forms, metadata};
use crate::{Json, Object, json, names};

const ONLY_BALANCERS: &str = "may only be used when `type` is 'LoadBalancer'";

pub(super) fn validate(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    let service = ServiceSpec(&spec);
    spec.get("ports").missing_if(spec["ports"].is_null() && !service.is_headless() && service.has_cluster_ip(), "");
    if service.is_headless() && service.may_have_node_ports() {
        let why = format_args!("may not be set to 'None' for {} services", spec["type"].str());
        spec.holding("clusterIPs[0]", &spec["clusterIP"]).invalid(why);
    }
    if !service.has_cluster_ip() {
        for field in ["clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
            spec.get(field).absent("may not be set for ExternalName services");
        }
        // A final dot only says that the name is fully qualified.
        let name = spec["externalName"].str();
        spec.holding("externalName", &name.strip_suffix('.').unwrap_or(name).into())
            .required_name(names::dns_subdomain);
    }
    ports(&spec.get("ports"), service);
    metadata::label_map(&spec.get("selector"));
    spec.get("sessionAffinity").one_of(&["ClientIP", "None"]);
    let timeout = spec.get("sessionAffinityConfig.clientIP.timeoutSeconds");
    timeout.invalid_if(timeout.is_outside(1..=86400), "must be greater than 0 and less than 86400");
    spec.get("externalIPs").all_follow(forms::routable_ip);
    spec.get("type").one_of(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    load_balancing(&spec);
    traffic(&spec);
    old.inspect(|old| changes(&spec, &old.body["spec"]));
}

fn ports(ports: &Check, service: ServiceSpec) {
    ports.unique("name");
    for port in ports.each() {
        // Endpoints refer to ports by name, so only a lone one can do without.
        port.get("name").missing_if(ports.items().len() > 1 && port["name"].is_null(), "");
        port.get("name").follows(names::dns_label);
        forms::port(&port.get("port"));
        port.get("protocol").one_of(forms::PROTOCOLS);
        forms::port(&port.get("targetPort"));
        port.get("appProtocol").follows(names::qualified);
        if service.is("ClusterIP") {
            port.get("nodePort").absent("may not be used when `type` is 'ClusterIP'");
        }
    }
    // One number may serve both TCP and UDP, so it is the pair that must be unique.
    ports.repeats(
        |port| port["nodePort"].as_int().map(|number| (number, &port["protocol"])),
        |port| port.get("nodePort").duplicate(),
    );
    ports.repeats(
        |port| Some((&port["port"], &port["protocol"])),
        |port| port.showing(&json! { "port": &port["port"], "protocol": &port["protocol"] }).duplicate(),
    );
}

/// The fields that only a LoadBalancer may have.
fn load_balancing(spec: &Check) {
    // Kubernetes reports this field under its name in Go.
    let ranges = spec.holding("LoadBalancerSourceRanges", &spec["loadBalancerSourceRanges"]);
    for range in ranges.each() {
        range.showing(&range.str().trim().into()).follows(forms::cidr);
    }
    let class = spec.get("loadBalancerClass");
    if ServiceSpec(spec).is("LoadBalancer") {
        class.follows(names::qualified);
    } else {
        [ranges, spec.get("allocateLoadBalancerNodePorts"), class].iter().for_each(|it| it.absent(ONLY_BALANCERS));
    }
}

/// The policies that say which endpoints get traffic.
fn traffic(spec: &Check) {
    let external = spec.get("externalTrafficPolicy");
    let health_port = spec.get("healthCheckNodePort");
    if ServiceSpec(spec).is_external() {
        external.one_of(&["Cluster", "Local"]);
    } else {
        external.invalid_if(external.is_set(), "may only be set for externally-accessible services");
    }
    health_port.invalid_if(
        health_port.is_set() && !ServiceSpec(spec).has_health_check(),
        "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'",
    );
    spec.get("internalTrafficPolicy").one_of(&["Cluster", "Local"]);
    spec.get("trafficDistribution").one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]);
}

/// What clients and load balancers rely on stays, for as long as the type has a use for it.
fn changes(spec: &Check, was: &Json) {
    const SET_ONCE: &str = "may not change once set";
    let in_both = |holds: fn(ServiceSpec) -> bool| holds(ServiceSpec(spec)) && holds(ServiceSpec(was));
    if in_both(|it| it.has_cluster_ip()) {
        spec.holding("clusterIPs[0]", &spec["clusterIPs"]).invalid_if(spec["clusterIP"] != was["clusterIP"], SET_ONCE);
        let is_moved = spec["ipFamilies"].items().first() != was["ipFamilies"].items().first();
        spec.holding("ipFamilies[0]", &spec["ipFamilies"])
            .invalid_if(is_moved && !ServiceSpec(spec).is_headless(), SET_ONCE);
    }
    let class = spec.get("loadBalancerClass");
    class.invalid_if(in_both(|it| it.is("LoadBalancer")) && *class != was["loadBalancerClass"], SET_ONCE);
    let port = spec.get("healthCheckNodePort");
    port.forbidden_if(in_both(|it| it.has_health_check()) && *port != was["healthCheckNodePort"], "field is immutable");
}

/// The fields that must make sense before an address can be handed out.
pub(crate) fn addresses(spec: &Check) {
    let list = spec.get("clusterIPs");
    let families = spec.get("ipFamilies");
    match list.items().first() {
        Some(_) if spec["clusterIP"].is_null() => list.invalid("must be empty when `clusterIP` is not specified"),
        Some(first) if *first != spec["clusterIP"] => list.invalid("first value must match `clusterIP`"),
        _ => {}
    }
    families.each().for_each(|family| family.one_of(&["IPv4", "IPv6"]));
    families.unique_values();
    spec.get("ipFamilyPolicy").one_of(&["PreferDualStack", "RequireDualStack", "SingleStack"]);
    list.invalid_if(
        ServiceSpec(spec).is_headless() && list.items().len() > 1,
        "'None' must be the first and only value",
    );
    forms::one_per_family(&list, Json::str, "IP");
    for (address, family) in list.each().zip(families.items()).filter(|_| !ServiceSpec(spec).is_headless()) {
        address.follows(forms::ip);
        let other = forms::parse_ip(address.str()).map(|it| if it.is_ipv4() { "IPv6" } else { "IPv4" });
        let why = format_args!("expected an {} value as indicated by `ipFamilies[0]`", family.str());
        address.invalid_if(other == Some(family.str()), why);
    }
}

/// The cluster has IPv4 alone.
pub(crate) fn families_on_offer(spec: &Check) {
    let policy = spec.get("ipFamilyPolicy");
    for (field, what) in [("clusterIPs", "cluster IPs"), ("ipFamilies", "IP families")] {
        policy.invalid_if(
            policy.str() == "SingleStack" && spec[field].items().len() > 1,
            format_args!("must be 'RequireDualStack' or 'PreferDualStack' when multiple {what} are specified"),
        );
    }
    if !ServiceSpec(spec).is_headless() || spec["selector"].is_set() {
        policy.invalid_if(policy.str() == "RequireDualStack", "this cluster is not configured for dual-stack services");
        for family in spec.get("ipFamilies").each() {
            family.invalid_if(family.str() != "IPv4", "not configured on this cluster");
        }
    }
}

pub(super) fn validate_status(status: &Check, service: &Object, _: &Object) {
    if ServiceSpec(&service.body["spec"]).is("LoadBalancer") {
        super::load_balancer(status);
    } else {
        status.get("loadBalancer.ingress").absent("may only be used when `spec.type` is 'LoadBalancer'");
    }
}
