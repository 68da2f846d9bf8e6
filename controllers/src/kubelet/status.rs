//! The statuses that a kubelet reports.

use std::net::Ipv4Addr;
use std::time::Duration;

use towtank_model::api::{Pod, condition, has_condition};
use towtank_model::{Json, Key, Kind, Meta, Object, Str, Time, format_duration, format_str, json};

use super::Sandbox;
use crate::PodNetwork;
use crate::nodes::ttl;

/// What a container that crashes exits with.
pub(super) const CRASHED: i32 = 1;
/// What a process exits with after SIGTERM.
pub(super) const TERMINATED: i32 = 143;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Containers {
    Running {
        ready: bool,
    },
    BackingOff {
        crashed: Time,
        wait: Duration,
    },
    Exited {
        code: i32,
    },
    /// Killed at the pod's `activeDeadlineSeconds`.
    Overdue,
}

pub fn node_name(index: usize) -> Str {
    format_str!("node-{index}")
}

pub(super) fn host_ip(index: usize) -> Str {
    format_str!("{}", Ipv4Addr::from_bits(Ipv4Addr::new(172, 18, 0, 2).to_bits() + index as u32))
}

pub(super) fn ready_condition(now: Time) -> Json {
    json! { "lastHeartbeatTime": now, "lastTransitionTime": now, "reason": "KubeletReady", "status": "True", "type": "Ready" }
}

/// The Nodes that a cluster starts with, as they are once the controllers have seen to them.
pub fn nodes(count: usize, network: PodNetwork, now: Time) -> impl Iterator<Item = Object> {
    let annotations = ttl::annotations(count);
    (0..count).map(move |index| {
        let mut node = node(index, now);
        node.annotations = annotations.clone();
        node.body["spec"].set("podCIDR", network.block(index));
        node
    })
}

fn node(index: usize, now: Time) -> Object {
    let name = node_name(index);
    let labels = json! {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": &name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": format_str!("zone-{}", index % 3),
    };
    let status = json! {
        "addresses": [json! { "address": host_ip(index), "type": "InternalIP" }, json! { "address": &name, "type": "Hostname" }],
        "capacity": json! { "cpu": "32", "ephemeral-storage": "1Ti", "memory": "256Gi", "pods": "110" },
        "conditions": [ready_condition(now)],
        "nodeInfo": json! { "architecture": "amd64", "kubeletVersion": "v1.34.3", "operatingSystem": "linux" },
    };
    Object::new(
        Kind::NODE,
        Meta { labels: labels.map().clone(), ..Meta::named(Key::cluster(name)) },
        json! { "status": status },
    )
}

/// The fields of a pod's status that are the kubelet's.
pub(super) fn pod_status(sandbox: &Sandbox, containers: Containers, node: usize, now: Time) -> Json {
    let Sandbox { pod, ip, run, .. } = sandbox;
    let started = Json::from(run.started);
    let now = Json::from(now);
    let old = pod.status().0;
    let mut last_crash = run.previous;
    let ready = containers == Containers::Running { ready: true };
    let (phase, state) = match containers {
        Containers::Running { .. } => ("Running", json! { "running": json! { "startedAt": &started } }),
        Containers::BackingOff { crashed, wait } => {
            last_crash = Some((run.started, crashed));
            let message = format!("back-off {} restarting failed container", format_duration(wait));
            ("Running", json! { "waiting": json! { "message": message, "reason": "CrashLoopBackOff" } })
        }
        Containers::Exited { code } => {
            (if code == 0 { "Succeeded" } else { "Failed" }, terminated(code, &started, &now))
        }
        Containers::Overdue => ("Failed", terminated(TERMINATED, &started, &now)),
    };
    let last_state = last_crash.map(|(start, end)| terminated(CRASHED, &start.into(), &end.into()));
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
        json! {
            "image": container.image(),
            "imageID": "",
            "lastState": last_state.clone(),
            "name": container.name(),
            "ready": ready,
            "restartCount": i64::from(run.restarts),
            "state": &state,
        }
    });
    let is_overdue = containers == Containers::Overdue;
    json! {
        "conditions": Json::from_iter(others.cloned().chain(conditions)),
        "containerStatuses": Json::from_iter(container_statuses),
        "hostIP": host_ip(node),
        "initContainerStatuses": init_statuses(sandbox, phase == "Running", &now),
        "message": is_overdue.then_some("Pod was active on the node longer than the specified deadline"),
        "phase": phase,
        "podIP": ip,
        "podIPs": [json! { "ip": ip }],
        "reason": is_overdue.then_some("DeadlineExceeded"),
        "startTime": if run.restarts == 0 { started } else { sandbox.started.into() },
    }
}

/// Init containers take no time, and sidecars run for as long as the pod does.
fn init_statuses(sandbox: &Sandbox, is_running: bool, now: &Json) -> Option<Json> {
    let mut containers = sandbox.pod.spec().init_containers().peekable();
    let began = containers.peek().map(|_| Json::from(sandbox.started))?;
    let statuses = containers.map(|container| {
        let is_sidecar = container.restart_policy() == "Always";
        let state = match (is_sidecar, is_running) {
            (true, true) => json! { "running": json! { "startedAt": &began } },
            (true, false) => terminated(0, &began, now),
            (false, _) => terminated(0, &began, &began),
        };
        json! {
            "image": container.image(),
            "imageID": "",
            "name": container.name(),
            "ready": is_running || !is_sidecar,
            "restartCount": 0,
            "started": is_sidecar && is_running,
            "state": state,
        }
    });
    Some(statuses.collect())
}

fn terminated(code: i32, start: &Json, end: &Json) -> Json {
    let reason = if code == 0 { "Completed" } else { "Error" };
    json! { "terminated": json! { "exitCode": code, "finishedAt": end, "reason": reason, "startedAt": start } }
}

pub(super) fn gates_are_open(pod: &Pod) -> bool {
    let is_open = |gate: &Json| has_condition(pod.status().0, gate["conditionType"].str());
    pod.spec().readiness_gates().iter().all(is_open)
}
