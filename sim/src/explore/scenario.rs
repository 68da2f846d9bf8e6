//! Exploring a scenario: how a variation changes its plan, and how a failure becomes a file.

use towtank_apiserver::{Json, Kind};
use towtank_controllers::Bugs;

use super::{Counterexample, Observer, Profile, Search, SearchStats, Trial, Workload, find};
use crate::catalog::bugs_named;
use crate::cluster::Settings;
use crate::driver::{Driver, Refusals, Run};
use crate::error::Error;
use crate::plan::{FaultChange, FaultStep, Plan, Step, StepAction, StepKind, Variation, WriteStep};
use crate::scenario::{Scenario, to_yaml};
use crate::trace::Retention;
use crate::upstream::recognise;

/// A scenario, made ready to be varied.
struct Base {
    /// With the search's seed and bugs, and no steps.
    setting: Plan,
    /// With a step for each manifest, and a last `settle` for faults to strike at rest.
    steps: Vec<Step>,
    /// Whether only faults that a correct controller must survive are made.
    is_mild: bool,
    /// Up to this step, the state at an `expect` does not depend on how long things took.
    timeless_until: usize,
}

/// Runs until an invariant is violated or the budget is spent, and shrinks what it finds.
pub fn explore(
    scenario: &Scenario,
    search: &Search,
    observer: &dyn Observer,
) -> Result<(SearchStats, Option<Counterexample>), Error> {
    let base = Base::of(scenario, search)?;
    let run = |variation: Variation| {
        let (run, _) = play(&base.plan_of(&variation), &variation, Retention::Recent)?;
        Ok(base.trial(variation, &run))
    };
    let steps = base.steps.iter().map(Step::kind).collect();
    let workload = Workload { seed: base.setting.seed, cluster: &base.setting.cluster, steps, run: &run };
    let as_written = Variation { keeps_all_expects: true, ..Variation::with_seed(workload.seed) };
    let (first, _) = play(&base.plan_of(&as_written), &as_written, Retention::Whole)?;
    let trial = base.trial(as_written, &first);
    let profile = Profile::learn(&workload.steps, &first.cluster().world().record.trace.take_all(), |_| true);
    let (mut stats, shrunk) = find(&workload, trial, &profile, search, observer)?;
    stats.expects_checked_once = base.first_run_expects();
    Ok((stats, shrunk.map(|variation| base.counterexample(&variation, &scenario.name)).transpose()?))
}

fn play(plan: &Plan, variation: &Variation, retention: Retention) -> Result<(Run, Refusals), Error> {
    let mut refusals = if variation.keeps_all_expects { Refusals::Judged } else { Refusals::Noted(Vec::new()) };
    let run = Driver::new(plan, &Settings { retention, ..Settings::default() }).play(&plan.steps, &mut refusals)?;
    Ok((run, refusals))
}

impl Base {
    fn of(scenario: &Scenario, search: &Search) -> Result<Base, Error> {
        let mut setting = scenario.plan_with(search.seed, bugs_named(&search.bugs)?);
        let mut steps: Vec<_> = setting.steps.drain(..).flat_map(one_write_each).collect();
        if steps.iter().map(Step::kind).rfind(|kind| *kind != StepKind::Expect) != Some(StepKind::Settle) {
            steps.push(StepAction::Settle.into());
        }
        steps.push(StepAction::Settle.into());
        let timeless_until = steps.iter().position(makes_time_matter).unwrap_or(steps.len());
        Ok(Base { setting, steps, is_mild: search.faults.are_mild(), timeless_until })
    }

    fn trial(&self, variation: Variation, run: &Run) -> Trial {
        // To ask for harsh faults and no bug is to ask for just what Kubernetes does wrong.
        let wants_upstream = !self.is_mild && self.setting.bugs == Bugs::default();
        let skips_upstream = !wants_upstream && !variation.keeps_all_expects;
        Trial::of(variation, run, skips_upstream)
    }

    /// How many `expect` steps no run but the first checks.
    fn first_run_expects(&self) -> usize {
        let count = |steps: &[Step]| steps.iter().filter(|step| step.kind() == StepKind::Expect).count();
        count(&self.steps) - count(&self.plan_of(&Variation::default()).steps)
    }

    fn plan_of(&self, variation: &Variation) -> Plan {
        let mut steps = Vec::with_capacity(self.steps.len() + variation.faults.len());
        let mut is_at_rest = false;
        for (index, step) in self.steps.iter().enumerate() {
            steps.extend(variation.faults_before(index).map(|fault| StepAction::Fault(fault.clone()).into()));
            // An `expect` that was written for one timing proves nothing under another.
            let is_timeless =
                self.is_mild && index < self.timeless_until && variation.hurried.range(..index).next().is_none();
            match (step.kind(), variation.hurried.get(&index)) {
                _ if variation.dropped.contains(&index) => {}
                (StepKind::Expect, _) if !(variation.keeps_all_expects || is_timeless && is_at_rest) => {}
                (_, Some(time)) if time.is_zero() => {}
                (_, Some(time)) => steps.push(StepAction::Advance(*time).into()),
                (_, None) => steps.push(step.clone()),
            }
            is_at_rest = step.kind() == StepKind::Settle || is_at_rest && step.kind() == StepKind::Expect;
        }
        let mut plan = Plan { steps, ..self.setting.clone() };
        variation.set_up(&mut plan);
        plan
    }

    fn counterexample(&self, variation: &Variation, name: &str) -> Result<Counterexample, Error> {
        let mut plan = self.plan_of(variation);
        let (run, refusals) = play(&plan, variation, Retention::Recent)?;
        let invariant = &run.violation.as_ref().ok_or_else(|| Error::new("a run did not repeat"))?.invariant;
        plan.steps.truncate(run.driver.steps_begun());
        if let Refusals::Noted(noted) = refusals {
            expect_refusals(&mut plan.steps, &noted);
        }
        // The `settle` that was added for faults at rest is of no use if none came before it.
        while let [.., Step { action: StepAction::Settle, .. }, Step { action: StepAction::Settle, .. }] =
            &plan.steps[..]
        {
            plan.steps.pop();
        }
        let is_fault =
            |step: &&Step| matches!(step.action, StepAction::Fault(FaultStep { change: FaultChange::Inject(..), .. }));
        let name = format!("{}-counterexample", name.trim_end_matches("-counterexample"));
        Ok(Counterexample {
            invariant: invariant.to_string(),
            faults: plan.steps.iter().filter(is_fault).count(),
            upstream: recognise(&run).map(|race| race.scenario),
            text: to_yaml(&plan, &name, &format!("Found by towtank explore. It violates {invariant}."))?,
        })
    }
}

/// Makes the steps say how they were answered, so that they run the same way when every answer is judged.
fn expect_refusals(steps: &mut Vec<Step>, noted: &[(usize, Option<u16>)]) {
    for (index, code) in noted {
        if let StepAction::Write { refused, .. } = &mut steps[*index].action {
            *refused = *code;
        }
    }
    if let Some((first, _)) = noted.first() {
        steps.extract_if(*first.., |step| step.kind() == StepKind::Expect).for_each(drop);
    }
}

/// So that each write can be refused by itself.
fn one_write_each(step: Step) -> Vec<Step> {
    let StepAction::Write { write: WriteStep::Apply(manifests), refused } = step.action else { return vec![step] };
    let action = |manifest| StepAction::Write { write: WriteStep::Apply(vec![manifest]), refused };
    manifests.into_iter().map(|manifest| Step { action: action(manifest), place: step.place.clone() }).collect()
}

fn is_timed(object: &Json) -> bool {
    let deadlines =
        ["spec.activeDeadlineSeconds", "spec.template.spec.activeDeadlineSeconds", "spec.ttlSecondsAfterFinished"];
    [Kind::CRON_JOB.name, Kind::HORIZONTAL_POD_AUTOSCALER.name].contains(&object["kind"].str())
        || deadlines.iter().any(|path| object.at(path).is_set())
}

fn makes_time_matter(step: &Step) -> bool {
    match &step.action {
        StepAction::Write { write: WriteStep::Apply(manifests), .. } => manifests.iter().any(|it| is_timed(&it.object)),
        StepAction::Write { write, .. } => matches!(write, WriteStep::Drain(_) | WriteStep::Load { .. }),
        StepAction::Settle | StepAction::Expect(_) => false,
        StepAction::Advance(_) | StepAction::Fault(_) => true,
    }
}
