//! What a set's nodes were found to be like. It is kept from sync to sync, and only the nodes that have changed are looked
//! at again: an update takes several syncs for each node, so to look at them all would take the square of their number.

use std::collections::BTreeSet;

use towtank_model::api::{Pod, REVISION_HASH};
use towtank_model::{GetOrDefault, Json, Set, Str, Table, Time};

use super::placement::Placement;

/// What may hold of a node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    /// It should have a pod. The next four are of that pod.
    Desired,
    Scheduled,
    Ready,
    Available,
    Updated,
    /// It has a pod, and should not.
    Misscheduled,
    /// It is to get a pod.
    Vacant,
    /// It has pods that are finished, doubled or out of place.
    Untidy,
    /// It uses up `maxSurge` by having two pods, or `maxUnavailable` by having no available one.
    InTransition,
    /// Its one pod is old, and available or not.
    OldAndAvailable,
    OldAndUnavailable,
}

const MARKS: usize = Mark::OldAndUnavailable as usize + 1;

/// A node and the set's pods for it.
pub(super) struct NodePods {
    /// `None` if there is no such node.
    pub(super) placement: Option<Placement>,
    /// Those that occupy it: bound ones first, and then the oldest.
    pub(super) pods: Vec<Pod>,
}

/// All that is found of one node.
pub(super) struct Finding {
    pub(super) node: NodePods,
    pub(super) marks: Vec<Mark>,
    /// When time alone changes it, as a pod has then been ready for long enough.
    pub(super) expires: Option<Time>,
    /// Of each of its pods, whether or not that occupies it.
    pub(super) hashes: Vec<Str>,
}

#[derive(Default)]
pub(super) struct Survey {
    nodes: Table<Str, Finding>,
    marked: [BTreeSet<Str>; MARKS],
    expiries: BTreeSet<(Time, Str)>,
    /// How many pods have each revision's hash.
    hashes: Table<Str, usize>,
}

impl NodePods {
    pub(super) fn not_deleting(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| !pod.is_deleting())
    }
}

pub(super) fn hashes_of(pods: &[Pod]) -> Vec<Str> {
    pods.iter().filter_map(|pod| pod.labels.get(REVISION_HASH)).map(Json::to_str).collect()
}

impl Survey {
    /// Replaces what was known of a node.
    pub(super) fn note(&mut self, name: &Str, finding: Finding) {
        let old = self.nodes.swap_remove(name);
        let had = old.as_ref().map_or(&[][..], |old| &old.marks);
        had.iter().filter(|it| !finding.marks.contains(it)).for_each(|it| _ = self.marked[*it as usize].remove(name));
        finding
            .marks
            .iter()
            .filter(|it| !had.contains(it))
            .for_each(|it| _ = self.marked[*it as usize].insert(name.clone()));
        if let Some(old) = old {
            old.expires.map(|time| self.expiries.remove(&(time, name.clone())));
            old.hashes.iter().for_each(|hash| self.hashes[hash] -= 1);
        }
        self.expiries.extend(finding.expires.map(|time| (time, name.clone())));
        finding.hashes.iter().for_each(|hash| *self.hashes.get_or_default(hash) += 1);
        if finding.node.placement.is_some()
            || !finding.node.pods.is_empty()
            || !finding.hashes.is_empty()
            || finding.expires.is_some()
        {
            self.nodes.insert(name.clone(), finding);
        }
    }

    pub(super) fn count(&self, mark: Mark) -> usize {
        self.marked[mark as usize].len()
    }

    /// In the order of their names.
    pub(super) fn with(&self, mark: Mark) -> impl Iterator<Item = (&str, &NodePods)> {
        self.marked[mark as usize].iter().map(|name| (name.as_str(), &self.nodes[name].node))
    }

    pub(super) fn next_expiry(&self) -> Option<Time> {
        self.expiries.first().map(|(time, _)| *time)
    }

    pub(super) fn expired(&self, now: Time) -> Set<Str> {
        self.expiries.iter().take_while(|(time, _)| *time <= now).map(|(_, name)| name.clone()).collect()
    }

    pub(super) fn has_pod_of(&self, hash: &str) -> bool {
        self.hashes.get(hash).is_some_and(|pods| *pods > 0)
    }
}
