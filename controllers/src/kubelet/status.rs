//! The statuses that a kubelet reports.

use std::net::Ipv4Addr;

use towtank_apiserver::api::{Pod, condition};
use towtank_apiserver::{Json, Key, Kind, Meta, Object, Str, Time, format_str, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Containers {
    Running { ready: bool },
    Exited { code: i32 },
}

pub fn node_name(index: usize) -> Str {
    format_str!("node-{index}")
}

fn host_ip(index: usize) -> Str {
    format_str!("{}", Ipv4Addr::from_bits(Ipv4Addr::new(172, 18, 0, 2).to_bits() + index as u32))
}

/// Each node has a /24 of 10.128.0.0/9.
pub(super) fn pod_ip(node: usize, host: u8) -> Str {
    format_str!("{}", Ipv4Addr::from_bits(Ipv4Addr::new(10, 128, 0, host).to_bits() + ((node as u32) << 8)))
}

/// The Node that the kubelet with this index registers.
pub fn node(index: usize, now: Time) -> Object {
    let name = node_name(index);
    let labels = json! {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": &name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": format_str!("zone-{}", index % 3),
    };
    let ready = json! {
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
        "reason": "KubeletReady",
        "status": "True",
        "type": "Ready",
    };
    let status = json! {
        "addresses": [json! { "address": host_ip(index), "type": "InternalIP" }, json! { "address": &name, "type": "Hostname" }],
        "capacity": json! { "cpu": "32", "memory": "256Gi", "pods": "110" },
        "conditions": [ready],
        "nodeInfo": json! { "architecture": "amd64", "kubeletVersion": "v1.34.3", "operatingSystem": "linux" },
    };
    Object::new(
        Kind::NODE,
        Meta { labels: labels.map().clone(), ..Meta::named(Key::cluster(name)) },
        json! { "status": status },
    )
}

/// The fields of a pod's status that are the kubelet's.
pub(super) fn pod_status(pod: &Pod, containers: Containers, node: usize, ip: &Str, started: Time, now: Time) -> Json {
    let (started, now, old) = (Json::from(started), Json::from(now), pod.status().0);
    let ready = containers == Containers::Running { ready: true };
    let (phase, state) = match containers {
        Containers::Running { .. } => ("Running", json! { "running": json! { "startedAt": &started } }),
        Containers::Exited { code } => {
            let (phase, reason) = if code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
            let terminated = json! { "exitCode": code, "finishedAt": &now, "reason": reason, "startedAt": &started };
            (phase, json! { "terminated": terminated })
        }
    };
    let own = [
        ("Initialized", true),
        ("Ready", ready && gates_are_open(pod)),
        ("ContainersReady", ready),
        ("PodScheduled", true),
    ];
    let conditions = own.iter().map(|&(kind, holds)| match condition(old, kind).filter(|old| old.is_true() == holds) {
        Some(unchanged) => unchanged.0.clone(),
        None => json! { "lastTransitionTime": &now, "status": if holds { "True" } else { "False" }, "type": kind },
    });
    let others = old["conditions"].items().iter().filter(|it| own.iter().all(|(kind, _)| it["type"].str() != *kind));
    let container_statuses = pod.spec().containers().map(|container| {
        json! { "image": container.image(), "imageID": "", "name": container.name(), "ready": ready, "restartCount": 0, "state": &state }
    });
    json! {
        "conditions": Json::from_iter(others.cloned().chain(conditions)),
        "containerStatuses": Json::from_iter(container_statuses),
        "hostIP": host_ip(node),
        "phase": phase,
        "podIP": ip,
        "podIPs": [json! { "ip": ip }],
        "startTime": started,
    }
}

pub(super) fn gates_are_open(pod: &Pod) -> bool {
    let is_open = |gate: &Json| condition(pod.status().0, gate["conditionType"].str()).is_some_and(|it| it.is_true());
    pod.spec().readiness_gates().iter().all(is_open)
}
