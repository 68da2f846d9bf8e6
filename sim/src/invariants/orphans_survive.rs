//! A dependent that existed before an orphaning delete is neither collected nor adopted back.

use std::sync::Arc;

use towtank_apiserver::{Change, Groups, Key, Kind, Object, Propagation, Server, Str, Table};
use towtank_controllers::named;

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct OrphansSurvive {
    /// By UID, the dependents that an orphaning delete has promised to spare, each with the owner that was deleted.
    spared: Table<Str, Arc<Object>>,
    /// They are followed from the first orphaning delete on.
    dependents: Option<Dependents>,
}

/// By the UID of an owner, the stored objects that cite it.
struct Dependents(Groups<Str, (Kind, Key)>);

impl Dependents {
    fn stored_in(server: &Server) -> Dependents {
        let mut dependents = Dependents(Groups::default());
        server.kinds_in_use().flat_map(|kind| server.peek_all(kind, "")).for_each(|object| dependents.insert(object));
        dependents
    }

    fn insert(&mut self, object: &Object) {
        for owner in object.owner_references.iter() {
            self.0.insert(&owner.uid, (object.kind, object.key.clone()));
        }
    }

    fn remove(&mut self, object: &Object) {
        for owner in object.owner_references.iter() {
            self.0.remove(&owner.uid, &(object.kind, object.key.clone()));
        }
    }

    fn follow(&mut self, change: &Change) {
        let (old, new) = (change.previous.as_ref(), change.current());
        if !old.zip(new).is_some_and(|(old, new)| new.has_owners_of(old)) {
            old.inspect(|old| self.remove(old));
            new.inspect(|new| self.insert(new));
        }
    }

    /// An owner in a namespace has none outside it.
    fn of<'a>(&'a self, server: &'a Server, owner: &'a Object) -> impl Iterator<Item = &'a Arc<Object>> {
        let is_in_reach = |key: &Key| owner.key.namespace.is_empty() || key.namespace == owner.key.namespace;
        let citing = self.0.members(&owner.uid).filter(move |(_, key)| is_in_reach(key));
        citing.filter_map(|(kind, key)| server.peek(*kind, key)).filter(|it| cites(it, owner))
    }
}

fn is_orphaning(object: &Object) -> bool {
    object.is_deleting() && object.has_finalizer(Propagation::Orphan.finalizer())
}

fn cites(dependent: &Object, owner: &Object) -> bool {
    dependent.owner_references.iter().any(|reference| reference.uid == owner.uid)
}

#[derive(Debug, thiserror::Error)]
enum NotSpared {
    #[error("{actor} adopted {dependent} again for {owner}, whose deletion had orphaned it")]
    Readopted { actor: Actor, dependent: Arc<Object>, owner: Arc<Object> },
    #[error("{actor} deleted {dependent}, although the deletion of {owner} was to orphan it")]
    Collected { actor: Actor, dependent: Arc<Object>, owner: Arc<Object> },
}

impl Finding for NotSpared {}

impl Invariant for OrphansSurvive {
    fn follows(&self, _: Kind) -> bool {
        true
    }

    fn on_write(&mut self, write: &Write) -> Verdict {
        let Write { actor, change, server, .. } = write;
        self.dependents.iter_mut().for_each(|dependents| dependents.follow(change));
        let (object, Some(before)) = (&change.object, &change.previous) else { return Ok(()) };
        let orphans = change.current().is_some_and(|now| is_orphaning(now));
        let is_collector = actor.controller == named::GARBAGE_COLLECTOR;
        if orphans && !is_orphaning(before) {
            let dependents = self.dependents.get_or_insert_with(|| Dependents::stored_in(server));
            self.spared.extend(dependents.of(server, object).map(|it| (it.uid.clone(), object.clone())));
        } else if !orphans && is_orphaning(before) && !is_collector {
            // Someone has taken the promise back.
            self.spared.retain(|_, owner| owner.uid != object.uid);
        }
        if change.current().is_some_and(|now| !now.is_deleting()) {
            let regained = self.spared.get(&object.uid).filter(|it| cites(object, it) && !cites(before, it));
            let Some(owner) = regained.filter(|_| write.owner.is_some()) else { return Ok(()) };
            let finding = NotSpared::Readopted { actor: *actor, dependent: object.clone(), owner: owner.clone() };
            return Err(Violation::new(finding).about([object, owner]));
        }
        let is_collected = is_collector && !before.is_deleting();
        match self.spared.swap_remove(&object.uid).filter(|owner| is_collected && cites(before, owner)) {
            Some(owner) => {
                let finding = NotSpared::Collected { actor: *actor, dependent: object.clone(), owner: owner.clone() };
                Err(Violation::new(finding).about([object, &owner]))
            }
            None => Ok(()),
        }
    }
}
