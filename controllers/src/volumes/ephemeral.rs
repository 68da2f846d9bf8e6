//! The ephemeral volume controller: creates the claim of each of a pod's ephemeral volumes.
//!
//! The pod owns the claim, so the garbage collector deletes the two together. A claim of that name that the pod does
//! not own is left alone, and the pod waits until it is gone.

use std::rc::Rc;

use towtank_model::api::{PersistentVolumeClaim, Pod};
use towtank_model::{Key, Kind, Meta, Object, Reason, Result, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

struct EphemeralVolumes {
    cx: Context,
    pods: Cache<Pod>,
    claims: Cache<PersistentVolumeClaim>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let pods = setup.cache();
    let claims = setup.cache();
    let this = Rc::new(EphemeralVolumes { cx: setup.context(), pods, claims, queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Pod>| match &delta {
        // A pod's volumes cannot change.
        Delta::Updated { old, new } if old.uid == new.uid => {}
        _ => this.consider(delta.object()),
    });
    setup.on(&this, |this, delta: Delta<PersistentVolumeClaim>| {
        if let Delta::Deleted(claim) | Delta::Updated { old: claim, .. } = delta {
            // The claim may be a stranger that was in the way, with no reference to the pod. So the pod is found by the
            // claim's name, which is the pod's, a hyphen and a volume's.
            let names = claim.key.name.match_indices('-').map(|(hyphen, _)| &claim.key.name[..hyphen]);
            names.filter_map(|name| this.pods.get(&claim.key.sibling(name))).for_each(|pod| this.consider(&pod));
        }
    });
    setup.run(&this, &this.queue, 5, EphemeralVolumes::sync);
}

impl EphemeralVolumes {
    fn consider(&self, pod: &Pod) {
        if pod.spec().volumes().any(|volume| volume.claim_template().is_some()) {
            self.queue.add(&pod.key);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(pod) = self.pods.get(key).filter(|pod| !pod.is_deleting()) else { return Ok(()) };
        for (key, volume) in pod.claims() {
            let Some(template) = volume.claim_template().filter(|_| self.claims.get(&key).is_none()) else { continue };
            let meta = Meta {
                labels: template["metadata"]["labels"].map().clone(),
                annotations: template["metadata"]["annotations"].map().clone(),
                owner_references: [pod.controller_reference()].into(),
                ..Meta::named(key)
            };
            let claim = Object::new(Kind::PERSISTENT_VOLUME_CLAIM, meta, json! { "spec": &template["spec"] });
            self.cx.client().create(claim).await.tolerate(Reason::AlreadyExists)?;
        }
        Ok(())
    }
}
