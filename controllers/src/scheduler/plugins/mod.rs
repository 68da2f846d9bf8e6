//! What rules a node out for a pod, and what makes one better than another.

mod host_ports;
mod node_affinity;
mod pod_affinity;
mod resources;
mod spread;
mod taints;
mod volumes;

use towtank_model::api::Namespace;

use super::ledger::Ledger;
use super::line::Changes;
use super::room::Room;
use super::storage::Claims;
use super::tenant::Tenant;
use crate::runtime::Cache;

/// A pod that is to be placed, with what it refers to.
pub(super) struct Applicant {
    pub(super) tenant: Tenant,
    pub(super) claims: Option<Claims>,
    /// There whenever this pod or a placed one has affinity to others.
    pub(super) namespaces: Option<Cache<Namespace>>,
}

/// One concern, prepared for one pod.
pub(super) trait Plugin {
    fn obstacle(&self, _room: &Room) -> Option<&'static Obstacle> {
        None
    }

    /// The reasons for a room that has this obstacle, as the pod's condition gives them.
    fn explain(&self, _room: &Room, obstacle: &Obstacle) -> Vec<String> {
        vec![obstacle.reason.into()]
    }

    /// Adds to each room's total from 0 to 100 times the plugin's weight.
    fn score(&self, _rooms: &[&Room], _totals: &mut [i64]) {}
}

pub(super) struct Obstacle {
    pub(super) reason: &'static str,
    /// Whether it may go if pods leave the node.
    pub(super) is_movable: bool,
    /// What may lift it, beside a change to a node.
    pub(super) ends_with: Changes,
}

/// `None` from a plugin that has nothing to say of this pod, which then costs nothing for each node.
type Prepared<'a> = Option<Box<dyn Plugin + 'a>>;

/// A node's first obstacle, in this order, is the one that is reported.
const PLUGINS: [for<'a> fn(&'a Applicant, &Ledger) -> Prepared<'a>; 7] = [
    taints::prepare,
    node_affinity::prepare,
    host_ports::prepare,
    resources::prepare,
    volumes::prepare,
    spread::prepare,
    pod_affinity::prepare,
];

pub(super) struct Plugins<'a>(Vec<Box<dyn Plugin + 'a>>);

impl<'a> Plugins<'a> {
    pub(super) fn prepare(applicant: &'a Applicant, ledger: &Ledger) -> Plugins<'a> {
        Plugins(PLUGINS.iter().filter_map(|prepare| prepare(applicant, ledger)).collect())
    }

    pub(super) fn admit(&self, room: &Room) -> bool {
        for plugin in &self.0 {
            if plugin.obstacle(room).is_some() {
                return false;
            }
        }
        room.exists
    }

    pub(super) fn objection(&self, room: &Room) -> Option<(&'static Obstacle, Vec<String>)> {
        self.0.iter().find_map(|plugin| plugin.obstacle(room).map(|found| (found, plugin.explain(room, found))))
    }

    pub(super) fn scores(&self, rooms: &[&Room]) -> Vec<i64> {
        let mut totals = vec![0; rooms.len()];
        self.0.iter().for_each(|plugin| plugin.score(rooms, &mut totals));
        totals
    }
}

/// From 0 to 100.
fn percent(part: i64, whole: i64) -> i64 {
    if whole > 0 { (100.0 * part as f64 / whole as f64) as i64 } else { 0 }
}

/// Adds each raw score as a share of the highest.
fn add_shares(totals: &mut [i64], raw: &[i64], weight: i64) {
    let highest = raw.iter().copied().max().unwrap_or(0);
    totals.iter_mut().zip(raw).for_each(|(total, raw)| *total += weight * percent(*raw, highest));
}
