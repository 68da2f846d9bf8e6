//! One version of one kind, as a server serves it.

use std::borrow::Cow;
use std::sync::LazyLock;

use crate::custom::CustomVersion;
use crate::kind::group_of;
use crate::schema::Shape;
use crate::versions::{self, Conversion};
use crate::{Json, Kind, Object, Str, Subresource, Verb, format_str};

/// What discovery says of a kind in one version, and the shape of its objects.
pub struct Resource {
    pub kind: Kind,
    pub api_version: Str,
    pub plural: Str,
    pub singular: Str,
    pub namespaced: bool,
    /// Of a custom resource this has only the metadata.
    pub shape: Shape,
    pub offered: Offered,
    pub short_names: Vec<Str>,
    pub categories: Vec<Str>,
    /// Its place in [`BUILT_IN`], by which others can index a table of their own. `None` for a custom resource.
    pub index: Option<usize>,
    /// What the definition of a custom resource says about this version.
    pub custom: Option<CustomVersion>,
    /// For a built-in version that is not the stored one.
    pub conversion: Option<&'static Conversion>,
}

/// The verbs and the subresources of a kind, by the names and in the order that discovery gives.
pub struct Offered {
    verbs: Vec<Str>,
    subresources: Vec<Str>,
    /// For each [`Verb`] and each [`Subresource`] whether it is among those, as every request asks.
    has_verb: [bool; Verb::ALL.len()],
    has_subresource: [bool; Subresource::SUBRESOURCES.len() + 1],
}

impl Offered {
    pub fn new(verbs: Vec<Str>, subresources: Vec<Str>) -> Offered {
        let mut has_subresource = [true; _];
        for subresource in Subresource::SUBRESOURCES {
            has_subresource[subresource as usize] = subresources.iter().any(|name| name == subresource.name());
        }
        let has_verb = Verb::ALL.map(|verb| verbs.iter().any(|name| name == verb.name()));
        Offered { verbs, subresources, has_verb, has_subresource }
    }

    pub fn verbs(&self) -> &[Str] {
        &self.verbs
    }

    pub fn subresources(&self) -> &[Str] {
        &self.subresources
    }
}

/// In the order of discovery.
pub static BUILT_IN: LazyLock<Vec<Resource>> =
    LazyLock::new(|| include_str!("schema/resources.txt").lines().skip(1).enumerate().map(Resource::read).collect());

impl Resource {
    /// Reads a line of `resources.txt`.
    fn read((index, line): (usize, &'static str)) -> Resource {
        let words: Vec<_> = line.split(' ').collect();
        let list = |index: usize| words[index].split(',').filter(|word| *word != "-").map(Str::new_static).collect();
        let kind = Kind::new(group_of(words[0]), words[1]);
        Resource {
            kind,
            api_version: Str::new_static(words[0]),
            plural: Str::new_static(words[2]),
            singular: kind.name.to_ascii_lowercase().into(),
            namespaced: words[3] == "namespaced",
            shape: Shape::named(words[4]),
            offered: Offered::new(list(5), list(8)),
            short_names: list(6),
            categories: list(7),
            index: Some(index),
            custom: None,
            conversion: versions::conversion(words[0], kind.name),
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.custom.is_none()
    }

    /// The kind under which the objects are kept, and which a request names.
    pub fn stored_kind(&self) -> Kind {
        self.conversion.map_or(self.kind, |conversion| conversion.stored_kind)
    }

    /// The status that a new object starts with.
    pub fn empty_status(&self) -> Json {
        self.shape.field("status").map_or(Json::Null, |status| status.zero().clone())
    }

    /// The `apiVersion` without its group.
    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn list_kind(&self) -> Str {
        self.custom.as_ref().map_or_else(|| format_str!("{}List", self.kind), |custom| custom.list_kind.clone())
    }

    #[inline]
    pub fn allows(&self, verb: Verb) -> bool {
        self.offered.has_verb[verb as usize]
    }

    /// By name, for `deletecollection`, which is no [`Verb`].
    pub fn has_verb(&self, verb: &str) -> bool {
        self.offered.verbs.iter().any(|allowed| allowed == verb)
    }

    #[inline]
    pub fn has(&self, subresource: Subresource) -> bool {
        self.offered.has_subresource[subresource as usize]
    }

    /// Every name that kubectl takes for this kind, apart from case and a group after it.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        [self.kind.name, &self.plural, &self.singular].into_iter().chain(self.short_names.iter().map(Str::as_str))
    }

    /// Whether these are the parts, before and after the first dot, of a spelling such as `Pod`, `po`,
    /// `deployments.apps` or `deployments.v1.apps`.
    pub(crate) fn is_spelled(&self, name: &str, qualifier: &str) -> bool {
        let is_of_group = || {
            let group = qualifier.strip_prefix(self.version()).and_then(|rest| rest.strip_prefix('.'));
            let group = group.unwrap_or(qualifier);
            group.is_empty() || format!("{}.", self.kind.group).starts_with(&format!("{group}."))
        };
        self.spellings().any(|spelling| spelling.eq_ignore_ascii_case(name)) && is_of_group()
    }

    /// A stored object as this version has it.
    pub fn present<'a>(&self, stored: &'a Object) -> Cow<'a, Object> {
        match (self.conversion, &self.custom) {
            (Some(conversion), _) => Cow::Owned((conversion.from_stored)(stored.clone())),
            (_, Some(custom)) => Cow::Owned(Object { body: custom.as_read(&stored.body), ..stored.clone() }),
            _ => Cow::Borrowed(stored),
        }
    }

    /// A stored object as a client of this version gets it.
    pub fn to_json(&self, stored: &Object) -> Json {
        self.present(stored).to_json(&self.api_version)
    }
}
