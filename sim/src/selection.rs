//! The stored objects that a step or an invariant is about.

use std::fmt;
use std::sync::Arc;

use towtank_apiserver::{Json, Object, Resource, Selector, Server, Str};

use crate::text::listing;

pub(crate) struct Selection {
    /// As the user spelled it. A custom kind means nothing until its definition has been applied.
    pub(crate) kind: Str,
    pub(crate) namespace: Str,
    pub(crate) name: Option<Str>,
    pub(crate) labels: Selector,
}

/// What a selection found, in the order of names.
#[derive(Default)]
pub(crate) struct Selected {
    api_version: Str,
    pub(crate) items: Vec<Arc<Object>>,
}

impl Selection {
    fn matches(&self, resource: &Resource, object: &Object) -> bool {
        object.kind == resource.kind
            && (!resource.namespaced || object.key.namespace == self.namespace)
            && self.name.as_ref().is_none_or(|name| *name == object.key.name)
            && self.labels.matches(&object.labels)
    }

    pub(crate) fn includes(&self, server: &Server, object: &Object) -> bool {
        server.registry().spelled(&self.kind).is_some_and(|resource| self.matches(resource, object))
    }

    pub(crate) fn find(&self, server: &Server) -> Selected {
        let Some(resource) = server.registry().spelled(&self.kind) else { return Selected::default() };
        let mut items: Vec<_> =
            server.peek_all(resource.kind, "").filter(|it| self.matches(resource, it)).cloned().collect();
        items.sort_by(|left, right| left.key.cmp(&right.key));
        Selected { api_version: resource.api_version.clone(), items }
    }
}

impl Selected {
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.items.iter().map(|object| &**object)
    }

    pub(crate) fn json_of(&self, object: &Object) -> Json {
        object.to_json(&self.api_version)
    }
}

/// Such as `Pod with app=web in namespace shop`.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))?;
        if self.labels != Selector::default() {
            write!(f, " with {}", self.labels)?;
        }
        if self.namespace != "default" {
            write!(f, " in namespace {}", self.namespace)?;
        }
        Ok(())
    }
}

/// Such as `2 (web-0, web-1)`.
impl fmt::Display for Selected {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.items.len() {
            0 => f.write_str("none"),
            count => write!(f, "{count} ({})", listing(self.objects().map(|object| &object.key.name))),
        }
    }
}
