//! One run of a test's body. What it does is numbered as steps, so that a plan can put faults between them.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures_channel::oneshot;
use towtank_apiserver::{Request, Server, Time};

use super::objects::Reading;
use crate::cluster::{Cluster, Ending, Guest, Main, ProcessId};
use crate::explore::Plan;
use crate::input::{Error, Place};
use crate::invariants::Violation;
use crate::scenario::format::{Action, ClusterSpec, Span, Step};
use crate::scenario::{Halt, finish, inject};
use crate::trace::Happening;

/// What a failure of the test's own body counts as a violation of.
pub(super) const TEST: &str = "test";
/// A test that waits this long for anything but `settle` or `advance` waits in vain.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

type Caller = &'static Location<'static>;

pub(super) struct Stage {
    pub(super) cluster: Rc<Cluster>,
    pub(super) guest: Rc<Guest>,
    spec: ClusterSpec,
    plan: Plan,
    /// The steps so far. Of each it tells only whether time passes in it, and where it was called.
    pub(super) outline: RefCell<Vec<Step>>,
    /// Those who await `settle`.
    settlers: RefCell<Vec<oneshot::Sender<()>>>,
    /// By then the test must have taken its next step.
    deadline: Cell<Time>,
    /// What the test has looked at since its last step.
    reading: RefCell<Reading>,
    /// Whether a `settle` has been cut short.
    pub(super) was_hurried: Cell<bool>,
    /// When the last `settle` returned, unless something has been awaited since or is being awaited.
    settled_at: Cell<Option<Time>>,
    /// Whether the body failed on what may only have been late.
    pub(super) was_early: Cell<bool>,
}

fn doing() -> Action {
    Action::Apply(Vec::new())
}

fn waiting() -> Action {
    Action::Advance(Span(Duration::ZERO))
}

impl Stage {
    pub(super) fn new(cluster: Rc<Cluster>, spec: ClusterSpec, plan: Plan) -> Rc<Stage> {
        Rc::new_cyclic(|stage: &Weak<Stage>| {
            let stage = stage.clone();
            let on_write = move || {
                stage
                    .upgrade()
                    .inspect(|stage| [doing(), waiting()].into_iter().for_each(|it| _ = stage.begin(it, None)));
            };
            Stage {
                guest: cluster.add_test(on_write),
                cluster,
                spec,
                plan,
                outline: RefCell::default(),
                settlers: RefCell::default(),
                deadline: Cell::default(),
                reading: RefCell::default(),
                was_hurried: Cell::new(false),
                settled_at: Cell::new(None),
                was_early: Cell::new(false),
            }
        })
    }

    fn now(&self) -> Time {
        self.cluster.world().now
    }

    /// Returns the index of the step.
    fn begin(&self, action: Action, caller: Option<Caller>) -> usize {
        let index = self.outline.borrow().len();
        for (_, fault) in self.plan.faults.iter().filter(|(before, _)| *before == index) {
            // It may name a kind that is not defined yet, and then there is nothing for it to strike.
            _ = inject(&self.cluster, &self.spec, fault);
        }
        self.outline.borrow_mut().push(Step { place: caller.map(Place::in_code), ..action.into() });
        self.deadline.set(self.deadline.get().max(self.now() + LONGEST_WAIT));
        self.reading.take();
        let world = &mut *self.cluster.world();
        world.step_names.push(caller.map_or(TEST.into(), |caller| format!("line {}", caller.line())));
        world.record(Happening::Step(index + 1));
        index
    }

    pub(super) fn write(
        &self,
        caller: Caller,
        request: impl FnOnce(&Server) -> towtank_apiserver::Result<Request>,
    ) -> towtank_apiserver::Result<()> {
        self.begin(doing(), Some(caller));
        let request = request(&self.cluster.world().server)?;
        self.cluster.request(request).map(drop)
    }

    pub(super) fn inject(&self, caller: Caller, fault: &Step) -> Result<(), Error> {
        self.begin(doing(), Some(caller));
        inject(&self.cluster, &self.spec, fault)
    }

    pub(super) fn note_reading(&self, reading: Reading) {
        self.reading.borrow_mut().objects.extend(reading.objects);
    }

    pub(super) async fn settle(self: Rc<Stage>, caller: Caller) {
        let index = self.begin(Action::Settle, Some(caller));
        if let Some(time) = self.plan.hurried.get(&index) {
            self.was_hurried.set(true);
            return self.guest.sleep_until(self.now() + *time).await;
        }
        let (sender, settled) = oneshot::channel();
        self.settlers.borrow_mut().push(sender);
        _ = settled.await;
        self.settled_at.set(Some(self.now()));
        self.deadline.set(self.deadline.get().max(self.now() + LONGEST_WAIT));
    }

    pub(super) async fn advance(self: Rc<Stage>, time: Duration, caller: Caller) {
        self.begin(waiting(), Some(caller));
        let end = self.now() + time;
        self.deadline.set(self.deadline.get().max(end + LONGEST_WAIT));
        self.guest.sleep_until(end).await;
    }

    /// Runs the body to its end, and then the cluster until it is at rest. A failure comes with its place.
    pub(super) fn play(&self, body: Main) -> Result<(), (Halt, Option<Place>)> {
        self.begin(waiting(), None);
        self.guest.start(body);
        let driven = self.drive();
        self.cluster.end_guests(|process| process == ProcessId::User);
        let last_call = || self.outline.borrow().last().and_then(|step| step.place.clone());
        driven.map_err(|halt| (halt, last_call()))?;
        match self.guest.take_ending() {
            Some(Ending::Returned(Ok(()))) => self.come_to_rest().map_err(|halt| (halt, None)),
            Some(Ending::Returned(Err(error))) => Err((self.failure(&error), last_call())),
            Some(Ending::Panicked(panic)) => Err((self.failure(&panic.message), panic.place)),
            None => {
                self.settled_at.set(Some(self.now()));
                Err((
                    self.failure("it has waited for a day of virtual time for something that never came"),
                    last_call(),
                ))
            }
        }
    }

    fn drive(&self) -> Result<(), Halt> {
        let is_settling = || self.settlers.borrow().iter().any(|settler| !settler.is_canceled());
        while !self.guest.has_ending() && (is_settling() || self.now() < self.deadline.get()) {
            let halt = |stop| Halt::at(stop, &self.cluster);
            if is_settling() {
                self.cluster.settle_while(|_| is_settling() && !self.guest.has_ending()).map_err(halt)?;
                self.settlers.take().into_iter().for_each(|settler| _ = settler.send(()));
                self.guest.run();
            } else {
                let has_spoken = || is_settling() || self.guest.has_ending();
                self.cluster
                    .run_up_to(|| if has_spoken() { Time::default() } else { self.deadline.get() })
                    .map_err(halt)?;
            }
        }
        self.cluster.check().map_err(|stop| Halt::at(stop, &self.cluster))
    }

    /// The second `settle` is for faults that strike at rest.
    fn come_to_rest(&self) -> Result<(), Halt> {
        for _ in 0..2 {
            self.begin(Action::Settle, None);
            self.cluster.settle().map_err(|stop| Halt::at(stop, &self.cluster))?;
        }
        finish(&self.cluster)
    }

    fn failure(&self, text: &str) -> Halt {
        // A few reads through the test's own client may come between a `settle` and an assertion.
        let has_settled = self.settled_at.get().is_some_and(|at| self.now() - at < Duration::from_millis(100));
        let has_acted = self.outline.borrow().last().is_some_and(|step| !step.is_settle() && step.place.is_none());
        self.was_early.set(!has_settled || has_acted && self.now() < self.deadline.get());
        let subjects = self.reading.take().objects.into_iter().collect();
        Halt::Failed(Box::new(Violation { subjects, ..*Violation::told(text) }).of(TEST))
    }
}
