//! Exploring a test in Rust. A run without faults gives an outline of its steps, which the search treats as a scenario's.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::baseline::Baseline;
use super::end_state::end_state;
use super::fault_code::{code_of, duration_code};
use super::replay::confirmed;
use super::running::{BodyFn, TestRun, boxed, report};
use super::write_log::{SAME_CREATES_AND_DELETES, SAME_END_STATE};
use super::{Cluster, Outcome, Test};
use crate::containment::{Printing, contain};
use crate::driver::TEST;
use crate::error::{Error, Place};
use crate::explore::{FaultKinds, Profile, Search, SearchStats, Trial, TrialResult, Unobserved, Workload, find};
use crate::plan::{Plan, StepKind, Variation};
use crate::report::{Report, RunReport};
use crate::text::{counted, listing};

/// So many runs without faults show what varies anyway. Each begins later, so that times in any form do.
const BASELINE_RUNS: u32 = 5;
const LATER: Duration = Duration::from_secs(61 * 60 + 1);

/// The steps of a test, each with where it was called.
type Outline = [(StepKind, Option<Place>)];

struct Exploration<'a> {
    test: &'a Test,
    plan: Plan,
    body: BodyFn,
    baseline: Option<Arc<Baseline>>,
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
        self.conclude(self.plan().and_then(|plan| Exploration { test: self, plan, body, baseline: None }.run()))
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
        let mut runs = Vec::new();
        for number in 0..BASELINE_RUNS {
            let seed = self.plan.seed.wrapping_add(number.into());
            let variation = Variation { delay: LATER * number, ..Variation::with_seed(seed) };
            let ended = self.run_with(&variation, Printing::Off, false, |TestRun { run, write_log, .. }| {
                let state = run.driver.look(|server| end_state(server, &write_log));
                if run.violation.is_some() { Err(Box::new(RunReport::of(run))) } else { Ok((write_log, state)) }
            })?;
            match ended {
                Ok(passed) => runs.push(passed),
                Err(failed) => return self.failure_without_faults(&variation, *failed),
            }
        }
        let checks_counts = self.test.checks(SAME_CREATES_AND_DELETES);
        self.baseline = Some(Arc::new(Baseline::of(runs, self.test.ignored_fields.clone(), checks_counts)));
        self.search(&search)
    }

    fn failure_without_faults(&self, variation: &Variation, failed: RunReport) -> Result<Report, Error> {
        Ok(report(self.plan.seed, self.show(variation, failed)?, vec!["It fails with no fault at all.".into()]))
    }

    fn search(&self, search: &Search) -> Result<Report, Error> {
        let seed = self.plan.seed;
        let as_written = Variation::with_seed(seed);
        let (outline, first, passed) =
            self.run_with(&as_written, Printing::Off, true, |TestRun { run, body, .. }| {
                (body.outline(), Trial::of(as_written.clone(), &run, false), RunReport::of(run))
            })?;
        if passed.failure.is_some() {
            return self.failure_without_faults(&as_written, passed);
        }
        let steps: Vec<_> = outline.iter().map(|(kind, _)| *kind).collect();
        let profile =
            Profile::learn(&steps, &passed.trace, |process| process.is_operator() || self.test.disturbs_built_in);
        if profile.is_empty() {
            let why = "there is nothing to explore, as no operator has written anything in a run without faults";
            return Err(
                Error::new(why).help("does the test apply the definitions that it watches, and an object for it?")
            );
        }
        // Should the shrunk failure not repeat, this is all that there is to show.
        let last_failure = Mutex::new(None);
        let run = |variation: Variation| {
            self.run_with(&variation, Printing::Off, false, |ended| {
                let trial = self.judge(variation.clone(), &ended);
                if matches!(trial.result, TrialResult::Violated(_)) {
                    *last_failure.lock() = Some(RunReport::of(ended.run));
                }
                trial
            })
        };
        let workload = Workload { seed, cluster: &self.plan.cluster, steps, run: &run };
        let (stats, shrunk) = find(&workload, first, &profile, search, &Unobserved)?;
        let Some(shrunk) = shrunk else { return Ok(report(seed, passed, self.coverage(&stats))) };
        run(shrunk.clone())?;
        let failed = self.show(&shrunk, last_failure.lock().take().unwrap_or(passed))?;
        Ok(report(seed, failed, findings(&stats, &shrunk, &outline)))
    }

    /// A cluster cannot leave its thread, so `keep` takes from the run what is wanted of it.
    fn run_with<T: Send>(
        &self,
        variation: &Variation,
        printing: Printing,
        keeps_trace: bool,
        keep: impl FnOnce(TestRun) -> T + Send,
    ) -> Result<T, Error> {
        contain(variation.seed, printing, || {
            let baseline = self.baseline.as_ref();
            let mut ended = self.test.run_body(&self.plan, &self.body, variation.clone(), baseline, keeps_trace)?;
            let TestRun { run, body, write_log } = &mut ended;
            if let Some(baseline) = baseline.filter(|_| run.violation.is_none() && self.test.checks(SAME_END_STATE)) {
                let state = run.driver.look(|server| end_state(server, write_log));
                run.violation = baseline.check_end(&state, body.was_hurried()).err().map(|violation| *violation);
                run.violation.iter_mut().for_each(|violation| write_log.widen(violation));
            }
            Ok(keep(ended))
        })
    }

    fn judge(&self, variation: Variation, TestRun { run, body, write_log }: &TestRun) -> Trial {
        let is_hurried = body.was_hurried();
        let went_astray =
            |is_over| is_hurried && self.baseline.as_ref().is_some_and(|it| !it.agrees_with(write_log, is_over));
        let proves_nothing = match run.violation.as_ref().map(|it| it.invariant.as_str()) {
            Some(TEST) => is_hurried || !variation.faults.is_empty() && body.was_early(),
            Some(SAME_END_STATE) => went_astray(true),
            Some(SAME_CREATES_AND_DELETES) => went_astray(false),
            _ => false,
        };
        let mut trial = Trial::of(variation, run, true);
        if proves_nothing {
            trial.result = TrialResult::Inconclusive;
        }
        trial
    }

    /// Confirms a failure, and then lets it print its logs.
    fn show(&self, variation: &Variation, failed: RunReport) -> Result<RunReport, Error> {
        let replay = |printing| self.run_with(variation, printing, true, |ended| RunReport::of(ended.run));
        let run = confirmed(failed, replay)?;
        replay(Printing::On)?;
        Ok(run)
    }

    fn coverage(&self, stats: &SearchStats) -> Vec<String> {
        let mut lines = vec![
            format!(
                "No failure in {}, with {}",
                counted(stats.runs, "run"),
                counted(stats.write_orders, "distinct write order")
            ),
            format!("  faults: {}", stats.listed_faults()),
        ];
        if stats.inconclusive > 0 {
            lines.push(format!(
                "  {} proved nothing, as the test came too early for its next step",
                counted(stats.inconclusive, "run")
            ));
        }
        lines.extend(
            stats
                .upstream
                .iter()
                .map(|(scenario, runs)| format!("  {} ended as towtank's {scenario} does", counted(*runs, "run"))),
        );
        let unsteady: Vec<_> =
            self.baseline.iter().flat_map(|it| &it.unsteady).map(|(kind, path)| format!("{path} of {kind}")).collect();
        lines.extend(
            (!unsteady.is_empty())
                .then(|| format!("  not compared, as it varies without faults: {}", listing(unsteady))),
        );
        lines
    }
}

fn findings(stats: &SearchStats, variation: &Variation, outline: &Outline) -> Vec<String> {
    let faults = variation
        .faults
        .iter()
        .map(|(index, fault)| (*index, format!("{}: {}", position(outline, *index), code_of(fault))));
    let hurried = variation.hurried.iter().map(|(index, time)| {
        let place = outline[*index].1.as_ref().map(ToString::to_string).unwrap_or_default();
        (*index, format!("instead of the settle at {place}: cluster.advance({}).await;", duration_code(*time)))
    });
    let mut changes: Vec<_> = faults.chain(hurried).collect();
    changes.sort_by_key(|(index, _)| *index);
    let head =
        format!("Found in {}, and shrunk to {}", counted(stats.runs, "run"), counted(variation.faults.len(), "fault"));
    [head].into_iter().chain(changes.into_iter().map(|(_, line)| format!("  {line}"))).collect()
}

/// Where a step is in the test's code. That is not known of a request by its client.
fn position(outline: &Outline, index: usize) -> String {
    let writes = outline[..=index].iter().filter(|step| matches!(step, (StepKind::Write, None))).count();
    match &outline[index] {
        (_, Some(place)) => format!("before {place}"),
        _ if index == 0 => "at the start".into(),
        (StepKind::Settle, _) if index + 1 == outline.len() => "at the end, after a settle".into(),
        (StepKind::Settle, _) => "at the end".into(),
        _ => format!("before write number {writes} of the test's client"),
    }
}
