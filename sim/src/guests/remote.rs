//! Clients in other programs, as one guest. They run by themselves on the wall clock, so there is nothing to drive.

use std::sync::{Arc, Weak};
use std::thread::Thread;
use std::time::Duration;

use futures_channel::{mpsc, oneshot};
use parking_lot::Mutex;
use towtank_apiserver::{Answer, CallOut};

use super::Connection;
use crate::cluster::{Ending, Endpoint, Guest, WatchTerms};

/// A watch never ends unless it asks to, and gets a bookmark as often as in Kubernetes.
const TERMS: WatchTerms = WatchTerms { timeout: None, bookmark_interval: Some(Duration::from_mins(1)) };

/// Where the thread with the sockets finds the connection of the guest's present life, once it has started.
pub(crate) type RemoteConnection = Mutex<Option<Connection>>;

pub(crate) struct RemoteClients {
    connection: Weak<RemoteConnection>,
    calls: mpsc::UnboundedSender<Call>,
}

/// A call to a webhook, which the thread with the sockets is to make.
pub struct Call {
    /// What to post, and where.
    pub call_out: CallOut,
    answer_to: oneshot::Sender<Answer>,
    driver: Thread,
}

impl RemoteClients {
    /// Only on the thread that drives the cluster, which each request then unparks.
    pub(crate) fn start(
        endpoint: Endpoint,
        shared: Weak<RemoteConnection>,
        calls: mpsc::UnboundedSender<Call>,
    ) -> RemoteClients {
        let driver = std::thread::current();
        let connection = Connection::new(endpoint, TERMS, move || driver.unpark());
        shared.upgrade().inspect(|shared: &Arc<RemoteConnection>| *shared.lock() = Some(connection));
        RemoteClients { connection: shared, calls }
    }
}

impl Guest for RemoteClients {
    fn call(&self, call_out: CallOut, answer_to: oneshot::Sender<Answer>) {
        _ = self.calls.unbounded_send(Call { call_out, answer_to, driver: std::thread::current() });
    }

    /// It has ended when nobody is left who could connect.
    fn take_ending(&self) -> Option<Ending> {
        (self.connection.strong_count() == 0).then_some(Ending::Returned(Ok(())))
    }
}

impl Call {
    /// The server may have given up meanwhile, which is no error.
    pub fn answer(self, answer: Answer) {
        _ = self.answer_to.send(answer);
        self.driver.unpark();
    }
}
