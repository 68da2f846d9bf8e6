//! The keys of maps. One that is a field of some built-in type is interned; any other is a string.
//!
//! The interned names are those in the schema and never more, so a user's keys go when their map does, and no name
//! depends on what the process has met before.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::key_index::Bucket;
use super::text::Str;

/// A key of a map. A text that can be interned always is, so the two variants never hold the same text.
#[derive(Clone)]
pub(crate) enum Name {
    Interned(&'static Interned),
    Other(Str),
}

/// The name of a field, and all that would otherwise be worked out from its bytes each time.
pub(crate) struct Interned {
    pub(super) text: &'static str,
    /// The same text, for those who want to keep it.
    owned: Str,
    /// The first eight bytes, as a number that sorts as they do.
    prefix: u64,
    bucket: Bucket,
    /// From 0 up, in the order of the schema.
    pub(crate) number: usize,
}

static INTERNED: LazyLock<IndexMap<&str, Interned, FxBuildHasher>> = LazyLock::new(|| {
    let fields = include_str!("../schema/types.txt").lines().filter_map(|line| line.strip_prefix("  "));
    let mut names = IndexMap::default();
    for text in fields.map(|line| &line[..line.bytes().position(|byte| byte == b' ').unwrap_or(line.len())]) {
        let number = names.len();
        names.entry(text).or_insert_with(|| {
            let prefix = u64::from_be_bytes(std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)));
            Interned { text, owned: Str::new_static(text), prefix, bucket: Bucket::of(text), number }
        });
    }
    names
});

impl Name {
    pub(crate) fn new(text: impl AsRef<str> + Into<Str>) -> Name {
        INTERNED.get(text.as_ref()).map_or_else(|| Name::Other(text.into()), Name::Interned)
    }

    #[inline]
    pub(super) fn interned(&self) -> Option<&'static Interned> {
        if let Name::Interned(name) = self { Some(name) } else { None }
    }

    /// How many names are interned.
    pub(crate) fn count() -> usize {
        INTERNED.len()
    }

    #[inline]
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Name::Interned(name) => name.text,
            Name::Other(text) => text,
        }
    }

    #[inline]
    pub(crate) fn text(&self) -> &Str {
        match self {
            Name::Interned(name) => &name.owned,
            Name::Other(text) => text,
        }
    }

    #[inline]
    pub(super) fn bucket(&self) -> Bucket {
        match self {
            Name::Interned(name) => name.bucket,
            Name::Other(text) => Bucket::of(text),
        }
    }

    /// The order of their texts.
    #[inline]
    pub(super) fn order(&self, other: &Name) -> Ordering {
        match (self, other) {
            (Name::Interned(left), Name::Interned(right)) if left.prefix != right.prefix => {
                left.prefix.cmp(&right.prefix)
            }
            _ if self == other => Ordering::Equal,
            _ => self.as_str().cmp(other.as_str()),
        }
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Name) -> bool {
        match (self, other) {
            (Name::Interned(left), Name::Interned(right)) => std::ptr::eq(*left, *right),
            (Name::Other(left), Name::Other(right)) => left == right,
            _ => false,
        }
    }
}

impl Eq for Name {}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Name::Interned(name) => state.write_usize(name.number),
            Name::Other(text) => text.hash(state),
        }
    }
}

impl std::fmt::Debug for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Debug::fmt(self.as_str(), f)
    }
}
