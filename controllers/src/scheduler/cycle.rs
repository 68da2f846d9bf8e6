//! The scheduling cycle: one pod is taken from the queue, and is assumed on a node or found unschedulable.
//!
//! A cycle awaits nothing between reading the cache and changing it, so it needs no snapshot. One
//! that must wait for an extender is in [`super::extended_cycle`].

use std::rc::Rc;

use towtank_model::api::{Namespace, Pod};
use towtank_model::{FieldSelector, Key, Kind, Span};

use super::affinity::AffinitySpec;
use super::algorithm::{Algorithm, Diagnosis, Nomination, Refusals, unavailable};
use super::cache::PodState;
use super::extended_cycle::Setback;
use super::node_info::{NodeIndex, NodeInfo};
use super::plugins::CycleState;
use super::preemption::Candidate;
use super::queue::{ClusterEvents, POD_ADDED, POD_REMOVED, STORAGE_CHANGED};
use super::volume_binder::VolumeBinder;
use super::{Scheduler, awaits_scheduling, preemption};
use crate::runtime::{Cache, Delta};

/// Why a pod has no node, and what could change that.
pub(super) struct Unschedulable {
    message: String,
    until: ClusterEvents,
}

impl Unschedulable {
    pub(super) fn after_preemption(
        message: String,
        until: ClusterEvents,
        preempted: Result<(), String>,
    ) -> Unschedulable {
        match preempted {
            Ok(()) => Unschedulable { message, until },
            Err(why) => {
                Unschedulable { message: format!("{message} no new claims to deallocate, preemption: {why}"), until }
            }
        }
    }

    pub(super) fn after_failed_call(message: &str, until: ClusterEvents, why: &str) -> Unschedulable {
        Unschedulable { message: format!("{message} preemption: {why}"), until }
    }
}

impl Scheduler {
    pub(super) async fn run(self: Rc<Self>) {
        self.cx.synced().await;
        loop {
            let (key, woken_by) = self.queue.pop().await;
            self.cx.host.begin_reconcile(&key, woken_by);
            let Some(pod) = self.pod_to_schedule(&key) else {
                self.cx.log_reconcile(&key, None);
                continue;
            };
            if self.start_informer_for(&pod) {
                self.cx.log_reconcile(&key, None);
                self.cx.synced().await;
                self.queue.add(&pod);
                continue;
            }
            let changes = self.queue.changes();
            let is_extended = self.extenders.iter().any(|it| it.is_interested_in(&pod));
            let outcome = match is_extended {
                true => Box::pin(self.schedule_with_extenders(&pod)).await,
                false => self.schedule(&pod).map_err(Setback::Unschedulable),
            };
            let failure = outcome.as_ref().err().map(|setback| match setback {
                Setback::Unschedulable(Unschedulable { message, .. }) | Setback::Error(message) => message as _,
            });
            self.cx.log_reconcile(&key, failure);
            match outcome {
                Ok(()) => {}
                Err(Setback::Unschedulable(why)) => {
                    self.handle_failure(pod, why, is_extended && self.queue.changes() != changes)
                }
                Err(Setback::Error(why)) => self.cx.spawn(self.clone().handle_error(pod, why)),
            }
        }
    }

    /// The pod may have gone or been bound while it was queued. One that is assumed has its binding on the way.
    fn pod_to_schedule(&self, key: &Key) -> Option<Pod> {
        let cache = &self.algorithm.borrow().cache;
        self.pods.get(key).filter(|pod| awaits_scheduling(pod) && cache.pod(&pod.uid).is_none())
    }

    /// Starts the next informers that this pod needs and that are not running, and says whether there were any.
    fn start_informer_for(self: &Rc<Self>, pod: &Pod) -> bool {
        let cache = &self.algorithm.borrow().cache;
        if self.volume_binder.get().is_none() && pod.claims().next().is_some() {
            self.volume_binder.get_or_init(|| VolumeBinder::start(&self.cx, self.queue.clone()));
        } else if self.namespaces.get().is_none() && (!cache.by_affinity.is_empty() || AffinitySpec::of(pod).is_some())
        {
            self.namespaces.get_or_init(|| self.cx.cache());
            self.cx.on(self, |this, _: Delta<Namespace>| this.queue.retry_after(POD_ADDED));
        } else if self.budgets.get().is_none() && cache.has_priority_below(pod.spec().priority()) {
            self.budgets.get_or_init(|| self.cx.cache_of(Kind::POD_DISRUPTION_BUDGET, FieldSelector::default()));
        } else {
            return false;
        }
        true
    }

    pub(super) fn begin_cycle(&self, algorithm: &mut Algorithm, pod: &Pod) -> Result<CycleState, Unschedulable> {
        let binder = self.volume_binder.get().filter(|_| pod.claims().next().is_some());
        let claims = binder.map(|binder| binder.claims_of(pod)).transpose().map_err(|why| Unschedulable {
            // The last two words are odd, but they are what Kubernetes says.
            message: format!("{} not found", unavailable(algorithm.cache.node_count, &why)),
            until: STORAGE_CHANGED,
        })?;
        Ok(CycleState { info: algorithm.cache.pod_info(pod), claims, namespaces: self.namespaces.get().cloned() })
    }

    fn schedule(self: &Rc<Self>, pod: &Pod) -> Result<(), Unschedulable> {
        let algorithm = &mut *self.algorithm.borrow_mut();
        let cycle = self.begin_cycle(algorithm, pod)?;
        if let Some(node) = algorithm.best_node(&cycle, self.cx.host.random()) {
            self.assume(algorithm, cycle, node);
            return Ok(());
        }
        let Diagnosis { message, until, resolvable } = algorithm.diagnose(&cycle, &Refusals::default());
        let preempted = self.candidates(algorithm, &cycle, &resolvable).map(|candidates| {
            preemption::least_harmful(candidates).into_iter().for_each(|best| self.make_way(algorithm, &cycle, best));
        });
        Err(Unschedulable::after_preemption(message, until, preempted))
    }

    /// The pod is charged to its node at once: the next is placed long before the watch shows this one as bound.
    pub(super) fn assume(
        self: &Rc<Self>,
        algorithm: &mut Algorithm,
        CycleState { info, claims, .. }: CycleState,
        index: NodeIndex,
    ) {
        Span::of(&algorithm.cache.nodes[index]).prefetch();
        let pod = info.pod.clone();
        let NodeInfo { node, working_set, .. } = &algorithm.cache.nodes[index];
        working_set.prefetch();
        let volumes = claims.and_then(|claims| claims.volumes_on(node)).unwrap_or_default();
        self.volume_binder.get().inspect(|binder| binder.assume(&volumes, &node.key.name));
        // What was kept for it on another node is free again.
        let frees_another = algorithm.nominations.swap_remove(&pod.uid).is_some_and(|it| it.node != index);
        algorithm.cache.add(PodState { info, node: index, is_assumed: true });
        self.queue.retry_after(if frees_another { POD_ADDED | POD_REMOVED } else { POD_ADDED });
        self.cx.spawn(self.clone().bind(pod, algorithm.cache.nodes[index].binding.clone(), volumes));
    }

    /// `is_outdated` is whether the cluster has changed during the cycle, when the pod was waiting for nothing yet.
    fn handle_failure(self: &Rc<Self>, pod: Pod, Unschedulable { message, until }: Unschedulable, is_outdated: bool) {
        self.queue.add_unschedulable(&pod, until);
        let Algorithm { cache, nominations, .. } = &*self.algorithm.borrow();
        let message = if cache.node_count == 0 { "no nodes available to schedule pods".into() } else { message };
        let nominated = nominations.get(&pod.uid).map(|it| cache.nodes[it.node].node.key.name.clone());
        let this = self.clone();
        self.cx.spawn(async move {
            if this.report_failure(&pod, "Unschedulable", message, nominated).await.is_err() || is_outdated {
                this.queue.add_after_back_off(&pod).await;
            }
        });
    }

    /// The ways to make room on one of the `resolvable` nodes, or why there is none to be taken.
    pub(super) fn candidates(
        self: &Rc<Self>,
        algorithm: &mut Algorithm,
        cycle: &CycleState,
        resolvable: &[NodeIndex],
    ) -> Result<Vec<Candidate>, String> {
        let pod = &cycle.info.pod;
        let priority = pod.spec().priority();
        if pod.spec().preemption_policy() == "Never" {
            return Err("not eligible due to preemptionPolicy=Never.".into());
        }
        // Its earlier victims are still stopping, and to choose again would evict more pods than it needs.
        if let Some(own) = algorithm.nominations.get(&pod.uid).filter(|own| resolvable.contains(&own.node))
            && preemption::pods_below(&algorithm.cache, own.node, priority).any(|it| self.is_preempted(it))
        {
            return Err("not eligible due to a terminating pod on the nominated node.".into());
        }
        if algorithm.nominations.swap_remove(&pod.uid).is_some() {
            self.queue.retry_after(POD_REMOVED);
        }
        let budgets = self.budgets.get().map(Cache::all).unwrap_or_default();
        algorithm.with_nominated(pod, |cache| preemption::candidates(cache, cycle, resolvable, &budgets))
    }

    /// Nominates the node, and sets about evicting the victims.
    pub(super) fn make_way(self: &Rc<Self>, algorithm: &mut Algorithm, cycle: &CycleState, best: Candidate) {
        let pod = &cycle.info.pod;
        let priority = pod.spec().priority();
        // The lesser pods that were to go there may no longer fit, and must look again.
        let is_displaced = |it: &Nomination| it.node == best.node && it.info.pod.spec().priority() < priority;
        algorithm.nominations.values().filter(|it| is_displaced(it)).for_each(|it| self.queue.add(&it.info.pod));
        algorithm.nominations.retain(|_, it| !is_displaced(it));
        algorithm.nominations.insert(pod.uid.clone(), Nomination { info: cycle.info.clone(), node: best.node });
        let node = algorithm.cache.nodes[best.node].node.key.name.clone();
        self.victims.borrow_mut().extend(best.victims.iter().map(|victim| victim.uid.clone()));
        self.cx.spawn(self.clone().evict(pod.clone(), node, best.victims));
    }
}
