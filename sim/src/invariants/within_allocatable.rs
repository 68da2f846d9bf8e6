//! The pods that the scheduler binds to a node never request more than the node has.

use std::sync::Arc;

use towtank_apiserver::api::{NodeStatus, PodSpec, PodStatus};
use towtank_apiserver::{Kind, Object, QuickTable, Set, Str};
use towtank_controllers::{Extender, Resources};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::{Actor, ProcessId};

#[derive(Default)]
pub(super) struct WithinAllocatable {
    /// What the scheduler has left of each node. It is `None` once someone else has resized the node or one of those
    /// pods, as the scheduler cannot be blamed for hearing of that late.
    free: QuickTable<Str, Option<Resources>>,
    /// The UIDs of the pods that someone else has placed, which for the same reason do not count.
    foreign: Set<Str>,
    /// The resources that the scheduler leaves to an extender.
    ignored: Vec<Str>,
}

/// The spec of a pod that takes room on a node.
fn assigned(pod: &Arc<Object>) -> Option<PodSpec<'_>> {
    let spec = PodSpec(&pod.body["spec"]);
    (!spec.node_name().is_empty() && !PodStatus(&pod.body["status"]).is_terminal()).then_some(spec)
}

fn is_resized(old: PodSpec, new: PodSpec) -> bool {
    old.0["containers"] != new.0["containers"]
        && old.containers().zip(new.containers()).any(|(old, new)| old.0["resources"] != new.0["resources"])
}

#[derive(Debug, thiserror::Error)]
#[error("{actor} bound {pod} to {node}, which has too little {resource} left")]
struct Overcommitted {
    actor: Actor,
    pod: Arc<Object>,
    node: Str,
    resource: Str,
}

impl Finding for Overcommitted {}

impl Invariant for WithinAllocatable {
    fn follows(&self, kind: Kind) -> bool {
        matches!(kind, Kind::POD | Kind::NODE)
    }

    fn heed_extenders(&mut self, extenders: &[Extender]) {
        self.ignored.extend(extenders.iter().flat_map(|it| it.ignored_resources.clone()));
    }

    fn on_write(&mut self, write: &Write) -> Verdict {
        let change = write.change;
        let object = &write.change.object;
        let before = change.previous.as_ref();
        let after = change.current();
        if object.kind == Kind::POD {
            match (before.and_then(assigned), after.and_then(assigned)) {
                (None, Some(spec)) if write.actor.process == ProcessId::Scheduler => return self.charge(write, spec),
                (None, Some(_)) => _ = self.foreign.insert(object.uid.clone()),
                (Some(old), Some(new)) if is_resized(old, new) => self.excuse(new.node_name()),
                (Some(_), None) if self.foreign.swap_remove(&object.uid) => {}
                (Some(spec), None) => {
                    if let Some(Some(free)) = self.free.get_mut(spec.node_name()) {
                        free.add(&Resources::requested_by(spec));
                    }
                }
                _ => {}
            }
        } else {
            let allocatable = |node: &Arc<Object>| node.body["status"]["allocatable"].clone();
            if before.is_some() && before.map(allocatable) != after.map(allocatable) {
                self.excuse(&object.key.name);
            }
        }
        Ok(())
    }
}

impl WithinAllocatable {
    fn excuse(&mut self, node: &str) {
        self.free.insert(&node.into(), None);
    }

    fn charge(&mut self, Write { actor, change, server, .. }: &Write, spec: PodSpec) -> Verdict {
        let name = spec.0["nodeName"].text();
        let requests = Resources::requested_by(spec).without(&self.ignored);
        let node = || server.peek_cluster(Kind::NODE, name);
        let allocatable = || node().map(|it| Resources::of(NodeStatus(&it.body["status"]).allocatable()));
        let Some(free) = self.free.get_or_insert_with(name, allocatable) else { return Ok(()) };
        if let Some(resource) = requests.beyond(free).next() {
            let finding = Overcommitted {
                actor: *actor,
                pod: change.object.clone(),
                node: name.clone(),
                resource: Str::new(resource),
            };
            let is_on_node = |pod: &&Arc<Object>| assigned(pod).is_some_and(|it| it.node_name() == *name);
            return Err(Violation::new(finding).about(server.peek_all(Kind::POD, "").filter(is_on_node)));
        }
        free.subtract(&requests);
        Ok(())
    }
}
