//! Keeps each ReplicaSet's number of pods.

mod scale_down;

use std::cell::Cell;
use std::rc::Rc;

use towtank_apiserver::api::{Pod, ReplicaSet, Typed, condition, set_condition};
use towtank_apiserver::{Json, Key, Kind, Reason, Result, Selector, Set, Status, json};

use crate::Bug;
use crate::runtime::{
    Cache, Client, Context, Delta, Expectations, Owners, Purpose, Setup, Tolerate, Workload, all, claim, new_pod,
    slow_start,
};

const WORKERS: usize = 5;
/// The most pods that one sync creates or deletes.
const BURST: usize = 500;
const FAILURE: &str = "ReplicaFailure";

struct ReplicaSets {
    cx: Context,
    sets: Owners<ReplicaSet>,
    pods: Cache<Pod>,
    expectations: Expectations,
}

impl Workload for ReplicaSet {
    fn selector(&self) -> Selector {
        self.spec().selector()
    }
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(ReplicaSets {
        cx: setup.context(),
        sets: Owners::new(setup),
        pods: setup.cache(),
        expectations: Expectations::default(),
    });
    setup.on(&this, ReplicaSets::set_changed);
    setup.on(&this, ReplicaSets::pod_changed);
    // Before the first list every set seems to have no pods, and a restart has erased the expectations.
    if setup.has(Bug::ReplicaSetSkipPodCacheSync) {
        setup.skip_waiting_for(Kind::POD);
    }
    setup.run(&this, &this.sets.queue, WORKERS, ReplicaSets::sync);
}

impl ReplicaSets {
    fn set_changed(&self, delta: Delta<ReplicaSet>) {
        // A namesake must not inherit a debt that its predecessor's pods can no longer pay (kubernetes#69376).
        match &delta {
            Delta::Deleted(set) => self.expectations.forget(&set.key),
            Delta::Updated { old, new } if old.uid != new.uid => self.expectations.forget(&old.key),
            _ => {}
        }
        self.sets.queue.add(&delta.object().key);
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        let pod = delta.object();
        let (is_new, is_leaving) =
            (matches!(delta, Delta::Added(_)), pod.is_deleting() || matches!(delta, Delta::Deleted(_)));
        if let Some(set) = (is_new || is_leaving).then(|| self.sets.controller_of(pod)).flatten() {
            if is_leaving {
                self.expectations.settle_deletion(&set.key, &pod.key.name);
            } else {
                self.expectations.settle_creations(&set.key, 1);
            }
        }
        self.sets.wake(&delta);
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(set) = self.sets.cache.get(key) else {
            self.expectations.forget(key);
            return Ok(());
        };
        // Asked before the pods are read, so that a yes means that they include the awaited ones (kubernetes#8138).
        let is_cache_current =
            self.expectations.are_met(key, self.cx.now()) || self.cx.has(Bug::ReplicaSetNoExpectations);
        let mut pods = self.pods.claimable_by(&set);
        pods.retain(Pod::is_active);
        let (client, selector) = (self.cx.client_for(set.shared()), set.selector());
        let pods = claim(&client, &set, pods, |pod| selector.matches(&pod.labels)).await?;
        let scaled =
            if is_cache_current && !set.is_deleting() { self.scale(&client, &set, &pods).await } else { Ok(()) };
        self.write_status(&client, &set, self.status(&set, &pods, scaled.as_ref().err())).await?;

        let now = self.cx.now();
        let min_ready_seconds = set.spec().min_ready_seconds();
        let waits =
            pods.iter().take_while(|_| min_ready_seconds > 0).filter_map(|pod| pod.available_at(min_ready_seconds));
        if let Some(next) = waits.filter(|time| *time > now).min() {
            self.sets.queue.add_at(key, next, Purpose::Work);
        }
        scaled
    }

    async fn scale(&self, client: &Client, set: &ReplicaSet, pods: &[Pod]) -> Result<()> {
        let wanted = set.spec().replicas() as usize;
        match pods.len().cmp(&wanted) {
            std::cmp::Ordering::Less => self.create_pods(client, set, BURST.min(wanted - pods.len())).await,
            std::cmp::Ordering::Equal => Ok(()),
            std::cmp::Ordering::Greater => {
                let mut victims = scale_down::order(pods, &self.related_pods(set), self.cx.now());
                victims.truncate(BURST.min(pods.len() - wanted));
                self.delete_pods(client, set, victims).await
            }
        }
    }

    async fn create_pods(&self, client: &Client, set: &ReplicaSet, count: usize) -> Result<()> {
        self.expectations.expect(&set.key, count, Set::default(), self.cx.now());
        let (pod, created) = (new_pod(set, set.spec().template()), Cell::new(0));
        let result =
            slow_start(0..count, async |_| client.create(pod.clone()).await.map(|_| created.update(|n| n + 1))).await;
        // No event will come for the pods that were refused or never tried.
        self.expectations.settle_creations(&set.key, count - created.get());
        result.or_else(|status| if status.has_cause("NamespaceTerminating") { Ok(()) } else { Err(status) })
    }

    async fn delete_pods(&self, client: &Client, set: &ReplicaSet, victims: Vec<&Pod>) -> Result<()> {
        self.expectations.expect(&set.key, 0, victims.iter().map(|pod| pod.key.name.clone()).collect(), self.cx.now());
        all(victims, async |pod| {
            let result = client.delete(pod).await;
            result
                .inspect_err(|_| self.expectations.settle_deletion(&set.key, &pod.key.name))
                .tolerate(Reason::NotFound)
        })
        .await
    }

    /// The pods of every set under the same controller, such as the old and new sets of a Deployment.
    fn related_pods(&self, set: &ReplicaSet) -> Vec<Pod> {
        let namespace = &set.key.namespace;
        let siblings =
            set.controller().map_or_else(Vec::new, |boss| self.sets.cache.controlled_by(namespace, &boss.uid));
        siblings.iter().flat_map(|sibling| self.pods.controlled_by(namespace, &sibling.uid)).collect()
    }

    fn status(&self, set: &ReplicaSet, pods: &[Pod], failure: Option<&Status>) -> Json {
        let (spec, now) = (set.spec(), self.cx.now());
        let (labels, min_ready_seconds) = (spec.template().labels(), spec.min_ready_seconds());
        let ready: Vec<_> = pods.iter().filter(|pod| pod.is_ready()).collect();
        let conditions = set.status().0["conditions"].items().iter();
        let mut status = json! {
            "availableReplicas": ready.iter().filter(|pod| min_ready_seconds == 0 || pod.is_available(min_ready_seconds, now)).count(),
            "conditions": Json::from_iter(conditions.filter(|it| it["type"].str() != FAILURE || failure.is_some())),
            "fullyLabeledReplicas": pods.iter().filter(|pod| pod.labels.contains_all(labels)).count(),
            "observedGeneration": set.generation,
            "readyReplicas": ready.len(),
            "replicas": pods.len(),
        };
        if let (Some(failure), None) = (failure, condition(&status, FAILURE)) {
            let reason = if (pods.len() as i64) < spec.replicas() { "FailedCreate" } else { "FailedDelete" };
            set_condition(
                &mut status,
                json! { "message": &*failure.message, "reason": reason, "status": "True", "type": FAILURE },
                now,
            );
        }
        status
    }

    async fn write_status(&self, client: &Client, set: &ReplicaSet, status: Json) -> Result<()> {
        let Some(changed) = set.with_new_status(status.clone()) else { return Ok(()) };
        if client.update_status(changed).await.is_ok() {
            return Ok(());
        }
        // The cache often lacks this controller's own last write, so there is one more try, on the live object.
        let mut live = towtank_apiserver::Object::clone(&*client.get::<ReplicaSet>(&set.key).await?);
        live.body.set("status", status);
        client.update_status(live).await.map(drop)
    }
}
