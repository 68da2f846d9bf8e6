//! Cluster IPs and node ports.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};

use crate::api::ServiceSpec;
use crate::kinds::check::{Check, validated};
use crate::kinds::forms::parse_ip;
use crate::kinds::network::service;
use crate::server::Handler;
use crate::store::Store;
use crate::{Config, Json, Key, Kind, Object, Reason, Result, Status, Table};

pub(in crate::server) struct Allocations {
    addresses: Pool,
    ports: Pool,
}

/// Numbers that one Service at a time may have.
///
/// It remembers whom each was last offered to, and asks the store whether they have it. So there is nothing to undo
/// after a dry run, a refused write, a change of type or a delete.
struct Pool {
    range: RangeInclusive<i64>,
    /// The search for a free one goes on from here. It starts above those that people tend to pick by hand.
    next: i64,
    offered: Table<i64, Key>,
    /// The Services that wait for a webhook, which the store cannot tell of.
    reserved: Vec<Weak<Object>>,
    holds: fn(&Json, i64) -> bool,
}

/// Keeps the addresses and ports of a Service that is not stored yet from being given to another.
///
/// It lasts until it is dropped, so a request that is abandoned leaks nothing.
pub(in crate::server) struct Reservation {
    _service: Arc<Object>,
}

enum Refusal {
    OutOfRange,
    InUse,
}

impl Allocations {
    pub(in crate::server) fn new(
        Config { service_network: (network, length), node_ports: ports, .. }: &Config,
    ) -> Allocations {
        let first = i64::from(network.to_bits()) + 1;
        let addresses = first..=first + (1 << (32 - length)) - 3;
        let ports = i64::from(*ports.start())..=i64::from(*ports.end());
        Allocations {
            addresses: Pool::new(addresses, 16, 256, |spec, number| address(spec) == Some(number)),
            ports: Pool::new(ports, 32, 128, |spec, number| node_ports(spec).any(|port| port == number)),
        }
    }

    /// That of the Service `kubernetes`.
    pub(super) fn own_address(&self) -> Ipv4Addr {
        Ipv4Addr::from_bits(*self.addresses.range.start() as u32)
    }

    pub(in crate::server) fn reserve(&mut self, service: &Object) -> Reservation {
        let service = Arc::new(service.clone());
        for pool in [&mut self.addresses, &mut self.ports] {
            pool.reserved.retain(|other| other.strong_count() > 0);
            pool.reserved.push(Arc::downgrade(&service));
        }
        Reservation { _service: service }
    }
}

fn address(spec: &Json) -> Option<i64> {
    match parse_ip(spec["clusterIP"].str())? {
        IpAddr::V4(address) => Some(address.to_bits().into()),
        IpAddr::V6(_) => None,
    }
}

fn node_ports(spec: &Json) -> impl Iterator<Item = i64> {
    spec["ports"]
        .items()
        .iter()
        .map(|port| &port["nodePort"])
        .chain([&spec["healthCheckNodePort"]])
        .filter_map(Json::as_int)
}

impl Pool {
    /// One part in `share` at the low end, and at most `most` numbers, is handed out last.
    fn new(range: RangeInclusive<i64>, share: i64, most: i64, holds: fn(&Json, i64) -> bool) -> Pool {
        let size = range.end() - range.start() + 1;
        let next = range.start() + if size > 16 { ((size + 2) / share).clamp(16, most) } else { 0 };
        Pool { range, next, offered: Table::default(), reserved: Vec::new(), holds }
    }

    fn is_free(&self, number: i64, store: &Store, asker: &Key) -> bool {
        let is_rival = |other: &Object| other.key != *asker && (self.holds)(&other.body["spec"], number);
        let stored = self.offered.get(&number).and_then(|key| store.get(Kind::SERVICE, key));
        !stored.is_some_and(|it| is_rival(it))
            && !self.reserved.iter().filter_map(Weak::upgrade).any(|it| is_rival(&it))
    }

    /// Offers a number that `spec` does not have yet.
    fn offer(&mut self, store: &Store, service: &Object, what: &str) -> Result<i64> {
        let mut numbers = (self.next..=*self.range.end()).chain(*self.range.start()..self.next);
        let is_unused = |it: &i64| self.is_free(*it, store, &service.key) && !(self.holds)(&service.body["spec"], *it);
        let message = || format!("Internal error occurred: failed to allocate a {what}: range is full");
        let number = numbers.find(is_unused).ok_or_else(|| Status::new(Reason::InternalError, message()))?;
        self.next = number + 1;
        self.offered.insert(number, service.key.clone());
        Ok(number)
    }

    /// Takes the number that a client asks for.
    fn take(&mut self, number: i64, store: &Store, asker: &Key) -> Result<(), Refusal> {
        if !self.range.contains(&number) {
            return Err(Refusal::OutOfRange);
        } else if !self.is_free(number, store, asker) {
            return Err(Refusal::InUse);
        }
        self.offered.insert(number, asker.clone());
        Ok(())
    }
}

fn check_spec(service: &Object, check: impl FnOnce(&Check)) -> Result<()> {
    validated(service.kind, &service.key.name, &service.body, |root| check(&root.get("spec")))
}

impl Handler<'_> {
    pub(super) fn allocate_service(&mut self, service: &mut Object, stored: Option<&Object>) -> Result<()> {
        let was = stored.map_or(Json::null(), |stored| &stored.body["spec"]);
        if ServiceSpec(&service.body["spec"]).has_cluster_ip() {
            check_spec(service, service::addresses)?;
            check_spec(service, service::families_on_offer)?;
            if was["clusterIP"].is_null() {
                self.allocate_address(service)?;
            }
        }
        if ServiceSpec(&service.body["spec"]).may_have_node_ports() {
            self.take_node_ports(service)?;
            self.offer_node_ports(service)?;
        }
        Ok(())
    }

    fn allocate_address(&mut self, service: &mut Object) -> Result<()> {
        let (network, length) = self.server.config.service_network;
        let pool = &mut self.server.allocations.addresses;
        let store = &self.server.store;
        if service.body["spec"]["clusterIP"].is_null() {
            let address = Ipv4Addr::from_bits(pool.offer(store, service, "serviceIP")? as u32).to_string();
            service.body["spec"].set("clusterIP", &*address);
            service.body["spec"].set("clusterIPs", [address]);
            return Ok(());
        }
        check_spec(service, |spec| {
            let wanted = spec["clusterIP"].str();
            let problem = match address(spec).map(|number| pool.take(number, store, &service.key)) {
                Some(Err(Refusal::InUse)) => "provided IP is already allocated",
                Some(Err(Refusal::OutOfRange)) => &format!(
                    "the provided IP ({wanted}) is not in the valid range. The range of valid IPs is {network}/{length}"
                ),
                _ => return,
            };
            spec.get("clusterIPs").invalid(format_args!("failed to allocate IP {wanted}: {problem}"));
        })
    }

    fn take_node_ports(&mut self, service: &Object) -> Result<()> {
        let pool = &mut self.server.allocations.ports;
        let store = &self.server.store;
        let mut take = |port: Check| match port.as_int().map(|number| pool.take(number, store, &service.key)) {
            Some(Err(Refusal::InUse)) => port.invalid("provided port is already allocated"),
            Some(Err(Refusal::OutOfRange)) => {
                let (first, last) = (pool.range.start(), pool.range.end());
                port.invalid(format_args!(
                    "provided port is not in the valid range. The range of valid ports is {first}-{last}"
                ))
            }
            _ => {}
        };
        check_spec(service, |spec| {
            spec.get("ports").each().for_each(|port| take(port.get("nodePort")));
            let health_port = spec.get("healthCheckNodePort");
            let is_doubled = spec["ports"].items().iter().any(|port| port["nodePort"] == *health_port);
            health_port.invalid_if(health_port.is_set() && is_doubled, "provided port is already allocated");
            take(health_port);
        })
    }

    fn offer_node_ports(&mut self, service: &mut Object) -> Result<()> {
        let pool = &mut self.server.allocations.ports;
        let store = &self.server.store;
        let spec = service.body["spec"].clone();
        let wants_ports = spec["allocateLoadBalancerNodePorts"] != false.into();
        for (index, port) in
            spec["ports"].items().iter().enumerate().filter(|(_, it)| wants_ports && it["nodePort"].is_null())
        {
            // One port number has one node port, whatever its protocols.
            let mut ports = service.body["spec"]["ports"].items().iter();
            let shared = ports.find_map(|other| other["nodePort"].as_int().filter(|_| other["port"] == port["port"]));
            let number = shared.map_or_else(|| pool.offer(store, service, "nodePort"), Ok)?;
            service.body["spec"]["ports"].items_mut()[index].set("nodePort", number);
        }
        if ServiceSpec(&spec).has_health_check() && spec["healthCheckNodePort"].is_null() {
            let number = pool.offer(store, service, "nodePort")?;
            service.body["spec"].set("healthCheckNodePort", number);
        }
        Ok(())
    }
}
