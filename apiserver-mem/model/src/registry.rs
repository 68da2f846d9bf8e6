//! The kinds that a server serves.

use std::sync::{Arc, LazyLock};

use crate::resource::BUILT_IN;
use crate::strategy::Strategy;
use crate::{Json, Kind, KindTable, Resource, Str, Table, Verb};

/// The built-in kinds, each in the version in which it is stored.
static STORED: LazyLock<KindTable<&Resource>> = LazyLock::new(|| {
    let mut stored = KindTable::default();
    for resource in BUILT_IN.iter().filter(|resource| resource.conversion.is_none()) {
        stored.get_or_insert_with(resource.kind, || resource);
    }
    stored
});

/// The built-in kinds and those of the established CustomResourceDefinitions. A clone is a cheap snapshot.
#[derive(Clone, Default)]
pub struct Registry {
    custom: Option<Arc<Table<Kind, Arc<Definition>>>>,
}

/// What one CustomResourceDefinition adds.
pub struct Definition {
    pub name: Str,
    /// The version that a request gets when it names none.
    pub storage: Resource,
    pub served: Vec<Resource>,
    /// The `webhook` of its `conversion`, if that is called.
    pub converter: Option<Json>,
    /// Only the kinds of an add-on have one.
    pub strategy: Option<&'static Strategy>,
}

impl Registry {
    /// Whether both are snapshots of the very same definitions.
    pub fn is_same(&self, other: &Registry) -> bool {
        self.custom.as_ref().map(Arc::as_ptr) == other.custom.as_ref().map(Arc::as_ptr)
    }

    /// The stored version of a built-in kind.
    #[inline]
    pub fn built_in(kind: Kind) -> Option<&'static Resource> {
        STORED.get(kind).copied()
    }

    /// The stored version of a kind.
    pub fn get(&self, kind: Kind) -> Option<&Resource> {
        Registry::built_in(kind).or_else(|| Some(&self.definition(kind)?.storage))
    }

    /// The stored version of each kind that has objects.
    pub fn all(&self) -> impl Iterator<Item = &Resource> {
        let built_in = STORED.values().copied().filter(|resource| resource.allows(Verb::Watch));
        built_in.chain(self.definitions().map(|definition| &definition.storage))
    }

    /// Every version of every kind that has a URL.
    pub fn served(&self) -> impl Iterator<Item = &Resource> {
        BUILT_IN.iter().chain(self.definitions().flat_map(|definition| &definition.served))
    }

    /// A stored kind in the version that a client speaks.
    pub fn in_version(&self, kind: Kind, api_version: &str) -> Option<&Resource> {
        let built_in = Registry::built_in(kind).filter(|resource| resource.api_version == api_version);
        built_in.or_else(|| self.served().find(|it| it.stored_kind() == kind && it.api_version == api_version))
    }

    /// The kind that an object or an owner reference names, in any version.
    pub fn of_type(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.all().find(|resource| resource.kind.is(api_version, kind))
    }

    /// The very version that an object names.
    pub fn exactly(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.served().find(|resource| resource.kind.name == kind && resource.api_version == api_version)
    }

    /// The kind that kubectl would take `text` for.
    pub fn spelled(&self, text: &str) -> Option<&Resource> {
        let (name, qualifier) = text.split_once('.').unwrap_or((text, ""));
        self.all().find(|resource| resource.is_spelled(name, qualifier))
    }

    fn definitions(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.custom.iter().flat_map(|definitions| definitions.values())
    }

    pub fn definition(&self, kind: Kind) -> Option<&Definition> {
        self.custom.as_ref()?.get(&kind).map(Arc::as_ref)
    }

    /// Starts to serve a custom kind, or replaces its definition. Snapshots that were taken keep the old one.
    pub fn define(&mut self, definition: impl Into<Arc<Definition>>) {
        let definition = definition.into();
        Arc::make_mut(self.custom.get_or_insert_default()).insert(definition.storage.kind, definition);
    }

    /// Stops serving the kind of the CustomResourceDefinition with this name.
    pub fn undefine(&mut self, name: &str) {
        if let Some(definitions) = &mut self.custom {
            Arc::make_mut(definitions).retain(|_, definition| definition.name != name);
        }
    }
}
