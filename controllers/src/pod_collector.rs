//! Ends the pods that no kubelet will: those of a node that is gone, and those deleted before they had one.

use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::api::{Node, Pod, set_condition};
use towtank_apiserver::{DeleteOptions, Key, Object, Reason, Result, json};

use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Setup, Tolerate};

/// Kubernetes looks this often.
const PERIOD: Duration = Duration::from_secs(20);
/// A node must have been missing for this long, since it may only be registering again.
const QUARANTINE: Duration = Duration::from_secs(60);

struct PodCollector {
    cx: Context,
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let (pods, nodes) = (setup.cache(), setup.cache());
    let this = Rc::new(PodCollector { cx: setup.context(), pods, nodes, queue: Queue::new(setup) });
    setup.on(&this, PodCollector::node_changed);
    // Until the nodes are listed, every pod would seem to have lost its own.
    let (later, synced, collector) = (setup.clone(), setup.synced(), this.clone());
    setup.spawn(async move {
        synced.await;
        later.on(&collector, PodCollector::pod_changed);
    });
    setup.run(&this, &this.queue, 1, PodCollector::sync);
}

impl PodCollector {
    fn node_changed(&self, delta: Delta<Node>) {
        if matches!(delta, Delta::Deleted(_)) || self.queue.has_timers() {
            let pods = self.pods.all().into_iter();
            pods.filter(|pod| pod.spec().node_name() == delta.object().key.name).for_each(|pod| self.plan(&pod));
        }
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        match delta {
            Delta::Deleted(pod) => self.queue.cancel_timer(&pod.key),
            _ => self.plan(delta.object()),
        }
    }

    /// How long this pod is left alone, if it is one to collect.
    fn respite(&self, pod: &Pod) -> Option<Duration> {
        match pod.spec().node_name() {
            _ if pod.status().is_terminal() && pod.deletion_grace_period_seconds == Some(0) => None,
            "" => pod.is_deleting().then_some(PERIOD),
            node => self.nodes.get(&Key::cluster(node)).is_none().then_some(QUARANTINE),
        }
    }

    fn plan(&self, pod: &Pod) {
        match self.respite(pod) {
            Some(respite) => self.queue.add_at(&pod.key, self.cx.now() + respite, Purpose::Work),
            None => self.queue.cancel_timer(&pod.key),
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(pod) = self.pods.get(key).filter(|pod| self.respite(pod).is_some()) else { return Ok(()) };
        let (client, node) = (self.cx.client(), Key::cluster(pod.spec().node_name()));
        let mut failed = Object::clone(&pod);
        failed.body["status"].set("phase", "Failed");
        if !node.name.is_empty() {
            if client.get::<Node>(&node).await.tolerate(Reason::NotFound)?.is_some() {
                return Ok(());
            }
            let condition = json! { "reason": "DeletionByPodGC", "status": "True", "type": "DisruptionTarget" };
            set_condition(
                &mut failed.body["status"],
                condition.with("message", "PodGC: node no longer exists"),
                self.cx.now(),
            );
        }
        // A Job may be waiting to learn how the pod ended.
        if !pod.status().is_terminal() {
            client.update_status(failed).await.tolerate(Reason::NotFound)?;
        }
        let options =
            DeleteOptions { grace_period_seconds: Some(0), uid: Some(pod.uid.clone()), ..DeleteOptions::default() };
        client.delete_with(&pod, options).await.tolerate(Reason::NotFound).map(drop)
    }
}
