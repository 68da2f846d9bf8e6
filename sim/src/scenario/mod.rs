//! Scenario files: reading them, and running them.

mod check;
mod drain;
mod expect;
pub(crate) mod format;
mod load;
mod manifests;
mod orders;
mod owner_lookup;
mod play;
mod save;
mod schema;
mod step_names;
pub(crate) mod writes;

use std::path::{Path, PathBuf};

use self::format::{File, Labels};
pub use self::load::load_all;
pub(crate) use self::manifests::{manifests_at, unknown_kind};
pub(crate) use self::orders::{controller_names, inject};
pub(crate) use self::play::{Halt, Manner, Played, cluster_for, finish, play, play_on};
pub use self::schema::schema;
use crate::catalog::bugs_named;
use crate::input::{Error, Reader};
use crate::report::{Goal, Report, Run};
use crate::selection::Selection;

/// What a failed `expect`, or a write with an unexpected answer, counts as a violation of.
pub(crate) const EXPECT: &str = "expect";
/// What a cluster that stays busy counts as a violation of.
const SETTLE: &str = "settle";

/// What `towtank new` writes.
pub const STARTER: &str = include_str!("starter.yaml");

/// Steps and faults to put a cluster through, and what must hold meanwhile.
pub struct Scenario {
    pub(crate) name: String,
    path: PathBuf,
    /// Every file that it was read from, by its canonical path.
    inputs: Vec<PathBuf>,
    /// Whether it is just Kubernetes manifests.
    is_plain: bool,
    pub(crate) file: File,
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
        Scenario::load_for(path.as_ref(), &[])
    }

    /// Its faults may name these operators.
    pub(crate) fn load_for(path: &Path, operators: &[&'static str]) -> Result<Scenario, Error> {
        let mut reader = Reader::new();
        load::build(path, manifests::documents_at(path, &mut reader)?, &mut reader, operators)
    }

    /// Reads YAML or JSON as if it were the file at `path`, which names it in reports and anchors its paths.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Scenario, Error> {
        let path = path.as_ref();
        let mut reader = Reader::new();
        load::build(path, reader.parse(path, text.as_bytes())?, &mut reader, &[])
    }

    pub(crate) fn was_read_from(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    /// Runs the steps on a fresh cluster: twice, if the file reproduces a bug by switching a guard off.
    ///
    /// A check that fails is no error; the report tells of it. An error means that the run could not be made.
    pub fn run(&self, options: &Options) -> Result<Report, Error> {
        self.run_by(options, |manner| play(&self.file, manner).map(Run::of))
    }

    pub(crate) fn run_by(
        &self,
        options: &Options,
        run: impl Fn(&Manner) -> Result<Run, Error>,
    ) -> Result<Report, Error> {
        let seed = options.seed.unwrap_or(self.file.seed);
        let reproduces = self.file.reproduces.as_ref().filter(|_| options.bugs.is_empty());
        let mut runs = Vec::new();
        let run_with = |more_bugs: &[String]| {
            let bugs = bugs_named(self.file.bugs.iter().chain(more_bugs))?;
            run(&Manner { seed, bugs, keeps_trace: options.keeps_trace, bears_surprises: false })
        };
        if reproduces.is_none_or(|it| !it.bugs.iter().all(|bug| self.file.bugs.contains(bug))) {
            runs.push((Goal::Pass, run_with(&options.bugs)?));
        }
        if let Some(reproduces) = reproduces.filter(|_| runs.iter().all(|(goal, run)| goal.is_met_by(run))) {
            runs.push((Goal::Violate(reproduces.violates.clone()), run_with(&reproduces.bugs)?));
        }
        let description = self.file.description.clone().unwrap_or_default();
        Ok(Report {
            name: self.name.clone(),
            description,
            path: self.path.clone(),
            seed,
            shows_objects: self.is_plain,
            runs,
            of_test: None,
        })
    }
}

fn namespace_or_default(namespace: Option<&str>) -> &str {
    namespace.filter(|namespace| !namespace.is_empty()).unwrap_or("default")
}

fn selection(kind: &str, namespace: &Option<String>, name: &Option<String>, labels: &Option<Labels>) -> Selection {
    Selection {
        kind: kind.into(),
        namespace: namespace_or_default(namespace.as_deref()).into(),
        name: name.as_deref().map(Into::into),
        labels: labels.clone().map(|labels| labels.0).unwrap_or_default(),
    }
}
