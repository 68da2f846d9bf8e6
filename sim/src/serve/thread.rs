//! The thread that drives a served cluster, and how others get at it.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::thread::Thread;
use std::time::Duration;

use futures_channel::{mpsc, oneshot};
use parking_lot::Mutex;
use towtank_apiserver::Time;
use towtank_controllers::named;

use super::Lifecycle;
use crate::cluster::{Halt, LeastRoles, Program, Settings};
use crate::driver::{Driver, WallClock};
use crate::error::Error;
use crate::guests::{Connection, RemoteClients, RemoteConnection};
use crate::invariants::{NO_DENIED_REQUEST, NoDeniedRequest};
use crate::plan::{Actor, ClusterSpec, Plan, ProcessId, Schedule};
use crate::report::{OfTest, Report, RunReport};

/// A value may be nested 128 deep, and several walks of it recurse.
const STACK_BYTES: usize = 32 << 20;
/// How often the cluster looks whether anybody can still reach it.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);

type Questions = Mutex<VecDeque<Box<dyn FnOnce(&Running) + Send>>>;

pub(super) struct ClusterThread {
    connection: Arc<RemoteConnection>,
    questions: Arc<Questions>,
    thread: Thread,
}

/// A served cluster, as its own thread has it.
pub(super) struct Running {
    pub(super) driver: Rc<Driver>,
    seed: u64,
}

impl ClusterThread {
    pub(super) fn start(
        plan: Plan,
        settings: Settings,
        roles: Option<Arc<LeastRoles>>,
        report: impl Fn(Halt) + Send + 'static,
    ) -> Result<(ClusterThread, Lifecycle), Error> {
        let (is_ready, ready) = oneshot::channel();
        let (is_running, stopped) = oneshot::channel::<()>();
        let (caller, calls) = mpsc::unbounded();
        let connection = Arc::default();
        let shared = Arc::downgrade(&connection);
        let questions = Arc::<Questions>::default();
        let asked = questions.clone();
        let thread = std::thread::Builder::new().name("cluster".into()).stack_size(STACK_BYTES);
        #[expect(clippy::disallowed_methods, reason = "a served cluster is not a run")]
        let spawned = thread.spawn(move || {
            let running = Running::start(plan, settings, &report);
            let start = move |endpoint| RemoteClients::start(endpoint, Weak::clone(&shared), caller.clone());
            let mut program = Program::new(Actor::guest(ProcessId::CLIENTS), start);
            program.roles = roles;
            let clients = running.driver.cluster.add_guest(program);
            _ = is_ready.send(());
            while !clients.has_ended() {
                running.take_turn(&asked).unwrap_or_else(&report);
            }
            drop(is_running);
        });
        let spawned = spawned.map_err(|error| Error::new(format!("cannot start the cluster's thread: {error}")))?;
        Ok((
            ClusterThread { connection, questions, thread: spawned.thread().clone() },
            Lifecycle { ready, stopped, calls },
        ))
    }

    /// There is none until the cluster is ready.
    pub(super) fn connection(&self) -> Option<Connection> {
        self.connection.lock().clone()
    }

    /// Has something done between two messages.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Running) -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        self.questions.lock().push_back(Box::new(|running| _ = sender.send(question(running))));
        self.thread.unpark();
        answer.await.ok()
    }
}

impl Running {
    /// Returns once the controllers have done their first work.
    fn start(plan: Plan, settings: Settings, report: impl Fn(Halt)) -> Running {
        let cluster = ClusterSpec { api_servers: 2, is_served: true, ..plan.cluster };
        let plan = Plan { schedule: Schedule::Immediate, max_events: Some(u64::MAX), cluster, ..plan };
        let driver = Driver::with_clock(&plan, &Settings { start: WallClock::now(), ..settings }, WallClock);
        driver.cluster.world().add_system_objects();
        driver.cluster.world().record.checks.add(NO_DENIED_REQUEST, NoDeniedRequest::default());
        if !plan.cluster.controllers.contains(named::NODE_LIFECYCLE) {
            driver.cluster.send_real_heartbeats();
        }
        while let Err(halt) = driver.run_until_idle() {
            report(halt);
        }
        Running { driver, seed: plan.seed }
    }

    fn take_turn(&self, questions: &Questions) -> Result<(), Halt> {
        let asked = std::mem::take(&mut *questions.lock());
        asked.into_iter().for_each(|question| question(self));
        let end = self.driver.now() + LIVENESS_INTERVAL;
        self.driver.run_up_to(|| if questions.lock().is_empty() { end } else { Time::default() })
    }

    pub(super) fn report(&self) -> Report {
        let of_test = OfTest { repeat: String::new(), search: Vec::new(), is_inconclusive: false };
        Report::of_code("serve".into(), self.seed, vec![RunReport::so_far(&self.driver)], of_test)
    }
}
