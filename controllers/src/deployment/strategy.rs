//! One sync's worth of progress from the old sets to the new one.

use towtank_model::Result;
use towtank_model::api::ReplicaSet;

use super::Rollout;

impl Rollout<'_> {
    /// The size that the new set may take, from this one, within the surge.
    pub(super) fn grown(&self, size: i64) -> i64 {
        let spec = self.deployment.spec();
        let room = (spec.most_pods() - self.total_size()).max(0);
        if spec.is_rolling() { spec.replicas().min(size + room) } else { spec.replicas() }
    }

    /// `RollingUpdate`: grows the new set as far as the surge allows, or else shrinks the old ones as far as
    /// availability does.
    pub(super) async fn roll(&mut self) -> Result<()> {
        let new = self.ensure_new_set().await?;
        if self.resize(new, self.grown(self.size(new))).await? {
            return Ok(());
        }
        // The new set's unavailable pods use up the allowance, or a broken template would empty the old sets.
        let fewest = self.deployment.spec().fewest_available();
        let mut allowance = self.total_size() - fewest - self.unavailable(new);
        if allowance <= 0 {
            return Ok(());
        }
        let old: Vec<_> = self.old().into_iter().filter(|old| self.size(*old) > 0).collect();
        // Unhealthy pods go first, since they cost no availability and would otherwise block the rollout.
        for &old in &old {
            if allowance > 0 && self.unavailable(old) < 0 {
                // Its status still counts pods that it has been told to delete.
                return Ok(());
            }
            allowance -= self.shrink(old, allowance.min(self.unavailable(old))).await?;
        }
        // Then healthy pods go, as long as enough stay available.
        let mut spare = self.total(|set| set.status().available_replicas()) - fewest;
        for old in old {
            spare -= self.shrink(old, spare).await?;
        }
        Ok(())
    }

    /// How many of the pods that a set asks for are not available. It is negative while a set is shrinking.
    fn unavailable(&self, index: usize) -> i64 {
        self.size(index) - self.sets[index].status().available_replicas()
    }

    /// Takes up to so many pods from a set, and returns how many.
    async fn shrink(&mut self, index: usize, at_most: i64) -> Result<i64> {
        let count = at_most.clamp(0, self.size(index));
        self.resize(index, self.size(index) - count).await.map(|_| count)
    }

    /// `Recreate`: empties the old sets, and starts the new one only once none of their pods can be running.
    pub(super) async fn recreate(&mut self) -> Result<()> {
        if self.empty_old_sets().await? || self.old().into_iter().any(|old| self.may_run_pods(&self.sets[old])) {
            return Ok(());
        }
        let new = self.ensure_new_set().await?;
        self.resize(new, self.deployment.spec().replicas()).await.map(drop)
    }

    /// The status leaves out terminating pods, so the pods are looked at too.
    fn may_run_pods(&self, set: &ReplicaSet) -> bool {
        let pods = self.controller.pods.controlled_by(&set.key.namespace, &set.uid);
        set.status().replicas() > 0 || pods.iter().any(|pod| !pod.status().is_terminal())
    }
}
