//! Scenario files: reading one into a plan, running it, and writing a plan out again.

mod cluster;
mod counterexample;
mod fault_steps;
mod format;
mod from_plan;
mod intake;
mod load;
mod loose_faults;
mod manifests;
mod nodes;
mod normal_form;
mod operators;
mod pods;
mod rollouts;
mod save;
mod saved_case;
mod scheduler;
mod schema;
mod step_names;
mod to_plan;

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use towtank_apiserver::{Json, Set};
use towtank_controllers::Bugs;

pub(crate) use self::counterexample::SUFFIX;
use self::counterexample::{Counterexample, Retrial, has_missed};
pub use self::intake::Intake;
pub use self::load::Loader;
pub(crate) use self::loose_faults::read_faults;
pub(crate) use self::manifests::manifests_at;
pub(crate) use self::save::to_yaml;
pub(crate) use self::saved_case::SavedCase;
pub(crate) use self::scheduler::read_scheduler_config;
pub use self::schema::schema;
use crate::catalog::bugs_named;
use crate::cluster::{Settings, Stop};
use crate::driver::{Run, play};
use crate::error::Error;
use crate::guests::Pace;
use crate::plan::Plan;
use crate::report::{Accepted, Glimpse, Goal, Report, RunReport};
use crate::supervisor::Supervisor;

/// What `towtank new` writes.
pub const STARTER: &str = include_str!("starter.yaml");

const WALL_CLOCK_TRIES: usize = 3;
/// To start an operator costs about as much as so many entries of a trace.
const LENGTH_OF_A_LAUNCH: u64 = 40_000;

/// Steps and faults to put a cluster through, and what must hold meanwhile.
pub struct Scenario {
    pub(crate) name: String,
    description: String,
    path: PathBuf,
    /// All that were given, if it was not read from a text.
    pub(crate) paths: Vec<PathBuf>,
    /// The objects in it that are from a live cluster, as they were there.
    pub(crate) dumped: Vec<Json>,
    /// Every file that it was read from, by its canonical path.
    inputs: Vec<PathBuf>,
    /// Whether it is just Kubernetes manifests.
    is_plain: bool,
    reproduces: Option<Reproduces>,
    counterexample: Option<Counterexample>,
    pub(crate) plan: Plan,
    /// There is one if it has operators. The wrappers keep the auto traits with which `Scenario` was released.
    pub(crate) supervisor: Option<AssertUnwindSafe<Box<Supervisor>>>,
    /// Those that it was read with.
    flags: Vec<String>,
    is_strict: bool,
    accepted: Vec<Accepted>,
    /// What there is to say of how it was read.
    notes: Vec<String>,
    warnings: Vec<String>,
}

/// The invariant that must be violated once these guards are off too.
struct Reproduces {
    bugs: Bugs,
    violates: String,
}

/// How one run of a scenario differs from what its file says.
#[derive(Clone, Debug, Default)]
pub struct Options {
    seed: Option<u64>,
    bugs: Vec<String>,
    keeps_trace: bool,
}

impl Options {
    /// Overrides the file's seed. A counterexample is then tried on no other.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Options {
        self.seed = Some(seed);
        self
    }

    /// Switches one guard off. The file's `reproduces` is then ignored, and any violation is a failure.
    #[must_use]
    pub fn bug(mut self, name: impl Into<String>) -> Options {
        self.bugs.push(name.into());
        self
    }

    /// Keeps the whole trace, for [`Report::write_trace`].
    #[must_use]
    pub fn keep_trace(mut self) -> Options {
        self.keeps_trace = true;
        self
    }
}

impl Scenario {
    /// Reads a scenario file, or a file or folder of plain Kubernetes manifests.
    pub fn load(path: impl AsRef<Path>) -> Result<Scenario, Error> {
        Loader::default().load(&[path])
    }

    /// Reads YAML or JSON as if it were the file at `path`, which names it in reports and anchors its paths.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Scenario, Error> {
        Loader::default().parse(path.as_ref(), text)
    }

    pub(crate) fn was_read_from(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    /// Runs the steps on a fresh cluster: twice, if the file reproduces a bug by switching a guard off.
    ///
    /// A check that fails is no error; the report tells of it. An error means that the run could not be made.
    pub fn run(&self, options: &Options) -> Result<Report, Error> {
        self.run_until(options, None)
    }

    /// `stop` ends only the further runs that improve a report.
    pub(crate) fn run_until(&self, options: &Options, stop: Option<&Stop>) -> Result<Report, Error> {
        let probing = Settings { stop: stop.cloned(), ..Settings::default() };
        let run = |plan: &Plan| self.play(plan, &Settings::for_report(options.keeps_trace), true).map(RunReport::of);
        let probe = |plan: &Plan| Ok(Glimpse::of(&self.play(plan, &probing, false)?));
        match self.pace() {
            Some(Pace::WallClock) => self.run_by(options, |plan| self.repeated(|| run(plan)), probe),
            _ => self.run_by(options, run, probe),
        }
    }

    /// One run of this scenario's plan, or of a variation of it.
    pub(crate) fn play(&self, plan: &Plan, settings: &Settings, is_reported: bool) -> Result<Run, Error> {
        match &self.supervisor {
            Some(supervisor) => supervisor.play(plan, settings, is_reported),
            None => play(plan, settings, |_| ()),
        }
    }

    pub(crate) fn pace(&self) -> Option<Pace> {
        self.supervisor.as_ref().map(|supervisor| supervisor.pace)
    }

    /// No two runs on the wall clock are alike, so one that has failed, or is expected to, is made again.
    fn repeated(&self, run: impl Fn() -> Result<RunReport, Error>) -> Result<RunReport, Error> {
        let mut shown = run()?;
        if shown.failure.is_none() && self.counterexample.is_none() {
            return Ok(shown);
        }
        let signature = |run: &RunReport| run.failure.as_ref().map(|it| it.glimpse.signature.clone());
        let mut signatures = vec![signature(&shown)];
        while signatures.len() < WALL_CLOCK_TRIES {
            let next = run()?;
            signatures.push(signature(&next));
            shown = if shown.failure.is_some() { shown } else { next };
        }
        let failures = signatures.iter().filter(|it| it.is_some() && **it == signature(&shown)).count();
        shown.notes.push(format!("on the wall clock, it failed in {failures} of {WALL_CLOCK_TRIES} runs"));
        Ok(shown)
    }

    /// The plan with this seed, if one is given, and with these guards off beside its own.
    pub(crate) fn plan_with(&self, seed: Option<u64>, bugs: Bugs) -> Plan {
        let bugs = self.plan.bugs.iter().chain(bugs.iter()).collect();
        Plan { seed: seed.unwrap_or(self.plan.seed), bugs, ..self.plan.clone() }
    }

    /// `run` makes a run that is to be reported, and `probe` one of which only the failure is wanted.
    pub(crate) fn run_by(
        &self,
        options: &Options,
        run: impl Fn(&Plan) -> Result<RunReport, Error>,
        probe: impl Fn(&Plan) -> Result<Option<Glimpse>, Error>,
    ) -> Result<Report, Error> {
        let plan = self.plan_with(options.seed, bugs_named(&options.bugs)?);
        let reproduces = self.reproduces.as_ref().filter(|_| options.bugs.is_empty()).map(|it| {
            let unguarded =
                Plan { reproduces: Some(it.violates.as_str().into()), ..self.plan_with(options.seed, it.bugs) };
            (Goal::Violate(it.violates.clone()), unguarded)
        });
        // If it takes no further guard to reproduce, there is no run that could pass.
        let can_pass = reproduces.as_ref().is_none_or(|(_, unguarded)| unguarded.bugs != plan.bugs);
        let mut report = Report {
            name: self.name.clone(),
            description: self.description.clone(),
            path: self.path.clone(),
            other_paths: self.paths.iter().skip(1).cloned().collect(),
            seed: plan.seed,
            is_rescheduled: false,
            shows_objects: self.is_plain,
            runs: Vec::new(),
            of_test: None,
            pace: self.pace(),
            further_warnings: Vec::new(),
            command: "run",
            flags: self.flags.clone(),
            is_strict: self.is_strict,
            accepted: self.accepted.clone(),
        };
        for (goal, mut plan) in can_pass.then_some((Goal::Pass, plan)).into_iter().chain(reproduces) {
            let mut made = run(&plan)?;
            let may_retry = options.seed.is_none() && self.pace() != Some(Pace::WallClock) && has_missed(&made, &plan);
            let length = made.length.max(if self.supervisor.is_some() { LENGTH_OF_A_LAUNCH } else { 0 });
            match self
                .counterexample
                .as_ref()
                .filter(|_| may_retry)
                .map(|it| it.retry(&plan, length, &probe))
                .transpose()?
            {
                None => {}
                Some(Retrial::Passed { seeds }) => {
                    made.notes.push(format!("as a counterexample, it was tried on {seeds} other seeds too"))
                }
                Some(Retrial::Failed(other)) => {
                    made = run(&other)?;
                    made.notes.push(format!(
                        "this counterexample does not show on its own seed, {}, and so was tried on others",
                        plan.seed
                    ));
                    report.seed = other.seed;
                    report.is_rescheduled = other.schedule != plan.schedule;
                    plan = *other;
                }
            }
            match &self.supervisor {
                // To find the bystanders takes more runs than a report is worth with these.
                Some(supervisor) => made.notes.extend(supervisor.unsteady_fields()),
                None => made.clear_bystanders(self.counterexample.is_some(), |left_out, seed| {
                    probe(&without(&plan, left_out, seed))
                }),
            }
            made.notes.extend_from_slice(&self.notes);
            made.notices.extend_from_slice(&self.warnings);
            report.runs.push((goal, made));
            if !report.has_met_goals() {
                break;
            }
        }
        Ok(report)
    }
}

/// The plan on another seed, and without the steps of these indexes.
fn without(plan: &Plan, left_out: &Set<usize>, seed: u64) -> Plan {
    let steps = plan.steps.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
    Plan { seed, steps: steps.map(|(_, step)| step.clone()).collect(), ..plan.clone() }
}
