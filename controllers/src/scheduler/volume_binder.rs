//! A pod's claims: where they let it go, and the binding of those that wait for their first consumer.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{Either, select, select_all};
use towtank_model::api::{Node, NodeSelectorTerm, PersistentVolume, PersistentVolumeClaim, Pod, StorageClass};
use towtank_model::{Json, Key, Object, Str, Table};

use super::queue::{STORAGE_CHANGED, SchedulingQueue};
use crate::runtime::{Cache, Context, Delta, Giver, Purpose, Setup, Taker, handover};
use crate::volumes::{self, FreeVolumes, NO_PROVISIONER, SELECTED_NODE, is_bound, is_reserved_for, reaches};

/// kube-scheduler's default `bindTimeoutSeconds`.
const LONGEST_BINDING: Duration = Duration::from_secs(600);

/// The scheduler's half of binding claims: it chooses, and the volume controller and the provisioners do the rest.
pub(super) struct VolumeBinder {
    cx: Context,
    queue: Rc<SchedulingQueue>,
    claims: Cache<PersistentVolumeClaim>,
    volumes: Cache<PersistentVolume>,
    classes: Cache<StorageClass>,
    free: Rc<FreeVolumes>,
    /// What has been decided and may not be in the caches yet: by claim UID, its node and the name of its volume.
    assumed: RefCell<Table<Str, (Str, Option<Str>)>>,
    /// Who waits for a change to a claim or a volume. To drop a sender is to wake its receiver.
    waiting: RefCell<Table<Key, Vec<Giver<()>>>>,
}

/// The claims of one pod, as the caches showed them when its cycle began. The free volumes are read as they are now.
#[derive(Default)]
pub(super) struct PodClaims {
    pub(super) bound: Vec<PersistentVolume>,
    /// Those that only one pod may use.
    pub(super) exclusive: Vec<Key>,
    unbound: Vec<UnboundClaim>,
}

/// A claim that waits for its first consumer, and so is bound only once its pod has a node.
struct UnboundClaim {
    claim: PersistentVolumeClaim,
    /// The node that an earlier pod has decided on, for a volume that is yet to be made.
    node: Option<Str>,
    /// The only volume that it can have, if there is one.
    reserved: Option<PersistentVolume>,
    /// Those that it can choose from otherwise, unless one is to be made.
    free: Option<Rc<FreeVolumes>>,
    /// The terms of the nodes for which a volume can be made, if one can at all.
    provisionable: Option<Vec<Json>>,
}

/// Each unbound claim with the volume that it takes, or with none if one is to be made.
pub(super) type PodVolumes = Vec<(PersistentVolumeClaim, Option<PersistentVolume>)>;

impl PodClaims {
    /// What each unbound claim would get on this node, or `None` if one would get nothing.
    pub(super) fn volumes_on(&self, node: &Node) -> Option<PodVolumes> {
        let allows = |terms: &Vec<Json>| terms.is_empty() || terms.iter().any(|it| NodeSelectorTerm(it).selects(node));
        let mut plan = PodVolumes::new();
        for UnboundClaim { claim, node: decided, reserved, free, provisionable } in &self.unbound {
            // Two claims of one pod must not take the same volume.
            let is_free =
                |it: &PersistentVolume| plan.iter().flat_map(|(_, taken)| taken).all(|taken| taken.key != it.key);
            let reserved = reserved.clone().filter(|volume| reaches(volume, node) && is_free(volume));
            let candidate = reserved.or_else(|| free.as_ref()?.best_for(claim, Some(node), is_free));
            let is_here = decided.as_ref().is_none_or(|name| *name == node.key.name);
            if candidate.is_none() && !(is_here && provisionable.as_ref().is_some_and(allows)) {
                return None;
            }
            plan.push((claim.clone(), candidate));
        }
        Some(plan)
    }
}

impl VolumeBinder {
    pub(super) fn start(setup: &Setup, queue: Rc<SchedulingQueue>) -> Rc<VolumeBinder> {
        let claims = setup.cache();
        let volumes = setup.cache();
        let classes = setup.cache();
        let this = Rc::new(VolumeBinder {
            cx: setup.context(),
            queue,
            claims,
            volumes,
            classes,
            free: FreeVolumes::follow(setup, true),
            assumed: RefCell::default(),
            waiting: RefCell::default(),
        });
        setup.on(&this, |this, delta: Delta<PersistentVolumeClaim>| this.changed(delta.object()));
        setup.on(&this, |this, delta: Delta<PersistentVolume>| this.changed(delta.object()));
        setup.on(&this, |this, _: Delta<StorageClass>| this.queue.retry_after(STORAGE_CHANGED));
        this
    }

    fn changed(&self, claim_or_volume: &Object) {
        self.waiting.borrow_mut().swap_remove(&claim_or_volume.key);
        self.queue.retry_after(STORAGE_CHANGED);
    }

    /// Fails with the reason if the pod's claims rule out every node.
    pub(super) fn claims_of(&self, pod: &Pod) -> Result<PodClaims, String> {
        let mut found = PodClaims::default();
        let mut has_unbound_immediate = false;
        // The table is there because a pod may mount one claim twice.
        for (key, volume) in pod.claims().collect::<Table<_, _>>() {
            let claim = self.usable_claim(pod, &key, volume.claim_name().is_none())?;
            let is_exclusive = claim.spec().access_modes().iter().any(|mode| mode.str() == "ReadWriteOncePod");
            found.exclusive.extend(is_exclusive.then_some(key));
            let name = claim.spec().volume_name();
            if is_bound(&claim) {
                let volume = self.volumes.get(&Key::cluster(name));
                found.bound.push(volume.ok_or_else(|| format!("persistentvolume {name:?} not found"))?);
            } else if let Some(class) = volumes::class_of(&self.classes, &claim)
                && volumes::waits_for_consumer(&class)
                && name.is_empty()
            {
                found.unbound.push(self.options_for(claim, &class));
            } else {
                has_unbound_immediate = true;
            }
        }
        // The smallest chooses first, so that it does not find only a larger one's volume left.
        found.unbound.sort_by_key(|it| it.claim.spec().requests().millis("storage"));
        if has_unbound_immediate { Err("pod has unbound immediate PersistentVolumeClaims".into()) } else { Ok(found) }
    }

    fn usable_claim(&self, pod: &Pod, key: &Key, is_ephemeral: bool) -> Result<PersistentVolumeClaim, String> {
        let namespace = &key.namespace;
        let name = key.name.as_str();
        Err(match self.claims.get(key) {
            None if is_ephemeral => {
                format!("waiting for ephemeral volume controller to create the persistentvolumeclaim {name:?}")
            }
            None => format!("persistentvolumeclaim {name:?} not found"),
            Some(claim) if volumes::phase(&claim) == "Lost" => {
                let volume = claim.spec().volume_name();
                format!("persistentvolumeclaim {name:?} bound to non-existent persistentvolume {volume:?}")
            }
            Some(claim) if claim.is_deleting() => format!("persistentvolumeclaim {name:?} is being deleted"),
            Some(claim) if is_ephemeral && !claim.is_controlled_by(pod) => {
                format!(
                    "PVC {namespace}/{name} was not created for pod {namespace}/{} (pod is not owner)",
                    pod.key.name
                )
            }
            Some(claim) => return Ok(claim),
        })
    }

    fn options_for(&self, claim: PersistentVolumeClaim, class: &StorageClass) -> UnboundClaim {
        let assumed = self.assumed.borrow();
        let (node, chosen) = match assumed.get(&claim.uid) {
            Some((node, volume)) => (Some(node.clone()), volume.as_ref()),
            None => (claim.annotations.get_str(SELECTED_NODE).map(Str::new), None),
        };
        let chosen = chosen.and_then(|name| self.volumes.get(&Key::cluster(name.clone())));
        // A volume that is reserved for the claim is the only one that it can have.
        if let Some(volume) = chosen.or_else(|| volumes::reserved_for(&self.volumes, &claim)) {
            return UnboundClaim { claim, node, reserved: Some(volume), free: None, provisionable: None };
        }
        let free = node.is_none().then(|| self.free.clone());
        let provisionable = (class.body["provisioner"].str() != NO_PROVISIONER).then(|| class.allowed_nodes());
        UnboundClaim { claim, node, reserved: None, free, provisionable }
    }

    /// Keeps the next pod from being given the same volumes.
    pub(super) fn assume(&self, plan: &PodVolumes, node: &Str) {
        for (claim, volume) in plan {
            self.forget(claim);
            let volume = volume.as_ref().map(|it| it.key.name.clone()).inspect(|name| self.free.withhold(name));
            self.assumed.borrow_mut().insert(claim.uid.clone(), (node.clone(), volume));
        }
    }

    fn forget(&self, claim: &Object) {
        if let Some((_, Some(volume))) = self.assumed.borrow_mut().swap_remove(&claim.uid) {
            self.free.give_back(&volume);
        }
    }

    /// Writes the plan down, and waits for the volume controller and the provisioners to carry it out.
    pub(super) async fn bind(&self, plan: &PodVolumes, node: &Str) -> Result<(), String> {
        let work = pin!(self.carry_out(plan, node));
        let timeout = self.cx.sleep(LONGEST_BINDING, Purpose::Periodic);
        let outcome = match select(work, pin!(timeout)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err("context deadline exceeded".into()),
        };
        plan.iter().for_each(|(claim, _)| self.forget(claim));
        self.queue.retry_after(STORAGE_CHANGED);
        outcome.map_err(|why| format!("running PreBind plugin \"VolumeBinding\": binding volumes: {why}"))
    }

    async fn carry_out(&self, plan: &PodVolumes, node: &Str) -> Result<(), String> {
        let mut written = Vec::new();
        for (claim, volume) in plan {
            let changed = volume.as_ref().map_or_else(
                || {
                    let mut selected = Object::clone(claim);
                    selected.annotations.insert(SELECTED_NODE, node);
                    selected
                },
                |volume| volumes::with_claim_ref(volume, claim),
            );
            written.push(self.cx.client().update(changed).await.map_err(|status| status.to_string())?);
        }
        for ((claim, _), written) in plan.iter().zip(written) {
            while !self.is_done(claim, &written, node)? {
                let volume = self.claims.get(&claim.key).map(|it| Key::cluster(it.spec().volume_name()));
                select_all([&claim.key, &written.key].into_iter().chain(&volume).map(|it| self.next_change_to(it)))
                    .await;
            }
        }
        Ok(())
    }

    fn next_change_to(&self, key: &Key) -> Taker<()> {
        let (sender, receiver) = handover();
        self.waiting.borrow_mut().entry(key.clone()).or_default().push(sender);
        receiver
    }

    /// Whether the caches show the claim as bound, and its volume. It fails if they show that what was written has been undone.
    fn is_done(&self, claim: &Object, written: &Object, node: &str) -> Result<bool, String> {
        let name = claim.key.name.as_str();
        let claim = self.claims.get(&claim.key).filter(|it| it.uid == claim.uid);
        let claim = claim.ok_or_else(|| format!("persistentvolumeclaim {name:?} not found"))?;
        let (version, stands) = match self.volumes.get(&written.key) {
            Some(volume) => (volume.resource_version, is_reserved_for(&volume, &claim)),
            None if written.key != claim.key => (u64::MAX, false),
            None => (claim.resource_version, claim.annotations.get_str(SELECTED_NODE) == Some(node)),
        };
        // A cache that has yet to show the write says nothing about what came of it.
        if version < written.resource_version {
            Ok(false)
        } else if stands {
            Ok(is_bound(&claim) && self.volumes.get(&Key::cluster(claim.spec().volume_name())).is_some())
        } else {
            Err(format!("provisioning failed for PVC {name:?}"))
        }
    }
}
