//! The later pages of a list. They are cut from one sorted snapshot, so that a page costs what it holds.

use std::sync::Arc;

use super::{Filter, Store, storage_order};
use crate::{Key, Kind, Object, Page, Query, Result, Str};

/// All objects of a kind in a namespace, as they were at a version.
pub(super) struct Snapshot {
    of: (Kind, Str, u64),
    objects: Vec<Arc<Object>>,
}

impl Store {
    /// With a selector, `remaining` tells only whether there is more, which is all that a client is then told.
    pub(crate) fn page_after(&mut self, filter: &Filter, version: u64, last: &Key, limit: usize) -> Result<Page> {
        // Whether a page has expired must not depend on whether its snapshot is still at hand.
        self.changes_after(filter.kind, version).map(drop)?;
        let of = (filter.kind, filter.namespace.clone(), version);
        let everything = Filter::new(filter.kind, filter.namespace.clone(), &Query::default());
        let snapshot = match self.being_paged.take().filter(|snapshot| snapshot.of == of) {
            Some(snapshot) => snapshot,
            None => Snapshot { of, objects: self.list_at(&everything, version)? },
        };
        let rest = &snapshot.objects[snapshot.objects.partition_point(|it| storage_order(&it.key, last).is_le())..];
        let mut matching = rest.iter().filter(|object| filter.matches(object));
        let items: Vec<_> = matching.by_ref().take(limit).cloned().collect();
        let is_selective = !filter.labels.is_empty() || !filter.fields.is_empty();
        let remaining = if is_selective { matching.take(1).count() } else { rest.len() - items.len() };
        self.being_paged = Some(snapshot).filter(|_| remaining > 0);
        Ok(Page { items, resource_version: version, remaining })
    }
}
