//! When containers that crash are started again.

use std::time::Duration;

use towtank_model::Time;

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

/// One start of a pod's containers.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) restarts: u32,
    pub(super) started: Time,
    /// When the run before it started and crashed.
    pub(super) previous: Option<(Time, Time)>,
}

impl Crashes {
    /// The wait after the run with so many restarts has crashed. The first restart is at once.
    pub(super) fn back_off(self, restarts: u32) -> Duration {
        match restarts.min(STEADY) {
            doublings @ 1.. if self.after < FORGIVEN_AFTER => {
                LONGEST_BACK_OFF.min(FIRST_BACK_OFF * (1 << (doublings - 1)))
            }
            _ => Duration::ZERO,
        }
    }

    pub(super) fn end_of(self, run: Run) -> Option<Time> {
        self.times.is_none_or(|times| run.restarts < times).then(|| run.started + self.after)
    }

    /// The latest run that has started by now, of those from this one on.
    pub(super) fn catch_up(self, mut run: Run, now: Time) -> Run {
        while let Some(end) = self.end_of(run).filter(|end| *end + self.back_off(run.restarts) <= now) {
            let started = end + self.back_off(run.restarts);
            run = Run { restarts: run.restarts + 1, started, previous: Some((run.started, end)) };
        }
        run
    }

    /// Whether it is plain by this run that the crashes will go on for ever, so that no one need wait for the next.
    pub(super) fn is_routine(self, run: Run) -> bool {
        self.times.is_none() && run.restarts >= STEADY - 1
    }
}
