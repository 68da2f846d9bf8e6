//! The PersistentVolumeClaims of a set's pods, and who owns them under its retention policy.
//!
//! The controller never deletes a claim. It makes the claim a dependent of the pod or the set with which it should go,
//! and leaves the rest to the garbage collector.

use towtank_model::api::{PersistentVolumeClaim, Pod, StatefulSet};
use towtank_model::{Json, Key, Kind, Meta, Object, OwnerReference, Reason, Result, Status, json};

use super::identity::{claim_name, name_of};
use crate::runtime::{Cache, OwnerClient};

/// One set's claims, for the length of a sync.
pub(super) struct Claims<'a> {
    pub(super) client: &'a OwnerClient<'a>,
    pub(super) cache: &'a Cache<PersistentVolumeClaim>,
    pub(super) set: &'a StatefulSet,
}

impl Claims<'_> {
    /// The template and the key of each claim that this ordinal should have.
    fn of(&self, ordinal: i64) -> impl Iterator<Item = (&Json, Key)> {
        let templates = self.set.spec().volume_claim_templates().iter();
        templates.map(move |template| (template, self.set.key.sibling(claim_name(self.set, template, ordinal))))
    }

    fn cached(&self, ordinal: i64) -> impl Iterator<Item = PersistentVolumeClaim> {
        self.of(ordinal).filter_map(|(_, key)| self.cache.get(&key))
    }

    /// Whether [`Claims::create_missing`] would do nothing and succeed.
    pub(super) fn are_usable(&self, ordinal: i64) -> bool {
        self.of(ordinal).all(|(_, key)| self.cache.get(&key).is_some_and(|claim| !claim.is_deleting()))
    }

    /// Creates the claims that the cache lacks. Fails on one that is going, since a pod must not start on it.
    pub(super) async fn create_missing(&self, ordinal: i64) -> Result<()> {
        for (template, key) in self.of(ordinal) {
            match self.cache.get(&key) {
                Some(claim) if claim.is_deleting() => {
                    return Err(Status::new(Reason::Conflict, format!("pvc {key} is being deleted")));
                }
                Some(_) => {}
                None => self.create(self.new_claim(template, key), ordinal).await?,
            }
        }
        Ok(())
    }

    async fn create(&self, claim: Object, ordinal: i64) -> Result<()> {
        let name = claim.key.name.clone();
        let set = &self.set.key.name;
        let created = self.client.create(claim).await;
        let pod = format!("Pod {set}-{ordinal} in StatefulSet {set}");
        match &created {
            Ok(_) => self.client.note("SuccessfulCreate", format!("create Claim {name} {pod} success")),
            Err(status) if status.is(Reason::AlreadyExists) => {}
            Err(status) => {
                self.client
                    .warn("FailedCreate", format!("create Claim {name} for {pod} failed error: {}", status.message));
            }
        }
        created.map(drop)
    }

    fn new_claim(&self, template: &Json, key: Key) -> Object {
        let metadata = &template["metadata"];
        let mut meta = Meta {
            labels: metadata["labels"].map().clone(),
            annotations: metadata["annotations"].map().clone(),
            finalizers: metadata["finalizers"].items().iter().map(Json::to_str).collect(),
            ..Meta::named(key)
        };
        // With these labels, the selector's `matchLabels` find the set's claims as well as its pods.
        meta.labels.overlay(self.set.spec().0["selector"]["matchLabels"].map());
        Object::new(Kind::PERSISTENT_VOLUME_CLAIM, meta, json! { "spec": &template["spec"] })
    }

    /// Whether a claim still belongs to an earlier pod of this ordinal, so that the garbage collector is about to
    /// take it from under a new one.
    pub(super) fn has_stale_owner(&self, ordinal: i64) -> bool {
        let pod_name = name_of(&self.set.key.name, ordinal);
        let is_of_pod = |owner: &OwnerReference| owner.kind == Kind::POD.name && owner.name == pod_name;
        self.set.spec().when_scaled() == "Delete"
            && self.cached(ordinal).any(|it| it.owner_references.iter().any(is_of_pod))
    }

    /// Gives this pod's claims the owner that the retention policy calls for.
    ///
    /// A claim that the cache lacks is passed over, so it has no owner until a later sync. Kubernetes has the same gap
    /// (kubernetes#142130).
    pub(super) async fn apply_retention(&self, pod: &Pod, ordinal: i64) -> Result<()> {
        for claim in self.with_new_owners(pod, ordinal) {
            self.client.update(claim).await?;
        }
        Ok(())
    }

    /// The claims that must change to be dependents of whatever they should be deleted with: the pod, the set, or
    /// nothing.
    pub(super) fn with_new_owners(&self, pod: &Pod, ordinal: i64) -> Vec<Object> {
        let set: &Object = self.set;
        let spec = self.set.spec();
        let refers_to =
            |owner: &OwnerReference, object: &Object| owner.kind == object.kind.name && owner.name == object.key.name;
        let ours = |owner: &OwnerReference| [set, pod].into_iter().find(|object| refers_to(owner, object));
        let reowned = |claim: PersistentVolumeClaim| {
            // A reference to a predecessor is the garbage collector's to resolve.
            if claim.owner_references.iter().any(|owner| ours(owner).is_some_and(|object| object.uid != owner.uid)) {
                return None;
            }
            let wanted = match claim.controller() {
                // Something else controls the claim, and decides when it goes.
                Some(other) if ours(other).is_none() => None,
                // Only a condemned pod owns its claims. Any other pod will come back, and must find its data.
                _ if spec.when_scaled() == "Delete" && !spec.ordinals().contains(&ordinal) => {
                    Some(pod.controller_reference())
                }
                _ => (spec.when_deleted() == "Delete").then(|| set.controller_reference()),
            };
            claim.owner_references.iter().filter(|owner| ours(owner).is_some()).ne(&wanted).then(|| {
                let mut changed = Object::clone(&claim);
                let others = claim.owner_references.iter().filter(|owner| ours(owner).is_none()).cloned();
                changed.owner_references = others.chain(wanted).collect();
                changed
            })
        };
        self.cached(ordinal).filter_map(reowned).collect()
    }
}
