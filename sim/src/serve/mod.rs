//! A cluster on the wall clock, in a thread of its own, that answers HTTP requests from any other.
//!
//! It is driven as a scenario is, and its clients are a guest, so faults and invariants reach them as they do any other.

mod control;
mod metrics;
#[cfg(test)]
mod roles_tests;
#[cfg(test)]
mod tests;
mod thread;

use std::path::PathBuf;
use std::sync::Arc;

use futures_channel::{mpsc, oneshot};
use towtank_apiserver::http::{self, HttpRequest, header};
use towtank_apiserver::pki::Authority;
use towtank_apiserver::{Config, Credential, Destination, Reason, Status};

use self::thread::ClusterThread;
use crate::catalog::bugs_named;
use crate::cluster::{Halt, LeastRoles, Settings};
use crate::error::Error;
use crate::guests::{Answered, Call};
use crate::invariants::built_in_checks;
use crate::plan::{ClusterSpec, ControllerSet, Ignore, Plan, ProcessId, check_nodes};
use crate::report::Report;
use crate::scenario::read_scheduler_config;
use crate::trace::Retention;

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
    /// Whether it serves `metrics.k8s.io`.
    pub metrics: bool,
    /// How its API server is set up.
    pub server: Config,
    /// In PEM, the authority of whatever serves it.
    pub root_certificate: String,
    /// What signs the certificates that it issues.
    pub authority: Arc<Authority>,
    /// The file with the configuration of its scheduler.
    pub scheduler_config: Option<PathBuf>,
    /// Whether it keeps all that happens, for a [report](Served::report).
    pub keeps_trace: bool,
    /// Whether it notes what its clients need, for their [roles](Served::roles).
    pub keeps_roles: bool,
    /// Is told of each denial, and of each object that asks for something that cannot be simulated.
    pub log: fn(&str),
}

/// A way to the cluster, which runs for as long as there is one.
#[derive(Clone)]
pub struct Served {
    cluster: Arc<ClusterThread>,
    keeps_trace: bool,
    has_metrics: bool,
    roles: Option<Arc<LeastRoles>>,
}

/// What the cluster's thread has to tell.
pub struct Lifecycle {
    /// Fires once the controllers have started and done their first work.
    pub ready: oneshot::Receiver<()>,
    /// Fires, or is cancelled, if the cluster breaks down.
    pub stopped: oneshot::Receiver<()>,
    /// Those that the server wants made.
    pub calls: mpsc::UnboundedReceiver<Call>,
}

impl Served {
    /// Starts the cluster, and returns before it is ready.
    pub fn start(given: ServeSettings) -> Result<(Served, Lifecycle), Error> {
        let ServeSettings { seed, nodes, storage, log, .. } = given;
        check_nodes(nodes)?;
        let controllers = ControllerSet::named(&given.controllers)?;
        let scheduler = given.scheduler_config.as_deref().map(read_scheduler_config).transpose()?;
        let dialler = Config { dials_loopback: true, ..given.server.clone() };
        let mut prefixes = scheduler.iter().flat_map(|it| &it.extenders).map(|it| &it.url_prefix);
        if let Some(url) = prefixes.find(|url| !dialler.reaches(url, &Destination::at(url))) {
            return Err(Error::new(format!(
                "the extender at {url} is not on loopback, and towtank dials nothing else"
            ))
            .help("if that is a Service, say where it is with --webhook-service"));
        }
        let plan = Plan {
            seed,
            cluster: ClusterSpec {
                nodes,
                storage: storage.into(),
                controllers,
                scheduler,
                server: given.server.into(),
                ..ClusterSpec::default()
            },
            bugs: bugs_named(&given.bugs)?,
            // A client may be Kubernetes' own controller manager, which these cannot tell from a user.
            ignore: built_in_checks().map(|(name, _)| Ignore::everywhere(name)).collect(),
            ..Plan::default()
        };
        let retention = if given.keeps_trace { Retention::Whole } else { Retention::Nothing };
        let settings = Settings {
            root_certificate: given.root_certificate.into(),
            authority: Some(given.authority),
            retention,
            ..Settings::default()
        };
        let roles = given.keeps_roles.then(Arc::default);
        let (served, lifecycle) = Served::with_plan(plan, settings, roles, move |halt| log(&halt.to_string()))?;
        Ok((Served { has_metrics: given.metrics, ..served }, lifecycle))
    }

    /// Nothing ends the run: what would is given to `report`.
    fn with_plan(
        plan: Plan,
        settings: Settings,
        roles: Option<Arc<LeastRoles>>,
        report: impl Fn(Halt) + Send + 'static,
    ) -> Result<(Served, Lifecycle), Error> {
        let keeps_trace = settings.retention == Retention::Whole;
        let (cluster, lifecycle) = ClusterThread::start(plan, settings, roles.clone(), report)?;
        Ok((Served { cluster: Arc::new(cluster), keeps_trace, has_metrics: false, roles }, lifecycle))
    }

    /// Parsing and rendering happen on the caller's thread. The body is an error if it could not be read.
    pub async fn answer(
        &self,
        http: HttpRequest<Result<impl AsRef<[u8]>, Status>>,
        credential: Credential,
    ) -> Answered {
        let agent = http.headers().get(header::USER_AGENT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let client = ProcessId::client(agent.split(['/', ' ']).next().filter(|it| !it.is_empty()).unwrap_or("unknown"));
        let Some(connection) = self.cluster.connection() else { return (http::refusal(&unavailable()), None) };
        let (head, body) = http.into_parts();
        let answered = match body {
            Err(status) => {
                connection.of_client(client, credential).refuse(&HttpRequest::from_parts(head, ()), &status).await
            }
            Ok(body) if head.uri.path().starts_with(control::PREFIX) => {
                let response = self.control(HttpRequest::from_parts(head, body.as_ref().to_vec()), credential).await;
                Ok((response.unwrap_or_else(|status| http::refusal(&status)), None))
            }
            Ok(body) if self.has_metrics && metrics::concerns(head.uri.path()) => {
                let http = HttpRequest::from_parts(head, body.as_ref().to_vec());
                let response = self.metrics(&http).await.unwrap_or_else(|status| http::refusal(&status));
                connection.of_client(client, credential).pass(&http, response).await
            }
            Ok(body) => connection.of_client(client, credential).answer(&HttpRequest::from_parts(head, body)).await,
        };
        answered.unwrap_or_else(|_| (http::refusal(&unavailable()), None))
    }

    /// All that has happened so far, if it is kept.
    pub async fn report(&self) -> Option<Report> {
        if self.keeps_trace { self.cluster.ask(|cluster| cluster.report()).await } else { None }
    }

    /// In YAML, the smallest roles for what each client has asked so far, if that is noted.
    pub fn roles(&self) -> Option<String> {
        self.roles.as_ref().map(|roles| roles.to_yaml())
    }
}

fn unavailable() -> Status {
    Status::new(Reason::ServiceUnavailable, "the cluster is not running")
}
