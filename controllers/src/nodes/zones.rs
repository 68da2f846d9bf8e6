//! How fast a zone's unready nodes are emptied. When many fail at once, the fault is likely in the network and not in
//! them, and their pods may well be running.

use std::time::Duration;

use towtank_model::api::Node;
use towtank_model::{Json, Table};

use super::{REGION, ZONE};

/// The time from one node of a zone to the next. Kubernetes gives these two as rates, of 0.1 and 0.01 a second.
const EVICTION_INTERVAL: Duration = Duration::from_secs(10);
const SECONDARY_EVICTION_INTERVAL: Duration = Duration::from_secs(100);
const LARGEST_SMALL_ZONE: usize = 50;
/// A node with this label does not count towards the health of its zone.
const EXCLUDED: &str = "node.kubernetes.io/exclude-disruption";

/// A region and a zone.
pub(super) type ZoneName = [Option<Json>; 2];

/// The health of one zone.
#[derive(Default)]
pub(super) struct Zone {
    pub(super) unready: Vec<Node>,
    /// How many of the nodes that count towards its health are ready, and how many are not.
    up: usize,
    down: usize,
}

/// A node that has never reported is not unready in this sense, and is not emptied.
pub(super) fn is_unready(node: &Node) -> bool {
    matches!(node.reports("Ready"), "False" | "Unknown")
}

/// Sorts the nodes into zones. Those without the labels make one zone together.
pub(super) fn by_zone(nodes: Vec<Node>) -> Table<ZoneName, Zone> {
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

/// Whether every zone is fully down. It is then more likely the control plane that is cut off.
pub(super) fn is_full_disruption(zones: &Table<ZoneName, Zone>) -> bool {
    zones.values().all(|zone| zone.up == 0) && zones.values().any(|zone| zone.down > 0)
}

impl Zone {
    /// The time between one node and the next, or `None` if no node is emptied.
    pub(super) fn eviction_interval(&self) -> Option<Duration> {
        let size = self.up + self.down;
        // A zone that is wholly down while another is up has really failed, so its pods move at the normal rate. One
        // that is mostly down is in doubt: a large one slows, and a small one stops.
        let is_partial_disruption = self.up > 0 && self.down > 2 && self.down * 100 >= size * 55;
        if is_partial_disruption {
            (size > LARGEST_SMALL_ZONE).then_some(SECONDARY_EVICTION_INTERVAL)
        } else {
            Some(EVICTION_INTERVAL)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(up: usize, down: usize) -> Option<u64> {
        Zone { unready: Vec::new(), up, down }.eviction_interval().map(|it| it.as_secs())
    }

    #[test]
    fn a_zone_that_is_mostly_down_slows_if_large_and_stops_if_small() {
        assert_eq!(interval(46, 54), Some(10));
        assert_eq!(interval(45, 55), Some(100));
        assert_eq!(interval(20, 30), None);
    }

    #[test]
    fn two_nodes_or_a_whole_zone_are_emptied_at_the_normal_rate() {
        assert_eq!(interval(1, 2), Some(10));
        assert_eq!(interval(0, 30), Some(10));
    }
}
