use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Json, Kind, Meta, OwnerReference, Registry, Str, format_str, json};

/// An object of any kind. The store, its history and every cache share one `Arc<Object>` per version.
///
/// It dereferences to its metadata. [`crate::api`] has typed views of the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: Kind,
    pub meta: Meta,
    /// Every field but `apiVersion`, `kind` and `metadata`.
    pub body: Json,
}

impl Object {
    pub fn new(kind: Kind, meta: Meta, body: Json) -> Object {
        Object { kind, meta, body }
    }

    pub fn to_json(&self, api_version: &str) -> Json {
        let typed = self.body.clone().with("apiVersion", api_version).with("kind", self.kind.name);
        typed.with("metadata", self.meta.to_json())
    }

    /// This object of a built-in kind with another status, or `None` if the server would store that as no change.
    pub fn with_new_status(&self, status: Json) -> Option<Object> {
        let shape = Registry::built_in(self.kind).map(|resource| resource.shape.field_shape("status"));
        let status = shape.and_then(|shape| shape.stored_form(&status, &self.body["status"]).ok()).unwrap_or(status);
        (status != self.body["status"])
            .then(|| Object { body: self.body.clone().with("status", status), ..self.clone() })
    }

    /// An `ObjectReference` to this version of this object, of a built-in kind.
    pub fn reference(&self) -> Json {
        json! {
            "apiVersion": Registry::built_in(self.kind).map(|resource| &resource.api_version),
            "kind": Str::new_static(self.kind.name),
            "name": &self.key.name,
            "namespace": &self.key.namespace,
            "resourceVersion": format_str!("{}", self.resource_version),
            "uid": &self.uid,
        }
    }

    /// The reference by which this object, of a built-in kind, controls its dependents.
    pub fn controller_reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: Registry::built_in(self.kind).map(|resource| resource.api_version.clone()).unwrap_or_default(),
            kind: Str::new_static(self.kind.name),
            name: self.key.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}

impl Deref for Object {
    type Target = Meta;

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
