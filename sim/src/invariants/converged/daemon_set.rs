//! A DaemonSet at rest has one pod, of its template, on each node that it is meant for.

use std::sync::Arc;

use towtank_apiserver::api::{ControllerRevision, DaemonSet, Pod, REVISION_HASH};
use towtank_apiserver::{Kind, Object, Table};
use towtank_controllers::{DaemonPod, Placement};

use super::{Shortfall, Workloads, reports};

pub(super) fn judge(all: &Workloads, set: Arc<Object>) -> Result<(), Shortfall> {
    let set = DaemonSet::from(set);
    let mut by_node = Table::<_, Vec<_>>::default();
    let spec = set.spec();
    let daemon_pod = DaemonPod::of(&set);
    let pods = all.dependents::<Pod>(&set);
    for pod in pods.iter().filter(|pod| !(pod.is_deleting() && pod.status().is_terminal())) {
        by_node.entry(pod.spec().destined_node()).or_default().push(pod);
    }
    let is_healthy = |pod: &Pod| pod.is_active() && pod.is_available(spec.min_ready_seconds(), all.rest.now);
    // An update waits for any pod that is not healthy, for as long as it takes.
    let is_blocked = !by_node.values().flatten().all(|pod| is_healthy(pod));
    let revisions = all.dependents::<ControllerRevision>(&set);
    let template = spec.template().0.clone().with("$patch", "replace");
    let current = revisions.iter().filter(|revision| revision.data()["spec"]["template"] == template);
    let hashes: Vec<_> = current.map(|revision| revision.labels.get(REVISION_HASH)).collect();
    let generation = set.annotations.get("deprecated.daemonset.template.generation");
    let is_due = |pod: &Pod| {
        let is_updated =
            hashes.contains(&pod.labels.get(REVISION_HASH)) || pod.labels.get("pod-template-generation") == generation;
        spec.update_strategy() == "RollingUpdate" && !is_updated
    };
    for node in all.rest.server.peek_all(Kind::NODE, "") {
        let name = &node.key.name;
        let placement = daemon_pod.placement(&node.clone().into());
        match (placement, by_node.get(&Some(name.as_str())).map_or(&[][..], Vec::as_slice)) {
            (Placement::Wanted, []) => return Err(Shortfall::NoPodOnNode(name.clone())),
            (Placement::Barred, pods) if pods.iter().any(|pod| !pod.is_deleting()) => {
                return Err(Shortfall::PodOnWrongNode(name.clone()));
            }
            (_, [_, _, ..]) if !is_blocked => return Err(Shortfall::SeveralPodsOnNode(name.clone())),
            (_, [pod]) if !is_blocked && is_due(pod) => return Err(Shortfall::NotUpdated(pod.key.name.clone())),
            _ => {}
        }
    }
    // A taint that leaves every pod where it is wakes no one, so the number that is desired may be out of date.
    let desired = set.body["status"]["desiredNumberScheduled"].int() as usize;
    let healthy = [("numberAvailable", desired), ("numberReady", desired)];
    reports(&set, if is_blocked { &[] } else { &healthy })
}
