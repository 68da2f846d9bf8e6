//! Stands in for the program in a deployer pod. It has no caches: it asks the server, acts, waits, and asks again.
//!
//! The pod runs until its annotations say that it exits, which is the last thing that this writes. If a request fails
//! or this process restarts, the program begins again, and finds done what was done.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::Pod;
use towtank_model::{Json, Key, Kind, Map, Object, Patch, Query, Reason, Result, Selector, Status, Subresource, json};

use super::params_of;
use super::rollout::{CONFIG_NAME, DEPLOYER_FOR, DESIRED, Phase, pod_key, replicas_of, spec_behind, version_of};
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity, Tolerate};

/// The annotation by which a kubelet knows when a pod exits, and its value for as long as the program runs.
pub(super) const EXIT_AFTER: &str = "towtank/exit-after";
pub(super) const RUNNING: &str = "never";
/// A long wait is looked into less often, but never less than this.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

struct DeployerPods {
    cx: Context,
    pods: Cache<Pod>,
    queue: Queue,
    events: Recorder,
}

/// Why a program ends before its rollout is complete.
pub(super) enum Stop {
    Failed(String),
    /// Its pod has been deleted, or has ended.
    Killed,
    Request(Status),
}

impl From<Status> for Stop {
    fn from(status: Status) -> Stop {
        Stop::Request(status)
    }
}

/// One run of the program.
pub(super) struct Deployer<'a> {
    pub(super) cx: &'a Context,
    pod: &'a Pod,
    /// The rollout, and the spec that it was made from.
    pub(super) to: Arc<Object>,
    pub(super) spec: Json,
}

pub(in crate::openshift) fn start(setup: &Setup) {
    let events = Recorder::new(setup, "deployer");
    let this = Rc::new(DeployerPods { cx: setup.context(), pods: setup.cache(), queue: Queue::new(setup), events });
    setup.on(&this, |this, delta: Delta<Pod>| {
        if rollout_at_work(delta.object()).is_some() {
            this.queue.add(&delta.object().key);
        }
    });
    // Each pod is a program of its own, so none waits for another.
    setup.run(&this, &this.queue, usize::MAX, DeployerPods::sync);
}

/// The rollout for which this pod is the deployer, if its program is running.
fn rollout_at_work(pod: &Pod) -> Option<Key> {
    let rollout = pod.key.sibling(pod.labels.get_str(DEPLOYER_FOR)?);
    let runs =
        pod.status().phase() == "Running" && !pod.is_deleting() && pod.annotations.get_str(EXIT_AFTER) == Some(RUNNING);
    (runs && pod.key == pod_key(&rollout, "deploy")).then_some(rollout)
}

impl DeployerPods {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some((rollout, pod)) = self.pods.get(key).and_then(|it| Some((rollout_at_work(&it)?, it))) else {
            return Ok(());
        };
        let code = match self.deploy(&pod, &rollout).await {
            Ok(()) => "0",
            Err(Stop::Failed(why)) => {
                self.events.record(&pod, Severity::Warning, "Failed", why);
                "1"
            }
            Err(Stop::Killed) => return Ok(()),
            Err(Stop::Request(status)) => return Err(status),
        };
        let exit = Map::from_iter([(EXIT_AFTER, "0s"), ("towtank/exit-code", code)]);
        self.cx.client().patch_metadata(&pod, json! { "annotations": exit }).await.tolerate(Reason::NotFound).map(drop)
    }

    async fn deploy(&self, pod: &Pod, rollout: &Key) -> Result<(), Stop> {
        let to = self.cx.client().get_any(Kind::REPLICATION_CONTROLLER, rollout).await.tolerate(Reason::NotFound)?;
        let to = to.filter(|it| pod.owner_references.iter().any(|owner| owner.uid == it.uid));
        let found = to.and_then(|to| Some((spec_behind(&to)?, to.annotations.get_str(DESIRED)?.parse().ok()?, to)));
        let (spec, desired, to) =
            found.ok_or_else(|| Stop::Failed(format!("there is no rollout {rollout} to make")))?;
        let deployer = Deployer { cx: &self.cx, pod, to, spec };
        let from = deployer.clear_the_way().await?;
        deployer.run_hook("pre").await?;
        match from {
            Some(from) if deployer.spec["strategy"]["type"].str() == "Rolling" => deployer.roll(from, desired).await?,
            from => deployer.recreate(from, desired).await?,
        }
        deployer.run_hook("post").await
    }
}

impl Deployer<'_> {
    pub(super) fn seconds(&self, field: &str) -> Duration {
        Duration::from_secs(params_of(&self.spec)[field].int().max(1).unsigned_abs())
    }

    /// Gives the last rollout that was complete, and takes the replicas of all others.
    async fn clear_the_way(&self) -> Result<Option<Arc<Object>>, Stop> {
        let config = self.to.annotations.get(CONFIG_NAME).cloned().unwrap_or_default();
        let mut others = self.list(Kind::REPLICATION_CONTROLLER, &Map::from_iter([(CONFIG_NAME, config)])).await?;
        others.retain(|it| it.uid != self.to.uid && it.controller() == self.to.controller());
        others.sort_by_key(|it| version_of(it));
        if others.last().is_some_and(|it| version_of(it) > version_of(&self.to)) {
            return Err(Stop::Failed("there is a later rollout".into()));
        }
        let from = others.iter().rposition(|it| Phase::of(it) == Phase::Complete).map(|index| others.remove(index));
        for other in others.iter().filter(|it| replicas_of(it) > 0) {
            self.scale(other, 0).await?;
        }
        Ok(from)
    }

    async fn list(&self, kind: Kind, labels: &Map) -> Result<Vec<Arc<Object>>> {
        let query = Query { labels: Selector::from_labels(labels), ..Query::default() };
        Ok(self.cx.client().list(kind, &self.to.key.namespace, query).await?.items)
    }

    pub(super) async fn pods_of(&self, rollout: &Object) -> Result<Vec<Pod>> {
        Ok(self.list(Kind::POD, rollout.body["spec"]["selector"].map()).await?.into_iter().map(Pod::from).collect())
    }

    pub(super) async fn available(&self) -> Result<i64> {
        let pods = self.pods_of(&self.to).await?;
        let (least, now) = (self.spec["minReadySeconds"].int(), self.cx.now());
        Ok(pods.iter().filter(|it| it.is_active() && it.is_available(least, now)).count() as i64)
    }

    /// A real one is killed with its pod, and so does nothing more.
    pub(super) async fn stay_alive(&self) -> Result<(), Stop> {
        let live = self.cx.client().get::<Pod>(&self.pod.key).await.tolerate(Reason::NotFound)?;
        live.filter(|it| it.uid == self.pod.uid).and_then(|it| rollout_at_work(&it)).map(drop).ok_or(Stop::Killed)
    }

    /// Waits until the ReplicationController has that many pods, ready or not.
    pub(super) async fn scale(&self, rollout: &Object, replicas: i64) -> Result<(), Stop> {
        self.stay_alive().await?;
        let client = self.cx.client();
        let patch = json! { "metadata": json! { "uid": &rollout.uid }, "spec": json! { "replicas": replicas } };
        client.patch(rollout, Subresource::None, Patch::Merge(patch)).await?;
        let is_done = async || {
            let live = client.get_any(rollout.kind, &rollout.key).await?;
            let status = &live.body["status"];
            Ok(status["observedGeneration"].int() >= live.generation && status["replicas"].int() == replicas_of(&live))
        };
        let is_done = self.wait(self.seconds("timeoutSeconds"), is_done).await?;
        if is_done { Ok(()) } else { Err(Stop::Failed(format!("couldn't scale {} to {replicas}", rollout.key))) }
    }

    /// Returns whether the condition has come to hold in time.
    pub(super) async fn wait(&self, timeout: Duration, holds: impl AsyncFn() -> Result<bool>) -> Result<bool, Stop> {
        let began = self.cx.now();
        while !holds().await? {
            let waited = self.cx.now() - began;
            if waited >= timeout {
                return Ok(false);
            }
            self.pause((waited / 10).min(LONGEST_INTERVAL).max(self.seconds("intervalSeconds")).min(timeout - waited))
                .await?;
        }
        Ok(true)
    }

    pub(super) async fn pause(&self, time: Duration) -> Result<(), Stop> {
        self.cx.sleep(time, Purpose::Work).await;
        self.stay_alive().await
    }
}
