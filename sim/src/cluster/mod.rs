//! An API server and the processes around it, joined by a network on which faults strike.
//!
//! The cluster has no loop and no clock. Its driver lets [whatever can run](Cluster::run_ready) do so, moves the time
//! on, and has it [take what is due](Cluster::take_next).
//!
//! State is in two layers. The [`World`] is data, borrowed for a moment at a time. The processes are code, which calls
//! back into the world as it runs, so they are kept beside it and never run while it is borrowed.

mod accounts;
mod agenda;
mod api_servers;
mod caches;
mod chance;
mod executor;
mod failed_syncs;
mod faults;
mod fetches;
mod first_objects;
mod guests;
mod heartbeats;
mod host;
mod in_flight;
mod inject;
mod least_roles;
mod lifecycle;
mod network;
mod processes;
mod quiescence;
mod rate_limits;
mod ready;
mod real_controllers;
mod record;
mod relay;
mod supervision;
mod watch_buffer;
mod webhooks;
mod world;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;

use towtank_apiserver::pki::Authority;
use towtank_apiserver::{Str, Table, Time};
use towtank_controllers::{Bugs, Process, Purpose};

use self::agenda::Due;
use self::executor::{Executor, Origin};
use self::faults::InForce;
pub(crate) use self::guests::{Ending, Guest, GuestProcess, Program};
pub(crate) use self::least_roles::LeastRoles;
pub(crate) use self::network::Called;
use self::network::Delivery;
pub(crate) use self::quiescence::Patience;
pub(crate) use self::real_controllers::Sender;
pub(crate) use self::record::{FailedHook, Halt, Injection, Instigator};
pub(crate) use self::relay::{Endpoint, GuestWatch, Head, Refusal, Sent, Submission, WatchTerms};
pub use self::supervision::News;
pub(crate) use self::supervision::OPERATOR_RUNS;
pub(crate) use self::watch_buffer::{WatchReader, watch_buffer};
pub(crate) use self::world::World;
use crate::invariants::{AtRest, Violations};
use crate::plan::{CannedAnswer, ClusterSpec, EPOCH, Fault, Plan, ProcessId};
use crate::trace::{DigestOf, Retention};

/// How a cluster is set up, beside what its plan says. None of it changes what happens there.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) start: Time,
    /// In PEM, the authority of whatever serves the cluster.
    pub(crate) root_certificate: Str,
    /// What signs certificates, if not the authority of all runs.
    pub(crate) authority: Option<Arc<Authority>>,
    pub(crate) retention: Retention,
    pub(crate) digest: Option<DigestOf>,
    /// Asked now and then whether to give the run up.
    pub(crate) stop: Option<Stop>,
}

/// Whether to give a run up.
pub(crate) type Stop = Arc<dyn Fn() -> bool + Send + Sync>;

pub(crate) struct Cluster {
    spec: ClusterSpec,
    bugs: Bugs,
    root_certificate: Str,
    authority: Option<Arc<Authority>>,
    /// What an extender answers that no guest serves.
    canned: Rc<[CannedAnswer]>,
    world: Rc<RefCell<World>>,
    executor: Rc<Executor>,
    /// The built-in processes that are up.
    running: RefCell<Table<ProcessId, Process>>,
    /// What starts each guest, the first time and after a crash.
    programs: RefCell<Vec<Rc<Program>>>,
    /// Those that are up.
    guests: RefCell<Vec<Rc<GuestProcess>>>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            start: EPOCH,
            root_certificate: Str::new_static("A simulated cluster has no certificate.\n"),
            authority: None,
            retention: Retention::Recent,
            digest: None,
            stop: None,
        }
    }
}

impl Settings {
    /// For a run that ends in a report.
    pub(crate) fn for_report(keeps_whole_trace: bool) -> Settings {
        let retention = if keeps_whole_trace { Retention::Whole } else { Retention::Recent };
        Settings { retention, digest: Some(DigestOf::Everything), ..Settings::default() }
    }
}

impl Cluster {
    /// Its nodes are registered, and its processes are about to make their first requests.
    pub(crate) fn new(plan: &Plan, settings: &Settings) -> Cluster {
        let executor = Rc::new(Executor::new());
        let cluster = Cluster {
            spec: plan.cluster.clone(),
            bugs: plan.bugs,
            root_certificate: settings.root_certificate.clone(),
            authority: settings.authority.clone(),
            canned: plan.operators.http.as_slice().into(),
            world: Rc::new(RefCell::new(World::new(plan, settings, executor.clone()))),
            executor,
            running: RefCell::default(),
            programs: RefCell::default(),
            guests: RefCell::default(),
        };
        cluster.world().record.idle_pod_rules.extend(plan.cluster.kubelets.rules.iter().cloned().enumerate());
        cluster.spec.built_in_processes().for_each(|process| cluster.start_process(process, None));
        cluster
    }

    pub(crate) fn spec(&self) -> &ClusterSpec {
        &self.spec
    }

    pub(crate) fn bugs(&self) -> Bugs {
        self.bugs
    }

    pub(crate) fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    pub(crate) fn now(&self) -> Time {
        self.world.borrow().now()
    }

    /// Calls `ring` at that time, unless it has been dropped by then. The cluster is not at rest before.
    pub(crate) fn set_alarm(&self, at: Time, ring: &Rc<dyn Fn()>) {
        self.world().agenda.set_timer(at, Purpose::Work, Due::Alarm(Rc::downgrade(ring)));
    }

    /// What the invariants find once the cluster has settled with no fault in force.
    pub(crate) fn check_at_rest(&self) -> Violations {
        let world = self.world();
        let checks = &world.record.checks;
        checks.at_rest(&AtRest::new(checks, world.server(), world.now(), &self.spec, &self.running.borrow()))
    }

    /// Whether nothing is left to wait for, and no fault stands in anybody's way.
    pub(crate) fn is_at_rest(&self) -> bool {
        let world = self.world.borrow();
        let is_harmless = |it: &InForce| matches!(it.fault, Fault::Fail(_)) && (it.strikes == 0 || it.is_spent());
        world.agenda.is_still() && world.faults.in_force().iter().all(is_harmless)
    }

    /// What the promises find in a cluster that [is at rest](Cluster::is_at_rest).
    pub(crate) fn check_promises_at_rest(&self) -> Violations {
        let world = &mut *self.world();
        let promises = world.record.checks.promises.as_mut();
        promises.map(|it| it.at_rest(world.api.server(), world.agenda.now())).unwrap_or_default()
    }

    /// Runs every task that can run. Returns whether a process has ended, as its successor's tasks can then run too.
    pub(crate) fn run_ready(&self) -> bool {
        self.executor.run(|actor| {
            let world = self.world.borrow();
            world.faults.pausing(actor).inspect(|pause| world.record.note_struck(*pause))
        });
        if self.world.borrow().processes.has_exits() {
            self.restart_exited();
            return true;
        }
        // A request to anything but the server is answered within a task.
        self.has_guests() && (self.change_triggered_faults() || self.heed_operators())
    }

    /// Lets the first thing on the agenda happen.
    pub(crate) fn take_next(&self) {
        let mut world = self.world();
        match world.agenda.pop() {
            None => {}
            Some(Due::Event(watch)) => {
                let Some(Delivery { watcher, event, entry, informer, is_informer_paused }) = world.deliver(watch)
                else {
                    return;
                };
                drop(world);
                self.executor
                    .run_as(Origin { actor: informer, ..Origin::USER }, || watcher.take(&event, !is_informer_paused));
                self.world().record.trace.attach(entry, event);
            }
            Some(Due::Timeout(request)) => world.time_out(request),
            Some(Due::Message(message)) => {
                world.arrive(message);
                drop(world);
                self.change_triggered_faults();
            }
            Some(Due::CallOut(request, call_out)) => {
                drop(world);
                self.call_webhook(request, *call_out);
            }
            Some(Due::CallOutAnswer(request, answer)) => {
                world.resume(request, *answer);
                drop(world);
                self.change_triggered_faults();
            }
            Some(Due::Alarm(ring)) => {
                drop(world);
                ring.upgrade().inspect(|ring| ring());
            }
            Some(Due::FaultEnd(id)) => {
                drop(world);
                self.expire(|fault| fault.id == id);
            }
        }
    }
}

impl Drop for Cluster {
    /// The tasks hold their hosts, which hold the executor that holds the tasks.
    fn drop(&mut self) {
        self.stop_guests(|_| true);
        self.executor.drop_tasks(|_| true);
    }
}
