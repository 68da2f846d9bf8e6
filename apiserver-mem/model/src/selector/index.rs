//! Matches an object against many selectors at once, as a pod's change must be against all Services.

use crate::{Key, Meta, Selector, Str, Table};

/// A namespace, and a label's key and value. They are empty for a selector that requires no one label.
type Shelf = (Str, Str, Str);

/// Finds the selectors that match an object without trying all of those in its namespace.
#[derive(Default)]
pub struct SelectorIndex {
    /// Each selector is under one of the labels that it requires.
    shelves: Table<Shelf, Table<Str, Selector>>,
    places: Table<Key, Shelf>,
}

impl SelectorIndex {
    /// Notes what the object with this key selects in its namespace, or with `None` that it selects nothing any more.
    pub fn set(&mut self, key: &Key, selector: Option<Selector>) {
        if let Some(place) = self.places.swap_remove(key)
            && let Some(shelf) = self.shelves.get_mut(&place)
        {
            shelf.swap_remove(&key.name);
            if shelf.is_empty() {
                self.shelves.swap_remove(&place);
            }
        }
        let Some(selector) = selector else { return };
        // The emptiest, as a label such as `part-of` may be common to all the selectors of an application.
        let place = (selector.required_labels())
            .map(|(label, value)| (key.namespace.clone(), label.clone(), value.clone()))
            .min_by_key(|place| self.shelves.get(place).map_or(0, Table::len))
            .unwrap_or_else(|| (key.namespace.clone(), Str::default(), Str::default()));
        self.shelves.entry(place.clone()).or_default().insert(key.name.clone(), selector);
        self.places.insert(key.clone(), place);
    }

    /// The keys of those that select this object.
    pub fn selecting(&self, object: &Meta) -> Vec<Key> {
        if self.places.is_empty() {
            return Vec::new();
        }
        // A selector can match only if it is filed under one of the object's labels, or under none.
        let labels = object.labels.iter().map(|(label, value)| (label.clone(), value.to_str()));
        let places =
            labels.chain([Default::default()]).map(|(label, value)| (object.key.namespace.clone(), label, value));
        let candidates = places.filter_map(|place| self.shelves.get(&place)).flatten();
        candidates
            .filter(|(_, it)| it.matches(&object.labels))
            .map(|(name, _)| object.key.sibling(name.clone()))
            .collect()
    }
}
