//! Which lines the builds with `-cover` have reached, in all their lives together.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use tempfile::TempDir;

use crate::failure::Failure;
use crate::go;

/// The folder that each life writes its counters to. There is none until one is started.
#[derive(Default)]
pub(super) struct Coverage(OnceLock<Result<TempDir, String>>);

impl Coverage {
    pub(super) fn folder(&self) -> Result<&Path, String> {
        let made = self.0.get_or_init(|| TempDir::new().map_err(|why| format!("cannot make a folder: {why}")));
        Ok(made.as_ref()?.path())
    }

    /// Writes the profile if it is wanted, and gives Go's line for each package.
    pub(super) fn conclude(&self, profile: Option<&Path>) -> Result<Vec<String>, Failure> {
        let Some(Ok(counters)) = self.0.get() else { return Ok(Vec::new()) };
        let covdata = |verb| {
            let mut go = Command::new("go");
            go.args(["tool", "covdata", verb, "-i"]).arg(counters.path());
            go
        };
        if let Some(profile) = profile {
            go::ask(covdata("textfmt").arg("-o").arg(profile))?;
        }
        let shares = go::ask(&mut covdata("percent"))?;
        Ok(shares.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect())
    }
}
