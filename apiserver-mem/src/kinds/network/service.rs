//! What the server fills in for a Service, and what it keeps or clears when one changes.
//!
//! Addresses and node ports are handed out after this, by the server's admission, for the fields that are still empty.

use super::service_validation::{validate, validate_status};
use crate::api::ServiceSpec;
use crate::kinds::by_name::ByName;
use crate::kinds::{PLAIN, Rules};
use crate::{Json, Object, Set, json, names};

pub(crate) use super::service_validation::{addresses, families_on_offer};

pub(in crate::kinds) const RULES: Rules = Rules {
    // The name becomes a label in DNS, and the start of the names of environment variables.
    name: names::dns_1035_label,
    prepare,
    validate,
    validate_status,
    selectable: &["spec.clusterIP", "spec.type"],
    create_on_update: true,
    returns_deleted: true,
    ..PLAIN
};

fn prepare(service: &mut Object, old: Option<&Object>) {
    let spec = &mut service.body["spec"];
    let was = crate::kinds::old_spec(old);
    if old.is_some() {
        keep_allocations(spec, was);
    }
    // `clusterIP` is the older field, and the list follows it unless the client has changed that too.
    if spec["clusterIP"] != was["clusterIP"] && spec["clusterIPs"] == was["clusterIPs"] || spec["clusterIPs"].is_null()
    {
        spec.set("clusterIPs", spec["clusterIP"].is_set().then(|| [spec["clusterIP"].clone()]));
    }
    if old.is_some() {
        clear_leftovers(spec, was);
    }
    if ServiceSpec(spec).has_cluster_ip() {
        choose_families(spec, was);
    } else {
        spec.set("internalTrafficPolicy", Json::Null);
    }
    // A Service that has stopped being a load balancer must not go on showing the address of one.
    if !ServiceSpec(spec).is("LoadBalancer") {
        service.body["status"].set("loadBalancer", json! {});
    }
}

/// A client that writes a Service afresh does not lose what it was given.
fn keep_allocations(spec: &mut Json, was: &Json) {
    let in_both = |holds: fn(ServiceSpec) -> bool| holds(ServiceSpec(spec)) && holds(ServiceSpec(was));
    let address = in_both(|it| it.has_cluster_ip());
    let health_check = in_both(|it| it.has_health_check());
    let node_ports = in_both(|it| it.may_have_node_ports());
    for (field, is_kept) in [("clusterIP", address), ("clusterIPs", address), ("healthCheckNodePort", health_check)] {
        spec.set_default(field, is_kept.then(|| &was[field]));
    }
    if node_ports && spec["ports"].is_set() {
        // A port gets back the node port that it had under its name, unless the client has given that to another.
        let named = node_ports_of(spec);
        let old_ports = ByName::of(&was["ports"]);
        for port in spec["ports"].items_mut() {
            let old = old_ports.get(&port["name"]).filter(|old| !named.contains(&old["nodePort"]));
            port.set_default("nodePort", old.map(|old| &old["nodePort"]));
        }
    }
}

fn node_ports_of(spec: &Json) -> Set<Json> {
    spec["ports"].items().iter().map(|port| port["nodePort"].clone()).filter(Json::is_set).collect()
}

/// Clears each field that only the former type had a use for, unless the client has changed it.
fn clear_leftovers(spec: &mut Json, was: &Json) {
    let new = spec.clone();
    let has_lost = |holds: fn(ServiceSpec) -> bool| holds(ServiceSpec(was)) && !holds(ServiceSpec(&new));
    let leftovers: [(bool, &[&'static str]); 4] = [
        (has_lost(|it| it.has_cluster_ip()), &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"]),
        (has_lost(|it| it.has_health_check()), &["healthCheckNodePort"]),
        (has_lost(|it| it.is("LoadBalancer")), &["allocateLoadBalancerNodePorts", "loadBalancerClass"]),
        (has_lost(|it| it.is_external()), &["externalTrafficPolicy"]),
    ];
    for field in leftovers.into_iter().filter(|(is_lost, _)| *is_lost).flat_map(|(_, fields)| fields) {
        if new[field] == was[field] {
            spec.set(field, Json::Null);
        }
    }
    // Node ports are cleared together, and not at all if the client has set a new one.
    let are_old = node_ports_of(&new).is_subset(&node_ports_of(was));
    if has_lost(|it| it.may_have_node_ports()) && are_old && new["ports"].is_set() {
        spec["ports"].items_mut().iter_mut().for_each(|port| port.set("nodePort", Json::Null));
    }
}

/// The cluster has IPv4 alone. Only a Service with neither address nor selector can be of both families.
fn choose_families(spec: &mut Json, was: &Json) {
    let is_bare = ServiceSpec(spec).is_headless() && spec["selector"].is_null();
    spec.set_default("ipFamilyPolicy", &was["ipFamilyPolicy"]);
    spec.set_default("ipFamilyPolicy", if is_bare { "RequireDualStack" } else { "SingleStack" });
    let is_single = spec["ipFamilyPolicy"].str() == "SingleStack";
    // A change of policy to one family drops the second, if the client left the list alone.
    if is_single && spec["ipFamilies"] == was["ipFamilies"] && was["ipFamilies"].is_set() {
        spec["ipFamilies"].items_mut().truncate(1);
    }
    spec.set_default("ipFamilies", [if spec["clusterIP"].str().contains(':') { "IPv6" } else { "IPv4" }]);
    if let ([only], true) = (spec["ipFamilies"].items(), is_bare && !is_single) {
        spec.push("ipFamilies", if only.str() == "IPv4" { "IPv6" } else { "IPv4" }.into());
    }
}
