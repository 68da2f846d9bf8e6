//! What a search has to show.

use std::collections::BTreeMap;
use std::path::Path;

use super::plan::{Base, Plan};
use super::trial::{Trial, Verdict};
use crate::input::Error;
use crate::scenario::format::{Action, Step};
use crate::upstream::recognise;
use crate::{Options, Report, Scenario};

/// What a search has tried.
#[derive(Clone, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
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

impl Tally {
    /// Such as `3 hold, 1 pause`.
    pub fn listed_faults(&self) -> String {
        let faults: Vec<_> = self.faults.iter().map(|(name, count)| format!("{count} {name}")).collect();
        if faults.is_empty() { "none".into() } else { faults.join(", ") }
    }

    pub(super) fn count(&mut self, trial: &Trial, write_orders: usize) {
        self.runs += 1;
        self.write_orders = write_orders;
        self.inconclusive += u64::from(trial.verdict == Verdict::Inconclusive);
        trial.plan.faults.iter().for_each(|(_, fault)| *self.faults.entry(fault.action.name()).or_default() += 1);
        if let Verdict::Known(known) = trial.verdict {
            *self.upstream.entry(known.scenario).or_default() += 1;
        }
    }
}

impl Counterexample {
    pub(super) fn of(base: &Base, plan: &Plan) -> Result<Counterexample, Error> {
        let mut file = base.file_of(plan);
        let played = plan.play(&file, false)?;
        let violation = played.violation.clone().ok_or_else(|| Error::new("a run did not repeat"))?;
        played.bring_in_line(&mut file);
        // The `settle` that was added for faults at rest is of no use if none came before it.
        while let [.., Step { action: Action::Settle, .. }, Step { action: Action::Settle, .. }] = &file.steps[..] {
            file.steps.pop();
        }
        file.name = Some(format!("{}-counterexample", base.name.trim_end_matches("-counterexample")));
        file.description = Some(format!("Found by towtank explore. It violates {}.", violation.invariant));
        Ok(Counterexample {
            invariant: violation.invariant.into(),
            faults: file.steps.iter().filter(|step| step.is_fault()).count(),
            upstream: recognise(&played).map(|known| known.scenario),
            text: file.to_yaml()?,
        })
    }

    /// Reads the text back as the file at `path`, and runs it. Fails unless it violates the same invariant.
    pub fn replay(&self, path: &Path) -> Result<Report, Error> {
        let report = Scenario::parse(path, &self.text)?.run(&Options::default().keep_trace())?;
        if report.violated() != Some(&self.invariant) {
            return Err(Error::new(format!("{} should violate {}, and does not", path.display(), self.invariant)));
        }
        Ok(report)
    }
}
