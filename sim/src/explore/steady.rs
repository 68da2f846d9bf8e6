//! Making a failure independent of its seed.
//!
//! A saved failure that needs luck turns into a pass with the next release that shifts a delay. So a narrow window is
//! widened: by a longer fault, by another moment, or else by one more fault that makes the slow side of the race slow.

use std::time::Duration;

use super::effort::LAGS;
use super::generator::HEAD_STARTS;
use super::shrink::{Shrinker, changed};
use crate::error::Error;
use crate::plan::{Fail, Fault, FaultChange, FaultStep, KindName, ProcessId, Target, Trigger, Variation};

/// How many changes may be made one after another.
const MOST_ROUNDS: usize = 6;
/// In a workload with more busy steps, a further fault is tried only in those that are disturbed already.
const MOST_PHASES: usize = 6;

impl Shrinker<'_> {
    /// The variation that fails on the most seeds, on one of them, and on how many it does not.
    pub(super) fn steadied(&self, failing: Variation) -> Result<(Variation, u64), Error> {
        let all = self.workload.effort.trial_seeds;
        let first = self.tried_on_seeds(&failing, all)?.unwrap_or((failing, all));
        let alone = self.climb(first, retimed)?;
        let helped = self.climb(alone.clone(), |it| [retimed(it), self.with_one_more_fault(it, &alone.0)].concat())?;
        // A fault is worth its place only if it does the whole job, or most of it.
        let best = if helped.1 * 4 <= alone.1 { helped } else { alone };
        if best.1 == 0 {
            return Ok(best);
        }
        // With every delay the same, the seed decides little. A release may still shift the delays.
        let calm = Variation { is_calm: true, ..best.0.clone() };
        let calm = self.climb(self.tried_on_seeds(&calm, all)?.unwrap_or((calm, all)), retimed)?;
        Ok(if calm.1 < best.1 { calm } else { best })
    }

    /// Takes the change that leaves the fewest misses, until none leaves fewer.
    fn climb(
        &self,
        mut best: (Variation, u64),
        changes: impl Fn(&Variation) -> Vec<Variation>,
    ) -> Result<(Variation, u64), Error> {
        for _ in 0..MOST_ROUNDS {
            let before = best.1;
            for candidate in changes(&best.0) {
                let Some(fewer) = best.1.checked_sub(1) else { return Ok(best) };
                best = self.tried_on_seeds(&candidate, fewer)?.unwrap_or(best);
            }
            if best.1 == before {
                break;
            }
        }
        Ok(best)
    }

    /// The variation on a seed on which it fails, and on how many it does not, unless that is more than these.
    pub(super) fn tried_on_seeds(
        &self,
        variation: &Variation,
        most_misses: u64,
    ) -> Result<Option<(Variation, u64)>, Error> {
        let seeds = self.workload.effort.trial_seeds;
        let on_seeds: Vec<_> = (0..seeds).map(|seed| Variation { seed, ..variation.clone() }).collect();
        let mut failing = None;
        let mut misses = 0;
        // Most candidates do not fail at all, which a few seeds show.
        let (first, rest) = on_seeds.split_at(on_seeds.len().div_ceil(4));
        for part in [first, rest] {
            let trials = self.run(part, |trial| most_misses == 0 && !self.fails(trial))?;
            let failed: Vec<_> = trials.into_iter().filter(|trial| self.fails(trial)).collect();
            misses += (part.len() - failed.len()) as u64;
            failing = failing.or(failed.into_iter().next());
            if misses > most_misses || failing.is_none() && most_misses < seeds {
                return Ok(None);
            }
        }
        let own_seed = || self.run(std::slice::from_ref(variation), |_| true);
        let failing = if failing.is_some() { failing } else { own_seed()?.into_iter().find(|it| self.fails(it)) };
        Ok(failing.map(|trial| (trial.variation, misses)))
    }

    /// Each with a cache held or a controller paused as a step begins, or together with another fault.
    fn with_one_more_fault(&self, from: &Variation, at_first: &Variation) -> Vec<Variation> {
        let is_disturbed = |step| from.hurried.contains_key(&step) || from.faults.iter().any(|(its, _)| *its == step);
        let busy: Vec<_> = self.profile.phases.iter().filter(|phase| !phase.activities.is_empty()).collect();
        let phases = busy.iter().filter(|phase| is_disturbed(phase.step) || busy.len() <= MOST_PHASES);
        // It must outlast a process that is down.
        let down = from.faults.iter().filter(|(_, it)| matches!(it.change.fault(), Fault::Crash(_)));
        let lasting = down.filter_map(|(_, it)| it.change.lasting()).max().unwrap_or_default() + Duration::from_secs(2);
        let end = self.workload.ends[from.endings];
        let mut variations = Vec::new();
        for phase in phases.filter(|phase| phase.step < end && from.faults.len() == at_first.faults.len()) {
            let is_central = |process| !matches!(process, ProcessId::Kubelet(_));
            let caches = phase.caches.iter().filter(|(process, _)| is_central(*process));
            let holds = caches.map(|(process, kind)| Fault::Hold(*process, KindName::Known(*kind)));
            let actors = self.profile.actors.iter().filter(|actor| is_central(actor.process));
            for fault in holds.chain(actors.map(|actor| Fault::Pause(Target::of(*actor)))) {
                let change = FaultChange::Inject(fault, Some(lasting));
                let triggers = from.faults.iter().filter(|(step, _)| *step == phase.step).flat_map(|(_, it)| &it.after);
                for after in [None].into_iter().chain(triggers.take(1).cloned().map(Some)) {
                    let step = FaultStep { change: change.clone(), after };
                    variations.push(changed(from, |it| it.faults.insert(0, (phase.step, step))));
                }
            }
        }
        variations
    }
}

/// Each with some faults or one hurried step at another time, or for another time.
fn retimed(from: &Variation) -> Vec<Variation> {
    let mut variations = moved_together(from);
    for (index, (_, fault)) in from.faults.iter().enumerate() {
        let others = from.faults.iter().map(|(_, other)| other.after.clone());
        let steps = moved(fault, others).into_iter().chain(lengthened(fault));
        variations.extend(steps.filter(|it| it != fault).map(|step| changed(from, |it| it.faults[index].1 = step)));
    }
    for (index, time) in &from.hurried {
        let times =
            HEAD_STARTS.iter().chain(&[10, 50, 500]).map(|it| Duration::from_millis(*it)).filter(|it| it != time);
        variations.extend(times.map(|time| changed(from, |it| _ = it.hurried.insert(*index, time))));
    }
    variations
}

/// Faults that wait for the same request may do their harm only together, as a route and a disconnection do.
fn moved_together(from: &Variation) -> Vec<Variation> {
    let mut variations = Vec::new();
    for (index, (step, first)) in from.faults.iter().enumerate().filter(|(_, (_, it))| it.after.is_some()) {
        let is_with_it = |(its, other): &(usize, FaultStep)| its == step && other.after == first.after;
        if from.faults[..index].iter().any(is_with_it) || !from.faults[index + 1..].iter().any(is_with_it) {
            continue;
        }
        for FaultStep { after, .. } in moved(first, std::iter::empty()).into_iter().filter(|it| it != first) {
            let move_all = |it: &mut Variation| {
                it.faults.iter_mut().filter(|it| is_with_it(it)).for_each(|(_, fault)| fault.after.clone_from(&after));
            };
            variations.push(changed(from, move_all));
        }
    }
    variations
}

/// The fault at the start of its step, a request sooner or later, and together with each of the others.
fn moved(step: &FaultStep, others: impl Iterator<Item = Option<Trigger<KindName>>>) -> Vec<FaultStep> {
    let nearby = step
        .after
        .iter()
        .flat_map(|after| [1, after.nth.max(2) - 1, after.nth + 1].map(|nth| Some(Trigger { nth, ..after.clone() })));
    [None].into_iter().chain(nearby).chain(others).map(|after| FaultStep { after, ..step.clone() }).collect()
}

fn lengthened(step: &FaultStep) -> Vec<FaultStep> {
    let injecting = |fault, lasting| FaultStep { change: FaultChange::Inject(fault, lasting), ..step.clone() };
    match &step.change {
        FaultChange::Inject(Fault::Fail(fail), lasting) => {
            [2, 6].map(|times| injecting(Fault::Fail(Fail { times, ..fail.clone() }), *lasting)).into()
        }
        FaultChange::Inject(Fault::Freeze(_) | Fault::Route(..), None) | FaultChange::Undo(_) => Vec::new(),
        FaultChange::Inject(fault, _) => {
            LAGS.iter().map(|millis| injecting(fault.clone(), Some(Duration::from_millis(*millis)))).collect()
        }
    }
}
