//! Starting and stopping processes.

use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::{Kind, format_str};
use towtank_controllers::{Home, Process, kubelet, leader_election};

use super::host::SimulatedHost;
use super::world::{ProcessState, World};
use super::{Cluster, ProcessId};

/// How long further replicas wait before they first stand for election, so that a scenario knows who leads.
const HEAD_START: Duration = Duration::from_millis(20);

/// The processes of a cluster with so many controller managers and nodes.
pub(crate) fn processes(managers: usize, nodes: usize) -> impl Iterator<Item = ProcessId> {
    let managers = (0..managers).map(ProcessId::ControllerManager);
    managers.chain([ProcessId::Scheduler]).chain((0..nodes).map(ProcessId::Kubelet))
}

impl Cluster {
    pub(super) fn start_process(&self, id: ProcessId) {
        if let ProcessId::Operator(name) = id {
            return self.start_operator(name);
        }
        // Two crashes of one process may be undone together.
        if self.processes.borrow().contains_key(&id) {
            return;
        }
        let host = SimulatedHost { process: id, world: self.world.clone(), tasks: self.tasks.clone() };
        let process = Process::new(Rc::new(host), self.config.bugs);
        self.processes.borrow_mut().insert(id, process.clone());
        match (id, self.config.lock) {
            (ProcessId::ControllerManager(replica), Some(lock)) => {
                let wait = if replica == 0 { Duration::ZERO } else { HEAD_START };
                leader_election::start(
                    &process,
                    &id.to_string(),
                    lock,
                    wait,
                    self.starter(&process, Home::ControllerManager),
                );
            }
            (ProcessId::ControllerManager(_), None) => self.starter(&process, Home::ControllerManager)(),
            (ProcessId::Scheduler, _) => self.starter(&process, Home::Scheduler)(),
            (ProcessId::Kubelet(index), _) => kubelet::start(&process, index),
            (ProcessId::User | ProcessId::Operator(_), _) => {}
        }
    }

    /// A function that starts the controllers of this home.
    fn starter(&self, process: &Process, home: Home) -> impl FnOnce() + 'static {
        let process = process.clone();
        let controllers = self.config.controllers.clone();
        move || controllers.iter().filter(|it| it.home == home).for_each(|it| process.start(it))
    }

    pub(super) fn stop_process(&self, id: ProcessId) {
        self.end_guests(|process| process == id);
        self.tasks.drop_tasks(|process| process == id);
        self.processes.borrow_mut().shift_remove(&id);
        let mut world = self.world();
        world.close_streams_of(id);
        let state = world.process(id);
        *state = ProcessState { life: state.life + 1, ..ProcessState::default() };
    }

    pub(crate) fn kinds_followed_by(&self, id: ProcessId, world: &World) -> Vec<Kind> {
        match self.processes.borrow().get(&id) {
            Some(process) => process.kinds(),
            None => world.processes.get(&id).into_iter().flat_map(|it| it.watched.iter().copied()).collect(),
        }
    }

    /// Returns whether there were any.
    pub(super) fn restart_exited(&self) -> bool {
        let exits = std::mem::take(&mut self.world().exits);
        for (process, why) in &exits {
            self.note_fault(format_str!("{process} exits and starts again, as {why}"));
            self.stop_process(*process);
            self.start_process(*process);
        }
        !exits.is_empty()
    }
}
