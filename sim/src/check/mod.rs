//! `towtank check`: whether an application comes up, and stays up through restarts, drains and the loss of a zone.
//!
//! Each [trial](trials) begins on a fresh cluster with the application up. Meanwhile [`availability`] counts the ready
//! endpoints of each Service. What goes wrong is put down to one of a few [`causes`], each with a field to change.

mod availability;
mod blocks;
mod causes;
mod evictions;
mod render;
mod survey;
mod trials;
mod upgrade;

use std::time::Duration;

use towtank_apiserver::{Key, Set, Table};

use self::causes::Cause;
use self::trials::Trial;
use crate::error::{Error, Place};
use crate::past::Subject;
use crate::report::{Report, Warning};
use crate::scenario::{Options, Scenario};

/// What came of a check.
pub struct Checked {
    /// Of the run that only brings the application up; or of a trial in which an invariant was broken.
    report: Report,
    results: Results,
    /// Where each object was written.
    places: Table<Subject, Place>,
}

#[derive(Default)]
struct Results {
    nodes: usize,
    zones: usize,
    trials: Vec<Trial>,
    services: Table<Key, Worst>,
    findings: Vec<Finding>,
    /// Beside those of any run. They go to its report.
    warnings: Vec<Warning>,
    /// Among them is all that was not checked.
    notes: Set<String>,
}

/// The worst that one Service has been through.
struct Worst {
    /// Once the application is up.
    ready: usize,
    fewest: usize,
    outage: Option<Outage>,
    trial: Option<Trial>,
}

/// A time with no ready endpoint. One that does not end by itself is longer than any other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outage {
    For(Duration),
    Lasting,
}

struct Finding {
    /// As `--accept` takes it.
    name: &'static str,
    about: Subject,
    /// In words that follow the object's name.
    what: String,
    outage: Option<Outage>,
    /// With the worst first.
    trials: Vec<Trial>,
    causes: Vec<Cause>,
}

/// `old` is the release that it is an upgrade of.
pub fn check(scenario: &Scenario, old: Option<&Scenario>, seed: Option<u64>) -> Result<Checked, Error> {
    let mut report = scenario.run(&seed.into_iter().fold(Options::default(), Options::seed))?;
    report.command = "check";
    report.flags.extend(old.iter().flat_map(|it| &it.paths).map(|path| format!("--from={}", path.display())));
    let mut checker = trials::Checker::new(scenario.plan_with(seed, Default::default()));
    if report.has_met_goals()
        && let Some(broken) = checker.try_all(old)?
    {
        report.runs[0].1 = broken;
    }
    report.further_warnings = std::mem::take(&mut checker.results.warnings);
    checker.results.findings.sort_by_key(|it| (it.name, it.about.clone()));
    Ok(Checked { report, results: checker.results, places: checker.places })
}

impl Results {
    /// What has the same causes in several trials is told once.
    fn add(&mut self, finding: Finding) {
        let fields = |it: &Finding| Vec::from_iter(it.causes.iter().filter_map(|cause| cause.change.clone()));
        let is_same =
            |it: &&mut Finding| (it.name, &it.about, fields(it)) == (finding.name, &finding.about, fields(&finding));
        match self.findings.iter_mut().find(is_same) {
            Some(same) if finding.outage > same.outage => {
                let earlier = std::mem::replace(same, finding);
                same.trials.extend(earlier.trials);
            }
            Some(same) => same.trials.extend(finding.trials),
            None => self.findings.push(finding),
        }
    }
}
