//! What the server of an aggregated API does for a kind, beyond what a schema can say.

use std::sync::Arc;

use crate::{Json, Key, Kind, Object, Result, Subresource};

/// Looks into the store.
pub type Peek<'a> = &'a dyn Fn(Kind, &Key) -> Option<Arc<Object>>;

pub struct Strategy {
    /// Fills in defaults, and decides what of the status a write to the object itself may set. The second argument is
    /// the stored object, on an update.
    pub prepare: fn(&mut Object, Option<&Object>) -> Result<()>,
    /// An object of a built-in kind that has some of its fields, at the same paths. They are judged by that kind's rules.
    pub likeness: fn(&Object) -> Option<Object>,
    /// The subresources that take a body of another kind, and lead to an [`Outcome`].
    pub actions: &'static [Subresource],
    /// It is given such a body, and the object that is addressed.
    pub act: fn(Subresource, &Json, &Arc<Object>, Peek) -> Result<Outcome>,
}

pub enum Outcome {
    /// The addressed object is updated to the first, and then any second is created. The client gets the last.
    Writes(Box<Object>, Option<Box<Object>>),
    /// Nothing is stored.
    Answer(Box<Object>),
}

impl Strategy {
    /// For a kind that has only its defaults.
    pub const fn of(prepare: fn(&mut Object, Option<&Object>) -> Result<()>) -> Strategy {
        Strategy { prepare, likeness: |_| None, actions: &[], act: |_, _, _, _| Err(crate::Status::no_such_resource()) }
    }
}
