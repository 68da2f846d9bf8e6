//! No object exists whose namespace is gone.

use std::sync::Arc;

use towtank_apiserver::{EventType, Key, Kind, Object};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::ProcessId;

#[derive(Default)]
pub(super) struct NoNamespaceLeftovers;

#[derive(Debug, thiserror::Error)]
#[error("{0} exists, and its namespace is gone")]
struct Leftover(Arc<Object>);

impl Finding for Leftover {}

impl Invariant for NoNamespaceLeftovers {
    fn follows(&self, _: Kind) -> bool {
        true
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let object = &change.object;
        let (namespace, leftover) = match change.what {
            EventType::Added if !object.key.namespace.is_empty() => (&object.key.namespace, Some(object)),
            // Whoever takes a namespace's finalizer off by hand asks for leftovers.
            EventType::Deleted if object.kind == Kind::NAMESPACE && actor.process != ProcessId::User => (
                &object.key.name,
                server.kinds_in_use().find_map(|kind| server.peek_all(kind, &object.key.name).next()),
            ),
            _ => return Ok(()),
        };
        let Some(leftover) = leftover.filter(|_| server.peek_cluster(Kind::NAMESPACE, namespace).is_none()) else {
            return Ok(());
        };
        let namespace = Key::cluster(namespace.clone());
        Err(Violation::new(Leftover(leftover.clone())).about([leftover]).about_keys([(Kind::NAMESPACE, namespace)]))
    }
}
