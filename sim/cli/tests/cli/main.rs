//! The `towtank` binary, as scripts use it.

mod allocation;
mod check;
mod commands;
mod envtest;
mod explore;
mod lockstep;
mod manifests;
mod operators;
mod run;
mod serve;
mod timeline;
mod tools;
mod verdicts;
mod webhooks;

use std::path::Path;
use std::process::Command;

struct Output {
    code: i32,
    out: String,
    err: String,
}

impl Output {
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {}{}", self.out, self.err))
    }
}

fn towtank(folder: impl AsRef<Path>, arguments: &[&str]) -> Output {
    output_of(command(folder).args(arguments))
}

/// Runs a scenario that may start programs.
fn run_text(folder: &Path, scenario: &str, flags: &[&str]) -> Output {
    std::fs::write(folder.join("scenario.yaml"), scenario).unwrap();
    towtank(folder, &[&["run", "scenario.yaml", "--enable-exec"], flags].concat())
}

fn command(folder: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_towtank"));
    command.current_dir(folder).env_remove("CLICOLOR_FORCE").env_remove("RUST_LOG");
    command
}

fn output_of(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { code: output.status.code().unwrap(), out, err }
}
