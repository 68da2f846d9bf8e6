use towtank_apiserver::{Change, Kind, Object, Verb};

use super::{Invariant, Verdict, Violation, Write};

#[derive(Default)]
pub(super) struct Ownership;

impl Invariant for Ownership {
    fn on_write(&mut self, Write { actor, owner, change, server, .. }: &Write) -> Verdict {
        let (Some(owner), Some(victim)) = (owner, &change.previous) else { return Ok(()) };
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
        let deed = if is_deletion { Verb::Delete } else { Verb::Update }.name();
        let message = format!(
            "{actor}, acting for {owner}, {deed}d {victim}, which {} {} controls",
            rightful.kind, rightful.name
        );
        let mut violation = Violation::about([&***owner, victim], message);
        let resource = server.registry().of_type(&rightful.api_version, &rightful.kind);
        violation.subjects.extend(resource.map(|resource| (resource.kind, victim.key.sibling(rightful.name.clone()))));
        Err(violation)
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
