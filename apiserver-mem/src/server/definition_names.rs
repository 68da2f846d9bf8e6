//! The names that CustomResourceDefinitions have been given, and which of them wait for one.

use std::sync::Arc;

use crate::api::has_condition;
use crate::{BUILT_IN, Groups, Json, Key, Object, Set, Str, Table};

/// Within a group, a name is taken either among the names of types or among those in URLs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Realm {
    Types,
    Urls,
}

/// In the order in which Kubernetes reports them, each with its reason.
const FIELDS: [(&str, Realm, &str); 5] = [
    ("listKind", Realm::Types, "ListKindConflict"),
    ("kind", Realm::Types, "KindConflict"),
    ("shortNames", Realm::Urls, "ShortNamesConflict"),
    ("singular", Realm::Urls, "SingularConflict"),
    ("plural", Realm::Urls, "PluralConflict"),
];

#[derive(Default)]
pub(super) struct DefinitionNames {
    /// By group, realm and name, the definitions that have it.
    holders: Groups<(Str, Realm, Str), Key>,
    /// The version of each that the rest is from.
    noted: Table<Key, Arc<Object>>,
    /// Those whose names have not been accepted.
    waiting: Set<Key>,
    /// Whether a name has been given up since those were last asked for.
    has_freed: bool,
}

/// Each name at a path of a definition, with the reason that reports a conflict over it.
fn names_in<'a>(
    definition: &'a Object,
    path: &str,
) -> impl Iterator<Item = ((Str, Realm, Str), &'static str)> + use<'a> {
    let (group, names) = (definition.body.at("spec.group"), definition.body.at(path));
    FIELDS.into_iter().flat_map(move |(field, realm, reason)| {
        let each = names[field].items().iter().chain([&names[field]]).filter_map(Json::as_str);
        each.map(move |name| ((group.to_str(), realm, name.into()), reason))
    })
}

impl DefinitionNames {
    /// Takes in a definition as it is stored now.
    pub(super) fn note(&mut self, key: &Key, stored: Option<&Arc<Object>>) {
        let old = self.noted.swap_remove(key);
        for (name, _) in old.iter().flat_map(|old| names_in(old, "status.acceptedNames")) {
            self.holders.remove(&name, key);
        }
        let accepted = |it: &Arc<Object>| it.body.at("status.acceptedNames").clone();
        self.has_freed |= old.as_ref().map(accepted).is_some_and(|names| {
            names.map().iter().any(|(_, name)| !name.is_zero()) && Some(names) != stored.map(accepted)
        });
        // The one that has waited longest keeps its place.
        match stored.filter(|it| !has_condition(&it.body["status"], "NamesAccepted")) {
            Some(_) => self.waiting.insert(key.clone()),
            None => self.waiting.shift_remove(key),
        };
        let Some(stored) = stored else { return };
        for (name, _) in names_in(stored, "status.acceptedNames") {
            self.holders.insert(&name, key.clone());
        }
        self.noted.insert(key.clone(), stored.clone());
    }

    /// Those that wait for a name, if one has been given up since the last call.
    pub(super) fn due_for_another_try(&mut self) -> Vec<Key> {
        let has_freed = std::mem::take(&mut self.has_freed);
        self.waiting.iter().take_while(|_| has_freed).cloned().collect()
    }

    /// A name that another kind of the group has, and the reason that reports it.
    pub(super) fn conflict(&self, definition: &Object) -> Option<(&'static str, Str)> {
        let is_taken = |wanted @ (group, realm, name): &(Str, Realm, Str)| {
            let mut built_in = BUILT_IN.iter().filter(|it| it.kind.group == *group);
            built_in.any(|it| *name == if *realm == Realm::Types { it.kind.name } else { it.plural.as_str() })
                || self.holders.members(wanted).any(|it| *it != definition.key)
        };
        names_in(definition, "spec.names").find(|(name, _)| is_taken(name)).map(|((.., name), reason)| (reason, name))
    }
}
