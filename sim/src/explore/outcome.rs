//! What a search has to show.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::Path;

use rustc_hash::FxBuildHasher;
use serde::Serialize;
use towtank_apiserver::{Set, Table};

use super::{Observer, Trial};
use crate::error::Error;
use crate::guests::Pace;
use crate::plan::{Signature, Variation};
use crate::report::{Goal, RunReport};
use crate::scenario::Loader;
use crate::text::counted;
use crate::{Options, Report};

/// What has come of exploring a scenario.
pub struct Explored {
    /// What was tried.
    pub stats: SearchStats,
    /// One for each distinct failure.
    pub counterexamples: Vec<Counterexample>,
}

/// What a search has tried.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchStats {
    /// Without those made to shrink, or as a control.
    pub runs: u64,
    /// How many different sequences of writes they had.
    pub write_orders: usize,
    /// How many struck, by the name of their step.
    pub faults: BTreeMap<&'static str, u64>,
    /// In how many runs a check failed and was set aside.
    pub inconclusive: u64,
    /// The same, by the first such check of each run and the reason.
    pub inconclusive_reasons: BTreeMap<String, u64>,
    /// How many runs met something that Kubernetes does too, by the scenario that shows it.
    pub upstream: BTreeMap<&'static str, u64>,
    /// Each of those runs.
    pub excused: Vec<Excused>,
    /// In how many runs `ignore` accepted a finding, by the name of its race or check.
    pub accepted: BTreeMap<String, u64>,
    /// How often a promise was not checked.
    pub unchecked: u64,
    /// Always 0, as every `expect` is checked in every run. Scripts may still read it.
    expects_checked_once: u64,
    /// A hash of the writes of all the runs, if one was asked for.
    pub digest: Option<String>,
    /// How the operators ran, if there are any.
    pub operators: Option<Pace>,
    /// What else there is to know of such a search, in words.
    pub notes: Vec<String>,
    /// The runs in which no step was cut short.
    whole: Whole,
    /// In how many runs each failure was met.
    #[serde(skip)]
    pub(super) failures: Table<Signature, u64>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Whole {
    runs: u64,
    inconclusive: u64,
}

/// A run in which a race of Kubernetes' own broke a built-in invariant.
#[derive(Serialize)]
pub struct Excused {
    /// Counted from 1.
    pub run: u64,
    /// As `towtank list races` has it.
    pub race: &'static str,
    invariant: String,
    entries: Vec<TraceEntry>,
    #[serde(skip)]
    pub(super) signature: Signature,
    #[serde(skip)]
    pub(super) variation: Variation,
}

#[derive(Serialize)]
struct TraceEntry {
    entry: u64,
    what: String,
}

/// A failure, which is shrunk if the search was to.
pub struct Counterexample {
    /// The one that it violates.
    pub invariant: String,
    /// Which failure it is, such as `converged of ReplicaSet web`.
    pub title: String,
    /// How many of its steps are faults.
    pub faults: usize,
    /// How many are a `hurry`, which can be all that it takes for an operator to miss a state.
    pub hurries: usize,
    /// In how many runs the search met it.
    pub runs: u64,
    /// The name of the race in which Kubernetes does the same, if there is one, and the scenario that shows that.
    pub upstream: Option<(&'static str, &'static str)>,
    /// It is an ordinary scenario file.
    pub text: String,
    pub(super) loader: Loader,
    /// On the wall clock, the run that failed, as no other may.
    pub(super) sighting: Option<RunReport>,
}

impl SearchStats {
    /// Whether too little was checked for a pass to mean anything.
    pub fn proves_nothing(&self) -> bool {
        self.runs == 0 || self.whole.inconclusive * 2 > self.whole.runs
    }

    /// Why it [proves nothing](SearchStats::proves_nothing).
    pub fn shortfall(&self) -> String {
        match self.whole {
            _ if self.runs == 0 => "Nothing was checked, as no run came to its end".into(),
            Whole { runs: whole, inconclusive } => {
                format!(
                    "Too little was checked: {inconclusive} of the {whole} runs with no step cut short were inconclusive"
                )
            }
        }
    }

    /// What was tried, and what was set aside.
    pub fn lines(&self) -> Vec<String> {
        let faults: Vec<_> = self.faults.iter().map(|(name, count)| format!("{count} {name}")).collect();
        let faults = if faults.is_empty() { "none".into() } else { faults.join(", ") };
        let mut lines = vec![format!("faults that struck: {faults}")];
        lines.extend(self.inconclusive_lines());
        lines.extend(
            self.accepted
                .iter()
                .map(|(name, runs)| format!("accepted by `ignore`: {name}, in {}", counted(*runs, "run"))),
        );
        lines
            .extend((self.unchecked > 0).then(|| format!("{} of promises not made", counted(self.unchecked, "check"))));
        lines.extend(self.notes.clone());
        lines
    }

    pub(crate) fn inconclusive_lines(&self) -> Vec<String> {
        let head = format!("inconclusive: {} of {}", self.inconclusive, counted(self.runs, "run"));
        let reasons = self.inconclusive_reasons.iter().map(|(reason, runs)| format!("  {runs}: {reason}"));
        [head].into_iter().chain(reasons).collect()
    }

    pub(super) fn count(&mut self, trial: &Trial, write_orders: usize) {
        self.runs += 1;
        self.write_orders = write_orders;
        self.unchecked += trial.unchecked;
        self.digest = trial.digest.map(|own| format!("{:016x}", FxBuildHasher.hash_one((&self.digest, own))));
        trial.struck.iter().for_each(|name| *self.faults.entry(name).or_default() += 1);
        for name in trial.accepted.iter().collect::<Set<_>>() {
            *self.accepted.entry(name.clone()).or_default() += 1;
        }
        for signature in trial.known.iter().chain(&trial.failure).collect::<Set<_>>() {
            *self.failures.entry(signature.clone()).or_default() += 1;
        }
        if let Some(first) = trial.set_aside.first() {
            self.inconclusive += 1;
            *self.inconclusive_reasons.entry(first.to_string()).or_default() += 1;
        }
        if trial.variation.hurried.is_empty() {
            self.whole.runs += 1;
            self.whole.inconclusive += u64::from(!trial.set_aside.is_empty());
        }
        if let Some((signature, race, entries)) = trial.excused_races().next() {
            *self.upstream.entry(race.scenario).or_default() += 1;
            self.excused.push(Excused {
                run: self.runs,
                race: race.name,
                invariant: signature.check.to_string(),
                entries: entries.iter().map(|(entry, what)| TraceEntry { entry: *entry, what: what.clone() }).collect(),
                signature: signature.clone(),
                variation: trial.variation.clone(),
            });
        }
    }
}

impl Counterexample {
    /// Reads the text back as the file at `path`, and runs it. Fails unless it violates the same invariant.
    pub fn replay(&mut self, path: &Path, observer: &Observer) -> Result<Report, Error> {
        let scenario = self.loader.parse(path, &self.text)?;
        let mut report = scenario
            .run_until(&Options::default().seed(scenario.plan.seed).keep_trace(), Some(&observer.is_overdue))?;
        match self.sighting.take() {
            _ if report.violated() == Some(&self.invariant) => {}
            Some(mut sighting) => {
                sighting.notes.push("on the wall clock, it did not fail so again when it was tried".into());
                report.runs = vec![(Goal::Pass, sighting)];
            }
            None => {
                return Err(Error::new(format!("{} should violate {}, and does not", path.display(), self.invariant)));
            }
        }
        Ok(report)
    }
}
