//! What an object can work out from its kind alone, with no server's registry to ask, if that is built in or an add-on's.

use crate::{Json, Object, OwnerReference, Registry, Str, json};

impl Object {
    /// This object of a built-in kind with another status, or `None` if the server would store that as no change.
    pub fn with_new_status(&self, status: Json) -> Option<Object> {
        if status == self.body["status"] {
            return None;
        }
        let shape = Registry::built_in(self.kind).map(|resource| resource.shape.field_shape("status"));
        let status = shape.and_then(|shape| shape.stored_form(&status, &self.body["status"]).ok()).unwrap_or(status);
        (status != self.body["status"])
            .then(|| Object { body: self.body.clone().with("status", status), ..self.clone() })
    }

    /// The kinds of add-ons are all in their first version.
    #[inline]
    fn api_version(&self) -> Str {
        Registry::built_in(self.kind)
            .map_or_else(|| Str::concat(&[self.kind.group, "/v1"]), |it| it.api_version.clone())
    }

    /// An `ObjectReference` to this version of this object.
    pub fn reference(&self) -> Json {
        json! {
            "apiVersion": self.api_version(),
            "kind": Str::new_static(self.kind.name),
            "name": &self.key.name,
            "namespace": &self.key.namespace,
            "resourceVersion": Str::from_int(self.resource_version),
            "uid": &self.uid,
        }
    }

    /// The reference by which this object controls its dependents.
    pub fn controller_reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: self.api_version(),
            kind: Str::new_static(self.kind.name),
            name: self.key.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}
