use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::entries::{Entries, Entry};
use crate::{Json, Str};

/// The entries of a JSON object, sorted by key and copied on write.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Entries>>);

impl Map {
    pub const fn new() -> Map {
        Map(None)
    }

    #[doc(hidden)]
    pub fn without_nulls<const N: usize>(entries: [Entry; N]) -> Map {
        let mut kept = Vec::with_capacity(N);
        kept.extend(entries.into_iter().filter(|(_, value)| value.is_set()));
        Map::from_entries(kept)
    }

    /// Of entries with one key, the last wins.
    fn from_entries(mut entries: Vec<Entry>) -> Map {
        if !entries.is_sorted_by(|left, right| left.0.bytes().lt(right.0.bytes())) {
            entries.reverse();
            entries.sort_by(|left, right| left.0.cmp(&right.0));
            entries.dedup_by(|left, right| left.0 == right.0);
        }
        Map((!entries.is_empty()).then(|| Arc::new(Entries::new(entries))))
    }

    #[inline]
    fn entries(&self) -> &[Entry] {
        self.0.as_ref().map_or(&[], |entries| entries)
    }

    fn entries_mut(&mut self) -> &mut Entries {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        self.0.as_ref()?.position(key)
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
        self.position(key).map(|index| &self.entries()[index].1)
    }

    #[inline]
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
        let entries = self.entries_mut();
        match entries.position(&key).map_or_else(|| entries.search(&key), Ok) {
            Ok(index) => *entries.value_mut(index) = value.into(),
            Err(index) => entries.insert(index, (key, value.into())),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.position(key).map(|index| self.entries_mut().remove(index))
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &Json) -> bool) {
        if !self.iter().all(|(key, value)| keep(key, value)) {
            self.entries_mut().retain(keep);
        }
    }

    /// Adds the entries of `other`, which win over those here.
    pub fn overlay(&mut self, other: &Map) {
        if self.is_empty() {
            *self = other.clone();
        } else if !self.contains_all(other) {
            let mut merged = Vec::with_capacity(self.len() + other.len());
            let mut ours = self.entries().iter().peekable();
            for theirs in other.entries() {
                merged.extend(std::iter::from_fn(|| ours.next_if(|it| it.0.bytes().lt(theirs.0.bytes()))).cloned());
                ours.next_if(|it| it.0 == theirs.0);
                merged.push(theirs.clone());
            }
            merged.extend(ours.cloned());
            *self = Map(Some(Arc::new(Entries::new(merged))));
        }
    }

    pub(super) fn slot(&mut self, key: &str) -> &mut Json {
        let entries = self.entries_mut();
        let index = entries.position(key).map_or_else(|| entries.search(key), Ok).unwrap_or_else(|index| {
            entries.insert(index, (key.into(), Json::Null));
            index
        });
        entries.value_mut(index)
    }

    /// Whether this very map is known to need no defaulting or pruning as the type with this index.
    pub(crate) fn is_stored_form_of(&self, type_index: usize) -> bool {
        self.0.as_ref().is_some_and(|entries| entries.is_stored_form_of(type_index))
    }

    pub(crate) fn note_stored_form_of(&self, type_index: usize) {
        self.0.iter().for_each(|entries| entries.note_stored_form_of(type_index));
    }

    /// A few bits that are worked out once for this very map. There is room for one such function: that of a pod's status.
    #[inline]
    pub(crate) fn gist(&self, work_out: impl FnOnce() -> u8) -> u8 {
        self.0.as_ref().map_or(0, |entries| entries.gist(work_out))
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
        state.write_u64(self.0.as_deref().filter(|entries| !entries.is_empty()).map_or(0, Entries::hash));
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
