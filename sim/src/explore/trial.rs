//! One run of a variation, and what a search learns from it.

use std::fmt;

use super::coverage::Footprint;
use crate::cluster::Instigator;
use crate::driver::{Excuse, Failure, Run};
use crate::plan::{Doubt, Signature, Variation};
use crate::report::entry_in_words;
use crate::text::shortened;
use crate::upstream::Race;

#[derive(Default)]
pub(crate) struct Trial {
    pub(super) variation: Variation,
    pub(crate) failure: Option<Signature>,
    /// The checks that failed and prove nothing, which make the run inconclusive.
    pub(super) set_aside: Vec<SetAside>,
    /// The failures that were reported before, and that it has met again.
    pub(super) known: Vec<Signature>,
    /// The names of the checks and races that `ignore` has accepted in it.
    pub(super) accepted: Vec<String>,
    /// The steps of the search's faults that had an effect.
    pub(super) struck: Vec<&'static str>,
    pub(super) unchecked: u64,
    pub(super) digest: Option<u64>,
    pub(super) footprint: Footprint,
}

#[derive(Clone)]
pub(super) struct SetAside {
    pub(super) signature: Signature,
    pub(super) reason: Reason,
}

#[derive(Clone)]
pub(super) enum Reason {
    Doubt(Doubt),
    /// With the entries that show it, each by its number and in words.
    Race(&'static Race, Vec<(u64, String)>),
}

impl Trial {
    /// There is none of a run that was stopped.
    pub(crate) fn of(variation: Variation, run: &Run) -> Option<Trial> {
        let world = run.cluster().world();
        let injections = world.record.injections.iter();
        let mut trial = Trial {
            variation,
            failure: run.failure.as_ref().map(|it| it.signature.clone()),
            struck: injections
                .filter(|it| it.by == Instigator::Search && it.has_struck.get())
                .map(|it| it.step_name)
                .collect(),
            unchecked: world.record.unchecked(),
            digest: world.trace().digest(),
            footprint: Footprint::of(world.trace()),
            ..Trial::default()
        };
        for (excuse, Failure { signature, race, .. }) in run.driver.set_aside() {
            match (excuse, race) {
                (Excuse::Doubtful(doubt), _) => {
                    trial.set_aside.push(SetAside { signature, reason: Reason::Doubt(doubt) })
                }
                (Excuse::Upstream, Some(found)) => {
                    let entries = found.entries.iter().filter_map(|entry| world.trace().get(*entry));
                    let entries = entries.map(|it| (it.id.number(), shortened(entry_in_words(it), 120))).collect();
                    trial.set_aside.push(SetAside { signature, reason: Reason::Race(found.race, entries) });
                }
                (Excuse::Known, _) => trial.known.push(signature),
                (Excuse::Accepted, _) => trial.accepted.push(signature.race.unwrap_or(&signature.check).into()),
                _ => {}
            }
        }
        (!run.was_stopped).then_some(trial)
    }

    /// Sets its failure aside, for a reason that shows only once the run is over.
    pub(crate) fn doubt(&mut self, doubt: Doubt) {
        self.set_aside
            .extend(self.failure.take().map(|signature| SetAside { signature, reason: Reason::Doubt(doubt) }));
    }

    pub(super) fn excused_races(&self) -> impl Iterator<Item = (&Signature, &'static Race, &[(u64, String)])> {
        self.set_aside.iter().filter_map(|SetAside { signature, reason }| match reason {
            Reason::Race(race, entries) => Some((signature, *race, &entries[..])),
            Reason::Doubt(_) => None,
        })
    }
}

impl fmt::Display for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.reason {
            Reason::Doubt(doubt) => write!(f, "{} failed, but {doubt}", self.signature),
            Reason::Race(race, _) => {
                write!(f, "{} failed, as it does in Kubernetes, by the race {}", self.signature, race.name)
            }
        }
    }
}
