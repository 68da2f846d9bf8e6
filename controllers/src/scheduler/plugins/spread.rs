//! Topology spread constraints, and the two soft ones that the replicas of a workload have by default.

use towtank_model::api::{Pod, PodSpec};
use towtank_model::{Json, Kind, Selector};

use super::node_affinity::is_choosy;
use super::{Applicant, Obstacle, Plugin, Prepared, percent, taints};
use crate::nodes::{HOSTNAME, ZONE};
use crate::scheduler::census::{Census, Tally};
use crate::scheduler::ledger::{Cohort, Ledger};
use crate::scheduler::line::{POD_CAME, POD_LEFT};
use crate::scheduler::room::Room;

const WEIGHT: i64 = 2;
const DEFAULT_SKEWS: [(&str, i64); 2] = [(HOSTNAME, 3), (ZONE, 5)];
const SPREAD_BY_DEFAULT: [Kind; 3] = [Kind::REPLICA_SET, Kind::STATEFUL_SET, Kind::REPLICATION_CONTROLLER];
const SKEWED: Obstacle = Obstacle {
    reason: "node(s) didn't match pod topology spread constraints",
    is_movable: true,
    ends_with: POD_CAME | POD_LEFT,
};
const UNLABELLED: Obstacle = Obstacle {
    reason: "node(s) didn't match pod topology spread constraints (missing required label)",
    is_movable: false,
    ends_with: 0,
};

#[derive(Default)]
struct Spread {
    /// Each with the most pods that a domain may have before this one joins it.
    hard: Vec<(Census, i64)>,
    /// Each with its `maxSkew`.
    soft: Vec<(Census, i64)>,
    /// Whether a node that lacks a soft constraint's label comes last.
    needs_labels: bool,
}

pub(super) fn prepare<'a>(applicant: &'a Applicant, ledger: &Ledger) -> Prepared<'a> {
    let pod = &applicant.tenant.pod;
    let constraints = pod.spec().topology_spread_constraints();
    if constraints.is_empty() {
        return Some(Box::new(by_default(pod, ledger)?));
    }
    let mut spread = Spread { needs_labels: true, ..Spread::default() };
    for constraint in constraints {
        let selector = Selector::from_json(&constraint["labelSelector"]);
        let rooms = scope(constraint, pod.spec(), ledger);
        let is_counted = |it: &Cohort| {
            it.namespace == pod.key.namespace && !it.is_deleting && !selector.is_empty() && selector.matches(&it.labels)
        };
        let mut census = ledger.census(constraint["topologyKey"].str());
        for (room, count) in ledger.whereabouts(&selector, is_counted).into_iter().flatten() {
            if rooms.as_ref().is_none_or(|rooms| rooms.binary_search_by_key(room, |it| it.index).is_ok()) {
                census.add(*room, *count);
            }
        }
        let skew = constraint["maxSkew"].int();
        if constraint["whenUnsatisfiable"].str() == "DoNotSchedule" {
            let (domains, fewest) = match &rooms {
                Some(rooms) => (census.domains_among(rooms), rooms.iter().filter_map(|room| census.at(room)).min()),
                None => census.extent(),
            };
            let fewest = fewest.filter(|_| domains as i64 >= constraint["minDomains"].int()).unwrap_or(0);
            spread.hard.push((census, fewest + skew - i64::from(selector.matches(&pod.labels))));
        } else {
            spread.soft.push((census, skew));
        }
    }
    Some(Box::new(spread))
}

/// The rooms that count for a constraint, in order, or `None` if they all do.
fn scope<'a>(constraint: &Json, spec: PodSpec, ledger: &'a Ledger) -> Option<Vec<&'a Room>> {
    let is_as_strict = |other: &&Json| other["whenUnsatisfiable"] == constraint["whenUnsatisfiable"];
    let peers = spec.topology_spread_constraints().iter().filter(is_as_strict);
    let labels: Vec<_> = peers.map(|it| ledger.census(it["topologyKey"].str())).collect();
    let heeds_affinity = constraint["nodeAffinityPolicy"].str() != "Ignore" && is_choosy(spec);
    let heeds_taints = constraint["nodeTaintsPolicy"].str() == "Honor" && ledger.restricted > 0;
    if !heeds_affinity && !heeds_taints && labels.iter().all(Census::covers_every_node) {
        return None;
    }
    let counts = |room: &&Room| {
        labels.iter().all(|label| label.at(room).is_some())
            && (!heeds_affinity || spec.selects(&room.node))
            && !(heeds_taints && taints::repel(room, spec))
    };
    Some(ledger.rooms.iter().filter(counts).collect())
}

fn by_default(pod: &Pod, ledger: &Ledger) -> Option<Spread> {
    let owner = pod.controller().filter(|owner| SPREAD_BY_DEFAULT.iter().any(|kind| owner.kind == kind.name))?;
    let siblings: &Tally = ledger.families.get(&owner.uid)?;
    let soft = DEFAULT_SKEWS.map(|(label, skew)| {
        let mut census = ledger.census(label);
        census.add_all(siblings, 1);
        (census, skew)
    });
    Some(Spread { soft: soft.into(), ..Spread::default() })
}

impl Plugin for Spread {
    fn obstacle(&self, room: &Room) -> Option<&'static Obstacle> {
        for (census, most) in &self.hard {
            match census.at(room) {
                None => return Some(&UNLABELLED),
                Some(count) if count > *most => return Some(&SKEWED),
                Some(_) => {}
            }
        }
        None
    }

    fn score(&self, rooms: &[&Room], totals: &mut [i64]) {
        // It starts at a half, so that cutting off the fraction rounds it. `NAN` marks a node that comes last.
        let mut crowding = vec![0.5; rooms.len()];
        let unlabelled = if self.needs_labels { f64::NAN } else { 0.0 };
        for (census, skew) in &self.soft {
            // One pod more means more where there are many small domains.
            let per_pod = ((census.domains_among(rooms) + 2) as f64).ln();
            for (sum, room) in crowding.iter_mut().zip(rooms) {
                *sum += census.at(room).map_or(unlabelled, |count| count as f64 * per_pod + (skew - 1) as f64);
            }
        }
        let extremes = |(least, most): (f64, f64), sum: &f64| (least.min(*sum), most.max(*sum));
        let (least, most) = crowding.iter().fold((f64::MAX, 0.0), extremes);
        let least = least as i64;
        let most = most as i64;
        for (total, sum) in totals.iter_mut().zip(crowding).filter(|(_, sum)| !sum.is_nan()) {
            *total += WEIGHT * if most == 0 { 100 } else { percent(most - (sum as i64 - least), most) };
        }
    }
}
