//! The store and the API servers in front of it. They differ only while the watch cache of one is frozen.

use std::sync::Arc;
use std::time::Duration;

use local_channel::mpsc::{self, Receiver, Sender};
use parking_lot::Mutex;
use towtank_apiserver::{
    Action, Cause, Change, Key, Kind, Object, Page, Reason, Registry, Reply, Request, Result, Rng, Server, Status,
    Table, Time,
};

use super::{Settings, first_objects};
use crate::plan::{ApiServer, ClusterSpec};
use crate::trace::EntryId;

/// How long a server waits for its cache before it gives up on a read, or goes to the store.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct ApiServers {
    server: Server,
    frozen: Table<ApiServer, Frozen>,
    /// The kinds that are served, for guests, who parse their own HTTP and may do so on another thread.
    discovery: Arc<Mutex<Registry>>,
    /// Whether a definition has been written since the watches were last looked at.
    is_redefined: bool,
    /// The built-in controllers that wait for the first object of some kind. Those that have crashed go at the next.
    kind_listeners: Vec<Sender<Kind>>,
    kinds_announced: usize,
}

/// What a watch cache held when it stopped.
pub(super) struct Frozen {
    pub(super) fault: EntryId,
    pub(super) version: u64,
    /// Each kind in the order of its keys.
    objects: Table<Kind, Vec<Arc<Object>>>,
}

impl ApiServers {
    /// The cluster has been up for a while, so that a fault in the first step strikes none of these writes.
    pub(super) fn new(rng: Rng, spec: &ClusterSpec, settings: &Settings) -> ApiServers {
        let mut server = Server::with_config(spec.server.clone(), rng, settings.start);
        spec.controllers.kinds().for_each(|definition| server.add_kind(definition.clone()));
        first_objects::create(&mut server, spec, settings);
        server.take_changes().for_each(drop);
        let kinds_announced = server.kinds_in_use().len();
        ApiServers {
            kinds_announced,
            discovery: Arc::new(server.registry().clone().into()),
            server,
            frozen: Table::default(),
            is_redefined: false,
            kind_listeners: Vec::new(),
        }
    }

    /// Only before anything watches.
    pub(super) fn add_system_objects(&mut self, now: Time) {
        self.server.add_system_objects(now).expect("the system objects are valid");
        self.take_changes(&mut Vec::new());
    }

    pub(super) fn server(&self) -> &Server {
        &self.server
    }

    pub(super) fn server_mut(&mut self) -> &mut Server {
        &mut self.server
    }

    pub(super) fn discovery(&self) -> Arc<Mutex<Registry>> {
        self.discovery.clone()
    }

    pub(super) fn listen_for_kinds(&mut self) -> Receiver<Kind> {
        let (sender, receiver) = mpsc::channel();
        self.kind_listeners.push(sender);
        receiver
    }

    /// Takes the writes since the last call into an empty list, and makes known any kind that they have defined or first used.
    pub(super) fn take_changes(&mut self, changes: &mut Vec<Change>) {
        self.server.swap_changes(changes);
        if changes.iter().any(|change| change.object.kind == Kind::CUSTOM_RESOURCE_DEFINITION) {
            self.discovery.lock().clone_from(self.server.registry());
            self.is_redefined = true;
        }
        if self.server.kinds_in_use().len() > self.kinds_announced {
            self.announce_kinds();
        }
    }

    fn announce_kinds(&mut self) {
        for kind in self.server.kinds_in_use().skip(self.kinds_announced) {
            self.kind_listeners.retain(|listener| listener.send(kind).is_ok());
            self.kinds_announced += 1;
        }
    }

    /// Whether a definition has been written since this was last asked.
    pub(super) fn take_redefined(&mut self) -> bool {
        std::mem::take(&mut self.is_redefined)
    }

    /// A cache that is frozen already stays as it was.
    pub(super) fn freeze(&mut self, server: ApiServer, fault: EntryId) {
        self.frozen.entry(server).or_insert_with(|| Frozen::of(&self.server, fault));
    }

    pub(super) fn thaw(&mut self, server: ApiServer) {
        self.frozen.swap_remove(&server);
    }

    /// The watch cache of a server, if it is frozen. As that is rare, which server is meant is not asked otherwise.
    #[inline(always)]
    pub(super) fn frozen(&self, server: impl FnOnce() -> ApiServer) -> Option<&Frozen> {
        if self.frozen.is_empty() { None } else { self.frozen.get(&server()) }
    }
}

impl Frozen {
    fn of(server: &Server, fault: EntryId) -> Frozen {
        let sorted = |kind| {
            let mut objects: Vec<_> = server.peek_all(kind, "").cloned().collect();
            objects.sort_by(|left, right| left.key.cmp(&right.key));
            (kind, objects)
        };
        Frozen { fault, version: server.resource_version(), objects: server.kinds_in_use().map(sorted).collect() }
    }

    fn all(&self, kind: Kind) -> &[Arc<Object>] {
        self.objects.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// Whether it lacks any write to a kind.
    pub(super) fn is_behind(&self, kind: Kind, server: &Server) -> bool {
        server.peek_all(kind, "").count() != self.all(kind).len()
            || server.peek_all(kind, "").any(|object| object.resource_version > self.version)
    }

    /// The answer to a list that need not be current, or is streamed. `newest` is the version of the store.
    pub(super) fn answer(&self, request: &Request, newest: u64) -> Option<Result<Reply>> {
        let Action::List(query) = &request.action else { return None };
        // A stream comes from the cache alone, and so never goes to the store instead.
        let oldest = query.resource_version.or(query.initial_events.map(|_| newest))?;
        if oldest > self.version {
            let message = format!("the watch cache is at version {}, not {oldest}", self.version);
            let mut status = Status::new(Reason::Timeout, &message);
            status.causes.push(Cause { reason: "ResourceVersionTooLarge", field: String::new(), message });
            return Some(Err(status));
        }
        let namespace = &request.key.namespace;
        let is_wanted = |it: &&Arc<Object>| {
            (namespace.is_empty() || *namespace == it.key.namespace)
                && query.labels.matches(&it.labels)
                && query.fields.matches(it)
        };
        let items = self.all(request.kind).iter().filter(is_wanted).cloned().collect();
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
        let (all, key) = (self.all(Kind::NAMESPACE), Key::cluster(namespace));
        all.binary_search_by(|it| it.key.cmp(&key)).is_ok_and(|index| !all[index].is_deleting())
    }
}
