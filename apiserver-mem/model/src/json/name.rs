//! The keys of maps. One that is a field of some built-in type is interned; any other is a string.
//!
//! The interned names are those in the schema and never more, so a user's keys go when their map does, and no name
//! depends on what the process has met before.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Str;
use super::key_index::Bucket;

/// The first eight bytes, the last four and the length tell a text of up to this length from every other.
const SHORT: usize = 12;
const NOT_INTERNED: u16 = u16::MAX;

/// A key of a map. It has its ends as numbers, so that to compare it with a literal seldom takes a look at its text.
#[derive(Clone)]
pub(crate) struct Name {
    head: u64,
    tail: u32,
    len: u8,
    bucket: Bucket,
    number: u16,
    text: Str,
}

static INTERNED: LazyLock<IndexMap<&str, Name, FxBuildHasher>> = LazyLock::new(|| {
    let fields = include_str!("../schema/types.txt").lines().filter_map(|line| line.strip_prefix("  "));
    let mut names = IndexMap::default();
    for text in fields.map(|line| &line[..line.bytes().position(|byte| byte == b' ').unwrap_or(line.len())]) {
        let number = names.len() as u16;
        names.entry(text).or_insert_with(|| Name::numbered(Str::new_static(text), number));
    }
    names
});

/// The first eight bytes and then zeros, as a number that sorts as they do.
#[inline(always)]
fn head(text: &str) -> u64 {
    let bytes = text.as_bytes();
    if let Some(first) = bytes.first_chunk() {
        return u64::from_be_bytes(*first);
    }
    // Where the parts overlap, they agree.
    let ending_at = |end: usize, part: u32| u64::from(part) << (64 - 8 * end);
    match (bytes.first_chunk(), bytes.last_chunk(), bytes.len()) {
        (Some(first), Some(last), len) => {
            ending_at(4, u32::from_be_bytes(*first)) | ending_at(len, u32::from_be_bytes(*last))
        }
        (.., 0) => 0,
        (.., len) => {
            let byte = |at: usize| ending_at(at + 1, bytes[at].into());
            byte(0) | byte(len / 2) | byte(len - 1)
        }
    }
}

#[inline(always)]
fn tail(text: &str) -> u32 {
    text.as_bytes().last_chunk().map_or(0, |last| u32::from_le_bytes(*last))
}

impl Name {
    pub(crate) fn new(text: impl AsRef<str> + Into<Str>) -> Name {
        INTERNED.get(text.as_ref()).cloned().unwrap_or_else(|| Name::numbered(text.into(), NOT_INTERNED))
    }

    fn numbered(text: Str, number: u16) -> Name {
        let len = text.len().try_into().unwrap_or(u8::MAX);
        Name { head: head(&text), tail: tail(&text), len, bucket: Bucket::of(&text), number, text }
    }

    /// If it is interned: from 0 up, in the order of the schema.
    #[inline]
    pub(crate) fn number(&self) -> Option<usize> {
        (self.number != NOT_INTERNED).then_some(self.number.into())
    }

    /// How many names are interned.
    pub(crate) fn count() -> usize {
        INTERNED.len()
    }

    #[inline]
    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    #[inline]
    pub(crate) fn text(&self) -> &Str {
        &self.text
    }

    #[inline]
    pub(super) fn bucket(&self) -> Bucket {
        self.bucket
    }

    /// For a literal, all but two or three comparisons fold away.
    #[inline(always)]
    pub(super) fn is(&self, text: &str) -> bool {
        self.head == head(text)
            && match text.len() {
                len @ ..=8 => usize::from(self.len) == len,
                len @ ..=SHORT => usize::from(self.len) == len && self.tail == tail(text),
                _ => self.as_str() == text,
            }
    }

    /// The order of their texts.
    #[inline]
    pub(super) fn order(&self, other: &Name) -> Ordering {
        self.head.cmp(&other.head).then_with(|| match self == other {
            true => Ordering::Equal,
            false => self.as_str().cmp(other.as_str()),
        })
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Name) -> bool {
        self.number == other.number && (self.number != NOT_INTERNED || self.text == other.text)
    }
}

impl Eq for Name {}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.number() {
            Some(number) => state.write_usize(number),
            None => self.text.hash(state),
        }
    }
}

impl std::fmt::Debug for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Debug::fmt(self.as_str(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_told_from_every_other_text_and_sorts_as_its_own() {
        let changed = |len: usize, at: usize, byte: &str| "b".repeat(at) + byte + &"b".repeat(len - at - 1);
        let texts =
            (1..15).flat_map(|len| (0..len).flat_map(move |at| ["\0", "b", "c"].map(|it| changed(len, at, it))));
        let texts: Vec<_> = texts.chain(["", &"b".repeat(255), &"b".repeat(264)].map(String::from)).collect();
        for (text, name) in texts.iter().map(|text| (text, Name::new(text))) {
            for other in &texts {
                assert_eq!((name.is(other), name.order(&Name::new(other))), (text == other, text.cmp(other)));
            }
        }
    }
}
