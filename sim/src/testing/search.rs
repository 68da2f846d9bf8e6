//! Exploring a test in Rust. Its calm run gives an outline of steps, which the search treats as a scenario's.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::calm::Calm;
use super::faults::{code_of, duration_code};
use super::ledger::{SAME_CREATES_AND_DELETES, SAME_END_STATE};
use super::likeness::end_state;
use super::replay::confirmed;
use super::stage::TEST;
use super::verdict::{Body, Performed, boxed, report};
use super::{Cluster, Outcome, Test};
use crate::containment::{Voice, contain};
use crate::explore::{Base, FaultKinds, Observer, Plan, Profile, Search, Tally, Trial, Verdict, find};
use crate::input::Error;
use crate::report::{Report, Run};
use crate::scenario::format::{File, Step};
use crate::text::{counted, listing};

/// So many runs without faults show what varies anyway. Each begins later, so that times in any form do.
const CALM_RUNS: u32 = 5;
const LATER: Duration = Duration::from_secs(61 * 60 + 1);

struct Exploration<'a> {
    test: &'a Test,
    file: File,
    body: &'a Body,
    calm: Option<Arc<Calm>>,
}

struct Unobserved;

impl Observer for Unobserved {
    fn wants_more(&self) -> bool {
        true
    }

    fn was_interrupted(&self) -> bool {
        false
    }

    fn progress(&self, _: &Tally) {}
}

impl Test {
    /// Runs the body [many times](Test::runs) on all cores, with faults aimed at the operators, and shrinks the first failure.
    ///
    /// It needs no assertions. Beside every check of [`run`](Test::run), a run fails if it ends in another state than one
    /// without faults does, or creates or deletes more. Some runs cut `settle` short, and then a failed assertion proves
    /// nothing; nor does one that follows any other wait. The report counts such runs.
    #[track_caller]
    pub fn explore<O: Outcome>(&self, body: impl AsyncFn(Cluster) -> O + Send + Sync + 'static) -> Report {
        let body = boxed(body);
        self.conclude(self.file().and_then(|file| Exploration { test: self, file, body: &body, calm: None }.run()))
    }

    fn search(&self) -> Result<Search, Error> {
        let harsher =
            if self.disturbs_built_in { Vec::new() } else { vec!["lost-reply".into(), "stale-server".into()] };
        if self.runs == 0 || self.operators.is_empty() && !self.disturbs_built_in {
            return Err(Error::new("there is nothing to explore")
                .help("it takes `runs`, and an `operator` or `disturb_built_in`"));
        }
        Ok(Search {
            seed: None,
            bugs: Vec::new(),
            runs: self.runs,
            jobs: std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            shard: (0, NonZero::<u64>::MIN),
            faults: FaultKinds::named(self.faults.as_ref().unwrap_or(&harsher))?,
            is_aimed: true,
        })
    }
}

impl Exploration<'_> {
    fn run(mut self) -> Result<Report, Error> {
        let search = self.test.search()?;
        let seed = self.file.seed;
        let mut calm_runs = Vec::new();
        for number in 0..CALM_RUNS {
            let mut plan = Plan::with_seed(seed.wrapping_add(number.into()));
            plan.delay = LATER * number;
            let ended = self.perform(&plan, Voice::Quiet, false, |Performed { played, ledger, .. }| {
                let state = end_state(&played.cluster.world().server, &ledger);
                if played.violation.is_some() { Err(Box::new(Run::of(played))) } else { Ok((ledger, state)) }
            })?;
            match ended {
                Ok(calm) => calm_runs.push(calm),
                Err(run) => {
                    return Ok(report(seed, self.show(&plan, *run)?, vec!["It fails with no fault at all.".into()]));
                }
            }
        }
        let checks_counts = self.test.checks(SAME_CREATES_AND_DELETES);
        self.calm = Some(Arc::new(Calm::of(calm_runs, self.test.ignored_fields.clone(), checks_counts)));
        self.search(&search)
    }

    fn search(&self, search: &Search) -> Result<Report, Error> {
        let plan = Plan::with_seed(self.file.seed);
        let (outline, profile, calm, passed) =
            self.perform(&plan, Voice::Quiet, true, |Performed { played, stage, .. }| {
                let outline = stage.outline.take();
                let trial = Trial::judge(plan.clone(), &played, false);
                let run = Run::of(played);
                let profile = Profile::learn(&outline, &run.trace, |process| {
                    process.is_operator() || self.test.disturbs_built_in
                });
                (outline, profile, trial, run)
            })?;
        if passed.failure.is_some() {
            return Ok(report(
                self.file.seed,
                self.show(&plan, passed)?,
                vec!["It fails with no fault at all.".into()],
            ));
        }
        if profile.is_empty() {
            let why = "there is nothing to explore, as no operator has written anything in a run without faults";
            return Err(
                Error::new(why).help("does the test apply the definitions that it watches, and an object for it?")
            );
        }
        // Should the shrunk failure not repeat, this is all that there is to show.
        let last_failure = Mutex::new(None);
        let play = |plan: Plan| {
            self.perform(&plan, Voice::Quiet, false, |performed| {
                let trial = self.judge(plan.clone(), &performed);
                if matches!(trial.verdict, Verdict::Violated(_)) {
                    *last_failure.lock() = Some(Run::of(performed.played));
                }
                trial
            })
        };
        let mut file = self.file.clone();
        file.steps.clone_from(&outline);
        let base = Base::of_test(file, &play);
        let (tally, shrunk) = find(&base, calm, profile, search, &Unobserved)?;
        let Some(shrunk) = shrunk else { return Ok(report(self.file.seed, passed, self.coverage(&tally))) };
        play(shrunk.clone())?;
        let failed = self.show(&shrunk, last_failure.lock().take().unwrap_or(passed))?;
        Ok(report(self.file.seed, failed, findings(&tally, &shrunk, &outline)))
    }

    fn perform<T: Send>(
        &self,
        plan: &Plan,
        voice: Voice,
        keeps_trace: bool,
        then: impl FnOnce(Performed) -> T + Send,
    ) -> Result<T, Error> {
        contain(plan.seed, voice, || {
            let mut performed =
                self.test.perform(&self.file, self.body, plan.clone(), self.calm.as_ref(), keeps_trace)?;
            let Performed { played, stage, ledger } = &mut performed;
            if let Some(calm) =
                self.calm.as_ref().filter(|_| played.violation.is_none() && self.test.checks(SAME_END_STATE))
            {
                let verdict =
                    calm.check_end(&end_state(&played.cluster.world().server, ledger), stage.was_hurried.get());
                played.violation = verdict.err().map(|mut violation| {
                    ledger.widen(&mut violation);
                    *violation
                });
            }
            Ok(then(performed))
        })
    }

    fn judge(&self, plan: Plan, Performed { played, stage, ledger }: &Performed) -> Trial {
        let is_hurried = stage.was_hurried.get();
        let has_faults = !plan.faults.is_empty();
        let went_astray =
            |is_over| is_hurried && self.calm.as_ref().is_some_and(|calm| !calm.agrees_with(ledger, is_over));
        let proves_nothing = match played.violation.as_ref().map(|it| it.invariant.as_str()) {
            Some(TEST) => is_hurried || has_faults && stage.was_early.get(),
            Some(SAME_END_STATE) => went_astray(true),
            Some(SAME_CREATES_AND_DELETES) => went_astray(false),
            _ => false,
        };
        let mut trial = Trial::judge(plan, played, true);
        if proves_nothing {
            trial.verdict = Verdict::Inconclusive;
        }
        trial
    }

    /// Confirms a failure, and then lets it print its logs.
    fn show(&self, plan: &Plan, failed: Run) -> Result<Run, Error> {
        let replay = |voice| self.perform(plan, voice, true, |performed| Run::of(performed.played));
        let run = confirmed(failed, replay)?;
        replay(Voice::Loud)?;
        Ok(run)
    }

    fn coverage(&self, tally: &Tally) -> Vec<String> {
        let mut lines = vec![
            format!(
                "No failure in {}, with {}",
                counted(tally.runs, "run"),
                counted(tally.write_orders, "distinct write order")
            ),
            format!("  faults: {}", tally.listed_faults()),
        ];
        if tally.inconclusive > 0 {
            lines.push(format!(
                "  {} proved nothing, as the test came too early for its next step",
                counted(tally.inconclusive, "run")
            ));
        }
        lines.extend(
            tally
                .upstream
                .iter()
                .map(|(scenario, runs)| format!("  {} ended as towtank's {scenario} does", counted(*runs, "run"))),
        );
        let unsteady: Vec<_> =
            self.calm.iter().flat_map(|calm| &calm.unsteady).map(|(kind, path)| format!("{path} of {kind}")).collect();
        lines.extend(
            (!unsteady.is_empty())
                .then(|| format!("  not compared, as it varies without faults: {}", listing(unsteady))),
        );
        lines
    }
}

fn findings(tally: &Tally, plan: &Plan, outline: &[Step]) -> Vec<String> {
    let faults =
        plan.faults.iter().map(|(index, fault)| (*index, format!("{}: {}", position(outline, *index), code_of(fault))));
    let hurried = plan.hurried.iter().map(|(index, time)| {
        let place = outline[*index].place.as_ref().map(ToString::to_string).unwrap_or_default();
        (*index, format!("instead of the settle at {place}: cluster.advance({}).await;", duration_code(*time)))
    });
    let mut changes: Vec<_> = faults.chain(hurried).collect();
    changes.sort_by_key(|(index, _)| *index);
    let head =
        format!("Found in {}, and shrunk to {}", counted(tally.runs, "run"), counted(plan.faults.len(), "fault"));
    [head].into_iter().chain(changes.into_iter().map(|(_, line)| format!("  {line}"))).collect()
}

/// Where a step is in the test's code. That is not known of a request by its client.
fn position(outline: &[Step], index: usize) -> String {
    let writes = outline[..=index].iter().filter(|step| step.is_write() && step.place.is_none()).count();
    match &outline[index].place {
        Some(place) => format!("before {place}"),
        None if index == 0 => "at the start".into(),
        None if outline[index].is_settle() && index + 1 == outline.len() => "at the end, after a settle".into(),
        None if outline[index].is_settle() => "at the end".into(),
        None => format!("before write number {writes} of the test's client"),
    }
}
