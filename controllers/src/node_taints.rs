//! Taints a node that is cordoned or reports trouble, so that it gets no further pods.

use std::rc::Rc;

use towtank_apiserver::api::{Node, Taint, condition};
use towtank_apiserver::{Json, Key, Object, Result, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup};

/// A taint, and the status of a condition that calls for it.
const BY_CONDITION: [(&str, &str, &str); 6] = [
    ("node.kubernetes.io/not-ready", "Ready", "False"),
    ("node.kubernetes.io/unreachable", "Ready", "Unknown"),
    ("node.kubernetes.io/memory-pressure", "MemoryPressure", "True"),
    ("node.kubernetes.io/disk-pressure", "DiskPressure", "True"),
    ("node.kubernetes.io/network-unavailable", "NetworkUnavailable", "True"),
    ("node.kubernetes.io/pid-pressure", "PIDPressure", "True"),
];
const CORDONED: &str = "node.kubernetes.io/unschedulable";

struct NodeTaints {
    cx: Context,
    nodes: Cache<Node>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(NodeTaints { cx: setup.context(), nodes: setup.cache(), queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Node>| {
        if this.retainted(delta.object()).is_some() {
            this.queue.add(&delta.object().key);
        }
    });
    setup.run(&this, &this.queue, 1, NodeTaints::sync);
}

impl NodeTaints {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(changed) = self.nodes.get(key).and_then(|node| self.retainted(&node)) else { return Ok(()) };
        self.cx.client().update(changed).await.map(drop)
    }

    /// The node with the taints that it should have, if it has others.
    fn retainted(&self, node: &Node) -> Option<Object> {
        let reports = |kind, holds| condition(node.status().0, kind).is_some_and(|it| it.status() == holds);
        let by_condition = BY_CONDITION.map(|(key, kind, holds)| (key, reports(kind, holds)));
        let mut taints: Vec<Json> = node.spec().taints().map(|taint| taint.0.clone()).collect();
        for (key, is_due) in by_condition.into_iter().chain([(CORDONED, node.spec().unschedulable())]) {
            match taints.iter().map(Taint).position(|taint| (taint.key(), taint.effect()) == (key, "NoSchedule")) {
                Some(index) if !is_due => drop(taints.remove(index)),
                None if is_due => taints.push(json! { "effect": "NoSchedule", "key": key, "timeAdded": self.cx.now() }),
                _ => {}
            }
        }
        (taints != node.spec().0["taints"].items()).then(|| {
            let mut changed = Object::clone(node);
            changed.body["spec"].set("taints", taints);
            changed
        })
    }
}
