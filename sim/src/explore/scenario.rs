//! Exploring a scenario: how a variation changes its plan, and how a failure becomes a file.

use std::path::Path;

use parking_lot::Mutex;
use towtank_apiserver::{Set, Table};
use towtank_controllers::Bugs;

use super::course::Course;
use super::endings::endings_of;
use super::outcome::Excused;
use super::{
    Counterexample, Effort, Explored, Finding, Learned, Observer, Profile, Search, SearchStats, Trial, Workload, find,
};
use crate::catalog::bugs_named;
use crate::cluster::{Settings, Stop};
use crate::control_plane::NOTE;
use crate::driver::{Excuse, Failure, Run, WrongAnswer};
use crate::error::Error;
use crate::guests::Pace;
use crate::invariants::{Author, EXPECT};
use crate::plan::{
    Doubt, FaultChange, FaultStep, Ignore, Plan, ProcessId, Selection, Signature, Step, StepAction, StepKind,
    Variation, WriteStep,
};
use crate::report::RunReport;
use crate::scenario::{Loader, SUFFIX, Scenario, to_yaml};
use crate::trace::{DigestOf, Retention};

/// A scenario, made ready to be varied.
struct Base<'a> {
    scenario: &'a Scenario,
    search: &'a Search,
    name: String,
    /// With the search's seed and bugs, and no steps.
    setting: Plan,
    /// With a step for each manifest, a last `settle` for faults to strike at rest, and then the endings.
    steps: Vec<Step>,
    /// The name of each ending, and how many steps there are before it.
    endings: Vec<(&'static str, usize)>,
    /// Whether what Kubernetes itself does wrong is just what is looked for.
    wants_upstream: bool,
    notes: Mutex<Set<String>>,
    /// On the wall clock, the last run that has had each failure.
    sightings: Mutex<Table<Signature, RunReport>>,
}

/// Runs until a check fails or the budget is spent, and shrinks what it finds if the search is to.
pub fn explore(scenario: &Scenario, search: &Search, observer: &Observer) -> Result<Explored, Error> {
    let mut base = Base::of(scenario, search)?;
    base.drop_refused_endings(&observer.is_over)?;
    let steps: Vec<_> = base.steps.iter().map(Step::kind).collect();
    let run =
        |variation, stop: &Stop| base.play(&variation, Retention::Recent, stop).map(|run| base.trial(variation, run));
    let survey = |variation, stop: &Stop| {
        let run = base.play(&variation, Retention::Causes, stop)?;
        let profile = base.profile(&steps, &run)?;
        Ok(base.trial(variation, run).map(|trial| (trial, profile)))
    };
    let effort = match scenario.pace() {
        None => Effort::BUILT_IN,
        Some(Pace::Lockstep) => Effort::LOCKSTEP,
        Some(Pace::WallClock) => Effort::WALL_CLOCK,
    };
    let Plan { seed, cluster, .. } = &base.setting;
    let ends = (0..=base.endings.len()).map(|endings| base.end(endings)).collect();
    let workload = Workload { seed: *seed, cluster, steps: steps.clone(), ends, effort, run: &run, survey: &survey };
    let mut learned = Learned::default();
    let findings = find(&workload, search, Vec::new(), observer, &mut learned)?;
    let mut stats = learned.stats;
    let counterexamples =
        findings.iter().map(|finding| base.counterexample(finding, &stats)).collect::<Result<_, _>>()?;
    stats.operators = scenario.pace();
    stats.notes = base.notes();
    Ok(Explored { stats, counterexamples })
}

impl Excused {
    /// A scenario file for this folder, whose trace has the entries that this points at. It fails at the race.
    pub fn scenario(&self, explored: &Scenario, search: &Search, folder: &Path) -> Result<String, Error> {
        let base = Base::of(explored, search)?;
        let mut plan = base.plan_of(&self.variation);
        // To take steps out would renumber the entries.
        plan.ignore.push(Ignore::everywhere(EXPECT));
        plan.ignore.extend(self.variation.known.iter().map(accepting));
        to_yaml(&plan, &base.name, &self.signature, folder)
    }
}

impl<'a> Base<'a> {
    fn of(scenario: &'a Scenario, search: &'a Search) -> Result<Base<'a>, Error> {
        let mut setting = scenario.plan_with(search.seed, bugs_named(&search.bugs)?);
        setting.operators.always_compares = true;
        let mut steps: Vec<_> = setting.steps.drain(..).flat_map(one_write_each).collect();
        if steps.iter().map(Step::kind).rfind(|kind| *kind != StepKind::Expect) != Some(StepKind::Settle) {
            steps.push(StepAction::Settle.into());
        }
        steps.push(StepAction::Settle.into());
        let has_operators = !setting.operators.each.is_empty();
        let mut endings = Vec::new();
        for ending in if has_operators && search.adds_endings { endings_of(&setting, &steps) } else { Vec::new() } {
            endings.push((ending.name, steps.len()));
            steps.extend(ending.steps);
        }
        Ok(Base {
            scenario,
            search,
            name: format!("{}{SUFFIX}", scenario.name.trim_end_matches(SUFFIX)),
            // To ask for harsh faults and no bug is to ask for just that, unless they are for operators.
            wants_upstream: !search.faults.are_mild() && setting.bugs == Bugs::default() && !has_operators,
            setting,
            steps,
            endings,
            notes: Mutex::default(),
            sightings: Mutex::default(),
        })
    }

    /// How many steps a run with so many endings takes.
    fn end(&self, endings: usize) -> usize {
        self.endings.get(endings).map_or(self.steps.len(), |(_, start)| *start)
    }

    /// The user has not asked for an ending, so it is no failure if a webhook forbids it.
    fn drop_refused_endings(&mut self, stop: &Stop) -> Result<(), Error> {
        if self.endings.is_empty() {
            return Ok(());
        }
        let mut plan =
            self.plan_of(&Variation { endings: self.endings.len(), ..Variation::with_seed(self.setting.seed) });
        plan.operators.always_compares = false;
        let run = self.scenario.play(&plan, &Settings { stop: Some(stop.clone()), ..Settings::default() }, false)?;
        let Some(Failure { violation, step, .. }) = run.failure else { return Ok(()) };
        let refused = self.endings.iter().rposition(|(_, start)| *start <= step);
        if let Some((index, answer)) = refused.zip(violation.finding_as::<WrongAnswer>()) {
            let (name, start) = self.endings[index];
            self.notes.get_mut().insert(format!("runs do not {name}, as {answer}"));
            self.endings.truncate(index);
            self.steps.truncate(start);
        }
        Ok(())
    }

    fn play(&self, variation: &Variation, retention: Retention, stop: &Stop) -> Result<Run, Error> {
        let retention = if self.scenario.pace() == Some(Pace::WallClock) { Retention::Whole } else { retention };
        let digest = self.search.has_digest.then_some(DigestOf::Writes);
        let settings = Settings { retention, digest, stop: Some(stop.clone()), ..Settings::default() };
        self.scenario.play(&self.plan_of(variation), &settings, false)
    }

    fn trial(&self, variation: Variation, run: Run) -> Option<Trial> {
        let trial = Trial::of(variation, &run)?;
        if let Some(signature) = trial.failure.clone().filter(|_| self.scenario.pace() == Some(Pace::WallClock)) {
            self.sightings.lock().insert(signature, RunReport::of(run));
        }
        Some(trial)
    }

    /// With operators, it also notes what they could not reach. It fails if they have done nothing.
    fn profile(&self, steps: &[StepKind], run: &Run) -> Result<Profile, Error> {
        let world = run.cluster().world();
        if self.setting.operators.each.is_empty() {
            return Ok(Profile::learn(steps, world.trace(), |_| true));
        }
        let out_of_reach = world.record.out_of_reach().into_iter();
        self.notes.lock().extend(out_of_reach.chain(world.server().notices().cloned()));
        let mut profile = Profile::learn(steps, world.trace(), ProcessId::is_operator);
        if profile.is_empty() && run.is_complete {
            drop(world);
            return Err(run.cluster().nothing_written("is there an object for it, in a namespace that it watches?"));
        }
        profile.built_in = Some(Profile::learn(steps, world.trace(), |process| !process.is_operator()).into());
        Ok(profile)
    }

    fn notes(&self) -> Vec<String> {
        let Some(supervisor) = &self.scenario.supervisor else { return Vec::new() };
        let pace = match supervisor.pace {
            Pace::Lockstep if self.setting.operators.each.is_empty() => NOTE,
            Pace::Lockstep => "the operators ran in lockstep",
            Pace::WallClock => "the operators ran on the wall clock",
        };
        let endings: Vec<_> = self.endings.iter().map(|(name, _)| *name).collect();
        let endings =
            (!endings.is_empty()).then(|| format!("after the last step, a run may {}", endings.join(", then ")));
        let all = [pace.into()]
            .into_iter()
            .chain(endings)
            .chain(self.notes.lock().clone())
            .chain(supervisor.unsteady_fields());
        Set::from_iter(all).into_iter().collect()
    }

    fn plan_of(&self, variation: &Variation) -> Plan {
        let mut steps = Vec::with_capacity(self.steps.len() + variation.faults.len());
        let mut course = Course::default();
        course.is_disturbed = variation.has_standby;
        for (index, step) in self.steps[..self.end(variation.endings)].iter().enumerate() {
            for fault in variation.faults_before(index) {
                course.note_fault(fault);
                steps.push(StepAction::Fault(fault.clone()).into());
            }
            let hurried = variation.hurried.get(&index);
            match hurried {
                _ if variation.dropped.contains(&index) => course.is_disturbed = true,
                Some(time) if !self.setting.operators.each.is_empty() => steps.push(StepAction::Hurry(*time).into()),
                Some(time) if time.is_zero() => {}
                Some(time) => steps.push(StepAction::Advance(*time).into()),
                // What it takes for granted may not have come about yet.
                None if matches!(step.action, StepAction::Switch { is_enabled: true, .. })
                    && matches!(course.doubt_about(step), Some(Doubt::Shortened | Doubt::FaultInForce)) => {}
                None => steps.push(Step { doubt: course.doubt_about(step), ..step.clone() }),
            }
            course.note_step(step, hurried.is_some());
        }
        let mut plan = Plan { steps, ..self.setting.clone() };
        // They were not written for a cluster whose resources are deleted.
        if variation.endings > 0 {
            let own: Vec<_> = plan.invariants.drain(..).map(|invariant| invariant.name).collect();
            plan.ignore.retain(|ignored| !own.iter().any(|name| ignored.check == *name));
            plan.steps.retain(|step| !matches!(step.action, StepAction::Switch { .. }));
        }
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
        let sighting = self.sightings.lock().swap_remove(signature);
        let mut race = None;
        if sighting.is_none() {
            let run = self.scenario.play(&plan, &Settings::default(), false)?;
            race =
                run.failure.as_ref().ok_or_else(|| Error::new("a run did not repeat"))?.race.as_ref().map(|it| it.race);
            write_down_excuses(&mut plan, &run);
        } else {
            plan.ignore.extend(variation.known.iter().map(accepting));
            plan.steps.retain(|step| step.kind() != StepKind::Expect || signature.check == EXPECT);
        }
        // The `settle` that was added for faults at rest is of no use if none came before it.
        while let [.., Step { action: StepAction::Settle, .. }, Step { action: StepAction::Settle, .. }] =
            &plan.steps[..]
        {
            plan.steps.pop();
        }
        let is_fault =
            |step: &&Step| matches!(step.action, StepAction::Fault(FaultStep { change: FaultChange::Inject(..), .. }));
        let launching = self.scenario.supervisor.as_ref().map(|supervisor| supervisor.launching.clone());
        Ok(Counterexample {
            invariant: signature.check.to_string(),
            title: signature.to_string(),
            faults: plan.steps.iter().filter(is_fault).count(),
            hurries: plan.steps.iter().filter(|step| matches!(step.action, StepAction::Hurry(_))).count(),
            runs: stats.failures.get(signature).copied().unwrap_or(1),
            upstream: race.map(|race| (race.name, race.scenario)),
            text: to_yaml(&plan, &self.name, signature, &self.search.folder)?,
            loader: Loader { enables_exec: launching.is_some(), launching, ..Loader::default() },
            sighting,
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
    Ignore { check: check.clone(), objects: object.as_ref().map(Selection::only) }
}

/// So that each write can be refused by itself.
fn one_write_each(step: Step) -> Vec<Step> {
    // The order of hooks goes by all that is applied with them.
    if step.kind() != StepKind::Write {
        return vec![step];
    }
    let StepAction::Write { write: WriteStep::Apply(manifests), refused } = step.action else { return vec![step] };
    let action = |manifest| StepAction::Write { write: WriteStep::Apply(vec![manifest]), refused: refused.clone() };
    manifests
        .into_iter()
        .map(|manifest| Step { action: action(manifest), place: step.place.clone(), doubt: None })
        .collect()
}
