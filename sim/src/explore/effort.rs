//! How much a search spends on a failure, which depends on what a run costs.

use crate::report::TRIAL_SEEDS;

/// In milliseconds. All are shorter than `settle` waits, and than any expectation lives.
pub(super) const LAGS: &[u64] = &[20, 200, 2_000, 5_000, 20_000];
/// Too short for a leader to lose its lease.
pub(super) const BRIEF_LAGS: &[u64] = &[20, 200, 2_000];

#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// On how many seeds a failure must show to count as steady. With none, only faults are dropped from it.
    pub(super) trial_seeds: u64,
    /// Any change moves every later delay, so a variation with fewer faults gets so many further seeds to fail on.
    pub(super) seeds_for_fewer: u64,
    /// How long a fault may last.
    pub(super) lags: &'static [u64],
    /// One in so many new variations only crashes an operator after a write. The fewer the runs, the more must be such.
    pub(super) crash_odds: u32,
}

impl Effort {
    pub(super) const BUILT_IN: Effort =
        Effort { trial_seeds: TRIAL_SEEDS, seeds_for_fewer: 24, lags: LAGS, crash_odds: 5 };
    pub(crate) const OF_TESTS: Effort = Effort { trial_seeds: 8, ..Effort::BUILT_IN };
    pub(super) const LOCKSTEP: Effort = Effort { trial_seeds: 4, seeds_for_fewer: 4, lags: LAGS, crash_odds: 5 };
    pub(super) const WALL_CLOCK: Effort =
        Effort { trial_seeds: 0, seeds_for_fewer: 0, lags: BRIEF_LAGS, crash_odds: 2 };
}
