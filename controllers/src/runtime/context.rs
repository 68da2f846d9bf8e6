//! What a running controller carries with it: the host, its own name, and the guards that are off.

use std::fmt::Display;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::{Key, Object, Time};

use super::{Client, Host, Purpose, handover};
use crate::{Bug, Bugs};

/// A running controller's way to the world.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) host: Rc<dyn Host>,
    pub(super) bugs: Bugs,
    /// The controller to which its tasks, and so its requests, are put down.
    pub(super) name: &'static str,
}

impl Context {
    pub(crate) fn now(&self) -> Time {
        self.host.now()
    }

    /// Whether this bug's guard is off.
    pub(crate) fn has(&self, bug: Bug) -> bool {
        self.bugs.contains(bug)
    }

    pub(crate) fn client(&self) -> Client {
        Client { host: self.host.clone(), owner: None }
    }

    /// A client whose writes are on the record as made for this owner.
    pub(crate) fn client_for(&self, owner: &std::sync::Arc<Object>) -> Client {
        Client { host: self.host.clone(), owner: Some(owner.clone()) }
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.host.spawn(self.name, Box::pin(task));
    }

    pub(crate) async fn sleep(&self, duration: Duration, purpose: Purpose) {
        // The host holds the alarm weakly, so to drop this future is to cancel it.
        let (sender, receiver) = handover::<()>();
        let sender = std::cell::Cell::new(Some(sender));
        let ring: Rc<dyn Fn()> = Rc::new(move || drop(sender.take()));
        self.host.set_alarm(self.now() + duration, purpose, Rc::downgrade(&ring));
        let _closed = receiver.await;
    }

    /// Logs how the reconcile of a key has ended, for `RUST_LOG=towtank=debug`. The fields are worked out only if a
    /// subscriber wants them.
    pub(crate) fn log_reconcile(&self, key: &Key, failure: Option<&dyn Display>) {
        tracing::debug!(
            target: "towtank::reconcile",
            time = %self.now().to_rfc3339_micros(),
            controller = %self.name,
            %key,
            outcome = %if failure.is_some() { "failed" } else { "ok" },
            error = failure.map(tracing::field::display),
        );
    }

    /// Between once and twice as long, so that those who failed together do not retry together.
    pub(crate) fn jitter(&self, duration: Duration) -> Duration {
        duration + duration * (self.host.random() % 1024) as u32 / 1024
    }
}
