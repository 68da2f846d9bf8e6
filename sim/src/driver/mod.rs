//! The one driver of a cluster, for `run`, `explore`, `Test`, `bench` and `serve`.
//!
//! It has the only loop that moves time on ([`time`]), and it numbers and takes the steps. Those come from a plan
//! ([`steps`]) or from the body of a test ([`body`]). The uses differ in the [`Clock`], and in nothing else here.

mod apply;
mod body;
mod busy;
mod clock;
mod drain;
mod grace;
mod owner_lookup;
pub(crate) mod requests;
mod rollouts;
mod steps;
#[cfg(test)]
mod tests;
mod time;
mod timed;
mod triage;
mod writes;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::{Key, Kind, Server, Time};

pub(crate) use self::body::TestBody;
pub(crate) use self::busy::SETTLE;
pub(crate) use self::clock::{Clock, VirtualClock, WallClock};
use self::drain::Background;
pub(crate) use self::drain::is_movable;
pub(crate) use self::grace::Grace;
pub(crate) use self::steps::{Refusal, WrongAnswer, play};
pub(crate) use self::time::LEAST_QUIET;
use self::time::Timetable;
use self::triage::Triage;
pub(crate) use self::triage::{Excuse, Failure, TEST};
use crate::cluster::{Cluster, Halt, Instigator, Settings, Stop};
use crate::error::{Error, Place};
use crate::invariants::{Violation, built_in_checks};
use crate::plan::{Doubt, FaultStep, Plan};
use crate::trace::{Causes, EntryId, Happening, Note, StepSource};

/// How many messages and timers one step may take, unless the plan says otherwise.
const MAX_EVENTS: u64 = 1_000_000;

/// It is shared, since a test takes its steps from within the loop.
pub(crate) struct Driver {
    pub(crate) cluster: Cluster,
    pub(crate) began: Time,
    clock: Box<dyn Clock>,
    /// There is none without operators that are programs.
    pub(crate) grace: Cell<Option<Grace>>,
    has_programs: bool,
    pub(crate) timetable: RefCell<Timetable>,
    max_events: u64,
    stop: Option<Stop>,
    triage: Triage,
    background: Background,
    /// The ConfigMaps and Secrets for which no maker is known yet: the kind, who needs it, and its key.
    needed: RefCell<Vec<(Kind, Key, Key)>>,
    steps_begun: Cell<usize>,
    turns: Cell<u64>,
    /// The entry of the step under way, which is the cause of what it does.
    step: Cell<Option<EntryId>>,
    /// Where that step was written, which is where a failure is reported.
    place: RefCell<Option<Place>>,
}

/// A run that is over.
pub(crate) struct Run {
    pub(crate) driver: Rc<Driver>,
    pub(crate) failure: Option<Failure>,
    /// Whether it was given up for lack of time, so that it says nothing.
    pub(crate) was_stopped: bool,
    /// Whether it came to its last check.
    pub(crate) is_complete: bool,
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
        let shadowed = plan.own_names().filter(|own| built_in_checks().any(|(name, _)| name == *own));
        cluster.world().record.notes.extend(shadowed.map(|name| Note::Shadowed(name.into())));
        Rc::new(Driver {
            cluster,
            began: settings.start,
            clock: Box::new(clock),
            grace: Cell::new(None),
            has_programs: !plan.operators.each.is_empty(),
            timetable: RefCell::default(),
            max_events: plan.max_events.unwrap_or(MAX_EVENTS),
            stop: settings.stop.clone(),
            triage: Triage::of(plan),
            background: Background::default(),
            needed: RefCell::default(),
            steps_begun: Cell::new(0),
            turns: Cell::new(0),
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

    /// Fails if the step names a kind that is not defined yet.
    fn take_fault_step(&self, step: &FaultStep, by: Instigator) -> Result<(), Error> {
        let resolved = self.look(|server| step.resolve(server.registry()));
        let resolved = resolved.map_err(|it| it.help("a custom kind must be defined before a fault names it"))?;
        self.cluster.take_fault_step(resolved, self.step.get(), by);
        Ok(())
    }

    /// Undoes every fault, lets the cluster settle, and checks what must hold at rest.
    fn finish(&self) -> Result<(), Halt> {
        self.place.take();
        self.cluster.heal();
        self.settle()?;
        self.outlast_tolerance()?;
        self.wait_until(|| self.cluster.check_at_rest().is_empty())?;
        self.check_at_end()?;
        let record = &mut self.cluster.world().record;
        record.notes.extend(record.checks.idle().cloned().map(Note::IdleInvariant));
        record.notes.extend(record.idle_pod_rules.iter().map(|(index, _)| Note::IdlePodRule(*index)));
        Ok(())
    }

    /// A lapse may yet end in time by something that `settle` does not wait for.
    pub(crate) fn outlast_tolerance(&self) -> Result<(), Halt> {
        let now = self.now();
        let end = self.cluster.world().record.checks.tolerate_until().filter(|end| *end >= now);
        end.map_or(Ok(()), |end| self.run_until(end + Duration::from_millis(1)).and_then(|()| self.settle()))
    }

    /// For a cluster that has settled with no fault in force.
    pub(crate) fn check_at_end(&self) -> Result<(), Halt> {
        self.heed_all(self.cluster.check_at_rest(), None)?;
        self.check_if_at_rest()
    }

    /// The promises hold at every rest, whereas the invariants are asked only at the last.
    fn check_if_at_rest(&self) -> Result<(), Halt> {
        if !self.cluster.is_at_rest() {
            return Ok(());
        }
        self.triage.last_rest.set(self.cluster.world().trace().len());
        // A promise goes by the timers and the caches of its controller.
        if self.cluster.spec().control_plane.is_some() {
            return Ok(());
        }
        self.heed_all(self.cluster.check_promises_at_rest(), None)
    }

    /// A check that has failed is a result of the run. Bad input means that there is none.
    pub(crate) fn conclude(self: &Rc<Driver>, result: Result<(), Halt>) -> Result<Run, Error> {
        if let Err(Halt::BadInput(error)) = result {
            return Err(error);
        }
        Ok(Run {
            driver: self.clone(),
            failure: self.triage.failure.take(),
            was_stopped: matches!(result, Err(Halt::Stopped)),
            is_complete: result.is_ok(),
            place: self.place.take(),
        })
    }
}

impl Run {
    pub(crate) fn cluster(&self) -> &Cluster {
        &self.driver.cluster
    }

    /// Whether it has failed, and the cause may lie further back than its trace goes.
    pub(crate) fn lacks_causes(&self) -> bool {
        // Who keeps a cluster busy shows in the last entries, and there are too many to keep.
        self.failure.as_ref().is_some_and(|it| it.violation.invariant != SETTLE)
            && self.cluster().world().trace().has_forgotten()
    }

    /// Lets time pass once the run is over. What goes wrong meanwhile is its failure.
    pub(crate) fn go_on(&mut self, wait: impl FnOnce(&Driver) -> Result<(), Halt>) -> Result<(), Error> {
        *self = self.driver.conclude(wait(&self.driver))?;
        Ok(())
    }

    /// Sets its failure aside, for a reason that shows only once the run is over.
    pub(crate) fn doubt(&mut self, doubt: Doubt) {
        let doubted = self.failure.take().map(|failure| (Excuse::Doubtful(doubt), failure));
        self.driver.triage.set_aside.borrow_mut().extend(doubted);
    }

    /// Adds the verdict of a check that is made once the run is over.
    pub(crate) fn heed(&mut self, violation: Violation) {
        if self.failure.is_none() && self.driver.heed(violation, None).is_err() {
            self.failure = self.driver.triage.failure.take();
        }
    }
}
