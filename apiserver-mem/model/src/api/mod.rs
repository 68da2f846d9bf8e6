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
pub use self::view::{Field, Handle, IntOrPercent, Items, Typed};

/// The type of each view and the paths that it reads, for the schema's test to look up.
#[cfg(test)]
pub(crate) const VIEWS: [&[(&str, &[&str])]; 5] =
    [apps::VIEWS, batch::VIEWS, core::VIEWS, network::VIEWS, policy::VIEWS];
