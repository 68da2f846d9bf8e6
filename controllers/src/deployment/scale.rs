//! Resizing the sets, and sharing a change of `replicas` among them.

use std::cmp::Reverse;

use towtank_model::api::ReplicaSet;
use towtank_model::{Object, Result};

use super::Rollout;
use super::annotations::{DESIRED, MOST, note_scale, number};

impl Rollout<'_> {
    /// Returns whether the set had another size.
    pub(super) async fn resize(&mut self, index: usize, size: i64) -> Result<bool> {
        let differs = self.size(index) != size;
        if differs {
            self.write_size(index, size).await?;
        }
        Ok(differs)
    }

    /// Also notes on the set what the Deployment asks for, even if the size is the same.
    async fn write_size(&mut self, index: usize, size: i64) -> Result<()> {
        let before = self.size(index);
        let mut set = Object::clone(&self.sets[index]);
        set.body["spec"].set("replicas", size);
        note_scale(&mut set, self.deployment.spec());
        if set != *self.sets[index] {
            self.sets[index] = self.client.update(set).await?.into();
            self.note_scaling(&self.sets[index], before);
        }
        Ok(())
    }

    pub(super) fn note_scaling(&self, set: &ReplicaSet, from: i64) {
        let name = &set.key.name;
        let to = set.spec().replicas();
        if from != to {
            let way = if from < to { "up" } else { "down" };
            self.client.note("ScalingReplicaSet", format!("Scaled {way} replica set {name} from {from} to {to}"));
        }
    }

    /// Returns whether any of them had pods to ask for.
    pub(super) async fn empty_old_sets(&mut self) -> Result<bool> {
        let mut has_scaled = false;
        for old in self.old() {
            has_scaled |= self.resize(old, 0).await?;
        }
        Ok(has_scaled)
    }

    /// The sets that ask for any pods.
    fn active(&self) -> Vec<usize> {
        (0..self.sets.len()).filter(|index| self.size(*index) > 0).collect()
    }

    /// Whether some set was last sized for another number of replicas.
    pub(super) fn has_been_scaled(&self) -> bool {
        let wanted = self.deployment.spec().replicas();
        self.sets.iter().any(|set| set.spec().replicas() > 0 && number(set, DESIRED).is_some_and(|it| it != wanted))
    }

    /// Meets the Deployment's `replicas` without moving its rollout on.
    pub(super) async fn follow_scale(&mut self) -> Result<()> {
        let wanted = self.deployment.spec().replicas();
        let active = self.active();
        // A new set that has all the pods available leaves nothing to share with the old ones.
        let is_saturated = |set: &ReplicaSet| {
            [Some(set.spec().replicas()), Some(set.status().available_replicas()), number(set, DESIRED)]
                == [Some(wanted); 3]
        };
        if active.len() <= 1 {
            let Some(only) = active.first().copied().or(self.new).or(self.old().pop()) else { return Ok(()) };
            self.resize(only, wanted).await.map(drop)
        } else if self.new_set().is_some_and(is_saturated) {
            self.empty_old_sets().await.map(drop)
        } else if self.deployment.spec().is_rolling() {
            self.scale_in_proportion(active).await
        } else {
            Ok(())
        }
    }

    /// The largest set gets what rounding leaves. Of equals, the newer grows first and the older shrinks first.
    async fn scale_in_proportion(&mut self, mut active: Vec<usize>) -> Result<()> {
        let spec = self.deployment.spec();
        let allowed = if spec.replicas() > 0 { spec.most_pods() } else { 0 };
        let change = allowed - self.total_size();
        if change > 0 {
            active.reverse();
        }
        active.sort_by_key(|index| Reverse(self.size(*index)));
        // No set gets more than is left of the change, so that rounding cannot overshoot it.
        let mut left = change;
        let mut share_of = |index: usize| {
            let fair = self.fair_size(index, allowed) - self.size(index);
            let share = if left == 0 {
                0
            } else if change > 0 {
                fair.min(left)
            } else {
                fair.max(left)
            };
            left -= share;
            share
        };
        let mut sizes: Vec<i64> = active.iter().map(|index| self.size(*index) + share_of(*index)).collect();
        sizes[0] = (sizes[0] + left).max(0);
        for (index, size) in active.into_iter().zip(sizes) {
            self.write_size(index, size).await?;
        }
        Ok(())
    }

    /// The size at which a set has the part of `allowed` that it had of what was allowed before.
    fn fair_size(&self, index: usize, allowed: i64) -> i64 {
        let noted = number(&self.sets[index], MOST).filter(|most| *most > 0);
        match noted.unwrap_or(self.deployment.status().replicas()) {
            0 if allowed > 0 => self.size(index),
            before => (self.size(index) as f64 * allowed as f64 / before.max(1) as f64).round() as i64,
        }
    }
}
