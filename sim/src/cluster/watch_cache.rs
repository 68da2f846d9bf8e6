//! Several API servers in front of one store. They differ only while one's watch cache is frozen.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{
    Action, Cause, Key, Kind, Object, Page, Reason, Reply, Request, Result, Server, Status, Table,
};

use super::faults::Fault;
use super::world::World;
use super::{ApiServer, ProcessId};

/// How long a server waits for its cache before it gives up on a read, or goes to the store.
const PATIENCE: Duration = Duration::from_secs(3);

/// What a watch cache held when it stopped.
pub(super) struct Frozen {
    pub(super) version: u64,
    objects: Table<Kind, Vec<Arc<Object>>>,
}

impl Frozen {
    fn of(server: &Server) -> Frozen {
        let sorted = |kind| {
            let mut objects: Vec<_> = server.peek_all(kind, "").cloned().collect();
            objects.sort_by(|left, right| left.key.cmp(&right.key));
            (kind, objects)
        };
        Frozen { version: server.resource_version(), objects: server.kinds_in_use().map(sorted).collect() }
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.get(&kind).into_iter().flatten()
    }

    /// The answer to a list that need not be current.
    pub(super) fn answer(&self, request: &Request) -> Option<Result<Reply>> {
        let Action::List(query) = &request.action else { return None };
        let oldest = query.resource_version?;
        if oldest > self.version {
            let mut status =
                Status::new(Reason::Timeout, format!("the watch cache is at version {}, not {oldest}", self.version));
            status.causes.push(Cause {
                reason: "ResourceVersionTooLarge",
                field: String::new(),
                message: status.message.clone(),
            });
            return Some(Err(status));
        }
        let namespace = &request.key.namespace;
        let is_wanted = |it: &&Arc<Object>| {
            (namespace.is_empty() || *namespace == it.key.namespace)
                && query.labels.matches(&it.labels)
                && query.fields.matches(it)
        };
        let items = self.all(request.kind).filter(is_wanted).cloned().collect();
        Some(Ok(Reply::List(Page { items, resource_version: self.version, ..Page::default() })))
    }

    /// How long the answer to a request takes, because the cache is not new enough for it.
    pub(super) fn delay_of(&self, request: &Request) -> Duration {
        match &request.action {
            Action::List(query) if query.resource_version.is_none_or(|oldest| oldest > self.version) => PATIENCE,
            _ => Duration::ZERO,
        }
    }

    /// Admission asks the store about a namespace only if the cache lacks it.
    pub(super) fn shows_as_active(&self, namespace: &str) -> bool {
        self.all(Kind::NAMESPACE).any(|it| it.key == Key::cluster(namespace) && !it.is_deleting())
    }
}

impl World {
    /// The watch cache that a process talks to, if it is frozen.
    pub(super) fn frozen_for(&self, process: ProcessId) -> Option<&Frozen> {
        if self.frozen.is_empty() { None } else { self.frozen.get(&self.faults.server_of(process)) }
    }

    /// Stops or restarts a server's cache, as the faults in force say.
    pub(super) fn freeze_or_thaw(&mut self, server: ApiServer) {
        if self.faults.has(&Fault::Freeze(server)) {
            self.frozen.entry(server).or_insert_with(|| Frozen::of(&self.server));
        } else {
            self.frozen.swap_remove(&server);
        }
    }
}
