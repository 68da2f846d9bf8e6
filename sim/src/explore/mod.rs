//! Searching for violations: one scenario under many schedules and faults. The search never looks at a bug switch.

mod batch;
mod coverage;
mod fault_kinds;
mod outcome;
mod plan;
mod profile;
mod shrink;
mod tactics;
mod trial;

use std::num::NonZero;

use towtank_apiserver::Rng;

use self::batch::run_batch;
use self::coverage::Coverage;
pub use self::fault_kinds::FaultKinds;
pub use self::outcome::{Counterexample, Tally};
pub(crate) use self::plan::{Base, Plan};
pub(crate) use self::profile::Profile;
use self::shrink::Shrinker;
use self::tactics::Tactics;
pub(crate) use self::trial::{Trial, Verdict};
use crate::input::Error;
use crate::scenario::Scenario;

/// The plans of a batch are drawn from what the batches before it have taught, so that the result does not depend
/// on which thread finishes first. They grow, as learning matters most at the start and barriers cost time.
const FIRST_BATCH: u64 = 32;
const LARGEST_BATCH: u64 = 512;

/// What to explore with.
pub struct Search {
    /// Overrides the file's seed.
    pub seed: Option<u64>,
    /// Guards that are off, beside the file's.
    pub bugs: Vec<String>,
    /// At most so many.
    pub runs: u64,
    /// How many threads.
    pub jobs: NonZero<usize>,
    /// Which share of the seeds, of how many.
    pub shard: (u64, NonZero<u64>),
    /// What may go wrong.
    pub faults: FaultKinds,
    /// Without this, faults are drawn blindly, for comparison.
    pub is_aimed: bool,
}

/// How a caller follows and ends a search.
pub trait Observer: Sync {
    /// Asked before each run.
    fn wants_more(&self) -> bool;

    /// Asked while shrinking, which a spent budget does not end.
    fn was_interrupted(&self) -> bool;

    /// Told after each batch of runs.
    fn progress(&self, tally: &Tally);
}

struct Explorer<'a> {
    search: &'a Search,
    base: &'a Base<'a>,
    profile: Profile,
    coverage: Coverage,
    observer: &'a dyn Observer,
}

/// Runs until an invariant is violated or the budget is spent, and shrinks what it finds.
pub fn explore(
    scenario: &Scenario,
    search: &Search,
    observer: &dyn Observer,
) -> Result<(Tally, Option<Counterexample>), Error> {
    let base = Base::of(scenario, search)?;
    let (calm, profile) = Trial::calm(&base)?;
    let (mut tally, shrunk) = find(&base, calm, profile, search, observer)?;
    tally.expects_checked_once = base.first_run_expects();
    Ok((tally, shrunk.map(|plan| Counterexample::of(&base, &plan)).transpose()?))
}

/// Goes on from a calm run, and gives the shrunk plan of the first violation.
pub(crate) fn find(
    base: &Base,
    calm: Trial,
    profile: Profile,
    search: &Search,
    observer: &dyn Observer,
) -> Result<(Tally, Option<Plan>), Error> {
    let mut explorer = Explorer { search, base, profile, coverage: Coverage::default(), observer };
    let mut tally = Tally::default();
    let mut batch = vec![calm];
    let mut size = FIRST_BATCH;
    while !batch.is_empty() {
        for trial in batch {
            explorer.coverage.learn(&trial);
            tally.count(&trial, explorer.coverage.write_orders());
            if let Verdict::Violated(invariant) = &trial.verdict {
                return Ok((
                    tally,
                    Some(Shrinker { base, invariant, jobs: search.jobs, observer }.shrink(trial.plan)?),
                ));
            }
        }
        observer.progress(&tally);
        batch = explorer.run_batch(tally.runs, search.runs.min(tally.runs.saturating_add(size)))?;
        size = LARGEST_BATCH.min(size * 2);
    }
    Ok((tally, None))
}

impl Explorer<'_> {
    /// The trials with these numbers, in order. It ends early at a violation, or if the observer has had enough.
    fn run_batch(&self, first: u64, end: u64) -> Result<Vec<Trial>, Error> {
        let run = |number| self.observer.wants_more().then(|| Trial::run(self.base, self.draw(number)));
        run_batch(first..end, self.search.jobs, run, |trial| matches!(trial.verdict, Verdict::Violated(_)))
    }

    fn draw(&self, number: u64) -> Plan {
        let (share, shares) = self.search.shard;
        let seed = self.base.file.seed.wrapping_add(number.wrapping_mul(shares.get())).wrapping_add(share % shares);
        // Mixed, or neighbouring values of `--seed` would explore nearly the same plans.
        let rng = Rng::with_seed(Rng::with_seed(self.base.file.seed).u64(..) ^ seed);
        let mut tactics = Tactics { rng, base: self.base, profile: &self.profile, kinds: &self.search.faults };
        // A scenario file holds whole numbers of 63 bits.
        let seed = seed & (u64::MAX >> 1);
        if self.search.is_aimed { tactics.aimed(seed, self.coverage.promising()) } else { tactics.blind(seed) }
    }
}
