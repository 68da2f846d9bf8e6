//! An object: typed metadata, and a body of shared JSON.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Json, Kind, Meta};

/// The most that the body of one request may hold, as in Kubernetes. It bounds the size of an object.
pub const MOST_BODY_BYTES: usize = 3 << 20;

/// An object of any kind. The store, its history and every cache share one `Arc<Object>` per version.
///
/// It dereferences to its metadata. The module `api` has typed views of the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
// What nearly every reader wants comes first, here and in the metadata, and so takes two lines of the processor's cache.
#[repr(C)]
pub struct Object {
    pub kind: Kind,
    /// Every field but `apiVersion`, `kind` and `metadata`.
    pub body: Json,
    pub meta: Meta,
}

impl Object {
    pub fn new(kind: Kind, meta: Meta, body: Json) -> Object {
        Object { kind, meta, body }
    }

    pub fn to_json(&self, api_version: &str) -> Json {
        let typed = self.body.clone().with("apiVersion", api_version).with("kind", self.kind.name);
        typed.with("metadata", self.meta.to_json())
    }
}

impl Deref for Object {
    type Target = Meta;

    #[inline]
    fn deref(&self) -> &Meta {
        &self.meta
    }
}

impl DerefMut for Object {
    fn deref_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }
}

/// Such as `Pod web-0`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}
