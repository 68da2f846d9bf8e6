//! What the API server and its clients have in common: objects, kinds, schemas, selectors, patches, and requests
//! with their replies.
//!
//! Nothing here holds the state of a cluster. Code that depends on this crate alone, as the controllers do, can learn
//! of that state only by sending a [`Request`].
//!
//! This crate is internal to `towtank` and may change in any release.

mod access;
pub mod api;
mod bootstrap_token;
mod built_in;
pub mod custom;
mod defaults;
mod discards;
mod groups;
mod json;
mod kind;
mod kind_table;
mod meta;
pub mod names;
mod object;
pub mod patch;
pub mod pki;
mod prefetch;
mod quantity;
mod quick_table;
pub mod quota;
mod registry;
mod request;
mod resource;
mod schedule;
pub mod schema;
mod selector;
mod status;
pub mod strategy;
mod subresource;
mod table;
mod tally;
mod time;
mod user;
mod verb;
pub mod versions;
mod watch;

pub use access::{Access, Credential, Findings, Need, Permission};
pub use bootstrap_token::BootstrapToken;
pub use discards::Discards;
pub use fastrand::Rng;
pub use groups::{Groups, Multiset};
pub use json::{Json, List, LiteralKeys, Map, Str, Summary, same_text};
pub use kind::{GroupKind, Kind};
pub use kind_table::KindTable;
pub use meta::{Key, Meta, OwnerReference};
pub use object::{MOST_BODY_BYTES, Object};
pub use patch::{Patch, last_applied_patch, with_last_applied};
pub use prefetch::{Span, WorkingSet};
pub use quantity::Quantity;
pub use quick_table::{QuickHash, QuickTable};
pub use registry::{Definition, Registry};
pub use request::{
    Action, Body, Caller, DeleteOptions, FieldValidation, Options, Page, Propagation, Query, Reply, Request,
};
pub use resource::{BUILT_IN, Offered, Resource};
pub use schedule::Schedule;
pub use selector::{FieldSelector, Selector, SelectorIndex};
pub use status::{Cause, Reason, Result, Status, StatusFields, aggregate};
pub use subresource::Subresource;
pub use table::{GetOrDefault, Set, Table};
pub use tally::Tally;
pub use time::{Time, format_duration, parse_duration};
pub use user::{User, UserInfo};
pub use verb::Verb;
pub use watch::{Event, EventType, WatchId};
