//! A cluster on the wall clock, in a thread of its own, that answers HTTP requests from any other.
//!
//! It is driven as a scenario is, and its clients are a guest, so faults and invariants reach them as they do any other.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_channel::oneshot;
use towtank_apiserver::http::{self, HttpRequest, Response};
use towtank_apiserver::{Reason, Status};
use towtank_controllers::named;

use crate::catalog::bugs_named;
use crate::cluster::{Halt, Program, Settings};
use crate::driver::{Driver, WallClock};
use crate::error::Error;
use crate::guests::{RemoteClients, RemoteConnection, WatchBody};
use crate::invariants::built_in_checks;
use crate::plan::{Actor, ClusterSpec, ControllerSet, Ignore, Plan, Schedule, check_nodes};
use crate::trace::Retention;

/// A value may be nested 128 deep, and several walks of it recurse.
const STACK_BYTES: usize = 32 << 20;
/// How often the cluster looks whether anybody can still reach it.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);

/// What a served cluster has.
pub struct ServeSettings {
    /// Of the names and UIDs that it makes up.
    pub seed: u64,
    /// How many nodes have a kubelet.
    pub nodes: usize,
    /// As `--controllers` spells them.
    pub controllers: Vec<String>,
    /// The guards that are off.
    pub bugs: Vec<String>,
    /// Whether there is a default StorageClass.
    pub storage: bool,
    /// In PEM, the authority of whatever serves it.
    pub root_certificate: String,
    /// Is told of each object that asks for something that cannot be simulated.
    pub log: fn(&str),
}

/// A way to the cluster, which runs for as long as there is one.
#[derive(Clone)]
pub struct Served(Arc<RemoteConnection>);

/// What the cluster's thread has to tell.
pub struct Lifecycle {
    /// Fires once the controllers have started and done their first work.
    pub ready: oneshot::Receiver<()>,
    /// Fires, or is cancelled, if the cluster breaks down.
    pub stopped: oneshot::Receiver<()>,
}

impl Served {
    /// Starts the cluster, and returns before it is ready.
    pub fn start(settings: ServeSettings) -> Result<(Served, Lifecycle), Error> {
        let ServeSettings { seed, nodes, controllers, bugs, storage, root_certificate, log } = settings;
        check_nodes(nodes)?;
        let controllers = ControllerSet::named(&controllers)?;
        let plan = Plan {
            seed,
            cluster: ClusterSpec { nodes, storage, controllers, ..ClusterSpec::default() },
            bugs: bugs_named(&bugs)?,
            // A client may be Kubernetes' own controller manager, which these cannot tell from a user.
            ignore: built_in_checks().map(|(name, _)| Ignore::everywhere(name)).collect(),
            ..Plan::default()
        };
        let settings = Settings { root_certificate: root_certificate.into(), ..Settings::default() };
        Served::with_plan(plan, settings, move |halt| log(&halt.to_string()))
    }

    /// The plan's steps are taken before any client is let in. Nothing ends the run: what would is given to `report`.
    fn with_plan(
        plan: Plan,
        settings: Settings,
        report: impl Fn(Halt) + Send + 'static,
    ) -> Result<(Served, Lifecycle), Error> {
        let plan = Plan { schedule: Schedule::Immediate, max_events: Some(u64::MAX), ..plan };
        let (is_ready, ready) = oneshot::channel();
        let (is_running, stopped) = oneshot::channel::<()>();
        let served = Served(Arc::default());
        let connection = Arc::downgrade(&served.0);
        let thread = std::thread::Builder::new().name("cluster".into()).stack_size(STACK_BYTES);
        #[expect(clippy::disallowed_methods, reason = "a served cluster is not a run")]
        let spawned = thread.spawn(move || {
            drive(&plan, settings, connection, is_ready, report);
            drop(is_running);
        });
        spawned.map_err(|error| Error::new(format!("cannot start the cluster's thread: {error}")))?;
        Ok((served, Lifecycle { ready, stopped }))
    }

    /// The response and, for a watch, the rest of its body. Parsing and rendering happen on the caller's thread.
    pub async fn answer(&self, http: &HttpRequest<impl AsRef<[u8]>>) -> (Response, Option<WatchBody>) {
        let connection = self.0.lock().clone();
        let answer = match connection {
            Some(connection) => connection.answer(http).await.ok(),
            None => None,
        };
        let unavailable = || http::refusal(&Status::new(Reason::ServiceUnavailable, "the cluster is not running"));
        answer.unwrap_or_else(|| (unavailable(), None))
    }
}

fn drive(
    plan: &Plan,
    settings: Settings,
    connection: Weak<RemoteConnection>,
    is_ready: oneshot::Sender<()>,
    report: impl Fn(Halt),
) {
    let settings = Settings { start: WallClock::now(), retention: Retention::Nothing, ..settings };
    let driver = Driver::with_clock(plan, &settings, WallClock);
    driver.cluster.world().add_system_objects();
    if !plan.cluster.controllers.contains(named::NODE_LIFECYCLE) {
        driver.cluster.send_real_heartbeats();
    }
    while let Err(halt) = driver.run_until_idle() {
        report(halt);
    }
    driver.take_steps(&plan.steps).unwrap_or_else(&report);
    let program = Program::new(Actor::CLIENT, move |endpoint| RemoteClients::start(endpoint, connection.clone()));
    let clients = driver.cluster.add_guest(program);
    _ = is_ready.send(());
    while !clients.has_ended() {
        driver.run_until(driver.now() + LIVENESS_INTERVAL).unwrap_or_else(&report);
    }
}

#[cfg(test)]
mod tests;
