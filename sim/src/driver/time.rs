//! The loop that moves time on: let everything run that can, wait for what is due next, and take it.

use std::collections::VecDeque;
use std::time::Duration;

use towtank_apiserver::Time;

use super::Driver;
use super::busy::still_busy;
use crate::cluster::{Halt, World};
use crate::error::Error;

/// A pause this long shows that whatever goes on is no hot loop.
const BREATHER: Duration = Duration::from_millis(100);
/// With such pauses, one step may take this many times `maxEvents`.
const MOST_EVENTS_FACTOR: u64 = 100;
/// Whether to give the run up is asked once in so many turns, unless each may sleep.
const TURNS_PER_ASK: u64 = 1024;

/// How long Kubernetes' own controllers must write nothing, as a sync may be batched or tried again.
pub(crate) const LEAST_QUIET: Duration = Duration::from_millis(2_500);
const LONGEST_STEP: Duration = Duration::from_secs(10);

/// How long each `settle` of a run lasts.
#[derive(Default)]
pub(crate) struct Timetable {
    /// Of those that are over.
    pub(crate) taken: VecDeque<Duration>,
    /// Of those to come, where another run has shown what there is to wait for.
    pub(crate) least: VecDeque<Duration>,
}

/// What ends a stretch of time.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    /// Only the lack of work, so whatever goes on for ever must be cut off.
    Settled,
    /// The clock, so it ends by itself as long as time passes.
    Time,
}

fn has_due(world: &World) -> bool {
    world.agenda.next_due().is_some_and(|due| due <= world.now())
}

impl Driver {
    pub(crate) fn now(&self) -> Time {
        self.cluster.now()
    }

    /// How many messages and timers have been taken, which is a measure of what the run has cost.
    pub(crate) fn turns(&self) -> u64 {
        self.turns.get()
    }

    /// Runs until nothing is left but held messages, and periodic or far-off timers.
    pub(crate) fn settle(&self) -> Result<(), Halt> {
        let began = self.now();
        let least = self.timetable.borrow_mut().least.pop_front();
        if let Some(least) = least {
            // Work that goes in steps, such as a rollout with `minReadySeconds`, may be between two when it is late.
            self.cluster.world().agenda.quiescence.wait_for(LEAST_QUIET + least.min(LONGEST_STEP));
            self.run_until(began + least)?;
        }
        self.settle_while(|_| true)?;
        self.timetable.borrow_mut().taken.push_back(self.now() - began);
        Ok(())
    }

    pub(crate) fn settle_while(&self, is_wanted: impl Fn(&World) -> bool) -> Result<(), Halt> {
        self.cluster.world().agenda.begin_settling();
        let began = self.now();
        self.run_while(
            Until::Settled,
            |world| is_wanted(world) && world.agenda.has_work(),
            |world| world.agenda.quiescence.reached(began).filter(|_| is_wanted(world)).unwrap_or(began),
        )
    }

    pub(crate) fn run_until(&self, end: Time) -> Result<(), Halt> {
        self.run_up_to(|| end)
    }

    /// Runs until a time that may change meanwhile.
    pub(crate) fn run_up_to(&self, end: impl Fn() -> Time) -> Result<(), Halt> {
        self.run_while(Until::Time, |world| world.agenda.next_due().is_some_and(|due| due <= end()), |_| end())
    }

    /// Runs until it would have to wait.
    pub(crate) fn run_until_idle(&self) -> Result<(), Halt> {
        self.run_while(Until::Time, has_due, World::now)
    }

    /// Takes all that is due before any task runs. A cluster that lags behind the wall clock then syncs an owner once
    /// for many of its pods, as a real one under load does, and not once for each.
    fn catch_up(&self) {
        while has_due(&self.cluster.world()) {
            let had_pause = self.cluster.has_pause();
            self.cluster.take_next();
            // If the pause is over, a reflector must take what it was sent before the next event overtakes that.
            if had_pause {
                return;
            }
        }
    }

    /// Runs for as long as the agenda has more, and in any case until the earliest end.
    fn run_while(
        &self,
        until: Until,
        has_more: impl Fn(&World) -> bool,
        earliest_end: impl Fn(&World) -> Time,
    ) -> Result<(), Halt> {
        let cluster = &self.cluster;
        let mut busy_since = 0;
        let sleeps = self.clock.sleeps();
        for turn in 0..=self.max_events.saturating_mul(MOST_EVENTS_FACTOR) {
            if turn - busy_since > self.max_events {
                let busy = still_busy(cluster.world().trace(), self.max_events);
                return Err(self.end_with(busy));
            }
            if (turn % TURNS_PER_ASK == 0 || sleeps) && self.stop.as_ref().is_some_and(|stop| stop()) {
                return Err(Halt::Stopped);
            }
            self.turns.update(|turns| turns + 1);
            self.check()?;
            if self.has_due_drains() {
                self.poll_due_drains()?;
            }
            if cluster.run_ready() {
                continue;
            }
            let world = cluster.world();
            let now = world.now();
            let has_more = has_more(&world);
            let end = earliest_end(&world);
            let due = world.agenda.next_due().filter(|due| has_more || *due <= end);
            drop(world);
            if !has_more && now >= end {
                return self.check();
            }
            // A guest's timers are not on the agenda, and one may be due sooner than anything there.
            let next = due.unwrap_or(end);
            let has_woken = cluster.has_guests() && cluster.wake_guests(next);
            let reached = if has_woken { self.now() } else { self.clock.wait(now, next) };
            if until == Until::Time && reached - now >= BREATHER {
                busy_since = turn;
            }
            cluster.world().agenda.move_to(reached);
            match due {
                _ if has_woken || reached < next => {}
                Some(_) if sleeps => self.catch_up(),
                Some(_) => cluster.take_next(),
                None => return self.check(),
            }
        }
        let why = format!("this step takes more than {MOST_EVENTS_FACTOR} times `maxEvents` messages and timers");
        Err(Halt::BadInput(Error::new(why).help("let less time pass, or raise `maxEvents`")))
    }
}
