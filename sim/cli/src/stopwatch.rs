//! The wall clock and Ctrl-C, which a search knows only as two questions.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use towtank::internal::{Observer, SearchStats};

/// A failure that is found at the last moment may be shrunk for a tenth of the budget more, or for this long.
const LEAST_TIME_TO_SHRINK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Stopwatch {
    start: Instant,
    limit: Option<Duration>,
    is_interrupted: Arc<AtomicBool>,
}

impl Stopwatch {
    pub(crate) fn start(limit: Option<Duration>) -> io::Result<Stopwatch> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second one ends the program at once.
            signal_hook::flag::register_conditional_default(signal, is_interrupted.clone())?;
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        #[expect(clippy::disallowed_methods, reason = "this times the search from outside")]
        Ok(Stopwatch { start: Instant::now(), limit, is_interrupted })
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    pub(crate) fn was_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    pub(crate) fn observer<'a>(&self, progress: &'a (dyn Fn(&SearchStats) + Sync)) -> Observer<'a> {
        let past = |limit: Option<Duration>| {
            let this = self.clone();
            Arc::new(move || this.was_interrupted() || limit.is_some_and(|limit| this.start.elapsed() >= limit))
        };
        let with_shrinking = self.limit.map(|limit| limit.saturating_add(LEAST_TIME_TO_SHRINK.max(limit / 10)));
        Observer { is_over: past(self.limit), is_overdue: past(with_shrinking), progress }
    }
}
