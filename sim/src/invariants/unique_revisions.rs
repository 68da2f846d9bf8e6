//! No two ControllerRevisions of one owner hold the same data.

use std::sync::Arc;

use towtank_apiserver::{Kind, Object, OwnerReference, Str, Table};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct UniqueRevisions {
    by_owner: Table<Str, Vec<Arc<Object>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{actor} gave {} {} the revision {revision}, which holds the same data as {twin}", owner.kind, owner.name)]
struct DuplicateRevision {
    actor: Actor,
    owner: OwnerReference,
    revision: Str,
    twin: Str,
}

impl Finding for DuplicateRevision {}

impl Invariant for UniqueRevisions {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::CONTROLLER_REVISION
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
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
        let finding = DuplicateRevision {
            actor: *actor,
            owner: owner.clone(),
            revision: revision.key.name.clone(),
            twin: twin.key.name.clone(),
        };
        let resource = server.registry().of_type(&owner.api_version, &owner.kind);
        let owner = resource.map(|resource| (resource.kind, revision.key.sibling(owner.name.clone())));
        Err(Violation::new(finding).about([revision, &twin]).about_keys(owner))
    }
}
