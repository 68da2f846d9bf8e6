//! The time and the entropy of a thread that makes a run. Other threads have none, and keep the real ones.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use ahash::random_state::{RandomSource, set_random_source};
use towtank_apiserver::{Rng, Time};

use crate::plan::EPOCH;

// They have no destructors, so that they can be read at any time, as `system` must.
thread_local! {
    pub(super) static CLOCK: Cell<Option<Time>> = const { Cell::new(None) };
    static ENTROPY: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Makes the order of kube's `Store` depend on the run's seed alone.
struct HasherSeeds(AtomicUsize);

impl RandomSource for HasherSeeds {
    fn gen_hasher_seed(&self) -> usize {
        draw(|rng| rng.usize(..)).unwrap_or_else(|| self.0.fetch_add(1, Ordering::Relaxed))
    }
}

/// Has ahash draw its process-wide keys from a fixed seed, which works only before its first use.
pub(super) fn fix_ahash() {
    static FIXED: Once = Once::new();
    FIXED.call_once(|| {
        let entropy = ENTROPY.replace(Some(0));
        _ = set_random_source(HasherSeeds(AtomicUsize::new(&raw const FIXED as usize)));
        ahash::RandomState::new();
        ENTROPY.set(entropy);
    });
}

pub(super) fn seed_thread(seed: u64) {
    fix_ahash();
    let mut rng = Rng::with_seed(!seed);
    fastrand::seed(rng.u64(..));
    ENTROPY.set(Some(rng.u64(..)));
    CLOCK.set(Some(EPOCH));
}

pub(crate) fn set_clock(now: Time) {
    CLOCK.set(CLOCK.get().and(Some(now)));
}

pub(super) fn draw<T>(from: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    let mut rng = Rng::with_seed(ENTROPY.get()?);
    let drawn = from(&mut rng);
    ENTROPY.set(Some(rng.get_seed()));
    Some(drawn)
}
