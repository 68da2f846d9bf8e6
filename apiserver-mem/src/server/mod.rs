//! The request pipeline: decode and default, admit, validate, commit.

mod admission;
mod create;
mod decode;
mod delete;
mod subresources;
mod update;

use std::sync::Arc;

use crate::store::{Filter, HISTORY, Store};
use crate::{
    Action, Change, Event, Key, Kind, Meta, Object, Options, Page, Part, Query, Reason, Registry, Reply, Request,
    Resource, Result, Rng, Status, Time, WatchId, json,
};

const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// An API server. It has no threads or clock, and all that it makes up comes from the generator that it is given.
pub struct Server {
    registry: Registry,
    store: Store,
    rng: Rng,
    allocations: admission::Allocations,
}

/// One request on its way through the pipeline.
struct Call<'a> {
    server: &'a mut Server,
    resource: &'a Resource,
    key: Key,
    part: Part,
    options: Options,
    now: Time,
}

impl Server {
    /// A server that holds the system namespaces and nothing else.
    pub fn new(rng: Rng, now: Time) -> Server {
        Server::with_history(rng, now, HISTORY)
    }

    /// `history` is how many changes of each kind a watch can resume from.
    pub fn with_history(rng: Rng, now: Time, history: usize) -> Server {
        let mut server =
            Server { registry: Registry::default(), store: Store::new(history), rng, allocations: Default::default() };
        for name in SYSTEM_NAMESPACES {
            let namespace = Object::new(Kind::NAMESPACE, Meta::named(Key::cluster(name)), json! {});
            server.handle(Request::create(namespace), now).expect("a system namespace is valid");
        }
        server
    }

    pub fn handle(&mut self, request: Request, now: Time) -> Result<Reply> {
        let verb = request.verb();
        let Request { kind, mut key, part, action, options } = request;
        let resource = self.registry.get(kind).filter(|it| it.has(part)).ok_or_else(Status::no_such_resource)?;
        if !resource.allows(verb) || !part.allows(verb) {
            return Err(Status::new(
                Reason::MethodNotAllowed,
                "the server does not allow this method on the requested resource",
            ));
        }
        if !resource.namespaced {
            key.namespace = Default::default();
        }
        let mut call = Call { server: self, resource, key, part, options, now };
        match action {
            Action::Get => call.stored().map(|object| Reply::Object(call.view(&object))),
            Action::List(query) => call.list(query).map(Reply::List),
            Action::Watch(query) => call.watch(query).map(Reply::Watching),
            Action::Create(body) if part == Part::Binding => call.bind(body),
            Action::Create(body) => call.create(body),
            Action::Update(body) => call.update(body),
            Action::Patch(patch) => call.patch(&patch),
            Action::Delete(options) => call.delete(&options),
        }
    }

    pub fn close_watch(&mut self, id: WatchId) {
        self.store.watches.close(id);
    }

    /// The writes committed since the last call, in order.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Change> {
        self.store.changes.drain(..)
    }

    /// What each watch has to deliver since the last call, in order.
    pub fn take_events(&mut self) -> impl Iterator<Item = (WatchId, Event)> {
        self.store.watches.events.drain(..)
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn resource_version(&self) -> u64 {
        self.store.resource_version()
    }

    /// The kinds that have ever had an object, in the order of their first.
    pub fn kinds_in_use(&self) -> impl ExactSizeIterator<Item = Kind> {
        self.store.kinds()
    }

    /// Looks into the store without a request, as checks and reports do.
    pub fn peek(&self, kind: Kind, key: &Key) -> Option<&Arc<Object>> {
        self.store.get(kind, key)
    }

    /// As [`Server::peek`], for one namespace or for all if it is empty. The order repeats but is not sorted.
    pub fn peek_all(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        self.store.scan(kind, namespace)
    }
}

impl Call<'_> {
    fn stored(&self) -> Result<Arc<Object>> {
        let stored = self.server.store.get(self.resource.kind, &self.key);
        stored.cloned().ok_or_else(|| Status::not_found(self.resource, &self.key.name))
    }

    fn conflict(&self, why: &str) -> Status {
        Status::conflict(self.resource, &self.key.name, why)
    }

    fn commit(&mut self, object: Object) -> Arc<Object> {
        if self.options.dry_run { Arc::new(object) } else { self.server.store.put(object) }
    }

    fn remove(&mut self, stored: &Arc<Object>) -> Arc<Object> {
        if self.options.dry_run { stored.clone() } else { self.server.store.remove(stored) }
    }

    fn filter(&self, query: Query) -> Result<Filter> {
        query.fields.check(self.resource)?;
        let (kind, namespace) = (self.resource.kind, self.key.namespace.clone());
        Ok(Filter { kind, namespace, labels: query.labels, fields: query.fields })
    }

    fn list(&self, query: Query) -> Result<Page> {
        let resource_version = self.server.resource_version();
        if let Some(wanted) = query.resource_version.filter(|wanted| *wanted > resource_version) {
            let message = format!("Timeout: Too large resource version: {wanted}, current: {resource_version}");
            return Err(Status::new(Reason::Timeout, message).because(
                "ResourceVersionTooLarge",
                "",
                "Too large resource version".into(),
            ));
        }
        Ok(Page { items: self.server.store.list(&self.filter(query)?), resource_version })
    }

    fn watch(&mut self, query: Query) -> Result<WatchId> {
        let from = query.resource_version.filter(|version| *version != 0);
        let filter = self.filter(query)?;
        self.server.store.watch(filter, from)
    }
}
