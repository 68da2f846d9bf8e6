//! The metadata that objects of every kind have. It is typed, since nearly every reader starts there.

use std::fmt;
use std::sync::Arc;

use crate::{Json, Map, Str, Time, json};

/// Where an object is, among those of its kind. The namespace is empty for a cluster-scoped one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Str,
    pub name: Str,
}

impl Key {
    pub fn new(namespace: impl Into<Str>, name: impl Into<Str>) -> Key {
        Key { namespace: namespace.into(), name: name.into() }
    }

    /// The key of an object that is in no namespace.
    pub fn cluster(name: impl Into<Str>) -> Key {
        Key::new("", name)
    }

    /// Another name in the same namespace.
    pub fn sibling(&self, name: impl Into<Str>) -> Key {
        Key::new(self.namespace.clone(), name)
    }
}

impl AsRef<Key> for Key {
    fn as_ref(&self) -> &Key {
        self
    }
}

/// As people say it: the namespace is left out when it is `default`.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            "" | "default" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// An entry of `ownerReferences`. Its flags are optional so that an absent one is not written back as false.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct OwnerReference {
    pub api_version: Str,
    pub kind: Str,
    pub name: Str,
    pub uid: Str,
    pub controller: Option<bool>,
    pub block_owner_deletion: Option<bool>,
}

impl OwnerReference {
    pub fn is_controller(&self) -> bool {
        self.controller == Some(true)
    }

    /// Whether a deletion of the owner in the foreground waits for this dependent.
    pub fn blocks_owner_deletion(&self) -> bool {
        self.block_owner_deletion == Some(true)
    }

    fn from_json(json: &Json) -> OwnerReference {
        let flag = |key| json[key].is_set().then(|| json[key].is_true());
        OwnerReference {
            api_version: json["apiVersion"].to_str(),
            kind: json["kind"].to_str(),
            name: json["name"].to_str(),
            uid: json["uid"].to_str(),
            controller: flag("controller"),
            block_owner_deletion: flag("blockOwnerDeletion"),
        }
    }
}

impl From<&OwnerReference> for Json {
    fn from(reference: &OwnerReference) -> Json {
        json! {
            "apiVersion": &reference.api_version,
            "blockOwnerDeletion": reference.block_owner_deletion,
            "controller": reference.controller,
            "kind": &reference.kind,
            "name": &reference.name,
            "uid": &reference.uid,
        }
    }
}

/// The `metadata` of an object. A zero or an empty string means that the field is not set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Meta {
    pub resource_version: u64,
    /// When the object is due to be gone, which is at the end of its grace period.
    pub deletion_timestamp: Option<Time>,
    pub key: Key,
    pub uid: Str,
    /// Shared, since every version of an object, and every pod of one owner, has the same.
    pub owner_references: Arc<[OwnerReference]>,
    pub labels: Map,
    pub annotations: Map,
    pub generation: i64,
    pub finalizers: Vec<Str>,
    pub creation_timestamp: Option<Time>,
    pub deletion_grace_period_seconds: Option<i64>,
    pub generate_name: Str,
    pub managed_fields: Json,
}

thread_local! {
    // The empty list of `Arc::default` is one for all threads, and parallel runs would fight over its reference count.
    static NO_OWNERS: Arc<[OwnerReference]> = Arc::new([]);
}

impl Default for Meta {
    fn default() -> Meta {
        Meta::named(Key::default())
    }
}

impl Meta {
    pub fn named(key: Key) -> Meta {
        Meta {
            key,
            generate_name: Str::default(),
            uid: Str::default(),
            resource_version: 0,
            generation: 0,
            creation_timestamp: None,
            deletion_timestamp: None,
            deletion_grace_period_seconds: None,
            labels: Map::new(),
            annotations: Map::new(),
            owner_references: NO_OWNERS.try_with(Arc::clone).unwrap_or_default(),
            finalizers: Vec::new(),
            managed_fields: Json::Null,
        }
    }

    /// The one owner that manages this object.
    #[inline]
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|reference| reference.is_controller())
    }

    /// By UID, since an owner that was deleted and made again under its name is another.
    pub fn is_controlled_by(&self, owner: &Meta) -> bool {
        self.controller().is_some_and(|reference| reference.uid == owner.uid)
    }

    /// Whether another version of the object has the same owners. They mostly share the list, which settles it at once.
    #[inline]
    pub fn has_owners_of(&self, other: &Meta) -> bool {
        Arc::ptr_eq(&self.owner_references, &other.owner_references) || self.owner_references == other.owner_references
    }

    /// Whether it has been deleted, and waits for a grace period or a finalizer.
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|held| held == finalizer)
    }

    /// Reads metadata that has been checked against its schema. Fails on a resourceVersion that is not a number.
    pub fn from_json(json: &Json) -> Result<Meta, std::num::ParseIntError> {
        let time = |key| json[key].as_str().and_then(Time::parse);
        Ok(Meta {
            key: Key::new(json["namespace"].to_str(), json["name"].to_str()),
            generate_name: json["generateName"].to_str(),
            uid: json["uid"].to_str(),
            resource_version: json["resourceVersion"].as_str().map_or(Ok(0), str::parse)?,
            generation: json["generation"].int(),
            creation_timestamp: time("creationTimestamp"),
            deletion_timestamp: time("deletionTimestamp"),
            deletion_grace_period_seconds: json["deletionGracePeriodSeconds"].as_int(),
            labels: json["labels"].map().clone(),
            annotations: json["annotations"].map().clone(),
            owner_references: json["ownerReferences"].items().iter().map(OwnerReference::from_json).collect(),
            finalizers: json["finalizers"].items().iter().map(Json::to_str).collect(),
            managed_fields: json["managedFields"].clone(),
        })
    }

    /// Leaves out what is not set, as Go does.
    pub fn to_json(&self) -> Json {
        json! {
            "annotations": Json::unless_zero(&self.annotations),
            "creationTimestamp": self.creation_timestamp,
            "deletionGracePeriodSeconds": self.deletion_grace_period_seconds,
            "deletionTimestamp": self.deletion_timestamp,
            "finalizers": Json::unless_zero(Json::from_iter(&self.finalizers)),
            "generateName": Json::unless_zero(&self.generate_name),
            "generation": Json::unless_zero(self.generation),
            "labels": Json::unless_zero(&self.labels),
            "managedFields": Json::unless_zero(&self.managed_fields),
            "name": Json::unless_zero(&self.key.name),
            "namespace": Json::unless_zero(&self.key.namespace),
            "ownerReferences": Json::unless_zero(Json::from_iter(self.owner_references.iter())),
            "resourceVersion": (self.resource_version != 0).then(|| Str::from_int(self.resource_version)),
            "uid": Json::unless_zero(&self.uid),
        }
    }
}
