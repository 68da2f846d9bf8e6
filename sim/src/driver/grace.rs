//! A second look at a check of the state. An operator's timers cannot be seen, so it may only be late.

use std::time::Duration;

use super::Driver;
use crate::cluster::Halt;

/// How much longer than `settle` a check waits before it fails.
#[derive(Clone, Copy)]
pub(crate) struct Grace {
    pub(crate) least: Duration,
    /// From the last error that an operator was answered with.
    pub(crate) after_error: Duration,
    /// How often to look.
    pub(crate) interval: Duration,
}

impl Driver {
    /// Lets time pass until something holds, or the grace is over.
    pub(crate) fn wait_until(&self, holds: impl Fn() -> bool) -> Result<(), Halt> {
        let Some(Grace { least, after_error, interval }) = self.grace.get() else { return Ok(()) };
        let last_error = self.cluster.world().agenda.quiescence.last_error;
        let end = (self.now() + least).max(last_error + after_error);
        while self.now() < end && !holds() {
            self.run_until(self.now() + interval)?;
        }
        Ok(())
    }
}
