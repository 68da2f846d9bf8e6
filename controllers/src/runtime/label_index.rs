use towtank_model::{Meta, Selector, Set, Str, Table};

/// The names of objects, by their namespace and the key and value of each of their labels.
#[derive(Default)]
pub(super) struct LabelIndex(Table<(Str, Str, Str), Set<Str>>);

fn labels_of(object: &Meta) -> impl Iterator<Item = (Str, Str, Str)> {
    object.labels.iter().map(|(key, value)| (object.key.namespace.clone(), key.clone(), value.to_str()))
}

impl LabelIndex {
    pub(super) fn insert(&mut self, object: &Meta) {
        for label in labels_of(object) {
            self.0.entry(label).or_default().insert(object.key.name.clone());
        }
    }

    pub(super) fn remove(&mut self, object: &Meta) {
        for label in labels_of(object) {
            if self.0.get_mut(&label).is_some_and(|names| names.swap_remove(&object.key.name) && names.is_empty()) {
                self.0.swap_remove(&label);
            }
        }
    }

    /// Those with the rarest label that the selector requires, or `None` if it requires none.
    pub(super) fn candidates(&self, namespace: &Str, selector: &Selector) -> Option<impl Iterator<Item = &Str>> {
        let each =
            selector.required_labels().map(|(key, value)| self.0.get(&(namespace.clone(), key.clone(), value.clone())));
        Some(each.min_by_key(|names| names.map_or(0, Set::len))?.into_iter().flatten())
    }
}
