//! The cloud node lifecycle controller. For as long as a node is not ready, it asks the cloud what has become of its
//! machine.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::Node;
use towtank_model::{Json, Key, Object, Reason, Result, json};

use super::provider::Cloud;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Retries, Setup, Severity, Tolerate};

const SHUTDOWN: &str = "node.cloudprovider.kubernetes.io/shutdown";
const PERIOD: Duration = Duration::from_secs(5);

struct Lifecycle {
    cx: Context,
    cloud: Cloud,
    nodes: Cache<Node>,
    queue: Queue,
    events: Recorder,
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(Lifecycle {
        cx: setup.context(),
        cloud: Cloud(setup.context()),
        nodes: setup.cache(),
        queue: Queue::retrying(setup, Retries::without_bucket(PERIOD, PERIOD)),
        events: Recorder::new(setup, "cloud-node-lifecycle-controller"),
    });
    setup.on(&this, |this, delta: Delta<Node>| {
        if !is_ready(delta.object()) || is_marked(delta.object()) {
            this.queue.add(&delta.object().key);
        }
    });
    setup.run(&this, &this.queue, 1, Lifecycle::sync);
}

fn is_ready(node: &Node) -> bool {
    node.reports("Ready") == "True"
}

fn is_marked(node: &Node) -> bool {
    node.spec().taints().any(|taint| taint.key() == SHUTDOWN)
}

impl Lifecycle {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(node) = self.nodes.get(key).filter(|it| !it.is_deleting()) else { return Ok(()) };
        if is_ready(&node) {
            return self.mark(&node, false).await;
        }
        self.queue.cancel_timer(key);
        // The next look is planned first, so that it is waited for if the machine changes during this one.
        self.queue.add_at(key, self.cx.now() + PERIOD, Purpose::Poll);
        self.follow_machine(&node).await.inspect_err(|_| self.queue.cancel_timer(key))
    }

    async fn follow_machine(&self, node: &Node) -> Result<()> {
        let instance = self.cloud.instance(&node.key).await?;
        if instance.is_shut_down() {
            self.mark(node, true).await?;
        } else if !instance.exists() {
            let message = format!("Deleting node {} because it does not exist in the cloud provider", node.key.name);
            self.events.record(node, Severity::Normal, "DeletingNode", message);
            self.cx.client().delete(node).await.tolerate(Reason::NotFound)?;
        }
        Ok(())
    }

    async fn mark(&self, node: &Node, is_shut_down: bool) -> Result<()> {
        if is_marked(node) == is_shut_down {
            return Ok(());
        }
        let others = node.spec().taints().filter(|it| it.key() != SHUTDOWN).map(|it| it.0.clone());
        let own = is_shut_down.then(|| json! { "effect": "NoSchedule", "key": SHUTDOWN });
        let mut changed = Object::clone(node);
        changed.body["spec"].set("taints", Json::unless_zero(Json::from_iter(others.chain(own))));
        self.cx.client().update(changed).await.map(drop)
    }
}
