//! A kubelet never starts a pod again that it has stopped, while a pod of that name runs on another node.

use std::sync::Arc;

use towtank_apiserver::api::{Pod, Typed};
use towtank_apiserver::{EventType, Key, Kind, Object, Server, Str, Table};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::{Actor, ProcessId};

#[derive(Default)]
pub(super) struct OneNodePerPod {
    /// For each name that may come again, the last pod that its kubelet saw to its end. A pod that was deleted by
    /// force may well run on beside its successor.
    stopped: Table<Key, Str>,
}

#[derive(Debug, thiserror::Error)]
#[error("{kubelet} started the deleted {pod} again, while its successor runs on {node}")]
struct Revived {
    kubelet: Actor,
    pod: Arc<Object>,
    node: Str,
}

impl Finding for Revived {}

impl Invariant for OneNodePerPod {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::POD
    }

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
        if self.stopped.get(&pod.key) != Some(&pod.uid) {
            return Ok(());
        }
        let Some(successor) = server.peek(Kind::POD, &pod.key).cloned().map(Pod::from) else { return Ok(()) };
        let node = successor.spec().node_name();
        if successor.status().phase() != "Running" || node == pod.spec().node_name() {
            return Ok(());
        }
        let finding = Revived { kubelet, pod: pod.shared().clone(), node: node.into() };
        Err(Violation::new(finding).about([pod.shared()]))
    }
}
