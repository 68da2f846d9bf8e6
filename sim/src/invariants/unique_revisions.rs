use std::sync::Arc;

use towtank_apiserver::{Kind, Object, Str, Table};

use super::{Invariant, Verdict, Violation, Write};

#[derive(Default)]
pub(super) struct UniqueRevisions {
    by_owner: Table<Str, Vec<Arc<Object>>>,
}

impl Invariant for UniqueRevisions {
    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        if change.object.kind != Kind::CONTROLLER_REVISION {
            return Ok(());
        }
        if let Some(owner) = change.previous.as_ref().and_then(|before| before.controller()) {
            self.by_owner.entry(owner.uid.clone()).or_default().retain(|other| other.uid != change.object.uid);
        }
        let Some((revision, owner)) = change.current().and_then(|it| Some((it, it.controller()?))) else {
            return Ok(());
        };
        let siblings = self.by_owner.entry(owner.uid.clone()).or_default();
        let twin = siblings.iter().find(|other| other.body["data"] == revision.body["data"]).cloned();
        siblings.push(revision.clone());
        let Some(twin) = twin else { return Ok(()) };
        let message = format!(
            "{actor} gave {} {} the revision {}, which holds the same data as {}",
            owner.kind, owner.name, revision.key.name, twin.key.name
        );
        let mut violation = Violation::about([&**revision, &twin], message);
        let resource = server.registry().of_type(&owner.api_version, &owner.kind);
        violation.subjects.extend(resource.map(|resource| (resource.kind, revision.key.sibling(owner.name.clone()))));
        Err(violation)
    }
}
