//! Creating and deleting pods whose names the server chooses, so that only a count keeps from doing it twice.

use std::cell::Cell;

use futures_util::{FutureExt, TryFutureExt};
use towtank_model::api::Pod;
use towtank_model::{Key, Kind, Object, Reason, Result, Str};

use super::expectations::Expectations;
use super::{Context, Delta, OwnerClient, Owners, Workload, all, slow_start};
use crate::Bug;

/// One controller's creates and deletes of pods, with the expectations that go with them.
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
        // A namesake must not wait for events that its predecessor's pods can no longer bring (kubernetes#69376).
        let inherits = owner.kind == Kind::REPLICA_SET && self.cx.has(Bug::ReplicaSetKeepExpectationsOnRecreate);
        self.expectations.unsatisfied(&owner.key, self.cx.now()).is_none_or(|uid| uid != owner.uid && !inherits)
    }

    /// For an owner that is gone.
    pub(crate) fn forget(&self, owner: &Key) {
        self.expectations.forget(owner);
    }

    /// Counts a change to a pod towards what its controller expects, and queues the owners that it concerns.
    pub(crate) fn pod_changed<W: Workload>(&self, owners: &Owners<W>, delta: &Delta<Pod>) {
        if owners.cache.is_empty() {
            return;
        }
        let pod = delta.object();
        // A pod counts as deleted once it starts to terminate, since from then on it is not among the active ones.
        let is_leaving = pod.is_deleting() || matches!(delta, Delta::Deleted(_));
        let is_new = matches!(delta, Delta::Added(_));
        if let Some(owner) = (is_leaving || is_new).then(|| owners.controller_of(pod)).flatten() {
            if is_leaving {
                self.expectations.observe_deletion(&owner.key, &pod.key.name);
            } else {
                self.expectations.observe_creations(&owner.key, 1);
            }
            // A new pod concerns no one else.
            if is_new {
                return owners.add_batched(&owner.key);
            }
        }
        owners.wake(delta);
    }

    /// Creates some pods and deletes others, and expects to see each of those changes.
    pub(crate) async fn change(
        &self,
        client: &OwnerClient<'_>,
        new: impl IntoIterator<Item = Object, IntoIter: ExactSizeIterator>,
        condemned: &[&Pod],
    ) -> Result<()> {
        let owner = &client.owner.key;
        let new = new.into_iter();
        let wanted = new.len();
        let made = Cell::new(0);
        let names = condemned.iter().map(|pod| pod.key.name.clone()).collect();
        // This comes first because the event of a write may arrive before its reply.
        self.expectations.expect(client.owner, wanted, names, self.cx.now());
        let created = slow_start(new, |pod| create(client, pod).map_ok(|()| made.update(|n| n + 1))).await;
        // No event will come for the pods that were refused or never tried.
        self.expectations.observe_creations(owner, wanted - made.get());
        let deleted = all(condemned, async |pod| self.delete(client, pod).await).await;
        created.or_else(super::unless_terminating).and(deleted)
    }

    /// Deletes one pod, with an event. Called alone, it does not make the owner expect the deletion.
    pub(crate) async fn delete(&self, client: &OwnerClient<'_>, pod: &Pod) -> Result<()> {
        let Err(status) = client.delete(pod).await else {
            client.note("SuccessfulDelete", Str::concat(&["Deleted pod: ", &pod.key.name]));
            return Ok(());
        };
        self.expectations.observe_deletion(&client.owner.key, &pod.key.name);
        if status.is(Reason::NotFound) {
            return Ok(());
        }
        client.warn("FailedDelete", format!("Error deleting: {}", status.message));
        Err(status)
    }
}

/// An `async fn` would keep room for the pod while it waits, and be copied with that.
fn create(client: &OwnerClient<'_>, pod: Object) -> impl Future<Output = Result<()>> {
    client.create(pod).map(|created| {
        match &created {
            Ok(pod) => client.note("SuccessfulCreate", Str::concat(&["Created pod: ", &pod.key.name])),
            Err(status) if status.has_cause("NamespaceTerminating") => {}
            Err(status) => client.warn("FailedCreate", format!("Error creating: {}", status.message)),
        }
        created.map(drop)
    })
}
