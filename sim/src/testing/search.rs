//! Exploring a test in Rust. A run without faults gives an outline of its steps, which the search treats as a scenario's.

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use towtank_apiserver::Table;

use super::fault_code::{code_of, duration_code};
use super::replay::confirmed;
use super::running::{BodyFn, TestRun, boxed, report, test_name};
use super::{Cluster, Outcome, Test};
use crate::cluster::{Instigator, Settings, Stop};
use crate::comparison::{BASELINE_RUNS, Baseline, LATER, Reference, SAME_CREATES_AND_DELETES, SAME_END_STATE};
use crate::containment::{Printing, contain};
use crate::driver::TEST;
use crate::error::{Error, Place};
use crate::explore::{Effort, FaultKinds, Finding, Observer, Profile, Search, SearchStats, Trial, Workload, find};
use crate::plan::{Doubt, Plan, ProcessId, Signature, StepKind, Variation};
use crate::report::{Report, RunReport};
use crate::text::{counted, inert};

const NO_FAULT: &str = "It fails with no fault at all.";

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
    /// nothing; nor does one that follows a fault and any other wait. Such a run is inconclusive, which is said on
    /// standard error. The test fails if most of the runs with no `settle` cut short are.
    #[track_caller]
    pub fn explore<O: Outcome>(&self, body: impl AsyncFn(Cluster) -> O + Send + Sync + 'static) -> Report {
        let body = boxed(body);
        self.conclude(|test| Exploration { test, plan: test.plan()?, body, baseline: None }.run())
    }

    fn search(&self) -> Result<Search, Error> {
        let harsher = if self.disturbs_built_in { Vec::new() } else { FaultKinds::for_operators() };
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
            keeps_going: self.keeps_going,
            shrinks: true,
            has_digest: false,
            adds_endings: false,
            folder: PathBuf::new(),
        })
    }
}

impl Exploration<'_> {
    fn run(mut self) -> Result<Report, Error> {
        let search = self.test.search()?;
        let mut known = Vec::new();
        let mut shown = Vec::new();
        let mut runs = Vec::new();
        while runs.len() < BASELINE_RUNS as usize {
            let number = runs.len() as u32;
            let seed = self.plan.seed.wrapping_add(number.into());
            let variation = Variation { delay: LATER * number, known: known.clone(), ..Variation::with_seed(seed) };
            let ended = self.run_with(&variation, Printing::Off, false, |TestRun { run, write_log, .. }| {
                let state = run.driver.look(|server| Reference::of(server, &write_log));
                if run.failure.is_some() || !run.is_complete {
                    Err(Box::new(RunReport::of(run)))
                } else {
                    Ok((write_log, state))
                }
            })?;
            match ended.map_err(|failed| (failed.failure.as_ref().map(|it| it.glimpse.signature.clone()), failed)) {
                Ok(passed) => runs.push(passed),
                // There is no end state to compare with, and so nothing to go on to.
                Err((None, _)) if shown.is_empty() => {
                    return Err(Error::new(
                        "there is nothing to explore, as a run without faults ends at a failure that is ignored",
                    ));
                }
                Err((None, _)) => return Ok(report(self.plan.seed, shown, vec![NO_FAULT.into()])),
                Err((Some(signature), failed)) => {
                    known.push(signature);
                    shown.push(self.show(&variation, *failed)?);
                    if !search.keeps_going {
                        return Ok(report(self.plan.seed, shown, vec![NO_FAULT.into()]));
                    }
                }
            }
        }
        let checks_counts = self.test.checks(SAME_CREATES_AND_DELETES);
        self.baseline = Some(Arc::new(Baseline::of(runs, self.test.ignored_fields.clone(), checks_counts)));
        self.search(&search, known, shown)
    }

    /// `shown` are the reports of the `known` failures, which need no fault.
    fn search(&self, search: &Search, known: Vec<Signature>, mut shown: Vec<RunReport>) -> Result<Report, Error> {
        let as_written = Variation { known, ..Variation::with_seed(self.plan.seed) };
        let (outline, passed) =
            self.run_with(&as_written, Printing::Off, true, |it| (it.body.outline(), RunReport::of(it.run)))?;
        let steps: Vec<_> = outline.iter().map(|(kind, _)| *kind).collect();
        // Should a shrunk failure not repeat, its last showing is all that there is to tell.
        let last_failures = Mutex::new(Table::default());
        let judge = |variation: Variation, ended: TestRun| {
            let trial = self.judge(variation, &ended);
            if let Some(signature) = trial.as_ref().and_then(|trial| trial.failure.clone()) {
                last_failures.lock().insert(signature, RunReport::of(ended.run));
            }
            trial
        };
        let run = |variation: Variation, _: &Stop| {
            self.run_with(&variation, Printing::Off, false, |it| judge(variation.clone(), it))
        };
        let survey = |variation: Variation, _: &Stop| {
            let is_target = |process: ProcessId| process.is_operator() || self.test.disturbs_built_in;
            let (profile, trial) = self.run_with(&variation, Printing::Off, true, |ended| {
                let profile = Profile::learn(&steps, ended.run.cluster().world().trace(), is_target);
                (profile, judge(variation.clone(), ended))
            })?;
            if profile.is_empty() && variation.known.is_empty() {
                let why = "there is nothing to explore, as no operator has written anything in a run without faults";
                return Err(
                    Error::new(why).help("does the test apply the definitions that it watches, and an object for it?")
                );
            }
            Ok(trial.map(|trial| (trial, profile)))
        };
        let Plan { seed, cluster, .. } = &self.plan;
        let workload = Workload {
            seed: *seed,
            cluster,
            steps: steps.clone(),
            ends: vec![steps.len()],
            effort: Effort::OF_TESTS,
            run: &run,
            survey: &survey,
        };
        let (stats, findings) = find(&workload, search, as_written.known, &Observer::default())?;
        let mut lines = Vec::from_iter((!shown.is_empty()).then(|| NO_FAULT.to_owned()));
        for finding in &findings {
            run(finding.variation.clone(), &Observer::default().is_over)?;
            let failed = last_failures.lock().swap_remove(&finding.signature);
            shown.extend(failed.map(|failed| self.show(&finding.variation, failed)).transpose()?);
            lines.extend(how_to_repeat(&stats, finding, &outline));
        }
        Ok(self.conclusion(&stats, shown, passed, lines))
    }

    fn conclusion(
        &self,
        stats: &SearchStats,
        mut shown: Vec<RunReport>,
        passed: RunReport,
        mut lines: Vec<String>,
    ) -> Report {
        let is_inconclusive = shown.is_empty() && stats.proves_nothing();
        if shown.is_empty() {
            let orders = counted(stats.write_orders, "distinct write order");
            let verdict = format!("No failure in {}, with {orders}", counted(stats.runs, "run"));
            lines.push(if is_inconclusive { stats.shortfall() } else { verdict });
            shown.push(passed);
        }
        let unsteady = Baseline::unsteady_fields(&self.baseline);
        lines.extend(stats.lines().iter().chain(&unsteady).map(|line| format!("  {line}")));
        let mut report = report(self.plan.seed, shown, lines);
        report.of_test.iter_mut().for_each(|test| test.is_inconclusive = is_inconclusive);
        if report.passed() && stats.inconclusive > 0 {
            // The harness hides what a passing test prints, but not what it writes to the stream itself.
            let lines: Vec<_> = stats.inconclusive_lines().iter().map(|line| inert(line)).collect();
            _ = writeln!(std::io::stderr(), "{}: {}", test_name().unwrap_or_else(|| TEST.into()), lines.join("\n"));
        }
        report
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
            let settings = Settings::for_report(keeps_trace);
            let mut ended =
                self.test.run_body(&self.plan, &self.body, variation.clone(), self.baseline.as_ref(), &settings)?;
            if ended.run.is_complete && self.test.checks(SAME_END_STATE) {
                let TestRun { run, body, write_log } = &mut ended;
                self.baseline.iter().for_each(|baseline| baseline.compare_end(run, write_log, body.was_hurried()));
            }
            Ok(keep(ended))
        })
    }

    fn judge(&self, variation: Variation, TestRun { run, body, write_log }: &TestRun) -> Option<Trial> {
        let is_hurried = body.was_hurried();
        let went_astray = || self.baseline.as_ref().is_some_and(|it| it.is_incomparable(run, write_log));
        let has_met_fault = run.cluster().world().record.injections.iter().any(|it| it.by == Instigator::Search);
        let doubt = match run.failure.as_ref().map(|it| it.violation.invariant.as_str()) {
            Some(TEST) if is_hurried => Some(Doubt::Shortened),
            Some(TEST) if has_met_fault && body.was_early() => Some(Doubt::Timing),
            _ if is_hurried && went_astray() => Some(Doubt::Shortened),
            _ => None,
        };
        let mut trial = Trial::of(variation, run)?;
        doubt.into_iter().for_each(|doubt| trial.doubt(doubt));
        Some(trial)
    }

    /// Confirms a failure, and then lets it print its logs.
    fn show(&self, variation: &Variation, failed: RunReport) -> Result<RunReport, Error> {
        let replay = |printing| self.run_with(variation, printing, true, |ended| RunReport::of(ended.run));
        let run = confirmed(failed, replay)?;
        replay(Printing::On)?;
        Ok(run)
    }
}

fn how_to_repeat(
    stats: &SearchStats,
    Finding { signature, variation, run }: &Finding,
    outline: &Outline,
) -> Vec<String> {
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
    let which = if stats.runs > *run || !variation.known.is_empty() { format!(": {signature}") } else { String::new() };
    let head =
        format!("Found in {}, and shrunk to {}{which}", counted(*run, "run"), counted(variation.faults.len(), "fault"));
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
