//! No two pods of a node may take the same host port.

use super::{CycleState, Plugin, Prepared, Rejection};
use crate::scheduler::cache::SchedulerCache;
use crate::scheduler::node_info::NodeInfo;
use crate::scheduler::pod_info::HostPort;
use crate::scheduler::queue::POD_REMOVED;

const TAKEN: Rejection = Rejection {
    reason: "node(s) didn't have free ports for the requested pod ports",
    is_resolvable: true,
    until: POD_REMOVED,
};

struct HostPorts<'a>(&'a [HostPort]);

pub(super) fn prepare<'a>(CycleState { info, .. }: &'a CycleState, _: &SchedulerCache) -> Prepared<'a> {
    (!info.ports.is_empty()).then(|| Box::new(HostPorts(&info.ports)) as _)
}

impl Plugin for HostPorts<'_> {
    fn filter(&self, node: &NodeInfo) -> Option<&'static Rejection> {
        self.0.iter().any(|port| node.ports.iter().any(|taken| taken.clashes_with(port))).then_some(&TAKEN)
    }
}
