//! Numbered runs on several threads, with a result that does not depend on how many there are.
//!
//! Each thread claims the lowest number that is left. A pool that splits the range would spend threads on runs that
//! come after the first failure, and would leave gaps when time is up.

use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Trial;
use crate::error::Error;

/// The trials with these numbers, in order, up to the first that `is_last`. It ends early if `run` gives none.
pub(super) fn run_batch(
    numbers: Range<u64>,
    jobs: NonZero<usize>,
    run: impl Fn(u64) -> Option<Result<Trial, Error>> + Sync,
    is_last: impl Fn(&Trial) -> bool + Sync,
) -> Result<Vec<Trial>, Error> {
    let next = AtomicU64::new(numbers.start);
    let end = AtomicU64::new(numbers.end);
    let work = || {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let due = claimed.take_while(|number| *number < end.load(Ordering::Relaxed));
        let done = due.map_while(|number| Some((number, run(number)?))).inspect(|(number, trial)| {
            if trial.as_ref().map_or(true, &is_last) {
                end.fetch_min(*number, Ordering::Relaxed);
            }
        });
        done.collect::<Vec<_>>()
    };
    #[expect(clippy::disallowed_methods, reason = "each thread makes whole runs, and their order is restored below")]
    let mut done: Vec<_> = std::thread::scope(|scope| {
        let others: Vec<_> = numbers.take(jobs.get()).skip(1).map(|_| scope.spawn(work)).collect();
        let joined = others.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        work().into_iter().chain(joined.flatten()).collect()
    });
    done.retain(|(number, _)| *number <= end.load(Ordering::Relaxed));
    done.sort_by_key(|(number, _)| *number);
    done.into_iter().map(|(_, trial)| trial).collect()
}
