use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Json, Str};

/// The entries of a JSON object, sorted by key and copied on write.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Vec<(Str, Json)>>>);

/// Up to this size a scan, which mostly compares lengths, beats a binary search.
const SMALL: usize = 24;

impl Map {
    pub const fn new() -> Map {
        Map(None)
    }

    #[doc(hidden)]
    pub fn without_nulls<const N: usize>(entries: [(Str, Json); N]) -> Map {
        let mut kept = Vec::with_capacity(N);
        kept.extend(entries.into_iter().filter(|(_, value)| value.is_set()));
        Map::from_entries(kept)
    }

    /// Of entries with one key, the last wins.
    fn from_entries(mut entries: Vec<(Str, Json)>) -> Map {
        if !entries.is_sorted_by(|left, right| left.0 < right.0) {
            entries.reverse();
            entries.sort_by(|left, right| left.0.cmp(&right.0));
            entries.dedup_by(|left, right| left.0 == right.0);
        }
        Map((!entries.is_empty()).then(|| Arc::new(entries)))
    }

    fn entries(&self) -> &[(Str, Json)] {
        self.0.as_ref().map_or(&[], |entries| entries)
    }

    fn entries_mut(&mut self) -> &mut Vec<(Str, Json)> {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    fn search(&self, key: &str) -> Result<usize, usize> {
        self.entries().binary_search_by(|(other, _)| other.as_str().cmp(key))
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Str, &Json)> + Clone {
        self.entries().iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Str> {
        self.iter().map(|(key, _)| key)
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json> {
        let entries = self.entries();
        if entries.len() <= SMALL {
            return entries.iter().find(|(other, _)| other.as_str() == key).map(|(_, value)| value);
        }
        self.search(key).ok().map(|index| &entries[index].1)
    }

    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.get(key).and_then(Json::as_str)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether every entry of `other` is here too.
    pub fn contains_all(&self, other: &Map) -> bool {
        self.is_same(other) || other.iter().all(|(key, value)| self.get(key) == Some(value))
    }

    pub fn insert(&mut self, key: impl Into<Str>, value: impl Into<Json>) {
        let key = key.into();
        match self.search(&key) {
            Ok(index) => self.entries_mut()[index].1 = value.into(),
            Err(index) => self.entries_mut().insert(index, (key, value.into())),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let index = self.search(key).ok()?;
        Some(self.entries_mut().remove(index).1)
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &Json) -> bool) {
        if !self.iter().all(|(key, value)| keep(key, value)) {
            self.entries_mut().retain(|(key, value)| keep(key, value));
        }
    }

    /// Adds the entries of `other`, which win over those here.
    pub fn overlay(&mut self, other: &Map) {
        if !self.contains_all(other) {
            *self = self.iter().chain(other.iter()).map(|(key, value)| (key.clone(), value.clone())).collect();
        }
    }

    pub(super) fn slot(&mut self, key: &str) -> &mut Json {
        let index = self.search(key).unwrap_or_else(|index| {
            self.entries_mut().insert(index, (key.into(), Json::Null));
            index
        });
        &mut self.entries_mut()[index].1
    }

    pub fn is_same(&self, other: &Map) -> bool {
        matches!((&self.0, &other.0), (Some(left), Some(right)) if Arc::ptr_eq(left, right))
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        self.is_same(other) || self.entries() == other.entries()
    }
}

impl Eq for Map {}

impl Hash for Map {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.entries().hash(state);
    }
}

impl<K: Into<Str>, V: Into<Json>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Map {
        Map::from_entries(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
