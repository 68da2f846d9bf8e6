use towtank_apiserver::api::NodeSpec;
use towtank_apiserver::{Kind, Object, Set, Str};

use super::{Invariant, Rest, Verdict, Violation, Write};

const ALLOCATOR: &str = "node-ipam";

fn range_of(node: &Object) -> Option<&str> {
    NodeSpec(&node.body["spec"]).pod_cidr()
}

#[derive(Default)]
pub(super) struct DistinctPodRanges {
    /// The UIDs of the nodes that got their range from someone else, of which the allocator may not have heard yet.
    foreign: Set<Str>,
}

impl Invariant for DistinctPodRanges {
    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let node = &change.object;
        if node.kind != Kind::NODE || change.previous.as_deref().and_then(range_of).is_some() {
            return Ok(());
        }
        let Some(range) = range_of(node) else { return Ok(()) };
        if actor.controller != ALLOCATOR {
            self.foreign.insert(node.uid.clone());
            return Ok(());
        }
        let mut others = server.peek_all(Kind::NODE, "").filter(|it| it.uid != node.uid && range_of(it) == Some(range));
        let Some(other) = others.find(|other| !self.foreign.contains(&other.uid)) else { return Ok(()) };
        Err(Violation::about([&**node, other], format!("{actor} gave {range} to {node}, and {other} still has it")))
    }
}

#[derive(Default)]
pub(super) struct EveryNodeHasRange;

impl Invariant for EveryNodeHasRange {
    fn at_rest(&self, rest: &Rest) -> Verdict {
        let network = rest.config.pod_network;
        let nodes = || rest.server.peek_all(Kind::NODE, "");
        let Some(node) = nodes().find(|it| range_of(it).is_none() && !it.is_deleting()) else { return Ok(()) };
        let taken: Set<_> = nodes().filter_map(|it| range_of(it)).flat_map(|range| network.blocks_of(range)).collect();
        if !rest.runs(ALLOCATOR) || taken.len() == network.blocks() {
            return Ok(());
        }
        Err(Violation::about([&**node], format!("at rest, {node} has no pod CIDR, although {network} has room")))
    }
}
