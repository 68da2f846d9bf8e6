//! What a guest's runtime, its service and its main future tell the loop that drives them.

use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use tokio::time::Instant;
use towtank_apiserver::Time;

use crate::containment;

/// It is also the waker of the main future.
#[derive(Default)]
pub(super) struct Signals {
    state: Mutex<State>,
    /// One moment, by the cluster's clock and by the runtime's.
    birth: OnceLock<(Time, Instant)>,
}

#[derive(Default)]
struct State {
    driver: Option<Waker>,
    /// Whether the runtime may jump to its next timer when no task can run.
    may_sleep: bool,
    has_news: bool,
    is_idle: bool,
    is_main_woken: bool,
}

impl Signals {
    pub(super) fn set_birth(&self, time: Time, instant: Instant) {
        self.birth.get_or_init(|| (time, instant));
    }

    /// Only on the guest's runtime.
    pub(super) fn now(&self) -> Time {
        self.birth.get().map_or_else(Time::default, |(time, instant)| *time + instant.elapsed())
    }

    pub(super) fn begin_turn(&self) {
        let mut state = self.state.lock();
        state.may_sleep = false;
        state.has_news = false;
        state.is_idle = false;
    }

    /// Returns whether the runtime has run out of work since it was last asked.
    pub(super) fn listen(&self, driver: &Waker, may_sleep: bool) -> bool {
        let mut state = self.state.lock();
        state.driver = Some(driver.clone());
        state.may_sleep = may_sleep;
        std::mem::take(&mut state.is_idle)
    }

    /// Waking the driver is what keeps a paused runtime from moving its clock.
    pub(super) fn before_sleep(&self) {
        let mut state = self.state.lock();
        if !state.may_sleep || state.has_news || containment::has_panicked() {
            state.is_idle = true;
            state.driver.iter().for_each(Waker::wake_by_ref);
        }
    }

    pub(super) fn after_sleep(&self) {
        containment::set_clock(self.now());
    }

    pub(super) fn note_news(&self) {
        self.state.lock().has_news = true;
    }

    pub(super) fn has_news(&self) -> bool {
        self.state.lock().has_news
    }

    pub(super) fn is_main_woken(&self) -> bool {
        self.state.lock().is_main_woken
    }

    pub(super) fn take_main_woken(&self) -> bool {
        std::mem::take(&mut self.state.lock().is_main_woken)
    }
}

impl Wake for Signals {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.is_main_woken = true;
        state.driver.iter().for_each(Waker::wake_by_ref);
    }
}
