//! Which objects have to do with a violation. It may have thousands of subjects, and this is asked of every write.

use std::ops::Deref;

use towtank_apiserver::{Key, Kind, Object, Set};

use crate::invariants::Violation;

/// A violation, with its subjects in sets.
pub(in crate::report) struct Concern<'a> {
    violation: &'a Violation,
    keys: Set<(Kind, &'a Key)>,
    /// As an owner reference has them: the name of the kind, the namespace and the name.
    owners: Set<[&'a str; 3]>,
    kinds: Set<Kind>,
    namespaces: Set<&'a str>,
}

impl<'a> Concern<'a> {
    pub(in crate::report) fn of(violation: &'a Violation) -> Concern<'a> {
        let subjects = || violation.subjects.iter();
        Concern {
            violation,
            keys: subjects().map(|(kind, key)| (*kind, key)).collect(),
            owners: subjects().map(|(kind, key)| [kind.name, key.namespace.as_str(), key.name.as_str()]).collect(),
            kinds: subjects().map(|it| it.0).chain(violation.wanted.iter().map(|it| it.0)).collect(),
            namespaces: subjects().map(|(_, key)| key.namespace.as_str()).collect(),
        }
    }

    /// Whether the object is one of the subjects, depends on one, or is of the kind that was looked for.
    pub(in crate::report) fn concerns(&self, object: &Object) -> bool {
        let namespace = object.key.namespace.as_str();
        let mut owners = object.owner_references.iter();
        self.wanted.as_ref().is_some_and(|(kind, _)| *kind == object.kind)
            || self.has_subject(object)
            || owners.any(|it| self.owners.contains(&[it.kind.as_str(), namespace, it.name.as_str()]))
    }

    pub(super) fn has_subject(&self, object: &Object) -> bool {
        self.keys.contains(&(object.kind, &object.key))
    }

    /// Whether a subject is of this kind, or what was looked for.
    pub(super) fn has_kind(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    /// Whether a subject is in the object's namespace. An object that has no namespace is near to any subject.
    pub(super) fn is_near(&self, object: &Object) -> bool {
        let namespace = object.key.namespace.as_str();
        if namespace.is_empty() { !self.namespaces.is_empty() } else { self.namespaces.contains(namespace) }
    }
}

impl Deref for Concern<'_> {
    type Target = Violation;

    fn deref(&self) -> &Violation {
        self.violation
    }
}
