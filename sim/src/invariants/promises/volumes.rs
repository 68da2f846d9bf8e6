//! What is promised of claims and volumes: how they are matched, made, grown, released and reclaimed.

use std::sync::Arc;

use towtank_apiserver::api::{Node, PersistentVolume, PersistentVolumeClaim, Pod, StorageClass, storage_class};
use towtank_apiserver::{Json, Key, Kind, Object, Selector};
use towtank_controllers::named::{EPHEMERAL_VOLUME, PROVISIONER, SCHEDULER, STORAGE_PROTECTION, VOLUME_BINDER};

use super::act::Act;
use super::act::Sort::{Create, Delete, Status, Update};
use super::placement::reaches;
use super::pods::phase;
use super::rule::{Kept, Promise, at_rest, on, same};
use super::view::View;
use crate::plan::Storage;

const CLAIM: Kind = Kind::PERSISTENT_VOLUME_CLAIM;
const VOLUME: Kind = Kind::PERSISTENT_VOLUME;
const OWN_PROVISIONER: &str = "towtank/volumes";
/// Says that no user has made the choice, so that it can be undone.
const BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "volume-binding",
        description: "A claim is bound to the smallest free volume that meets it, once its class's binding mode allows.",
        rules: &[
            on(VOLUME_BINDER, Update, VOLUME, is_matched),
            on(SCHEDULER, Update, VOLUME, is_matched),
            on(VOLUME_BINDER, Update, CLAIM, names_its_volume),
            on(VOLUME_BINDER, Status, CLAIM, reports_its_volume),
            at_rest(VOLUME_BINDER, CLAIM, is_bound_if_it_can_be),
        ],
    },
    Promise {
        name: "volume-provisioning",
        description: "A volume is made and grown to its claim's size, by its class's terms and in its first pod's zone.",
        rules: &[on(PROVISIONER, Create, VOLUME, is_made_to_order), at_rest(PROVISIONER, CLAIM, is_provided_for)],
    },
    Promise {
        name: "volume-reclaim",
        description: "A volume is released once its claim is gone, and is then deleted or kept as its policy says.",
        rules: &[
            on(VOLUME_BINDER, Status, VOLUME, has_right_phase),
            on(VOLUME_BINDER, Delete, VOLUME, is_to_be_deleted),
            on(PROVISIONER, Delete, VOLUME, is_to_be_deleted),
            on(STORAGE_PROTECTION, Update, VOLUME, is_unbound),
            at_rest(VOLUME_BINDER, VOLUME, follows_its_claim),
            at_rest(PROVISIONER, VOLUME, is_not_left_behind),
            at_rest(STORAGE_PROTECTION, VOLUME, is_not_held_for_nothing).even_if_deleted(),
        ],
    },
    Promise {
        name: "ephemeral-claims",
        description: "Each ephemeral volume of a live pod has a claim, which is named after the two and goes with the pod.",
        rules: &[
            on(EPHEMERAL_VOLUME, Create, CLAIM, belongs_to_its_pod),
            at_rest(EPHEMERAL_VOLUME, Kind::POD, has_its_claims),
        ],
    },
];

fn reference(volume: &Object) -> &Json {
    &volume.body["spec"]["claimRef"]
}

fn claim_key(volume: &Object) -> Key {
    Key::new(reference(volume)["namespace"].to_str(), reference(volume)["name"].to_str())
}

fn is_bound_to(volume: &Object, claim: &Object) -> bool {
    reference(volume)["uid"].str() == claim.uid
}

fn capacity(volume: &PersistentVolume) -> i128 {
    volume.spec().capacity().millis("storage")
}

fn class_of(view: &View, claim: &PersistentVolumeClaim) -> Option<StorageClass> {
    view.named(storage_class(claim).unwrap_or_default())
}

fn waits_for_pod(class: &StorageClass) -> bool {
    class.body["volumeBindingMode"].str() == "WaitForFirstConsumer"
}

fn is_fit_for(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    !volume.is_deleting()
        && capacity(volume) >= claim.spec().requests().millis("storage")
        && volume.spec().volume_mode() == claim.spec().volume_mode()
        && claim.spec().access_modes().iter().all(|mode| volume.spec().access_modes().contains(mode))
}

/// Whether a claim that names no volume may be given this one.
fn is_on_offer(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    let selector = &claim.spec().0["selector"];
    reference(volume).is_null()
        && is_fit_for(volume, claim)
        && storage_class(volume).unwrap_or_default() == storage_class(claim).unwrap_or_default()
        && (selector.is_null() || Selector::from_json(selector).matches(&volume.labels))
}

fn is_matched(act: &Act) -> Kept {
    let volume = PersistentVolume::from(act.before.clone());
    if reference(act.after)["uid"].is_null() {
        let claim = act.get_any(CLAIM, &claim_key(&volume)).filter(|claim| is_bound_to(&volume, claim));
        let has_moved = claim.is_some_and(|it| !["", &volume.key.name].contains(&it.body["spec"]["volumeName"].str()));
        require!(
            has_moved || volume.spec().reclaim_policy() == "Recycle",
            "it is freed, and its policy is not Recycle"
        );
        return Ok(());
    }
    let claim: PersistentVolumeClaim =
        given!(act.get(&claim_key(act.after)).filter(|it: &PersistentVolumeClaim| is_bound_to(act.after, it)));
    require!(reference(&volume)["uid"].is_null() || is_bound_to(&volume, &claim), "it belongs to another claim");
    if !volume.annotations.contains_key(BY_CONTROLLER) {
        same(BY_CONTROLLER, act.after.annotations.contains_key(BY_CONTROLLER), reference(&volume).is_null())?;
    }
    if !claim.spec().volume_name().is_empty() {
        let was_bound =
            claim.annotations.contains_key("pv.kubernetes.io/bind-completed") || reference(&volume).is_set();
        require!(was_bound || is_fit_for(&volume, &claim), "it does not meet {}", &*claim);
        return same("the volume that the claim names", claim.spec().volume_name(), &volume.key.name);
    } else if reference(&volume).is_set() {
        require!(claim_key(&volume) == claim.key && is_fit_for(&volume, &claim), "it is not for {}", &*claim);
        return Ok(());
    }
    require!(is_on_offer(&volume, &claim), "it does not meet {}", &*claim);
    let by_scheduler = act.deed.actor.controller == SCHEDULER;
    same(
        "whether the claim waits for a pod",
        class_of(act, &claim).is_some_and(|it| waits_for_pod(&it)),
        by_scheduler,
    )?;
    let size = |it: &PersistentVolume| (it.spec().access_modes().len(), capacity(it));
    let smaller =
        act.all::<PersistentVolume>().into_iter().find(|it| is_on_offer(it, &claim) && size(it) < size(&volume));
    require!(by_scheduler || smaller.is_none(), "the smaller {} would do", &*given!(smaller));
    Ok(())
}

fn names_its_volume(act: &Act) -> Kept {
    let [before, claim] = [act.before, act.after].map(|it| PersistentVolumeClaim::from(it.clone()));
    if before.spec().0["storageClassName"] != claim.spec().0["storageClassName"] {
        let is_default =
            |it: StorageClass| it.annotations.get_str("storageclass.kubernetes.io/is-default-class") == Some("true");
        require!(
            before.spec().0["storageClassName"].is_null() && class_of(act, &claim).is_some_and(is_default),
            "its class is changed"
        );
    }
    if let Some(asked) = claim
        .annotations
        .get_str("volume.kubernetes.io/storage-provisioner")
        .filter(|_| claim.spec().volume_name().is_empty())
    {
        let class = given!(class_of(act, &claim).filter(|_| before.annotations != claim.annotations));
        same("its provisioner", asked, class.body["provisioner"].str())?;
        require!(!waits_for_pod(&class) || claim.annotations.contains_key(SELECTED_NODE), "it waits for its first pod");
    }
    if !before.annotations.contains_key(BY_CONTROLLER) {
        let has_chosen = before.spec().volume_name() != claim.spec().volume_name();
        same(BY_CONTROLLER, claim.annotations.contains_key(BY_CONTROLLER), has_chosen)?;
    }
    let name = given!(Some(claim.spec().volume_name()).filter(|name| *name != before.spec().volume_name()));
    let volumes = act.with_own_writes(Vec::from_iter(act.named::<PersistentVolume>(name)));
    require!(
        volumes.iter().any(|it| it.key.name == name && is_bound_to(it, &claim)),
        "the volume {name} is not its own"
    );
    Ok(())
}

fn reports_its_volume(act: &Act) -> Kept {
    let claim: PersistentVolumeClaim = act.written();
    let name = claim.spec().volume_name();
    let volumes = act.with_own_writes(Vec::from_iter(act.named::<PersistentVolume>(name)));
    let Some(volume) = volumes.iter().find(|it| it.key.name == name && is_bound_to(it, &claim)) else {
        require!(!name.is_empty(), "it has no volume to report on");
        return same("its phase", phase(&claim), "Lost");
    };
    same("its phase", phase(&claim), "Bound")?;
    ["accessModes", "capacity"]
        .iter()
        .try_for_each(|field| same(field, &claim.status().0[*field], &volume.spec().0[*field]))
}

fn is_bound_if_it_can_be(view: &View, claim: &Arc<Object>) -> Kept {
    let claim = PersistentVolumeClaim::from(claim.clone());
    given!((!view.circumstances.was_meddled_with(&claim)).then_some(()));
    let name = claim.spec().volume_name();
    if name.is_empty() {
        given!(class_of(view, &claim).is_none_or(|class| !waits_for_pod(&class)).then_some(()));
        let offer = view.all::<PersistentVolume>().into_iter().find(|volume| is_on_offer(volume, &claim));
        require!(offer.is_none(), "it is not bound, and {} meets it", &*given!(offer));
    } else if view.named::<PersistentVolume>(name).is_some_and(|volume| is_bound_to(&volume, &claim)) {
        same("its phase", phase(&claim), "Bound")?;
    } else {
        let is_free = |it: &PersistentVolume| {
            reference(it).is_null()
                && is_fit_for(it, &claim)
                && storage_class(it).unwrap_or_default() == storage_class(&claim).unwrap_or_default()
        };
        require!(!view.named(name).is_some_and(|it| is_free(&it)), "it names {name}, which is free and meets it");
        given!(claim.annotations.get("pv.kubernetes.io/bind-completed"));
        require!(phase(&claim) != "Bound", "it says that it is bound, and the volume {name} is not its own");
    }
    Ok(())
}

fn is_provided_here(view: &View, class: &Object) -> bool {
    let provisioner = class.body["provisioner"].str();
    provisioner == OWN_PROVISIONER
        || view.cluster.storage == Storage::Any && provisioner != "kubernetes.io/no-provisioner"
}

fn is_made_to_order(act: &Act) -> Kept {
    let volume: PersistentVolume = act.written();
    let claim: PersistentVolumeClaim = given!(act.get(act.key));
    let class = class_of(act, &claim).filter(|class| is_provided_here(act, class));
    require!(
        class.is_some() && claim.spec().volume_name().is_empty() && !claim.is_deleting(),
        "{} needs none from here",
        &*claim
    );
    let class = given!(class);
    require!(is_bound_to(&volume, &claim) && is_fit_for(&volume, &claim), "it is not for {}", &*claim);
    require!(claim.spec().0["selector"].is_null(), "a claim with a selector takes only a volume that exists");
    same("its class", storage_class(&volume).unwrap_or_default(), &class.key.name)?;
    same("its reclaim policy", volume.spec().reclaim_policy(), class.body["reclaimPolicy"].str())?;
    let is_shared = claim.spec().0["accessModes"]
        .items()
        .iter()
        .any(|mode| ["ReadOnlyMany", "ReadWriteMany"].contains(&mode.str()));
    let selected = claim.annotations.get_str(SELECTED_NODE);
    let node = Key::cluster(given!(selected.filter(|_| !is_shared || act.cluster.storage != Storage::Any)));
    let nodes: Vec<_> =
        given!(act.lately(Kind::NODE, &node).into_iter().map(|it| it.cloned().map(Node::from)).collect());
    let is_tied = |node: &Node| {
        !node.labels.contains_key("topology.kubernetes.io/zone")
            || volume.spec().required_nodes().is_some() && reaches(node, &volume)
    };
    require!(nodes.iter().any(is_tied), "it is not in the zone of {node}");
    Ok(())
}

fn is_provided_for(view: &View, claim: &Arc<Object>) -> Kept {
    let claim = PersistentVolumeClaim::from(claim.clone());
    let class = given!(class_of(view, &claim).filter(|class| is_provided_here(view, class)));
    given!(
        (view.cluster.controllers.contains(VOLUME_BINDER) && !view.circumstances.was_meddled_with(&claim))
            .then_some(())
    );
    if claim.spec().volume_name().is_empty() {
        let is_reserved = view.all::<PersistentVolume>().iter().any(|volume| claim_key(volume) == claim.key);
        let must_wait = waits_for_pod(&class) && !claim.annotations.contains_key(SELECTED_NODE);
        require!(must_wait || is_reserved || claim.spec().0["selector"].is_set(), "no volume has been made for it");
    } else if phase(&claim) == "Bound"
        && claim.annotations.get_str("volume.kubernetes.io/storage-provisioner") == Some(OWN_PROVISIONER)
    {
        let volume: PersistentVolume = given!(view.named(claim.spec().volume_name()));
        let has = capacity(&volume).min(claim.status().capacity().millis("storage"));
        require!(has >= claim.spec().requests().millis("storage"), "its volume has not grown to what it asks for");
    }
    Ok(())
}

fn has_right_phase(act: &Act) -> Kept {
    let volume = act.after;
    let key = claim_key(volume);
    let has_left = |claim: Option<&Arc<Object>>| {
        claim.is_none_or(|it| {
            !is_bound_to(volume, it) || !["", &volume.key.name].contains(&it.body["spec"]["volumeName"].str())
        })
    };
    match phase(volume) {
        "Available" => require!(reference(volume)["uid"].is_null(), "it has a claim"),
        "Bound" => {
            require!(act.get_any(CLAIM, &key).is_some_and(|claim| is_bound_to(volume, claim)), "it has no claim")
        }
        "Released" => require!(act.lately(CLAIM, &key).into_iter().any(has_left), "its claim {key} is still there"),
        _ => require!(phase(act.before) == "Released" && has_plugin(volume) == Some(false), "nothing has failed"),
    }
    Ok(())
}

fn is_to_be_deleted(act: &Act) -> Kept {
    let volume: &PersistentVolume = given!(act.seen());
    require!(matches!(phase(volume), "Released" | "Failed"), "it has not been released");
    same("its reclaim policy", volume.spec().reclaim_policy(), "Delete")
}

fn is_unbound(act: &Act) -> Kept {
    require!(act.before.is_deleting() && phase(act.before) != "Bound", "it is not deleted, or is still bound");
    Ok(())
}

fn follows_its_claim(view: &View, volume: &Arc<Object>) -> Kept {
    given!((!view.circumstances.was_meddled_with(volume)).then_some(()));
    if reference(volume)["uid"].is_null() {
        return same("its phase", phase(volume), "Available");
    }
    match view.get_any(CLAIM, &claim_key(volume)).filter(|claim| is_bound_to(volume, claim)) {
        Some(claim) if claim.body["spec"]["volumeName"].str() == volume.key.name => {
            same("its phase", phase(volume), "Bound")
        }
        // A claim that comes and goes within a gap in the watch wakes nobody.
        None if !view.circumstances.had_gap => {
            require!(matches!(phase(volume), "Released" | "Failed"), "its claim is gone, and it is not released");
            is_reclaimed(volume)
        }
        _ => Ok(()),
    }
}

/// Whether the volume controller can do what the reclaim policy asks, if that is its to do.
fn has_plugin(volume: &Object) -> Option<bool> {
    let spec = &volume.body["spec"];
    let path = spec["hostPath"]["path"].as_str();
    let has_provisioner = volume.annotations.contains_key("pv.kubernetes.io/provisioned-by") || spec["csi"].is_set();
    match spec["persistentVolumeReclaimPolicy"].str() {
        "Recycle" => Some(path.is_some() || spec["nfs"].is_set()),
        "Delete" if !has_provisioner => Some(path.is_some_and(|path| path.starts_with("/tmp/"))),
        _ => None,
    }
}

/// For a volume that is still there although its claim is gone.
fn is_reclaimed(volume: &Object) -> Kept {
    require!(!given!(has_plugin(volume)), "its claim is gone, and it has not been reclaimed");
    same("its phase", phase(volume), "Failed")
}

fn is_not_left_behind(_: &View, volume: &Arc<Object>) -> Kept {
    let is_own = volume.annotations.get_str("pv.kubernetes.io/provisioned-by") == Some(OWN_PROVISIONER);
    let is_due = phase(volume) == "Released" && volume.body["spec"]["persistentVolumeReclaimPolicy"].str() == "Delete";
    require!(!(is_own && is_due), "it is released under the policy Delete, and is still there");
    Ok(())
}

fn is_not_held_for_nothing(_: &View, volume: &Arc<Object>) -> Kept {
    let is_held = volume.is_deleting() && volume.has_finalizer("kubernetes.io/pv-protection");
    require!(!is_held || phase(volume) == "Bound", "it is deleted and not bound, and is still protected");
    Ok(())
}

fn ephemeral_claims(pod: &Object) -> impl Iterator<Item = Key> {
    let volumes = pod.body["spec"]["volumes"].items().iter().filter(|volume| volume["ephemeral"].is_set());
    volumes.map(|volume| pod.key.sibling(format!("{}-{}", pod.key.name, volume["name"].str()).as_str()))
}

fn belongs_to_its_pod(act: &Act) -> Kept {
    let pod: Pod = given!(act.get(act.key));
    require!(!pod.is_deleting() && ephemeral_claims(&pod).any(|key| key == act.after.key), "no live pod asks for it");
    require!(act.after.is_controlled_by(&pod), "it does not name {} as its controller", &*pod);
    Ok(())
}

fn has_its_claims(view: &View, pod: &Arc<Object>) -> Kept {
    let missing = ephemeral_claims(pod).find(|key| view.get_any(CLAIM, key).is_none() && !view.circumstances.had_gap);
    require!(missing.is_none(), "its claim {} is missing", given!(missing));
    Ok(())
}
