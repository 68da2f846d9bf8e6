//! Scenario files: reading one into a plan, running it, and writing a plan out again.

mod fault_steps;
mod format;
mod from_plan;
mod load;
mod manifests;
mod save;
mod schema;
mod step_names;
mod to_plan;

use std::path::{Path, PathBuf};

use towtank_controllers::Bugs;

pub use self::load::load_all;
pub(crate) use self::manifests::manifests_at;
pub(crate) use self::save::to_yaml;
pub use self::schema::schema;
use crate::catalog::bugs_named;
use crate::cluster::Settings;
use crate::driver::{Driver, Refusals};
use crate::error::Error;
use crate::input::Reader;
use crate::plan::{ClusterSpec, Plan};
use crate::report::{Goal, Report, RunReport};

/// What `towtank new` writes.
pub const STARTER: &str = include_str!("starter.yaml");

/// Steps and faults to put a cluster through, and what must hold meanwhile.
pub struct Scenario {
    pub(crate) name: String,
    description: String,
    path: PathBuf,
    /// Every file that it was read from, by its canonical path.
    inputs: Vec<PathBuf>,
    /// Whether it is just Kubernetes manifests.
    is_plain: bool,
    reproduces: Option<Reproduces>,
    pub(crate) plan: Plan,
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
    /// Overrides the file's seed.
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
        Scenario::load_for(path.as_ref(), &|_| Ok(()))
    }

    /// For a test, which adapts the cluster and so brings operators that faults may name.
    pub(crate) fn load_for(
        path: &Path,
        adapt: &dyn Fn(&mut ClusterSpec) -> Result<(), Error>,
    ) -> Result<Scenario, Error> {
        let mut reader = Reader::new();
        load::build(path, manifests::documents_at(path, &mut reader)?, &mut reader, adapt)
    }

    /// Reads YAML or JSON as if it were the file at `path`, which names it in reports and anchors its paths.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Scenario, Error> {
        let path = path.as_ref();
        let mut reader = Reader::new();
        load::build(path, reader.parse(path, text.as_bytes())?, &mut reader, &|_| Ok(()))
    }

    pub(crate) fn was_read_from(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    /// Runs the steps on a fresh cluster: twice, if the file reproduces a bug by switching a guard off.
    ///
    /// A check that fails is no error; the report tells of it. An error means that the run could not be made.
    pub fn run(&self, options: &Options) -> Result<Report, Error> {
        self.run_by(options, |plan| {
            let driver = Driver::new(plan, &Settings::for_report(options.keeps_trace));
            driver.play(&plan.steps, &mut Refusals::Judged).map(RunReport::of)
        })
    }

    /// The plan with this seed, if one is given, and with these guards off beside its own.
    pub(crate) fn plan_with(&self, seed: Option<u64>, bugs: Bugs) -> Plan {
        let bugs = self.plan.bugs.iter().chain(bugs.iter()).collect();
        Plan { seed: seed.unwrap_or(self.plan.seed), bugs, ..self.plan.clone() }
    }

    pub(crate) fn run_by(
        &self,
        options: &Options,
        run: impl Fn(&Plan) -> Result<RunReport, Error>,
    ) -> Result<Report, Error> {
        let plan = self.plan_with(options.seed, bugs_named(&options.bugs)?);
        let reproduces = self.reproduces.as_ref().filter(|_| options.bugs.is_empty());
        let reproduces = reproduces.map(|it| (self.plan_with(options.seed, it.bugs), &it.violates));
        let mut runs = Vec::new();
        // If it takes no further guard to reproduce, there is no run that could pass.
        if reproduces.as_ref().is_none_or(|(unguarded, _)| unguarded.bugs != plan.bugs) {
            runs.push((Goal::Pass, run(&plan)?));
        }
        if let Some((unguarded, violates)) = reproduces.filter(|_| runs.iter().all(|(goal, run)| goal.is_met_by(run))) {
            runs.push((Goal::Violate(violates.clone()), run(&unguarded)?));
        }
        Ok(Report {
            name: self.name.clone(),
            description: self.description.clone(),
            path: self.path.clone(),
            seed: plan.seed,
            shows_objects: self.is_plain,
            runs,
            of_test: None,
        })
    }
}
