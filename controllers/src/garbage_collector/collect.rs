//! The collector's workers, which check against the server what the graph suggests, and then delete or orphan.

use std::sync::Arc;

use towtank_model::{DeleteOptions, Object, OwnerReference, Propagation, Reason, Result, Status};

use super::graph::{Identity, Unresolvable};
use super::{Collector, waits_for_dependents};
use crate::runtime::{Tolerate, all};

/// What the server says of one owner of an object.
#[derive(Clone, Copy, PartialEq)]
enum OwnerState {
    Alive,
    Gone,
    /// Deleted in the foreground.
    Waiting,
}

impl Collector {
    /// The object as the server has it now, unless it is gone or a namesake has taken its place.
    async fn live(&self, identity: &Identity) -> Result<Option<Arc<Object>>> {
        let found = self.cx.client().get_any(identity.kind, &identity.key).await.tolerate(Reason::NotFound)?;
        Ok(found.filter(|object| object.uid == identity.uid))
    }

    fn dependents(&self, owner: &Identity) -> Vec<Arc<Object>> {
        self.graph.borrow().dependents(&owner.uid).cloned().collect()
    }

    /// Deletes an object that has no owner left, or lets go of one that has waited for its dependents.
    pub(super) async fn examine(&self, identity: &Identity) -> Result<()> {
        let seen = self.graph.borrow().get(identity).cloned();
        // Nothing is to be done for an object that is going anyway, or for an unseen one that nothing refers to.
        let is_needless = match &seen {
            Some(seen) => seen.is_deleting() && !waits_for_dependents(seen),
            None => self.graph.borrow().dependents(&identity.uid).next().is_none(),
        };
        if is_needless {
            return Ok(());
        }
        let Some(live) = self.live(identity).await? else {
            self.vanished(identity);
            return Ok(());
        };
        match seen {
            Some(seen) if waits_for_dependents(&seen) => self.finish_foreground(identity, &live).await,
            Some(_) => self.collect_if_ownerless(identity, &live).await,
            // If it were now deleted within a gap in the watch, no event would ever say so.
            None => Err(Status::new(Reason::NotFound, format!("{live} has not been seen yet"))),
        }
    }

    /// Removes the finalizer once no dependent blocks the deletion, and until then sees that those are deleted.
    async fn finish_foreground(&self, identity: &Identity, live: &Object) -> Result<()> {
        let blocks = |owner: &OwnerReference| owner.uid == identity.uid && owner.blocks_owner_deletion();
        let mut blocking = self.dependents(identity);
        blocking.retain(|dependent| dependent.owner_references.iter().any(blocks));
        if blocking.is_empty() {
            self.cx
                .client()
                .remove_finalizer(live, Propagation::Foreground.finalizer())
                .await
                .tolerate(Reason::NotFound)?;
        }
        for dependent in blocking.iter().filter(|dependent| !dependent.is_deleting()) {
            self.attempt_to_delete.add(&Identity::of(dependent));
        }
        Ok(())
    }

    /// Deletes the object if all its owners are gone or waiting, and otherwise drops its references to those that are.
    async fn collect_if_ownerless(&self, identity: &Identity, live: &Arc<Object>) -> Result<()> {
        let client = self.cx.client();
        let mut lost = Vec::new();
        let mut is_awaited = false;
        for owner in live.owner_references.iter() {
            let state = self.state_of(live, owner).await?;
            is_awaited |= state == OwnerState::Waiting;
            lost.extend((state != OwnerState::Alive).then_some(owner.uid.as_str()));
        }
        if lost.is_empty() {
            return Ok(());
        }
        // One live owner keeps the object, and then it must not keep the others waiting.
        if lost.len() < live.owner_references.len() {
            return client.remove_owners(live, &lost).await.map(drop);
        }
        let dependents = self.dependents(identity);
        let mut live = live.clone();
        // An owner that waits must wait for this object's dependents too.
        let propagation = if is_awaited && !dependents.is_empty() {
            // A dependent that waits too may be this object's own owner, and the two would wait for ever.
            if dependents.iter().any(|dependent| waits_for_dependents(dependent)) {
                let unblock =
                    |owner: &OwnerReference| OwnerReference { block_owner_deletion: Some(false), ..owner.clone() };
                live = client.set_owners(&live, &live.owner_references.iter().map(unblock).collect::<Vec<_>>()).await?;
            }
            Propagation::Foreground
        } else {
            Propagation::held_by(&live).unwrap_or(Propagation::Background)
        };
        // The version keeps an object that has gained an owner since it was read.
        let uid = Some(live.uid.clone());
        let resource_version = Some(live.resource_version);
        let options =
            DeleteOptions { uid, resource_version, propagation: Some(propagation), ..DeleteOptions::default() };
        client.delete_with(&live, options).await.tolerate(Reason::NotFound).map(drop)
    }

    async fn state_of(&self, dependent: &Object, owner: &OwnerReference) -> Result<OwnerState> {
        let identity = match Identity::of_owner(dependent, owner, &self.cx.host.registry()) {
            Ok(identity) => identity,
            // Such a reference is invalid, and Kubernetes never deletes an object on the strength of one.
            Err(Unresolvable::NoNamespace) => return Ok(OwnerState::Alive),
            Err(Unresolvable::UnknownKind) => {
                return Err(Status::new(Reason::NotFound, format!("the kind {} is not served", owner.kind)));
            }
        };
        if self.graph.borrow().is_absent(&identity) {
            return Ok(OwnerState::Gone);
        }
        Ok(match self.live(&identity).await? {
            Some(owner) if waits_for_dependents(&owner) => OwnerState::Waiting,
            Some(_) => OwnerState::Alive,
            None => {
                self.graph.borrow_mut().mark_absent(&identity);
                OwnerState::Gone
            }
        })
    }

    /// Only the dependents in the graph are released; one that the watch has yet to show is collected later.
    pub(super) async fn orphan_dependents(&self, owner: &Identity) -> Result<()> {
        let client = self.cx.client();
        let release = async |it: Arc<Object>| client.remove_owners(&it, &[&owner.uid]).await.tolerate(Reason::NotFound);
        all(self.dependents(owner), release).await?;
        match self.live(owner).await? {
            Some(live) => client.remove_finalizer(&live, Propagation::Orphan.finalizer()).await.map(drop),
            None => Ok(()),
        }
    }
}
