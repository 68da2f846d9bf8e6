//! Choosing objects by their labels and fields.

mod fields;
mod index;
mod labels;

pub use fields::FieldSelector;
pub use index::SelectorIndex;
pub use labels::Selector;
