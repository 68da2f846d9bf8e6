//! When a cluster with operators counts as settled. Their timers cannot be seen, so it must stay quiet for a while.

use std::time::Duration;

use towtank_apiserver::{Kind, Time};

/// Many operators try again five minutes after an error.
const RETRY: Duration = Duration::from_mins(6);
/// What still goes on after this long comes round for ever.
const LONGEST_WAIT: Duration = Duration::from_mins(30);

#[derive(Default)]
pub(crate) struct Quiescence {
    /// How long nothing must change. There is none in a cluster without operators.
    pub(super) patience: Option<Duration>,
    last_write: Time,
    last_error: Time,
    last_fault: Time,
}

impl Quiescence {
    pub(super) fn note_write(&mut self, kind: Kind, now: Time) {
        // Commentary and renewals go on in a cluster that is at rest.
        if kind != Kind::EVENT && kind != Kind::LEASE {
            self.last_write = now;
        }
    }

    pub(super) fn note_start(&mut self, now: Time) {
        self.last_write = now;
    }

    /// Notes that an operator has had an error for an answer.
    pub(super) fn note_error(&mut self, now: Time) {
        self.last_error = now;
    }

    pub(super) fn note_fault(&mut self, now: Time) {
        self.last_error = now;
        self.last_fault = now;
    }

    /// When a wait that began then will be over, if nothing more happens.
    pub(crate) fn reached(&self, began: Time) -> Option<Time> {
        let patience = self.patience?;
        let quiet = (self.last_write + patience).max(self.last_error + patience.max(RETRY));
        Some(quiet.min(began.max(self.last_fault) + patience + LONGEST_WAIT))
    }
}
