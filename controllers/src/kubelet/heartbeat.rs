//! What a kubelet does about its own node. Neither part runs while it is not needed.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Node, Pod, has_condition, set_condition};
use towtank_model::{FieldSelector, Json, Key, Kind, Meta, Object, Reason, Result, Str, json};

use super::NAME;
use super::conditions::shut_gates;
use super::node::ready_condition;
use crate::nodes::lifecycle::LOST;
use crate::runtime::{Cache, Context, Delta, Process, Purpose, Queue, Setup, Tolerate};

/// How often a kubelet renews the Lease of its node.
const RENEWAL: Duration = Duration::from_secs(10);

/// Sends real heartbeats, for a controller manager that runs outside the simulation.
pub fn renew_lease(process: &Process, node: Str) {
    let cx = process.setup(NAME).context();
    cx.clone().spawn(async move {
        loop {
            cx.sleep(RENEWAL, Purpose::Periodic).await;
            renew(&cx, node.clone()).await.ok();
        }
    });
}

async fn renew(cx: &Context, node: Str) -> Result<()> {
    let spec = json! { "holderIdentity": &node, "leaseDurationSeconds": 40, "renewTime": cx.now().to_rfc3339_micros() };
    let client = cx.client();
    let key = Key::new("kube-node-lease", node);
    let last = client.get_any(Kind::LEASE, &key).await.tolerate(Reason::NotFound)?;
    let meta = last.map_or_else(|| Meta::named(key), |last| last.meta.clone());
    client.update(Object::new(Kind::LEASE, meta, json! { "spec": spec })).await.map(drop)
}

/// Takes back what the control plane has written of a node that it took for lost, and of its pods.
struct Recovery {
    cx: Context,
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    queue: Queue,
    /// Until the node has been taken for lost, a pod that is marked unready was marked by a scenario, and is left so.
    was_lost: Cell<bool>,
}

/// Has a running kubelet watch its node from here on, unless it does already.
pub fn recover(process: &Process, node: &str) {
    if !process.kinds().contains(&Kind::NODE) {
        Recovery::start(&process.setup(NAME), node);
    }
}

/// Whether the node lifecycle controller has given the node up.
fn is_lost(node: &Node) -> bool {
    node.condition("Ready").is_some_and(|ready| ready.reason() == LOST)
}

/// Whether all that the kubelet knows says that the pod is ready, although its condition does not.
fn is_wrongly_unready(pod: &Pod) -> bool {
    !pod.is_ready() && has_condition(pod.status().0, "ContainersReady") && shut_gates(pod).is_none()
}

impl Recovery {
    fn start(setup: &Setup, name: &str) {
        let this = Rc::new(Recovery {
            cx: setup.context(),
            nodes: setup.cache_of(Kind::NODE, FieldSelector::equal("metadata.name", name)),
            pods: setup.cache(),
            queue: Queue::new(setup),
            was_lost: Cell::new(false),
        });
        setup.on(&this, |this, delta: Delta<Node>| {
            if is_lost(delta.object()) {
                this.was_lost.set(true);
                this.queue.add(&delta.object().key);
                this.pods.all().iter().for_each(|pod| this.queue.add(&pod.key));
            }
        });
        setup.on(&this, |this, delta: Delta<Pod>| {
            if this.was_lost.get() && is_wrongly_unready(delta.object()) {
                this.queue.add(&delta.object().key);
            }
        });
        setup.run(&this, &this.queue, 1, Recovery::sync);
    }

    /// The queue holds the key of the node and those of its pods, which differ in having a namespace.
    async fn sync(&self, key: &Key) -> Result<()> {
        let now = self.cx.now();
        let (mut object, ready) = if let Some(node) = self.nodes.get(key).filter(is_lost) {
            let mut found = Object::clone(&node);
            // Kubernetes' own controller gives the second reason to the conditions that this kubelet never reports.
            let is_void = |it: &Json| [LOST, "NodeStatusNeverUpdated"].contains(&it["reason"].str());
            found.body["status"]["conditions"].items_mut().retain(|it| !is_void(it));
            (found, ready_condition(now))
        } else if let Some(pod) = self.pods.get(key).filter(is_wrongly_unready) {
            (Object::clone(&pod), json! { "status": "True", "type": "Ready" })
        } else {
            return Ok(());
        };
        set_condition(&mut object.body["status"], ready, now);
        self.cx.client().update_status(object).await.tolerate(Reason::NotFound).map(drop)
    }
}
