//! What deletion and ownership promise: background, foreground and orphan.

use std::sync::Arc;

use towtank_apiserver::{Key, Kind, Object, OwnerReference};
use towtank_controllers::named::GARBAGE_COLLECTOR;

use super::act::Act;
use super::act::Sort::{Delete, Update};
use super::rule::{Kept, Promise, at_rest, on};
use super::view::View;

const FOREGROUND: &str = "foregroundDeletion";
const ORPHAN: &str = "orphan";

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "cascading-deletion",
        description: "An object is collected just when all its owners are gone or wait for it, and loses only such owners.",
        rules: &[
            on(GARBAGE_COLLECTOR, Delete, Kind::POD, has_no_owner_left).of_any_kind(),
            on(GARBAGE_COLLECTOR, Update, Kind::POD, loses_only_lost_owners).of_any_kind(),
            at_rest(GARBAGE_COLLECTOR, Kind::POD, has_only_live_owners).of_any_kind(),
        ],
    },
    Promise {
        name: "deletion-finalizers",
        description: "An owner that is deleted in the foreground or orphans stays until its dependents are gone or let go.",
        rules: &[
            on(GARBAGE_COLLECTOR, Update, Kind::POD, has_waited).of_any_kind(),
            at_rest(GARBAGE_COLLECTOR, Kind::POD, waits_for_something).of_any_kind().even_if_deleted(),
        ],
    },
];

fn waits(object: &Object, finalizer: &str) -> bool {
    object.is_deleting() && object.has_finalizer(finalizer)
}

/// Where a reference leads, unless it is one that Kubernetes cannot follow.
fn resolve(view: &View, dependent: &Object, owner: &OwnerReference) -> Option<(Kind, Key)> {
    let resource = view.server.registry().of_type(&owner.api_version, &owner.kind)?;
    match resource.namespaced {
        true => {
            (!dependent.key.namespace.is_empty()).then(|| (resource.kind, dependent.key.sibling(owner.name.clone())))
        }
        false => Some((resource.kind, Key::cluster(owner.name.clone()))),
    }
}

/// What a live read in this reconcile could have found of an owner.
fn states<'a>(act: &Act<'a>, owner: &OwnerReference) -> Option<Vec<Option<&'a Arc<Object>>>> {
    let (kind, key) = resolve(act, act.before, owner).filter(|(kind, _)| *kind != Kind::EVENT)?;
    Some(act.lately(kind, &key).into_iter().map(|state| state.filter(|it| it.uid == owner.uid)).collect())
}

fn dependents(view: &View, owner: &Object, cites: impl Fn(&OwnerReference) -> bool) -> Vec<Arc<Object>> {
    let is_followed = view.is_at_rest() || !view.circumstances.collector_was_paused;
    let kinds = view.server.kinds_in_use().filter(|kind| *kind != Kind::EVENT && is_followed);
    let is_dependent = |it: &Object| it.owner_references.iter().any(|it| it.uid == owner.uid && cites(it));
    kinds.flat_map(|kind| view.select_any(kind, "", is_dependent)).collect()
}

fn has_no_owner_left(act: &Act) -> Kept {
    require!(!act.before.owner_references.is_empty(), "it has no owners");
    let mut is_awaited = false;
    for owner in act.before.owner_references.iter() {
        let states = given!(states(act, owner));
        let is_lost = states.iter().any(|state| state.is_none_or(|it| waits(it, FOREGROUND)));
        require!(is_lost, "its owner {} {} is still there", owner.kind, owner.name);
        is_awaited |=
            states.iter().all(|state| state.is_some_and(|it| waits(it, FOREGROUND) && !it.has_finalizer(ORPHAN)));
    }
    let may_be_awaited = || {
        let owners = act.before.owner_references.iter().filter_map(|owner| states(act, owner));
        owners.flatten().flatten().any(|owner| waits(owner, FOREGROUND))
    };
    let begins_to_wait = act.after.has_finalizer(FOREGROUND) && !act.before.has_finalizer(FOREGROUND);
    require!(!begins_to_wait || may_be_awaited(), "it is deleted in the foreground, and no owner waits for it");
    let is_stored = |it: &Arc<Object>| act.server.peek(it.kind, &it.key).is_some_and(|stored| stored.uid == it.uid);
    let must_wait = is_awaited
        && !act.after.has_finalizer(FOREGROUND)
        && dependents(act, act.after, |_| true).iter().any(is_stored);
    require!(!must_wait, "its owner waits for it, so it must wait for its own dependents");
    Ok(())
}

fn loses_only_lost_owners(act: &Act) -> Kept {
    let is_kept = |owner: &OwnerReference| act.after.owner_references.iter().any(|it| it.uid == owner.uid);
    for owner in act.before.owner_references.iter().filter(|owner| !is_kept(owner)) {
        let is_going = given!(states(act, owner)).iter().any(|state| state.is_none_or(|it| it.is_deleting()));
        // A reference from another namespace is let go with the rest when the object of that UID orphans.
        require!(is_going || act.key.name == owner.name, "its owner {} {} is still there", owner.kind, owner.name);
    }
    Ok(())
}

fn has_only_live_owners(view: &View, object: &Arc<Object>) -> Kept {
    let places: Vec<_> = given!(object.owner_references.iter().map(|owner| resolve(view, object, owner)).collect());
    for (owner, (kind, key)) in object.owner_references.iter().zip(places).filter(|(_, (kind, _))| *kind != Kind::EVENT)
    {
        let found = view.get_any(kind, &key).filter(|it| it.uid == owner.uid);
        require!(found.is_some(), "its owner {kind} {key} is gone");
        let is_awaited = found.is_some_and(|it| waits(it, FOREGROUND) && !it.has_finalizer(ORPHAN));
        // One that comes once its owner is waiting is looked at only if it blocks that.
        require!(
            !(is_awaited
                && owner.blocks_owner_deletion()
                && object.creation_timestamp < given!(found).deletion_timestamp),
            "its owner {kind} {key} waits for it to go"
        );
    }
    Ok(())
}

fn has_waited(act: &Act) -> Kept {
    let owner = act.before;
    for (finalizer, only_blocking) in [(FOREGROUND, true), (ORPHAN, false)] {
        if !owner.has_finalizer(finalizer) || act.deed.change.current().is_some_and(|it| it.has_finalizer(finalizer)) {
            continue;
        }
        let holds_it = |it: &OwnerReference| it.uid == owner.uid && (!only_blocking || it.blocks_owner_deletion());
        let is_untouched = |seen: &Arc<Object>| {
            let states = act.lately(seen.kind, &seen.key);
            states
                .iter()
                .all(|state| state.is_some_and(|it| it.uid == seen.uid && it.owner_references.iter().any(holds_it)))
        };
        let left = dependents(act, owner, holds_it).into_iter().find(is_untouched);
        require!(left.is_none(), "it must keep the finalizer {finalizer} while {} depends on it", given!(left));
    }
    Ok(())
}

fn waits_for_something(view: &View, owner: &Arc<Object>) -> Kept {
    given!(owner.is_deleting().then_some(()));
    require!(!owner.has_finalizer(ORPHAN), "it has not let its dependents go");
    let is_blocked = || !dependents(view, owner, OwnerReference::blocks_owner_deletion).is_empty();
    require!(!owner.has_finalizer(FOREGROUND) || is_blocked(), "it waits for dependents, and has none that block it");
    Ok(())
}
