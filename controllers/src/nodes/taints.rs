//! The taints that follow from what a node reports.
//!
//! The scheduler and the taint eviction controller go by taints and not by conditions, so that a pod can choose to
//! tolerate each trouble.

use towtank_model::api::{Node, Taint};
use towtank_model::{Json, Object, Time, json};

/// A taint, and the status of a condition that calls for it. The first two can also evict.
const BY_CONDITION: [(&str, &str, &str); 6] = [
    ("node.kubernetes.io/not-ready", "Ready", "False"),
    ("node.kubernetes.io/unreachable", "Ready", "Unknown"),
    ("node.kubernetes.io/memory-pressure", "MemoryPressure", "True"),
    ("node.kubernetes.io/disk-pressure", "DiskPressure", "True"),
    ("node.kubernetes.io/network-unavailable", "NetworkUnavailable", "True"),
    ("node.kubernetes.io/pid-pressure", "PIDPressure", "True"),
];
const EVICTING: &[(&str, &str, &str)] = BY_CONDITION.split_at(2).0;
const CORDONED: &str = "node.kubernetes.io/unschedulable";

/// Whether the node has been tainted to evict its pods, for not being ready.
pub(super) fn is_evicting(node: &Node) -> bool {
    node.spec().taints().any(|taint| taint.effect() == "NoExecute" && EVICTING.iter().any(|it| it.0 == taint.key()))
}

/// The node with the taints that it should have, or `None` if it has them. Taints that are not listed here are left
/// alone.
///
/// It has a `NoExecute` taint only if it is unready and `may_evict` allows.
pub(super) fn retainted(node: &Node, may_evict: bool, now: Time) -> Option<Object> {
    let no_schedule = BY_CONDITION.map(|(key, kind, holds)| (key, "NoSchedule", node.reports(kind) == holds));
    let evicting =
        EVICTING.iter().map(|&(key, kind, holds)| (key, "NoExecute", may_evict && node.reports(kind) == holds));
    let cordon = (CORDONED, "NoSchedule", node.spec().unschedulable());
    let mut taints: Vec<Json> = node.spec().taints().map(|taint| taint.0.clone()).collect();
    for (key, effect, is_due) in no_schedule.into_iter().chain([cordon]).chain(evicting) {
        match taints.iter().map(Taint).position(|taint| (taint.key(), taint.effect()) == (key, effect)) {
            Some(index) if !is_due => drop(taints.remove(index)),
            None if is_due => taints.push(json! { "effect": effect, "key": key, "timeAdded": now }),
            _ => {}
        }
    }
    (taints != node.spec().0["taints"].items()).then(|| {
        let mut changed = Object::clone(node);
        changed.body["spec"].set("taints", taints);
        changed
    })
}
