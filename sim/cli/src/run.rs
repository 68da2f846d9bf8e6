use std::path::PathBuf;

use clap::{Args, ValueEnum};
use towtank::internal::{Rendering, counted, inert};
use towtank::{Options, Report};

use crate::failure::{Failure, print, print_json};
use crate::junit;
use crate::operators::{self, Life, OperatorFlags};
use crate::recordings::{Recordings, write};

#[derive(Args)]
#[command(after_help = "Examples:
  towtank run web.yaml --seed 7 --html timeline.html
  towtank run web.yaml --bug replicaset-no-expectations
  towtank run web.yaml --operator manager=bin/manager
  towtank run scenarios --format junit > report.xml")]
pub(crate) struct RunCommand {
    /// Scenario files, files of plain manifests, or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Override the seed of the files
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Switch one guard off; a file's `reproduces` is then ignored, and a violation is a failure
    #[arg(long = "bug", value_name = "NAME")]
    bugs: Vec<String>,
    #[arg(long, default_value = "text")]
    format: Format,
    /// Write the final objects as one JSON List
    #[arg(long, value_name = "FILE")]
    dump: Option<PathBuf>,
    #[command(flatten)]
    recordings: Recordings,
    #[command(flatten)]
    operators: OperatorFlags,
    /// Run an operator in lockstep under Delve: from its first start, or from a later one
    #[arg(long, value_name = "NAME[:START]", value_parser = operators::life)]
    debug: Option<Life>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Junit,
}

impl RunCommand {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let operators = self.operators.set_up(self.debug.clone())?;
        // All are read before any runs, so that bad input is told at once.
        let mut scenarios = Vec::new();
        for path in &self.paths {
            scenarios.extend(operators.loader.load_all(path)?);
        }
        if self.dump.is_some() && scenarios.len() > 1 {
            return Err(Failure::Usage(format!("--dump takes one scenario, and there are {}", scenarios.len())));
        }
        let [rbac, cover] = self.operators.outputs();
        self.recordings.check(&[self.dump.as_deref(), rbac, cover], &scenarios)?;
        operators.check()?;
        let mut reports = Vec::new();
        for scenario in &scenarios {
            let report = scenario.run(&self.options())?;
            if self.format == Format::Text {
                print(Rendering(&report).text(true))?;
            }
            reports.push(report);
        }
        let failed = reports.iter().filter(|report| !report.passed()).count();
        self.conclude(&reports, failed)?;
        self.recordings.write(&reports)?;
        operators.conclude(failed == 0)?.iter().for_each(|line| anstream::eprintln!("{}", inert(line)));
        write(self.dump.as_deref(), |out| reports.iter().try_for_each(|report| report.write_objects(&mut *out)))?;
        if failed == 0 { Ok(()) } else { Err(Failure::Check) }
    }

    fn options(&self) -> Options {
        let options = self.seed.into_iter().fold(Options::default(), Options::seed);
        let options = self.bugs.iter().fold(options, Options::bug);
        if self.recordings.need_the_trace() { options.keep_trace() } else { options }
    }

    fn conclude(&self, reports: &[Report], failed: usize) -> Result<(), Failure> {
        match self.format {
            Format::Text => print(format!(
                "{}: {} passed, {failed} failed\n",
                counted(reports.len(), "scenario"),
                reports.len() - failed
            )),
            Format::Json => {
                let scenarios: Vec<_> = reports.iter().map(|report| Rendering(report).json()).collect();
                print_json(&serde_json::json!({ "passed": failed == 0, "scenarios": scenarios }))
            }
            Format::Junit => print(junit::xml(reports.iter().map(junit::case))?),
        }
    }
}
