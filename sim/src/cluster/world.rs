//! The state of a cluster, in parts that each own one concern and know nothing of the others.
//!
//! What joins them is the way of a request, in [`super::network`], and the effects of faults, in [`super::inject`].

use std::rc::Rc;

use towtank_apiserver::{Access, Result, Rng, Server, Time, User};

use super::Settings;
use super::agenda::Agenda;
use super::api_servers::ApiServers;
use super::chance::Chance;
use super::executor::Executor;
use super::faults::Faults;
use super::network::Network;
use super::processes::Processes;
use super::record::Record;
use crate::past::Past;
use crate::plan::Plan;
use crate::trace::{Causes, EntryId, Happening, Trace};

pub(crate) struct World {
    /// The time, and what is due when.
    pub(crate) agenda: Agenda,
    /// The seed.
    pub(super) chance: Chance,
    /// The store, and the servers in front of it.
    pub(super) api: ApiServers,
    /// What is on its way between a process and a server.
    pub(super) network: Network,
    /// What is in force, and what is armed.
    pub(super) faults: Faults,
    /// What is known of each process from outside.
    pub(super) processes: Processes,
    /// The trace, and what the invariants have made of it.
    pub(crate) record: Record,
}

impl World {
    pub(super) fn new(plan: &Plan, settings: &Settings, executor: Rc<Executor>) -> World {
        let mut rng = Rng::with_seed(plan.seed);
        World {
            agenda: Agenda::new(settings.start),
            api: ApiServers::new(rng.fork(), &plan.cluster, settings),
            chance: Chance::new(rng, plan.schedule, settings.start),
            network: Network::default(),
            faults: Faults::default(),
            processes: Processes::new(executor, plan.cluster.control_plane.is_some()),
            record: Record::new(Trace::new(settings.retention, settings.digest)),
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.agenda.now()
    }

    /// For looking into the store without a request, as steps, checks and reports do.
    pub(crate) fn server(&self) -> &Server {
        self.api.server()
    }

    /// For a request that needs nothing else of the server.
    pub(crate) fn admit(&mut self, access: &Access) -> Result<User> {
        self.api.server_mut().admit(access, self.agenda.now())
    }

    pub(crate) fn is_administrator(&mut self, user: &User) -> bool {
        self.api.server_mut().is_administrator(user)
    }

    pub(crate) fn trace(&self) -> &Trace {
        &self.record.trace
    }

    pub(crate) fn past(&self) -> Past<'_> {
        Past { trace: self.trace(), server: self.server() }
    }

    /// Adds an entry to the trace.
    #[inline(always)]
    pub(crate) fn log(&mut self, what: Happening, causes: Causes) -> EntryId {
        self.record.trace.record(self.agenda.now(), what, causes)
    }

    pub(crate) fn switch(&mut self, invariant: &str, is_enabled: bool) -> crate::invariants::Violations {
        self.record.checks.switch(invariant, is_enabled, self.api.server(), self.agenda.now())
    }

    /// Notes that something was done to the cluster from outside, which may have removed the cause of a failure.
    pub(super) fn disturb(&mut self) {
        self.agenda.note_disturbance();
        self.record.checks.forget_refusals();
    }

    /// Adds what a real cluster has and a scenario has no use for, such as the Service `kubernetes`.
    pub(crate) fn add_system_objects(&mut self) {
        self.api.add_system_objects(self.agenda.now());
    }
}
