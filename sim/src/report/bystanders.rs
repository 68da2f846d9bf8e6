//! Finding which of the user's faults have nothing to do with a failure, by making the run without them.
//!
//! The causes in the trace show that a fault was needed, but never that one was not: what a fault keeps from happening
//! has no entry.

use towtank_apiserver::Set;

use super::run::{ENTRIES_FOR_RERUNS, Explanation, RunReport};
use super::story::objects_concerned;
use crate::driver::Run;
use crate::error::Error;
use crate::past::subject_of;
use crate::plan::{Actor, Fault, Signature, Target};

/// To leave a fault out moves every later delay, so the rest is given other seeds to fail on: a few if the failure is
/// steady, and many if it takes luck.
const FEW_SEEDS: u64 = 6;
const MANY_SEEDS: u64 = 150;

/// How a run has failed, in as much detail as two seeds can agree on.
pub(crate) struct Glimpse {
    pub(crate) signature: Signature,
    /// Who wrote to the objects concerned.
    writers: Set<Actor>,
}

impl Glimpse {
    pub(crate) fn of(run: &Run) -> Option<Glimpse> {
        let failure = run.failure.as_ref()?;
        let world = run.cluster().world();
        let objects = objects_concerned(&failure.violation, world.past());
        let writes = world.past().all_writes().filter(|it| objects.contains(&subject_of(it.object())));
        Some(Glimpse { signature: failure.signature.clone(), writers: writes.map(|it| it.actor).collect() })
    }

    /// Whether the fault has kept somebody out of it who takes part in another run.
    fn lacks_victim(&self, fault: &Fault, other: &Glimpse) -> bool {
        let victim = match *fault {
            Fault::Pause(target) => target,
            Fault::Hold(process, _) | Fault::Crash(process) | Fault::Partition(process, _) => Target::Process(process),
            _ => return false,
        };
        let [here, there] = [self, other].map(|it| it.writers.iter().any(|writer| victim.includes(*writer)));
        there && !here
    }
}

impl RunReport {
    /// Leaves the faults that the failure does not need out of its story. `rerun` makes the run without the steps of
    /// these indexes, on this seed.
    pub(crate) fn clear_bystanders(
        &mut self,
        seed: u64,
        rerun: impl Fn(&Set<usize>, u64) -> Result<Option<Glimpse>, Error>,
    ) {
        let Some(Explanation { story, glimpse, .. }) = &mut self.failure else { return };
        let suspects = story.suspects();
        if suspects.is_empty() {
            return;
        }
        let mut runs = 0..ENTRIES_FOR_RERUNS / self.length.max(1);
        // A run that cannot be made without a fault is one that needs it.
        let mut fails_alike = |left_out: &Set<usize>, more: u64| {
            let other = runs.next().and_then(|_| rerun(left_out, seed.wrapping_add(more)).ok()?);
            other.is_some_and(|other| {
                other.signature == glimpse.signature
                    && !left_out.iter().any(|step| glimpse.lacks_victim(&suspects[step], &other))
            })
        };
        let is_steady = (1..=FEW_SEEDS / 2).all(|more| fails_alike(&Set::default(), more));
        let seeds = 0..=if is_steady { FEW_SEEDS } else { MANY_SEEDS };
        let mut fails_without = |left_out: &Set<usize>| seeds.clone().any(|more| fails_alike(left_out, more));
        let mut bystanders: Set<_> = suspects.keys().copied().collect();
        if bystanders.len() == 1 || !fails_without(&bystanders) {
            bystanders.clear();
            for suspect in suspects.keys() {
                bystanders.insert(*suspect);
                if !fails_without(&bystanders) {
                    bystanders.pop();
                }
            }
        }
        story.leave_out(bystanders);
    }
}
