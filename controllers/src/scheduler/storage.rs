//! A pod's claims: where they let it go, and the binding of those that wait for their first consumer.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::future::{Either, select};
use towtank_model::api::{Node, NodeSelectorTerm, PersistentVolume, PersistentVolumeClaim, Pod, StorageClass};
use towtank_model::{Json, Key, Object, Str, Table};

use super::line::{Line, STORAGE_CHANGED};
use crate::runtime::{Cache, Context, Delta, Purpose, Setup};
use crate::volumes::{self, NO_PROVISIONER, SELECTED_NODE, is_bound, is_promised_to};

const LONGEST_BINDING: Duration = Duration::from_secs(600);

pub(super) struct Storage {
    cx: Context,
    line: Rc<Line>,
    claims: Cache<PersistentVolumeClaim>,
    volumes: Cache<PersistentVolume>,
    classes: Cache<StorageClass>,
    /// What has been decided and may not be in the caches yet: by claim UID, its node and the name of its volume.
    assumed: RefCell<Table<Str, (Str, Option<Str>)>>,
    /// Who waits for news of a claim or a volume.
    waiting: RefCell<Table<Key, Vec<oneshot::Sender<()>>>>,
}

#[derive(Default)]
pub(super) struct Claims {
    pub(super) bound: Vec<PersistentVolume>,
    /// Those that only one pod may use.
    pub(super) exclusive: Vec<Key>,
    unbound: Vec<Unbound>,
}

struct Unbound {
    claim: PersistentVolumeClaim,
    /// The node that an earlier pod has decided on, for a volume that is yet to be made.
    node: Option<Str>,
    offers: Vec<PersistentVolume>,
    /// The terms of the nodes for which a volume can be made, if one can at all.
    provisionable: Option<Vec<Json>>,
}

/// Each unbound claim with the volume that it takes, or with none if one is to be made.
pub(super) type Plan = Vec<(PersistentVolumeClaim, Option<PersistentVolume>)>;

pub(super) fn reaches(volume: &PersistentVolume, node: &Node) -> bool {
    volume.spec().required_nodes().is_none_or(|mut terms| terms.any(|term| term.selects(node)))
}

impl Claims {
    pub(super) fn plan_for(&self, node: &Node) -> Option<Plan> {
        let allows = |terms: &Vec<Json>| terms.is_empty() || terms.iter().any(|it| NodeSelectorTerm(it).selects(node));
        let mut plan = Plan::new();
        for Unbound { claim, node: decided, offers, provisionable } in &self.unbound {
            let is_free =
                |it: &PersistentVolume| plan.iter().flat_map(|(_, taken)| taken).all(|taken| taken.key != it.key);
            let offer = offers.iter().find(|volume| reaches(volume, node) && is_free(volume));
            let is_here = decided.as_ref().is_none_or(|name| *name == node.key.name);
            if offer.is_none() && !(is_here && provisionable.as_ref().is_some_and(allows)) {
                return None;
            }
            plan.push((claim.clone(), offer.cloned()));
        }
        Some(plan)
    }
}

impl Storage {
    pub(super) fn start(setup: &Setup, line: Rc<Line>) -> Rc<Storage> {
        let claims = setup.cache();
        let volumes = setup.cache();
        let classes = setup.cache();
        let (assumed, waiting) = Default::default();
        let this = Rc::new(Storage { cx: setup.context(), line, claims, volumes, classes, assumed, waiting });
        setup.on(&this, |this, delta: Delta<PersistentVolumeClaim>| this.changed(delta.object()));
        setup.on(&this, |this, delta: Delta<PersistentVolume>| this.changed(delta.object()));
        setup.on(&this, |this, _: Delta<StorageClass>| this.line.announce(STORAGE_CHANGED));
        this
    }

    fn changed(&self, claim_or_volume: &Object) {
        self.waiting.borrow_mut().swap_remove(&claim_or_volume.key);
        self.line.announce(STORAGE_CHANGED);
    }

    /// Fails with the reason if the pod's claims rule out every node.
    pub(super) fn claims_of(&self, pod: &Pod) -> Result<Claims, String> {
        let mut found = Claims::default();
        let mut is_early = false;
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
                found.unbound.push(self.prospects(claim, &class));
            } else {
                is_early = true;
            }
        }
        // The smallest chooses first, so that it does not find only a larger one's volume left.
        found.unbound.sort_by_key(|it| it.claim.spec().requests().millis("storage"));
        if is_early { Err("pod has unbound immediate PersistentVolumeClaims".into()) } else { Ok(found) }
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

    fn prospects(&self, claim: PersistentVolumeClaim, class: &StorageClass) -> Unbound {
        let assumed = self.assumed.borrow();
        let (node, chosen) = match assumed.get(&claim.uid) {
            Some((node, volume)) => (Some(node.clone()), volume.as_ref()),
            None => (claim.annotations.get_str(SELECTED_NODE).map(Str::new), None),
        };
        let chosen = chosen.and_then(|name| self.volumes.get(&Key::cluster(name.clone())));
        if let Some(volume) = chosen.or_else(|| volumes::reserved_for(&self.volumes, &claim)) {
            return Unbound { claim, node, offers: vec![volume], provisionable: None };
        }
        let mut offers = if node.is_some() { Vec::new() } else { volumes::free_for(&self.volumes, &claim) };
        offers.retain(|volume| assumed.values().all(|(_, taken)| taken.as_ref() != Some(&volume.key.name)));
        let provisionable = (class.body["provisioner"].str() != NO_PROVISIONER).then(|| class.allowed_nodes());
        Unbound { claim, node, offers, provisionable }
    }

    /// Keeps the next pod from being given the same volumes.
    pub(super) fn assume(&self, plan: &Plan, node: &Str) {
        for (claim, volume) in plan {
            let decision = (node.clone(), volume.as_ref().map(|it| it.key.name.clone()));
            self.assumed.borrow_mut().insert(claim.uid.clone(), decision);
        }
    }

    /// Writes the plan down, and waits for the volume controller and the provisioners to carry it out.
    pub(super) async fn bind(&self, plan: &Plan, node: &Str) -> Result<(), String> {
        let work = pin!(self.carry_out(plan, node));
        let patience = self.cx.sleep(LONGEST_BINDING, Purpose::Periodic);
        let outcome = match select(work, pin!(patience)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err("context deadline exceeded".into()),
        };
        plan.iter().for_each(|(claim, _)| drop(self.assumed.borrow_mut().swap_remove(&claim.uid)));
        self.line.announce(STORAGE_CHANGED);
        outcome.map_err(|why| format!("running PreBind plugin \"VolumeBinding\": binding volumes: {why}"))
    }

    async fn carry_out(&self, plan: &Plan, node: &Str) -> Result<(), String> {
        let mut written = Vec::new();
        for (claim, volume) in plan {
            let changed = volume.as_ref().map_or_else(
                || {
                    let mut selected = Object::clone(claim);
                    selected.annotations.insert(SELECTED_NODE, node);
                    selected
                },
                |volume| volumes::taken_by(volume, claim),
            );
            written.push(self.cx.client().update(changed).await.map_err(|status| status.to_string())?);
        }
        for ((claim, _), written) in plan.iter().zip(written) {
            while !self.is_done(claim, &written, node)? {
                select(self.news_of(&claim.key), self.news_of(&written.key)).await;
            }
        }
        Ok(())
    }

    fn news_of(&self, key: &Key) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        self.waiting.borrow_mut().entry(key.clone()).or_default().push(sender);
        receiver
    }

    /// Whether the caches show the claim as bound. It fails if they show that what was written has been undone.
    fn is_done(&self, claim: &Object, written: &Object, node: &str) -> Result<bool, String> {
        let name = claim.key.name.as_str();
        let claim = self.claims.get(&claim.key).filter(|it| it.uid == claim.uid);
        let claim = claim.ok_or_else(|| format!("persistentvolumeclaim {name:?} not found"))?;
        let (version, stands) = match self.volumes.get(&written.key) {
            Some(volume) => (volume.resource_version, is_promised_to(&volume, &claim)),
            None if written.key != claim.key => (u64::MAX, false),
            None => (claim.resource_version, claim.annotations.get_str(SELECTED_NODE) == Some(node)),
        };
        if version < written.resource_version {
            Ok(false)
        } else if stands {
            Ok(is_bound(&claim))
        } else {
            Err(format!("provisioning failed for PVC {name:?}"))
        }
    }
}
