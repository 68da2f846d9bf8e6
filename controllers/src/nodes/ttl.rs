//! The TTL controller: tells each kubelet, in an annotation of its node, for how long it may cache Secrets and
//! ConfigMaps. The larger the cluster, the longer, to spare the API server.

use std::cell::Cell;
use std::rc::Rc;

use towtank_model::api::Node;
use towtank_model::{Key, Map, Patch, Reason, Result, Subresource, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

const ANNOTATION: &str = "node.alpha.kubernetes.io/ttl";
/// The fewest and the most nodes for each number of seconds. They overlap, so that a cluster on the edge stays put.
const STEPS: [(usize, usize, &str); 5] =
    [(0, 100, "0"), (90, 500, "15"), (450, 1000, "30"), (900, 2000, "60"), (1800, usize::MAX, "300")];

struct Ttl {
    cx: Context,
    nodes: Cache<Node>,
    queue: Queue,
    /// How many nodes there are.
    size: Cell<usize>,
    /// The index in `STEPS`. It is `None` until all nodes have been counted, so that a restart does not take a large
    /// cluster for a small one.
    step: Cell<Option<usize>>,
}

/// Of the steps that fit this size, the nearest to the present one.
fn step_for(size: usize, from: usize) -> usize {
    let fitting = (0..STEPS.len()).filter(|step| (STEPS[*step].0..=STEPS[*step].1).contains(&size));
    fitting.min_by_key(|step| step.abs_diff(from)).unwrap_or(from)
}

/// What each node of a cluster that has grown to this size is annotated with.
pub(crate) fn annotations(size: usize) -> Map {
    Map::from_iter([(ANNOTATION, STEPS[step_for(size, 0)].2)])
}

pub(crate) fn start(setup: &Setup) {
    let nodes = setup.cache();
    let queue = Queue::new(setup);
    let this = Rc::new(Ttl { cx: setup.context(), nodes, queue, size: Cell::new(0), step: Cell::new(None) });
    setup.on(&this, Ttl::node_changed);
    let synced = setup.synced();
    let ttl = this.clone();
    setup.spawn(async move {
        synced.await;
        ttl.adjust();
    });
    setup.run(&this, &this.queue, 5, Ttl::sync);
}

impl Ttl {
    fn node_changed(&self, delta: Delta<Node>) {
        match delta {
            Delta::Added(_) => self.size.update(|size| size + 1),
            Delta::Deleted(_) => self.size.update(|size| size.saturating_sub(1)),
            Delta::Updated { .. } => {}
        }
        if self.step.get().is_some() {
            self.adjust();
            self.consider(delta.object());
        }
    }

    /// Moves to the step that fits, and queues the nodes if that is another.
    fn adjust(&self) {
        let step = Some(step_for(self.size.get(), self.step.get().unwrap_or(0)));
        if self.step.replace(step) != step {
            self.nodes.all().iter().for_each(|node| self.consider(node));
        }
    }

    /// The number of seconds that this node should be told, unless it has been.
    fn due(&self, node: &Node) -> Option<&'static str> {
        self.step.get().map(|step| STEPS[step].2).filter(|ttl| node.annotations.get_str(ANNOTATION) != Some(ttl))
    }

    fn consider(&self, node: &Node) {
        if self.due(node).is_some() {
            self.queue.add(&node.key);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some((ttl, node)) = self.nodes.get(key).and_then(|node| Some((self.due(&node)?, node))) else {
            return Ok(());
        };
        let patch = json! { "metadata": json! { "annotations": Map::from_iter([(ANNOTATION, ttl)]) } };
        self.cx.client().patch(&node, Subresource::None, Patch::Merge(patch)).await.tolerate(Reason::NotFound).map(drop)
    }
}
