//! The Node that each kubelet stands for: its name, its address and the object that it starts with.

use std::net::Ipv4Addr;

use towtank_model::{Json, Key, Kind, Meta, Object, Str, Time, format_str, json};

use crate::PodNetwork;
use crate::nodes::ttl;

/// Nodes are dealt out among so many, unless they name their own.
const ZONES: usize = 3;

thread_local! {
    /// What every node reports. It is shared, so that the server need not go through it again for each.
    static STATUS: Json = json! {
        "capacity": json! { "cpu": "32", "ephemeral-storage": "1Ti", "memory": "256Gi", "pods": "110" },
        "nodeInfo": json! { "architecture": "amd64", "kubeletVersion": "v1.34.3", "operatingSystem": "linux" },
    };
}

/// The name of the node with this index, from 0.
pub fn node_name(index: usize) -> Str {
    Str::concat(&["node-", &Str::from_int(index as u64)])
}

/// Counted up from the address that the first node of a `kind` cluster has.
pub(super) fn host_ip(index: usize) -> Str {
    format_str!("{}", Ipv4Addr::from_bits(Ipv4Addr::new(172, 18, 0, 2).to_bits() + index as u32))
}

pub(super) fn ready_condition(now: Time) -> Json {
    json! { "lastHeartbeatTime": now, "lastTransitionTime": now, "reason": "KubeletReady", "status": "True", "type": "Ready" }
}

/// The Nodes of these indexes and names in a cluster of that size, as they are once the controllers have seen to them.
pub fn nodes(
    names: impl Iterator<Item = (usize, Str)>,
    size: usize,
    network: PodNetwork,
    now: Time,
) -> impl Iterator<Item = Object> {
    let annotations = ttl::annotations(size);
    let status = STATUS.with(|status| status.clone().with("conditions", [ready_condition(now)]));
    names.map(move |(index, name)| {
        let labels = json! {
            "beta.kubernetes.io/arch": "amd64",
            "beta.kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/hostname": &name,
            "kubernetes.io/os": "linux",
            "topology.kubernetes.io/zone": format_str!("zone-{}", index % ZONES),
        };
        let addresses =
            [json! { "address": host_ip(index), "type": "InternalIP" }, json! { "address": &name, "type": "Hostname" }];
        let meta =
            Meta { labels: labels.map().clone(), annotations: annotations.clone(), ..Meta::named(Key::cluster(name)) };
        let spec = json! { "podCIDR": network.block(index) };
        Object::new(Kind::NODE, meta, json! { "spec": spec, "status": status.clone().with("addresses", addresses) })
    })
}
