//! The cloud node controller. A kubelet registers its node with a taint, which keeps pods off until this has added
//! what only the cloud knows.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::Node;
use towtank_model::{Json, Key, Object, Patch, Reason, Result, Status, Subresource, format_str, json};

use super::provider::{Cloud, Instance};
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity};

/// The key of that taint.
pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
/// How often the addresses of a node are compared with those of its machine.
const PERIOD: Duration = Duration::from_mins(5);
/// A field of a machine, its default, and the labels that show it.
const LABELS: [(&str, &str, [&str; 2]); 3] = [
    ("instanceType", "standard", ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"]),
    ("region", "region-0", ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"]),
    ("zone", "zone-0", ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"]),
];

struct CloudNodes {
    cx: Context,
    cloud: Cloud,
    nodes: Cache<Node>,
    queue: Queue,
    events: Recorder,
}

/// Does to a new Node what a kubelet does that has an external cloud provider.
pub fn register(node: &mut Object) {
    node.body["spec"].push("taints", json! { "effect": "NoSchedule", "key": UNINITIALIZED, "value": "true" });
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(CloudNodes {
        cx: setup.context(),
        cloud: Cloud(setup.context()),
        nodes: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "cloud-node-controller"),
    });
    setup.on(&this, |this, delta: Delta<Node>| {
        if matches!(delta, Delta::Added(_)) || is_new(delta.object()) {
            this.queue.add(&delta.object().key);
        }
    });
    setup.run(&this, &this.queue, 1, CloudNodes::sync);
}

fn is_new(node: &Node) -> bool {
    node.spec().taints().any(|taint| taint.key() == UNINITIALIZED)
}

/// What the machine does not say stays as the node has it.
fn initialized(node: &Node, Instance(machine): &Instance) -> Object {
    let mut changed = Object::clone(node);
    for (field, default, labels) in LABELS {
        let value = machine[field].as_str().or(node.labels.get_str(labels[0])).unwrap_or(default);
        labels.into_iter().for_each(|label| changed.labels.insert(label, value));
    }
    let others = Json::from_iter(node.spec().taints().filter(|it| it.key() != UNINITIALIZED).map(|it| it.0));
    changed.body["spec"].set("taints", Json::unless_zero(others));
    changed.body["spec"].set_default("providerID", format_str!("towtank://{}", node.key.name));
    changed
}

impl CloudNodes {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(node) = self.nodes.get(key) else { return Ok(()) };
        let instance = self.cloud.instance(key).await?;
        if is_new(&node) {
            if !instance.exists() {
                return Err(Status::new(Reason::NotFound, format!("the cloud has no machine for {}", *node)));
            }
            self.cx.client().update(initialized(&node, &instance)).await?;
            self.events.record(&node, Severity::Normal, "Synced", "Node synced successfully");
        }
        self.update_addresses(&node, &instance).await?;
        self.queue.add_at(key, self.cx.now() + PERIOD, Purpose::Periodic);
        Ok(())
    }

    /// The kubelet's host name stays unless the cloud has one.
    async fn update_addresses(&self, node: &Node, Instance(machine): &Instance) -> Result<()> {
        let [known, own] = [machine, node.status().0].map(|it| it["addresses"].items());
        let is_name = |address: &&Json| address["type"].str() == "Hostname";
        let kept = own.iter().filter(is_name).filter(|_| !known.iter().any(|it| is_name(&it)));
        let addresses = Json::from_iter(known.iter().chain(kept));
        if !known.is_empty() && addresses.items() != own {
            let patch = Patch::Merge(json! { "status": json! { "addresses": addresses } });
            self.cx.client().patch(node, Subresource::Status, patch).await?;
        }
        Ok(())
    }
}
