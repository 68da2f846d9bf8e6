//! One sync's view of a set, node by node: what must be put right, what may be updated, and the status.

use towtank_model::api::{DaemonSet, Pod, REVISION_HASH};
use towtank_model::{Json, Object, Str, Time, json};

use super::placement::{DaemonPod, Placement};
use super::survey::{Finding, Mark, NodePods, Survey, hashes_of};
use super::{BURST, DaemonSets};
use crate::Bug;
use crate::runtime::{OwnerClient, Purpose};

/// The older way to tell a pod's template, from before there were revisions. Kubernetes still writes and honours it.
pub(super) const GENERATION_ANNOTATION: &str = "deprecated.daemonset.template.generation";
const GENERATION_LABEL: &str = "pod-template-generation";

pub(super) struct Rollout<'a> {
    pub(super) controller: &'a DaemonSets,
    pub(super) set: &'a DaemonSet,
    /// The hash of the current revision.
    pub(super) hash: &'a str,
    pub(super) daemon_pod: &'a DaemonPod,
    pub(super) now: Time,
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

impl Rollout<'_> {
    /// `pods` are those for this node. With the empty name, they are those that are for none.
    pub(super) fn examine(&self, name: &Str, mut pods: Vec<Pod>) -> Finding {
        let placement = self.controller.nodes.peek("", name).map(|node| self.daemon_pod.placement(&node));
        let hashes = hashes_of(&pods);
        let min_ready_seconds = self.set.spec().min_ready_seconds();
        let available =
            pods.iter().filter(|_| min_ready_seconds > 0).filter_map(|it| it.available_at(min_ready_seconds));
        let expires = available.filter(|time| *time > self.now).min();
        let is_bound = |pod: &Pod| !pod.spec().node_name().is_empty();
        // An unbound pod counts for the node that its affinity names. Otherwise that node would seem empty, and get
        // a further pod from each sync until the scheduler acts (kubernetes#14528).
        let sees_unbound = !name.is_empty() && !self.controller.cx.has(Bug::DaemonSetIgnoreUnboundPods);
        // The bound pods of a node that is gone are the pod garbage collector's.
        pods.retain(|pod| if is_bound(pod) { placement.is_some() } else { sees_unbound });
        // A deleted pod that has stopped no longer occupies its node, even if a finalizer keeps the object.
        pods.retain(|pod| !(pod.is_deleting() && pod.status().is_terminal()));
        // The first pod of a node is the one that is kept, and the one that the status counts.
        pods.sort_by_key(|pod| (!is_bound(pod), pod.creation_timestamp, pod.key.name.clone()));
        let node = NodePods { placement, pods };
        let marks =
            self.status_marks(&node).into_iter().chain(self.upkeep_marks(&node)).chain(self.update_marks(&node));
        Finding { marks: marks.filter(|(_, holds)| *holds).map(|(mark, _)| mark).collect(), node, expires, hashes }
    }

    fn status_marks(&self, NodePods { placement, pods }: &NodePods) -> [(Mark, bool); 6] {
        let is_wanted = *placement == Some(Placement::Wanted);
        let pod = pods.first().filter(|_| is_wanted);
        [
            (Mark::Desired, is_wanted),
            (Mark::Scheduled, pod.is_some()),
            (Mark::Ready, pod.is_some_and(Pod::is_ready)),
            (Mark::Available, pod.is_some_and(|pod| self.is_available(pod))),
            (Mark::Updated, pod.is_some_and(|pod| self.is_updated(pod))),
            (Mark::Misscheduled, placement.is_some() && !is_wanted && !pods.is_empty()),
        ]
    }

    fn upkeep_marks(&self, node: &NodePods) -> [(Mark, bool); 2] {
        let [finished, running] = finished_and_running(node);
        // Without surge, a pod must be gone before the next one comes.
        let is_vacant = if self.set.spec().surges() { running.is_empty() } else { node.pods.is_empty() };
        [
            (Mark::Vacant, is_vacant && node.placement == Some(Placement::Wanted)),
            (Mark::Untidy, !finished.is_empty() || !self.surplus(node, running).is_empty()),
        ]
    }

    fn update_marks(&self, node: &NodePods) -> [(Mark, bool); 3] {
        let surges = self.set.spec().surges();
        let takes_part = node.placement.is_some_and(|it| it == Placement::Wanted || !node.pods.is_empty());
        let (new, old): (Vec<_>, Vec<_>) = node.not_deleting().partition(|pod| self.is_updated(pod));
        let (is_old_available, is_in_transition) = match (&new[..], &old[..]) {
            _ if !takes_part => (None, false),
            ([], [old]) => (Some(self.is_available(old)), !surges && !self.is_available(old)),
            ([] | [_], []) => (None, !surges && new.first().is_none_or(|new| !self.is_available(new))),
            // The node has several pods: a surge is under way, or some are surplus.
            _ => (None, true),
        };
        [
            (Mark::InTransition, is_in_transition),
            (Mark::OldAndAvailable, is_old_available == Some(true)),
            (Mark::OldAndUnavailable, is_old_available == Some(false)),
        ]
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

    /// Fills the nodes that lack a pod, and takes away the pods that are finished, doubled or out of place.
    pub(super) fn manage<'a>(&self, survey: &'a Survey, client: &OwnerClient) -> Plan<'a> {
        let nodes = survey.with(Mark::Vacant).take(BURST).map(|(name, _)| name).collect();
        let doomed = survey.with(Mark::Untidy).flat_map(|(name, node)| {
            let [mut finished, running] = finished_and_running(node);
            finished.retain(|pod| is_barred(node) || self.may_delete_finished(client, pod, name));
            finished.into_iter().chain(self.surplus(node, running))
        });
        Plan { nodes, to_delete: doomed.take(BURST).collect() }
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
    fn surplus<'a>(&self, node: &NodePods, running: Vec<&'a Pod>) -> Vec<&'a Pod> {
        if is_barred(node) {
            return running;
        } else if !self.set.spec().surges() {
            return running.into_iter().skip(1).collect();
        }
        let (new, old): (Vec<_>, Vec<_>) = running.into_iter().partition(|pod| self.is_updated(pod));
        // An old pod that is not ready serves nobody, so it need not wait for the new one.
        let is_old_replaced =
            new.first().zip(old.first()).is_some_and(|(new, old)| self.is_available(new) || !old.is_ready());
        new.into_iter().skip(1).chain(old.into_iter().skip(usize::from(!is_old_replaced))).collect()
    }

    /// Replaces old pods: all that are unavailable anyway, and as many others as the strategy allows.
    pub(super) fn rolling_update<'a>(&self, survey: &'a Survey) -> Plan<'a> {
        let spec = self.set.spec();
        let desired = survey.count(Mark::Desired) as i64;
        let limit = if spec.surges() { spec.max_surge() } else { spec.max_unavailable() }.rounded_up(desired);
        // A limit that comes to 0 would stall the update for ever, so one node at a time is always allowed.
        let room = limit.max(desired.min(1)) - survey.count(Mark::InTransition) as i64;
        let allowed = survey.with(Mark::OldAndAvailable).take(room.max(0) as usize);
        let mut plan = Plan::default();
        // To replace an unavailable pod costs no availability, so a broken version cannot block its own fix.
        for (name, node) in survey.with(Mark::OldAndUnavailable).chain(allowed).take(BURST) {
            // A surge creates the new pod, and a later sync deletes the old. Otherwise the old one goes first.
            match node.placement {
                Some(Placement::Wanted) if spec.surges() => plan.nodes.push(name),
                _ => plan.to_delete.extend(node.not_deleting()),
            }
        }
        plan
    }

    /// The counts are of nodes and not of pods, and tell of the cache as it was before this sync acted.
    pub(super) fn status(&self, survey: &Survey) -> Json {
        json! {
            "conditions": &self.set.status().0["conditions"],
            "currentNumberScheduled": survey.count(Mark::Scheduled),
            "desiredNumberScheduled": survey.count(Mark::Desired),
            "numberAvailable": survey.count(Mark::Available),
            "numberMisscheduled": survey.count(Mark::Misscheduled),
            "numberReady": survey.count(Mark::Ready),
            "numberUnavailable": survey.count(Mark::Desired) - survey.count(Mark::Available),
            "observedGeneration": &self.set.status().0["observedGeneration"],
            "updatedNumberScheduled": survey.count(Mark::Updated),
        }
    }
}

/// Whether it loses every pod, as does a node that is gone.
fn is_barred(node: &NodePods) -> bool {
    node.placement.is_none_or(|it| it == Placement::Barred)
}

fn finished_and_running(node: &NodePods) -> [Vec<&Pod>; 2] {
    node.not_deleting().partition(|pod| pod.status().is_terminal()).into()
}
