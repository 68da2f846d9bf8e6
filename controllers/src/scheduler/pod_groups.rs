//! Counting pods by what they have in common and by node.
//!
//! The pods of one workload are alike to every selector, so a plugin looks at each group once and never at its pods.

use std::hash::Hash;

use towtank_model::api::Pod;
use towtank_model::{Map, Selector, Set, Str, Table};

use super::node_info::NodeIndex;

/// How many pods of a group each node has. A node with none is left out.
pub(super) type PodsPerNode = Table<NodeIndex, i64>;

/// Pods that have `K` in common, each group with whatever follows from that.
pub(super) struct PodGroups<K, V = ()>(Table<K, (V, PodsPerNode)>);

impl<K, V> Default for PodGroups<K, V> {
    fn default() -> Self {
        PodGroups(Table::default())
    }
}

impl<K: Clone + Hash + Eq, V> PodGroups<K, V> {
    /// Counts a pod in, or with a `change` of -1 out. A group begins with its first pod and ends with its last.
    pub(super) fn count(&mut self, key: &K, node: NodeIndex, change: i64, derive: impl FnOnce(&K) -> V) {
        let known = self.0.get_index_of(key);
        let index = known.unwrap_or_else(|| self.0.insert_full(key.clone(), (derive(key), PodsPerNode::default())).0);
        let (_, pods) = &mut self.0[index];
        let count = pods.entry(node).or_default();
        *count += change;
        if *count == 0 && pods.swap_remove(&node).is_some() && pods.is_empty() {
            self.0.swap_remove_index(index);
        }
    }

    pub(super) fn get(&self, key: &K) -> Option<&PodsPerNode> {
        self.0.get(key).map(|(_, pods)| pods)
    }
}

/// One entry of an index by label: a label's key and value, or `None` for the entry that goes by no label.
pub(super) type Bucket = Option<(Str, Str)>;

/// What a group of pods has in common, if it must be found by label.
pub(super) trait GroupKey: Clone + Hash + Eq {
    /// What is worked out once for the whole group.
    type Derived;

    fn derive(&self) -> Self::Derived;

    /// Where the group is to be found.
    fn buckets(&self) -> Vec<Bucket>;
}

/// Groups that can be looked up by label, so that one workload's pods cost nothing when another's are placed.
pub(super) struct IndexedGroups<K: GroupKey> {
    groups: PodGroups<K, K::Derived>,
    buckets: Table<Bucket, Set<K>>,
}

impl<K: GroupKey> Default for IndexedGroups<K> {
    fn default() -> Self {
        IndexedGroups { groups: PodGroups::default(), buckets: Table::default() }
    }
}

impl<K: GroupKey> IndexedGroups<K> {
    pub(super) fn count(&mut self, key: &K, node: NodeIndex, change: i64) {
        let before = self.groups.0.len();
        self.groups.count(key, node, change, K::derive);
        // The index changes only when a group begins or ends.
        if self.groups.0.len() == before {
            return;
        }
        for bucket in key.buckets() {
            if change > 0 {
                self.buckets.entry(bucket).or_default().insert(key.clone());
            } else if self.buckets.get_mut(&bucket).is_some_and(|keys| keys.swap_remove(key) && keys.is_empty()) {
                self.buckets.swap_remove(&bucket);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.0.is_empty()
    }

    /// How many groups are in this bucket.
    pub(super) fn size_of(&self, bucket: &Bucket) -> usize {
        self.buckets.get(bucket).map_or(0, Set::len)
    }

    /// The groups in any of these buckets, each once.
    pub(super) fn in_buckets(&self, buckets: impl IntoIterator<Item = Bucket>) -> Vec<(&K, &K::Derived, &PodsPerNode)> {
        let keys = buckets.into_iter().filter_map(|bucket| self.buckets.get(&bucket)).flatten();
        let found: Set<_> = keys.filter_map(|key| self.groups.0.get_index_of(key)).collect();
        let groups = found.into_iter().filter_map(|index| self.groups.0.get_index(index));
        groups.map(|(key, (derived, pods))| (key, derived, pods)).collect()
    }
}

/// The buckets of the labels that something has, and the one that goes by none.
pub(super) fn buckets_of(labels: &Map) -> impl Iterator<Item = Bucket> {
    labels.iter().map(|(key, value)| Some((key.clone(), value.to_str()))).chain([None])
}

/// The buckets each of which holds all that a selector matches.
pub(super) fn buckets_for(selector: &Selector) -> impl Iterator<Item = Bucket> {
    selector.required_labels().map(|(key, value)| Some((key.clone(), value.clone()))).chain([None])
}

/// All that another pod's affinity or spread constraints can ask about a pod.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PodLabels {
    pub(super) namespace: Str,
    pub(super) labels: Map,
    pub(super) is_deleting: bool,
}

impl PodLabels {
    pub(super) fn of(pod: &Pod) -> PodLabels {
        PodLabels { namespace: pod.key.namespace.clone(), labels: pod.labels.clone(), is_deleting: pod.is_deleting() }
    }
}

impl GroupKey for PodLabels {
    type Derived = ();

    fn derive(&self) {}

    fn buckets(&self) -> Vec<Bucket> {
        buckets_of(&self.labels).collect()
    }
}
