//! Guests: whatever runs beside the built-in controllers, as a process that every fault can reach.
//!
//! A guest talks to the API server through the [`Endpoint`] that it is started with. The cluster puts one reply or
//! event at a time on that connection, and then lets the guest [run](Guest::run) until it is idle.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::{mpsc, oneshot};
use towtank_apiserver::{Answer, CallOut, Credential, Str, Time, User};
use towtank_controllers::Purpose;

use super::agenda::Due;
use super::executor::{Executor, Origin};
use super::{Cluster, Endpoint, LeastRoles, News, Patience, World};
use crate::containment::Panic;
use crate::plan::{Actor, CannedAnswer, Command, ProcessId};
use crate::trace::EntryId;

/// Most guests find their next timer by running ahead, which cannot be undone. Several such guests therefore go in steps: this
/// long, or this share of the time in which none has had anything to say.
const SHORTEST_STEP: Duration = Duration::from_millis(10);
const STEPS_PER_LULL: u32 = 50;

/// One life of a guest. The defaults suit one that runs by itself, on the wall clock.
pub(crate) trait Guest {
    /// Brings its clock up to the cluster's, and runs it until it has dealt with all that it has been sent.
    fn run(&self, _now: Time) {}

    /// Lets its timers run up to the limit. It stops sooner if it has something to say, and then says when.
    fn run_ahead(&self, _now: Time, _limit: Time) -> Option<Time> {
        None
    }

    /// Whether `run_ahead` only tells when its next timer is due, and runs nothing.
    fn knows_its_timers(&self) -> bool {
        false
    }

    /// Whether it has stopped in running ahead, and waits for the cluster to reach this time.
    fn is_due(&self, _now: Time) -> bool {
        false
    }

    /// Takes a call to one of its webhooks. To drop the sender is to fail the call.
    fn call(&self, _call_out: CallOut, _answer_to: oneshot::Sender<Answer>) {}

    /// Answers a call to one of its webhooks, unless that would take time.
    fn call_at_once(&self, _call_out: CallOut) -> Option<Answer> {
        None
    }

    /// How it has ended of its own accord, if it has. That is told once.
    fn take_ending(&self) -> Option<Ending>;

    /// What it has had to tell since it was last asked.
    fn take_news(&self) -> Vec<News> {
        Vec::new()
    }

    /// It is not run while it is paused, which is all that a guest on virtual time needs.
    fn set_paused(&self, _is_paused: bool) {}

    /// Ends it at once, as SIGKILL would.
    fn stop(&self) {}
}

pub(crate) enum Ending {
    /// An error is in the guest's own words.
    Returned(Result<(), String>),
    Panicked(Panic),
}

/// What starts a guest.
pub(crate) struct Program {
    pub(crate) actor: Actor,
    /// The operator whose replica it is.
    pub(crate) replica_of: &'static str,
    pub(super) upgraded_to: RefCell<Option<Command>>,
    pub(crate) credential: Credential,
    /// What it gets that asks anything but the API server.
    pub(crate) http: Vec<CannedAnswer>,
    /// The [targets](towtank_apiserver::Destination::targets) of those that it serves. They are down while it is.
    pub(crate) webhooks: Vec<Str>,
    /// Where to note what it needs to be allowed.
    pub(crate) roles: Option<Arc<LeastRoles>>,
    /// Called before each of its writes is sent.
    pub(crate) before_write: Box<dyn Fn()>,
    start: Box<dyn Fn(Endpoint) -> Box<dyn Guest>>,
}

/// A guest that is up.
pub(crate) struct GuestProcess {
    pub(super) program: Rc<Program>,
    pub(super) guest: Box<dyn Guest>,
    /// The last entry from before this life.
    pub(super) started_after: Option<EntryId>,
    ending: RefCell<Option<Ending>>,
    world: Rc<RefCell<World>>,
    executor: Rc<Executor>,
}

impl Program {
    /// It may do anything, and serves no webhook.
    pub(crate) fn new<G: Guest + 'static>(actor: Actor, start: impl Fn(Endpoint) -> G + 'static) -> Program {
        let start = Box::new(move |endpoint| Box::new(start(endpoint)) as _);
        let credential = Credential::Verified(User::admin());
        Program {
            actor,
            replica_of: actor.controller,
            upgraded_to: RefCell::default(),
            credential,
            http: Vec::new(),
            webhooks: Vec::new(),
            roles: None,
            before_write: Box::new(|| ()),
            start,
        }
    }
}

impl GuestProcess {
    pub(super) fn actor(&self) -> Actor {
        self.program.actor
    }

    pub(super) fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    pub(super) fn now(&self) -> Time {
        self.world.borrow().now()
    }

    /// Of the relay's task that is running.
    pub(super) fn origin(&self, actor: Actor) -> Origin {
        Origin { actor, task: None, reconcile: None, ..self.executor.running() }
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.executor.spawn(self.actor(), Box::pin(task));
    }

    pub(crate) fn run(&self) {
        self.guest.run(self.now());
    }

    pub(crate) fn has_ended(&self) -> bool {
        let mut ending = self.ending.borrow_mut();
        if ending.is_none() {
            *ending = self.guest.take_ending();
        }
        ending.is_some()
    }

    pub(crate) fn take_ending(&self) -> Option<Ending> {
        self.ending.take().or_else(|| self.guest.take_ending())
    }

    /// A wait by the cluster's clock, for the guest's own code.
    pub(crate) fn sleep_until(self: &Rc<Self>, end: Time) -> impl Future<Output = ()> + use<> {
        let process = self.clone();
        self.alarm(end, Purpose::Periodic, move || process.run())
    }

    /// Ends at that time, when `then` is called too. To drop it is to cancel it.
    pub(super) fn alarm<F>(&self, at: Time, purpose: Purpose, then: F) -> impl Future<Output = ()> + use<F>
    where
        F: Fn() + 'static,
    {
        let (sender, rung) = oneshot::channel();
        let sender = Cell::new(Some(sender));
        let ring: Rc<dyn Fn()> = Rc::new(move || {
            sender.take().map(|sender| sender.send(()));
            then();
        });
        self.world().agenda.set_timer(at, purpose, Due::Alarm(Rc::downgrade(&ring)));
        async move {
            _ = rung.await;
            drop(ring);
        }
    }
}

impl Cluster {
    /// Starts a guest. It first runs when the cluster next does.
    pub(crate) fn add_guest(&self, program: Program) -> Rc<GuestProcess> {
        let program = Rc::new(program);
        self.programs.borrow_mut().push(program.clone());
        self.launch(program, None)
    }

    /// Has `settle` wait until nothing has changed for so long, as the timers of operators cannot be seen.
    pub(crate) fn set_patience(&self, patience: Patience) {
        self.world().agenda.quiescence.patience = Some(patience);
    }

    pub(super) fn start_guest(&self, id: ProcessId, after: Option<EntryId>) {
        let program = self.programs.borrow().iter().find(|it| it.actor.process == id).cloned();
        // Two crashes of one process may be undone together.
        if let Some(program) = program.filter(|_| self.guest(id).is_none()) {
            self.launch(program, after);
        }
    }

    pub(crate) fn has_guests(&self) -> bool {
        !self.guests.borrow().is_empty()
    }

    pub(super) fn guest(&self, id: ProcessId) -> Option<Rc<GuestProcess>> {
        self.guests.borrow().iter().find(|it| it.actor().process == id).cloned()
    }

    fn launch(&self, program: Rc<Program>, after: Option<EntryId>) -> Rc<GuestProcess> {
        let id = program.actor.process;
        let (submissions, incoming) = mpsc::unbounded();
        let discovery = self.world().api.discovery();
        let credential = program.credential.clone();
        let life = self.world().processes.get(id).life;
        let real = Some(id).filter(|id| id.is_of_control_plane());
        let upgraded_to = program.upgraded_to.borrow().clone();
        let guest =
            (program.start)(Endpoint { submissions, discovery, credential, now: self.now(), life, upgraded_to, real });
        let started_after = self.world().trace().entries().next_back().map(|entry| entry.id);
        let process = Rc::new(GuestProcess {
            program,
            guest,
            started_after,
            ending: RefCell::default(),
            world: self.world.clone(),
            executor: self.executor.clone(),
        });
        process.spawn(process.clone().relay_all(incoming));
        let starting = process.clone();
        process.spawn(async move { starting.run() });
        let world = &mut *self.world();
        world.processes.get(id).last_news = after;
        if id.is_supervised() {
            world.agenda.quiescence.note_start(id, world.now());
        }
        // A test goes first, so that of what happens at one time, its steps come before the operators' work.
        let mut guests = self.guests.borrow_mut();
        let place = if id == ProcessId::User { 0 } else { guests.len() };
        guests.insert(place, process.clone());
        process
    }

    pub(crate) fn stop_guests(&self, is_doomed: impl Fn(ProcessId) -> bool) {
        let doomed: Vec<_> = self.guests.borrow_mut().extract_if(.., |it| is_doomed(it.actor().process)).collect();
        doomed.iter().for_each(|process| process.guest.stop());
    }

    /// Lets the guests' timers run up to this time, or until one has something to say. Returns whether one had.
    pub(crate) fn wake_guests(&self, limit: Time) -> bool {
        let is_awake = |it: &&Rc<GuestProcess>| self.world().faults.pausing(it.actor()).is_none();
        let awake: Vec<_> = self.guests.borrow().iter().filter(is_awake).cloned().collect();
        let began = self.now();
        let (sure, unsure): (Vec<_>, Vec<_>) = awake.iter().partition(|it| it.guest.knows_its_timers());
        let next_timer = sure.iter().filter_map(|it| it.guest.run_ahead(began, limit)).min();
        let limit = next_timer.unwrap_or(limit);
        let mut reached = began;
        loop {
            let step = SHORTEST_STEP.max((reached - began) / STEPS_PER_LULL);
            reached = if unsure.len() > 1 { limit.min(reached + step) } else { limit };
            let mut has_news = next_timer == Some(reached);
            for process in &unsure {
                if let Some(at) = process.guest.run_ahead(began, reached) {
                    reached = reached.min(at);
                    has_news = true;
                }
            }
            if has_news {
                self.world().agenda.move_to(reached);
                awake.iter().filter(|it| it.guest.is_due(self.now())).for_each(|it| it.run());
                return true;
            }
            if reached == limit {
                return false;
            }
        }
    }
}
