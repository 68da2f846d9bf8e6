//! Seeded property tests. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen or move the search.

mod faults;
mod protocol;
mod store;
mod workloads;

use proptest::test_runner::{Config, RngSeed};

fn config() -> Config {
    let from_environment = Config::default();
    let rng_seed =
        if from_environment.rng_seed == RngSeed::Random { RngSeed::Fixed(0) } else { from_environment.rng_seed };
    Config { rng_seed, failure_persistence: None, ..from_environment }
}
