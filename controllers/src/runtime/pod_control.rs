//! Creating and deleting pods whose names the server chooses, so that only a count keeps from doing it twice.

use std::cell::Cell;

use towtank_model::api::Pod;
use towtank_model::{Key, Kind, Object, Reason, Result};

use super::expectations::Expectations;
use super::{Context, Delta, OwnerClient, Owners, Workload, all, slow_start};
use crate::Bug;

pub(crate) struct PodControl {
    cx: Context,
    expectations: Expectations,
}

impl PodControl {
    pub(crate) fn new(cx: &Context) -> PodControl {
        PodControl { cx: cx.clone(), expectations: Expectations::default() }
    }

    /// Whether the cache shows every pod that was created or deleted for this owner.
    pub(crate) fn is_cache_current(&self, owner: &Object) -> bool {
        // A namesake must not inherit a debt that its predecessor's pods can no longer pay (kubernetes#69376).
        let inherits = owner.kind == Kind::REPLICA_SET && self.cx.has(Bug::ReplicaSetKeepExpectationsOnRecreate);
        self.expectations.creditor(&owner.key, self.cx.now()).is_none_or(|uid| uid != owner.uid && !inherits)
    }

    pub(crate) fn forget(&self, owner: &Key) {
        self.expectations.forget(owner);
    }

    pub(crate) fn pod_changed<W: Workload>(&self, owners: &Owners<W>, delta: &Delta<Pod>) {
        let pod = delta.object();
        let is_leaving = pod.is_deleting() || matches!(delta, Delta::Deleted(_));
        if let Some(owner) =
            (is_leaving || matches!(delta, Delta::Added(_))).then(|| owners.controller_of(pod)).flatten()
        {
            if is_leaving {
                self.expectations.settle_deletion(&owner.key, &pod.key.name);
            } else {
                self.expectations.settle_creations(&owner.key, 1);
            }
        }
        owners.wake(delta);
    }

    /// Creates some pods and deletes others, and expects to see each of those changes.
    pub(crate) async fn change(&self, client: &OwnerClient<'_>, new: Vec<Object>, doomed: &[&Pod]) -> Result<()> {
        let owner = &client.owner.key;
        let wanted = new.len();
        let made = Cell::new(0);
        let names = doomed.iter().map(|pod| pod.key.name.clone()).collect();
        self.expectations.expect(client.owner, wanted, names, self.cx.now());
        let created = slow_start(new, async |pod| create(client, pod).await.map(|()| made.update(|n| n + 1))).await;
        // No event will come for the pods that were refused or never tried.
        self.expectations.settle_creations(owner, wanted - made.get());
        let deleted = all(doomed, async |pod| self.delete(client, pod).await).await;
        created.or_else(super::unless_terminating).and(deleted)
    }

    /// Alone, this is not expected to be seen.
    pub(crate) async fn delete(&self, client: &OwnerClient<'_>, pod: &Pod) -> Result<()> {
        let Err(status) = client.delete(pod).await else {
            client.note("SuccessfulDelete", format!("Deleted pod: {}", pod.key.name));
            return Ok(());
        };
        self.expectations.settle_deletion(&client.owner.key, &pod.key.name);
        if status.is(Reason::NotFound) {
            return Ok(());
        }
        client.warn("FailedDelete", format!("Error deleting: {}", status.message));
        Err(status)
    }
}

async fn create(client: &OwnerClient<'_>, pod: Object) -> Result<()> {
    let created = client.create(pod).await;
    match &created {
        Ok(pod) => client.note("SuccessfulCreate", format!("Created pod: {}", pod.key.name)),
        Err(status) if status.has_cause("NamespaceTerminating") => {}
        Err(status) => client.warn("FailedCreate", format!("Error creating: {}", status.message)),
    }
    created.map(drop)
}
