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

/// Has the processor fetch these objects, their names and the tops of their bodies, which changes nothing but the speed.
///
/// In a pass that does nothing else, it waits for many at once. It cannot get past the change of a reference count.
pub fn fetch_together<'a>(objects: impl Iterator<Item = &'a Object> + Clone) {
    let pass = |read: fn(&Object) -> usize| std::hint::black_box(objects.clone().fold(0, |all, it| all ^ read(it)));
    pass(|it| it.kind.index() ^ it.uid.len() ^ it.finalizers.len() ^ it.generate_name.len());
    pass(|it| it.body.map().len() ^ usize::from(it.key.name.is_char_boundary(1) ^ it.uid.is_char_boundary(1)));
    pass(|it| it.body.map().iter().map(|(_, part)| part.map().len()).sum());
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
