//! The PersistentVolume controller: binds each claim to the smallest volume that meets it, or asks its class's
//! provisioner for one.
//!
//! No volume is bound to two claims. The sync of a claim finds its volume and makes whichever writes of the binding are
//! still missing. The sync of a volume is in [`release`](super::release).

use std::cell::RefCell;
use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use towtank_model::api::{PersistentVolume, PersistentVolumeClaim, StorageClass, Typed, storage_class};
use towtank_model::{Json, Key, Object, Result, Set, json};

use super::{
    BIND_COMPLETED, BOUND_BY_CONTROLLER, BY_CLAIM, DEFAULT_CLASS, FreeVolumes, NO_PROVISIONER, PROVISIONER,
    SELECTED_NODE, claim_key, class_of, is_bound, is_reserved_for, meets, phase, reserved_for, waits_for_consumer,
    with_claim_ref,
};
use crate::runtime::{Cache, Context, Delta, Queue, Recorder, Setup, Severity};

pub(super) struct Binder {
    pub(super) cx: Context,
    pub(super) claims: Cache<PersistentVolumeClaim>,
    volumes: Cache<PersistentVolume>,
    classes: Cache<StorageClass>,
    free: Rc<FreeVolumes>,
    /// A key with a namespace is a claim's, and one without is a volume's.
    queue: Queue,
    pub(super) events: Recorder,
    /// The claims that found no volume. A free volume or a class gives them another try.
    waiting: RefCell<Set<Key>>,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Binder {
        cx: setup.context(),
        claims: setup.cache(),
        volumes: setup.cache(),
        classes: setup.cache(),
        free: FreeVolumes::follow(setup, false),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "persistentvolume-controller"),
        waiting: RefCell::default(),
    });
    setup.on(&this, Binder::claim_changed);
    setup.on(&this, Binder::volume_changed);
    setup.on(&this, |this, _: Delta<StorageClass>| this.wake_waiting());
    // With one worker, no two syncs compete for a volume.
    setup.run(&this, &this.queue, 1, Binder::sync);
}

impl Binder {
    fn claim_changed(&self, delta: Delta<PersistentVolumeClaim>) {
        let key = &delta.object().key;
        self.queue.add(key);
        // The claim may be gone, or have taken another volume, and only the sync of a volume releases it.
        self.volumes.grouped(BY_CLAIM, key).iter().for_each(|volume| self.queue.add(&volume.key));
    }

    fn volume_changed(&self, delta: Delta<PersistentVolume>) {
        self.queue.add(&delta.object().key);
        // The claim that the volume had may have lost it.
        if let Delta::Updated { old, .. } = &delta {
            claim_key(old).inspect(|claim| self.queue.add(claim));
        }
        match claim_key(delta.object()) {
            Some(claim) => self.queue.add(&claim),
            None => self.wake_waiting(),
        }
    }

    fn wake_waiting(&self) {
        self.waiting.take().iter().for_each(|claim| self.queue.add(claim));
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        if let Some(volume) = self.volumes.get(key) {
            return self.sync_volume(&volume).await;
        }
        self.waiting.borrow_mut().swap_remove(key);
        let Some(claim) = self.claims.get(key) else { return Ok(()) };
        if let Some(volume) = self.volume_for(&claim) {
            return self.bind(&claim, &volume).await;
        }
        self.waiting.borrow_mut().insert(key.clone());
        if is_bound(&claim) {
            self.report_loss(&claim).await
        } else if claim.spec().volume_name().is_empty() {
            self.request_provisioning(&claim).await
        } else {
            self.report_mismatch(&claim);
            Ok(())
        }
    }

    /// Says why a claim does not get the volume that it names, if that exists.
    fn report_mismatch(&self, claim: &PersistentVolumeClaim) {
        let name = claim.spec().volume_name();
        let Some(volume) = self.volumes.get(&Key::cluster(name)) else { return };
        let (reason, message) = match volume.spec().claim() {
            Some(_) => ("FailedBinding", format!("volume {name:?} already bound to a different claim.")),
            None => ("VolumeMismatch", format!("Cannot bind to requested volume {name:?}: it does not meet the claim")),
        };
        self.events.record(claim, Severity::Warning, reason, message);
    }

    /// The volume that this claim is bound to, or can be.
    fn volume_for(&self, claim: &PersistentVolumeClaim) -> Option<PersistentVolume> {
        match claim.spec().volume_name() {
            "" => reserved_for(&self.volumes, claim).or_else(|| {
                // Such a claim's volume is for the scheduler to choose.
                let is_delayed = class_of(&self.classes, claim).is_some_and(|class| waits_for_consumer(&class));
                if is_delayed { None } else { self.free.best_for(claim, None, |_| true) }
            }),
            // The claim names its volume, and no other will do. If that has lost its `claimRef`, a bound claim takes it
            // back without being matched again.
            name => self.volumes.get(&Key::cluster(name)).filter(|volume| match volume.spec().claim() {
                Some(_) => is_reserved_for(volume, claim),
                None => is_bound(claim) || meets(volume, claim),
            }),
        }
    }

    /// Writes the volume, its status, the claim and its status, skipping whatever is done already.
    ///
    /// The volume is first. If the cache is stale and it has been taken, that write conflicts before the claim is
    /// touched. And whoever finds a binding half done completes it from there.
    async fn bind(&self, claim: &PersistentVolumeClaim, volume: &PersistentVolume) -> Result<()> {
        let client = self.cx.client();
        let offer = volume.spec().0;
        let mut taken = volume.shared().clone();
        let mut bound = claim.shared().clone();
        if volume.spec().claim_uid().is_none() {
            taken = client.update(with_claim_ref(volume, claim)).await?;
        }
        self.set_phase(&taken, "Bound", None).await?;
        if !is_bound(claim) {
            let mut changed = Arc::unwrap_or_clone(bound);
            if claim.spec().volume_name().is_empty() {
                changed.annotations.insert(BOUND_BY_CONTROLLER, "yes");
            }
            changed.annotations.insert(BIND_COMPLETED, "yes");
            changed.body["spec"].set("volumeName", &volume.key.name);
            bound = client.update(changed).await?;
        }
        if phase(&bound) == "Bound" {
            return Ok(());
        }
        let status = json! { "accessModes": &offer["accessModes"], "capacity": &offer["capacity"], "phase": "Bound" };
        self.write_status(&bound, status).await
    }

    /// Marks a bound claim whose volume is gone or belongs to another. It is never given a new one, which would not
    /// have its data.
    async fn report_loss(&self, claim: &PersistentVolumeClaim) -> Result<()> {
        if phase(claim) == "Lost" {
            return Ok(());
        }
        self.write_status(claim, json! { "phase": "Lost" }).await?;
        let (reason, message) = match self.volumes.get(&Key::cluster(claim.spec().volume_name())) {
            Some(_) => ("ClaimMisbound", "Two claims are bound to the same volume, this one is bound incorrectly"),
            None => ("ClaimLost", "Bound claim has lost its PersistentVolume. Data on the volume is lost!"),
        };
        self.events.record(claim, Severity::Warning, reason, message);
        Ok(())
    }

    /// Takes a claim that no volume meets one step towards a new one, or says why it cannot.
    async fn request_provisioning(&self, claim: &PersistentVolumeClaim) -> Result<()> {
        let say = |severity, reason, message: &str| self.events.record(claim, severity, reason, message);
        let mut changed = Object::clone(claim);
        let name = storage_class(claim).unwrap_or_default();
        // A claim made while there was no default class gets the one that comes later. An empty name, unlike a missing
        // one, asks for no class.
        if let Some(default) = self.default_class().filter(|_| storage_class(claim).is_none()) {
            changed.body["spec"].set("storageClassName", &default.key.name);
            return self.cx.client().update(changed).await.map(drop);
        }
        let Some(class) = class_of(&self.classes, claim) else {
            if name.is_empty() {
                let message = "no persistent volumes available for this claim and no storage class is set";
                say(Severity::Normal, "FailedBinding", message);
            } else {
                say(
                    Severity::Warning,
                    "ProvisioningFailed",
                    &format!("storageclass.storage.k8s.io {name:?} not found"),
                );
            }
            return Ok(());
        };
        let provisioner = class.body["provisioner"].str();
        // The volume must be made where the first pod can use it, so the scheduler chooses a node first.
        if waits_for_consumer(&class) && !claim.annotations.contains_key(SELECTED_NODE) {
            say(Severity::Normal, "WaitForFirstConsumer", "waiting for first consumer to be created before binding");
        } else if provisioner == NO_PROVISIONER {
            say(Severity::Warning, "ProvisioningFailed", "no volume plugin matched name: kubernetes.io/no-provisioner");
        } else if claim.annotations.get_str(PROVISIONER) != Some(provisioner) {
            // The annotation is the whole request: the provisioner watches for it. Older ones know only its beta name.
            changed.annotations.insert(PROVISIONER, provisioner);
            changed.annotations.insert("volume.beta.kubernetes.io/storage-provisioner", provisioner);
            self.cx.client().update(changed).await?;
            let message = format!("Waiting for a volume to be created by the external provisioner '{provisioner}'");
            say(Severity::Normal, "ExternalProvisioning", &message);
        }
        Ok(())
    }

    /// Of several default classes the newest holds, and then the first by name.
    fn default_class(&self) -> Option<StorageClass> {
        let marked = self.classes.all().into_iter().filter(|it| it.annotations.get_str(DEFAULT_CLASS) == Some("true"));
        marked.min_by_key(|it| (Reverse(it.creation_timestamp), it.key.clone()))
    }

    pub(super) async fn set_phase(&self, volume: &Object, phase: &str, message: Option<&str>) -> Result<()> {
        self.write_status(volume, volume.body["status"].clone().with("phase", phase).with("message", message)).await
    }

    async fn write_status(&self, object: &Object, status: Json) -> Result<()> {
        let Some(changed) = object.with_new_status(status) else { return Ok(()) };
        self.cx.client().update_status(changed).await.map(drop)
    }
}
