//! Users' operators as processes of the cluster, and keeping the clocks of all guests in step with its own.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{Time, format_str};

use super::guest::{Ending, Guest, Main, TICK};
use super::{Actor, Cluster, Fault, Order, Origin, ProcessId, Service, Stop};
use crate::invariants::Violation;

/// As a kubelet waits before it first restarts a container.
const RESTART_DELAY: Duration = Duration::from_secs(10);
/// More than the faults of one exploring run can cause.
const MOST_EXITS: u32 = 40;
/// Tokio does not say when its next timer is due, so a guest finds out by running ahead, which cannot be undone.
/// Several guests therefore go in steps: this long, or this share of the time in which none has had anything to say.
const SHORTEST_STEP: Duration = Duration::from_millis(10);
const STEPS_PER_LULL: u32 = 50;

#[derive(Clone)]
pub(crate) struct Operator {
    pub(crate) name: &'static str,
    /// Called at each start, on the operator's runtime.
    pub(crate) main: Arc<dyn Fn(Service) -> Main + Send + Sync>,
    pub(crate) may_loop_hot: bool,
}

impl Cluster {
    /// `settle` waits from now on until nothing has changed for as long as the patience lasts.
    pub(crate) fn add_operator(&self, operator: Operator, patience: Duration) {
        let name = operator.name;
        self.world().quiet.patience = Some(patience);
        self.operators.borrow_mut().push(operator);
        self.start_operator(name);
    }

    /// The guest that drives the cluster. It is told of each write that it sends through its service.
    pub(crate) fn add_test(&self, on_write: impl Fn() + 'static) -> Rc<Guest> {
        let test = Guest::new(Origin::USER.actor, self, true, Box::new(on_write));
        self.guests.borrow_mut().insert(0, test.clone());
        test
    }

    pub(super) fn start_operator(&self, name: &'static str) {
        let actor = Actor { process: ProcessId::Operator(name), controller: name };
        let Some(operator) = self.operators.borrow().iter().find(|it| it.name == name).cloned() else { return };
        // Two crashes of one process may be undone together.
        if self.guests.borrow().iter().any(|guest| guest.actor == actor) {
            return;
        }
        let guest = Guest::new(actor, self, operator.may_loop_hot, Box::new(|| ()));
        let service = guest.service();
        guest.start(Box::pin(async move { (operator.main)(service).await }));
        self.guests.borrow_mut().push(guest);
        let world = &mut *self.world();
        world.quiet.note_start(world.now);
    }

    pub(crate) fn end_guests(&self, is_doomed: impl Fn(ProcessId) -> bool) {
        let doomed: Vec<_> = self.guests.borrow_mut().extract_if(.., |it| is_doomed(it.actor.process)).collect();
        doomed.iter().for_each(|guest| guest.end());
    }

    /// Deals with an operator that has panicked or returned. Returns whether there was one.
    pub(super) fn heed_operators(&self) -> bool {
        let ending_of = |guest: &Rc<Guest>| Some((guest.actor.process, guest.take_ending()?));
        let ended = self.guests.borrow().iter().filter(|it| it.actor.process.is_operator()).find_map(ending_of);
        let Some((process, ending)) = ended else { return false };
        let exits = self.world().process(process).life + 1;
        let message = match ending {
            // What it has spawned goes on.
            Ending::Returned(Ok(())) => return true,
            Ending::Returned(Err(error)) if exits < MOST_EXITS => {
                self.note_fault(format_str!("{process} exits: {error}"));
                self.carry_out(Order::Inject(Fault::Crash(process), Some(RESTART_DELAY)));
                return true;
            }
            Ending::Returned(Err(error)) => format!("{process} has ended {exits} times, last with: {error}"),
            Ending::Panicked(panic) => format!("{process} {panic}"),
        };
        let violation = Violation::told(&message).of("operator-runs");
        self.world().stop.get_or_insert(Stop::Violated(violation));
        true
    }

    /// Lets the guests' timers run up to this time, or until one has something to say. Returns whether one had.
    pub(super) fn wake_guests(&self, limit: Time) -> bool {
        if self.guests.borrow().is_empty() {
            return false;
        }
        let is_awake = |guest: &&Rc<Guest>| !self.world().faults.pauses(guest.actor);
        let guests: Vec<_> = self.guests.borrow().iter().filter(is_awake).cloned().collect();
        let began = self.world().now;
        let mut reached = began;
        loop {
            let step = SHORTEST_STEP.max((reached - began) / STEPS_PER_LULL);
            reached = if guests.len() > 1 { limit.min(reached + step) } else { limit };
            let mut has_news = false;
            for guest in &guests {
                if let Some(at) = guest.run_ahead(reached).filter(|at| *at <= reached + TICK) {
                    (reached, has_news) = (reached.min(at), true);
                }
            }
            if has_news {
                self.world().now = reached.max(began);
                guests.iter().filter(|guest| guest.is_due(reached.max(began))).for_each(|guest| guest.run());
                return true;
            }
            if reached == limit {
                return false;
            }
        }
    }
}
