//! When containers that crash are started again.

use std::time::Duration;

use towtank_model::Time;

/// The kubelet's `CrashLoopBackOff` doubles from the first to the longest.
const FIRST_BACK_OFF: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// A container that has run for this long is forgiven its earlier crashes.
const FORGIVEN_AFTER: Duration = Duration::from_secs(600);
/// From this many restarts on, each wait is like the last.
const STEADY: u32 = 6;

/// Containers crash this long after they start, so many times or for ever.
#[derive(Clone, Copy)]
pub(super) struct Crashes {
    pub(super) after: Duration,
    pub(super) times: Option<u32>,
}

/// One start of a pod's containers, as the container runtime interface calls it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Attempt {
    pub(super) restarts: u32,
    pub(super) started: Time,
    /// When the attempt before it started and crashed.
    pub(super) previous: Option<(Time, Time)>,
}

impl Crashes {
    /// The wait after the attempt with so many restarts has crashed. The first restart is at once.
    pub(super) fn back_off(self, restarts: u32) -> Duration {
        match restarts.min(STEADY) {
            doublings @ 1.. if self.after < FORGIVEN_AFTER => {
                LONGEST_BACK_OFF.min(FIRST_BACK_OFF * (1 << (doublings - 1)))
            }
            _ => Duration::ZERO,
        }
    }

    /// When this attempt crashes, or `None` if the crashes are over.
    pub(super) fn end_of(self, attempt: Attempt) -> Option<Time> {
        self.times.is_none_or(|times| attempt.restarts < times).then(|| attempt.started + self.after)
    }

    /// The latest attempt that has started by now, of those from this one on.
    pub(super) fn catch_up(self, mut attempt: Attempt, now: Time) -> Attempt {
        while let Some(end) = self.end_of(attempt).filter(|end| *end + self.back_off(attempt.restarts) <= now) {
            let started = end + self.back_off(attempt.restarts);
            attempt = Attempt { restarts: attempt.restarts + 1, started, previous: Some((attempt.started, end)) };
        }
        attempt
    }

    /// Whether it is plain by this attempt that the crashes will go on for ever, so that no one need wait for the next.
    pub(super) fn is_routine(self, attempt: Attempt) -> bool {
        self.times.is_none() && attempt.restarts >= STEADY - 1
    }
}
