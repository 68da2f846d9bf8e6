//! Rolls each Deployment out through ReplicaSets, one for each template that it has had.

mod annotations;
mod revisions;
mod scale;
mod status;
mod strategy;

use std::rc::Rc;

use towtank_model::api::{Deployment, Pod, ReplicaSet};
use towtank_model::{Key, Result, Selector};

use crate::runtime::{Cache, Context, Delta, OwnerClient, Owners, Purpose, Setup, Workload};

const WORKERS: usize = 5;

struct Deployments {
    cx: Context,
    deployments: Owners<Deployment>,
    sets: Cache<ReplicaSet>,
    pods: Cache<Pod>,
}

/// One sync's view of a Deployment and its sets, which follows what the sync writes.
struct Rollout<'a> {
    controller: &'a Deployments,
    client: &'a OwnerClient<'a>,
    deployment: Deployment,
    /// Oldest first.
    sets: Vec<ReplicaSet>,
    /// Which of the sets has the Deployment's template.
    new: Option<usize>,
}

impl Workload for Deployment {
    const REPORTER: &str = "deployment-controller";

    fn selector(&self) -> Selector {
        self.spec().selector()
    }
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Deployments {
        cx: setup.context(),
        deployments: Owners::new(setup),
        sets: setup.cache(),
        pods: setup.cache(),
    });
    setup.on(&this, |this, delta: Delta<Deployment>| this.deployments.queue.add(&delta.object().key));
    setup.on(&this, |this, delta: Delta<ReplicaSet>| this.deployments.wake(&delta));
    setup.on(&this, Deployments::pod_changed);
    setup.run(&this, &this.deployments.queue, WORKERS, Deployments::sync);
}

impl Deployments {
    /// Recreate waits for terminating pods, which no set's status counts. Only the loss of the very last pod wakes it,
    /// so beside one that has failed it waits until its progress deadline (kubernetes#128798).
    fn pod_changed(&self, delta: Delta<Pod>) {
        let Delta::Deleted(pod) = delta else { return };
        let deployment = self.sets.controller_of(&self.cx, pod).and_then(|set| self.deployments.controller_of(&set));
        let has_pods = |deployment: &Deployment| {
            let sets = self.sets.controlled_by(&deployment.key.namespace, &deployment.uid);
            sets.iter().any(|set| self.pods.has_any_controlled_by(set))
        };
        deployment
            .filter(|it| !it.spec().is_rolling() && !has_pods(it))
            .inspect(|it| self.deployments.queue.add(&it.key));
    }

    /// Claims the sets, takes one step, and sets a timer for the progress deadline.
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(deployment) = self.deployments.cache.get(key) else { return Ok(()) };
        let client = self.deployments.client_for(&deployment);
        let selector = deployment.selector();
        let candidates = self.sets.claimable_by(&deployment);
        let mut sets = client.claim(candidates, |set| selector.matches(&set.labels)).await?;
        // If several sets have the template the oldest counts as the new one, so that every sync takes the same.
        sets.sort_by(|left, right| (left.creation_timestamp, &left.key).cmp(&(right.creation_timestamp, &right.key)));
        let template = deployment.spec().template();
        let new = sets.iter().position(|set| set.spec().template().equals_but_for_hash(template));
        let mut rollout = Rollout { controller: self, client: &client, deployment: deployment.clone(), sets, new };
        rollout.step().await?;
        // No event tells that a rollout is stuck. The extra second makes up for times being stored without their
        // fraction.
        match rollout.deadline().filter(|deadline| *deadline >= self.cx.now()) {
            Some(deadline) => self.deployments.queue.add_at(key, deadline.plus_seconds(1), Purpose::Work),
            None => self.deployments.queue.cancel_timer(key),
        }
        Ok(())
    }
}

impl Rollout<'_> {
    /// Does the first of these that applies: only report, roll back, follow a change of scale, or move the rollout on.
    async fn step(&mut self) -> Result<()> {
        self.renumber_new_set().await?;
        if self.deployment.is_deleting() {
            return self.write_status(self.counted_status()).await;
        }
        self.report_pause().await?;
        let is_paused = self.deployment.spec().paused();
        let rollback = annotations::rollback_to(&self.deployment);
        if let Some(revision) = rollback.filter(|_| !is_paused) {
            return self.roll_back(revision).await;
        }
        if is_paused || self.has_been_scaled() {
            self.follow_scale().await?;
            if is_paused && rollback.is_none() {
                self.truncate_history().await?;
            }
            return self.write_status(self.counted_status()).await;
        }
        if self.deployment.spec().is_rolling() { self.roll().await } else { self.recreate().await }?;
        // A rollout under way may still need its old sets.
        if self.is_complete(self.deployment.status()) {
            self.truncate_history().await?;
        }
        self.write_status(self.status_with_progress()).await
    }

    fn new_set(&self) -> Option<&ReplicaSet> {
        self.new.map(|index| &self.sets[index])
    }

    /// Indexes into `sets`, oldest first.
    fn old(&self) -> Vec<usize> {
        (0..self.sets.len()).filter(|index| Some(*index) != self.new).collect()
    }

    /// How many pods a set asks for.
    fn size(&self, index: usize) -> i64 {
        self.sets[index].spec().replicas()
    }

    fn total(&self, count: impl Fn(&ReplicaSet) -> i64) -> i64 {
        self.sets.iter().map(count).sum()
    }

    fn total_size(&self) -> i64 {
        self.total(|set| set.spec().replicas())
    }
}
