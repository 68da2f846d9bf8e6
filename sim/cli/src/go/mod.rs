//! `towtank go build`: the user's own Go, with a standard library that runs in lockstep with a cluster.

mod edits;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clap::{Args, Subcommand};
use serde_json::Value;

use self::edits::RELEASES;
use crate::failure::Failure;

/// Go records its tags in a binary, which is how one is known. The number is that of the protocol.
pub(crate) const TAG: &str = "towtank_lockstep_1";
/// The first is Go's own, for a clock that stands still. The second keeps the C library from looking up names.
const OTHER_TAGS: &str = "faketime,netgo";

#[derive(Subcommand)]
pub(crate) enum Go {
    /// As `go build`, for a binary whose clock, timers and randomness come from the run
    #[command(after_help = "Example:\n  towtank go build -o bin/manager ./cmd")]
    Build(Passed),
    /// As `go vet`, with the same standard library
    #[command(hide = true)]
    Vet(Passed),
}

#[derive(Args)]
pub(crate) struct Passed {
    /// Those of the go command
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

impl Go {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let (verb, Passed { mut arguments }) = match self {
            Go::Build(passed) => ("build", passed),
            Go::Vet(passed) => ("vet", passed),
        };
        let folder = take_flag(&mut arguments, "C").map_or_else(|| ".".into(), PathBuf::from);
        let settings = settings(&folder)?;
        let setting = |name: &str| settings[name].as_str().unwrap_or_default();
        let mut standing: Vec<_> = setting("GOFLAGS").split_whitespace().map(String::from).collect();
        check(setting("GOVERSION"), setting("GOOS"), arguments.iter().chain(&standing))?;
        let own_tags = take_flag(&mut arguments, "tags").or_else(|| take_flag(&mut standing, "tags"));
        let tags = format!("-tags={TAG},{OTHER_TAGS},{}", own_tags.unwrap_or_default().replace(' ', ","));

        let scratch = tempfile::tempdir().map_err(Failure::cannot("make a temporary folder"))?;
        let root = editable_root(setting("GOROOT").as_ref(), setting("GOMODCACHE"), scratch.path())?;
        let overlay = scratch.path().join("overlay.json");
        fs::write(&overlay, edits::overlay(&root, scratch.path())?).map_err(Failure::writing(&overlay))?;
        let mut go = Command::new(Path::new(setting("GOROOT")).join("bin/go"));
        go.current_dir(folder).args([verb, &tags, "-overlay"]).arg(overlay).args(arguments);
        go.env("GOROOT", root).env("GOTOOLCHAIN", "local");
        go.env("CGO_ENABLED", env::var("CGO_ENABLED").unwrap_or_else(|_| "0".into()));
        if go.status().map_err(Failure::cannot("run go"))?.success() { Ok(()) } else { Err(Failure::Check) }
    }
}

/// Runs the go command to its end, and gives what it has printed.
pub(crate) fn ask(go: &mut Command) -> Result<String, Failure> {
    let output = go.output().map_err(Failure::cannot("run go"))?;
    if !output.status.success() {
        return Err(Failure::Usage(String::from_utf8_lossy(&output.stderr).trim().into()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Those of the toolchain that the module in a folder asks for.
fn settings(folder: &Path) -> Result<Value, Failure> {
    let names = ["GOFLAGS", "GOMODCACHE", "GOOS", "GOROOT", "GOVERSION"];
    let text = ask(Command::new("go").arg("-C").arg(folder).args(["env", "-json"]).args(names))?;
    serde_json::from_str(&text).map_err(Failure::cannot("read what `go env` says"))
}

fn check<'a>(version: &str, system: &str, mut arguments: impl Iterator<Item = &'a String>) -> Result<(), Failure> {
    let is_of = |release| version.strip_prefix(release).is_some_and(|rest| !rest.starts_with(char::is_numeric));
    let is_unfit = |it: &&String| ["asan", "msan", "overlay", "race"].iter().any(|name| value_of(it, name).is_some());
    let why = if !RELEASES.into_iter().any(is_of) {
        format!("needs {}, and this is {version}; GOTOOLCHAIN chooses another", RELEASES.join(" or "))
    } else if system != "linux" {
        format!("needs Linux, and this is a build for {system}")
    } else if let Some(flag) = arguments.find(is_unfit) {
        format!("does not work with {flag}")
    } else {
        return Ok(());
    };
    Err(Failure::Usage(format!("lockstep {why}. A binary that is built as usual runs on the wall clock")))
}

/// If an argument is this flag, the value that it has after a `=`, if any.
fn value_of<'a>(argument: &'a str, flag: &str) -> Option<Option<&'a str>> {
    let rest = argument.strip_prefix("--").or(argument.strip_prefix('-'))?.strip_prefix(flag)?;
    if rest.is_empty() { Some(None) } else { rest.strip_prefix('=').map(Some) }
}

/// Takes a flag and its value out. Of several, the last counts.
fn take_flag(arguments: &mut Vec<String>, flag: &str) -> Option<String> {
    let mut last = None;
    while let Some(index) = arguments.iter().position(|argument| value_of(argument, flag).is_some()) {
        let joined = value_of(&arguments.remove(index), flag).flatten().map(String::from);
        last = joined.or_else(|| (index < arguments.len()).then(|| arguments.remove(index)));
    }
    last
}

/// Go takes no overlay of its module cache, which is where it keeps a toolchain that it has fetched.
fn editable_root(root: &Path, module_cache: &str, scratch: &Path) -> Result<PathBuf, Failure> {
    if module_cache.is_empty() || !root.starts_with(module_cache) {
        return Ok(root.into());
    }
    let link = scratch.join("go");
    std::os::unix::fs::symlink(root, &link).map_err(Failure::writing(&link))?;
    Ok(link)
}
