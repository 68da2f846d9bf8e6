//! Topology domains: the sets of nodes that have the same value for one label, such as a zone.
//!
//! Domains are numbered once, so that what a plugin does for each node is a look into two arrays.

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
}

impl Topology {
    pub(super) fn of<'a>(nodes: &'a [NodeInfo], topology_key: &str) -> Topology {
        let mut values = Set::<&Json>::default();
        let value_of = |info: &'a NodeInfo| info.node.labels.get(topology_key).filter(|_| info.exists);
        let domains: Vec<_> =
            nodes.iter().map(|node| value_of(node).map_or(NO_DOMAIN, |value| values.insert_full(value).0)).collect();
        let node_count = nodes.iter().filter(|node| node.exists).count();
        let is_complete = domains.iter().filter(|domain| **domain != NO_DOMAIN).count() == node_count;
        Topology { domains, domain_count: values.len(), node_count, is_complete }
    }
}

/// A number for each domain of a topology.
pub(super) struct DomainCounts {
    topology: Rc<Topology>,
    counts: Vec<i64>,
}

impl DomainCounts {
    pub(super) fn new(topology: Rc<Topology>) -> DomainCounts {
        DomainCounts { counts: vec![0; topology.domain_count], topology }
    }

    /// Adds the pods of each node to its domain, each with this weight.
    pub(super) fn add<'a>(&mut self, pods: impl IntoIterator<Item = (&'a NodeIndex, &'a i64)>, weight: i64) {
        let domains = self.topology.domains.as_slice();
        let counts = self.counts.as_mut_slice();
        for (node, pods) in pods {
            if let Some(count) = counts.get_mut(domains[*node]) {
                *count += pods * weight;
            }
        }
    }

    /// The number of this node's domain, if it is in one.
    pub(super) fn at(&self, node: &NodeInfo) -> Option<i64> {
        self.counts.get(self.topology.domains[node.index]).copied()
    }

    /// The same for each of these nodes.
    pub(super) fn at_each(&self, nodes: &[NodeIndex]) -> impl Iterator<Item = Option<i64>> {
        let domains = self.topology.domains.as_slice();
        let counts = self.counts.as_slice();
        nodes.iter().map(move |node| counts.get(domains[*node]).copied())
    }

    /// Adds to the sum of each node what `weigh` makes of the number of its domain, or else `outside`.
    pub(super) fn add_weights(&self, nodes: &[NodeIndex], sums: &mut [i64], weigh: impl Fn(i64) -> i64, outside: i64) {
        let (domains, counts) = (self.topology.domains.as_slice(), self.counts.as_slice());
        for (sum, node) in sums.iter_mut().zip(nodes) {
            match counts.get(domains[*node]) {
                Some(count) => *sum = sum.wrapping_add(weigh(*count)),
                None => *sum = sum.saturating_add(outside),
            }
        }
    }

    pub(super) fn are_all_zero(&self) -> bool {
        self.counts.iter().all(|count| *count == 0)
    }

    pub(super) fn covers_every_node(&self) -> bool {
        self.topology.is_complete
    }

    /// How many domains there are, and the lowest number of any.
    pub(super) fn domains_and_lowest(&self) -> (usize, Option<i64>) {
        (self.topology.domain_count, self.counts.iter().copied().min())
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
