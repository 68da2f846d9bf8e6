//! What a watch delivers.

use std::sync::Arc;

use crate::{Kind, Meta, Object, json};

/// Names an open watch. A server numbers its watches in the order in which they open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventType {
    Added,
    Modified,
    Deleted,
}

/// A change as one watch sees it.
#[derive(Clone, Debug)]
pub struct Event {
    pub what: EventType,
    pub object: Arc<Object>,
}

impl Event {
    /// An event that carries a resourceVersion and no object.
    pub fn bookmark(kind: Kind, resource_version: u64, ends_initial_events: bool) -> Event {
        let annotations = ends_initial_events.then_some(("k8s.io/initial-events-end", "true")).into_iter().collect();
        let meta = Meta { resource_version, annotations, ..Meta::default() };
        Event { what: EventType::Modified, object: Arc::new(Object::new(kind, meta, json! {})) }
    }

    /// Whether this only tells how far the watch has come. A watch gets such events only if it asked for them.
    pub fn is_bookmark(&self) -> bool {
        self.object.key.name.is_empty()
    }
}
