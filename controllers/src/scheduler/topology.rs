//! Topology domains: the sets of nodes that have the same value for one label, such as a zone.
//!
//! Domains are numbered once, so that what a plugin does for each node is a look into two arrays.

use std::cell::RefCell;
use std::rc::Rc;

use towtank_model::{Json, Set};

use super::node_info::{NodeIndex, NodeInfo};

/// The domain of a node that lacks the label, or does not exist. It is beyond the end of every list of domains.
const NO_DOMAIN: usize = usize::MAX;

/// The nodes, sorted into domains by one topology key.
pub(super) struct Topology {
    /// By node.
    domains: Vec<usize>,
    domain_count: usize,
    /// How many nodes exist.
    node_count: usize,
    /// Whether all of those have the label.
    is_complete: bool,
    /// Those of earlier pods, all zero again. Clearing a number for each node would empty the processor's cache.
    spare: RefCell<Vec<Numbers>>,
}

#[derive(Default)]
struct Numbers {
    by_domain: Vec<i64>,
    /// Every domain whose number is not zero is among these.
    changed: Vec<usize>,
}

impl Topology {
    pub(super) fn of<'a>(nodes: &'a [NodeInfo], topology_key: &str) -> Topology {
        let mut values = Set::<&Json>::default();
        let value_of = |info: &'a NodeInfo| info.node.labels.get(topology_key).filter(|_| info.exists);
        let domains: Vec<_> =
            nodes.iter().map(|node| value_of(node).map_or(NO_DOMAIN, |value| values.insert_full(value).0)).collect();
        let node_count = nodes.iter().filter(|node| node.exists).count();
        let is_complete = domains.iter().filter(|domain| **domain != NO_DOMAIN).count() == node_count;
        Topology { domains, domain_count: values.len(), node_count, is_complete, spare: RefCell::default() }
    }
}

/// A number for each domain of a topology.
pub(super) struct DomainCounts {
    topology: Rc<Topology>,
    counts: Numbers,
}

impl DomainCounts {
    pub(super) fn new(topology: Rc<Topology>) -> DomainCounts {
        let mut counts = topology.spare.borrow_mut().pop().unwrap_or_default();
        counts.by_domain.resize(topology.domain_count, 0);
        DomainCounts { topology, counts }
    }

    /// Adds the pods of each node to its domain, each with this weight.
    pub(super) fn add<'a>(&mut self, pods: impl IntoIterator<Item = (&'a NodeIndex, &'a i64)>, weight: i64) {
        let domains = self.topology.domains.as_slice();
        let Numbers { by_domain, changed } = &mut self.counts;
        for (node, pods) in pods {
            if let Some(count) = by_domain.get_mut(domains[*node]) {
                changed.extend((*count == 0).then_some(domains[*node]));
                *count += pods * weight;
            }
        }
    }

    /// The number of this node's domain, if it is in one.
    pub(super) fn at(&self, node: &NodeInfo) -> Option<i64> {
        self.counts.by_domain.get(self.topology.domains[node.index]).copied()
    }

    /// The same for each of these nodes.
    pub(super) fn at_each(&self, nodes: &[NodeIndex]) -> impl Iterator<Item = Option<i64>> {
        let domains = self.topology.domains.as_slice();
        let counts = self.counts.by_domain.as_slice();
        nodes.iter().map(move |node| counts.get(domains[*node]).copied())
    }

    /// Adds to the sum of each node what `weigh` makes of the number of its domain, or else `outside`.
    pub(super) fn add_weights(&self, nodes: &[NodeIndex], sums: &mut [i64], weigh: impl Fn(i64) -> i64, outside: i64) {
        let (domains, counts) = (self.topology.domains.as_slice(), self.counts.by_domain.as_slice());
        for (sum, node) in sums.iter_mut().zip(nodes) {
            match counts.get(domains[*node]) {
                Some(count) => *sum = sum.wrapping_add(weigh(*count)),
                None => *sum = sum.saturating_add(outside),
            }
        }
    }

    pub(super) fn are_all_zero(&self) -> bool {
        self.counts.by_domain.iter().all(|count| *count == 0)
    }

    pub(super) fn covers_every_node(&self) -> bool {
        self.topology.is_complete
    }

    /// How many domains there are, and the lowest number of any.
    pub(super) fn domains_and_lowest(&self) -> (usize, Option<i64>) {
        (self.topology.domain_count, self.counts.by_domain.iter().copied().min())
    }

    /// How many domains these nodes are in. They must exist, and none may be there twice.
    pub(super) fn domains_among(&self, nodes: &[NodeIndex]) -> usize {
        let topology = &*self.topology;
        if nodes.len() == topology.node_count {
            return topology.domain_count;
        } else if topology.domain_count == topology.node_count {
            return nodes.len();
        }
        let mut is_seen = vec![false; topology.domain_count];
        let mut seen = 0;
        for node in nodes {
            if let Some(is_seen) = is_seen.get_mut(topology.domains[*node]) {
                seen += usize::from(!std::mem::replace(is_seen, true));
                if seen == topology.domain_count {
                    break;
                }
            }
        }
        seen
    }
}

impl Drop for DomainCounts {
    fn drop(&mut self) {
        let mut counts = std::mem::take(&mut self.counts);
        counts.changed.drain(..).for_each(|domain| counts.by_domain[domain] = 0);
        self.topology.spare.borrow_mut().push(counts);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_begin_at_zero_whatever_the_last_pod_left() {
        let domains = vec![0, 1, 1, NO_DOMAIN];
        let spare = RefCell::default();
        let topology = Rc::new(Topology { domains, domain_count: 2, node_count: 4, is_complete: false, spare });
        for _ in 0..2 {
            let mut counts = DomainCounts::new(topology.clone());
            assert!(counts.are_all_zero());
            for weight in [1, -1, 2] {
                counts.add([(&0, &1), (&1, &2), (&2, &3), (&3, &4)], weight);
            }
            assert_eq!(Vec::from_iter(counts.at_each(&[0, 2, 3])), [Some(2), Some(10), None]);
        }
    }
}
