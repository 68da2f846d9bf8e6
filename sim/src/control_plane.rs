//! Kubernetes' own controller manager and scheduler, in lockstep and in the place of the built-in ones.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use towtank_controllers::{Bugs, named};

use crate::cluster::{Halt, Patience, Settings};
use crate::driver::{Driver, Grace, LEAST_QUIET, play};
use crate::error::Error;
use crate::guests::{Launcher, ProcessGuest};
use crate::plan::real_names::REAL_NAMES;
use crate::plan::{ClusterSpec, Command, Leniency, MOST_REPLICAS, Operator, Plan, ProcessId, RateLimit};
use crate::programs::Secrets;

/// What every report says.
pub(crate) const NOTE: &str = "Kubernetes' own controllers ran in lockstep. Their syncs and caches cannot be seen, so \
    their promises, `ownership`, `own-jobs-only` and `fresh-caches` were not checked, and no race is recognised";

/// Before the first step, in which they list what there is and the first takes the lead.
const WARM_UP: Duration = Duration::from_secs(5);
const HEAD_START: Duration = Duration::from_secs(1);

/// Beyond the [timetable].
pub(crate) const PATIENCE: Patience =
    Patience { quiet: LEAST_QUIET, retry: Duration::ZERO, start: Duration::ZERO, longest: Duration::from_mins(1) };

/// As long as `settle` waits for a timer of a built-in controller.
pub(crate) const GRACE: Grace =
    Grace { least: Duration::from_mins(2), after_error: Duration::ZERO, interval: Duration::from_secs(1) };

static MANAGERS: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..MOST_REPLICAS).map(|it| ProcessId::ControllerManager(it).to_string()).collect());

/// There are none if the cluster has the built-in controllers.
pub(crate) fn commands(cluster: &ClusterSpec) -> Vec<(ProcessId, Command)> {
    let Some(folder) = &cluster.control_plane else { return Vec::new() };
    let manager = manager(cluster, folder);
    let managers = (0..cluster.controller_managers).map(|it| (ProcessId::ControllerManager(it), manager.clone()));
    let limit = cluster.rate_limit.map(|_| RateLimit::OF_SCHEDULER);
    let scheduler = command(folder, "kube-scheduler", limit, ["--leader-elect=false".into()]);
    managers
        .chain(cluster.controllers.contains(named::SCHEDULER).then_some((ProcessId::Scheduler, scheduler)))
        .collect()
}

fn manager(cluster: &ClusterSpec, folder: &Path) -> Command {
    let wanted = REAL_NAMES.iter().filter(|it| cluster.controllers.iter().any(|own| own.name == it.controller));
    // towtank has no such controller, but the real scheduler waits for the claims that it makes.
    let claims = cluster.controllers.contains(named::SCHEDULER).then_some("resourceclaim");
    let wanted = Vec::from_iter(wanted.filter_map(|it| it.flag).chain(claims).map(|it| format!("{it}-controller")));
    let flags = [
        format!("--controllers={}", wanted.join(",")),
        format!("--leader-elect={}", cluster.lock().is_some()),
        format!("--feature-gates=WatchListClient={}", cluster.streams_lists),
        format!("--cluster-cidr={}", cluster.pod_network.unwrap_or_default()),
        "--allocate-node-cidrs".into(),
        "--root-ca-file=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt".into(),
    ];
    command(folder, "kube-controller-manager", cluster.rate_limit, flags)
}

fn command(folder: &Path, program: &str, limit: Option<RateLimit>, flags: impl IntoIterator<Item = String>) -> Command {
    // To client-go, a rate below zero is no limit.
    let limits = match limit {
        Some(RateLimit { qps, burst }) => vec![format!("--kube-api-qps={qps}"), format!("--kube-api-burst={burst}")],
        None => vec!["--kube-api-qps=-1".into()],
    };
    let words = [format!("./{program}"), "--secure-port=0".into()].into_iter().chain(limits).chain(flags);
    Command { words: words.collect(), folder: folder.into() }
}

/// How long each `settle` takes the built-in controllers. The timers of the real ones cannot be seen, but are much the same.
pub(crate) fn timetable(plan: &Plan) -> Result<VecDeque<Duration>, Error> {
    let cluster = ClusterSpec { control_plane: None, ..plan.cluster.clone() };
    let plan = Plan { cluster, leniency: Leniency { everything: true, ..Leniency::default() }, ..plan.clone() };
    Ok(play(&plan, &Settings::default(), |_| ())?.driver.timetable.take().taken)
}

/// With them, the first step is taken at the time that the given ones name.
pub(crate) fn settings_for(plan: &Plan, settings: Settings) -> Result<Settings, Error> {
    if plan.cluster.control_plane.is_none() {
        return Ok(settings);
    } else if plan.bugs != Bugs::default() {
        return Err(Error::new("a real control plane has no guards to switch off")
            .help("change its source, and build it again"));
    }
    let start = settings.start.plus_seconds(-WARM_UP.as_secs().cast_signed());
    Ok(Settings { start, root_certificate: Secrets::fixed().authority.as_str().into(), ..settings })
}

/// Starts them, and runs the cluster until its first step is due.
pub(crate) fn warm_up(
    driver: &Driver,
    launcher: &Arc<dyn Launcher>,
    plan: &Plan,
    is_reported: bool,
) -> Result<(), Halt> {
    let mut commands = commands(&plan.cluster);
    if commands.is_empty() {
        return Ok(());
    }
    let is_standby = |process| matches!(process, ProcessId::ControllerManager(1..));
    commands.sort_by_key(|(process, _)| is_standby(*process));
    for (process, command) in commands {
        if is_standby(process) {
            driver.run_until(driver.began + HEAD_START)?;
        }
        let name =
            if let ProcessId::ControllerManager(replica) = process { &MANAGERS[replica] } else { named::SCHEDULER };
        let program = Operator { processes: vec![name], command, env: [].into(), account: None, webhooks: [].into() };
        driver.cluster.add_guest(ProcessGuest::program(
            launcher.clone(),
            &program,
            (process, name),
            plan.seed,
            is_reported,
        ));
    }
    driver.run_until(driver.began + WARM_UP)
}
