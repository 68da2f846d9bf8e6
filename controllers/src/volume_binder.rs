//! Binds each claim to the smallest existing volume that meets it. It provisions none, and reclaims none.

use std::rc::Rc;

use towtank_apiserver::api::{PersistentVolume, PersistentVolumeClaim, VolumeSpec};
use towtank_apiserver::{Json, Key, Object, Result, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup};

const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";

struct Binder {
    cx: Context,
    claims: Cache<PersistentVolumeClaim>,
    volumes: Cache<PersistentVolume>,
    /// A key with a namespace is a claim's, and one without is a volume's.
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let (claims, volumes) = (setup.cache(), setup.cache());
    let this = Rc::new(Binder { cx: setup.context(), claims, volumes, queue: Queue::new(setup) });
    setup.on(&this, Binder::claim_changed);
    setup.on(&this, Binder::volume_changed);
    setup.run(&this, &this.queue, 1, Binder::sync);
}

fn claim_key(spec: VolumeSpec) -> Option<Key> {
    spec.claim().map(|claim| Key::new(claim["namespace"].to_str(), claim["name"].to_str()))
}

fn is_promised_to(volume: &PersistentVolume, claim: &Object) -> bool {
    claim_key(volume.spec()).as_ref() == Some(&claim.key)
        && volume.spec().claim_uid().is_none_or(|uid| uid == claim.uid)
}

fn meets(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    let (offer, demand) = (volume.spec(), claim.spec());
    !volume.is_deleting()
        && (offer.storage_class(), offer.volume_mode()) == (demand.storage_class(), demand.volume_mode())
        && offer.capacity().millis("storage") >= demand.requests().millis("storage")
        && demand.access_modes().iter().all(|mode| offer.access_modes().contains(mode))
        && demand.selector().is_none_or(|selector| selector.matches(&volume.labels))
}

impl Binder {
    fn claim_changed(&self, delta: Delta<PersistentVolumeClaim>) {
        let key = &delta.object().key;
        let promised = self.volumes.all().into_iter().filter(|volume| claim_key(volume.spec()).as_ref() == Some(key));
        promised.for_each(|volume| self.queue.add(&volume.key));
        self.queue.add(key);
    }

    fn volume_changed(&self, delta: Delta<PersistentVolume>) {
        self.queue.add(&delta.object().key);
        let waiting = self.claims.all().into_iter().filter(|claim| claim.body["status"]["phase"].str() != "Bound");
        waiting.for_each(|claim| self.queue.add(&claim.key));
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        if let Some(volume) = self.volumes.get(key) {
            return self.report_phase(&volume).await;
        }
        let Some(claim) = self.claims.get(key) else { return Ok(()) };
        let Some(volume) = self.volume_for(&claim) else { return Ok(()) };
        self.bind(&claim, volume).await
    }

    fn volume_for(&self, claim: &PersistentVolumeClaim) -> Option<PersistentVolume> {
        let (mut volumes, named) = (self.volumes.all(), claim.spec().volume_name());
        volumes.retain(|volume| named.is_empty() || volume.key.name == named);
        volumes.retain(|volume| {
            is_promised_to(volume, claim) || (volume.spec().claim().is_none() && meets(volume, claim))
        });
        volumes.into_iter().min_by_key(|volume| {
            let spec = volume.spec();
            (spec.claim().is_none(), spec.access_modes().len(), spec.capacity().millis("storage"))
        })
    }

    /// The volume is written first, and its version keeps two claims from both taking it.
    async fn bind(&self, claim: &PersistentVolumeClaim, volume: PersistentVolume) -> Result<()> {
        let client = self.cx.client();
        if volume.spec().claim_uid().is_none() {
            let mut taken = Object::clone(&volume);
            if volume.spec().claim().is_none() {
                taken.annotations.insert(BOUND_BY_CONTROLLER, "yes");
            }
            taken.body["spec"].set("claimRef", claim.reference());
            // Its event brings the claim round again.
            return client.update(taken).await.map(drop);
        }
        if !claim.annotations.contains_key(BIND_COMPLETED) {
            let mut bound = Object::clone(claim);
            if claim.spec().volume_name().is_empty() {
                bound.annotations.insert(BOUND_BY_CONTROLLER, "yes");
            }
            bound.annotations.insert(BIND_COMPLETED, "yes");
            bound.body["spec"].set("volumeName", &volume.key.name);
            return client.update(bound).await.map(drop);
        }
        if claim.body["status"]["phase"].str() == "Bound" {
            return Ok(());
        }
        let offer = volume.spec().0;
        let status = json! { "accessModes": &offer["accessModes"], "capacity": &offer["capacity"], "phase": "Bound" };
        self.write_status(claim, status).await
    }

    async fn report_phase(&self, volume: &PersistentVolume) -> Result<()> {
        let claim = claim_key(volume.spec()).and_then(|key| self.claims.get(&key));
        let phase = match (volume.spec().claim_uid(), claim) {
            (None, _) => "Available",
            (Some(uid), Some(claim)) if uid == claim.uid => "Bound",
            (Some(_), _) => "Released",
        };
        self.write_status(volume, volume.body["status"].clone().with("phase", phase)).await
    }

    async fn write_status(&self, object: &Object, status: Json) -> Result<()> {
        let Some(changed) = object.with_new_status(status) else { return Ok(()) };
        self.cx.client().update_status(changed).await.map(drop)
    }
}
