use std::sync::Arc;

use towtank_apiserver::{Object, Propagation, Str, Table};

use super::{Invariant, Verdict, Violation, Write};

const COLLECTOR: &str = "garbage-collector";

#[derive(Default)]
pub(super) struct OrphansSurvive {
    /// By UID, the dependents that an orphaning delete has promised to spare, each with the owner that was deleted.
    spared: Table<Str, Arc<Object>>,
}

fn is_orphaning(object: &Object) -> bool {
    object.is_deleting() && object.has_finalizer(Propagation::Orphan.finalizer())
}

fn cites(dependent: &Object, owner: &Object) -> bool {
    dependent.owner_references.iter().any(|reference| reference.uid == owner.uid)
}

impl Invariant for OrphansSurvive {
    fn on_write(&mut self, write: &Write) -> Verdict {
        let Write { actor, change, server, .. } = write;
        let (object, Some(before)) = (&change.object, &change.previous) else { return Ok(()) };
        let orphans = change.current().is_some_and(|now| is_orphaning(now));
        let is_collector = actor.controller == COLLECTOR;
        if orphans && !is_orphaning(before) {
            let neighbours = server.kinds_in_use().flat_map(|kind| server.peek_all(kind, &object.key.namespace));
            self.spared.extend(neighbours.filter(|it| cites(it, object)).map(|it| (it.uid.clone(), object.clone())));
        } else if !orphans && is_orphaning(before) && !is_collector {
            // Someone has taken the promise back.
            self.spared.retain(|_, owner| owner.uid != object.uid);
        }
        if change.current().is_some_and(|now| !now.is_deleting()) {
            let regained = self.spared.get(&object.uid).filter(|it| cites(object, it) && !cites(before, it));
            let Some(owner) = regained.filter(|_| write.owner.is_some()) else { return Ok(()) };
            let message = format!("{actor} adopted {object} again for {owner}, whose deletion had orphaned it");
            return Err(Violation::about([&**object, owner], message));
        }
        let is_collected = is_collector && !before.is_deleting();
        match self.spared.swap_remove(&object.uid).filter(|owner| is_collected && cites(before, owner)) {
            Some(owner) => {
                let message = format!("{actor} deleted {object}, although the deletion of {owner} was to orphan it");
                Err(Violation::about([&**object, &owner], message))
            }
            None => Ok(()),
        }
    }
}
