//! Operators that are programs: the flags for them, and starting each in the way that it was built for.

mod build;
mod coverage;
mod frames;
mod lockstep;
mod wall_clock;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fs};

use clap::Args;
use towtank::internal::{Child, Command, Intake, Launch, Launcher, Launching, Loader, Pace, start_preloaded};

use self::build::{Builds, Sort};
use self::coverage::Coverage;
use self::lockstep::{Lockstep, Terms};
use self::wall_clock::Network;
use crate::failure::Failure;

#[derive(Args)]
#[command(next_help_heading = "Operators")]
pub(crate) struct OperatorFlags {
    /// Start a program as an operator, or in the place of the file's own of that name; repeatable
    #[arg(long = "operator", value_name = "NAME=COMMAND", value_parser = operator)]
    operators: Vec<(String, Command)>,
    /// Run the kube-controller-manager and kube-scheduler in this folder, from `towtank go build`, in the place of the built-in ones
    #[arg(long, value_name = "DIR", value_parser = |path: &str| fs::canonicalize(path))]
    control_plane: Option<PathBuf>,
    /// Let a file start the programs that it names
    #[arg(long)]
    enable_exec: bool,
    /// If all passes, write the smallest roles that allow what each operator has asked for
    #[arg(long, value_name = "FILE")]
    rbac: Option<PathBuf>,
    /// Write which lines were reached in a build with -cover, for `go tool cover`
    #[arg(long, value_name = "FILE")]
    cover: Option<PathBuf>,
    /// How long an operator in lockstep may run without blocking, by the wall clock
    #[arg(long, value_name = "DURATION", value_parser = crate::duration, default_value = "20s")]
    busy_limit: Duration,
}

/// One life of one process, counted from 1.
#[derive(Clone)]
pub(crate) struct Life(String, u32);

/// What the flags have set up, for as long as a command runs.
pub(crate) struct Operators<'a> {
    flags: &'a OperatorFlags,
    processes: Arc<Processes>,
    pub(crate) loader: Loader,
}

struct Processes {
    builds: Builds,
    coverage: Coverage,
    busy_limit: Duration,
    debugged: Option<Life>,
    /// Set once that life has begun.
    has_debugged: OnceLock<()>,
    network: OnceLock<Result<Network, String>>,
}

fn operator(text: &str) -> Result<(String, Command), String> {
    let form = "expected a name and a command, such as manager='bin/manager --leader-elect'";
    let (name, command) = text.split_once('=').ok_or(form)?;
    let words = shlex::split(command).filter(|words| !words.is_empty()).ok_or(form)?;
    let folder = env::current_dir().map_err(|why| format!("there is no current folder: {why}"))?;
    Ok((name.into(), Command { words, folder }))
}

pub(crate) fn life(text: &str) -> Result<Life, &'static str> {
    let (name, number) = text.split_once(':').unwrap_or((text, "1"));
    let number = number.parse().ok().filter(|number| *number > 0);
    Ok(Life(name.into(), number.ok_or("expected a name, or for a later start of it, such as manager:2")?))
}

impl OperatorFlags {
    pub(crate) fn outputs(&self) -> [Option<&Path>; 2] {
        [self.rbac.as_deref(), self.cover.as_deref()]
    }

    pub(crate) fn set_up(&self, debugged: Option<Life>, intake: Intake) -> Result<Operators<'_>, Failure> {
        let is_repeated = |name| self.operators.iter().filter(|(other, _)| other == name).count() > 1;
        if let Some((name, _)) = self.operators.iter().find(|(name, _)| is_repeated(name)) {
            return Err(Failure::Usage(format!("--operator names {name} twice")));
        }
        let processes = Arc::new(Processes {
            builds: Builds::default(),
            coverage: Coverage::default(),
            busy_limit: self.busy_limit,
            debugged,
            has_debugged: OnceLock::new(),
            network: OnceLock::new(),
        });
        let launching = Some(Launching::new(processes.clone(), self.rbac.is_some()));
        let (operators, control_plane) = (self.operators.clone(), self.control_plane.clone());
        let loader = Loader { operators, control_plane, enables_exec: self.enable_exec, launching, intake };
        Ok(Operators { flags: self, processes, loader })
    }
}

impl Operators<'_> {
    /// Fails if a flag would do nothing for the programs of the scenarios that have been read.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        let builds = self.processes.builds.all();
        let lacking = if self.flags.rbac.is_some() && builds.is_empty() {
            "--rbac needs an operator"
        } else if self.flags.cover.is_some() && !builds.iter().any(|build| build.covers) {
            "--cover needs an operator from `towtank go build -cover`"
        } else if self.processes.debugged.is_some() && !builds.iter().any(|build| build.sort == Sort::Go) {
            "--debug needs an operator from `towtank go build`"
        } else {
            return Ok(());
        };
        Err(Failure::Usage(lacking.into()))
    }

    /// Writes the files that were asked for, and says what has come of the runs beside their verdict.
    pub(crate) fn conclude(&self, has_passed: bool) -> Result<Vec<String>, Failure> {
        if let Some(Life(name, number)) =
            self.processes.debugged.as_ref().filter(|_| self.processes.has_debugged.get().is_none())
        {
            return Err(Failure::Usage(format!("there was no start number {number} of {name} to debug")));
        }
        let mut lines = self.processes.coverage.conclude(self.flags.cover.as_deref())?;
        match self.flags.rbac.as_ref().zip(self.loader.launching.as_ref().and_then(Launching::roles)) {
            None => {}
            Some((path, roles)) if has_passed => fs::write(path, roles).map_err(Failure::writing(path))?,
            Some((path, _)) => {
                lines.push(format!("{} is not written, as a run that fails may not ask for all", path.display()))
            }
        }
        Ok(lines)
    }
}

impl Launcher for Processes {
    fn pace_of(&self, command: &Command) -> Result<Pace, String> {
        Ok(if self.builds.of(command)?.sort == Sort::Other { Pace::WallClock } else { Pace::Lockstep })
    }

    fn launch(&self, launch: Launch) -> Result<Box<dyn Child>, String> {
        let build = self.builds.of(launch.command)?;
        let started: Result<Box<dyn Child>, _> = match build.sort {
            Sort::Go => {
                let is_it = |Life(name, number): &Life| (name.as_str(), *number) == (launch.process, launch.life + 1);
                let is_debugged = launch.is_reported
                    && self.debugged.as_ref().is_some_and(is_it)
                    && self.has_debugged.set(()).is_ok();
                let counters = build.covers.then(|| self.coverage.folder()).transpose()?;
                let terms = Terms { busy_limit: self.busy_limit, counters, is_debugged };
                Lockstep::start(&build.program, launch, &terms).map(|it| Box::new(it) as _)
            }
            Sort::Rust => start_preloaded(&build.program, launch, self.busy_limit),
            Sort::Other => {
                let network = self.network.get_or_init(Network::start).as_ref()?;
                network.launch(&build.program, launch).map(|it| Box::new(it) as _)
            }
        };
        started.map_err(|why| why.to_string())
    }
}
