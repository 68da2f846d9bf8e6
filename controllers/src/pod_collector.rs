//! The pod garbage collector: ends the pods that no kubelet will. Those are the pods of a node that is gone, the
//! deleted pods of a node that is out of service, those deleted before they had a node, and the oldest of too many
//! finished ones.
//!
//! Kubernetes looks at all pods every 20 s. This sets a timer for each pod that qualifies. Its sync checks that it
//! still does, marks it failed, and deletes it with no grace period.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Node, Pod, set_condition};
use towtank_model::{DeleteOptions, Key, Patch, Reason, Result, Str, Subresource, json};

use crate::nodes::BY_NODE;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Setup, Tolerate, all};

/// Kubernetes looks this often.
const PERIOD: Duration = Duration::from_secs(20);
/// A node must have been missing for this long, since it may only be registering again.
const QUARANTINE: Duration = Duration::from_secs(60);
/// How many finished pods the cluster keeps.
const MOST_FINISHED: usize = 12_500;
/// The taint by which a user vouches that a node is shut down, so that its pods are surely not running.
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

struct PodCollector {
    cx: Context,
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    /// The empty key stands for the finished pods.
    queue: Queue,
    /// How many pods in the cache have succeeded or failed.
    finished: Cell<usize>,
}

pub(crate) fn start(setup: &Setup) {
    let pods = setup.cache();
    let nodes = setup.cache();
    let this =
        Rc::new(PodCollector { cx: setup.context(), pods, nodes, queue: Queue::new(setup), finished: Cell::new(0) });
    setup.on(&this, PodCollector::node_changed);
    // Until the nodes are listed, every pod would seem to have lost its own.
    let later = setup.clone();
    let synced = setup.synced();
    let collector = this.clone();
    setup.spawn(async move {
        synced.await;
        later.on_cached(&collector, PodCollector::pod_changed);
    });
    setup.run(&this, &this.queue, 1, PodCollector::sync);
}

fn is_out_of_service(node: &Node) -> bool {
    node.reports("Ready") != "True" && node.spec().taints().any(|taint| taint.key() == OUT_OF_SERVICE)
}

impl PodCollector {
    fn node_changed(&self, delta: Delta<Node>) {
        // While any pod has a timer, this may be its node coming back, which calls that off.
        if matches!(delta, Delta::Deleted(_)) || self.queue.has_timers() || is_out_of_service(delta.object()) {
            self.pods.grouped(BY_NODE, &delta.object().key).iter().for_each(|pod| self.set_timer(pod));
        }
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        if let Delta::Deleted(old) | Delta::Updated { old, .. } = &delta {
            self.finished.update(|count| count - usize::from(old.status().is_terminal()));
        }
        let (Delta::Added(pod) | Delta::Updated { new: pod, .. }) = &delta else {
            return self.queue.cancel_timer(&delta.object().key);
        };
        self.set_timer(pod);
        self.finished.update(|count| count + usize::from(pod.status().is_terminal()));
        if self.finished.get() > MOST_FINISHED {
            self.queue.add_at(&Key::default(), self.cx.now() + PERIOD, Purpose::Work);
        }
    }

    /// How long this pod is left alone, if it is one to collect.
    fn delay_for(&self, pod: &Pod) -> Option<Duration> {
        let node = pod.spec().0["nodeName"].text();
        match node.as_str() {
            // This one has been ended already, and only a finalizer keeps it.
            _ if pod.status().is_terminal() && pod.deletion_grace_period_seconds == Some(0) => None,
            "" => pod.is_deleting().then_some(PERIOD),
            _ => match self.nodes.peek(Str::empty(), node) {
                Some(node) => (pod.is_deleting() && is_out_of_service(&node)).then_some(PERIOD),
                None => Some(QUARANTINE),
            },
        }
    }

    fn set_timer(&self, pod: &Pod) {
        match self.delay_for(pod) {
            Some(delay_for) => self.queue.add_at(&pod.key, self.cx.now() + delay_for, Purpose::Work),
            None => self.queue.cancel_timer(&pod.key),
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        if key.name.is_empty() {
            return self.trim_finished().await;
        }
        let Some(pod) = self.pods.get(key).filter(|pod| self.delay_for(pod).is_some()) else { return Ok(()) };
        let client = self.cx.client();
        let node = Key::cluster(pod.spec().node_name());
        let mut failed = pod.body["status"].clone().with("phase", "Failed");
        if !node.name.is_empty() && self.nodes.get(&node).is_none() {
            // The cache of nodes may be behind that of pods, and the pods of a live node must not be taken from it.
            if client.get::<Node>(&node).await.tolerate(Reason::NotFound)?.is_some() {
                return Ok(());
            }
            // By this a Job's failure policy can tell that the pod was not at fault.
            let condition = json! { "reason": "DeletionByPodGC", "status": "True", "type": "DisruptionTarget" };
            set_condition(&mut failed, condition.with("message", "PodGC: node no longer exists"), self.cx.now());
        }
        // A Job may be waiting to learn how the pod ended.
        if !pod.status().is_terminal() {
            let metadata = json! { "resourceVersion": pod.resource_version.to_string() };
            let patch = Patch::Merge(json! { "metadata": metadata, "status": failed });
            client.patch(&pod, Subresource::Status, patch).await.tolerate(Reason::NotFound)?;
        }
        self.remove(&pod).await
    }

    async fn trim_finished(&self) -> Result<()> {
        let mut finished = self.pods.all();
        finished.retain(|pod| pod.status().is_terminal());
        // The pods that a kubelet evicted go first, and then the oldest.
        finished.sort_by_key(|pod| (pod.status().0["reason"].str() != "Evicted", pod.creation_timestamp));
        finished.truncate(finished.len().saturating_sub(MOST_FINISHED));
        all(finished, async |pod| self.remove(&pod).await).await
    }

    /// No kubelet will confirm the end of the pod, so it gets no grace period. The UID spares a later pod of its name.
    async fn remove(&self, pod: &Pod) -> Result<()> {
        let options =
            DeleteOptions { grace_period_seconds: Some(0), uid: Some(pod.uid.clone()), ..DeleteOptions::default() };
        self.cx.client().delete_with(pod, options).await.tolerate(Reason::NotFound).map(drop)
    }
}
