//! The kinds that a server serves, a row each.

use std::sync::LazyLock;

use crate::kind::group_of;
use crate::kinds::{self, Rules};
use crate::schema::Shape;
use crate::{Kind, Part, Str, Table, Verb};

pub struct Resource {
    pub kind: Kind,
    pub api_version: Str,
    pub plural: Str,
    pub namespaced: bool,
    pub shape: Shape,
    pub verbs: Vec<Str>,
    pub short_names: Vec<Str>,
    pub categories: Vec<Str>,
    pub subresources: Vec<Str>,
    pub(crate) rules: &'static Rules,
}

static BUILT_IN: LazyLock<Table<Kind, Resource>> = LazyLock::new(|| {
    // Of two versions of a kind the preferred one is listed first, and is the one that is stored.
    let mut resources = Table::default();
    for resource in include_str!("schema/resources.txt").lines().skip(1).map(Resource::read) {
        if resource.allows(Verb::Watch) {
            resources.entry(resource.kind).or_insert(resource);
        }
    }
    resources
});

impl Resource {
    fn read(line: &'static str) -> Resource {
        let words: Vec<_> = line.split(' ').collect();
        let list = |index: usize| words[index].split(',').filter(|word| *word != "-").map(Str::new_static).collect();
        let kind = Kind { name: words[1], group: group_of(words[0]) };
        Resource {
            kind,
            api_version: Str::new_static(words[0]),
            plural: Str::new_static(words[2]),
            namespaced: words[3] == "namespaced",
            shape: Shape::named(words[4]),
            verbs: list(5),
            short_names: list(6),
            categories: list(7),
            subresources: list(8),
            rules: kinds::rules(kind),
        }
    }

    pub fn is_built_in(&self) -> bool {
        BUILT_IN.contains_key(&self.kind)
    }

    pub fn allows(&self, verb: Verb) -> bool {
        self.verbs.iter().any(|allowed| allowed == verb.name())
    }

    pub fn has(&self, part: Part) -> bool {
        part == Part::Whole || self.subresources.iter().any(|name| name == part.name())
    }

    /// Every name that kubectl takes for this kind, apart from case and a group after it.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        [self.kind.name, &self.plural].into_iter().chain(self.short_names.iter().map(Str::as_str))
    }

    /// Whether `text` is a spelling such as `Pod`, `po`, `deployments.apps` or `deployments.v1.apps`.
    fn is_spelled(&self, text: &str) -> bool {
        let (name, qualifier) = text.split_once('.').unwrap_or((text, ""));
        let version = self.api_version.rsplit('/').next().unwrap_or_default();
        let group = qualifier.strip_prefix(version).and_then(|rest| rest.strip_prefix('.')).unwrap_or(qualifier);
        self.spellings().any(|spelling| spelling.eq_ignore_ascii_case(name))
            && (group.is_empty() || format!("{}.", self.kind.group).starts_with(&format!("{group}.")))
    }
}

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Registry {}

impl Registry {
    pub fn built_in(kind: Kind) -> Option<&'static Resource> {
        BUILT_IN.get(&kind)
    }

    pub fn get(&self, kind: Kind) -> Option<&'static Resource> {
        Registry::built_in(kind)
    }

    pub fn all(&self) -> impl Iterator<Item = &'static Resource> {
        BUILT_IN.values()
    }

    /// The kind that an object or an owner reference names, in any version.
    pub fn of_type(&self, api_version: &str, kind: &str) -> Option<&'static Resource> {
        self.all().find(|resource| resource.kind.is(api_version, kind))
    }

    /// The kind that kubectl would take `text` for.
    pub fn spelled(&self, text: &str) -> Option<&'static Resource> {
        self.all().find(|resource| resource.is_spelled(text))
    }
}
