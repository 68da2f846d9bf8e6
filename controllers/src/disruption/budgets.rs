//! Works out how many evictions each PodDisruptionBudget allows.
//!
//! A sync counts the healthy pods that the budget selects, takes away how many it must keep, and writes the rest as
//! `disruptionsAllowed`. The API server spends that: each eviction lowers it, and adds the pod to `disruptedPods`. Both
//! write the same status, so its resourceVersion is what keeps an allowance from being spent twice.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::{
    Deployment, Pod, PodDisruptionBudget, ReplicaSet, ReplicationController, StatefulSet, Typed, set_condition,
};
use towtank_model::{
    Action, Json, Key, Map, Object, OwnerReference, Reason, Request, Result, Status, Subresource, Table, Time, json,
};

use crate::Bug;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, SelectorCache, Setup, Severity};

/// For how long a pod counts as evicted on the API server's word, while the cache does not show it.
const DELETION_TIMEOUT: Duration = Duration::from_secs(120);

struct Budgets {
    cx: Context,
    budgets: Cache<PodDisruptionBudget>,
    pods: Cache<Pod>,
    deployments: Cache<Deployment>,
    replica_sets: Cache<ReplicaSet>,
    replication_controllers: Cache<ReplicationController>,
    stateful_sets: Cache<StatefulSet>,
    /// The budgets, by their selectors.
    selectors: SelectorCache,
    queue: Queue,
    events: Recorder,
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(Budgets {
        cx: setup.context(),
        budgets: setup.cache(),
        pods: setup.cache(),
        deployments: setup.cache(),
        replica_sets: setup.cache(),
        replication_controllers: setup.cache(),
        stateful_sets: setup.cache(),
        selectors: SelectorCache::default(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "controllermanager"),
    });
    setup.on(&this, |this, delta: Delta<PodDisruptionBudget>| {
        this.selectors.follow(&delta, |budget| Some(budget.spec().selector()));
        this.queue.add(&delta.object().key);
    });
    setup.on(&this, |this, delta: Delta<Pod>| {
        this.selectors.affected_by(&delta).iter().for_each(|key| this.queue.add(key))
    });
    setup.run(&this, &this.queue, 1, Budgets::sync);
}

impl Budgets {
    async fn sync(&self, key: &Key) -> Result<()> {
        // The count sets the timer anew if an eviction is still awaited.
        self.queue.cancel_timer(key);
        let Some(budget) = self.budgets.get(key) else { return Ok(()) };
        match self.recount(&budget).await {
            // With no figures to go by, no eviction is safe. A conflict only means that the budget must be counted
            // again.
            Err(failure) if !failure.is(Reason::Conflict) => {
                let status = self.allowing(0, budget.status().0.clone(), "SyncFailed", &failure.message);
                self.write(&budget, status).await?;
                Err(failure)
            }
            outcome => outcome,
        }
    }

    async fn recount(&self, budget: &PodDisruptionBudget) -> Result<()> {
        let pods = self.pods.matching(&budget.key.namespace, &budget.spec().selector());
        if pods.is_empty() {
            self.events.record(budget, Severity::Normal, "NoPods", "No matching pods found");
        }
        let (expected, desired) = self.expected_and_desired(budget, &pods).await.inspect_err(|failure| {
            let message = format!("Failed to calculate the number of expected pods: {}", failure.message);
            self.events.record(budget, Severity::Warning, "CalculateExpectedPodCountFailed", message);
        })?;
        let disrupted = self.still_disrupted(budget, &pods);
        // A pod whose eviction was granted may still look ready in the cache. To count it would give the allowance
        // back.
        let is_healthy = |pod: &&Pod| pod.is_ready() && !pod.is_deleting() && !disrupted.contains_key(&pod.key.name);
        let healthy = pods.iter().filter(is_healthy).count() as i64;
        // A budget that expects no pods allows nothing, so that it is safe when its first pods come and it has not yet
        // been synced.
        let allowed = if expected > 0 { (healthy - desired).max(0) } else { 0 };
        let status = json! {
            "conditions": &budget.status().0["conditions"],
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "disruptedPods": disrupted,
            "expectedPods": expected,
            "observedGeneration": budget.generation,
        };
        let reason = if allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
        self.write(budget, self.allowing(allowed, status, reason, "")).await
    }

    /// The status with this allowance, and the condition that goes with it.
    fn allowing(&self, allowed: i64, mut status: Json, reason: &str, message: &str) -> Json {
        let condition = json! {
            "message": message,
            "observedGeneration": &status["observedGeneration"],
            "reason": reason,
            "status": if allowed > 0 { "True" } else { "False" },
            "type": "DisruptionAllowed",
        };
        set_condition(&mut status, condition, self.cx.now());
        status.with("disruptionsAllowed", allowed)
    }

    async fn write(&self, budget: &PodDisruptionBudget, status: Json) -> Result<()> {
        let client = self.cx.client_for(budget.shared());
        // A conflict may be an eviction that these figures do not know of, so they must not be written over it
        // (kubernetes#82149).
        if self.cx.has(Bug::DisruptionRetryStaleStatus) {
            return client.overwrite_status(budget, status).await;
        }
        let Some(changed) = budget.with_new_status(status) else { return Ok(()) };
        client.update_status(changed).await.map(drop)
    }

    /// The granted evictions that the cache does not show yet, and that may still come.
    ///
    /// The server may have failed between the grant and the delete, so an entry lapses and the pod counts again.
    fn still_disrupted(&self, budget: &PodDisruptionBudget, pods: &[Pod]) -> Map {
        let mut disrupted = Map::new();
        for pod in pods.iter().filter(|pod| !pod.is_deleting()) {
            let Some(granted) = budget.status().disrupted_pods().get(&pod.key.name) else { continue };
            let deadline = Time::parse(granted.str()).unwrap_or_default() + DELETION_TIMEOUT;
            if deadline > self.cx.now() {
                disrupted.insert(pod.key.name.clone(), granted);
                self.queue.add_at(&budget.key, deadline, Purpose::Periodic);
            }
        }
        disrupted
    }

    /// How many pods there should be, and how many of them must stay healthy.
    ///
    /// `maxUnavailable` and percentages go by what the workloads ask for. If they went by the pods that exist, each
    /// eviction would lower the bar for the next.
    async fn expected_and_desired(&self, budget: &PodDisruptionBudget, pods: &[Pod]) -> Result<(i64, i64)> {
        Ok(match (budget.spec().max_unavailable(), budget.spec().min_available()) {
            (Some(most), _) => {
                let expected = self.expected_scale(budget, pods).await?;
                (expected, (expected - most.rounded_up(expected)).max(0))
            }
            (None, Some(least)) => match least.as_count() {
                Some(count) => (pods.len() as i64, count),
                None => self.expected_scale(budget, pods).await.map(|it| (it, least.rounded_up(it)))?,
            },
            (None, None) => (0, 0),
        })
    }

    /// How many pods their workloads ask for.
    async fn expected_scale(&self, budget: &Object, pods: &[Pod]) -> Result<i64> {
        let controllers: Table<_, _> = pods.iter().filter_map(|pod| Some((pod.controller()?, pod))).collect();
        if pods.iter().any(|pod| pod.controller().is_none()) {
            let message =
                "Some of the selected pods have no controller, so only a whole number in minAvailable can protect them";
            self.events.record(budget, Severity::Warning, "UnmanagedPods", message);
        }
        // Two ReplicaSets of one Deployment lead to the same workload, which counts once.
        let mut sizes = Table::default();
        for (reference, pod) in controllers {
            let workload = self.workload(reference, pod).await?;
            sizes.insert(workload.uid.clone(), workload.body["spec"]["replicas"].int());
        }
        Ok(sizes.values().sum())
    }

    /// The outermost object that scales this pod, or its Scale.
    ///
    /// A Deployment goes before its ReplicaSets, whose sizes add up to more than its own in a rollout.
    async fn workload(&self, reference: &OwnerReference, pod: &Pod) -> Result<Arc<Object>> {
        let set = self.replica_sets.controller_of(&self.cx, pod);
        let deployment = set.as_ref().and_then(|set| self.deployments.controller_of(&self.cx, set));
        let cached = (deployment.map(|it| it.shared().clone()))
            .or(set.map(|it| it.shared().clone()))
            .or_else(|| Some(self.replication_controllers.controller_of(&self.cx, pod)?.shared().clone()))
            .or_else(|| Some(self.stateful_sets.controller_of(&self.cx, pod)?.shared().clone()));
        if let Some(workload) = cached {
            return Ok(workload);
        }
        // Any other kind has no cache here, and is asked for its Scale.
        let orphaned = || Status::new(Reason::NotFound, format!("found no controllers for pod {:?}", pod.key.name));
        let registry = self.cx.host.registry();
        let resource = registry.of_type(&reference.api_version, &reference.kind).ok_or_else(orphaned)?;
        if !resource.has(Subresource::Scale) {
            let why = format!("{}.{} does not implement the scale subresource", resource.plural, resource.kind.group);
            return Err(Status::new(Reason::MethodNotAllowed, why));
        }
        let request = Request::new(resource.kind, pod.key.sibling(reference.name.clone()), Action::Get);
        match self.cx.client().call(request.on(Subresource::Scale)).await {
            Ok(scale) if scale.uid != reference.uid => Err(orphaned()),
            Err(status) if status.is(Reason::NotFound) => Err(orphaned()),
            outcome => outcome,
        }
    }
}
