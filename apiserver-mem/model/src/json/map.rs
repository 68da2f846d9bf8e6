//! The entries of a JSON object, shared until one of its holders changes them.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};

use super::block::Unique;
use super::entries::{Entries, Head};
use super::facts::{Facts, Summary};
use super::keys::Keys;
use super::{Json, Name, Str};

/// Up to this many changes are made to the keys of a map one by one. Each moves those after it, so more are sorted together.
const FEW_CHANGES: usize = 16;

/// The entries of a JSON object, sorted by key and copied on write. An empty one allocates nothing.
#[derive(Clone, Default)]
pub struct Map(Option<Entries>);

/// Reading.
impl Map {
    pub const fn new() -> Map {
        Map(None)
    }

    #[inline]
    pub(super) fn of(entries: Unique<Head>) -> Map {
        let entries = entries.share();
        assert!(entries.head().keys.names().len() == entries.values().len(), "each key has a value");
        Map(Some(entries).filter(|entries| !entries.values().is_empty()))
    }

    #[inline]
    pub(super) fn block(&self) -> Option<&Entries> {
        self.0.as_ref()
    }

    #[inline]
    fn values(&self) -> &[Json] {
        self.0.as_ref().map_or(&[], |entries| entries.values())
    }

    #[inline]
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = (&Name, &Json)> + ExactSizeIterator + Clone {
        self.0.as_ref().map_or(&[][..], |entries| entries.head().keys.names()).iter().zip(self.values())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.values().is_empty()
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Str, &Json)> + Clone {
        self.entries().map(|(name, value)| (name.text(), value))
    }

    #[inline]
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Str> {
        self.iter().map(|(key, _)| key)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.as_ref()?.get(key)
    }

    #[inline]
    pub(crate) fn get_named(&self, name: &Name) -> Option<&Json> {
        self.values().get(self.position(name)?)
    }

    #[inline]
    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.get(key).and_then(Json::as_str)
    }

    #[inline]
    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether every entry of `other` is here too.
    pub fn contains_all(&self, other: &Map) -> bool {
        self.is_same(other) || other.entries().all(|(name, value)| self.get_named(name) == Some(value))
    }

    /// Whether both are the very same entries in memory, which proves them equal without a look inside.
    #[inline]
    pub fn is_same(&self, other: &Map) -> bool {
        matches!((&self.0, &other.0), (Some(left), Some(right)) if left.is_same(right))
    }

    #[inline]
    fn position(&self, name: &Name) -> Option<usize> {
        self.0.as_ref()?.head().keys.position(name)
    }
}

/// Changing. Each method first copies the entries if someone else holds them too.
impl Map {
    /// `room` is how many entries are about to be added.
    #[inline]
    fn entries_mut(&mut self, room: usize) -> &mut Unique<Head> {
        self.0.get_or_insert_with(|| Unique::with_keys(Keys::none(), room).share()).make_mut(room)
    }

    /// The value of a key, which is added with a null if it is not there.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn slot(&mut self, key: &str) -> &mut Json {
        self.slot_at(self.0.as_ref().and_then(|entries| entries.head().keys.find(key)), key)
    }

    pub(super) fn slot_at(&mut self, position: Option<usize>, key: &str) -> &mut Json {
        match position {
            Some(position) => self.entries_mut(0).value_mut(position),
            None => self.entries_mut(1).add(key, || Name::new(key)),
        }
    }

    pub fn insert(&mut self, key: impl Into<Str>, value: impl Into<Json>) {
        self.insert_named(&Name::new(key.into()), value.into());
    }

    pub(crate) fn insert_named(&mut self, name: &Name, value: Json) {
        *match self.position(name) {
            Some(position) => self.entries_mut(0).value_mut(position),
            None => self.entries_mut(1).add(name.as_str(), || name.clone()),
        } = value;
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let position = self.0.as_ref()?.head().keys.find(key)?;
        Some(self.entries_mut(0).take(position))
    }

    /// The map stays shared if every entry is kept.
    pub fn retain(&mut self, keep: impl Fn(&str, &Json) -> bool) {
        let kept = self.entries().filter(|(name, value)| keep(name.as_str(), value));
        if kept.clone().count() < self.len() {
            *self = sorted(kept.map(|(name, value)| (name.clone(), value.clone())).collect());
        }
    }

    /// Adds the entries of `other`, which win over those here.
    pub fn overlay(&mut self, other: &Map) {
        if self.is_empty() {
            *self = other.clone();
        } else if !self.contains_all(other) {
            *self = self.merged(other, |_, _, theirs| Some(Cow::Borrowed(theirs)));
        }
    }

    /// A copy with another value for a key, if it has that. This is quicker than to change a clone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn replacing(&self, key: &str, value: Json) -> Option<Map> {
        let entries = self.0.as_ref()?;
        Some(Map(Some(entries.replacing(entries.head().keys.find(key)?, value).share())))
    }

    /// These entries, but for each key of `other` what `combine` makes of the key, the value here (or null) and the one
    /// there. Where that is `None`, the key is left out.
    pub fn merged<'a>(&self, other: &'a Map, combine: impl Fn(&str, &Json, &'a Json) -> Option<Cow<'a, Json>>) -> Map {
        if other.is_empty() {
            return self.clone();
        } else if other.len() > FEW_CHANGES {
            let untouched = self.entries().filter(|(name, _)| other.position(name).is_none());
            let changed = other.entries().filter_map(|(name, theirs)| {
                Some((
                    name.clone(),
                    combine(name.as_str(), self.get_named(name).unwrap_or(Json::null()), theirs)?.into_owned(),
                ))
            });
            return sorted(untouched.map(|(name, own)| (name.clone(), own.clone())).chain(changed).collect());
        }
        // The keys of the larger are the nearer to those of the result.
        let begins_as_other = other.len() > self.len();
        let (larger, smaller) = if begins_as_other { (other, self) } else { (self, other) };
        let keys = larger.0.as_ref().map_or_else(Keys::none, |entries| entries.head().keys.clone());
        let added = smaller.entries().filter(|(name, _)| larger.position(name).is_none()).count();
        let mut merged = Unique::with_keys(keys, larger.len() + added);
        let mut add = |name: &Name, has_key: bool, value: Option<Cow<Json>>| {
            if has_key != value.is_some() {
                merged.toggle(name);
            }
            match value {
                Some(Cow::Borrowed(value)) => merged.extend_from_slice(std::slice::from_ref(value)),
                Some(Cow::Owned(value)) => merged.push(value),
                None => {}
            }
        };
        let mut own = self.entries().peekable();
        for (name, theirs) in other.entries() {
            while let Some((name, value)) = own.next_if(|(own, _)| own.order(name).is_lt()) {
                add(name, !begins_as_other, Some(Cow::Borrowed(value)));
            }
            let old = own.next_if(|(own, _)| *own == name).map(|(_, value)| value);
            add(name, begins_as_other || old.is_some(), combine(name.as_str(), old.unwrap_or(Json::null()), theirs));
        }
        own.for_each(|(name, value)| add(name, !begins_as_other, Some(Cow::Borrowed(value))));
        Map::of(merged)
    }
}

/// What is known about this very map. An empty one has nowhere to keep that, and is quick to look at anyway.
impl Map {
    #[inline]
    fn facts(&self) -> Option<&Facts> {
        self.0.as_ref().map(|entries| &entries.head().facts)
    }

    /// Whether it is known to need no defaulting or pruning as the type with this index.
    #[inline]
    pub(crate) fn is_stored_form_of(&self, type_index: usize) -> bool {
        self.facts().is_some_and(|facts| facts.is_stored_form_of(type_index))
    }

    #[inline]
    pub(crate) fn note_stored_form_of(&self, type_index: usize) {
        self.facts().inspect(|facts| facts.note_stored_form_of(type_index));
    }

    /// What it is known to become as the type with this index.
    #[inline]
    pub(crate) fn stored_form(&self, type_index: usize) -> Option<&Map> {
        self.facts()?.stored_form(type_index)
    }

    /// Keeps `stored` only if someone else holds this map too, and so may send it again.
    pub(crate) fn note_stored_form(&self, type_index: usize, stored: &Map) {
        self.0.as_ref().filter(|it| !it.is_unique()).inspect(|it| it.head().facts.note_stored_form(type_index, stored));
    }

    /// Whether it is known to pass a check. The server numbers those, from 0 to 15.
    #[inline]
    pub fn has_passed(&self, check: u8) -> bool {
        self.facts().is_some_and(|facts| facts.has_passed(check))
    }

    /// The check must have looked at nothing but this map.
    #[inline]
    pub fn note_passed(&self, check: u8) {
        self.facts().inspect(|facts| facts.note_passed(check));
    }

    /// Takes over what is known of another map. The caller vouches that no check or summary can tell the two apart.
    pub fn inherit_from(&self, other: &Map) {
        self.facts().zip(other.facts()).inspect(|(own, theirs)| own.inherit_from(theirs));
    }

    /// What `work_out` gives, which must depend on nothing but this map.
    #[inline]
    pub fn summary(&self, which: Summary, work_out: impl FnOnce() -> u8) -> u8 {
        match self.facts() {
            Some(facts) => facts.summary(which, work_out),
            None => work_out(),
        }
    }
}

impl PartialEq for Map {
    #[inline]
    fn eq(&self, other: &Map) -> bool {
        match (&self.0, &other.0) {
            (Some(left), Some(right)) => {
                left.is_same(right) || (*left.head().keys == *right.head().keys && left.values() == right.values())
            }
            _ => self.is_empty() && other.is_empty(),
        }
    }
}

impl Eq for Map {}

/// The hash is kept, so a new version of an object hashes only the maps that changed.
impl Hash for Map {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let entries = self.0.as_ref().filter(|entries| !entries.values().is_empty());
        let work_out =
            |entries: &Entries| rustc_hash::FxBuildHasher.hash_one((entries.head().keys.names(), entries.values()));
        state.write_u64(entries.map_or(0, |entries| entries.head().facts.hash(|| work_out(entries))));
    }
}

impl<K: Into<Str>, V: Into<Json>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Map {
        sorted(entries.into_iter().map(|(key, value)| (Name::new(key.into()), value.into())).collect())
    }
}

/// Of entries with one key, the last wins.
pub(super) fn sorted(mut entries: Vec<(Name, Json)>) -> Map {
    if !entries.is_sorted_by(|left, right| left.0.order(&right.0).is_lt()) {
        // The sort is stable and `dedup_by` keeps the first of a run, so reversing makes the last win.
        entries.reverse();
        entries.sort_by(|left, right| left.0.order(&right.0));
        entries.dedup_by(|left, right| left.0 == right.0);
    }
    if entries.is_empty() {
        return Map::new();
    }
    let mut map = Unique::with_keys(Keys::none(), entries.len());
    let mut names = Vec::with_capacity(entries.len());
    for (name, value) in entries {
        names.push(name);
        map.push(value);
    }
    map.head().keys = Keys::own(names);
    Map::of(map)
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
