//! The kinds that a server serves.

use std::sync::{Arc, LazyLock};

use rpds::RedBlackTreeMapSync as Tree;

use crate::kind::group_of;
use crate::resource::BUILT_IN;
use crate::strategy::Strategy;
use crate::{Json, Kind, KindTable, Resource, Str, Verb};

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
    custom: Option<Arc<Definitions>>,
}

/// Their parts are shared with earlier snapshots, so that one more definition does not copy all the others.
#[derive(Clone, Default)]
struct Definitions {
    /// By the index of the kind, each with its place in the order.
    by_kind: Tree<usize, (usize, Arc<Definition>)>,
    in_order: Tree<usize, Arc<Definition>>,
    by_name: Tree<Str, Kind>,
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
        built_in.or_else(|| self.versions(kind).find(|it| it.api_version == api_version))
    }

    /// Every version in which a stored kind is served.
    pub fn versions(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        self.served_with(move || self.definition(kind)).filter(move |it| it.stored_kind() == kind)
    }

    /// The version of a kind that a URL names.
    pub fn at(&self, group: &str, version: &str, plural: &str) -> Option<&Resource> {
        let mut candidates = self.served_with(|| self.definition_named(&Str::concat(&[plural, ".", group])));
        candidates.find(|it| it.plural == plural && it.kind.group == group && it.version() == version)
    }

    /// The built-in versions, and then those of one definition, which is looked for only if it comes to that.
    fn served_with<'a>(
        &self,
        definition: impl FnOnce() -> Option<&'a Definition>,
    ) -> impl Iterator<Item = &'a Resource> {
        BUILT_IN.iter().chain(std::iter::once_with(definition).flatten().flat_map(|it| &it.served))
    }

    /// The kind that an object or an owner reference names, in any version.
    pub fn of_type(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        let built_in = STORED.values().copied().find(|it| it.kind.is(api_version, kind) && it.allows(Verb::Watch));
        built_in.or_else(|| Some(&self.definition_of_type(api_version, kind)?.storage))
    }

    /// The very version that an object names.
    pub fn exactly(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        let mut candidates = self.served_with(|| self.definition_of_type(api_version, kind));
        candidates.find(|resource| resource.kind.name == kind && resource.api_version == api_version)
    }

    /// The kind that kubectl would take `text` for.
    pub fn spelled(&self, text: &str) -> Option<&Resource> {
        let (name, qualifier) = text.split_once('.').unwrap_or((text, ""));
        self.all().find(|resource| resource.is_spelled(name, qualifier))
    }

    fn definitions(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.custom.iter().flat_map(|definitions| definitions.in_order.values())
    }

    #[inline]
    pub fn definition(&self, kind: Kind) -> Option<&Definition> {
        Some(&self.custom.as_ref()?.by_kind.get(&kind.index())?.1)
    }

    fn definition_of_type(&self, api_version: &str, kind: &str) -> Option<&Definition> {
        self.definition(Kind::known(group_of(api_version), kind)?)
    }

    fn definition_named(&self, name: &str) -> Option<&Definition> {
        self.definition(*self.custom.as_ref()?.by_name.get(name)?).filter(|definition| definition.name == name)
    }

    /// Starts to serve a custom kind, or replaces its definition. Snapshots that were taken keep the old one.
    pub fn define(&mut self, definition: impl Into<Arc<Definition>>) {
        let definition = definition.into();
        let kind = definition.storage.kind;
        let Definitions { by_kind, in_order, by_name } = Arc::make_mut(self.custom.get_or_insert_default());
        let next = || in_order.last().map_or(0, |(last, _)| last + 1);
        let place = by_kind.get(&kind.index()).map_or_else(next, |(place, _)| *place);
        by_name.insert_mut(definition.name.clone(), kind);
        in_order.insert_mut(place, definition.clone());
        by_kind.insert_mut(kind.index(), (place, definition));
    }

    /// Stops serving the kind of the CustomResourceDefinition with this name.
    pub fn undefine(&mut self, name: &str) {
        let Some(kind) = self.definition_named(name).map(|definition| definition.storage.kind) else { return };
        let Definitions { by_kind, in_order, by_name } = Arc::make_mut(self.custom.get_or_insert_default());
        in_order.remove_mut(&by_kind[&kind.index()].0);
        by_kind.remove_mut(&kind.index());
        by_name.remove_mut(name);
    }
}
