//! Making a failing plan as small and as calm as it can be while the same invariant still fails.

use std::num::NonZero;
use std::time::Duration;

use super::Observer;
use super::batch::run_batch;
use super::plan::{Base, Plan};
use super::trial::{Trial, Verdict};
use crate::input::Error;
use crate::scenario::format::{Action, After, Fail, Span, Step};

/// Any change moves every later delay, so a simpler plan gets further seeds to fail on: more if there is more to gain.
const SEEDS_FOR_FEWER: u64 = 24;
const SEEDS_FOR_GENTLER: u64 = 4;
/// In milliseconds.
const SHORTER: [u64; 5] = [10, 100, 1_000, 2_000, 5_000];

pub(super) struct Shrinker<'a> {
    pub(super) base: &'a Base<'a>,
    pub(super) invariant: &'a str,
    pub(super) jobs: NonZero<usize>,
    pub(super) observer: &'a dyn Observer,
}

impl Shrinker<'_> {
    pub(super) fn shrink(&self, plan: Plan) -> Result<Plan, Error> {
        let lenient = Plan { keeps_all_expects: false, ..plan.clone() };
        // An `expect` that was written for one timing proves nothing under another.
        if plan.keeps_all_expects && !self.fails(&Trial::run(self.base, lenient.clone())?) {
            return Ok(plan);
        }
        // Faults go first, since a plan that has been made gentle fails on fewer seeds.
        let fewest = self.descend(lenient, SEEDS_FOR_FEWER, |plan| with_fewer_faults(self.base, plan))?;
        self.descend(fewest, SEEDS_FOR_GENTLER, |plan| {
            [with_fewer_faults(self.base, plan), with_gentler_faults(plan)].concat()
        })
    }

    fn fails(&self, trial: &Trial) -> bool {
        matches!(&trial.verdict, Verdict::Violated(invariant) if invariant == self.invariant)
    }

    /// Takes the first simpler plan that fails, until there is none.
    fn descend(&self, mut plan: Plan, seeds: u64, simpler: impl Fn(&Plan) -> Vec<Plan>) -> Result<Plan, Error> {
        loop {
            let plans = simpler(&plan);
            let random = || plans.iter().filter(|it| !it.is_calm);
            let reseeded = (0..seeds).flat_map(|seed| random().map(move |it| Plan { seed, ..it.clone() }));
            let candidates: Vec<_> = plans.iter().cloned().chain(reseeded).collect();
            let run = |number| {
                (!self.observer.was_interrupted()).then(|| Trial::run(self.base, candidates[number as usize].clone()))
            };
            let trials = run_batch(0..candidates.len() as u64, self.jobs, run, |trial| self.fails(trial))?;
            let Some(failed) = trials.into_iter().find(|trial| self.fails(trial)) else { return Ok(plan) };
            plan = failed.plan;
        }
    }
}

fn changed(plan: &Plan, change: impl FnOnce(&mut Plan)) -> Plan {
    let mut plan = plan.clone();
    change(&mut plan);
    plan
}

fn with_fewer_faults(base: &Base, plan: &Plan) -> Vec<Plan> {
    let drawn = (0..plan.faults.len()).map(|index| changed(plan, |it| drop(it.faults.remove(index))));
    let own = base.file.steps.iter().enumerate();
    let own = own.filter(|(index, step)| !plan.dropped.contains(index) && (step.is_fault() || step.is_undoing()));
    let own = own.map(|(index, _)| changed(plan, |it| it.dropped.extend([index])));
    let hurried = plan.hurried.keys().map(|index| changed(plan, |it| it.hurried.retain(|other, _| other != index)));
    drawn.chain(own).chain(hurried).collect()
}

fn with_gentler_faults(plan: &Plan) -> Vec<Plan> {
    let mut plans = Vec::new();
    for (index, (_, fault)) in plan.faults.iter().enumerate() {
        plans.extend(gentler(fault).into_iter().map(|gentler| changed(plan, |it| it.faults[index].1 = gentler)));
    }
    if plan.has_standby && !plan.faults.iter().any(|(_, fault)| matches!(fault.action, Action::Partition(_))) {
        plans.push(changed(plan, |it| it.has_standby = false));
    }
    plans.extend((!plan.is_calm).then(|| changed(plan, |it| (it.is_calm, it.seed) = (true, 0))));
    plans
}

fn gentler(fault: &Step) -> Vec<Step> {
    let mut faults = Vec::new();
    if let Some(after) = &fault.after {
        faults.push(Step { after: None, ..fault.clone() });
        faults.extend(after.nth.map(|_| Step { after: Some(After { nth: None, ..after.clone() }), ..fault.clone() }));
    }
    if let Some(Span(lasting)) = fault.lasting {
        // Without `for`, these two are over at once.
        faults.extend(
            matches!(fault.action, Action::Restart(_) | Action::Disconnect(_))
                .then(|| Step { lasting: None, ..fault.clone() }),
        );
        let shorter = SHORTER.map(Duration::from_millis).into_iter().filter(|shorter| *shorter < lasting);
        faults.extend(shorter.map(|shorter| Step { lasting: Some(Span(shorter)), ..fault.clone() }));
    }
    if let Action::Fail(fail) = &fault.action {
        faults.extend(
            fail.times.map(|_| Step { action: Action::Fail(Fail { times: None, ..fail.clone() }), ..fault.clone() }),
        );
    }
    faults
}
