//! The addresses that a kubelet gives its pods, as the `host-local` network plugin does.

use std::net::Ipv4Addr;

use towtank_model::{Json, Str, format_str, json};

use super::node::host_ip;
use crate::PodNetwork;

/// The last byte of a pod's address. The block's first address names it, and its second is the gateway's.
const HOSTS: std::ops::RangeInclusive<u8> = 2..=254;

/// A pod's address.
#[derive(Clone)]
pub(super) struct PodIp {
    pub(super) text: Str,
    /// `None` if someone else has put in the pod's status what is no IPv4 address.
    pub(super) address: Option<Ipv4Addr>,
}

/// One node's own address, and its block of the pod network.
pub(super) struct Addresses {
    pub(super) host_ip: Str,
    /// The same as the `hostIPs` of a status, which all pods of the node share.
    pub(super) host_ips: Json,
    block: [u8; 3],
    /// The same as text, with a dot after it.
    prefix: Str,
    last_host: u8,
    /// By its last byte, whether an address has ever been seen on a pod here.
    was_used: [bool; 256],
}

impl Addresses {
    pub(super) fn new(network: PodNetwork, node: usize) -> Addresses {
        let [a, b, c, _] = network.address(node, 0).octets();
        let host_ip = host_ip(node);
        let host_ips = [json! { "ip": &host_ip }].into();
        Addresses {
            host_ip,
            host_ips,
            block: [a, b, c],
            prefix: format_str!("{a}.{b}.{c}."),
            last_host: 1,
            was_used: [false; 256],
        }
    }

    /// For one that a pod has come with.
    pub(super) fn adopt(&mut self, text: &str) -> PodIp {
        let ip = PodIp { text: text.into(), address: text.parse().ok() };
        ip.address.inspect(|address| self.was_used[usize::from(address.octets()[3])] = true);
        ip
    }

    /// The next free address. They go round, so that one which has just been given up is the last to be used again.
    pub(super) fn allocate(&mut self, is_free: impl Fn(Ipv4Addr) -> bool) -> PodIp {
        let [a, b, c] = self.block;
        let mut candidates = HOSTS.map(|_| {
            self.last_host = if self.last_host == *HOSTS.end() { *HOSTS.start() } else { self.last_host + 1 };
            self.last_host
        });
        // A node can be made to hold more pods than its block has addresses, and those share the gateway's.
        let is_free = |host: &u8| !self.was_used[usize::from(*host)] || is_free(Ipv4Addr::new(a, b, c, *host));
        let host = candidates.find(is_free).unwrap_or(1);
        self.was_used[usize::from(host)] = true;
        let text = Str::concat(&[&self.prefix, &Str::from_int(host.into())]);
        PodIp { text, address: Some(Ipv4Addr::new(a, b, c, host)) }
    }
}
