//! The index by which a cache finds what a selector matches without trying a whole namespace.

use towtank_model::{Groups, Meta, Selector, Str};

use super::index::Slot;

/// A namespace, and the key and value of a label.
type Label = (Str, Str, Str);

#[derive(Default)]
pub(super) struct LabelIndex(Groups<Label, Slot>);

fn labels_of(object: &Meta) -> impl Iterator<Item = Label> {
    object.labels.iter().map(|(key, value)| (object.key.namespace.clone(), key.clone(), value.to_str()))
}

impl LabelIndex {
    pub(super) fn insert(&mut self, object: &Meta, slot: Slot) {
        labels_of(object).for_each(|label| self.0.insert(&label, slot));
    }

    pub(super) fn remove(&mut self, object: &Meta, slot: Slot) {
        labels_of(object).for_each(|label| self.0.remove(&label, &slot));
    }

    /// Those with the rarest label that the selector requires, or `None` if it requires none.
    pub(super) fn candidates(&self, namespace: &Str, selector: &Selector) -> Option<impl Iterator<Item = Slot>> {
        let labels = selector.required_labels().map(|(key, value)| (namespace.clone(), key.clone(), value.clone()));
        Some(self.0.members(&labels.min_by_key(|label| self.0.size_of(label))?).copied())
    }
}
