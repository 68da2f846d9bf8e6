//! Making a failing plan as small and as calm as it can be while the same invariant still fails.

use std::time::Duration;

use super::Observer;
use super::plan::{Base, Plan};
use super::trial::{Trial, Verdict};
use crate::input::Error;
use crate::scenario::format::{Action, After, Fail, Span, Step};

/// Any change moves every later delay, so a simpler plan gets this many further seeds to fail on.
const SEEDS: u64 = 24;
/// In milliseconds.
const SHORTER: [u64; 5] = [10, 100, 1_000, 2_000, 5_000];

pub(super) fn shrink(base: &Base, mut plan: Plan, invariant: &str, observer: &dyn Observer) -> Result<Plan, Error> {
    let fails =
        |plan: &Plan| Ok::<_, Error>(Trial::run(base, plan.clone())?.verdict == Verdict::Violated(invariant.into()));
    // An `expect` that was written for one timing proves nothing under another.
    if plan.keeps_all_expects && !fails(&Plan { keeps_all_expects: false, ..plan.clone() })? {
        return Ok(plan);
    }
    plan.keeps_all_expects = false;
    'smaller: loop {
        for simpler in simpler_plans(base, &plan).into_iter().take_while(|_| !observer.was_interrupted()) {
            let seeds = [simpler.seed].into_iter().chain(0..if simpler.is_calm { 0 } else { SEEDS });
            for candidate in seeds.map(|seed| Plan { seed, ..simpler.clone() }) {
                if fails(&candidate)? {
                    plan = candidate;
                    continue 'smaller;
                }
            }
        }
        return Ok(plan);
    }
}

/// Each differs from the plan in one way. Those that gain most come first.
fn simpler_plans(base: &Base, plan: &Plan) -> Vec<Plan> {
    let mut plans = Vec::new();
    let mut offer = |change: &dyn Fn(&mut Plan)| {
        let mut simpler = plan.clone();
        change(&mut simpler);
        plans.push(simpler);
    };
    (0..plan.faults.len()).for_each(|index| offer(&|it| drop(it.faults.remove(index))));
    let own_steps = base.file.steps.iter().enumerate().filter(|(index, _)| !plan.dropped.contains(index));
    own_steps
        .filter(|(_, step)| step.is_fault() || step.is_undoing())
        .for_each(|(index, _)| offer(&|it| it.dropped.extend([index])));
    plan.hurried.keys().for_each(|index| offer(&|it| it.hurried.retain(|other, _| other != index)));
    for (index, (_, fault)) in plan.faults.iter().enumerate() {
        gentler(fault).into_iter().for_each(|gentler| offer(&|it| it.faults[index].1 = gentler.clone()));
    }
    if plan.has_standby && !plan.faults.iter().any(|(_, fault)| matches!(fault.action, Action::Partition(_))) {
        offer(&|it| it.has_standby = false);
    }
    if !plan.is_calm {
        offer(&|it| (it.is_calm, it.seed) = (true, 0));
    }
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
