//! What came of a run, in the forms that people and their tools read: text, JSON, a trace and a timeline.
//!
//! This is where values become words. Nothing reads a report back.

mod accepted;
mod bystanders;
mod inventory;
mod render;
mod retries;
mod run;
mod stale;
mod story;
mod styled;
mod timeline;
mod trace_lines;
mod warnings;

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::{fmt, io};

use towtank_apiserver::{Json, json};

pub use self::accepted::Accepted;
pub(crate) use self::accepted::{BLOCKED_DRAIN, BLOCKED_ROLLOUT, FAILED_HOOK, NOT_UP, OUTAGE, REFUSED_EDIT, WARNING};
pub(crate) use self::bystanders::{Glimpse, TRIAL_SEEDS};
pub use self::render::Rendering;
pub(crate) use self::run::RunReport;
pub(crate) use self::styled::{BAD, BOLD, FAINT, FAULT, GOOD, PLAIN, Text, aligned};
pub(crate) use self::trace_lines::{entry_as_json, entry_in_words};
use self::trace_lines::{entry_numbers, lines_of};
pub(crate) use self::warnings::{HOOK_FAILS, StoredObjects, Warning, of_hook, troubles_of};
use crate::guests::Pace;
use crate::trace::Stats;

/// The version of the trace format.
const TRACE_VERSION: i32 = 1;
/// What an exploration that proves too little counts as a violation of.
const INCONCLUSIVE: &str = "inconclusive";

/// What came of running a scenario or a test. It displays as `towtank run` prints it.
pub struct Report {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) path: PathBuf,
    /// Those that were read together with it.
    pub(crate) other_paths: Vec<PathBuf>,
    pub(crate) seed: u64,
    /// Whether the run was made under another schedule than its file's, which no flag can ask for.
    pub(crate) is_rescheduled: bool,
    pub(crate) shows_objects: bool,
    /// There is none without operators that are programs.
    pub(crate) pace: Option<Pace>,
    /// The command that runs it again, and the further arguments which that needs.
    pub(crate) command: &'static str,
    pub(crate) flags: Vec<String>,
    /// Whether a warning is a failure.
    pub(crate) is_strict: bool,
    pub(crate) accepted: Vec<Accepted>,
    /// Those that no run shows.
    pub(crate) further_warnings: Vec<Warning>,
    /// One, or two if a bug is reproduced.
    pub(crate) runs: Vec<(Goal, RunReport)>,
    pub(crate) of_test: Option<OfTest>,
}

/// What is told of a test in Rust, and not of a file.
pub(crate) struct OfTest {
    /// The command that runs it again.
    pub(crate) repeat: String,
    /// Lines on what an exploration tried and found.
    pub(crate) search: Vec<String>,
    /// Whether an exploration has failed for want of runs that prove anything.
    pub(crate) is_inconclusive: bool,
}

/// What a run must come to.
pub(crate) enum Goal {
    Pass,
    Violate(String),
}

impl Goal {
    pub(crate) fn is_met_by(&self, run: &RunReport) -> bool {
        match self {
            Goal::Pass => run.failure.is_none(),
            Goal::Violate(invariant) => {
                run.failure.as_ref().is_some_and(|it| it.violation.invariant == *invariant && !it.violation.is_mistake)
            }
        }
    }
}

impl Report {
    /// Of runs that no file describes, and that must all pass.
    pub(crate) fn of_code(name: String, seed: u64, runs: Vec<RunReport>, of_test: OfTest) -> Report {
        Report {
            name,
            description: String::new(),
            path: PathBuf::new(),
            other_paths: Vec::new(),
            seed,
            is_rescheduled: false,
            shows_objects: false,
            pace: None,
            command: "run",
            flags: Vec::new(),
            is_strict: false,
            accepted: Vec::new(),
            further_warnings: Vec::new(),
            runs: runs.into_iter().map(|run| (Goal::Pass, run)).collect(),
            of_test: Some(of_test),
        }
    }

    /// Whether every check held; or, for a scenario that reproduces a bug, whether it did so.
    pub fn passed(&self) -> bool {
        self.has_met_goals() && self.fatal_warning().is_none()
    }

    pub(crate) fn has_met_goals(&self) -> bool {
        self.runs.iter().all(|(goal, run)| goal.is_met_by(run)) && !self.is_inconclusive()
    }

    /// The name of the invariant that was violated, whether or not that was the point.
    pub fn violated(&self) -> Option<&str> {
        let found = self.runs().find_map(|run| Some(run.failure.as_ref()?.violation.invariant.as_str()));
        found.or(self.is_inconclusive().then_some(INCONCLUSIVE)).or_else(|| self.fatal_warning().map(|_| WARNING))
    }

    fn is_inconclusive(&self) -> bool {
        self.of_test.as_ref().is_some_and(|test| test.is_inconclusive)
    }

    /// A hash of the whole trace. With one build of towtank, equal digests mean equal runs.
    pub fn digest(&self) -> String {
        let mut hasher = rustc_hash::FxHasher::default();
        self.runs().for_each(|run| run.digest.hash(&mut hasher));
        format!("{:016x}", hasher.finish())
    }

    /// Writes the trace as JSON Lines. It has entries only if the run was told to [keep them](crate::Options::keep_trace).
    pub fn write_trace(&self, mut out: impl io::Write) -> io::Result<()> {
        for run in self.runs() {
            let head = serde_json::json!({
                "type": "run", "version": TRACE_VERSION, "scenario": self.name, "seed": self.seed, "bugs": run.bug_names(),
            });
            writeln!(out, "{head}")?;
            lines_of(run).try_for_each(|line| writeln!(out, "{line}"))?;
            if let Some(failure) = &run.failure {
                let line = json! {
                    "entry": failure.violation.culprit.map(|entry| entry.number() as i64),
                    "faults": (!failure.faults.is_empty()).then(|| entry_numbers(failure.faults.iter().copied())),
                    "invariant": &failure.violation.invariant,
                    "message": failure.message(),
                    "race": failure.upstream.as_ref().map(|it| it.race.name),
                    "raceEntries": failure.upstream.as_ref().map(|it| entry_numbers(it.entries.iter().copied())),
                    "type": "violation",
                };
                writeln!(out, "{line}")?;
            }
        }
        out.flush()
    }

    /// Writes the objects that were stored at the end as one JSON `List`. Of two runs, it is the one with every guard on.
    pub fn write_objects(&self, mut out: impl io::Write) -> io::Result<()> {
        let items = self.runs().take(1).flat_map(|run| run.objects.iter().map(|object| run.json_of(object)));
        let list = json! { "apiVersion": "v1", "items": Json::from_iter(items), "kind": "List" };
        serde_json::to_writer_pretty(&mut out, &list)?;
        writeln!(out)?;
        out.flush()
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = &RunReport> {
        self.runs.iter().map(|(_, run)| run)
    }

    fn stats(&self) -> Stats {
        self.runs().map(|run| run.stats).sum()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Rendering(self).text(false))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
