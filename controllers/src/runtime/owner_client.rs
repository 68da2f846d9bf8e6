//! A client that acts for one owner, such as the ReplicaSet that is being synced.

use std::ops::Deref;
use std::sync::Arc;

use towtank_model::{Object, Str};

use super::events::{Recorder, Severity};
use super::{Client, Context, Workload};

/// Its writes are on the record as made for the owner, and its events are about the owner.
pub(crate) struct OwnerClient<'a> {
    pub(super) owner: &'a Object,
    /// What its dependents carry for as long as they are its.
    pub(super) finalizer: Option<&'static str>,
    client: Client,
    events: &'a Recorder,
}

impl<'a> OwnerClient<'a> {
    pub(super) fn new<W: Workload>(events: &'a Recorder, owner: &'a W) -> OwnerClient<'a> {
        OwnerClient { owner, finalizer: W::FINALIZER, client: events.cx.client_for(owner.shared()), events }
    }

    /// For an owner of a kind that has no view.
    pub(crate) fn acting_for(events: &'a Recorder, owner: &'a Arc<Object>) -> OwnerClient<'a> {
        OwnerClient { owner, finalizer: None, client: events.cx.client_for(owner), events }
    }

    pub(crate) fn cx(&self) -> &Context {
        &self.events.cx
    }

    /// Records a `Normal` event.
    pub(crate) fn note(&self, reason: &str, message: impl Into<Str>) {
        self.events.record(self.owner, Severity::Normal, reason, message);
    }

    /// Records a `Warning` event.
    pub(crate) fn warn(&self, reason: &str, message: impl Into<Str>) {
        self.events.record(self.owner, Severity::Warning, reason, message);
    }
}

impl Deref for OwnerClient<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
