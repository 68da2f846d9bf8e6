//! Affinity and anti-affinity between pods: both this pod's to the placed ones, and theirs to it.

use towtank_model::{Str, Table};

use super::{Applicant, Obstacle, Plugin, Prepared, add_shares};
use crate::scheduler::census::{Census, Tally, shelves_of};
use crate::scheduler::ledger::{Cohort, Ledger};
use crate::scheduler::line::{POD_CAME, POD_LEFT};
use crate::scheduler::room::Room;
use crate::scheduler::terms::{Stance, Term};

const WEIGHT: i64 = 2;
/// How much it counts that a placed pod requires the company of one such as this.
const APPEAL_OF_BEING_REQUIRED: i64 = 1;
const ALONE: Obstacle =
    Obstacle { reason: "node(s) didn't match pod affinity rules", is_movable: false, ends_with: POD_CAME | POD_LEFT };
const SHUNS: Obstacle = Obstacle { reason: "node(s) didn't match pod anti-affinity rules", is_movable: true, ..ALONE };
const SHUNNED: Obstacle = Obstacle { reason: "node(s) didn't satisfy existing pods anti-affinity rules", ..SHUNS };

/// A census for each topology key that has come up.
#[derive(Default)]
struct Counts(Table<Str, Census>);

#[derive(Default)]
struct PodAffinity {
    /// The pods that meet all of its required terms.
    partners: Counts,
    /// A pod that requires its own sort may go anywhere while there is none, or the first could never be placed.
    is_pioneer: bool,
    shunned: Counts,
    shunned_by: Counts,
    appeal: Counts,
}

impl Counts {
    fn add<'a>(&mut self, ledger: &Ledger, term: &Term, tallies: impl IntoIterator<Item = &'a Tally>, weight: i64) {
        let census = self.0.entry(term.topology_key.clone()).or_insert_with_key(|key| ledger.census(key));
        tallies.into_iter().for_each(|tally| census.add_all(tally, weight));
    }

    fn sum_at(&self, room: &Room) -> i64 {
        self.0.values().filter_map(|census| census.at(room)).sum()
    }
}

pub(super) fn prepare<'a>(applicant: &'a Applicant, ledger: &Ledger) -> Prepared<'a> {
    let pod = &applicant.tenant.pod;
    let namespaces = applicant.namespaces.as_ref()?;
    let mut found = PodAffinity::default();
    let own = Stance::of(pod).map(|stance| stance.terms()).unwrap_or_default();
    let means = |term: &Term, cohort: &Cohort| term.matches(&cohort.namespace, &cohort.labels, namespaces);
    let means_this = |term: &Term| term.matches(&pod.key.namespace, &pod.labels, namespaces);
    for term in &own.attracting {
        let partners =
            ledger.whereabouts(&term.selector, |cohort| own.attracting.iter().all(|term| means(term, cohort)));
        found.partners.add(ledger, term, partners, 1);
    }
    found.is_pioneer = own.attracting.iter().all(means_this) && found.partners.0.values().all(Census::is_blank);
    for term in &own.repelling {
        found.shunned.add(ledger, term, ledger.whereabouts(&term.selector, |cohort| means(term, cohort)), 1);
    }
    for (term, weight) in &own.preferred {
        found.appeal.add(ledger, term, ledger.whereabouts(&term.selector, |cohort| means(term, cohort)), *weight);
    }
    for (_, theirs, tally) in ledger.stances.on(shelves_of(&pod.labels)) {
        for term in theirs.repelling.iter().filter(|term| means_this(term)) {
            found.shunned_by.add(ledger, term, [tally], 1);
        }
        let required = theirs.attracting.iter().map(|term| (term, APPEAL_OF_BEING_REQUIRED));
        let preferred = theirs.preferred.iter().map(|(term, weight)| (term, *weight));
        for (term, weight) in required.chain(preferred).filter(|(term, _)| means_this(term)) {
            found.appeal.add(ledger, term, [tally], weight);
        }
    }
    Some(Box::new(found))
}

impl Plugin for PodAffinity {
    fn obstacle(&self, room: &Room) -> Option<&'static Obstacle> {
        if !self.partners.0.values().all(|census| census.at(room).is_some_and(|count| count > 0 || self.is_pioneer)) {
            Some(&ALONE)
        } else if self.shunned.sum_at(room) > 0 {
            Some(&SHUNS)
        } else {
            (self.shunned_by.sum_at(room) > 0).then_some(&SHUNNED)
        }
    }

    fn score(&self, rooms: &[&Room], totals: &mut [i64]) {
        let mut raw: Vec<_> = rooms.iter().map(|room| self.appeal.sum_at(room)).collect();
        let lowest = raw.iter().copied().min().unwrap_or(0);
        raw.iter_mut().for_each(|appeal| *appeal -= lowest);
        add_shares(totals, &raw, WEIGHT);
    }
}
