//! The sets as a history: making the newest, going back to an older one, and forgetting the oldest.

use towtank_model::api::{ReplicaSet, TEMPLATE_HASH, condition};
use towtank_model::{Json, Kind, Meta, Object, Reason, Result, format_str, json};

use super::Rollout;
use super::annotations::{self, REVISION, ROLLBACK_TO, revision};
use super::status::PROGRESSING;
use crate::Bug;
use crate::runtime::{Tolerate, history};

const LONGEST_NAME: usize = 253;

impl Rollout<'_> {
    /// One more than the highest of the old sets.
    fn next_revision(&self) -> i64 {
        self.old().into_iter().map(|old| revision(&self.sets[old])).max().unwrap_or(0).saturating_add(1)
    }

    /// Gives the set that has the Deployment's template the highest revision, and the Deployment's annotations.
    pub(super) async fn renumber_new_set(&mut self) -> Result<()> {
        let Some(index) = self.new else { return Ok(()) };
        let set = &self.sets[index];
        let mut notes = set.annotations.clone();
        annotations::share(&self.deployment.annotations, &mut notes);
        if revision(set) < self.next_revision() {
            annotations::promote(&mut notes, self.next_revision());
        }
        let min_ready_seconds = Json::unless_zero(self.deployment.spec().min_ready_seconds());
        if notes != set.annotations || min_ready_seconds != set.body["spec"]["minReadySeconds"] {
            let mut changed = Object::clone(set);
            changed.annotations = notes;
            changed.body["spec"].set("minReadySeconds", min_ready_seconds);
            self.sets[index] = self.client.update(changed).await?.into();
        }
        let mut status = self.deployment.status().0.clone();
        // The set was adopted, or the sync that created it did not get as far as the status.
        if condition(&status, PROGRESSING).is_none() {
            let message = format!("Found new replica set {:?}", self.sets[index].key.name);
            self.set_progress(&mut status, "True", "FoundNewReplicaSet", message);
        }
        self.write_status(status).await
    }

    /// The index of the set that has the Deployment's template, which is created if there is none.
    pub(super) async fn ensure_new_set(&mut self) -> Result<usize> {
        if let Some(index) = self.new {
            return Ok(index);
        }
        let set = self.draft_new_set();
        let key = set.key.clone();
        let mut status = self.deployment.status().0.clone();
        let created: ReplicaSet = match self.client.create(set).await {
            Ok(created) => created.into(),
            Err(failure) if failure.has_cause("NamespaceTerminating") => return Err(failure),
            Err(failure) if failure.is(Reason::AlreadyExists) => {
                return self.note_collision(self.controller.sets.get(&key)).await.and(Err(failure));
            }
            Err(failure) => {
                let message = format!("Failed to create new replica set {:?}: {}", key.name, failure.message);
                self.client.warn("ReplicaSetCreateError", &message);
                self.set_progress(&mut status, "False", "ReplicaSetCreateError", message);
                return self.write_status(status).await.and(Err(failure));
            }
        };
        self.note_scaling(&created, 0);
        self.set_progress(
            &mut status,
            "True",
            "NewReplicaSetCreated",
            format!("Created new replica set {:?}", key.name),
        );
        let index = *self.new.insert(self.sets.len());
        self.sets.push(created);
        self.write_status(status).await.map(|()| index)
    }

    /// The set for the Deployment's template. Its name follows from the template, so a sync on a stale cache cannot
    /// create a second one.
    fn draft_new_set(&self) -> Object {
        let deployment = &self.deployment;
        let spec = self.deployment.spec();
        let hash = history::hash(spec.template().0, deployment.status().collision_count());
        let mut template = spec.template().0.clone();
        let mut selector = spec.0["selector"].clone();
        // The label keeps the sets of one Deployment from selecting each other's pods.
        template["metadata"]["labels"].set(TEMPLATE_HASH, &hash);
        selector["matchLabels"].set(TEMPLATE_HASH, &hash);
        let prefix = &deployment.key.name[..deployment.key.name.floor_char_boundary(LONGEST_NAME - 1 - hash.len())];
        let mut meta = Meta {
            labels: template["metadata"]["labels"].map().clone(),
            owner_references: [deployment.controller_reference()].into(),
            ..Meta::named(deployment.key.sibling(format_str!("{prefix}-{hash}")))
        };
        annotations::share(&deployment.annotations, &mut meta.annotations);
        annotations::promote(&mut meta.annotations, self.next_revision());
        annotations::note_scale(&mut meta, spec);
        let spec = json! {
            "minReadySeconds": &spec.0["minReadySeconds"],
            "replicas": self.grown(0),
            "selector": selector,
            "template": template,
        };
        Object::new(Kind::REPLICA_SET, meta, json! { "spec": spec })
    }

    /// The count feeds the hash, so that the next sync tries another name (kubernetes#29735).
    async fn note_collision(&mut self, namesake: Option<ReplicaSet>) -> Result<()> {
        let status = self.deployment.status();
        let template = self.deployment.spec().template();
        // One that the cache lacks is most likely the very set, made by an earlier sync.
        let is_other = namesake.is_some_and(|set| {
            !(set.is_controlled_by(&self.deployment) && set.spec().template().equals_but_for_hash(template))
        });
        if !is_other || self.controller.cx.has(Bug::DeploymentNoHashCollisionCount) {
            return Ok(());
        }
        self.write_status(status.0.clone().with("collisionCount", status.collision_count() + 1)).await
    }

    /// Deletes those of the oldest sets that are beyond the limit and known to be empty.
    pub(super) async fn truncate_history(&self) -> Result<()> {
        let mut old: Vec<_> =
            self.old().into_iter().map(|old| &self.sets[old]).filter(|it| !it.is_deleting()).collect();
        old.sort_by_key(|set| revision(set));
        old.truncate(old.len().saturating_sub(self.deployment.spec().revision_history_limit() as usize));
        for set in old {
            let status = set.status();
            // A status from before the last change to the spec may not count all of its pods.
            if set.spec().replicas() == 0 && status.replicas() == 0 && status.observed_generation() >= set.generation {
                self.client.delete(set).await.tolerate(Reason::NotFound)?;
            }
        }
        Ok(())
    }

    /// Does what the annotation of old clients asks: takes over the template of a revision, or with 0 of the last.
    pub(super) async fn roll_back(&mut self, wanted: i64) -> Result<()> {
        self.ensure_new_set().await?;
        let last = self.old().into_iter().map(|old| revision(&self.sets[old])).max();
        let number = if wanted == 0 { last } else { Some(wanted) };
        let name = &self.deployment.key.name;
        let mut changed = Object::clone(&self.deployment);
        changed.annotations.remove(ROLLBACK_TO);
        match self.sets.iter().find(|set| Some(revision(set)) == number) {
            None if wanted == 0 => {
                self.client.warn("DeploymentRollbackRevisionNotFound", "Unable to find last revision.")
            }
            None => {
                self.client.warn("DeploymentRollbackRevisionNotFound", "Unable to find the revision to rollback to.")
            }
            Some(set) if set.spec().template().equals_but_for_hash(self.deployment.spec().template()) => {
                let message =
                    format!("The rollback revision contains the same template as current deployment {name:?}");
                self.client.warn("DeploymentRollbackTemplateUnchanged", message);
            }
            Some(set) => {
                let mut template = set.spec().template().0.clone();
                template["metadata"]["labels"].set(TEMPLATE_HASH, Json::Null);
                changed.body["spec"].set("template", template);
                changed.annotations.retain(|key, _| !annotations::is_shared(key));
                annotations::share(&set.annotations, &mut changed.annotations);
                self.client.update(changed).await?;
                let message = format!("Rolled back deployment {name:?} to revision {}", revision(set));
                self.client.note("DeploymentRollback", message);
                return Ok(());
            }
        }
        self.client.update(changed).await.map(drop)
    }

    /// Writes the status and, along with it, the revision of the new set. Unless neither has changed.
    pub(super) async fn write_status(&mut self, status: Json) -> Result<()> {
        let mut changed = self.deployment.with_new_status(status);
        let revision = self.new_set().and_then(|set| set.annotations.get(REVISION));
        if let Some(revision) = revision.filter(|it| Some(*it) != self.deployment.annotations.get(REVISION)) {
            changed.get_or_insert_with(|| Object::clone(&self.deployment)).annotations.insert(REVISION, revision);
        }
        if let Some(changed) = changed {
            self.deployment = self.client.update_status(changed).await?.into();
        }
        Ok(())
    }
}
