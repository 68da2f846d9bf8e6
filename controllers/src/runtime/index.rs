//! How a controller defines an index of its own on a cache.

use towtank_model::{Key, Object};

/// A way to group the objects of a cache. It costs nothing until it is first used.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    /// Controllers that use the same name share the index.
    pub(crate) name: &'static str,
    pub(crate) group_of: fn(&Object) -> Key,
}

/// Where a cache keeps an object.
pub(super) type Slot = usize;
