//! Keeps the number of pods of each ReplicaSet, and of each ReplicationController.

mod census;
mod scale_down;

use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

use towtank_model::api::{Pod, ReplicaSet, ReplicaSetSpec, ReplicationController, condition, set_condition};
use towtank_model::{Json, Key, Kind, Object, Result, Selector, Status, json};

use self::census::{Census, Counts};
use crate::Bug;
use crate::runtime::{Cache, Context, Delta, OwnerClient, Owners, PodControl, Setup, Workload, new_pod};

const WORKERS: usize = 5;
/// The most pods that one sync creates or deletes.
const BURST: usize = 500;
/// The condition of a set whose pods cannot be created or deleted. A Deployment copies it.
pub(crate) const FAILURE: &str = "ReplicaFailure";

/// The controller, for either kind of set.
struct ReplicaSets<W> {
    cx: Context,
    sets: Owners<W>,
    pods: Cache<Pod>,
    census: RefCell<Census>,
    control: PodControl,
}

impl Workload for ReplicaSet {
    const REPORTER: &str = "replicaset-controller";

    fn selector(&self) -> Selector {
        self.spec().selector()
    }
}

impl Workload for ReplicationController {
    const REPORTER: &str = "replication-controller";

    fn selector(&self) -> Selector {
        Selector::from_labels(self.body["spec"]["selector"].map())
    }
}

/// The two kinds differ only in the form of their selectors.
fn spec_of(set: &Object) -> ReplicaSetSpec<'_> {
    ReplicaSetSpec(&set.body["spec"])
}

pub(crate) fn start<W: Workload>(setup: &Setup) {
    let this = Rc::new(ReplicaSets::<W> {
        cx: setup.context(),
        sets: Owners::new(setup),
        pods: setup.cache(),
        census: RefCell::default(),
        control: PodControl::new(setup),
    });
    setup.on(&this, |this, delta: Delta<W>| this.sets.queue.add(&delta.object().key));
    setup.on_cached(&this, |this, delta| this.census.borrow_mut().note(delta));
    setup.on(&this, |this, delta| this.control.pod_changed(&this.sets, &delta));
    // Before the first list every set seems to have no pods, and a restart has erased the expectations.
    if setup.has(Bug::ReplicaSetSkipPodCacheSync) {
        setup.skip_waiting_for(Kind::POD);
    }
    setup.run(&this, &this.sets.queue, WORKERS, ReplicaSets::sync);
}

impl<W: Workload> ReplicaSets<W> {
    /// Claims pods, creates or deletes some if the cache can be trusted to count them, and reports what it saw.
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(set) = self.sets.cache.get(key) else {
            self.control.forget(key);
            return Ok(());
        };
        // Asked before the pods are read, so that a yes means that they include the awaited ones (kubernetes#8138).
        let mut is_cache_current = self.control.is_cache_current(&set);
        let client = self.sets.client_for(&set);
        let selector = set.selector();
        let counted = self.count_without_pods(&set, &selector);
        let pods = if counted.is_some() { Vec::new() } else { self.claim_pods(&client, &set, &selector).await? };
        let active = counted.map_or(pods.len(), |counts| counts.active);
        if self.cx.has(Bug::ReplicaSetReadExpectationsAfterPods) {
            is_cache_current = self.control.is_cache_current(&set);
        }
        is_cache_current |= self.cx.has(Bug::ReplicaSetNoExpectations);
        let scaled = if is_cache_current && !set.is_deleting() {
            self.scale(&client, &set, active, &pods).await
        } else {
            Ok(())
        };
        let counts = counted.unwrap_or_else(|| self.count(&set, &pods));
        // The status is written even if scaling failed, since that is how the failure is reported.
        client.overwrite_status(&set, self.status(&set, counts, scaled.as_ref().err())).await?;
        self.sets.await_availability(key, &pods, spec_of(&set).min_ready_seconds());
        scaled
    }

    /// `None` if the sync must look at each pod: to claim it, to choose victims, or to see how long it has been ready.
    fn count_without_pods(&self, set: &W, selector: &Selector) -> Option<Counts> {
        let spec = spec_of(set);
        if spec.min_ready_seconds() > 0 || self.cx.has(Bug::ReplicaSetMatchOwnerByName) {
            return None;
        }
        let counts = self.census.borrow().of(set, selector, spec.template().labels());
        counts.filter(|counts| counts.active as i64 <= spec.replicas())
    }

    fn count(&self, set: &Object, pods: &[Pod]) -> Counts {
        let (labels, min_ready_seconds) = (spec_of(set).template().labels(), spec_of(set).min_ready_seconds());
        let now = self.cx.now();
        Counts {
            active: pods.len(),
            fully_labeled: pods.iter().filter(|pod| pod.labels.contains_all(labels)).count(),
            ready: pods.iter().filter(|pod| pod.is_ready()).count(),
            available: pods.iter().filter(|pod| pod.is_available(min_ready_seconds, now)).count(),
        }
    }

    /// The active pods that the set has once it has adopted and released what it should.
    async fn claim_pods(&self, client: &OwnerClient<'_>, set: &W, selector: &Selector) -> Result<Vec<Pod>> {
        // The cache's index goes by UID, so it too keeps a set from its predecessor's pods.
        let is_by_name = self.cx.has(Bug::ReplicaSetMatchOwnerByName);
        let mut pods =
            if is_by_name { self.pods.in_namespace(&set.key.namespace) } else { self.pods.claimable_by(set) };
        pods.retain(Pod::is_active);
        // The pods of the template share its labels, which the server has seen to match.
        let own_labels = spec_of(set).template().labels();
        client.claim(pods, |pod| pod.labels.is_same(own_labels) || selector.matches(&pod.labels)).await
    }

    async fn scale(&self, client: &OwnerClient<'_>, set: &Object, active: usize, pods: &[Pod]) -> Result<()> {
        let wanted = spec_of(set).replicas() as usize;
        let count = BURST.min(active.abs_diff(wanted));
        match active.cmp(&wanted) {
            Ordering::Less => {
                self.control
                    .change(client, std::iter::repeat_n(new_pod(set, spec_of(set).template()), count), &[])
                    .await
            }
            Ordering::Equal => Ok(()),
            Ordering::Greater => {
                let victims = scale_down::order(pods, &self.related_pods(set), self.cx.now());
                self.control.change(client, Vec::new(), &victims[..count]).await
            }
        }
    }

    /// The pods of every set under the same controller, such as the old and new sets of a Deployment.
    fn related_pods(&self, set: &Object) -> Vec<Pod> {
        let namespace = &set.key.namespace;
        let siblings =
            set.controller().map_or_else(Vec::new, |owner| self.sets.cache.controlled_by(namespace, &owner.uid));
        siblings.iter().flat_map(|sibling| self.pods.controlled_by(namespace, &sibling.uid)).collect()
    }

    /// The counts are of the pods as the sync found them. What it has created or deleted shows in a later one.
    fn status(&self, set: &Object, counts: Counts, failure: Option<&Status>) -> Json {
        let conditions = set.body["status"]["conditions"].items().iter();
        let conditions =
            Vec::from_iter(conditions.filter(|it| it["type"].str() != FAILURE || failure.is_some()).cloned());
        let mut status = json! {
            "availableReplicas": Json::unless_zero(counts.available),
            "conditions": (!conditions.is_empty()).then_some(conditions),
            "fullyLabeledReplicas": Json::unless_zero(counts.fully_labeled),
            "observedGeneration": set.generation,
            "readyReplicas": Json::unless_zero(counts.ready),
            "replicas": counts.active,
        };
        // A condition that is there already stays as it is, or each new message would cost a write and so another sync.
        if let (Some(failure), None) = (failure, condition(&status, FAILURE)) {
            let reason = if (counts.active as i64) < spec_of(set).replicas() { "FailedCreate" } else { "FailedDelete" };
            set_condition(
                &mut status,
                json! { "message": &*failure.message, "reason": reason, "status": "True", "type": FAILURE },
                self.cx.now(),
            );
        }
        status
    }
}
