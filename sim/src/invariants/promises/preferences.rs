//! Whether one node is plainly better for a pod than another.
//!
//! How much each preference weighs is the scheduler's to configure. But a node that is no worse in any and better in
//! one must win, whatever the weights.

use towtank_apiserver::api::{Node, Pod};
use towtank_apiserver::{Json, Tally};

use super::placement::{Floor, PREFERRED, REQUIRED, meets_term, requests, terms, untolerated};

/// Scores are whole numbers up to 100, so a lead of one among more than this may be lost in rounding.
const LARGEST_TOLD_APART: i64 = 12;
/// In a score, a container that requests no CPU or no memory counts as using this much, in thousandths.
const PRESUMED: [(&str, i128); 2] = [("cpu", 100), ("memory", (200 << 20) * 1000)];

/// What a node has for a pod. More is better.
pub(super) struct Merits {
    /// Each with its name, and whether any lead in it is sure to count.
    counts: Vec<(&'static str, i64, bool)>,
    /// In percent: how much CPU and memory stay free, and how evenly they are used.
    room: [f64; 3],
}

impl Merits {
    pub(super) fn of(floor: &Floor, node: &Node, pod: &Pod) -> Option<Merits> {
        let spec = pod.spec().0;
        let taints = untolerated(spec["tolerations"].items(), node, "PreferNoSchedule").count() as i64;
        let preferred = spec["affinity"]["nodeAffinity"][PREFERRED].items();
        let weight = |it: &Json| it["weight"].int();
        let affinity = preferred.iter().filter(|it| meets_term(&it["preference"], node)).map(weight).sum();
        let (company, at_stake) = company(floor, node, pod);
        let mut counts = vec![
            ("taints", -taints, true),
            ("node affinity", affinity, preferred.iter().map(weight).sum::<i64>() <= 100),
            ("pod affinity", company, at_stake <= 100),
        ];
        let is_small = floor.placed.len() as i64 <= LARGEST_TOLD_APART;
        counts.extend(crowding(floor, node, pod)?.into_iter().map(|pods| ("spreading", -pods, is_small)));
        Some(Merits { counts, room: room(floor, node, pod)? })
    }

    /// In what it is better than another node, if it is worse in nothing.
    pub(super) fn advantage_over(&self, other: &Merits) -> Option<&'static str> {
        let pairs = || self.counts.iter().zip(&other.counts);
        let [own, its] = [self, other].map(|it| f64::midpoint(it.room[0], it.room[1]) + it.room[2]);
        let has_more_room = own >= its + 3.0;
        let has_as_much = has_more_room || self.room.iter().zip(other.room).all(|(own, its)| *own >= its);
        if !has_as_much || pairs().any(|(own, its)| own.1 < its.1) {
            return None;
        }
        let lead = pairs().find(|(own, its)| own.1 > its.1 && own.2).map(|(own, _)| own.0);
        lead.or(has_more_room.then_some("free resources"))
    }
}

/// The weights of the preferences between pods that the node would meet, less those it would break; and of them all.
fn company(floor: &Floor, node: &Node, pod: &Pod) -> (i64, i64) {
    let mut met = 0;
    let mut at_stake = 0;
    for other in &floor.placed {
        let preferences = [(pod, other), (other, pod)].into_iter().flat_map(|(whose, whom)| {
            [("podAffinity", 1), ("podAntiAffinity", -1)].into_iter().flat_map(move |(side, sign)| {
                terms(whose, side, PREFERRED)
                    .iter()
                    .map(move |it| (&it["podAffinityTerm"], sign * it["weight"].int(), whose, whom))
            })
        });
        let required = terms(other, "podAffinity", REQUIRED).iter().map(|term| (term, 1, other, pod));
        for (term, weight, ..) in
            preferences.chain(required).filter(|(term, _, whose, whom)| floor.means(term, whose, whom))
        {
            at_stake += weight.abs();
            met += if floor.is_near(other, node, term) { weight } else { 0 };
        }
    }
    (met, at_stake)
}

/// For each way in which the pod would rather be spread, how many of its sort the node's domain has.
fn crowding(floor: &Floor, node: &Node, pod: &Pod) -> Option<Vec<i64>> {
    let constraints = pod.spec().topology_spread_constraints();
    if !constraints.is_empty() {
        let soft = constraints.iter().filter(|it| it["whenUnsatisfiable"].str() == "ScheduleAnyway");
        return soft.map(|it| floor.spread(pod, it).get(node.labels.get(it["topologyKey"].str())?).copied()).collect();
    }
    let is_spread = |kind: &str| ["ReplicaSet", "ReplicationController", "StatefulSet"].contains(&kind);
    let Some(owner) = pod.controller().filter(|owner| is_spread(&owner.kind)) else { return Some(Vec::new()) };
    let siblings: Vec<_> =
        floor.placed.iter().filter(|it| it.controller().is_some_and(|it| it.uid == owner.uid)).collect();
    let near = |key: &str| {
        let domain = node.labels.get(key)?;
        Some(siblings.iter().filter(|pod| floor.domain_of(pod, key) == Some(domain)).count() as i64)
    };
    let is_plain = siblings.iter().all(|pod| !pod.is_deleting());
    ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]
        .into_iter()
        .map(|key| near(key).filter(|_| is_plain))
        .collect()
}

fn room(floor: &Floor, node: &Node, pod: &Pod) -> Option<[f64; 3]> {
    let allocatable = Tally::read(node.status().0["allocatable"].map());
    let pods: Vec<_> = floor.on(node).chain([pod]).map(|pod| (pod, requests(pod))).collect();
    let [cpu, memory] = PRESUMED.map(|(resource, presumed)| {
        let requested: i128 = pods.iter().map(|(_, requests)| requests.get(resource).millis()).sum();
        let silent =
            pods.iter().flat_map(|(pod, _)| pod.spec().containers()).filter(|it| it.requests().0[resource].is_null());
        let whole = allocatable.get(resource).millis();
        (whole > 0).then(|| {
            [requested, requested + presumed * silent.count() as i128].map(|it| (it as f64 / whole as f64).min(1.0))
        })
    });
    let ([cpu_requested, cpu_used], [memory_requested, memory_used]) = cpu.zip(memory)?;
    let own = requests(pod);
    let upsets_balance = own.get("cpu").millis() + own.get("memory").millis() > 0;
    let balance = if upsets_balance { 100.0 - 50.0 * (cpu_requested - memory_requested).abs() } else { 0.0 };
    Some([100.0 - 100.0 * cpu_used, 100.0 - 100.0 * memory_used, balance])
}
