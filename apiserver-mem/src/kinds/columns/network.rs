//! The columns of Services, their endpoints, Ingresses and NetworkPolicies.

use std::collections::BTreeSet;

use super::{AGE, Column, NAME, NONE, Row, joined, or_none, text, wide};
use crate::Json;

/// How many items of a long list are spelled out.
const SHOWN: usize = 3;

pub(super) const SERVICE: &[Column] = &[
    NAME,
    text("Type", |row| row.text("spec.type")),
    text("Cluster-IP", |row| row.or("spec.clusterIP", NONE)),
    text("External-IP", external_addresses),
    text("Port(s)", |row| {
        let port = |port: &Json| match port["nodePort"].as_int() {
            Some(node_port) => format!("{}:{node_port}/{}", port["port"], port["protocol"].str()),
            None => format!("{}/{}", port["port"], port["protocol"].str()),
        };
        or_none(joined(row.at("spec.ports").items().iter().map(port), ","))
    }),
    AGE,
    wide("Selector", |row| row.labels("spec.selector")),
];

pub(super) const ENDPOINTS: &[Column] = &[NAME, text("Endpoints", endpoints), AGE];

pub(super) const ENDPOINT_SLICE: &[Column] = &[
    NAME,
    text("AddressType", |row| row.text("addressType")),
    text("Ports", |row| {
        let port = |port: &Json| port["port"].as_int().map_or(port["name"].str().into(), |number| number.to_string());
        abridged(row.at("ports").items().iter().map(port).collect(), "<unset>")
    }),
    text("Endpoints", |row| {
        let addresses = row.at("endpoints").items().iter().flat_map(|endpoint| endpoint["addresses"].items());
        abridged(addresses.map(|address| address.str().into()).collect(), "<unset>")
    }),
    AGE,
];

pub(super) const INGRESS: &[Column] = &[
    NAME,
    text("Class", |row| row.or("spec.ingressClassName", NONE)),
    text("Hosts", |row| {
        let hosts = row.at("spec.rules").items().iter().filter_map(|rule| rule["host"].as_str());
        abridged(hosts.map(String::from).collect(), "*")
    }),
    text("Address", |row| joined(balancers(row), ",").into()),
    text("Ports", |row| if row.at("spec.tls").is_set() { "80, 443" } else { "80" }.into()),
    AGE,
];

pub(super) const INGRESS_CLASS: &[Column] = &[
    NAME,
    text("Controller", |row| row.text("spec.controller")),
    text("Parameters", |row| {
        let Json::Map(reference) = row.at("spec.parameters") else { return NONE.into() };
        let kind = joined(["kind", "apiGroup"].into_iter().filter_map(|field| reference.get_str(field)), ".");
        format!("{kind}/{}", reference.get_str("name").unwrap_or_default()).into()
    }),
    AGE,
];

pub(super) const POLICY: &[Column] = &[NAME, text("Pod-Selector", |row| row.selector("spec.podSelector")), AGE];

/// Such as `a,b,c + 2 more...`.
fn abridged(items: Vec<String>, if_empty: &str) -> Json {
    match items.len() {
        0 => if_empty.into(),
        1..=SHOWN => items.join(",").into(),
        count => format!("{} + {} more...", items[..SHOWN].join(","), count - SHOWN).into(),
    }
}

/// The address or else the host name of each load balancer, sorted and without repeats.
fn balancers<'a>(row: &'a Row) -> BTreeSet<&'a str> {
    let entries = row.at("status.loadBalancer.ingress").items().iter();
    entries.filter_map(|entry| entry["ip"].as_str().or(entry["hostname"].as_str())).collect()
}

/// Where the Service is reached from outside. A load balancer without an address yet is pending.
fn external_addresses(row: &Row) -> Json {
    let own = row.at("spec.externalIPs").items().iter().map(Json::str);
    match (row.at("spec.type").str(), joined(balancers(row).into_iter().chain(own), ",")) {
        ("ExternalName", _) => row.text("spec.externalName"),
        ("LoadBalancer", addresses) if addresses.is_empty() => "<pending>".into(),
        (_, addresses) => or_none(addresses),
    }
}

/// Every ready address with every port of its subset.
fn endpoints(row: &Row) -> Json {
    let mut all = Vec::new();
    for subset in row.at("subsets").items() {
        let addresses = subset["addresses"].items().iter().map(|address| address["ip"].str());
        if subset["ports"].is_null() {
            all.extend(addresses.clone().map(String::from));
        }
        for port in subset["ports"].items().iter().map(|port| &port["port"]) {
            all.extend(
                addresses
                    .clone()
                    .map(|ip| if ip.contains(':') { format!("[{ip}]:{port}") } else { format!("{ip}:{port}") }),
            );
        }
    }
    abridged(all, if row.at("subsets").is_null() { NONE } else { "" })
}
