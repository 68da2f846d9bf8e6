//! The loop that moves time on: let everything run that can, wait for what is due next, and take it.

use towtank_apiserver::Time;

use super::Driver;
use super::busy::still_busy;
use crate::cluster::{Halt, World};

impl Driver {
    pub(crate) fn now(&self) -> Time {
        self.cluster.now()
    }

    /// Runs until nothing is left but held messages, and periodic or far-off timers.
    pub(crate) fn settle(&self) -> Result<(), Halt> {
        self.settle_while(|_| true)
    }

    pub(crate) fn settle_while(&self, is_wanted: impl Fn(&World) -> bool) -> Result<(), Halt> {
        self.cluster.world().agenda.begin_settling();
        let began = self.now();
        self.run_while(
            |world| is_wanted(world) && world.agenda.has_work(),
            |world| world.agenda.quiescence.reached(began).filter(|_| is_wanted(world)).unwrap_or(began),
        )
    }

    pub(crate) fn run_until(&self, end: Time) -> Result<(), Halt> {
        self.run_up_to(|| end)
    }

    /// Runs until a time that may change meanwhile.
    pub(crate) fn run_up_to(&self, end: impl Fn() -> Time) -> Result<(), Halt> {
        self.run_while(|world| world.agenda.next_due().is_some_and(|due| due <= end()), |_| end())
    }

    /// Runs until it would have to wait.
    pub(crate) fn run_until_idle(&self) -> Result<(), Halt> {
        self.run_while(|world| world.agenda.next_due().is_some_and(|due| due <= world.now()), World::now)
    }

    /// Runs for as long as the agenda has more, and in any case until the earliest end.
    fn run_while(&self, has_more: impl Fn(&World) -> bool, earliest_end: impl Fn(&World) -> Time) -> Result<(), Halt> {
        let cluster = &self.cluster;
        for _ in 0..=self.max_events {
            cluster.check()?;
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
                return cluster.check();
            }
            // A guest's timers are not on the agenda, and one may be due sooner than anything there.
            let next = due.unwrap_or(end);
            if cluster.has_guests() && cluster.wake_guests(next) {
                continue;
            }
            let reached = self.clock.wait(now, next);
            cluster.world().agenda.move_to(reached);
            match due {
                _ if reached < next => {}
                Some(_) => cluster.take_next(),
                None => return cluster.check(),
            }
        }
        Err(Halt::Failed(still_busy(cluster.world().trace(), self.max_events)))
    }
}
