//! One sync's view of a set, node by node: what must be put right, what may be updated, and the status.

use towtank_model::api::{DaemonSet, Pod, REVISION_HASH};
use towtank_model::{Json, Object, Str, Table, Time, json};

use super::DaemonSets;
use super::placement::{DaemonPod, Placement};
use crate::Bug;
use crate::runtime::{OwnerClient, Purpose};

/// The older way to tell a pod's template, from before there were revisions. Kubernetes still writes and honours it.
const GENERATION_ANNOTATION: &str = "deprecated.daemonset.template.generation";
const GENERATION_LABEL: &str = "pod-template-generation";

/// A set's pods, sorted by the node that each is for.
pub(super) struct Rollout<'a> {
    controller: &'a DaemonSets,
    set: &'a DaemonSet,
    /// The hash of the current revision.
    hash: &'a str,
    daemon_pod: DaemonPod,
    by_node: Table<Str, NodePods<'a>>,
    /// Unbound pods for nodes that are gone. The bound ones are the pod garbage collector's.
    without_node: Vec<&'a Pod>,
    now: Time,
}

/// A node and the set's pods for it: bound ones first, and then the oldest.
struct NodePods<'a> {
    placement: Placement,
    pods: Vec<&'a Pod>,
}

/// The pods that one sync is to create and to delete.
#[derive(Default)]
pub(super) struct Plan<'a> {
    /// The nodes that get a pod.
    pub(super) nodes: Vec<&'a str>,
    pub(super) to_delete: Vec<&'a Pod>,
}

impl Plan<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.to_delete.is_empty()
    }
}

impl<'a> NodePods<'a> {
    /// The pods that are not being deleted.
    fn not_deleting(&self) -> impl Iterator<Item = &'a Pod> {
        self.pods.iter().copied().filter(|pod| !pod.is_deleting())
    }
}

impl<'a> Rollout<'a> {
    pub(super) fn new(controller: &'a DaemonSets, set: &'a DaemonSet, hash: &'a str, pods: &'a [Pod]) -> Rollout<'a> {
        let daemon_pod = DaemonPod::of(set);
        let mut without_node = Vec::new();
        let node_pods = |node| NodePods { placement: daemon_pod.placement(node), pods: Vec::new() };
        let nodes = controller.nodes.all();
        let mut by_node: Table<_, _> = nodes.iter().map(|node| (node.key.name.clone(), node_pods(node))).collect();
        // A deleted pod that has stopped no longer occupies its node, even if a finalizer keeps the object.
        let mut pods: Vec<_> = pods.iter().filter(|pod| !(pod.is_deleting() && pod.status().is_terminal())).collect();
        // The first pod of a node is the one that is kept, and the one that the status counts.
        pods.sort_by_cached_key(|pod| (pod.spec().node_name().is_empty(), pod.creation_timestamp, &pod.key.name));
        for pod in pods {
            let is_bound = !pod.spec().node_name().is_empty();
            // An unbound pod counts for the node that its affinity names. Otherwise that node would seem empty, and get
            // a further pod from each sync until the scheduler acts (kubernetes#14528).
            let is_seen = is_bound || !controller.cx.has(Bug::DaemonSetIgnoreUnboundPods);
            match pod.spec().destined_node().filter(|_| is_seen).map(|node| by_node.get_mut(node)) {
                Some(Some(node_pods)) => node_pods.pods.push(pod),
                Some(None) if !is_bound && !pod.is_deleting() => without_node.push(pod),
                _ => {}
            }
        }
        Rollout { controller, set, hash, daemon_pod, by_node, without_node, now: controller.cx.now() }
    }

    pub(super) fn new_pod(&self, node: &str) -> Object {
        let mut pod = self.daemon_pod.pod_for(node);
        pod.labels.insert(REVISION_HASH, self.hash);
        self.set.annotations.get(GENERATION_ANNOTATION).inspect(|it| pod.labels.insert(GENERATION_LABEL, *it));
        pod
    }

    fn is_updated(&self, pod: &Pod) -> bool {
        let generation = self.set.annotations.get(GENERATION_ANNOTATION);
        pod.labels.get_str(REVISION_HASH) == Some(self.hash)
            || generation.is_some() && pod.labels.get(GENERATION_LABEL) == generation
    }

    fn is_available(&self, pod: &Pod) -> bool {
        pod.is_available(self.set.spec().min_ready_seconds(), self.now)
    }

    fn wanted(&self) -> impl Iterator<Item = &NodePods<'a>> {
        self.by_node.values().filter(|node_pods| node_pods.placement == Placement::Wanted)
    }

    /// Fills the nodes that lack a pod, and takes away the pods that are finished, doubled or out of place.
    pub(super) fn manage(&self, client: &OwnerClient) -> Plan<'_> {
        let mut plan = Plan { nodes: Vec::new(), to_delete: self.without_node.clone() };
        for (node, node_pods) in &self.by_node {
            if node_pods.placement == Placement::Barred {
                plan.to_delete.extend(node_pods.not_deleting());
                continue;
            }
            let (finished, running): (Vec<_>, Vec<_>) =
                node_pods.not_deleting().partition(|pod| pod.status().is_terminal());
            // Without surge, a pod must be gone before the next one comes.
            let is_vacant = if self.set.spec().surges() { running.is_empty() } else { node_pods.pods.is_empty() };
            if is_vacant && node_pods.placement == Placement::Wanted {
                plan.nodes.push(node);
            }
            plan.to_delete.extend(finished.into_iter().filter(|pod| self.may_delete_finished(client, pod, node)));
            plan.to_delete.extend(self.surplus(running));
        }
        plan
    }

    /// Whether a finished pod is deleted now, to make way for another. A failed one must wait out its node's back-off.
    fn may_delete_finished(&self, client: &OwnerClient, pod: &Pod, node: &str) -> bool {
        let found = format!("daemon pod {}/{} on node {node}", pod.key.namespace, pod.key.name);
        if pod.status().phase() == "Succeeded" {
            client.note("SucceededDaemonPod", format!("Found succeeded {found}, will try to delete it"));
            return true;
        }
        let allowed = self.controller.back_off.try_delete(self.set, node, self.now);
        match allowed {
            Ok(()) => client.warn("FailedDaemonPod", format!("Found failed {found}, will try to kill it")),
            Err(next) => self.controller.sets.queue.add_at(&self.set.key, next, Purpose::Retry),
        }
        allowed.is_ok()
    }

    /// A node keeps one pod; or, in a surge, a ready old one beside a new one until that is available.
    fn surplus(&self, running: Vec<&'a Pod>) -> Vec<&'a Pod> {
        if !self.set.spec().surges() {
            return running.into_iter().skip(1).collect();
        }
        let (new, old): (Vec<_>, Vec<_>) = running.into_iter().partition(|pod| self.is_updated(pod));
        // An old pod that is not ready serves nobody, so it need not wait for the new one.
        let is_old_replaced =
            new.first().zip(old.first()).is_some_and(|(new, old)| self.is_available(new) || !old.is_ready());
        new.into_iter().skip(1).chain(old.into_iter().skip(usize::from(!is_old_replaced))).collect()
    }

    /// Replaces old pods: all that are unavailable anyway, and as many others as the strategy allows.
    pub(super) fn rolling_update(&self) -> Plan<'_> {
        let spec = self.set.spec();
        let desired = self.wanted().count() as i64;
        let mut plan = Plan::default();
        let mut due = Vec::new();
        // The nodes that use up `maxSurge` by having two pods, or `maxUnavailable` by having no available one.
        let mut in_transition = 0;
        // A surge creates the new pod, and a later sync deletes the old. Otherwise the old one goes first.
        let mut replace = |node, node_pods: &NodePods, old| match node_pods.placement {
            Placement::Wanted if spec.surges() => plan.nodes.push(node),
            _ => plan.to_delete.push(old),
        };
        for (node, node_pods) in
            self.by_node.iter().filter(|(_, it)| it.placement == Placement::Wanted || !it.pods.is_empty())
        {
            let (new, old): (Vec<_>, Vec<_>) = node_pods.not_deleting().partition(|pod| self.is_updated(pod));
            let counts_against_limit = match (&new[..], &old[..]) {
                ([], [old]) if self.is_available(old) => {
                    due.push((node, node_pods, *old));
                    false
                }
                // To replace an unavailable pod costs no availability, so a broken version cannot block its own fix.
                ([], [old]) => {
                    replace(node.as_str(), node_pods, *old);
                    !spec.surges()
                }
                ([] | [_], []) => !spec.surges() && new.first().is_none_or(|new| !self.is_available(new)),
                // The node has several pods: a surge is under way, or some are surplus.
                _ => true,
            };
            in_transition += i64::from(counts_against_limit);
        }
        let limit = if spec.surges() { spec.max_surge() } else { spec.max_unavailable() }.rounded_up(desired);
        // A limit that comes to 0 would stall the update for ever, so one node at a time is always allowed.
        let room = limit.max(desired.min(1)) - in_transition;
        due.into_iter().take(room.max(0) as usize).for_each(|(node, node_pods, old)| replace(node, node_pods, old));
        plan
    }

    /// The counts are of nodes and not of pods, and tell of the cache as it was before this sync acted.
    pub(super) fn status(&self) -> Json {
        let count = |test: &dyn Fn(&Pod) -> bool| {
            self.wanted().filter(|it| it.pods.first().is_some_and(|pod| test(pod))).count()
        };
        let desired = self.wanted().count();
        let available = count(&|pod| self.is_available(pod));
        let misscheduled = self
            .by_node
            .values()
            .filter(|node_pods| node_pods.placement != Placement::Wanted && !node_pods.pods.is_empty());
        json! {
            "conditions": &self.set.status().0["conditions"],
            "currentNumberScheduled": count(&|_| true),
            "desiredNumberScheduled": desired,
            "numberAvailable": available,
            "numberMisscheduled": misscheduled.count(),
            "numberReady": count(&Pod::is_ready),
            "numberUnavailable": desired - available,
            "observedGeneration": &self.set.status().0["observedGeneration"],
            "updatedNumberScheduled": count(&|pod| self.is_updated(pod)),
        }
    }
}
