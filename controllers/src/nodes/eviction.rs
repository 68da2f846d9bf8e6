//! The taint eviction controller: deletes the pods of a node with a `NoExecute` taint, once they tolerate it no longer.
//!
//! A sync looks at one pod. It deletes the pod, sets a timer for when its toleration runs out, or cancels that timer if
//! the taint has gone. Disruption budgets are not consulted.

use std::cell::RefCell;
use std::rc::Rc;

use towtank_model::api::{Node, Pod, Taint};
use towtank_model::{Key, Result, Set, Str, Table, Time};

use super::BY_NODE;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity};

struct TaintEviction {
    cx: Context,
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    queue: Queue,
    events: Recorder,
    /// The names of the nodes with such a taint, so that a change to a pod elsewhere costs no sync.
    tainted: RefCell<Set<Str>>,
    /// When each pod, by UID, will have used up its `tolerationSeconds`. As in Kubernetes, that stands whatever becomes
    /// of those seconds (kubernetes#102993), and a restart begins the count anew.
    tolerating: RefCell<Table<Str, Time>>,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(TaintEviction {
        cx: setup.context(),
        nodes: setup.cache(),
        pods: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "taint-eviction-controller"),
        tainted: RefCell::default(),
        tolerating: RefCell::default(),
    });
    setup.on(&this, TaintEviction::node_changed);
    setup.on(&this, TaintEviction::pod_changed);
    setup.run(&this, &this.queue, 8, TaintEviction::sync);
}

fn evicting_taints(node: &Node) -> impl Iterator<Item = Taint<'_>> {
    node.spec().taints().filter(|taint| taint.effect() == "NoExecute")
}

/// For how many seconds the pod may stay, or `None` for ever. A taint that it does not tolerate gives it 0, and the
/// shortest time holds.
fn toleration_seconds(pod: &Pod, node: &Node) -> Option<i64> {
    let seconds_for =
        |taint| pod.spec().tolerations().find(|it| it.tolerates(taint)).map_or(Some(0), |it| it.seconds());
    evicting_taints(node).filter_map(seconds_for).min()
}

impl TaintEviction {
    fn node_changed(&self, delta: Delta<Node>) {
        let node = delta.object();
        let mut tainted = self.tainted.borrow_mut();
        let was_tainted = tainted.swap_remove(&node.key.name);
        let is_tainted = !matches!(delta, Delta::Deleted(_)) && evicting_taints(node).next().is_some();
        tainted.extend(is_tainted.then(|| node.key.name.clone()));
        // The pods are also looked at when the last taint goes, to call off their evictions.
        if was_tainted || is_tainted {
            self.pods.grouped(BY_NODE, &node.key).iter().for_each(|pod| self.queue.add(&pod.key));
        }
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        let pod = delta.object();
        let tainted = self.tainted.borrow();
        if let Delta::Deleted(_) = delta {
            self.cancel_eviction(pod);
        } else if !tainted.is_empty() && tainted.contains(pod.spec().node_name()) {
            self.queue.add(&pod.key);
        }
    }

    /// Calls off a pod's eviction. A later taint starts a new count.
    fn cancel_eviction(&self, pod: &Pod) {
        if self.tolerating.borrow_mut().swap_remove(&pod.uid).is_some_and(|due| due > self.cx.now()) {
            self.queue.cancel_timer(&pod.key);
            let message = format!("Cancelling deletion of Pod {}/{}", pod.key.namespace, pod.key.name);
            self.events.record(pod, Severity::Normal, "TaintManagerEviction", message);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(pod) = self.pods.get(key) else { return Ok(()) };
        let node = self.nodes.get(&Key::cluster(pod.spec().node_name())).filter(|_| !pod.is_deleting());
        let Some((seconds, node)) = node.and_then(|node| Some((toleration_seconds(&pod, &node)?, node))) else {
            self.cancel_eviction(&pod);
            return Ok(());
        };
        let now = self.cx.now();
        let due = *self.tolerating.borrow_mut().entry(pod.uid.clone()).or_insert(now.plus_seconds(seconds));
        let is_tolerated = |taint| pod.spec().tolerations().any(|it| it.tolerates(taint));
        if due > now && evicting_taints(&node).all(is_tolerated) {
            self.queue.add_at(key, due, Purpose::Work);
            return Ok(());
        }
        let message = format!("Marking for deletion Pod {}/{}", key.namespace, key.name);
        self.events.record(&pod, Severity::Normal, "TaintManagerEviction", message);
        self.cx.client().disrupt(&pod, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint").await
    }
}
