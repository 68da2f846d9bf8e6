//! Endpoints and EndpointSlices.

use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, forms};
use crate::{Object, names};

pub(in crate::kinds) const RULES: Rules = Rules {
    validate: |root, _, _| root.get("subsets").each().for_each(|each| subset(&each)),
    create_on_update: true,
    ..PLAIN
};

pub(in crate::kinds) const SLICE: Rules = Rules {
    generation: Generation::Content,
    // Labels say which Service a slice is for, so a change to them alone is a generation too.
    prepare: |new, old| {
        if old.is_some_and(|old| old.labels != new.labels && old.body == new.body) {
            new.generation += 1;
        }
    },
    validate: slice,
    ..PLAIN
};

/// Some addresses, and the ports that all of them have.
fn subset(subset: &Check) {
    let lists = ["addresses", "notReadyAddresses"].map(|list| subset.get(list));
    subset.missing_if(lists.iter().all(|list| list.is_null()), "must specify `addresses` or `notReadyAddresses`");
    for address in lists.iter().flat_map(Check::each) {
        address.get("ip").follows(forms::routable_ip);
        host(&address);
    }
    for port in subset.get("ports").each() {
        // Ports are matched with the Service's by name, so only a lone one can do without.
        port.get("name").missing_if(subset["ports"].items().len() > 1 && port["name"].is_null(), "");
        forms::port(&port.get("port"));
        named_port(&port);
    }
}

/// What an address of either kind says about where it is.
fn host(address: &Check) {
    address.get("hostname").follows(names::dns_label);
    address.get("nodeName").follows(names::dns_subdomain);
}

/// What a port of either kind has beside its number.
fn named_port(port: &Check) {
    if !port["name"].is_zero() {
        port.get("name").follows(names::dns_label);
    }
    port.get("protocol").one_of(forms::PROTOCOLS);
    port.get("appProtocol").follows(names::qualified);
}

fn slice(root: &Check, _: &Object, old: Option<&Object>) {
    let family = root.get("addressType");
    let endpoints = root.get("endpoints");
    let ports = root.get("ports");
    family.required_one_of(&["FQDN", "IPv4", "IPv6"]);
    endpoints.at_most_items(1000);
    for endpoint in endpoints.each() {
        let addresses = endpoint.get("addresses");
        addresses.required_because("must contain at least 1 address");
        addresses.at_most_items(100);
        addresses.each().for_each(|each| address(&each, &addresses, family.str()));
        host(&endpoint);
        for (path, rule) in
            [("hints.forZones", names::label_value as names::Rule), ("hints.forNodes", names::dns_subdomain)]
        {
            let hints = endpoint.get(path);
            hints.at_most_items(8);
            hints.unique("name");
            hints.each().for_each(|hint| hint.get("name").follows(rule));
        }
    }
    // Two ports without a name count as having the same one.
    ports.repeats(|port| Some(&port["name"]), |port| port.get("name").duplicate());
    ports.each().for_each(|port| named_port(&port));
    old.inspect(|old| family.immutable(&old.body["addressType"]));
}

/// One address of a slice. Kubernetes blames the whole `list` for one of the wrong family.
fn address(address: &Check, list: &Check, family: &str) {
    match (family, forms::parse_ip(address.str())) {
        ("FQDN", _) => forms::domain(address, 2),
        ("IPv4" | "IPv6", Some(ip)) if ip.is_ipv4() != (family == "IPv4") => {
            list.invalid_value(address, format_args!("must be an {family} address"));
        }
        ("IPv4" | "IPv6", _) => address.follows(forms::routable_ip),
        _ => {}
    }
}
