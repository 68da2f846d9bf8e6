//! Clients in other programs, as one guest. They run by themselves on the wall clock, so there is nothing to drive.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::Connection;
use crate::cluster::{Ending, Endpoint, Guest, WatchTerms};

/// A watch never ends unless it asks to, and gets a bookmark as often as in Kubernetes.
const TERMS: WatchTerms = WatchTerms { timeout: None, bookmark_interval: Some(Duration::from_mins(1)) };

/// Where the thread with the sockets finds the connection of the guest's present life, once it has started.
pub(crate) type RemoteConnection = Mutex<Option<Connection>>;

pub(crate) struct RemoteClients(Weak<RemoteConnection>);

impl RemoteClients {
    /// Only on the thread that drives the cluster, which each request then unparks.
    pub(crate) fn start(endpoint: Endpoint, shared: Weak<RemoteConnection>) -> RemoteClients {
        let driver = std::thread::current();
        let connection = Connection::new(endpoint, TERMS, move || driver.unpark());
        shared.upgrade().inspect(|shared: &Arc<RemoteConnection>| *shared.lock() = Some(connection));
        RemoteClients(shared)
    }
}

impl Guest for RemoteClients {
    /// It has ended when nobody is left who could connect.
    fn take_ending(&self) -> Option<Ending> {
        (self.0.strong_count() == 0).then_some(Ending::Returned(Ok(())))
    }
}
