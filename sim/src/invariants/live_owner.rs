//! The garbage collector never deletes an object that has a live owner.

use std::sync::Arc;

use towtank_apiserver::{Key, Kind, Object};
use towtank_controllers::named;

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct LiveOwner;

#[derive(Debug, thiserror::Error)]
#[error("{actor} deleted {victim}, whose owner {owner} is alive")]
struct WronglyCollected {
    actor: Actor,
    victim: Arc<Object>,
    owner: Arc<Object>,
}

impl Finding for WronglyCollected {}

impl Invariant for LiveOwner {
    fn follows(&self, _: Kind) -> bool {
        true
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let Some(victim) =
            change.previous.as_ref().filter(|it| actor.controller == named::GARBAGE_COLLECTOR && !it.is_deleting())
        else {
            return Ok(());
        };
        if change.current().is_some_and(|now| !now.is_deleting()) {
            return Ok(());
        }
        let mut owners = victim.owner_references.iter().filter_map(|reference| {
            let resource = server.registry().of_type(&reference.api_version, &reference.kind)?;
            let namespace = if resource.namespaced { victim.key.namespace.as_str() } else { "" };
            let key = Key::new(namespace, reference.name.clone());
            server.peek(resource.kind, &key).filter(|owner| owner.uid == reference.uid)
        });
        let Some(owner) = owners.find(|owner| !owner.is_deleting()) else { return Ok(()) };
        // Whatever cites the owner from another namespace is likely to have misled the collector.
        let everything = server.kinds_in_use().flat_map(|kind| server.peek_all(kind, ""));
        let strays = everything.filter(|it| {
            it.key.namespace != victim.key.namespace && it.owner_references.iter().any(|it| it.uid == owner.uid)
        });
        let finding = WronglyCollected { actor: *actor, victim: victim.clone(), owner: owner.clone() };
        Err(Violation::new(finding).about([victim, owner]).about(strays))
    }
}
