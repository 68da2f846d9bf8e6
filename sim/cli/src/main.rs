//! The `towtank` command: arguments in, reports out.

mod allocator;
mod bench;
mod check;
mod envtest;
mod explore;
mod failure;
mod go;
mod intake;
mod junit;
mod list;
mod logging;
mod operators;
mod progress;
mod recordings;
mod run;
mod seeds;
mod serve;
mod stopwatch;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use towtank::internal::{STARTER, inert, schema};

use crate::failure::{Failure, print};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// A Kubernetes control plane in one process, on virtual time. A seed gives the same run every time.
#[derive(Parser)]
#[command(
    name = "towtank",
    version,
    after_help = "Examples:
  towtank new web.yaml && towtank run web.yaml
  towtank explore web.yaml --time 30s
  helm template shop ./chart | towtank check -

Exit status: 0 passed, 1 a check failed, 2 bad input or usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenario files, plain manifests, or every scenario under a folder
    Run(run::RunCommand),
    /// See whether an application stays up through restarts, drains, the loss of a zone and an upgrade
    Check(check::Check),
    /// Run one scenario many times under generated faults, and shrink the first failure
    Explore(explore::Explore),
    /// Serve a cluster over HTTPS on loopback, for kubectl and clients in any language
    Serve(serve::Serve),
    /// Fill a folder for KUBEBUILDER_ASSETS, so that an envtest suite runs on towtank, and print its path
    Envtest(envtest::Envtest),
    /// Build a Go operator so that it runs on virtual time, and repeats by seed
    #[command(subcommand)]
    Go(go::Go),
    /// Measure reconcile throughput
    Bench(bench::Bench),
    /// Show what can be switched or checked
    List(list::List),
    /// Write a commented starter scenario
    New {
        /// A file that does not exist yet
        file: PathBuf,
    },
    /// Print the JSON Schema of scenario files, for editors
    Schema,
    /// Print a script that completes towtank's commands and flags
    #[command(after_help = "Example:\n  source <(towtank completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

fn main() -> ExitCode {
    logging::start();
    let outcome = envtest::stand_in().unwrap_or_else(|| execute(Arguments::parse().command));
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn execute(command: Command) -> Result<(), Failure> {
    match command {
        Command::Run(run) => run.execute(),
        Command::Check(check) => check.execute(),
        Command::Explore(explore) => explore.execute(),
        Command::Serve(serve) => serve.execute(),
        Command::Envtest(envtest) => envtest.execute(),
        Command::Go(go) => go.execute(),
        Command::Bench(bench) => bench.execute(),
        Command::List(list) => list.execute(),
        Command::New { file } => write_starter(&file),
        Command::Schema => print(schema() + "\n"),
        Command::Completions { shell } => print(completions(shell)),
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    towtank_apiserver::parse_duration(text)
        .filter(|time| !time.is_zero())
        .ok_or("expected a duration such as 30s or 5m")
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "towtank", &mut script);
    String::from_utf8_lossy(&script).into()
}

fn write_starter(path: &Path) -> Result<(), Failure> {
    File::create_new(path).and_then(|mut file| file.write_all(STARTER.as_bytes())).map_err(Failure::writing(path))?;
    print(format!("Wrote {}. Run it with `towtank run`.\n", inert(&path.to_string_lossy())))
}
