//! The request pipeline: authenticate and authorize, decode and default, admit, validate, commit.
//!
//! Each request gets a `Handler`, whose methods are spread over the files here by verb and by stage. `write` puts the
//! stages of a write in order, and `call_out` suspends one between them to have a webhook called.

mod access;
mod admission;
mod binding;
mod bootstrap_tokens;
mod call_out;
mod create;
mod decode;
mod definition_names;
mod definitions;
mod delete;
mod eviction;
mod managed_fields;
mod read;
mod reviews;
mod rules;
mod strategies;
mod subresources;
mod tokens;
mod update;
mod write;

use std::sync::Arc;

pub use call_out::{Continuation, Progress};

use crate::crd;
use crate::kinds::check::{Check, validated};
use crate::kinds::{Rules, metadata};
use crate::store::{Filter, HISTORY, Store};
use crate::{
    Action, Change, Config, Event, Key, Kind, Meta, Object, Options, Page, Plugin, Registry, Reply, Request, Resource,
    Result, Rng, Set, Status, Str, Subresource, Time, User, WatchId, json,
};

const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// An API server. It has no threads or clock, and all that it makes up comes from the generator that it is given.
pub struct Server {
    config: Arc<Config>,
    registry: Registry,
    store: Store,
    rng: Rng,
    /// For the UIDs of Events, reviews and tokens, so that one more or fewer changes no other name.
    event_rng: Rng,
    allocations: admission::Allocations,
    precedents: admission::Precedents,
    just_scheduled: binding::JustScheduled,
    authorizer: access::Authorizer,
    former_versions: call_out::FormerVersions,
    definition_names: definition_names::DefinitionNames,
    notices: Set<String>,
}

/// What every stage of the pipeline knows about the request that it is working on.
struct Handler<'a> {
    server: &'a mut Server,
    /// The kind in its stored version, and in the version that the client speaks.
    resource: &'a Resource,
    served: &'a Resource,
    rules: &'static Rules,
    key: Key,
    subresource: Subresource,
    options: Options,
    user: User,
    /// What is stored under the key, if a webhook has had to bring that into the client's version.
    converted: Option<Arc<Object>>,
    now: Time,
}

impl Server {
    /// A server that holds the system namespaces and nothing else.
    pub fn new(rng: Rng, now: Time) -> Server {
        Server::with_history(rng, now, HISTORY)
    }

    /// It holds nothing at all.
    fn bare(config: Arc<Config>, rng: Rng, history: usize) -> Server {
        Server {
            allocations: admission::Allocations::new(&config),
            config,
            registry: Registry::default(),
            store: Store::new(history),
            event_rng: Rng::with_seed(!rng.get_seed()),
            rng,
            precedents: Default::default(),
            just_scheduled: Default::default(),
            authorizer: Default::default(),
            former_versions: Default::default(),
            definition_names: Default::default(),
            notices: Set::default(),
        }
    }

    pub fn with_config(config: Arc<Config>, rng: Rng, now: Time) -> Server {
        Server::bare(config, rng, HISTORY).with_system_namespaces(now)
    }

    /// `history` is how many changes of each kind a watch can resume from.
    pub fn with_history(rng: Rng, now: Time, history: usize) -> Server {
        Server::bare(Arc::default(), rng, history).with_system_namespaces(now)
    }

    fn with_system_namespaces(mut self, now: Time) -> Server {
        for name in SYSTEM_NAMESPACES {
            let body = json! { "spec": json! { "finalizers": ["kubernetes"] } };
            let namespace = Object::new(Kind::NAMESPACE, Meta::named(Key::cluster(name)), body);
            self.handle(Request::create(namespace), now).expect("a system namespace is valid");
        }
        self
    }

    /// Serves a request for a host that has nobody to call: each call-out counts as failed.
    pub fn handle(&mut self, request: Request, now: Time) -> Result<Reply> {
        let mut progress = self.begin(request, now);
        loop {
            progress = match progress {
                Progress::Done(reply) => return reply,
                Progress::CallOut(_, continuation) => {
                    self.resume(continuation, Err("there is nobody to call".into()), now)
                }
            };
        }
    }

    /// Serves a request until it is done or needs a webhook. In that case the host calls the webhook, serves other
    /// requests meanwhile, and brings the answer to [`Server::resume`].
    pub fn begin(&mut self, mut request: Request, now: Time) -> Progress {
        if matches!(request.action, Action::Create(_)) && request.kind == Kind::EVENT {
            self.store.prefetch(request.kind, &request.key);
        }
        match self.let_in(&mut request, now) {
            Err(status) => Progress::Done(Err(status)),
            Ok(()) if self.may_call_out(&request) => self.begin_in_stages(request, now),
            Ok(()) => Progress::Done(self.serve(request, now)),
        }
    }

    /// Serves a request in one go, and asks no webhook.
    fn serve(&mut self, request: Request, now: Time) -> Result<Reply> {
        self.then_reconcile_definitions(request.kind, now, |server| server.dispatch(request, now))
    }

    fn dispatch(&mut self, request: Request, now: Time) -> Result<Reply> {
        // The handler borrows its kind from this snapshot, which leaves it free to change the server.
        let registry = self.registry.clone();
        let Some(resource) = registry.get(request.kind) else { return self.read_retired(request) };
        let (mut handler, action) = Handler::new(self, &registry, resource, request, now)?;
        match action {
            Action::Get => handler.get().map(Reply::Object),
            Action::List(query) => handler.list(&query).map(Reply::List),
            Action::Watch(query) => handler.watch(&query).map(Reply::Watching),
            Action::DeleteCollection(what) => handler.delete_collection(&what.0, &what.1).map(Reply::List),
            action => handler.write(action),
        }
    }

    /// Built-in controllers have no discovery to tell them that a definition is gone, or back. So their informers
    /// can go on listing and watching its kind.
    fn read_retired(&mut self, Request { kind, key, action, options, .. }: Request) -> Result<Reply> {
        match action {
            _ if !options.api_version.is_empty() || self.kinds_in_use().all(|used| used != kind) => {
                Err(Status::no_such_resource())
            }
            Action::List(_) => Ok(Reply::List(Page { resource_version: self.resource_version(), ..Page::default() })),
            Action::Watch(query) => {
                self.store.watch(Filter::new(kind, key.namespace, &query), &query).map(Reply::Watching)
            }
            _ => Err(Status::no_such_resource()),
        }
    }

    pub fn close_watch(&mut self, id: WatchId) {
        self.store.watches.close(id);
    }

    /// What tells a watch how far it has come, if it asked for that. It belongs after every event taken so far.
    pub fn bookmark(&self, id: WatchId) -> Option<Event> {
        self.store.watches.bookmark(id, self.store.resource_version())
    }

    /// The writes committed since the last call, in order.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Change> {
        self.store.changes.drain(..)
    }

    /// What each watch has to deliver since the last call, in order.
    pub fn take_events(&mut self) -> impl Iterator<Item = (WatchId, Event)> {
        self.store.watches.events.drain(..)
    }

    pub fn has_events(&self) -> bool {
        !self.store.watches.events.is_empty()
    }

    pub fn has_changes(&self) -> bool {
        !self.store.changes.is_empty()
    }

    /// As [`Server::take_events`], in exchange for an empty list, so that nothing is moved or allocated.
    pub fn swap_events(&mut self, empty: &mut Vec<(WatchId, Event)>) {
        std::mem::swap(&mut self.store.watches.events, empty);
    }

    /// The same for [`Server::take_changes`].
    pub fn swap_changes(&mut self, empty: &mut Vec<Change>) {
        std::mem::swap(&mut self.store.changes, empty);
    }

    /// What has been let through that a real cluster would have refused, or would have asked a webhook about.
    pub fn notices(&self) -> impl ExactSizeIterator<Item = &String> {
        self.notices.iter()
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

    /// As [`Server::peek`], for one who has no key at hand.
    pub fn peek_in(&self, kind: Kind, namespace: &Str, name: &Str) -> Option<&Arc<Object>> {
        self.store.get_in(kind, namespace, name)
    }

    /// As [`Server::peek`], for a kind that is in no namespace.
    pub fn peek_cluster(&self, kind: Kind, name: &str) -> Option<&Arc<Object>> {
        self.store.get_cluster(kind, name)
    }

    /// How many objects of a kind are stored.
    pub fn count(&self, kind: Kind) -> usize {
        self.store.count(kind)
    }

    /// As [`Server::peek`], for one namespace or for all if it is empty. The order repeats but is not sorted.
    pub fn peek_all(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        self.store.scan(kind, namespace)
    }
}

impl<'a> Handler<'a> {
    /// Fails if the kind is not served in that version, or with that subresource or verb.
    fn new(
        server: &'a mut Server,
        registry: &'a Registry,
        resource: &'a Resource,
        request: Request,
        now: Time,
    ) -> Result<(Handler<'a>, Action)> {
        let verb = request.verb();
        let Request { kind, mut key, subresource, action, options, user } = request;
        let served = match options.api_version.as_str() {
            "" => Some(resource),
            api_version => registry.in_version(kind, api_version),
        };
        let served = served.filter(|served| served.has(subresource)).ok_or_else(Status::no_such_resource)?;
        if !resource.allows(verb) || !subresource.allows(verb) {
            return Err(Status::method_not_allowed());
        }
        if !resource.namespaced {
            key.namespace = Default::default();
        }
        let rules = rules::of(resource);
        Ok((Handler { server, resource, served, rules, key, subresource, options, user, converted: None, now }, action))
    }

    #[inline]
    fn is_on(&self, plugin: Plugin) -> bool {
        self.server.config.plugins.has(plugin)
    }

    fn stored(&self) -> Result<Arc<Object>> {
        let stored = self.converted.as_ref().or_else(|| self.server.store.get(self.resource.kind, &self.key));
        stored.cloned().ok_or_else(|| Status::not_found(self.served, &self.key.name))
    }

    fn conflict(&self, why: &str) -> Status {
        Status::conflict(self.served, &self.key.name, why)
    }

    /// Stores the object that the request addresses. A dry run gets it back without a new resourceVersion.
    fn commit(&mut self, mut object: Box<Object>) -> Arc<Object> {
        if let Some(custom) =
            self.served.custom.as_ref().filter(|_| self.served.api_version != self.resource.api_version)
        {
            object.body = custom.as_stored(&object.body);
        }
        let body_bytes = self.options.caller.as_ref().map_or(0, |caller| caller.body_bytes);
        if self.options.dry_run { object.into() } else { self.server.store.put(object, body_bytes) }
    }

    /// Stores a change to some other object than the one that the request addresses.
    fn commit_aside(&mut self, object: Object) {
        if !self.options.dry_run {
            self.server.store.put(object.into(), 0);
        }
    }

    fn remove(&mut self, stored: &Arc<Object>) -> Arc<Object> {
        if self.options.dry_run { stored.clone() } else { self.server.store.remove(stored) }
    }

    /// Only a client is told, so for others the warnings are not even made.
    fn warn(&self, warnings: impl FnOnce() -> Vec<String>) {
        if let Some(caller) = &self.options.caller {
            caller.warnings.lock().extend(warnings());
        }
    }

    /// Judges the metadata, then the content by the kind's rules or by its definition's schema.
    fn validate(&self, new: &Object, stored: Option<&Object>, content: impl FnOnce(&Check)) -> Result<()> {
        let judged = validated(new.kind, &new.key.name, &new.body, |root| {
            metadata::validate(root, self.resource, self.rules.name, new, stored.map(|stored| &stored.meta));
            content(root);
        });
        let Some(custom) = &self.served.custom else { return judged };
        let old = stored.map(|stored| self.served.to_json(stored));
        let found = judged.err().map_or_else(Vec::new, Status::into_causes);
        let causes = crd::validate(custom, &new.to_json(&self.served.api_version), old.as_ref(), found);
        if !causes.is_empty() {
            return Err(Status::invalid(new.kind, &new.key.name, causes));
        }
        self.warn(|| crd::finalizer_warnings(new, stored));
        Ok(())
    }
}
