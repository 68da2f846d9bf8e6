//! An API server and the processes around it, on virtual time.

mod actor;
mod agenda;
mod executor;
mod faults;
mod guest;
mod heartbeats;
mod host;
mod inject;
mod network;
mod operators;
mod processes;
mod quiet;
mod streams;
mod watch_cache;
mod world;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use towtank_apiserver::{Reply, Request, Str, Table, Time};
use towtank_controllers::leader_election::Lock;
use towtank_controllers::{Bugs, CONTROLLERS, Controller, PodNetwork, Process};

pub(crate) use self::actor::{Actor, ApiServer, Origin, Party, ProcessId};
use self::agenda::Occurrence;
use self::executor::Executor;
pub(crate) use self::faults::{Fault, Order, Pattern, Trigger};
pub use self::guest::{Body, Service};
pub(crate) use self::guest::{Ending, Guest, Main};
pub(crate) use self::operators::Operator;
pub(crate) use self::processes::processes;
pub(crate) use self::world::World;
use crate::invariants::{Verdict, Violation};
use crate::trace::Call;

/// 2025-01-01T00:00:00Z, when every simulated run begins.
pub(crate) const EPOCH: Time = Time::from_unix_seconds(1_735_689_600);
/// As many as Kubernetes supports.
const MOST_NODES: usize = 5_000;

pub(crate) fn check_nodes(nodes: usize) -> Result<(), String> {
    if nodes > MOST_NODES { Err(format!("a cluster may have at most {MOST_NODES} nodes")) } else { Ok(()) }
}

pub(crate) struct Config {
    pub(crate) seed: u64,
    pub(crate) start: Time,
    pub(crate) nodes: usize,
    pub(crate) pod_network: PodNetwork,
    /// Whether there is a default StorageClass.
    pub(crate) has_storage: bool,
    pub(crate) controller_managers: usize,
    /// What they elect their leader on. Without it, each leads.
    pub(crate) lock: Option<Lock>,
    pub(crate) controllers: Vec<&'static Controller>,
    pub(crate) bugs: Bugs,
    /// In PEM, the authority of whatever serves the cluster.
    pub(crate) root_certificate: Str,
    pub(crate) latency: Latency,
    pub(crate) keeps_whole_trace: bool,
    /// How many messages and timers one call of `settle` or `run_until` may handle.
    pub(crate) max_events: u64,
}

/// How long messages take.
#[derive(Clone, Copy)]
pub(crate) enum Latency {
    None,
    Even,
    Random,
}

/// Why a cluster was stopped.
#[derive(Debug)]
pub(crate) enum Stop {
    Violated(Box<Violation>),
    /// It reached its limit of events.
    Busy,
    /// An object asks for something that cannot be simulated.
    Unsupported(String),
}

pub(crate) struct Cluster {
    config: Config,
    world: Rc<RefCell<World>>,
    tasks: Rc<Executor>,
    /// Those that are up.
    processes: RefCell<Table<ProcessId, Process>>,
    operators: RefCell<Vec<Operator>>,
    /// The test, if there is one, and then the operators that are up.
    guests: RefCell<Vec<Rc<Guest>>>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            seed: 0,
            start: EPOCH,
            nodes: 3,
            pod_network: PodNetwork::default(),
            has_storage: false,
            controller_managers: 1,
            lock: None,
            controllers: CONTROLLERS.iter().collect(),
            bugs: Bugs::default(),
            root_certificate: Str::new_static("A simulated cluster has no certificate.\n"),
            latency: Latency::Random,
            keeps_whole_trace: false,
            max_events: u64::MAX,
        }
    }
}

impl Cluster {
    pub(crate) fn new(config: Config) -> Cluster {
        let cluster = Cluster {
            world: Rc::new(RefCell::new(World::new(&config))),
            tasks: Rc::new(Executor::new()),
            processes: RefCell::default(),
            operators: RefCell::default(),
            guests: RefCell::default(),
            config,
        };
        processes(cluster.config.controller_managers, cluster.config.nodes)
            .for_each(|process| cluster.start_process(process));
        cluster
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    /// A request from outside. It takes no time, and no fault fails it.
    pub(crate) fn request(&self, request: Request) -> towtank_apiserver::Result<Reply> {
        let mut world = self.world();
        if request.verb().is_write() {
            world.disturb();
        }
        let reply = world.serve(Call::of(Origin::USER, &request), request, None);
        world.forward_events();
        drop(world);
        self.carry_out_triggered();
        reply
    }

    /// Fails if something has happened that ends the run.
    pub(crate) fn check(&self) -> Result<(), Stop> {
        self.world().stop.take().map_or(Ok(()), Err)
    }

    /// Checks what must hold once the cluster has settled with no fault in force.
    pub(crate) fn check_at_rest(&self) -> Verdict {
        let world = self.world();
        world.checks.at_rest(&world.server, world.now, &self.config, &self.processes.borrow())
    }

    /// Runs until nothing is left but held messages, and periodic or far-off timers.
    pub(crate) fn settle(&self) -> Result<(), Stop> {
        self.settle_while(|_| true)
    }

    pub(crate) fn settle_while(&self, is_wanted: impl Fn(&World) -> bool) -> Result<(), Stop> {
        self.world().agenda.begin_settling();
        let began = self.world().now;
        self.run_while(
            |world| is_wanted(world) && world.agenda.has_work(world.now),
            |world| world.quiet.reached(began).filter(|_| is_wanted(world)).unwrap_or(began),
        )
    }

    pub(crate) fn run_until(&self, end: Time) -> Result<(), Stop> {
        self.run_up_to(|| end)
    }

    /// Runs until a time that may change meanwhile.
    pub(crate) fn run_up_to(&self, end: impl Fn() -> Time) -> Result<(), Stop> {
        self.run_while(|world| world.agenda.next_due().is_some_and(|due| due <= end()), |_| end())
    }

    /// When the next message or timer is due.
    pub(crate) fn next_due(&self) -> Option<Time> {
        self.world().agenda.next_due()
    }

    /// Runs for as long as the agenda has more, and in any case until the earliest end.
    fn run_while(&self, has_more: impl Fn(&World) -> bool, earliest_end: impl Fn(&World) -> Time) -> Result<(), Stop> {
        for _ in 0..=self.config.max_events {
            self.check()?;
            self.tasks.run(|actor| self.world.borrow().faults.pauses(actor));
            if self.restart_exited() || self.heed_operators() {
                continue;
            }
            let world = self.world();
            let has_more = has_more(&world);
            let end = earliest_end(&world);
            if !has_more && world.now >= end {
                drop(world);
                return self.check();
            }
            let due = world.agenda.next_due().filter(|due| has_more || *due <= end);
            drop(world);
            if self.wake_guests(due.unwrap_or(end)) {
                continue;
            }
            if due.is_none() {
                self.world().now = end;
                return self.check();
            }
            self.take_next();
        }
        Err(Stop::Busy)
    }

    fn take_next(&self) {
        let mut world = self.world();
        let Some((at, occurrence)) = world.agenda.pop() else { return };
        world.now = world.now.max(at);
        match occurrence {
            Occurrence::Delivery(watch) => world.deliver(watch),
            Occurrence::Timeout(request) => world.time_out(request),
            Occurrence::Arrival(message) => {
                world.arrive(message);
                drop(world);
                self.carry_out_triggered();
            }
            Occurrence::Alarm(ring) => {
                drop(world);
                ring.upgrade().inspect(|ring| ring());
            }
            Occurrence::FaultEnd(id) => {
                drop(world);
                self.expire(|fault| fault.id == id);
            }
        }
    }

    fn carry_out_triggered(&self) {
        let triggered = std::mem::take(&mut self.world().faults.triggered);
        triggered.into_iter().for_each(|order| self.carry_out(order));
    }
}

impl Drop for Cluster {
    /// The tasks hold their hosts, which hold the executor that holds the tasks.
    fn drop(&mut self) {
        self.end_guests(|_| true);
        self.tasks.drop_tasks(|_| true);
    }
}
