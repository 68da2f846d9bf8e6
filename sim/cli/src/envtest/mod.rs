//! `towtank envtest`, and the programs that envtest starts from its folder. Each is a link to this binary.

mod api_server;
mod etcd;
mod flags;
mod versions;

use std::convert::Infallible;
use std::io::Write;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use clap::Args;
use towtank::internal::inert;

use crate::failure::{Failure, print};

const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
/// It tells a folder that this command has filled from one with the real programs.
const MARK: &str = ".towtank";
const ORPHAN_CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
#[command(after_help = "Example:
  KUBEBUILDER_ASSETS=$(towtank envtest bin/towtank) go test ./...

The server reads these variables when a suite starts it:
  TOWTANK_CONTROLLERS  as --controllers of `serve`; by default none
  TOWTANK_NODES        as --nodes; by default 0
  TOWTANK_WEBHOOK_SERVICES  as --webhook-service, with commas between
  TOWTANK_HTML, TOWTANK_TRACE, TOWTANK_RBAC  as --html, --trace and --rbac")]
pub(crate) struct Envtest {
    /// The folder, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Envtest {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        versions::check_variable()?;
        let folder = std::path::absolute(&self.folder).map_err(Failure::writing(&self.folder))?;
        let own = env::current_exe().map_err(Failure::cannot("find this program"))?;
        let is_foreign =
            |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| !it.is_symlink() || !folder.join(MARK).exists());
        if let Some(path) = PROGRAMS.iter().map(|name| folder.join(name)).find(is_foreign) {
            return Err(Failure::Usage(format!(
                "{} exists and is not towtank's; choose another folder",
                path.display()
            )));
        }
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join(MARK), ""))
            .map_err(Failure::writing(&folder))?;
        for name in PROGRAMS {
            // A suite may be running from this folder, so each link takes the place of the last in one step.
            let link = tempfile::Builder::new().make_in(&folder, |path| std::os::unix::fs::symlink(&own, path));
            link.and_then(|link| Ok(link.persist(folder.join(name))?)).map_err(Failure::writing(&folder))?;
        }
        print(format!("{}\n", folder.display()))
    }
}

/// Acts as one of the programs, if this process was started by that name.
pub(crate) fn stand_in() -> Option<Result<(), Failure>> {
    let started_as = PathBuf::from(env::args_os().next()?);
    let arguments = || env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    let outcome = match started_as.file_name()?.to_str()? {
        "etcd" => etcd::run(arguments()),
        "kube-apiserver" => api_server::run(arguments()),
        "kubectl" => return Some(run_kubectl().map(drop)),
        _ => return None,
    };
    Some(outcome.inspect_err(tell_the_suite))
}

/// envtest throws its programs' output away unless it is asked not to, and would report only a timeout.
fn tell_the_suite(failure: &Failure) {
    let message = match failure {
        Failure::Check => return,
        Failure::Input(error) => error.to_string(),
        Failure::Usage(message) => format!("error: {}", inert(message)),
    };
    if fs::read_link("/proc/self/fd/2").is_ok_and(|own| own == Path::new("/dev/null")) {
        let suites = fs::OpenOptions::new().append(true).open(format!("/proc/{}/fd/2", parent_id()));
        _ = suites.and_then(|mut stream| writeln!(stream, "towtank: {message}"));
    }
}

fn run_kubectl() -> Result<Infallible, Failure> {
    let folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let mut programs = folders.iter().filter(|folder| !folder.join(MARK).exists()).map(|folder| folder.join("kubectl"));
    let missing = || Failure::Usage("towtank has no kubectl of its own, and there is none on the PATH".into());
    let program = programs.find(|program| program.is_file()).ok_or_else(missing)?;
    Err(Failure::cannot(format!("run {}", program.display()))(
        Command::new(&program).args(env::args_os().skip(1)).exec(),
    ))
}

/// Ends when the suite has, as one that panics or times out stops nothing.
fn orphaned() -> impl Future<Output = ()> {
    let parent = parent_id();
    async move {
        while parent_id() == parent {
            tokio::time::sleep(ORPHAN_CHECK_INTERVAL).await;
        }
    }
}
