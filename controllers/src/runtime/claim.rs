//! How an owner takes and lets go of dependents, for every pair of kinds.

use towtank_model::api::Typed;
use towtank_model::{Kind, Object, OwnerReference, Reason, Result, Status, json};

use super::{Context, OwnerClient, Tolerate};
use crate::Bug;

/// What an owner does about one candidate, as Kubernetes' `ControllerRefManager` decides it.
enum Decision {
    Keep,
    Adopt,
    Release,
    Ignore,
}

/// Whether the reference is to this very owner. A namesake is not it (kubernetes#41984).
pub(super) fn refers_to(cx: &Context, reference: &OwnerReference, owner: &Object) -> bool {
    if owner.kind == Kind::REPLICA_SET && cx.has(Bug::ReplicaSetMatchOwnerByName) {
        return reference.kind == owner.kind.name && reference.name == owner.key.name;
    }
    reference.uid == owner.uid
}

impl OwnerClient<'_> {
    fn decide(&self, candidate: &Object, matches: bool) -> Decision {
        match candidate.controller() {
            Some(reference) if !refers_to(self.cx(), reference, self.owner) => Decision::Ignore,
            Some(_) if matches => Decision::Keep,
            // An owner that is being deleted neither adopts nor releases, since the garbage collector is at its
            // dependents.
            _ if self.owner.is_deleting() => Decision::Ignore,
            Some(_) => Decision::Release,
            None if matches && !candidate.is_deleting() => Decision::Adopt,
            None => Decision::Ignore,
        }
    }

    /// Adopts the orphans that match, releases the dependents that no longer do, and returns what the owner then has.
    ///
    /// After a failure the owner's view is incomplete, so the caller must not act on it.
    pub(crate) async fn claim<K: Typed>(&self, candidates: Vec<K>, matches: impl Fn(&K) -> bool) -> Result<Vec<K>> {
        let mut claimed = Vec::with_capacity(candidates.len());
        let finalizers = self.finalizer.map(|it| [it]);
        // One fresh read serves all the adoptions of a sync, and a sync with none needs none.
        let mut is_owner_confirmed = self.cx().has(Bug::AdoptWithoutDeletionRecheck);
        for candidate in candidates {
            match self.decide(&candidate, matches(&candidate)) {
                Decision::Keep => claimed.push(candidate),
                Decision::Adopt => {
                    if !is_owner_confirmed {
                        self.confirm_alive().await?;
                        is_owner_confirmed = true;
                    }
                    let reference = self.owner.controller_reference();
                    let changes = json! { "finalizers": finalizers, "ownerReferences": [&reference] };
                    let adopted = self.patch_metadata(&candidate, changes).await;
                    claimed.extend(adopted.tolerate(Reason::NotFound)?.map(K::from));
                }
                Decision::Release => {
                    let reference = json! { "$patch": "delete", "uid": &self.owner.uid };
                    let changes =
                        json! { "$deleteFromPrimitiveList/finalizers": finalizers, "ownerReferences": [reference] };
                    // Invalid means another UID: the dependent has gone and a namesake has come.
                    self.patch_metadata(&candidate, changes)
                        .await
                        .tolerate(Reason::NotFound)
                        .tolerate(Reason::Invalid)?;
                }
                Decision::Ignore => {}
            }
        }
        Ok(claimed)
    }

    /// A stale cache may show an owner as alive while the garbage collector orphans its dependents. Adopting them
    /// back would have them deleted along with it (kubernetes#42639).
    async fn confirm_alive(&self) -> Result<()> {
        let owner = self.owner;
        let live = self.get_any(owner.kind, &owner.key).await?;
        if !refers_to(self.cx(), &live.controller_reference(), owner) || live.is_deleting() {
            return Err(Status::new(Reason::Conflict, format!("{owner} has been deleted, and cannot adopt")));
        }
        Ok(())
    }
}
