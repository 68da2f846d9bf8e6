use towtank_apiserver::api::Pod;
use towtank_apiserver::{EventType, Key, Kind, Server, Str, Table};

use super::{Invariant, Verdict, Violation, Write};
use crate::cluster::{Actor, ProcessId};

#[derive(Default)]
pub(super) struct OneNodePerPod {
    /// For each name that may come again, the last pod that its kubelet saw to its end. A pod that was deleted by
    /// force may well run on beside its successor.
    stopped: Table<Key, Str>,
}

impl Invariant for OneNodePerPod {
    fn on_write(&mut self, Write { actor, change, .. }: &Write) -> Verdict {
        let pod = &change.object;
        let is_named =
            || pod.generate_name.is_empty() || pod.controller().is_some_and(|it| it.kind == Kind::STATEFUL_SET.name);
        if change.what == EventType::Deleted && matches!(actor.process, ProcessId::Kubelet(_)) && is_named() {
            self.stopped.insert(pod.key.clone(), pod.uid.clone());
        }
        Ok(())
    }

    fn on_pod_start(&mut self, kubelet: Actor, pod: &Pod, server: &Server) -> Verdict {
        let successor = server.peek(Kind::POD, &pod.key).filter(|_| self.stopped.get(&pod.key) == Some(&pod.uid));
        let Some(successor) = successor.cloned().map(Pod::from) else { return Ok(()) };
        let node = successor.spec().node_name();
        if successor.status().phase() != "Running" || node == pod.spec().node_name() {
            return Ok(());
        }
        let message = format!("{kubelet} started the deleted {} again, while its successor runs on {node}", **pod);
        Err(Violation::about([&**pod], message))
    }
}
