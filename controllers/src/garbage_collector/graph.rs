//! Who owns what, as far as the collector's caches show.

use std::sync::Arc;

use towtank_model::{Groups, Key, Kind, Object, OwnerReference, QuickTable, Registry, Set, Str};

/// How many owners are remembered as gone, to save asking again for each of their dependents.
const MOST_ABSENT: usize = 500;

/// An object as something refers to it.
///
/// The UID alone would not do: a reference from the wrong namespace finds nothing there, which says nothing about
/// the real owner (kubernetes#65200).
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub(super) kind: Kind,
    pub(super) key: Key,
    pub(super) uid: Str,
}

/// Why a reference cannot be followed.
pub(super) enum Unresolvable {
    /// The kind may yet be defined.
    UnknownKind,
    /// A cluster-scoped object cannot have a namespaced owner.
    NoNamespace,
}

impl Identity {
    pub(super) fn of(object: &Object) -> Identity {
        Identity { kind: object.kind, key: object.key.clone(), uid: object.uid.clone() }
    }

    /// What a reference means, read from the dependent's namespace.
    pub(super) fn of_owner(
        dependent: &Object,
        owner: &OwnerReference,
        registry: &Registry,
    ) -> Result<Identity, Unresolvable> {
        let resource = registry.of_type(&owner.api_version, &owner.kind).ok_or(Unresolvable::UnknownKind)?;
        let key = match (resource.namespaced, dependent.key.namespace.is_empty()) {
            (true, true) => return Err(Unresolvable::NoNamespace),
            (true, false) => dependent.key.sibling(owner.name.clone()),
            (false, _) => Key::cluster(owner.name.clone()),
        };
        Ok(Identity { kind: resource.kind, key, uid: owner.uid.clone() })
    }
}

impl AsRef<Key> for Identity {
    fn as_ref(&self) -> &Key {
        &self.key
    }
}

/// The newest version of every object that the informers have shown, and the references between them.
#[derive(Default)]
pub(super) struct Graph {
    /// By UID.
    objects: QuickTable<Str, Arc<Object>>,
    /// By the owner's UID, whether or not the owner has been seen.
    dependents: Groups<Str, Str>,
    /// Owners that are known not to exist. A UID is never used again, so that stays true.
    absent: Set<Identity>,
    /// Whether a UID alone identifies an owner, wherever the reference to it comes from.
    trusts_uids: bool,
}

impl Graph {
    pub(super) fn new(trusts_uids: bool) -> Graph {
        Graph { trusts_uids, ..Graph::default() }
    }

    pub(super) fn get(&self, identity: &Identity) -> Option<&Arc<Object>> {
        self.objects.get(&identity.uid).filter(|object| object.kind == identity.kind && object.key == identity.key)
    }

    /// The object that a reference leads to, if it has been seen and is where the reference says.
    pub(super) fn owner(&self, dependent: &Object, owner: &OwnerReference) -> Option<&Arc<Object>> {
        self.objects.get(&owner.uid).filter(|object| {
            let is_in_reach = object.key.namespace.is_empty() || object.key.namespace == dependent.key.namespace;
            (is_in_reach || self.trusts_uids)
                && object.key.name == owner.name
                && object.kind.is(&owner.api_version, &owner.kind)
        })
    }

    /// Whether the object of a reference's UID has been seen where no reference from this dependent can lead.
    pub(super) fn is_in_other_namespace(&self, dependent: &Object, owner: &OwnerReference) -> bool {
        let namespace = self.objects.get(&owner.uid).map(|object| &object.key.namespace);
        namespace.is_some_and(|it| !it.is_empty() && *it != dependent.key.namespace)
    }

    /// The objects that name this UID as an owner.
    pub(super) fn dependents(&self, uid: &Str) -> impl Iterator<Item = &Arc<Object>> {
        self.dependents.members(uid).filter_map(|dependent| self.objects.get(dependent))
    }

    pub(super) fn prefetch(&self, new: &Object) {
        self.objects.prefetch(&new.uid);
    }

    /// Returns the version that this one replaces.
    pub(super) fn insert(&mut self, object: &Arc<Object>) -> Option<Arc<Object>> {
        let old = self.objects.insert(&object.uid, object.clone());
        if old.as_ref().is_none_or(|old| !object.has_owners_of(old)) {
            old.iter().for_each(|old| self.unlink(old));
            self.link(object);
        }
        old
    }

    /// Records that there is no such object, and returns it if it had been seen.
    pub(super) fn remove(&mut self, identity: &Identity) -> Option<Arc<Object>> {
        if self.dependents.size_of(&identity.uid) > 0 {
            self.mark_absent(identity);
        }
        self.get(identity)?;
        self.objects.swap_remove(&identity.uid).inspect(|object| self.unlink(object))
    }

    /// Two references may have one UID, and the object must not be listed twice for that.
    fn link(&mut self, object: &Object) {
        let mut link = |owner: &Str| self.dependents.insert(owner, object.uid.clone());
        match &*object.owner_references {
            [only] => link(&only.uid),
            owners => Set::from_iter(owners.iter().map(|owner| &owner.uid)).into_iter().for_each(link),
        }
    }

    fn unlink(&mut self, object: &Object) {
        object.owner_references.iter().for_each(|owner| self.dependents.remove(&owner.uid, &object.uid));
    }

    pub(super) fn mark_absent(&mut self, identity: &Identity) {
        if self.absent.len() == MOST_ABSENT {
            self.absent.clear();
        }
        self.absent.insert(identity.clone());
    }

    pub(super) fn is_absent(&self, identity: &Identity) -> bool {
        self.absent.contains(identity) || self.trusts_uids && self.absent.iter().any(|it| it.uid == identity.uid)
    }
}

#[cfg(test)]
mod tests {
    use towtank_model::{Json, Meta};

    use super::*;

    #[test]
    fn an_object_that_cites_one_uid_twice_is_one_dependent() {
        let cite = |name: &str| OwnerReference { name: name.into(), uid: "owner".into(), ..OwnerReference::default() };
        let meta = Meta { uid: "own".into(), owner_references: [cite("a"), cite("b")].into(), ..Meta::default() };
        let mut graph = Graph::default();
        graph.insert(&Arc::new(Object::new(Kind::POD, meta, Json::Null)));
        assert_eq!(graph.dependents(&"owner".into()).count(), 1);
    }
}
