//! Which kubelets are silent. No heartbeat is sent: whether one would arrive follows from the faults in force.

use local_channel::mpsc::{self, Receiver, Sender};
use towtank_apiserver::{Set, Str, Table, Time};
use towtank_controllers::{NODE_GRACE_PERIOD, Process, kubelet};

use super::Cluster;
use crate::plan::{Fault, NodeId, ProcessId, Target};

#[derive(Default)]
pub(super) struct Heartbeats {
    /// By the name of their nodes, each with since when.
    silent: Table<Str, (NodeId, Time)>,
    /// The kubelets that have at some time been silent for so long that they may have been given up for lost.
    missed: Set<NodeId>,
    listeners: Vec<Sender<Str>>,
}

impl Heartbeats {
    pub(super) fn silent_since(&self, node: &str) -> Option<Time> {
        self.silent.get(node).map(|(_, since)| *since)
    }

    pub(super) fn listen(&mut self) -> Receiver<Str> {
        let (sender, receiver) = mpsc::channel();
        self.listeners.push(sender);
        receiver
    }

    fn update(&mut self, silenced: &Set<NodeId>, now: Time) {
        let mut changed = Vec::new();
        for (node, &(id, since)) in self.silent.iter().filter(|(_, (id, _))| !silenced.contains(id)) {
            self.missed.extend((now - since >= NODE_GRACE_PERIOD).then_some(id));
            changed.push(node.clone());
        }
        self.silent.retain(|_, (id, _)| silenced.contains(id));
        for &id in silenced {
            self.silent.entry(id.name()).or_insert_with_key(|node| {
                changed.push(node.clone());
                (id, now)
            });
        }
        self.listeners.retain(|listener| changed.iter().all(|node| listener.send(node.clone()).is_ok()));
    }
}

pub(super) fn send_heartbeats(kubelet: &Process, node: NodeId) {
    kubelet::renew_lease(kubelet, node.name());
    kubelet::recover(kubelet, &node.name());
}

impl Cluster {
    /// To be called whenever the faults in force have changed.
    pub(super) fn review_heartbeats(&self) {
        let mut guard = self.world();
        let world = &mut *guard;
        let silenced = world.faults.in_force().iter().flat_map(|it| match it.fault {
            Fault::Crash(ProcessId::Kubelet(id))
            | Fault::Partition(ProcessId::Kubelet(id), None)
            | Fault::Pause(Target::Process(ProcessId::Kubelet(id))) => vec![id],
            Fault::Pause(Target::Controller(kubelet::NAME)) => self.spec.node_ids().collect(),
            _ => Vec::new(),
        });
        world.processes.heartbeats.update(&silenced.collect(), world.agenda.now());
        let missed = world.processes.heartbeats.missed.clone();
        drop(guard);
        // A kubelet that was given up for lost must report in again, even if it has been restarted since.
        for id in missed {
            self.running.borrow().get(&ProcessId::Kubelet(id)).inspect(|it| kubelet::recover(it, &id.name()));
        }
    }

    /// Has the kubelets renew Leases, which is all that a controller manager from outside can go by.
    pub(crate) fn send_real_heartbeats(&self) {
        for (process_id, process) in self.running.borrow().iter() {
            if let ProcessId::Kubelet(id) = *process_id {
                send_heartbeats(process, id);
            }
        }
    }
}
