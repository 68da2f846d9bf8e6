//! What is known of each process from outside. Its own memory is in its tasks.

use std::rc::Rc;

use towtank_apiserver::{Kind, Set, Table, WorkingSet};
use towtank_controllers::ExitReason;

use super::caches::Caches;
use super::executor::{Executor, TaskId};
use super::heartbeats::Heartbeats;
use super::rate_limits::Buckets;
use super::real_controllers::SeenOwners;
use crate::plan::ProcessId;
use crate::trace::EntryId;

pub(super) struct Processes {
    /// Every message looks up its process, so the built-in ones are found by their numbers.
    scheduler: ProcessState,
    managers: Vec<ProcessState>,
    kubelets: Vec<ProcessState>,
    guests: Table<ProcessId, ProcessState>,
    /// Those that have asked to end. A task cannot drop itself, so they are stopped once it waits.
    exits: Vec<(ProcessId, ExitReason)>,
    pub(super) heartbeats: Heartbeats,
    executor: Rc<Executor>,
    has_real_control_plane: bool,
}

#[derive(Default)]
pub(super) struct ProcessState {
    /// How often it has crashed. What an earlier life sent is lost with it.
    pub(super) life: u32,
    pub(super) caches: Caches,
    /// Only of a kubelet. There are so many that each has left the processor's caches by its next pod.
    pub(super) working_set: WorkingSet,
    /// The kinds that a guest has opened a watch of.
    pub(super) watched: Set<Kind>,
    /// The last list, event or spoilt reply that a guest was sent, or else the fault that it started after.
    pub(super) last_news: Option<EntryId>,
    /// The kinds that were disconnected while it had no watch of them, each with that fault.
    pub(super) doomed_watches: Table<Kind, EntryId>,
    pub(super) buckets: Buckets,
    /// Only of a real controller manager.
    pub(super) owners: SeenOwners,
}

impl Processes {
    pub(super) fn new(executor: Rc<Executor>, has_real_control_plane: bool) -> Processes {
        Processes {
            scheduler: ProcessState::default(),
            managers: Vec::new(),
            kubelets: Vec::new(),
            guests: Table::default(),
            exits: Vec::new(),
            heartbeats: Heartbeats::default(),
            executor,
            has_real_control_plane,
        }
    }

    /// Whether it is a program of Kubernetes' own.
    pub(super) fn is_real(&self, id: ProcessId) -> bool {
        self.has_real_control_plane && id.is_of_control_plane()
    }

    /// Whether its reconciles and caches cannot be seen.
    #[inline]
    pub(super) fn is_guest(&self, id: ProcessId) -> bool {
        id.is_guest() || self.is_real(id)
    }

    #[inline]
    pub(super) fn get(&mut self, id: ProcessId) -> &mut ProcessState {
        let (states, index) = match id {
            ProcessId::Scheduler => return &mut self.scheduler,
            ProcessId::ControllerManager(replica) => (&mut self.managers, replica),
            ProcessId::Kubelet(node) => (&mut self.kubelets, node.index),
            ProcessId::User
            | ProcessId::StandIns
            | ProcessId::OwnCache(..)
            | ProcessId::Operator(_)
            | ProcessId::Client(_) => {
                return guest(&mut self.guests, id);
            }
        };
        if states.len() <= index {
            grow(states, index + 1);
        }
        &mut states[index]
    }

    pub(super) fn end_life(&mut self, id: ProcessId) {
        let state = self.get(id);
        *state = ProcessState { life: state.life + 1, ..ProcessState::default() };
    }

    /// Makes a request that a fault has touched the cause of what its sender does next.
    pub(super) fn tell(&mut self, sender: ProcessId, task: Option<TaskId>, request: EntryId) {
        self.get(sender).last_news = Some(request);
        task.into_iter().for_each(|task| self.executor.set_trigger(task, request));
    }

    pub(super) fn note_exit(&mut self, id: ProcessId, why: ExitReason) {
        self.exits.push((id, why));
    }

    pub(super) fn has_exits(&self) -> bool {
        !self.exits.is_empty()
    }

    pub(super) fn take_exits(&mut self) -> Vec<(ProcessId, ExitReason)> {
        std::mem::take(&mut self.exits)
    }
}

#[inline(never)]
fn guest(guests: &mut Table<ProcessId, ProcessState>, id: ProcessId) -> &mut ProcessState {
    guests.entry(id).or_default()
}

#[cold]
fn grow(states: &mut Vec<ProcessState>, len: usize) {
    states.resize_with(len, ProcessState::default);
}
