//! Searching for violations: one workload under many schedules and faults.
//!
//! A run without faults gives a [`Profile`] of who writes what. The [`generator`] draws variations that are aimed by
//! it, [`coverage`] keeps those that showed something new for it to build on, and the first that fails is shrunk. The
//! search never looks at a bug switch, nor knows whether the workload is a file or a test.

mod batch;
mod coverage;
mod fault_kinds;
mod generator;
mod outcome;
mod profile;
mod scenario;
mod shrink;
mod trial;

use std::num::NonZero;

use towtank_apiserver::Rng;

use self::batch::run_batch;
use self::coverage::Coverage;
pub use self::fault_kinds::FaultKinds;
use self::generator::Generator;
pub use self::outcome::{Counterexample, SearchStats};
pub(crate) use self::profile::Profile;
pub use self::scenario::explore;
use self::shrink::Shrinker;
pub(crate) use self::trial::{Trial, TrialResult};
use crate::error::Error;
use crate::plan::{ClusterSpec, StepKind, Variation};

/// The variations of a batch are drawn from what the batches before it have taught, so that the result does not depend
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
    fn progress(&self, stats: &SearchStats);
}

/// Lets a search run to its end.
pub(crate) struct Unobserved;

impl Observer for Unobserved {
    fn wants_more(&self) -> bool {
        true
    }

    fn was_interrupted(&self) -> bool {
        false
    }

    fn progress(&self, _: &SearchStats) {}
}

/// What every variation departs from, as far as the search needs to know it.
pub(crate) struct Workload<'a> {
    /// From which those of the runs are drawn.
    pub(crate) seed: u64,
    pub(crate) cluster: &'a ClusterSpec,
    pub(crate) steps: Vec<StepKind>,
    /// Makes one run. It is called on several threads at once.
    pub(crate) run: &'a (dyn Fn(Variation) -> Result<Trial, Error> + Sync),
}

/// Goes on from a run without faults, and gives the shrunk variation of the first violation.
pub(crate) fn find(
    workload: &Workload,
    first: Trial,
    profile: &Profile,
    search: &Search,
    observer: &dyn Observer,
) -> Result<(SearchStats, Option<Variation>), Error> {
    let mut coverage = Coverage::default();
    let mut stats = SearchStats::default();
    let mut batch = vec![first];
    let mut size = FIRST_BATCH;
    while !batch.is_empty() {
        for trial in batch {
            coverage.learn(&trial);
            stats.count(&trial, coverage.write_orders());
            if let TrialResult::Violated(invariant) = &trial.result {
                let shrinker = Shrinker { workload, invariant, jobs: search.jobs, observer };
                return Ok((stats, Some(shrinker.shrink(trial.variation)?)));
            }
        }
        observer.progress(&stats);
        let numbers = stats.runs..search.runs.min(stats.runs.saturating_add(size));
        let draw = |number| draw(workload, profile, &coverage, search, number);
        let run = |number| observer.wants_more().then(|| (workload.run)(draw(number)));
        batch = run_batch(numbers, search.jobs, run, |trial| matches!(trial.result, TrialResult::Violated(_)))?;
        size = LARGEST_BATCH.min(size * 2);
    }
    Ok((stats, None))
}

/// The variation of the run with this number.
fn draw(workload: &Workload, profile: &Profile, coverage: &Coverage, search: &Search, number: u64) -> Variation {
    let (share, shares) = search.shard;
    let seed = workload.seed.wrapping_add(number.wrapping_mul(shares.get())).wrapping_add(share % shares);
    // Mixed, or neighbouring values of `--seed` would explore nearly the same variations.
    let rng = Rng::with_seed(Rng::with_seed(workload.seed).u64(..) ^ seed);
    let mut generator = Generator { rng, workload, profile, kinds: &search.faults };
    // A scenario file holds whole numbers of 63 bits.
    let seed = seed & (u64::MAX >> 1);
    if search.is_aimed { generator.aimed(seed, coverage.promising()) } else { generator.blind(seed) }
}
