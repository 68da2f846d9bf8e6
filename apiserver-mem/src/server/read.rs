//! Lists and watches.

use super::{Handler, rules};
use crate::store::Filter;
use crate::{FieldSelector, Kind, Page, Query, Resource, Result, Status, WatchId};

impl Handler<'_> {
    fn filter(&self, query: &Query) -> Result<Filter> {
        check_fields(&query.fields, if self.served.is_built_in() { self.resource } else { self.served })?;
        Ok(Filter::new(self.resource.kind, self.key.namespace.clone(), query))
    }

    /// A client that has seen a later version must not be shown an earlier state.
    pub(super) fn require_version(&self, wanted: Option<u64>) -> Result<()> {
        let current = self.server.resource_version();
        wanted.filter(|wanted| *wanted > current).map_or(Ok(()), |wanted| Err(Status::too_new(wanted, current)))
    }

    /// One page. Later pages are exact reads at the version of the first, so together they are one snapshot.
    pub(super) fn list(&mut self, query: &Query) -> Result<Page> {
        self.require_version(query.resource_version)?;
        let filter = self.filter(query)?;
        let store = &mut self.server.store;
        if let (Some(last), Some(version)) = (&query.after, query.resource_version) {
            return store.page_after(&filter, version, last, query.limit.unwrap_or(usize::MAX));
        }
        let (mut items, resource_version) = match query.resource_version.filter(|_| query.is_exact) {
            Some(version) => (store.list_at(&filter, version)?, version),
            None => (store.list(&filter), store.resource_version()),
        };
        let remaining = query.limit.map_or(0, |limit| items.len().saturating_sub(limit));
        items.truncate(items.len() - remaining);
        Ok(Page { items, resource_version, remaining })
    }

    pub(super) fn watch(&mut self, query: &Query) -> Result<WatchId> {
        // Any other watch may start in the future, and stays silent until then.
        if query.initial_events == Some(true) {
            self.require_version(query.resource_version)?;
        }
        let filter = self.filter(query)?;
        self.server.store.watch(filter, query)
    }
}

/// Kubernetes selects only by the fields that a kind lists, and words its refusal in three ways.
fn check_fields(selector: &FieldSelector, resource: &Resource) -> Result<()> {
    let own = rules::of(resource).selectable;
    let is_known = |field: &str| match field {
        "metadata.name" => true,
        "metadata.namespace" => resource.namespaced || own.is_empty(),
        _ => own.contains(&field) || resource.custom.as_ref().is_some_and(|custom| custom.can_select(field)),
    };
    let Some(field) = selector.fields().find(|field| !is_known(field)) else { return Ok(()) };
    Err(Status::bad_request(if resource.kind == Kind::JOB {
        format!("field label {field:?} not supported for Job")
    } else if own.is_empty() && resource.is_built_in() {
        format!(r#"{field:?} is not a known field selector: only "metadata.name", "metadata.namespace""#)
    } else {
        format!("field label not supported: {field}")
    }))
}
