//! Lists and watches.

use super::Call;
use crate::store::{Filter, storage_order};
use crate::{Page, Query, Result, Status, WatchId};

impl Call<'_> {
    fn filter(&self, query: &Query) -> Result<Filter> {
        query.fields.check(if self.served.is_built_in() { self.resource } else { self.served })?;
        Ok(Filter::new(self.resource.kind, self.key.namespace.clone(), query))
    }

    fn require_version(&self, wanted: Option<u64>) -> Result<()> {
        let current = self.server.resource_version();
        wanted.filter(|wanted| *wanted > current).map_or(Ok(()), |wanted| Err(Status::too_new(wanted, current)))
    }

    pub(super) fn list(&self, query: &Query) -> Result<Page> {
        self.require_version(query.resource_version)?;
        let store = &self.server.store;
        let filter = self.filter(query)?;
        let (mut items, resource_version) = match query.resource_version.filter(|_| query.is_exact) {
            Some(version) => (store.list_at(&filter, version)?, version),
            None => (store.list(&filter), store.resource_version()),
        };
        if let Some(last) = &query.after {
            items.drain(..items.partition_point(|item| storage_order(&item.key, last).is_le()));
        }
        let remaining = query.limit.map_or(0, |limit| items.len().saturating_sub(limit));
        items.truncate(items.len() - remaining);
        Ok(Page { items, resource_version, remaining })
    }

    pub(super) fn watch(&mut self, query: &Query) -> Result<WatchId> {
        if query.initial_events == Some(true) {
            self.require_version(query.resource_version)?;
        }
        let filter = self.filter(query)?;
        self.server.store.watch(filter, query)
    }
}
