//! Finding which of the user's faults have nothing to do with a failure, by making the run without them.
//!
//! The causes in the trace show that a fault was needed, but never that one was not: what a fault keeps from happening
//! has no entry.

use towtank_apiserver::{Set, Table};

use super::run::{Explanation, RunReport};
use super::story::objects_concerned;
use crate::driver::Run;
use crate::error::Error;
use crate::past::subject_of;
use crate::plan::{Actor, Fault, ProcessId, Signature, Target};

/// To leave a fault out moves later delays, so runs with and without it are compared on so many seeds. They are those
/// on which a search has found each fault of a counterexample to be worth its place.
pub(crate) const TRIAL_SEEDS: u64 = 48;
/// Most faults are plainly needed, or plainly not, which the first few show.
const FEW_SEEDS: u64 = 6;
/// A failure that takes much luck is given more.
const MANY_SEEDS: u64 = 200;
/// These runs may have so many entries in all. A fault that they do not get to is told.
const MOST_ENTRIES: u64 = 400_000;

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
        // Which kubelet takes part is a matter of chance.
        if matches!(victim, Target::Process(ProcessId::Kubelet(_))) {
            return false;
        }
        let [here, there] = [self, other].map(|it| it.writers.iter().any(|writer| victim.includes(*writer)));
        there && !here
    }
}

impl RunReport {
    /// Leaves the faults that the failure does not need out of its story. `rerun` makes the run without the steps of
    /// these indexes, on this seed.
    pub(crate) fn clear_bystanders(
        &mut self,
        is_counterexample: bool,
        rerun: impl Fn(&Set<usize>, u64) -> Result<Option<Glimpse>, Error>,
    ) {
        let Some(Explanation { story, glimpse, .. }) = &mut self.failure else { return };
        let suspects = story.suspects();
        let mut runs = 0..MOST_ENTRIES / self.length.max(1);
        let mut outcomes = Table::<(Vec<usize>, u64), bool>::default();
        // A run that cannot be made without a fault is one that needs it.
        let mut failures = |left_out: &Set<usize>, seeds: u64| {
            let is_alike = |other: Glimpse| {
                other.signature == glimpse.signature
                    && !left_out.iter().any(|step| glimpse.lacks_victim(&suspects[step], &other))
            };
            let fails = |seed: &u64| {
                let run = || runs.next().and_then(|_| rerun(left_out, *seed).ok()?).is_some_and(is_alike);
                *outcomes.entry((left_out.iter().copied().collect(), *seed)).or_insert_with(run)
            };
            (0..seeds).filter(fails).count() as u64
        };
        let none = Set::default();
        let mut is_needless = |left_out: &Set<usize>| match failures(left_out, FEW_SEEDS) {
            FEW_SEEDS if !is_counterexample => true,
            0 if failures(&none, FEW_SEEDS) == FEW_SEEDS => false,
            _ => match (failures(&none, TRIAL_SEEDS), failures(left_out, TRIAL_SEEDS)) {
                // A search keeps a fault that spares most of the misses.
                (with, without) if with >= TRIAL_SEEDS * 3 / 4 => TRIAL_SEEDS - without <= 3 * (TRIAL_SEEDS - with),
                (with, without) if with >= TRIAL_SEEDS / 4 => without * 2 >= with,
                (_, without) => without > 0 || failures(left_out, MANY_SEEDS) > 0,
            },
        };
        // Most bystanders come in a row, so a group is halved only if one of it is needed.
        let steps: Vec<_> = suspects.keys().copied().collect();
        let mut groups = Vec::from_iter((!steps.is_empty()).then_some(&steps[..]));
        let mut bystanders = Set::default();
        while let Some(group) = groups.pop() {
            let with_group = bystanders.iter().chain(group).copied().collect();
            if is_needless(&with_group) {
                bystanders = with_group;
            } else if group.len() > 1 {
                let (first, second) = group.split_at(group.len() / 2);
                groups.extend([second, first]);
            }
        }
        story.leave_out(bystanders);
    }
}
