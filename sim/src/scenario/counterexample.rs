//! Keeping a counterexample one.
//!
//! What a seed draws may change with any release. A saved failure that needed luck would then pass with nothing
//! mended, so one that passes on its own seed is tried on others.

use super::format;
use crate::error::Error;
use crate::plan::{Plan, Schedule, Signature};
use crate::report::{Glimpse, RunReport};

/// How the name of one ends. The first release marked them in no other way.
pub(crate) const SUFFIX: &str = "-counterexample";
const MOST_SEEDS: u64 = 400;
/// Of the traces of all those runs.
const MOST_ENTRIES: u64 = 2_000_000;
/// However long a run is.
const FEWEST_SEEDS: u64 = 10;

pub(super) struct Counterexample {
    races: Races,
}

/// Which of Kubernetes' own races count as its failure. Another seed may meet one that has nothing to do with it.
enum Races {
    Only(Option<String>),
    Any,
}

/// What the other seeds have come to.
pub(super) enum Retrial {
    Failed(Box<Plan>),
    Passed { seeds: u64 },
}

/// A counterexample ends at the step that failed. An earlier one that is answered otherwise under another timing is
/// no such failure.
fn has_gone_astray(failure: &Signature, plan: &Plan) -> bool {
    let last = plan.steps.last().and_then(|step| step.place.as_ref()).map(|place| place.line);
    failure.is_mistake && failure.line.as_ref().is_none_or(|(_, line)| Some(*line) < last)
}

/// Whether a run of a counterexample has not come to its failure.
pub(super) fn has_missed(run: &RunReport, plan: &Plan) -> bool {
    run.failure.as_ref().is_none_or(|it| has_gone_astray(&it.glimpse.signature, plan))
}

impl Counterexample {
    pub(super) fn of(marker: Option<format::Counterexample>, name: &str, plan: &Plan) -> Option<Counterexample> {
        let races = match marker {
            Some(marker) => Races::Only(marker.race),
            None if !name.ends_with(SUFFIX) => return None,
            // With a guard off, that search went on past every race.
            None if plan.bugs.iter().next().is_some() => Races::Only(None),
            None => Races::Any,
        };
        Some(Counterexample { races })
    }

    fn is_shown_by(&self, failure: &Signature, plan: &Plan) -> bool {
        let is_own_race = |race| matches!(&self.races, Races::Only(own) if own.as_deref() == Some(race));
        !has_gone_astray(failure, plan) && (matches!(self.races, Races::Any) || failure.race.is_none_or(is_own_race))
    }

    /// For a plan that has passed in a run of this length. `probe` makes a run, and gives its failure.
    pub(super) fn retry(
        &self,
        passed: &Plan,
        length: u64,
        probe: impl Fn(&Plan) -> Result<Option<Glimpse>, Error>,
    ) -> Result<Retrial, Error> {
        let seeds = (MOST_ENTRIES / length.max(1)).clamp(FEWEST_SEEDS, MOST_SEEDS);
        for number in 1..=seeds {
            // Under a calm schedule the seed changes little but names, so most tries are under a random one.
            let schedule = if number <= seeds / 10 { passed.schedule } else { Schedule::Random };
            let plan = Plan { seed: passed.seed.wrapping_add(number) & (u64::MAX >> 1), schedule, ..passed.clone() };
            let is_wanted = |failure: &Signature| match &plan.reproduces {
                Some(named) => failure.check == *named && !failure.is_mistake,
                None => self.is_shown_by(failure, &plan),
            };
            if probe(&plan)?.is_some_and(|it| is_wanted(&it.signature)) {
                return Ok(Retrial::Failed(Box::new(plan)));
            }
        }
        Ok(Retrial::Passed { seeds })
    }
}
