//! What a search has to show.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Trial, TrialResult};
use crate::error::Error;
use crate::{Options, Report, Scenario};

/// What a search has tried.
#[derive(Clone, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchStats {
    /// Without those made to shrink.
    pub runs: u64,
    /// How many different sequences of writes they had.
    pub write_orders: usize,
    /// How many were planned, by the name of their step.
    pub faults: BTreeMap<&'static str, u64>,
    /// How many runs ended in something that Kubernetes does too, by the scenario that shows it.
    pub upstream: BTreeMap<&'static str, u64>,
    /// How many `expect` steps depend on timing, and were checked in the first run alone.
    pub expects_checked_once: usize,
    #[serde(skip)]
    pub(crate) inconclusive: u64,
}

/// A shrunk failure.
pub struct Counterexample {
    /// The one that it violates.
    pub invariant: String,
    /// How many of its steps are faults.
    pub faults: usize,
    /// The scenario that shows Kubernetes doing the same, if there is one.
    pub upstream: Option<&'static str>,
    /// It is an ordinary scenario file.
    pub text: String,
}

impl SearchStats {
    /// Such as `3 hold, 1 pause`.
    pub fn listed_faults(&self) -> String {
        let faults: Vec<_> = self.faults.iter().map(|(name, count)| format!("{count} {name}")).collect();
        if faults.is_empty() { "none".into() } else { faults.join(", ") }
    }

    pub(super) fn count(&mut self, trial: &Trial, write_orders: usize) {
        self.runs += 1;
        self.write_orders = write_orders;
        self.inconclusive += u64::from(trial.result == TrialResult::Inconclusive);
        trial
            .variation
            .faults
            .iter()
            .for_each(|(_, fault)| *self.faults.entry(fault.change.step_name()).or_default() += 1);
        if let TrialResult::Upstream(race) = trial.result {
            *self.upstream.entry(race.scenario).or_default() += 1;
        }
    }
}

impl Counterexample {
    /// Reads the text back as the file at `path`, and runs it. Fails unless it violates the same invariant.
    pub fn replay(&self, path: &Path) -> Result<Report, Error> {
        let report = Scenario::parse(path, &self.text)?.run(&Options::default().keep_trace())?;
        if report.violated() != Some(&self.invariant) {
            return Err(Error::new(format!("{} should violate {}, and does not", path.display(), self.invariant)));
        }
        Ok(report)
    }
}
