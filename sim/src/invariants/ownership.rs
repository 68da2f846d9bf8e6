//! A controller acting for one owner never changes or deletes an object that another owner controls.

use std::sync::Arc;

use towtank_apiserver::{Change, Kind, Object, OwnerReference, Verb};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct Ownership;

#[derive(Debug, thiserror::Error)]
#[error("{actor}, acting for {owner}, {}d {victim}, which {} {} controls", verb.name(), rightful.kind, rightful.name)]
struct Trespass {
    actor: Actor,
    owner: Arc<Object>,
    verb: Verb,
    victim: Arc<Object>,
    rightful: OwnerReference,
}

impl Finding for Trespass {}

impl Invariant for Ownership {
    fn follows(&self, _: Kind) -> bool {
        true
    }

    fn on_write(&mut self, Write { actor, owner, change, server, .. }: &Write) -> Verdict {
        let (Some(owner), Some(victim)) = (*owner, &change.previous) else { return Ok(()) };
        let Some(rightful) = victim.controller().filter(|controller| controller.uid != owner.uid) else {
            return Ok(());
        };
        let is_own_object = (victim.kind, &victim.key) == (owner.kind, &owner.key);
        // A StatefulSet hands a claim to the pod that it should go with, and may take it back.
        let is_lent = owner.kind == Kind::STATEFUL_SET && rightful.kind == Kind::POD.name;
        if is_own_object || is_lent || only_lets_go(owner, victim, change) {
            return Ok(());
        }
        let is_deletion = change.current().is_none_or(|now| now.is_deleting() && !victim.is_deleting());
        let verb = if is_deletion { Verb::Delete } else { Verb::Update };
        let finding =
            Trespass { actor: *actor, owner: owner.clone(), verb, victim: victim.clone(), rightful: rightful.clone() };
        let resource = server.registry().of_type(&rightful.api_version, &rightful.kind);
        let rightful = resource.map(|resource| (resource.kind, victim.key.sibling(rightful.name.clone())));
        Err(Violation::new(finding).about([owner, victim]).about_keys(rightful))
    }
}

/// Whether the write does no more than take the owner's own reference off the object.
fn only_lets_go(owner: &Object, before: &Object, change: &Change) -> bool {
    let mut released = before.clone();
    released.owner_references = before.owner_references.iter().filter(|it| it.uid != owner.uid).cloned().collect();
    released.resource_version = change.object.resource_version;
    released.managed_fields = change.object.managed_fields.clone();
    change.current().is_some_and(|after| **after == released)
}
