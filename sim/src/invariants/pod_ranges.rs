//! Every node gets a pod CIDR of its own.

use std::cell::LazyCell;
use std::sync::Arc;

use towtank_apiserver::api::NodeSpec;
use towtank_apiserver::{Kind, Object, Set, Str};
use towtank_controllers::{PodNetwork, named};

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};
use crate::plan::Actor;

fn range_of(node: &Object) -> Option<&str> {
    NodeSpec(&node.body["spec"]).pod_cidr()
}

#[derive(Default)]
pub(super) struct DistinctPodRanges {
    /// The UIDs of the nodes that got their range from someone else, of which the allocator may not have heard yet.
    foreign: Set<Str>,
    /// Each range that the allocator has given or found in use. A search for a node with any other would be in vain.
    used: Set<Str>,
}

#[derive(Debug, thiserror::Error)]
enum CidrMistake {
    #[error("{actor} gave {range} to {node}, and {other} still has it")]
    Shared { actor: Actor, range: Str, node: Arc<Object>, other: Arc<Object> },
    #[error("at rest, {0} has no pod CIDR, although {1} has room")]
    Unassigned(Arc<Object>, PodNetwork),
}

impl Finding for CidrMistake {}

impl Invariant for DistinctPodRanges {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::NODE
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let node = &change.object;
        if change.previous.as_deref().and_then(range_of).is_some() {
            return Ok(());
        }
        let Some(range) = range_of(node) else { return Ok(()) };
        if actor.controller != named::NODE_IPAM {
            self.foreign.insert(node.uid.clone());
            return Ok(());
        }
        let others = || server.peek_all(Kind::NODE, "").filter(|it| it.uid != node.uid);
        // The nodes that the cluster began with have had no write.
        if self.used.is_empty() {
            self.used.extend(others().filter_map(|it| range_of(it)).map(Str::new));
        }
        if self.used.insert(range.into()) {
            return Ok(());
        }
        let mut sharing = others().filter(|it| range_of(it) == Some(range));
        let Some(other) = sharing.find(|other| !self.foreign.contains(&other.uid)) else { return Ok(()) };
        let finding =
            CidrMistake::Shared { actor: *actor, range: range.into(), node: node.clone(), other: other.clone() };
        Err(Violation::new(finding).about([node, other]))
    }
}

#[derive(Default)]
pub(super) struct EveryNodeHasRange;

impl Invariant for EveryNodeHasRange {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        let network = rest.cluster.pod_network.unwrap_or_default();
        let nodes = || rest.server.peek_all(Kind::NODE, "");
        let has_room = LazyCell::new(|| {
            let taken: Set<_> = nodes().filter_map(|it| range_of(it)).flat_map(|it| network.blocks_of(it)).collect();
            taken.len() < network.blocks()
        });
        nodes()
            .filter(|node| range_of(node).is_none() && !node.is_deleting() && rest.runs(named::NODE_IPAM) && *has_room)
            .map(|node| Violation::new(CidrMistake::Unassigned(node.clone(), network)).about([node]))
            .collect()
    }
}
