//! The node lifecycle controller: notices a node whose kubelet has fallen silent, and taints a node that is unready,
//! cordoned or under pressure.
//!
//! The sync of a node turns its conditions `Unknown` and its pods unready once the grace period is over, and keeps its
//! [`taints`](super::taints) in step with its conditions. It never starts an eviction. That is for the sync of the
//! whole cluster, which gives out `NoExecute` taints at the rate that the health of each of the [`zones`](super::zones)
//! allows.
//!
//! Kubernetes polls every node. This acts on changes and timers, so that a healthy node costs nothing.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use towtank_model::api::{Node, Pod, set_condition};
use towtank_model::{Key, Object, Reason, Result, Table, Time, json};

use super::BY_NODE;
use super::labels::{add_old_labels, has_old_labels};
use super::taints::{is_evicting, retainted};
use super::zones::{ZoneName, by_zone, is_full_disruption, is_unready};
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity, Tolerate, all};

/// How long a kubelet may be silent before its node counts as lost.
pub const NODE_GRACE_PERIOD: Duration = Duration::from_secs(50);
/// The reason in the conditions of a lost node.
pub(crate) const LOST: &str = "NodeStatusUnknown";
/// Kubernetes looks at all nodes this often, and so decides on evictions this long after it has found a node lost.
const MONITOR_PERIOD: Duration = Duration::from_secs(5);

struct Lifecycle {
    cx: Context,
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    /// The empty key stands for the cluster as a whole.
    queue: Queue,
    events: Recorder,
    /// A controller knows nothing of the heartbeats before its start, so every node gets a full grace period from then.
    started: Time,
    /// When a node of each zone was last given its `NoExecute` taint.
    last_evictions: RefCell<Table<ZoneName, Time>>,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Lifecycle {
        cx: setup.context(),
        nodes: setup.cache(),
        pods: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "node-controller"),
        started: setup.now(),
        last_evictions: RefCell::default(),
    });
    setup.on(&this, Lifecycle::node_changed);
    let queue = this.queue.clone();
    let mut changes = setup.host.heartbeat_changes();
    setup.spawn(async move {
        while let Some(name) = changes.next().await {
            queue.add(&Key::cluster(name));
        }
    });
    setup.run(&this, &this.queue, 8, Lifecycle::sync);
}

impl Lifecycle {
    fn node_changed(&self, delta: Delta<Node>) {
        let node = delta.object();
        let now = self.cx.now();
        let is_wrong = || !has_old_labels(node) || retainted(node, is_evicting(node), now).is_some();
        if self.cx.host.silent_since(&node.key.name).is_some() || is_wrong() {
            self.queue.add(&node.key);
        }
        if let Delta::Deleted(node) = &delta {
            let message = format!("Node {0} event: Removing Node {0} from Controller", node.key.name);
            self.events.record_later(node, Severity::Normal, "RemovingNode", message);
        }
        let changes_health = match &delta {
            Delta::Updated { old, new } => old.reports("Ready") != new.reports("Ready"),
            Delta::Added(_) => is_unready(node),
            Delta::Deleted(_) => true,
        };
        // One node's health bears on the rate of its zone, and on whether any node is evicted at all.
        if changes_health {
            self.queue.add_at(&Key::default(), now + MONITOR_PERIOD, Purpose::Work);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        if key.name.is_empty() {
            return self.sync_zones().await;
        }
        let Some(mut node) = self.nodes.get(key) else { return Ok(()) };
        match self.cx.host.silent_since(&key.name).map(|since| since.max(self.started) + NODE_GRACE_PERIOD) {
            Some(deadline) if deadline <= self.cx.now() => node = self.mark_unknown(node).await?,
            Some(deadline) => self.queue.add_at(key, deadline, Purpose::Work),
            None => self.queue.cancel_timer(key),
        }
        // A node that evicts already may swap `not-ready` for `unreachable`, or back, without waiting for another turn.
        self.retaint(&node, is_evicting(&node)).await
    }

    /// The update names the version that was read, so it cannot drop a taint that somebody has added since.
    async fn retaint(&self, node: &Node, may_evict: bool) -> Result<()> {
        let unlabelled = || (!has_old_labels(node)).then(|| Object::clone(node));
        let Some(mut changed) = retainted(node, may_evict, self.cx.now()).or_else(unlabelled) else { return Ok(()) };
        add_old_labels(&mut changed);
        self.cx.client().update(changed).await.tolerate(Reason::NotFound).map(drop)
    }

    /// Says for a silent kubelet what it cannot: that the state of its node is unknown, and that its pods are not
    /// ready.
    async fn mark_unknown(&self, mut node: Node) -> Result<Node> {
        if node.reports("Ready") != "Unknown" {
            let mut lost = Object::clone(&node);
            // `NetworkUnavailable` is not the kubelet's to report, so its silence says nothing of that.
            for kind in ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"] {
                let Some(last) = node.condition(kind) else { continue };
                let unknown = last.0.clone().with("status", "Unknown").with("reason", LOST);
                let unknown = unknown.with("message", "Kubelet stopped posting node status.");
                set_condition(&mut lost.body["status"], unknown, self.cx.now());
            }
            node = self.cx.client().update_status(lost).await?.into();
            let message = format!("Node {} status is now: NodeNotReady", node.key.name);
            self.events.record(&node, Severity::Normal, "NodeNotReady", message);
        }
        // This takes the pods out of their Services long before they are evicted. It is done even if the node was
        // marked before, as that sync may have failed half way.
        let ready = self.pods.grouped(BY_NODE, &node.key).into_iter().filter(Pod::is_ready);
        all(ready, async |pod| self.mark_unready(&pod).await).await.map(|()| node)
    }

    async fn mark_unready(&self, pod: &Pod) -> Result<()> {
        let mut unready = Object::clone(pod);
        set_condition(&mut unready.body["status"], json! { "status": "False", "type": "Ready" }, self.cx.now());
        self.cx.client().update_status(unready).await.tolerate(Reason::NotFound)?;
        self.events.record(pod, Severity::Warning, "NodeNotReady", "Node is not ready");
        Ok(())
    }

    /// Has the next unready node of each zone evict its pods, if it is that zone's turn.
    async fn sync_zones(&self) -> Result<()> {
        let zones = by_zone(self.nodes.all());
        // To evict would help no pod, as it has nowhere to go. Evictions that are under way are called off too.
        if is_full_disruption(&zones) {
            let unready = zones.values().flat_map(|zone| &zone.unready);
            return all(unready, async |node| self.retaint(node, false).await).await;
        }
        for (name, zone) in zones {
            let Some(eviction_interval) = zone.eviction_interval() else { continue };
            for node in zone.unready.iter().filter(|node| !is_evicting(node)) {
                let turn = self.last_evictions.borrow().get(&name).map(|last| *last + eviction_interval);
                if let Some(turn) = turn.filter(|turn| *turn > self.cx.now()) {
                    self.queue.add_at(&Key::default(), turn, Purpose::Work);
                    break;
                }
                self.retaint(node, true).await?;
                self.last_evictions.borrow_mut().insert(name.clone(), self.cx.now());
            }
        }
        Ok(())
    }
}
