//! The stored objects that a [`Selection`] stands for.

use std::fmt;
use std::sync::Arc;

use towtank_apiserver::{Json, Object, Server, Str};

use crate::plan::Selection;
use crate::text::listing;

/// What a selection found, in the order of names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selected {
    api_version: Str,
    pub(crate) items: Vec<Arc<Object>>,
}

impl Selected {
    /// A kind that is not defined has no objects.
    pub(crate) fn by(selection: &Selection, server: &Server) -> Selected {
        let Some(resource) = server.registry().spelled(&selection.kind) else { return Selected::default() };
        let all = server.peek_all(resource.kind, "");
        let mut items: Vec<_> = all.filter(|it| selection.selects_among(resource, it)).cloned().collect();
        items.sort_by(|left, right| left.key.cmp(&right.key));
        Selected { api_version: resource.api_version.clone(), items }
    }

    pub(super) fn json_of(&self, object: &Object) -> Json {
        object.to_json(&self.api_version)
    }
}

/// Such as `2 (web-0, web-1)`.
impl fmt::Display for Selected {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.items.len() {
            0 => f.write_str("none"),
            count => write!(f, "{count} ({})", listing(self.items.iter().map(|object| &object.key.name))),
        }
    }
}
