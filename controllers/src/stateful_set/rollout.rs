//! One sync's worth of progress for one set: fill the ordinals, remove the surplus, replace what is out of date.

use std::cell::Cell;
use std::collections::BTreeMap;

use towtank_model::api::{ControllerRevision, Pod, StatefulSet};
use towtank_model::{Json, Object, Reason, Result, Time, json};

use super::claims::Claims;
use super::identity::{has_its_claims, new_replica, ordinal_of, repaired, revision_of};
use super::pod_index::PodView;
use crate::Bug;
use crate::runtime::{OwnerClient, slow_start_among};

/// Whether an ordered set may turn to its next pod.
#[derive(PartialEq)]
enum Next {
    Proceed,
    Wait,
}

/// One sync's view of a set and its pods.
pub(super) struct Rollout<'a> {
    client: &'a OwnerClient<'a>,
    set: &'a StatefulSet,
    claims: Claims<'a>,
    view: &'a PodView,
    /// The pods whose ordinals the spec asks for.
    replicas: BTreeMap<i64, &'a Pod>,
    /// The pods whose ordinals it does not, and which are to be deleted.
    condemned: BTreeMap<i64, &'a Pod>,
    /// The revision from before the update that is under way, if one is.
    current: &'a ControllerRevision,
    /// The revision of the set's template.
    update: &'a ControllerRevision,
    now: Time,
    /// The ordinal of the pod that this sync deleted to update it.
    replaced: Cell<Option<i64>>,
}

fn is_available(set: &StatefulSet, pod: &Pod, now: Time) -> bool {
    pod.status().phase() == "Running" && pod.is_available(set.spec().min_ready_seconds(), now)
}

fn is_ordered(set: &StatefulSet) -> bool {
    set.spec().pod_management_policy() != "Parallel"
}

/// Whether `sync_ordinal` would do nothing and proceed, for as long as the pod and its claims stay as they are.
pub(super) fn is_settled(claims: &Claims, pod: &Pod, ordinal: i64) -> bool {
    // A parallel set waits for no pod. One that is ready but not yet available is left out, as time alone changes it.
    let is_unawaited =
        || !is_ordered(claims.set) && !pod.is_ready() && !pod.status().is_terminal() && claims.are_usable(ordinal);
    claims.set.spec().ordinals().contains(&ordinal)
        && !pod.is_deleting()
        && (is_available(claims.set, pod, claims.client.cx().now()) || is_unawaited())
        && repaired(claims.set, pod, ordinal).is_none()
        && claims.with_new_owners(pod, ordinal).is_empty()
}

impl<'a> Rollout<'a> {
    pub(super) fn new(
        client: &'a OwnerClient<'a>,
        set: &'a StatefulSet,
        claims: Claims<'a>,
        view: &'a PodView,
        current: &'a ControllerRevision,
        update: &'a ControllerRevision,
    ) -> Rollout<'a> {
        let ordinals = set.spec().ordinals();
        let numbered = view.pods.iter().filter_map(|pod| Some((ordinal_of(pod)?, pod)));
        let (replicas, condemned) = numbered.partition(|(ordinal, _)| ordinals.contains(ordinal));
        let now = client.cx().now();
        Rollout { client, set, claims, view, replicas, condemned, current, update, now, replaced: Cell::new(None) }
    }

    /// Scaling up comes before scaling down, and both before an update. An ordered set stops at the first pod that it
    /// must wait for.
    pub(super) async fn step(&self) -> Result<()> {
        let spec = self.set.spec();
        let replicas = self.view.shown(spec.ordinals()).map(|it| ((it - spec.first_ordinal()) as usize, it));
        // A deleted set only reports. It would otherwise make again the pods that the garbage collector removes.
        if self.set.is_deleting() || self.for_each(replicas, Self::sync_ordinal).await? == Next::Wait {
            return Ok(());
        }
        // The claims must belong to a condemned pod before it goes, or they outlive it.
        for (ordinal, pod) in &self.condemned {
            self.claims.apply_retention(pod, *ordinal).await?;
        }
        if self.for_each(self.condemned.keys().rev().copied().enumerate(), Self::remove).await? == Next::Wait {
            return Ok(());
        }
        if spec.update_strategy() == "OnDelete" { Ok(()) } else { self.replace_one().await }
    }

    fn is_ordered(&self) -> bool {
        is_ordered(self.set)
    }

    /// Acts on one pod after the other until one says to wait; or, for a parallel set, on all of them regardless.
    ///
    /// Each ordinal comes with its position among all the set's pods, so that to skip the settled ones moves no pod to
    /// another batch.
    async fn for_each(
        &self,
        ordinals: impl Iterator<Item = (usize, i64)>,
        act: impl AsyncFn(&Self, i64) -> Result<Next>,
    ) -> Result<Next> {
        if !self.is_ordered() {
            return slow_start_among(ordinals, async |ordinal| act(self, ordinal).await).await.map(|()| Next::Proceed);
        }
        for (_, ordinal) in ordinals {
            if act(self, ordinal).await? == Next::Wait {
                return Ok(Next::Wait);
            }
        }
        Ok(Next::Proceed)
    }

    fn is_available(&self, pod: &Pod) -> bool {
        is_available(self.set, pod, self.now)
    }

    fn is_healthy(&self, pod: &Pod) -> bool {
        self.is_available(pod) && !pod.is_deleting()
    }

    /// Sees to it that this ordinal has a pod, with its claims and its identity.
    async fn sync_ordinal(&self, ordinal: i64) -> Result<Next> {
        let Some(pod) = self.replicas.get(&ordinal) else {
            if !self.claims.has_stale_owner(ordinal) {
                let pod = new_replica(self.set, self.revision_for(ordinal), ordinal);
                let name = pod.key.name.clone();
                let created = self.create(pod, ordinal).await;
                self.report("Create", &name, created)?;
            }
            return Ok(Next::Wait);
        };
        // A finished pod never runs again, and holds the name. A later sync creates its successor, once it is gone.
        if pod.status().is_terminal() {
            if !pod.is_deleting() {
                self.delete(pod).await?;
            }
            return Ok(Next::Wait);
        }
        // A stale cache may have shown a claim that was gone by the time its pod came. The pod could then never be
        // scheduled, so the claim is made again (kubernetes#74374).
        if pod.status().phase() == "Pending" && !self.client.cx().has(Bug::StatefulSetNoClaimForPendingPod) {
            self.claims.create_missing(ordinal).await?;
            self.claims.apply_retention(pod, ordinal).await?;
        }
        if self.is_ordered() && !self.is_healthy(pod) {
            return Ok(Next::Wait);
        }
        if let Some(repaired) = repaired(self.set, pod, ordinal) {
            if !has_its_claims(self.set, pod, ordinal) {
                self.claims.create_missing(ordinal).await?;
            }
            self.report("Update", &pod.key.name, self.client.update(repaired).await.map(drop))?;
        }
        if !self.claims.with_new_owners(pod, ordinal).is_empty() {
            self.report("Update", &pod.key.name, self.claims.apply_retention(pod, ordinal).await)?;
        }
        Ok(Next::Proceed)
    }

    async fn create(&self, pod: Object, ordinal: i64) -> Result<()> {
        self.claims.create_missing(ordinal).await?;
        let pod = self.client.create(pod).await?;
        self.claims.apply_retention(&pod.into(), ordinal).await
    }

    async fn delete(&self, pod: &Pod) -> Result<()> {
        self.report("Delete", &pod.key.name, self.client.delete(pod).await)
    }

    /// Tells in an Event how a request for a pod went, and passes its result on.
    fn report(&self, verb: &str, pod: &str, result: Result<()>) -> Result<()> {
        let action = format!("{} Pod {pod} in StatefulSet {}", verb.to_lowercase(), self.set.key.name);
        match &result {
            Ok(()) => self.client.note(&format!("Successful{verb}"), format!("{action} successful")),
            // The cache does not show the pod yet.
            Err(status) if status.is(Reason::AlreadyExists) => {}
            Err(status) => {
                self.client.warn(&format!("Failed{verb}"), format!("{action} failed error: {}", status.message))
            }
        }
        result
    }

    /// Below the partition, a pod comes back as it was.
    fn revision_for(&self, ordinal: i64) -> &ControllerRevision {
        let spec = self.set.spec();
        let held_back = match spec.partition() {
            Some(partition) => partition,
            // With no partition, the pods that the update has not reached keep the current revision.
            None if spec.update_strategy() == "RollingUpdate" => self.set.status().current_replicas(),
            None => 0,
        };
        if ordinal < spec.first_ordinal() + held_back { self.current } else { self.update }
    }

    /// Deletes a condemned pod, unless it is terminating already or must wait its turn.
    async fn remove(&self, ordinal: i64) -> Result<Next> {
        let pod = self.condemned[&ordinal];
        // An ordered set gives up an unhealthy pod only if it is the lowest such, as that one may never recover.
        let is_blocked =
            || !self.is_available(pod) && self.condemned.range(..ordinal).any(|(_, lower)| !self.is_healthy(lower));
        if !(pod.is_deleting() || self.is_ordered() && is_blocked()) {
            self.delete(pod).await?;
        }
        Ok(Next::Wait)
    }

    /// Deletes the highest pod that is out of date, if all above it are healthy. A later sync creates it anew.
    ///
    /// A parallel set too is updated one pod at a time, so that a bad template takes down no more than one.
    async fn replace_one(&self) -> Result<()> {
        let spec = self.set.spec();
        let lowest = spec.first_ordinal() + spec.partition().unwrap_or(0);
        // No update gets past an unready pod, whether or not it is shown.
        let lowest = self.view.last_unready.map_or(lowest, |unready| unready.max(lowest));
        for ordinal in self.view.shown(lowest..spec.ordinals().end).rev() {
            match self.replicas.get(&ordinal) {
                Some(pod) if revision_of(pod) != self.update.key.name && !pod.is_deleting() => {
                    self.replaced.set(Some(ordinal));
                    return self.delete(pod).await;
                }
                Some(pod) if self.is_healthy(pod) => {}
                _ => break,
            }
        }
        Ok(())
    }

    /// The counts are of the pods as the sync found them, but the one that it deleted to update is at no revision.
    pub(super) fn status(&self) -> Json {
        let pods = || self.replicas.iter().chain(&self.condemned);
        let count = |counts: &dyn Fn(&Pod) -> bool| -> i64 {
            pods().filter(|(_, pod)| counts(pod)).map(|(ordinal, _)| self.view.weight(*ordinal)).sum()
        };
        let count_at = |revision: &ControllerRevision| {
            let is_at = |pod: &Pod| !pod.is_deleting() && revision_of(pod) == revision.key.name;
            count(&is_at) - i64::from(self.replaced.get().is_some_and(|ordinal| is_at(self.replicas[&ordinal])))
        };
        // A pod stands for the hidden ones in their revision, but not in their health.
        let count_healthy = |counts: &dyn Fn(&Pod) -> bool| {
            pods().filter(|(_, pod)| counts(pod)).count() as i64 + self.view.hidden_available
        };
        let ready = count_healthy(&|pod| pod.status().phase() == "Running" && pod.is_ready());
        let spec = self.set.spec();
        let updated = count_at(self.update);
        // Once every pod is updated and ready, the update revision becomes the current one. Under `OnDelete` it never
        // does, as in Kubernetes.
        let is_complete = spec.update_strategy() == "RollingUpdate" && updated.min(ready) >= spec.replicas();
        let current = if is_complete { self.update } else { self.current };
        json! {
            "availableReplicas": count_healthy(&|pod| self.is_available(pod)),
            "conditions": &self.set.status().0["conditions"],
            "currentReplicas": count_at(current),
            "currentRevision": &current.key.name,
            "observedGeneration": self.set.generation,
            "readyReplicas": ready,
            "replicas": count(&|_| true),
            "updateRevision": &self.update.key.name,
            "updatedReplicas": updated,
        }
    }
}
