//! How time passes while nothing can run.

use std::time::{Duration, SystemTime};

use towtank_apiserver::Time;

/// The wall clock can jump, as when a laptop wakes, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) trait Clock {
    /// Waits from `now` until `due`, and says what time it is. That may be sooner, if there is something new to do.
    fn wait(&self, now: Time, due: Time) -> Time;

    /// Whether a wait takes real time.
    fn sleeps(&self) -> bool {
        false
    }
}

/// It jumps, so that a run costs only what happens in it.
pub(crate) struct VirtualClock;

/// It sleeps. To unpark the driver's thread is to tell it that a guest has sent something.
pub(crate) struct WallClock;

impl Clock for VirtualClock {
    fn wait(&self, _: Time, due: Time) -> Time {
        due
    }
}

impl WallClock {
    #[expect(clippy::disallowed_methods, reason = "it is for clients and operators that go by this clock too")]
    pub(crate) fn now() -> Time {
        Time::default() + SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl Clock for WallClock {
    fn sleeps(&self) -> bool {
        true
    }

    fn wait(&self, now: Time, due: Time) -> Time {
        // The system's time may have been set back, and the cluster's never goes back.
        let now = now.max(WallClock::now());
        if due <= now {
            return now;
        }
        std::thread::park_timeout(LONGEST_WAIT.min(due - now));
        WallClock::now()
    }
}
