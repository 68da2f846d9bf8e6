//! Starting and stopping processes.

use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::Kind;
use towtank_controllers::{Controller, Home, Process, kubelet, leader_election, named};

use super::Cluster;
use super::heartbeats::send_heartbeats;
use super::host::SimulatedHost;
use crate::plan::ProcessId;
use crate::plan::real_names::is_stand_in;
use crate::trace::{EntryId, ExitCause, Happening};

/// How long further replicas wait before they first stand for election, so that a scenario knows who leads.
const HEAD_START: Duration = Duration::from_millis(20);

impl Cluster {
    /// `after` is the crash or the exit that it comes back from.
    pub(super) fn start_process(&self, id: ProcessId, after: Option<EntryId>) {
        if self.world().processes.is_guest(id) {
            return self.start_guest(id, after);
        }
        // Two crashes of one process may be undone together.
        if self.running.borrow().contains_key(&id) {
            return;
        }
        let process = self.new_process(id);
        self.executor.triggered_by(after, || match (id, self.spec.lock()) {
            (ProcessId::ControllerManager(replica), Some(lock)) => {
                let wait = if replica == 0 { Duration::ZERO } else { HEAD_START };
                let lead = self.starter(id, &process, Home::ControllerManager);
                leader_election::start(&process, &id.to_string(), lock, wait, lead);
            }
            (ProcessId::Kubelet(node), _) => {
                kubelet::start(&process, node.index, &node.name(), self.spec.kubelets.clone());
                if self.spec.control_plane.is_some() && self.spec.controllers.contains(named::NODE_LIFECYCLE) {
                    send_heartbeats(&process, node);
                }
            }
            (ProcessId::Scheduler, _) => self.starter(id, &process, Home::Scheduler)(),
            _ => self.starter(id, &process, Home::ControllerManager)(),
        });
    }

    fn new_process(&self, id: ProcessId) -> Process {
        let process = Process::new(Rc::new(SimulatedHost::new(id, self)), self.bugs);
        self.running.borrow_mut().insert(id, process.clone());
        process
    }

    /// A function that starts the controllers of this home.
    fn starter(&self, id: ProcessId, process: &Process, home: Home) -> impl FnOnce() + 'static {
        let process = process.clone();
        let controllers = self.spec.controllers.clone();
        let own_caches = self.spec.own_caches.iter().copied().zip(self.spec.own_caches_of(id));
        let apart = Vec::from_iter(own_caches.map(|(name, id)| (name, self.new_process(id))));
        let is_beside_real = self.spec.control_plane.is_some();
        let is_here = move |it: &&Controller| it.home == home && (!is_beside_real || is_stand_in(it.name));
        move || {
            for controller in controllers.iter().filter(is_here) {
                apart
                    .iter()
                    .find(|(name, _)| *name == controller.name)
                    .map_or(&process, |(_, own)| own)
                    .start(controller);
            }
        }
    }

    /// Its tasks own all its memory, so to drop them is a crash.
    pub(super) fn stop_process(&self, id: ProcessId) {
        self.stop_guests(|process| process == id);
        self.executor.drop_tasks(|process| process.whole() == id);
        self.running.borrow_mut().retain(|process, _| process.whole() != id);
        let mut world = self.world();
        world.close_watches_of(id);
        world.drop_calls_to(id);
        self.spec.own_caches_of(id).chain([id]).for_each(|part| world.processes.end_life(part));
    }

    /// The kinds that a process has an informer or a watch of.
    pub(crate) fn kinds_followed_by(&self, id: ProcessId) -> Vec<Kind> {
        match self.running.borrow().get(&id) {
            Some(process) => process.kinds(),
            None => self.world().processes.get(id).watched.iter().copied().collect(),
        }
    }

    /// Restarts the built-in processes that have asked to end, as a supervisor would.
    pub(super) fn restart_exited(&self) {
        let exits = self.world().processes.take_exits();
        for (process, why) in exits {
            let exit = self.world().log_upset(Happening::Exit { process, cause: ExitCause::BuiltIn(why) }, None);
            self.stop_process(process);
            self.start_process(process, Some(exit));
        }
    }
}
