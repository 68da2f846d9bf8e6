//! Dependents that were garbage from the start, since all of their owners had gone.
//!
//! An owner can go between any read of it and the create of its dependent, and Kubernetes' own controllers go on making
//! these for as long as their cache shows the owner. The end state tells if one stays, or stands in for the right one.

use towtank_apiserver::{Change, EventType, Set, Str};

#[derive(Default)]
pub(crate) struct Garbage {
    /// The UIDs of what has been removed.
    gone: Set<Str>,
    /// The UIDs of such dependents.
    born: Set<Str>,
}

impl Garbage {
    /// Must be given every change, and says whether it is to such a dependent.
    pub(crate) fn follow(&mut self, Change { what, object, .. }: &Change) -> bool {
        let owners = &object.owner_references;
        match what {
            EventType::Added if !owners.is_empty() && owners.iter().all(|owner| self.gone.contains(&owner.uid)) => {
                self.born.insert(object.uid.clone());
            }
            EventType::Deleted => _ = self.gone.insert(object.uid.clone()),
            _ => {}
        }
        self.born.contains(&object.uid)
    }
}
