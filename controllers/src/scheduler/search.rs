//! Finding the best node for a pod, or the reasons why there is none.

use towtank_model::api::Pod;
use towtank_model::{Str, Table};

use super::ledger::{Ledger, Tenancy};
use super::line::Changes;
use super::plugins::{Applicant, Plugins};
use super::room::Room;
use super::tenant::Tenant;

/// Kubernetes stops looking once a share of the nodes fit, but never before this many do.
pub(super) const FEWEST_CANDIDATES: usize = 100;

#[derive(Default)]
pub(super) struct Search {
    pub(super) ledger: Ledger,
    /// The pods for which room is being made, by UID, each with that room.
    pub(super) nominees: Table<Str, (Tenant, usize)>,
    /// Where the last search stopped, so that every node of a large cluster gets its turn.
    next: usize,
}

/// How many nodes each reason holds for.
#[derive(Default)]
pub(super) struct Reasons(Table<String, usize>);

/// Why a pod fits nowhere.
#[derive(Default)]
pub(super) struct Diagnosis {
    pub(super) message: String,
    pub(super) ends_with: Changes,
    /// The rooms in which it might fit if other pods left.
    pub(super) crowded: Vec<usize>,
}

impl Reasons {
    pub(super) fn add(&mut self, reason: impl Into<String>, nodes: usize) {
        if nodes > 0 {
            *self.0.entry(reason.into()).or_default() += nodes;
        }
    }

    pub(super) fn sentence(&self, nodes: usize) -> String {
        let mut reasons: Vec<_> = self.0.iter().map(|(reason, nodes)| format!("{nodes} {reason}")).collect();
        reasons.sort();
        unavailable(nodes, &reasons.join(", "))
    }
}

pub(super) fn unavailable(nodes: usize, why: &str) -> String {
    format!("0/{nodes} nodes are available: {why}.")
}

impl Search {
    pub(super) fn nominate(&mut self, pod: &Pod, node: &str) {
        self.nominees.insert(pod.uid.clone(), (Tenant::new(pod.clone()), self.ledger.index_of(node)));
    }

    /// Does something as if each other nominee that this pod may not displace were in its room already.
    pub(super) fn with_rivals<T>(&mut self, pod: &Pod, act: impl FnOnce(&mut Search) -> T) -> T {
        let is_rival = |it: &Pod| it.uid != pod.uid && it.spec().priority() >= pod.spec().priority();
        let rivals: Vec<_> = self.nominees.values().filter(|(it, _)| is_rival(&it.pod)).cloned().collect();
        for (tenant, room) in &rivals {
            self.ledger.add(Tenancy { tenant: tenant.clone(), room: *room, is_assumed: true });
        }
        let result = act(self);
        rivals.iter().for_each(|(tenant, _)| drop(self.ledger.remove(&tenant.pod.uid)));
        result
    }

    /// The index of the best room, with `chance` breaking ties.
    pub(super) fn best_room(&mut self, applicant: &Applicant, chance: u64) -> Option<usize> {
        // A nominee may never come, so it can keep the pod out of a room but must not be what draws it there.
        let open = (!self.nominees.is_empty()).then(|| {
            self.with_rivals(&applicant.tenant.pod, |Search { ledger, .. }| {
                let plugins = Plugins::prepare(applicant, ledger);
                Vec::from_iter(ledger.rooms.iter().map(|room| plugins.admit(room)))
            })
        });
        let pod = &applicant.tenant.pod;
        let plugins = Plugins::prepare(applicant, &self.ledger);
        let fits = |room: &Room| plugins.admit(room) && open.as_ref().is_none_or(|open| open[room.index]);
        if let Some((_, own)) = self.nominees.get(&pod.uid).filter(|(_, own)| fits(&self.ledger.rooms[*own])) {
            return Some(*own);
        }
        // A DaemonSet's pods name their nodes, and to try every node for each would take the square of their number.
        if let Some(name) = pod.spec().destined_node() {
            return self.ledger.room_named(name).filter(|room| fits(room)).map(|room| room.index);
        }
        let nodes = self.ledger.nodes;
        let wanted = FEWEST_CANDIDATES.max(nodes * 50_usize.saturating_sub(nodes / 125).max(5) / 100);
        let (passed, ahead) = self.ledger.rooms.split_at(self.next);
        let mut rooms = Vec::with_capacity(wanted);
        for room in ahead.iter().chain(passed).filter(|room| fits(room)) {
            rooms.push(room);
            if rooms.len() == wanted {
                self.next = room.index + 1;
                break;
            }
        }
        let scores = plugins.scores(&rooms);
        let highest = *scores.iter().max()?;
        let mut best = rooms.iter().zip(&scores).filter(|(_, score)| **score == highest);
        best.nth(chance as usize % best.clone().count()).map(|(room, _)| room.index)
    }

    pub(super) fn diagnose(&mut self, applicant: &Applicant) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        let mut reasons = Reasons::default();
        let pod = &applicant.tenant.pod;
        let named = pod.spec().destined_node().map(|name| self.ledger.room_named(name).map(|room| room.index));
        let mut tried: Vec<_> = match named {
            Some(room) => room.into_iter().collect(),
            None => self.ledger.rooms.iter().filter(|room| room.exists).map(|room| room.index).collect(),
        };
        reasons.add("node(s) didn't satisfy plugin(s) [NodeAffinity]", self.ledger.nodes - tried.len());
        let mut examine = |Search { ledger, .. }: &mut Search| {
            let plugins = Plugins::prepare(applicant, ledger);
            tried.retain(|&room| {
                let Some((obstacle, why)) = plugins.objection(&ledger.rooms[room]) else { return true };
                why.into_iter().for_each(|reason| reasons.add(reason, 1));
                diagnosis.ends_with |= obstacle.ends_with;
                diagnosis.crowded.extend(obstacle.is_movable.then_some(room));
                false
            });
        };
        self.with_rivals(pod, &mut examine);
        if !self.nominees.is_empty() {
            examine(self);
        }
        Diagnosis { message: reasons.sentence(self.ledger.nodes), ..diagnosis }
    }
}
