//! What goes into the server and what comes out.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    Access, FieldSelector, Json, Key, Kind, Object, Patch, Selector, Set, Str, Subresource, User, Verb, WatchId,
};

/// One call to the API, whichever way it came.
#[derive(Clone, Debug)]
pub struct Request {
    pub kind: Kind,
    /// The name is empty for a collection, and then an empty namespace means every namespace.
    pub key: Key,
    pub subresource: Subresource,
    pub action: Action,
    pub options: Options,
    /// Who sent it. It is the administrator until the host says otherwise, or the server by [`Options::access`].
    pub user: User,
}

/// A verb, with what the request carries for it. What is large is boxed, as a request is moved many times.
#[derive(Clone, Debug)]
pub enum Action {
    Get,
    List(Box<Query>),
    Watch(Box<Query>),
    Create(Body),
    Update(Body),
    Patch(Patch),
    Delete(Box<DeleteOptions>),
    DeleteCollection(Box<(Query, DeleteOptions)>),
}

/// Built-in controllers send objects; everyone else sends JSON.
#[derive(Clone, Debug)]
pub enum Body {
    Object(Box<Object>),
    Json(Json),
}

/// What a client can ask of any request, and what the host knows of how it came.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The request reached a replica whose cache shows the namespace as active, whatever has become of it.
    pub takes_namespace_as_active: bool,
    pub dry_run: bool,
    pub field_validation: FieldValidation,
    /// The version that the request is in; the stored one if this is empty. Replies always hold the stored form.
    pub api_version: Str,
    /// `None` from inside the process, where new objects get no `managedFields`.
    pub caller: Option<Arc<Caller>>,
    /// Of a request that has yet to be authenticated and authorized.
    pub access: Option<Arc<Access>>,
}

/// A client that sent its request as text, as all do but the built-in controllers and the steps of a scenario.
#[derive(Debug)]
pub struct Caller {
    /// Its name in `managedFields`.
    pub manager: Str,
    /// The options of its get or its write as it sent them. Admission is shown the latter.
    pub options: Json,
    /// The paths that the text of the body had twice.
    pub repeated_fields: Vec<String>,
    pub body_bytes: usize,
    /// What the pipeline has to tell it. They are kept here so that whatever carries the request need not know.
    pub warnings: Mutex<Set<String>>,
}

/// What a field that the kind does not have leads to. It is never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldValidation {
    #[default]
    Ignore,
    Warn,
    Strict,
}

/// What a list or a watch asks for.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub labels: Selector,
    pub fields: FieldSelector,
    /// A list is at least this new. A watch starts just after it, or without it from the current state.
    pub resource_version: Option<u64>,
    /// Whether a list shows the objects just as they were at that version.
    pub is_exact: bool,
    pub limit: Option<usize>,
    /// The last key of the page before.
    pub after: Option<Box<Key>>,
    /// Whether a watch is sent [bookmarks](crate::Event::is_bookmark).
    pub bookmarks: bool,
    /// Whether a watch starts with the current state, whatever its version; a bookmark then marks the end of that.
    pub initial_events: Option<bool>,
}

/// What is `None` is left to the object or to its kind.
#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    pub grace_period_seconds: Option<i64>,
    pub propagation: Option<Propagation>,
    /// Preconditions.
    pub uid: Option<Str>,
    pub resource_version: Option<u64>,
}

/// What becomes of the dependents of a deleted object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Propagation {
    #[serde(alias = "Background")]
    Background,
    #[serde(alias = "Foreground")]
    Foreground,
    #[serde(alias = "Orphan")]
    Orphan,
}

/// What a request that succeeded is answered with.
#[derive(Clone, Debug)]
pub enum Reply {
    Object(Arc<Object>),
    Created(Arc<Object>),
    /// The object was removed, and was last like this.
    Gone(Arc<Object>),
    List(Page),
    Watching(WatchId),
}

/// The answer to a list, in the order of the keys.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub items: Vec<Arc<Object>>,
    pub resource_version: u64,
    /// How many more there are beyond the limit.
    pub remaining: usize,
}

impl Request {
    pub fn new(kind: Kind, key: Key, action: Action) -> Request {
        Request { kind, key, subresource: Subresource::None, action, options: Options::default(), user: User::admin() }
    }

    pub fn create(object: Object) -> Request {
        Request::new(object.kind, object.key.clone(), Action::Create(Body::Object(Box::new(object))))
    }

    pub fn update(object: Object) -> Request {
        Request::new(object.kind, object.key.clone(), Action::Update(Body::Object(Box::new(object))))
    }

    /// The same request, to a subresource.
    pub fn on(self, subresource: Subresource) -> Request {
        Request { subresource, ..self }
    }

    pub fn verb(&self) -> Verb {
        match self.action {
            Action::Get => Verb::Get,
            Action::List(_) => Verb::List,
            Action::Watch(_) => Verb::Watch,
            Action::Create(_) => Verb::Create,
            Action::Update(_) => Verb::Update,
            Action::Patch(_) => Verb::Patch,
            Action::Delete(_) | Action::DeleteCollection(_) => Verb::Delete,
        }
    }
}

impl Caller {
    pub fn new(manager: Str) -> Caller {
        Caller { manager, options: Json::Null, repeated_fields: Vec::new(), body_bytes: 0, warnings: Mutex::default() }
    }
}

impl Propagation {
    /// The finalizer by which the garbage collector holds the owner while it works.
    pub const fn finalizer(self) -> &'static str {
        match self {
            Propagation::Background => "",
            Propagation::Foreground => "foregroundDeletion",
            Propagation::Orphan => "orphan",
        }
    }

    /// The policy that an object's finalizers already ask for.
    pub fn held_by(object: &Object) -> Option<Propagation> {
        [Propagation::Orphan, Propagation::Foreground].into_iter().find(|it| object.has_finalizer(it.finalizer()))
    }
}

impl Reply {
    pub fn object(&self) -> Option<&Arc<Object>> {
        match self {
            Reply::Object(object) | Reply::Created(object) | Reply::Gone(object) => Some(object),
            Reply::List(_) | Reply::Watching(_) => None,
        }
    }

    pub fn into_object(self) -> Option<Arc<Object>> {
        match self {
            Reply::Object(object) | Reply::Created(object) | Reply::Gone(object) => Some(object),
            Reply::List(_) | Reply::Watching(_) => None,
        }
    }
}
