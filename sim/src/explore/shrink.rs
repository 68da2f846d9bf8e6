//! Making a failing variation as small and as calm as it can be while the same invariant still fails.

use std::num::NonZero;
use std::time::Duration;

use super::batch::run_batch;
use super::{Observer, Trial, TrialResult, Workload};
use crate::error::Error;
use crate::plan::{Fail, Fault, FaultChange, FaultStep, StepKind, Trigger, Variation};

/// Any change moves every later delay, so a simpler variation gets further seeds to fail on: more if there is more to gain.
const SEEDS_FOR_FEWER: u64 = 24;
const SEEDS_FOR_GENTLER: u64 = 4;
/// In milliseconds.
const SHORTER: [u64; 5] = [10, 100, 1_000, 2_000, 5_000];

pub(super) struct Shrinker<'a> {
    pub(super) workload: &'a Workload<'a>,
    pub(super) invariant: &'a str,
    pub(super) jobs: NonZero<usize>,
    pub(super) observer: &'a dyn Observer,
}

impl Shrinker<'_> {
    pub(super) fn shrink(&self, failing: Variation) -> Result<Variation, Error> {
        let lenient = Variation { keeps_all_expects: false, ..failing.clone() };
        // An `expect` that was written for one timing proves nothing under another.
        if failing.keeps_all_expects && !self.fails(&(self.workload.run)(lenient.clone())?) {
            return Ok(failing);
        }
        let steps = &self.workload.steps;
        // Faults go first, since a variation that has been made gentle fails on fewer seeds.
        let fewest = self.descend(lenient, SEEDS_FOR_FEWER, |it| with_fewer_faults(steps, it))?;
        self.descend(fewest, SEEDS_FOR_GENTLER, |it| [with_fewer_faults(steps, it), with_gentler_faults(it)].concat())
    }

    fn fails(&self, trial: &Trial) -> bool {
        matches!(&trial.result, TrialResult::Violated(invariant) if invariant == self.invariant)
    }

    /// Takes the first simpler variation that fails, until there is none.
    fn descend(
        &self,
        mut failing: Variation,
        seeds: u64,
        simpler: impl Fn(&Variation) -> Vec<Variation>,
    ) -> Result<Variation, Error> {
        loop {
            let simpler = simpler(&failing);
            // Under a calm schedule, the seed changes only names.
            let random = || simpler.iter().filter(|it| !it.is_calm);
            let reseeded = (0..seeds).flat_map(|seed| random().map(move |it| Variation { seed, ..it.clone() }));
            let candidates: Vec<_> = simpler.iter().cloned().chain(reseeded).collect();
            let run = |number| {
                (!self.observer.was_interrupted()).then(|| (self.workload.run)(candidates[number as usize].clone()))
            };
            let trials = run_batch(0..candidates.len() as u64, self.jobs, run, |trial| self.fails(trial))?;
            let Some(failed) = trials.into_iter().find(|trial| self.fails(trial)) else { return Ok(failing) };
            failing = failed.variation;
        }
    }
}

fn changed(variation: &Variation, change: impl FnOnce(&mut Variation)) -> Variation {
    let mut variation = variation.clone();
    change(&mut variation);
    variation
}

/// Each without one of the search's faults, one of the user's own, or one hurried step.
fn with_fewer_faults(steps: &[StepKind], from: &Variation) -> Vec<Variation> {
    let drawn = (0..from.faults.len()).map(|index| changed(from, |it| drop(it.faults.remove(index))));
    let own = (0..steps.len()).filter(|index| steps[*index] == StepKind::Fault && !from.dropped.contains(index));
    let own = own.map(|index| changed(from, |it| it.dropped.extend([index])));
    let hurried = from.hurried.keys().map(|index| changed(from, |it| it.hurried.retain(|other, _| other != index)));
    drawn.chain(own).chain(hurried).collect()
}

fn with_gentler_faults(from: &Variation) -> Vec<Variation> {
    let mut variations = Vec::new();
    for (index, (_, fault)) in from.faults.iter().enumerate() {
        variations.extend(gentler(fault).into_iter().map(|gentler| changed(from, |it| it.faults[index].1 = gentler)));
    }
    // A leader is cut off from its Lease, and without a standby there is none.
    let needs_standby = from.faults.iter().any(|(_, step)| matches!(step.change.fault(), Fault::Partition(..)));
    variations.extend((from.has_standby && !needs_standby).then(|| changed(from, |it| it.has_standby = false)));
    variations.extend((!from.is_calm).then(|| Variation { is_calm: true, seed: 0, ..from.clone() }));
    variations
}

/// The fault with no wait for a request, with a shorter one, for a shorter time, and for fewer requests.
fn gentler(step: &FaultStep) -> Vec<FaultStep> {
    let FaultChange::Inject(fault, lasting) = &step.change else { return Vec::new() };
    let waiting = |after| FaultStep { after, ..step.clone() };
    let injecting =
        |fault: &Fault<_>, lasting| FaultStep { change: FaultChange::Inject(fault.clone(), lasting), ..step.clone() };
    let mut steps = Vec::new();
    if let Some(after) = &step.after {
        steps.push(waiting(None));
        steps.extend((after.nth > 1).then(|| waiting(Some(Trigger { nth: 1, ..after.clone() }))));
    }
    if let Some(time) = step.change.lasting() {
        // These two do their harm even if they are over at once.
        match fault {
            Fault::Crash(_) => steps.push(injecting(fault, Some(Duration::ZERO))),
            Fault::Disconnect(..) => steps.push(injecting(fault, None)),
            _ => {}
        }
        let shorter = SHORTER.map(Duration::from_millis).into_iter().filter(|shorter| *shorter < time);
        steps.extend(shorter.map(|shorter| injecting(fault, Some(shorter))));
    }
    if let Fault::Fail(fail @ Fail { times: 2.., .. }) = fault {
        steps.push(injecting(&Fault::Fail(Fail { times: 1, ..fail.clone() }), *lasting));
    }
    steps
}

#[cfg(test)]
mod tests {
    use towtank_apiserver::Kind;

    use super::*;
    use crate::explore::Unobserved;
    use crate::explore::coverage::Footprint;
    use crate::plan::{ClusterSpec, KindName, Pattern, ProcessId};

    const STEPS: [StepKind; 4] = [StepKind::Write, StepKind::Fault, StepKind::Settle, StepKind::Settle];

    fn at_once(change: FaultChange<KindName>) -> FaultStep {
        FaultStep { change, after: None }
    }

    fn hold(seconds: u64) -> FaultStep {
        let fault = Fault::Hold(ProcessId::Scheduler, KindName::Known(Kind::POD));
        at_once(FaultChange::Inject(fault, Some(Duration::from_secs(seconds))))
    }

    fn restart(down_for: Option<Duration>) -> FaultStep {
        at_once(FaultChange::restart(ProcessId::Kubelet(0), down_for))
    }

    fn with_faults(faults: impl IntoIterator<Item = FaultStep>) -> Variation {
        Variation { faults: faults.into_iter().map(|fault| (2, fault)).collect(), ..Variation::with_seed(99) }
    }

    fn faults(variation: &Variation) -> Vec<FaultStep> {
        variation.faults.iter().map(|(_, fault)| fault.clone()).collect()
    }

    fn longest_hold(variation: &Variation) -> Option<Duration> {
        let holds = variation.faults.iter().filter(|(_, it)| matches!(it.change.fault(), Fault::Hold(..)));
        holds.filter_map(|(_, it)| it.change.lasting()).max()
    }

    /// Shrinks against a rule in place of a cluster, which gives the invariant that a variation violates.
    fn shrunk(
        failing: Variation,
        jobs: usize,
        violated: impl Fn(&Variation) -> Option<&'static str> + Sync,
    ) -> Variation {
        let run = |variation: Variation| {
            let result = violated(&variation).map_or(TrialResult::Passed, |name| TrialResult::Violated(name.into()));
            Ok(Trial { variation, result, footprint: Footprint::default() })
        };
        let workload = Workload { seed: 0, cluster: &ClusterSpec::default(), steps: STEPS.into(), run: &run };
        let jobs = NonZero::new(jobs).unwrap();
        Shrinker { workload: &workload, invariant: "wanted", jobs, observer: &Unobserved }.shrink(failing).unwrap()
    }

    #[test]
    fn only_what_the_failure_needs_is_left_and_that_as_short_as_it_can_be() {
        let mut failing = with_faults([restart(None), hold(20), restart(None)]);
        failing.hurried.insert(2, Duration::ZERO);
        failing.has_standby = true;
        for jobs in [1, 3] {
            let rule = |it: &Variation| (longest_hold(it) > Some(Duration::from_secs(1))).then_some("wanted");
            let smallest = shrunk(failing.clone(), jobs, rule);
            assert_eq!(faults(&smallest), [hold(2)]);
            assert_eq!(Vec::from_iter(smallest.dropped), [1], "the user's own fault is not needed either");
            assert!(smallest.hurried.is_empty() && !smallest.has_standby && smallest.is_calm);
        }
    }

    #[test]
    fn a_violation_of_another_invariant_is_not_the_same_failure() {
        let rule = |it: &Variation| Some(if it.faults.len() == 2 { "wanted" } else { "another" });
        assert_eq!(shrunk(with_faults([restart(None), restart(None)]), 1, rule).faults.len(), 2);
    }

    #[test]
    fn a_fault_goes_if_the_rest_fails_on_another_seed() {
        let rule = |it: &Variation| (it.faults.len() == 2 || it.faults.len() == 1 && it.seed == 7).then_some("wanted");
        let smallest = shrunk(with_faults([restart(None), restart(None)]), 1, rule);
        assert_eq!((smallest.faults.len(), smallest.seed, smallest.is_calm), (1, 7, false));
    }

    #[test]
    fn a_fault_that_must_wait_waits_for_the_first_request_and_is_over_at_once() {
        let after = |nth| Some(Trigger { pattern: Pattern::default(), nth });
        let failing = with_faults([FaultStep { after: after(5), ..restart(Some(Duration::from_secs(20))) }]);
        let smallest = shrunk(failing, 1, |it| it.faults.iter().any(|(_, it)| it.after.is_some()).then_some("wanted"));
        assert_eq!(faults(&smallest), [FaultStep { after: after(1), ..restart(None) }]);
    }

    #[test]
    fn a_failure_that_needs_every_expect_is_left_as_it_was_written() {
        let as_written = Variation { keeps_all_expects: true, ..Variation::with_seed(99) };
        let left = shrunk(as_written, 1, |it| it.keeps_all_expects.then_some("wanted"));
        assert!(left.keeps_all_expects && left.dropped.is_empty() && left.seed == 99);
    }
}
