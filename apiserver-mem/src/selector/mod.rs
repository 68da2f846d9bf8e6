//! Choosing objects by their labels and fields.

mod fields;
mod labels;

pub use fields::FieldSelector;
pub use labels::Selector;
