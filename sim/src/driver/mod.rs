//! The one driver of a cluster, for `run`, `explore`, `Test`, `bench` and `serve`.
//!
//! It has the only loop that moves time on ([`time`]), and it numbers and takes the steps. Those come from a plan
//! ([`steps`]) or from the body of a test ([`body`]). The uses differ in the [`Clock`], and in nothing else here.

mod body;
mod busy;
mod clock;
mod drain;
mod owner_lookup;
pub(crate) mod requests;
mod steps;
#[cfg(test)]
mod tests;
mod time;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use towtank_apiserver::{Request, Server};

pub(crate) use self::body::{TEST, TestBody};
pub(crate) use self::busy::SETTLE;
pub(crate) use self::clock::{Clock, VirtualClock, WallClock};
pub(crate) use self::steps::Refusals;
use crate::cluster::{Cluster, Halt, Settings};
use crate::error::{Error, Place};
use crate::invariants::Violation;
use crate::plan::{FaultStep, Plan};
use crate::trace::{Causes, EntryId, Happening, Note, StepSource};

/// How many messages and timers one step may take, unless the plan says otherwise.
const MAX_EVENTS: u64 = 1_000_000;

/// It is shared, since a test takes its steps from within the loop.
pub(crate) struct Driver {
    pub(crate) cluster: Cluster,
    clock: Box<dyn Clock>,
    max_events: u64,
    steps_begun: Cell<usize>,
    /// The entry of the step under way, which is the cause of what it does.
    step: Cell<Option<EntryId>>,
    /// Where that step was written, which is where a failure is reported.
    place: RefCell<Option<Place>>,
}

/// A run that is over.
pub(crate) struct Run {
    pub(crate) driver: Rc<Driver>,
    pub(crate) violation: Option<Violation>,
    /// Of the step or the manifest at which it stopped, unless that was after the last.
    pub(crate) place: Option<Place>,
}

impl Driver {
    /// A fresh cluster on virtual time, with the invariants that the plan asks for. No step is taken yet.
    pub(crate) fn new(plan: &Plan, settings: &Settings) -> Rc<Driver> {
        Driver::with_clock(plan, settings, VirtualClock)
    }

    pub(crate) fn with_clock(plan: &Plan, settings: &Settings, clock: impl Clock + 'static) -> Rc<Driver> {
        let cluster = Cluster::new(plan, settings);
        cluster.world().record.checks.add_those_of(plan);
        Rc::new(Driver {
            cluster,
            clock: Box::new(clock),
            max_events: plan.max_events.unwrap_or(MAX_EVENTS),
            steps_begun: Cell::new(0),
            step: Cell::new(None),
            place: RefCell::new(None),
        })
    }

    fn begin_step(&self, source: StepSource, place: Option<Place>) {
        self.steps_begun.update(|begun| begun + 1);
        let step = Happening::Step { number: self.steps_begun.get(), source };
        self.step.set(Some(self.cluster.world().log(step, Causes::default())));
        self.place.replace(place);
    }

    /// Looks into the store without a request.
    pub(crate) fn look<T>(&self, at: impl FnOnce(&Server) -> T) -> T {
        at(self.cluster.world().server())
    }

    /// Sends the request that `build` makes of what is stored, as part of the step under way.
    pub(crate) fn write(
        &self,
        build: impl FnOnce(&Server) -> towtank_apiserver::Result<Request>,
    ) -> towtank_apiserver::Result<()> {
        self.cluster.request(self.look(build)?, self.step.get()).map(drop)
    }

    /// Fails if the step names a kind that is not defined yet.
    fn take_fault_step(&self, step: &FaultStep) -> Result<(), Error> {
        let resolved = self.look(|server| step.resolve(server.registry()));
        let resolved = resolved.map_err(|it| it.help("a custom kind must be defined before a fault names it"))?;
        self.cluster.take_fault_step(resolved, self.step.get());
        Ok(())
    }

    /// Undoes every fault, lets the cluster settle, and checks what must hold at rest.
    fn finish(&self) -> Result<(), Halt> {
        self.place.take();
        self.cluster.heal();
        self.settle()?;
        self.cluster.check_at_rest().map_err(Halt::Failed)?;
        let record = &mut self.cluster.world().record;
        record.notes.extend(record.checks.idle().cloned().map(Note::IdleInvariant));
        Ok(())
    }

    /// A check that has failed is a result of the run. Bad input means that there is none.
    fn conclude(self: &Rc<Driver>, result: Result<(), Halt>) -> Result<Run, Error> {
        let violation = match result {
            Ok(()) => None,
            Err(Halt::Failed(violation)) => Some(*violation),
            Err(Halt::BadInput(error)) => return Err(error),
        };
        Ok(Run { driver: self.clone(), violation, place: self.place.take() })
    }
}

impl Run {
    pub(crate) fn cluster(&self) -> &Cluster {
        &self.driver.cluster
    }
}
