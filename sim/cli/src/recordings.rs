//! The files that a command writes beside its report.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use clap::Args;
use towtank::internal::Rendering;
use towtank::internal::is_input_of;
use towtank::{Report, Scenario};

use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct Recordings {
    /// Write everything that happened as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub(crate) trace: Option<PathBuf>,
    /// Write a timeline as one page that works offline
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
}

impl Recordings {
    pub(crate) fn need_the_trace(&self) -> bool {
        self.trace.is_some() || self.html.is_some()
    }

    /// Fails, before any work is done, if these or the `other` outputs have no folder or would overwrite something.
    pub(crate) fn check(&self, other: &[Option<&Path>], scenarios: &[Scenario]) -> Result<(), Failure> {
        if self.html.is_some() && scenarios.len() > 1 {
            return Err(Failure::Usage(format!("--html takes one scenario, and there are {}", scenarios.len())));
        }
        let mut taken = Vec::new();
        for output in other.iter().chain(&[self.trace.as_deref(), self.html.as_deref()]).flatten() {
            let folder =
                Path::new(".").join(output).with_file_name("").canonicalize().map_err(Failure::writing(output))?;
            let place = folder.join(output.file_name().unwrap_or_default());
            if output.is_dir() {
                return Err(Failure::Usage(format!("{} is a folder", output.display())));
            } else if scenarios.iter().any(|scenario| is_input_of(scenario, output)) {
                return Err(Failure::Usage(format!("{} is an input, and would be overwritten", output.display())));
            } else if taken.contains(&place) {
                return Err(Failure::Usage(format!("two outputs would go to {}", output.display())));
            }
            taken.push(place);
        }
        Ok(())
    }

    pub(crate) fn write(&self, reports: &[Report]) -> Result<(), Failure> {
        write(self.trace.as_deref(), |out| reports.iter().try_for_each(|report| report.write_trace(&mut *out)))?;
        write(self.html.as_deref(), |out| reports.iter().try_for_each(|report| Rendering(report).write_html(&mut *out)))
    }
}

pub(crate) fn write(
    path: Option<&Path>,
    contents: impl Fn(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<(), Failure> {
    let Some(path) = path else { return Ok(()) };
    File::create(path).and_then(|file| contents(&mut BufWriter::new(file))).map_err(Failure::writing(path))
}
