//! Typed views of the kinds that controllers read.
//!
//! A view borrows the stored JSON and converts nothing. As in Go, an absent field reads as its zero value.

mod apps;
mod batch;
mod core;
mod indexes;
mod network;
mod policy;
mod view;

pub use self::apps::*;
pub use self::batch::*;
pub use self::core::*;
pub use self::indexes::Indexes;
pub use self::network::*;
pub use self::policy::*;
pub use self::view::{Field, Items, Portion, Typed};

#[cfg(test)]
mod tests {
    use crate::schema::Shape;

    #[test]
    fn every_field_of_a_view_is_in_the_schema() {
        let files =
            [super::apps::VIEWS, super::batch::VIEWS, super::core::VIEWS, super::network::VIEWS, super::policy::VIEWS];
        for (name, paths) in files.concat() {
            for path in paths {
                let mut shape = &Shape::named(name);
                for step in path.split('.') {
                    shape = &shape.field(step).unwrap_or_else(|| panic!("{name} has no {path}")).shape;
                }
            }
        }
    }
}
