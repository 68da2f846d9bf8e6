//! The controllers of PersistentVolumeClaims and PersistentVolumes, and the rules for matching the two, which the
//! scheduler shares.
//!
//! A binding is two references: the volume's `claimRef` and the claim's `volumeName`. No one write can set both, so
//! every state in between must be one from which a later sync can go on.

pub(crate) mod binder;
pub(crate) mod ephemeral;
mod free;
pub(crate) mod protection;
pub(crate) mod provisioner;
mod release;

use towtank_model::api::{Node, PersistentVolume, PersistentVolumeClaim, StorageClass, VolumeSpec, storage_class};
use towtank_model::{Key, Kind, Object};

pub(crate) use self::free::FreeVolumes;
use crate::runtime::{Cache, Index};

/// Until there is an object of one of these kinds, the binder, the provisioner and the protection have nothing to do.
pub(crate) const KINDS: &[Kind] = &[Kind::PERSISTENT_VOLUME_CLAIM, Kind::PERSISTENT_VOLUME];

/// On a claim or a volume: its reference to the other was not written by a user, and so may be taken back.
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
/// On a claim: it has been bound, so the lack of a volume is a loss and not a wait.
const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
/// On a volume: who made it, and is to delete it.
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
/// On a claim: who is to make its volume.
const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
/// On a claim: where the scheduler has placed its first pod.
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// The provisioner of a class whose volumes are all made by hand.
pub(crate) const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

/// Volumes, under the key of their claim. The free ones are under the empty key.
const BY_CLAIM: Index = Index { name: "claim", group_of: |volume| claim_key(volume).unwrap_or_default() };

/// The claim that a volume is bound to or reserved for.
fn claim_key(volume: &Object) -> Option<Key> {
    let claim = VolumeSpec(&volume.body["spec"]).claim()?;
    Some(Key::new(claim["namespace"].to_str(), claim["name"].to_str()))
}

/// Whether the volume's `claimRef` means this claim. One without a UID is a user's reservation, for any claim of that
/// name.
pub(crate) fn is_reserved_for(volume: &PersistentVolume, claim: &Object) -> bool {
    claim_key(volume).as_ref() == Some(&claim.key) && volume.spec().claim_uid().is_none_or(|uid| uid == claim.uid)
}

pub(crate) fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim.annotations.contains_key(BIND_COMPLETED) && !claim.spec().volume_name().is_empty()
}

pub(crate) fn phase(claim_or_volume: &Object) -> &str {
    claim_or_volume.body["status"]["phase"].str()
}

pub(crate) fn class_of(classes: &Cache<StorageClass>, claim: &PersistentVolumeClaim) -> Option<StorageClass> {
    classes.get(&Key::cluster(storage_class(claim).unwrap_or_default()))
}

pub(crate) fn waits_for_consumer(class: &StorageClass) -> bool {
    class.body["volumeBindingMode"].str() == "WaitForFirstConsumer"
}

/// Whether the volume has the size and the modes that the claim asks for.
fn is_fit_for(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    let offer = volume.spec();
    let demand = claim.spec();
    !volume.is_deleting()
        && offer.volume_mode() == demand.volume_mode()
        && offer.capacity().millis("storage") >= demand.requests().millis("storage")
        && demand.access_modes().iter().all(|mode| offer.access_modes().contains(mode))
}

/// Whether the volume fits the claim, and is also of its class.
fn meets(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    storage_class(volume).unwrap_or_default() == storage_class(claim).unwrap_or_default() && is_fit_for(volume, claim)
}

/// The volume that was made or reserved for this claim. A reservation overrides the claim's class and selector.
pub(crate) fn reserved_for(
    volumes: &Cache<PersistentVolume>,
    claim: &PersistentVolumeClaim,
) -> Option<PersistentVolume> {
    let mut reserved = volumes.grouped(BY_CLAIM, &claim.key).into_iter();
    reserved.find(|volume| is_reserved_for(volume, claim) && is_fit_for(volume, claim))
}

/// Whether the node meets the volume's node affinity.
pub(crate) fn reaches(volume: &PersistentVolume, node: &Node) -> bool {
    volume.spec().required_nodes().is_none_or(|mut terms| terms.any(|term| term.selects(node)))
}

/// The volume with this claim written into it. Its version keeps two claims from both taking it.
pub(crate) fn with_claim_ref(volume: &PersistentVolume, claim: &Object) -> Object {
    let mut taken = Object::clone(volume);
    if volume.spec().claim().is_none() {
        taken.annotations.insert(BOUND_BY_CONTROLLER, "yes");
    }
    taken.body["spec"].set("claimRef", claim.reference());
    taken
}
