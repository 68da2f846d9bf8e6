//! Which pod is on which node, as far as the scheduler has seen or has decided.
//!
//! It is ahead of the informer's cache by the assumed pods. Beside the nodes it keeps the counts that the plugins ask
//! for, so that no cycle has to visit every pod.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use towtank_model::api::{Node, Pod};
use towtank_model::{Json, Key, Kind, Meta, Object, QuickTable, Selector, Str};

use super::affinity::AffinitySpec;
use super::fits::RecentFits;
use super::node_info::{NodeIndex, NodeInfo};
use super::pod_groups::{IndexedGroups, PodGroups, PodLabels, PodsPerNode, buckets_for};
use super::pod_info::PodInfo;
use super::requests::RecentRequests;
use super::topology::{DomainCounts, Topology};

/// A pod that is charged to a node.
pub(super) struct PodState {
    pub(super) info: PodInfo,
    pub(super) node: NodeIndex,
    /// Placed there, but not yet seen to be bound.
    pub(super) is_assumed: bool,
}

#[derive(Default)]
pub(super) struct SchedulerCache {
    /// Every node that has been seen or named. None is ever taken out, so an index stays good.
    pub(super) nodes: Vec<NodeInfo>,
    by_name: QuickTable<Str, NodeIndex>,
    /// How many of the nodes exist.
    pub(super) node_count: usize,
    /// How many of those are cordoned or tainted.
    pub(super) restricted_count: usize,
    /// By UID.
    pods: QuickTable<Str, PodState>,
    /// How many pods have each priority.
    priorities: BTreeMap<i64, i64>,
    /// The pods that are not being deleted, by the UID of their controller.
    pub(super) by_controller: PodGroups<Str>,
    /// The pods that have affinity or anti-affinity to others.
    pub(super) by_affinity: IndexedGroups<AffinitySpec>,
    /// The pods that mount each claim.
    pub(super) by_claim: PodGroups<Key>,
    /// It is built when a pod first selects others.
    by_labels: OnceCell<IndexedGroups<PodLabels>>,
    /// By topology key, until a node comes, goes or gets other labels.
    topologies: RefCell<QuickTable<Str, Rc<Topology>>>,
    requests: RecentRequests,
    pub(super) fits: RecentFits,
}

impl SchedulerCache {
    /// The node of this name, if it exists.
    pub(super) fn node_named(&self, name: &str) -> Option<&NodeInfo> {
        self.by_name.get(name).map(|index| &self.nodes[*index]).filter(|node| node.exists)
    }

    /// A pod may name a node that the informer does not show yet, so an unknown name gets an entry too.
    pub(super) fn index_of(&mut self, name: &str) -> NodeIndex {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let index = self.nodes.len();
            let unknown = Object::new(Kind::NODE, Meta::named(Key::cluster(name)), Json::Null);
            self.by_name.insert(&name.into(), index);
            self.nodes.push(NodeInfo::new(index, Arc::new(unknown).into()));
            self.topologies.take();
            index
        })
    }

    /// A deleted node keeps its pods until their own deletions are seen, which come by another watch.
    pub(super) fn set_node(&mut self, node: &Node, exists: bool) {
        let index = self.index_of(&node.key.name);
        let info = &mut self.nodes[index];
        if info.exists != exists || info.node.labels != node.labels {
            self.topologies.take();
        }
        self.node_count = self.node_count + usize::from(exists) - usize::from(info.exists);
        self.restricted_count -= usize::from(info.is_restricted);
        info.set_node(node.clone(), exists);
        self.restricted_count += usize::from(info.is_restricted);
        self.fits.forget(index);
    }

    /// Has these resources count for nothing, as an extender sees to them.
    pub(super) fn ignore<'a>(&mut self, resources: impl Iterator<Item = &'a Str>) {
        self.requests.ignored.extend(resources.cloned());
    }

    pub(super) fn pod_info(&mut self, pod: &Pod) -> PodInfo {
        PodInfo::new(pod.clone(), self.requests.of(pod.spec()))
    }

    pub(super) fn pod(&self, uid: &Str) -> Option<&PodState> {
        self.pods.get(uid)
    }

    pub(super) fn prefetch(&self, new: &Object) {
        self.pods.prefetch(&new.uid);
    }

    /// Whether there is any pod that one of this priority could preempt.
    pub(super) fn has_priority_below(&self, priority: i64) -> bool {
        self.priorities.iter().take_while(|(other, _)| **other < priority).any(|(_, pods)| *pods > 0)
    }

    pub(super) fn add(&mut self, state: PodState) {
        self.nodes[state.node].add_pod(&state.info);
        self.count(&state, 1);
        self.pods.put(state.info.pod.uid.clone(), state);
    }

    pub(super) fn remove(&mut self, uid: &Str) -> Option<PodState> {
        let state = self.pods.swap_remove(uid)?;
        self.nodes[state.node].remove_pod(&state.info);
        self.count(&state, -1);
        Some(state)
    }

    /// Charges a pod that the watch shows as bound, and says whether it was known to be there just as it is.
    pub(super) fn confirm(&mut self, pod: &Pod) -> bool {
        let name = pod.spec().0["nodeName"].text();
        if let Some(known) = self.pods.get_mut(&pod.uid)
            && known.info.is_like(pod)
            // Once it is bound, a pod stays where it is.
            && (!known.is_assumed || self.nodes[known.node].name == *name)
        {
            known.info.pod = pod.clone();
            known.is_assumed = false;
            return true;
        }
        self.remove(&pod.uid);
        let state = PodState { node: self.index_of(name), info: self.pod_info(pod), is_assumed: false };
        self.add(state);
        false
    }

    fn count(&mut self, PodState { info: PodInfo { pod, .. }, node, .. }: &PodState, change: i64) {
        self.fits.forget(*node);
        *self.priorities.entry(pod.spec().priority()).or_default() += change;
        if let Some(owner) = pod.controller().filter(|_| !pod.is_deleting()) {
            self.by_controller.count(&owner.uid, *node, change, |_| ());
        }
        if let Some(affinity) = AffinitySpec::of(pod) {
            self.by_affinity.count(&affinity, *node, change);
        }
        if let Some(by_labels) = self.by_labels.get_mut() {
            by_labels.count(&PodLabels::of(pod), *node, change);
        }
        pod.claims().for_each(|(claim, _)| self.by_claim.count(&claim, *node, change, |_| ()));
    }

    /// Where the wanted pods are. The selector narrows the search, so only pods that match it may be wanted.
    pub(super) fn pods_where(&self, selector: &Selector, is_wanted: impl Fn(&PodLabels) -> bool) -> Vec<&PodsPerNode> {
        let groups = self.by_labels.get_or_init(|| {
            let mut groups = IndexedGroups::default();
            self.pods.values().for_each(|it| groups.count(&PodLabels::of(&it.info.pod), it.node, 1));
            groups
        });
        let smallest = buckets_for(selector).min_by_key(|bucket| groups.size_of(bucket));
        groups
            .in_buckets(smallest)
            .into_iter()
            .filter(|(labels, ..)| is_wanted(labels))
            .map(|(.., pods)| pods)
            .collect()
    }

    /// A zero for each domain of this topology key.
    pub(super) fn domains(&self, topology_key: &str) -> DomainCounts {
        let mut topologies = self.topologies.borrow_mut();
        DomainCounts::new(topologies.get(topology_key).cloned().unwrap_or_else(|| {
            let topology = Rc::new(Topology::of(&self.nodes, topology_key));
            topologies.insert(&topology_key.into(), topology.clone());
            topology
        }))
    }
}
