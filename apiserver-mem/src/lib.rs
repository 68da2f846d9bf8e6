//! A Kubernetes API server as a plain state machine: a [`Request`] goes in, a [`Reply`] and watch events come out.
//!
//! This crate is internal to `towtank` and may change in any release.

pub mod api;
pub mod cel;
mod crd;
pub mod http;
mod json;
mod kind;
mod kinds;
mod managed;
mod memo;
mod meta;
pub mod names;
mod object;
mod patch;
mod pattern;
mod quantity;
pub mod quota;
mod registry;
mod request;
mod resource;
pub mod schema;
mod selector;
mod server;
mod status;
mod store;
mod tally;
mod time;
mod versions;

pub use fastrand::Rng;
pub use json::{Json, Map};
pub use kind::Kind;
pub use kinds::{Schedule, columns, inert, update_warnings, warnings};
pub use meta::{Key, Meta, OwnerReference};
pub use object::Object;
pub use patch::{Patch, last_applied_patch};
pub use quantity::Quantity;
pub use registry::Registry;
pub use request::{
    Action, Body, Caller, DeleteOptions, FieldValidation, Options, Page, Propagation, Query, Reply, Request,
    Subresource, Verb,
};
pub use resource::Resource;
pub use selector::{FieldSelector, Selector, SelectorIndex};
pub use server::Server;
pub use smol_str::{SmolStr as Str, format_smolstr as format_str};
pub use status::{Cause, Reason, Result, Status};
pub use store::{Change, Event, EventType, WatchId};
pub use tally::Tally;
pub use time::{Time, format_duration, parse_duration};

/// A hash map whose order depends only on the operations done to it.
pub type Table<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

/// A hash set whose order depends only on the operations done to it.
pub type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
