//! Exploring a scenario: how a variation changes its plan, and how a failure becomes a file.

use towtank_controllers::Bugs;

use super::course::Course;
use super::outcome::Excused;
use super::{Counterexample, Explored, Finding, Observer, Profile, Search, SearchStats, Trial, Workload, find};
use crate::catalog::bugs_named;
use crate::cluster::{Settings, Stop};
use crate::driver::{Excuse, Failure, Run, WrongAnswer, play};
use crate::error::Error;
use crate::invariants::{Author, EXPECT};
use crate::plan::{
    Doubt, FaultChange, FaultStep, Ignore, KindName, Plan, Selection, Signature, Step, StepAction, StepKind, Variation,
    WriteStep,
};
use crate::report::TRIAL_SEEDS;
use crate::scenario::{SUFFIX, Scenario, to_yaml};
use crate::trace::{DigestOf, Retention};

/// A scenario, made ready to be varied.
struct Base {
    name: String,
    /// With the search's seed and bugs, and no steps.
    setting: Plan,
    /// With a step for each manifest, and a last `settle` for faults to strike at rest.
    steps: Vec<Step>,
    /// Whether what Kubernetes itself does wrong is just what is looked for.
    wants_upstream: bool,
}

/// Runs until a check fails or the budget is spent, and shrinks what it finds.
pub fn explore(scenario: &Scenario, search: &Search, observer: &Observer) -> Result<Explored, Error> {
    let base = Base::of(scenario, search)?;
    let steps: Vec<_> = base.steps.iter().map(Step::kind).collect();
    let play = |variation: &Variation, retention, stop: &Stop| {
        let digest = search.has_digest.then_some(DigestOf::Writes);
        play(
            &base.plan_of(variation),
            &Settings { retention, digest, stop: Some(stop.clone()), ..Settings::default() },
            |_| (),
        )
    };
    let run = |variation, stop: &Stop| play(&variation, Retention::Recent, stop).map(|run| Trial::of(variation, &run));
    let survey = |variation, stop: &Stop| {
        let run = play(&variation, Retention::Causes, stop)?;
        let profile = Profile::learn(&steps, run.cluster().world().trace(), |_| true);
        Ok(Trial::of(variation, &run).map(|trial| (trial, profile)))
    };
    let Plan { seed, cluster, .. } = &base.setting;
    let workload =
        Workload { seed: *seed, cluster, steps: steps.clone(), trial_seeds: TRIAL_SEEDS, run: &run, survey: &survey };
    let (stats, findings) = find(&workload, search, Vec::new(), observer)?;
    let counterexamples =
        findings.iter().map(|finding| base.counterexample(finding, &stats)).collect::<Result<_, _>>()?;
    Ok(Explored { stats, counterexamples })
}

impl Excused {
    /// A scenario file whose trace has the entries that this points at. It fails at the race.
    pub fn scenario(&self, explored: &Scenario, search: &Search) -> Result<String, Error> {
        let base = Base::of(explored, search)?;
        let mut plan = base.plan_of(&self.variation);
        // To take steps out would renumber the entries.
        plan.ignore.push(Ignore::everywhere(EXPECT));
        plan.ignore.extend(self.variation.known.iter().map(accepting));
        to_yaml(&plan, &base.name, &self.signature)
    }
}

impl Base {
    fn of(scenario: &Scenario, search: &Search) -> Result<Base, Error> {
        let mut setting = scenario.plan_with(search.seed, bugs_named(&search.bugs)?);
        let mut steps: Vec<_> = setting.steps.drain(..).flat_map(one_write_each).collect();
        if steps.iter().map(Step::kind).rfind(|kind| *kind != StepKind::Expect) != Some(StepKind::Settle) {
            steps.push(StepAction::Settle.into());
        }
        steps.push(StepAction::Settle.into());
        // To ask for harsh faults and no bug is to ask for just that.
        let wants_upstream = !search.faults.are_mild() && setting.bugs == Bugs::default();
        Ok(Base { name: format!("{}{SUFFIX}", scenario.name.trim_end_matches(SUFFIX)), setting, steps, wants_upstream })
    }

    fn plan_of(&self, variation: &Variation) -> Plan {
        let mut steps = Vec::with_capacity(self.steps.len() + variation.faults.len());
        let mut course = Course::default();
        course.is_disturbed = variation.has_standby;
        for (index, step) in self.steps.iter().enumerate() {
            for fault in variation.faults_before(index) {
                course.note_fault(fault);
                steps.push(StepAction::Fault(fault.clone()).into());
            }
            let hurried = variation.hurried.get(&index);
            match hurried {
                _ if variation.dropped.contains(&index) => course.is_disturbed = true,
                Some(time) if time.is_zero() => {}
                Some(time) => steps.push(StepAction::Advance(*time).into()),
                None => steps.push(Step { doubt: course.doubt_about(step), ..step.clone() }),
            }
            course.note_step(step, hurried.is_some());
        }
        let mut plan = Plan { steps, ..self.setting.clone() };
        variation.set_up(&mut plan);
        plan.leniency.races &= !self.wants_upstream;
        plan
    }

    fn counterexample(
        &self,
        Finding { signature, variation, .. }: &Finding,
        stats: &SearchStats,
    ) -> Result<Counterexample, Error> {
        let mut plan = self.plan_of(variation);
        let run = play(&plan, &Settings::default(), |_| ())?;
        let failure = run.failure.as_ref().ok_or_else(|| Error::new("a run did not repeat"))?;
        write_down_excuses(&mut plan, &run);
        // The `settle` that was added for faults at rest is of no use if none came before it.
        while let [.., Step { action: StepAction::Settle, .. }, Step { action: StepAction::Settle, .. }] =
            &plan.steps[..]
        {
            plan.steps.pop();
        }
        let is_fault =
            |step: &&Step| matches!(step.action, StepAction::Fault(FaultStep { change: FaultChange::Inject(..), .. }));
        Ok(Counterexample {
            invariant: signature.check.to_string(),
            title: signature.to_string(),
            faults: plan.steps.iter().filter(is_fault).count(),
            runs: stats.failures.get(signature).copied().unwrap_or(1),
            upstream: failure.race.as_ref().map(|it| (it.race.name, it.race.scenario)),
            text: to_yaml(&plan, &self.name, signature)?,
        })
    }
}

/// Changes a plan so that `run`, which sets nothing aside, comes to the same failure.
fn write_down_excuses(plan: &mut Plan, run: &Run) {
    plan.steps.truncate(run.driver.steps_begun());
    let last = plan.steps.len().saturating_sub(1);
    let mut is_astray = false;
    for (_, Failure { violation, signature, step, .. }) in
        run.driver.set_aside().iter().filter(|it| it.0 != Excuse::Accepted)
    {
        match (violation.finding_as::<WrongAnswer>(), plan.steps.get_mut(*step)) {
            (Some(answer), Some(Step { action: StepAction::Write { refused, .. }, .. })) => {
                *refused = answer.refusal.iter().map(|status| status.code).collect();
                is_astray = true;
            }
            (_, Some(step)) if violation.invariant == EXPECT => step.doubt = Some(Doubt::Timing),
            _ if violation.author == Author::Promise && plan.bugs != Bugs::default() => {}
            _ => plan.ignore.push(accepting(signature)),
        }
    }
    // An `expect` that proves nothing on this timing could fail on another, in place of what this is to show.
    let mut indexes = 0..;
    plan.steps.retain(|step| {
        indexes.next() == Some(last) && run.failure.as_ref().is_some_and(|it| it.violation.invariant == EXPECT)
            || step.kind() != StepKind::Expect
            || matches!(step.doubt, None | Some(Doubt::Clock)) && !is_astray
    });
}

/// The item of `ignore` that accepts a failure.
fn accepting(Signature { check, object, .. }: &Signature) -> Ignore {
    let objects = object.as_ref().map(|(kind, key)| Selection {
        name: Some(key.name.clone()),
        ..Selection::of(&KindName::Known(*kind).to_string(), Some(&key.namespace))
    });
    Ignore { check: check.clone(), objects }
}

/// So that each write can be refused by itself.
fn one_write_each(step: Step) -> Vec<Step> {
    let StepAction::Write { write: WriteStep::Apply(manifests), refused } = step.action else { return vec![step] };
    let action = |manifest| StepAction::Write { write: WriteStep::Apply(vec![manifest]), refused: refused.clone() };
    manifests
        .into_iter()
        .map(|manifest| Step { action: action(manifest), place: step.place.clone(), doubt: None })
        .collect()
}
