use towtank_apiserver::Key;

use super::{Invariant, Verdict, Violation, Write};

#[derive(Default)]
pub(super) struct LiveOwner;

impl Invariant for LiveOwner {
    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let Some(victim) =
            change.previous.as_ref().filter(|it| actor.controller == "garbage-collector" && !it.is_deleting())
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
        Err(Violation::about(
            [victim, owner].into_iter().chain(strays).map(|it| &**it),
            format!("{actor} deleted {victim}, whose owner {owner} is alive"),
        ))
    }
}
