//! How fast a zone's unready nodes are emptied. When many fail at once, the fault is likely not theirs.

use std::time::Duration;

use towtank_model::api::Node;
use towtank_model::{Json, Table};

use super::{REGION, ZONE};

const NORMAL_PACE: Duration = Duration::from_secs(10);
const SLOW_PACE: Duration = Duration::from_secs(100);
const LARGEST_SMALL_ZONE: usize = 50;
const EXCLUDED: &str = "node.kubernetes.io/exclude-disruption";

/// A region and a zone.
pub(super) type ZoneName = [Option<Json>; 2];

#[derive(Default)]
pub(super) struct Zone {
    pub(super) unready: Vec<Node>,
    /// Of the nodes that count towards its health.
    up: usize,
    down: usize,
}

pub(super) fn is_unready(node: &Node) -> bool {
    matches!(node.reports("Ready"), "False" | "Unknown")
}

pub(super) fn survey(nodes: Vec<Node>) -> Table<ZoneName, Zone> {
    let mut zones = Table::<_, Zone>::default();
    for node in nodes {
        let zone = zones.entry([REGION, ZONE].map(|label| node.labels.get(label).cloned())).or_default();
        if !node.labels.contains_key(EXCLUDED) {
            *(if node.reports("Ready") == "True" { &mut zone.up } else { &mut zone.down }) += 1;
        }
        zone.unready.extend(Some(node).filter(is_unready));
    }
    zones
}

/// With no node ready anywhere, it is the control plane that is cut off.
pub(super) fn is_blackout(zones: &Table<ZoneName, Zone>) -> bool {
    zones.values().all(|zone| zone.up == 0) && zones.values().any(|zone| zone.down > 0)
}

impl Zone {
    /// The time between one node and the next, or `None` if no node is emptied.
    pub(super) fn pace(&self) -> Option<Duration> {
        let size = self.up + self.down;
        let is_partly_down = self.up > 0 && self.down > 2 && self.down * 100 >= size * 55;
        if is_partly_down { (size > LARGEST_SMALL_ZONE).then_some(SLOW_PACE) } else { Some(NORMAL_PACE) }
    }
}
