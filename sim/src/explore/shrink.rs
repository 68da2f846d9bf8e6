//! Making a failing variation as small as it can be while it shows the same failure, and on any seed.

use std::num::NonZero;
use std::time::Duration;

use super::batch::run_batch;
use super::{Observer, Profile, Trial, Workload};
use crate::error::Error;
use crate::invariants::EXPECT;
use crate::plan::{Fail, Fault, FaultChange, FaultStep, Signature, StepKind, Trigger, Variation};

/// In milliseconds.
const SHORTER: [u64; 5] = [10, 100, 1_000, 2_000, 5_000];

pub(super) struct Shrinker<'a> {
    pub(super) workload: &'a Workload<'a>,
    pub(super) profile: &'a Profile,
    pub(super) signature: &'a Signature,
    pub(super) jobs: NonZero<usize>,
    pub(super) observer: &'a Observer<'a>,
}

impl Shrinker<'_> {
    pub(super) fn shrink(&self, failing: Variation) -> Result<Variation, Error> {
        // Faults go first, since a variation that has been made gentle fails on fewer seeds.
        let fewest = self.fewest_faults(failing)?;
        if self.workload.effort.trial_seeds == 0 {
            return Ok(fewest);
        }
        let (mut best, misses) = self.steadied(fewest)?;
        // Nothing is made gentler at the cost of a seed.
        'simpler: loop {
            for simpler in [self.with_fewer_faults(&best), with_gentler_faults(&best)].concat() {
                if let Some((failing, _)) = self.tried_on_seeds(&simpler, misses)? {
                    best = failing;
                    continue 'simpler;
                }
            }
            return Ok(best);
        }
    }

    pub(super) fn fails(&self, trial: &Trial) -> bool {
        trial.failure.as_ref() == Some(self.signature)
    }

    /// Runs them in order, up to the first that `is_last`.
    pub(super) fn run(
        &self,
        variations: &[Variation],
        is_last: impl Fn(&Trial) -> bool + Sync,
    ) -> Result<Vec<Trial>, Error> {
        let run =
            |number| (self.workload.run)(variations[number as usize].clone(), &self.observer.is_overdue).transpose();
        run_batch(0..variations.len() as u64, self.jobs, run, is_last)
    }

    /// Takes the first variation with one fault fewer that fails, until there is none.
    fn fewest_faults(&self, mut failing: Variation) -> Result<Variation, Error> {
        loop {
            let fewer = self.with_fewer_faults(&failing);
            let reseeded = (0..self.workload.effort.seeds_for_fewer)
                .flat_map(|seed| fewer.iter().map(move |it| Variation { seed, ..it.clone() }));
            let candidates: Vec<_> = fewer.iter().cloned().chain(reseeded).collect();
            let trials = self.run(&candidates, |trial| self.fails(trial))?;
            let Some(failed) = trials.into_iter().find(|trial| self.fails(trial)) else { return Ok(failing) };
            failing = failed.variation;
        }
    }

    /// Each without one of the search's faults, one of the user's own, one hurried step, or its last ending.
    fn with_fewer_faults(&self, from: &Variation) -> Vec<Variation> {
        let steps = &self.workload.steps;
        let drawn = (0..from.faults.len()).map(|index| changed(from, |it| drop(it.faults.remove(index))));
        // An `expect` was written for the user's faults, and would fail for their lack.
        let may_go = |index: &usize| steps[*index] == StepKind::Fault && self.signature.check != EXPECT;
        let own = (0..steps.len()).filter(|index| may_go(index) && !from.dropped.contains(index));
        let own = own.map(|index| changed(from, |it| it.dropped.extend([index])));
        let hurried = from.hurried.keys().map(|index| changed(from, |it| it.hurried.retain(|other, _| other != index)));
        let shorter = from.endings.checked_sub(1).map(|endings| {
            let end = self.workload.ends[endings];
            let mut shorter = Variation { endings, ..from.clone() };
            shorter.faults.retain(|(step, _)| *step < end);
            shorter.hurried.retain(|step, _| *step < end);
            shorter
        });
        shorter.into_iter().chain(drawn).chain(own).chain(hurried).collect()
    }
}

pub(super) fn changed(variation: &Variation, change: impl FnOnce(&mut Variation)) -> Variation {
    let mut variation = variation.clone();
    change(&mut variation);
    variation
}

fn with_gentler_faults(from: &Variation) -> Vec<Variation> {
    let mut variations = Vec::new();
    for (index, (_, fault)) in from.faults.iter().enumerate() {
        variations.extend(gentler(fault).into_iter().map(|gentler| changed(from, |it| it.faults[index].1 = gentler)));
    }
    // A leader is cut off from its Lease, and without a standby there is none.
    let needs_standby = from.faults.iter().any(|(_, step)| matches!(step.change.fault(), Fault::Partition(..)));
    variations.extend((from.has_standby && !needs_standby).then(|| changed(from, |it| it.has_standby = false)));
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
        // These do their harm even if they are over at once.
        match fault {
            Fault::Crash(_) => steps.push(injecting(fault, Some(Duration::ZERO))),
            Fault::Disconnect(..) | Fault::Interrupt(..) => steps.push(injecting(fault, None)),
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
    use crate::cluster::Stop;
    use crate::explore::Effort;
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
        at_once(FaultChange::restart(ProcessId::Kubelet(crate::plan::NodeId::numbered(0)), down_for))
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
        let named = |check: &str| Signature { check: check.into(), ..Signature::default() };
        let run = |variation: Variation, _: &Stop| {
            Ok(Some(Trial { failure: violated(&variation).map(named), variation, ..Trial::default() }))
        };
        let cluster = &ClusterSpec::default();
        let workload = Workload {
            seed: 0,
            cluster,
            steps: STEPS.into(),
            ends: vec![STEPS.len()],
            effort: Effort { trial_seeds: 20, ..Effort::BUILT_IN },
            run: &run,
            survey: &|_, _| Ok(None),
        };
        let shrinker = Shrinker {
            workload: &workload,
            profile: &Profile::default(),
            signature: &named("wanted"),
            jobs: NonZero::new(jobs).unwrap(),
            observer: &Observer::default(),
        };
        shrinker.shrink(failing).unwrap()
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
            assert!(smallest.hurried.is_empty() && !smallest.has_standby && !smallest.is_calm);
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
    fn a_fault_is_made_longer_if_the_failure_then_needs_no_luck_and_no_shorter_than_that() {
        let is_sure = |it: &Variation| longest_hold(it) >= Some(Duration::from_secs(5));
        let is_lucky = |it: &Variation| longest_hold(it).is_some() && it.seed.is_multiple_of(3);
        let steady = shrunk(with_faults([hold(1)]), 2, |it| (is_sure(it) || is_lucky(it)).then_some("wanted"));
        assert_eq!(faults(&steady), [hold(5)]);
    }

    #[test]
    fn faults_that_harm_only_together_are_moved_together() {
        let after = Some(Trigger { pattern: Pattern::default(), nth: 1 });
        let failing = with_faults([hold(2), restart(None)].map(|it| FaultStep { after: after.clone(), ..it }));
        let steady = shrunk(failing, 1, |it| match &faults(it)[..] {
            [one, other] if one.after == other.after && (one.after.is_none() || it.seed.is_multiple_of(3)) => {
                Some("wanted")
            }
            _ => None,
        });
        assert!(steady.faults.len() == 2 && steady.faults.iter().all(|(_, it)| it.after.is_none()));
    }

    #[test]
    fn a_calm_schedule_is_the_last_resort() {
        let steady = shrunk(with_faults([]), 1, |it| (it.is_calm || it.seed == 99).then_some("wanted"));
        assert!(steady.is_calm);
    }
}
