//! Lets a deleted claim or volume go once nothing uses it. The API server gives each the finalizer that holds it.

use std::rc::Rc;

use towtank_apiserver::api::{PersistentVolume, PersistentVolumeClaim, Pod};
use towtank_apiserver::{Key, Kind, Object, Query, Reason, Result, Str, format_str};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

const CLAIM_FINALIZER: &str = "kubernetes.io/pvc-protection";
const VOLUME_FINALIZER: &str = "kubernetes.io/pv-protection";

struct Protection {
    cx: Context,
    claims: Cache<PersistentVolumeClaim>,
    volumes: Cache<PersistentVolume>,
    pods: Cache<Pod>,
    /// A key with a namespace is a claim's, and one without is a volume's.
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let (claims, volumes, pods) = (setup.cache(), setup.cache(), setup.cache());
    let this = Rc::new(Protection { cx: setup.context(), claims, volumes, pods, queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<PersistentVolumeClaim>| this.consider(delta.object()));
    setup.on(&this, |this, delta: Delta<PersistentVolume>| this.consider(delta.object()));
    setup.on(&this, |this, delta: Delta<Pod>| {
        // After a gap in a watch, a pod that was replaced by a namesake looks like one that changed.
        let gone = match &delta {
            Delta::Deleted(pod) => pod,
            Delta::Updated { old, new } if old.uid != new.uid || is_shut_down(new) => old,
            _ => return,
        };
        let claims = claims_of(gone).filter_map(|(name, _)| this.claims.get(&gone.key.sibling(name)));
        claims.for_each(|claim| this.consider(&claim));
    });
    setup.run(&this, &this.queue, 1, Protection::sync);
}

/// The name of each claim that a pod mounts, and whether it is one that was made for this pod alone.
fn claims_of(pod: &Pod) -> impl Iterator<Item = (Str, bool)> {
    pod.spec().volumes().filter_map(|volume| match volume.claim_name() {
        Some(name) => Some((name.into(), false)),
        None => volume.0["ephemeral"].is_set().then(|| (format_str!("{}-{}", pod.key.name, volume.name()), true)),
    })
}

fn is_shut_down(pod: &Pod) -> bool {
    pod.deletion_grace_period_seconds == Some(0)
}

/// A pod without a node does not count: no kubelet will start it with a claim that is being deleted.
fn uses(pod: &Pod, claim: &Object) -> bool {
    let counts = |is_own: bool| !is_own || (claim.is_controlled_by(pod) && !is_shut_down(pod));
    !pod.spec().node_name().is_empty() && claims_of(pod).any(|(name, is_own)| name == claim.key.name && counts(is_own))
}

impl Protection {
    fn consider(&self, object: &Object) {
        if object.is_deleting() {
            self.queue.add(&object.key);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        if let Some(volume) = self.volumes.get(key).filter(|it| is_held(it, VOLUME_FINALIZER))
            && volume.body["status"]["phase"].str() != "Bound"
        {
            self.cx.client().remove_finalizer(&volume, VOLUME_FINALIZER).await.tolerate(Reason::NotFound)?;
        }
        if let Some(claim) = self.claims.get(key).filter(|it| is_held(it, CLAIM_FINALIZER))
            && !self.is_in_use(&claim).await?
        {
            self.cx.client().remove_finalizer(&claim, CLAIM_FINALIZER).await.tolerate(Reason::NotFound)?;
        }
        Ok(())
    }

    async fn is_in_use(&self, claim: &Object) -> Result<bool> {
        if self.pods.in_namespace(&claim.key.namespace).iter().any(|pod| uses(pod, claim)) {
            return Ok(true);
        }
        // The cache may not yet have a pod that was bound a moment ago.
        let live = self.cx.client().list(Kind::POD, &claim.key.namespace, Query::default()).await?;
        Ok(live.items.into_iter().any(|pod| uses(&pod.into(), claim)))
    }
}

fn is_held(object: &Object, finalizer: &str) -> bool {
    object.is_deleting() && object.has_finalizer(finalizer)
}
