//! What every workload promises of its dependents: which are its own, and what they are made from.

use std::sync::Arc;

use towtank_apiserver::api::{Pod, ReplicaSet, Typed, split_ordinal};
use towtank_apiserver::{Json, Kind, Map, Object, Selector};
use towtank_controllers::named::{DAEMON_SET, DEPLOYMENT, JOB, REPLICA_SET, REPLICATION_CONTROLLER, STATEFUL_SET};

use super::act::Act;
use super::act::Sort::{Create, Update};
use super::pods::{holds, is_active};
use super::rule::{Kept, Promise, at_rest, on, same};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "adoption",
        description: "A live workload adopts the orphans that it selects and releases what it does not, and nothing else.",
        rules: &[
            on(REPLICA_SET, Update, Kind::POD, adopts_or_releases),
            on(REPLICATION_CONTROLLER, Update, Kind::POD, adopts_or_releases),
            on(STATEFUL_SET, Update, Kind::POD, adopts_or_releases),
            on(STATEFUL_SET, Update, Kind::CONTROLLER_REVISION, adopts_or_releases),
            on(DAEMON_SET, Update, Kind::POD, adopts_or_releases),
            on(DAEMON_SET, Update, Kind::CONTROLLER_REVISION, adopts_or_releases),
            on(JOB, Update, Kind::POD, adopts_or_releases),
            on(DEPLOYMENT, Update, Kind::REPLICA_SET, adopts_or_releases),
            at_rest(REPLICA_SET, Kind::REPLICA_SET, has_claimed::<Pod>),
            at_rest(REPLICATION_CONTROLLER, Kind::REPLICATION_CONTROLLER, has_claimed::<Pod>),
            at_rest(STATEFUL_SET, Kind::STATEFUL_SET, has_claimed::<Pod>),
            at_rest(DAEMON_SET, Kind::DAEMON_SET, has_claimed::<Pod>),
            at_rest(JOB, Kind::JOB, has_claimed::<Pod>),
            at_rest(DEPLOYMENT, Kind::DEPLOYMENT, has_claimed::<ReplicaSet>),
        ],
    },
    Promise {
        name: "pods-follow-template",
        description: "A workload's pod is made from its template and controlled by it, and not while it is being deleted.",
        rules: &[
            on(REPLICA_SET, Create, Kind::POD, is_of_own_template),
            on(REPLICATION_CONTROLLER, Create, Kind::POD, is_of_own_template),
            on(DAEMON_SET, Create, Kind::POD, is_of_own_template),
            on(JOB, Create, Kind::POD, is_of_own_template),
        ],
    },
];

/// An owner's selector, with what its kind adds to that.
struct Membership<'a> {
    owner: &'a Object,
    selector: Selector,
}

impl Membership<'_> {
    fn of(owner: &Object) -> Membership<'_> {
        let selector = &owner.body["spec"]["selector"];
        let is_plain = owner.kind == Kind::REPLICATION_CONTROLLER;
        let selector = if is_plain { Selector::from_labels(selector.map()) } else { Selector::from_json(selector) };
        Membership { owner, selector }
    }

    fn includes(&self, object: &Object) -> bool {
        let is_named_so = || split_ordinal(&object.key.name).is_some_and(|(set, _)| set == self.owner.key.name);
        self.selector.matches(&object.labels)
            && ((self.owner.kind, object.kind) != (Kind::STATEFUL_SET, Kind::POD) || is_named_so())
    }

    /// A ReplicaSet leaves alone the pods that have finished or are being deleted.
    fn heeds(&self, object: &Object) -> bool {
        !matches!(self.owner.kind, Kind::REPLICA_SET | Kind::REPLICATION_CONTROLLER) || is_active(object)
    }
}

/// An owner's dependents, or else one that it has yet to adopt or release.
fn claimed<K: Typed>(view: &View, owner: &Object) -> Result<Vec<K>, K> {
    let membership = Membership::of(owner);
    let mut own: Vec<K> = view.controlled_by(owner);
    own.retain(|it| membership.heeds(it));
    let stray = own.extract_if(.., |it| !membership.includes(it)).last();
    let mut orphans = view.orphans::<K>(&owner.key.namespace).into_iter();
    let orphan = || orphans.find(|it| !it.is_deleting() && membership.heeds(it) && membership.includes(it));
    stray.or_else(orphan).filter(|_| !owner.is_deleting()).map_or(Ok(own), Err)
}

/// What an owner has to count and act on. While it adopts or releases, that depends on answers which no cache shows.
pub(super) fn members<K: Typed>(view: &View, owner: &Object) -> Option<Vec<K>> {
    // The tombstone of a pod that was adopted and went within a gap in the watch wakes nobody.
    let may_be_asleep = view.circumstances.had_gap && view.circumstances.has_adopted && view.is_at_rest();
    claimed(view, owner).ok().filter(|_| !may_be_asleep)
}

fn has_claimed<K: Typed>(view: &View, owner: &Arc<Object>) -> Kept {
    let is_idle_job = holds(owner, "Complete") || holds(owner, "Failed") || owner.body["spec"]["managedBy"].is_set();
    let left = given!(claimed::<K>(view, owner).err().filter(|_| !(owner.kind == Kind::JOB && is_idle_job)));
    require!(left.controller().is_some(), "it has not adopted {}, which it selects", &*left);
    require!(left.controller().is_none(), "it has not released {}, which it does not select", &*left);
    Ok(())
}

fn adopts_or_releases(act: &Act) -> Kept {
    let owner = given!(act.deed.owner);
    let [was_own, is_own] = [act.before, act.after].map(|it| it.is_controlled_by(owner));
    let seen = given!(act.get_any(act.after.kind, &act.after.key).filter(|_| was_own != is_own));
    let is_selected = Membership::of(owner).includes(seen);
    require!(!owner.is_deleting(), "{owner} is being deleted, and may neither adopt nor release");
    if is_own {
        require!(is_selected, "{owner} does not select it");
        require!(seen.controller().is_none() && !seen.is_deleting(), "only a live orphan may be adopted");
    } else {
        require!(!is_selected, "{owner} still selects it");
    }
    Ok(())
}

fn is_of_own_template(act: &Act) -> Kept {
    let owner = given!(act.deed.owner);
    is_made_from(act.after, owner, &owner.body["spec"]["template"])
}

/// Admission adds to a pod, so this looks only at what it leaves alone.
pub(super) fn is_made_from(pod: &Object, owner: &Object, template: &Json) -> Kept {
    require!(!owner.is_deleting(), "{owner} is being deleted");
    let blocks = pod.controller().is_some_and(|it| it.uid == owner.uid && it.blocks_owner_deletion());
    require!(blocks, "it does not name {owner} as its controller");
    let stem = &owner.key.name[..owner.key.name.floor_char_boundary(40)];
    require!(pod.key.name.starts_with(stem), "it is not named after {owner}");
    let is_plain_prefix = owner.key.name.len() > 40 || pod.generate_name.ends_with('-');
    require!(is_plain_prefix, "no hyphen follows the name of {owner} in its own");
    let metadata = &template["metadata"];
    // The controller's own labels and annotations take the place of any that the template has.
    let has_all =
        |own: &Map, wanted: &Json| own.is_same(wanted.map()) || wanted.map().keys().all(|key| own.contains_key(key));
    require!(has_all(&pod.labels, &metadata["labels"]), "it lacks a label of the template");
    require!(has_all(&pod.annotations, &metadata["annotations"]), "it lacks an annotation of the template");
    let has_volume = |name: &Json| pod.body["spec"]["volumes"].items().iter().any(|it| it["name"] == *name);
    let lacking = template["spec"]["volumes"].items().iter().find(|it| !has_volume(&it["name"]));
    require!(lacking.is_none(), "it lacks the volume {}", given!(lacking)["name"]);
    let mut containers = template["spec"]["containers"].items().iter().zip(pod.body["spec"]["containers"].items());
    containers.try_for_each(|(wanted, made)| same("its image", &made["image"], &wanted["image"]))
}
