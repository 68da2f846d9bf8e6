//! Affinity and anti-affinity between pods: both this pod's to the placed ones, and theirs to it.

use towtank_model::{Str, Table};

use super::{CycleState, Plugin, Prepared, Rejection, add_shares};
use crate::scheduler::affinity::{AffinitySpec, AffinityTerm};
use crate::scheduler::cache::SchedulerCache;
use crate::scheduler::node_info::{NodeIndex, NodeInfo, Score};
use crate::scheduler::pod_groups::{PodLabels, PodsPerNode, buckets_of};
use crate::scheduler::queue::{POD_ADDED, POD_REMOVED};
use crate::scheduler::topology::DomainCounts;

const WEIGHT: Score = 2;
/// How much it counts that a placed pod requires the company of one such as this.
const HARD_AFFINITY_WEIGHT: i64 = 1;
const AFFINITY_UNMET: Rejection = Rejection {
    reason: "node(s) didn't match pod affinity rules",
    is_resolvable: false,
    until: POD_ADDED | POD_REMOVED,
};
const ANTI_AFFINITY_UNMET: Rejection =
    Rejection { reason: "node(s) didn't match pod anti-affinity rules", is_resolvable: true, ..AFFINITY_UNMET };
const EXISTING_ANTI_AFFINITY_UNMET: Rejection =
    Rejection { reason: "node(s) didn't satisfy existing pods anti-affinity rules", ..ANTI_AFFINITY_UNMET };

/// Pods by domain, for each topology key that has come up.
#[derive(Default)]
struct TopologyCounts(Table<Str, DomainCounts>);

#[derive(Default)]
struct PodAffinity {
    /// The pods that meet all of its required terms.
    affinity: TopologyCounts,
    /// A pod that requires its own sort may go anywhere while there is none, or the first could never be placed.
    is_first: bool,
    /// The pods that it must stay away from.
    anti_affinity: TopologyCounts,
    /// The pods that must stay away from it.
    existing_anti_affinity: TopologyCounts,
    /// The weights of all the preferences, its own and those of others, that would be met or broken in each domain.
    preference: TopologyCounts,
}

impl TopologyCounts {
    fn add<'a>(
        &mut self,
        cache: &SchedulerCache,
        term: &AffinityTerm,
        groups: impl IntoIterator<Item = &'a PodsPerNode>,
        weight: i64,
    ) {
        let counts = self.0.entry(term.topology_key.clone()).or_insert_with_key(|key| cache.domains(key));
        groups.into_iter().for_each(|pods| counts.add(pods, weight));
    }

    fn sum_at(&self, node: &NodeInfo) -> i64 {
        self.0.values().filter_map(|counts| counts.at(node)).sum()
    }
}

pub(super) fn prepare<'a>(cycle: &'a CycleState, cache: &SchedulerCache) -> Prepared<'a> {
    let pod = &cycle.info.pod;
    // Namespaces are followed as soon as any pod has terms, so without them there is nothing to check.
    let namespaces = cycle.namespaces.as_ref()?;
    let mut found = PodAffinity::default();
    let own = AffinitySpec::of(pod).map(|affinity| affinity.terms()).unwrap_or_default();
    let means = |term: &AffinityTerm, other: &PodLabels| term.matches(&other.namespace, &other.labels, namespaces);
    let means_this = |term: &AffinityTerm| term.matches(&pod.key.namespace, &pod.labels, namespaces);
    for term in &own.required_affinity {
        let affinity =
            cache.pods_where(&term.selector, |other| own.required_affinity.iter().all(|term| means(term, other)));
        found.affinity.add(cache, term, affinity, 1);
    }
    found.is_first =
        own.required_affinity.iter().all(means_this) && found.affinity.0.values().all(DomainCounts::are_all_zero);
    for term in &own.required_anti_affinity {
        found.anti_affinity.add(cache, term, cache.pods_where(&term.selector, |other| means(term, other)), 1);
    }
    for (term, weight) in &own.preferred {
        found.preference.add(cache, term, cache.pods_where(&term.selector, |other| means(term, other)), *weight);
    }
    // The terms of the placed pods bind this one too.
    for (_, theirs, pods) in cache.by_affinity.in_buckets(buckets_of(&pod.labels)) {
        for term in theirs.required_anti_affinity.iter().filter(|term| means_this(term)) {
            found.existing_anti_affinity.add(cache, term, [pods], 1);
        }
        let required = theirs.required_affinity.iter().map(|term| (term, HARD_AFFINITY_WEIGHT));
        let preferred = theirs.preferred.iter().map(|(term, weight)| (term, *weight));
        for (term, weight) in required.chain(preferred).filter(|(term, _)| means_this(term)) {
            found.preference.add(cache, term, [pods], weight);
        }
    }
    Some(Box::new(found))
}

impl Plugin for PodAffinity {
    fn filter(&self, node: &NodeInfo) -> Option<&'static Rejection> {
        if !self.affinity.0.values().all(|counts| counts.at(node).is_some_and(|count| count > 0 || self.is_first)) {
            Some(&AFFINITY_UNMET)
        } else if self.anti_affinity.sum_at(node) > 0 {
            Some(&ANTI_AFFINITY_UNMET)
        } else {
            (self.existing_anti_affinity.sum_at(node) > 0).then_some(&EXISTING_ANTI_AFFINITY_UNMET)
        }
    }

    fn score(&self, all: &[NodeInfo], nodes: &[NodeIndex], totals: &mut [Score]) {
        let mut raw: Vec<_> = nodes.iter().map(|node| self.preference.sum_at(&all[*node])).collect();
        // Anti-affinity makes sums negative, so they count from the lowest.
        let lowest = raw.iter().copied().min().unwrap_or(0);
        raw.iter_mut().for_each(|preference| *preference -= lowest);
        add_shares(totals, &raw, WEIGHT);
    }
}
