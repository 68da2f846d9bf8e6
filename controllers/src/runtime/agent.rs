use std::ops::Deref;
use std::sync::Arc;

use towtank_apiserver::Object;

use super::Client;
use super::events::{Recorder, Severity};

/// A controller at work for one owner: a client whose writes are on the record as made for it, and its events.
pub(crate) struct Agent<'a> {
    pub(super) owner: &'a Object,
    client: Client,
    events: &'a Recorder,
}

impl<'a> Agent<'a> {
    pub(super) fn new(events: &'a Recorder, owner: &'a Arc<Object>) -> Agent<'a> {
        Agent { owner, client: events.cx.client_for(owner), events }
    }

    pub(crate) fn note(&self, reason: &'static str, message: impl Into<String>) {
        self.events.record(self.owner, Severity::Normal, reason, message.into());
    }

    pub(crate) fn warn(&self, reason: &'static str, message: impl Into<String>) {
        self.events.record(self.owner, Severity::Warning, reason, message.into());
    }
}

impl Deref for Agent<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
