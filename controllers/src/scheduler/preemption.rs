//! Choosing the pods that make way for a more important one.

use std::cmp::Reverse;
use std::sync::Arc;

use towtank_model::api::Pod;
use towtank_model::{Object, Selector, Time};

use super::ledger::Ledger;
use super::plugins::{Applicant, Plugins};
use super::search::{FEWEST_CANDIDATES, Reasons};

/// A way to fit the pod in.
pub(super) struct Clearance {
    pub(super) room: usize,
    pub(super) victims: Vec<Pod>,
    /// How many of them a disruption budget would have kept.
    breaches: usize,
}

/// Orders pods, the most important first. One that has not started counts as the youngest.
fn rank(pod: &Pod) -> (Reverse<i64>, bool, Option<Time>) {
    let started = pod.status().start_time();
    (Reverse(pod.spec().priority()), started.is_none(), started)
}

pub(super) fn pods_below(ledger: &Ledger, room: usize, priority: i64) -> impl Iterator<Item = &Pod> {
    let residents = ledger.rooms[room].residents.iter().filter_map(|uid| ledger.tenancy(uid));
    residents.map(|it| &it.tenant.pod).filter(move |pod| pod.spec().priority() < priority)
}

impl Clearance {
    /// The least is the best.
    fn harm(&self) -> impl Ord + use<> {
        let ranks = || self.victims.iter().map(rank);
        // Priorities may be negative, and one more victim must never seem the lesser harm.
        let sum: i64 = ranks().map(|(Reverse(priority), ..)| priority - i64::from(i32::MIN)).sum();
        let foremost = ranks().min();
        (self.breaches, foremost.map(|(Reverse(priority), ..)| priority), sum, self.victims.len(), Reverse(foremost))
    }
}

/// The least harmful way to make room in one of the crowded rooms, or why there is none.
pub(super) fn plan(
    ledger: &mut Ledger,
    applicant: &Applicant,
    crowded: &[usize],
    budgets: &[Arc<Object>],
) -> Result<Clearance, String> {
    let mut found = Vec::<Clearance>::new();
    let mut reasons = Reasons::default();
    reasons.add("Preemption is not helpful for scheduling", ledger.nodes - crowded.len());
    for &room in crowded {
        match clear(ledger, applicant, room, budgets) {
            Ok(clearance) => found.push(clearance),
            Err(why) => why.into_iter().for_each(|reason| reasons.add(reason, 1)),
        }
        if found.len() >= FEWEST_CANDIDATES.max(crowded.len() / 10) && found.iter().any(|it| it.breaches == 0) {
            break;
        }
    }
    found.into_iter().min_by_key(Clearance::harm).ok_or_else(|| reasons.sentence(ledger.nodes))
}

/// Takes out all the lesser pods, and then puts back as many as still leave room. The ledger ends as it began.
fn clear(
    ledger: &mut Ledger,
    applicant: &Applicant,
    room: usize,
    budgets: &[Arc<Object>],
) -> Result<Clearance, Vec<String>> {
    let priority = applicant.tenant.pod.spec().priority();
    let mut lesser = Vec::new();
    if ledger.has_priority_below(priority) {
        lesser.extend(pods_below(ledger, room, priority).cloned());
    }
    if lesser.is_empty() {
        return Err(vec!["No preemption victims found for incoming pod".into()]);
    }
    lesser.sort_by_key(rank);
    let objection = |ledger: &Ledger| Plugins::prepare(applicant, ledger).objection(&ledger.rooms[room]);
    let guarded = are_guarded(&lesser, budgets);
    let mut out: Vec<_> = lesser.iter().filter_map(|pod| ledger.remove(&pod.uid)).zip(guarded).collect();
    if let Some((_, why)) = objection(ledger) {
        out.into_iter().for_each(|(tenancy, _)| ledger.add(tenancy));
        return Err(why);
    }
    out.sort_by_key(|(_, is_guarded)| !is_guarded);
    let mut victims = Vec::new();
    let mut breaches = 0;
    for (tenancy, is_guarded) in out {
        let uid = tenancy.tenant.pod.uid.clone();
        ledger.add(tenancy);
        if objection(ledger).is_some() {
            victims.extend(ledger.remove(&uid));
            breaches += usize::from(is_guarded);
        }
    }
    let pods = victims.iter().map(|it| it.tenant.pod.clone()).collect();
    victims.into_iter().for_each(|tenancy| ledger.add(tenancy));
    Ok(Clearance { room, victims: pods, breaches })
}

/// For each pod, whether a budget would be overdrawn if it went after those before it.
fn are_guarded(pods: &[Pod], budgets: &[Arc<Object>]) -> Vec<bool> {
    let mut guarded = vec![false; pods.len()];
    for budget in budgets {
        let selector = Selector::from_json(&budget.body["spec"]["selector"]);
        let status = &budget.body["status"];
        let draws_on_it = |pod: &Pod| {
            pod.key.namespace == budget.key.namespace
                && !selector.is_empty()
                && selector.matches(&pod.labels)
                && status["disruptedPods"][&pod.key.name].is_null()
        };
        let covered = pods.iter().zip(&mut guarded).filter(|(pod, _)| draws_on_it(pod));
        covered.skip(status["disruptionsAllowed"].int().max(0) as usize).for_each(|(_, is_guarded)| *is_guarded = true);
    }
    guarded
}
