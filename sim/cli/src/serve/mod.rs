//! `towtank serve`: a cluster behind HTTPS on loopback.

mod connection;
mod credentials;
mod dialer;
mod kubeconfig;
mod listener;
mod rotation;
mod tls;
mod websocket;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use towtank::internal::{counted, inert};
use towtank_apiserver::{Config, Enforcement, User};

pub(crate) use self::connection::{Responder, accept};
pub(crate) use self::credentials::Credentials;
pub(crate) use self::dialer::{ServiceAddress, post_to_own};
use self::kubeconfig::Kubeconfig;
pub(crate) use self::listener::{Cluster, Listener, runtime};
use self::rotation::{Login, Rotation};
pub(crate) use self::tls::{Tls, certificates_in};
use crate::failure::{Failure, print};
use crate::recordings::Recordings;

#[derive(Args)]
#[command(after_help = "Examples:
  towtank serve --kubeconfig tank.kubeconfig --storage
  towtank serve --controllers none --html timeline.html
  towtank serve --webhook-service shop/webhooks=127.0.0.1:9443")]
pub(crate) struct Serve {
    /// Where to write the kubeconfig; it appears once the cluster is ready, and goes when it stops
    #[arg(long, default_value = "towtank.kubeconfig", value_name = "FILE")]
    kubeconfig: PathBuf,
    /// How many nodes, each with a kubelet
    #[arg(long, default_value_t = 3, value_name = "N")]
    nodes: usize,
    /// `all`, `none`, names, `all,-name`, or with an add-on, as in `all,cloud`
    #[arg(long, default_value = "all", value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    controllers: Vec<String>,
    /// The port on 127.0.0.1; any free one if this is 0
    #[arg(long, default_value_t = 0, value_name = "N")]
    port: u16,
    /// Add a default StorageClass
    #[arg(long)]
    storage: bool,
    /// Serve metrics.k8s.io, for `kubectl top`
    #[arg(long)]
    metrics: bool,
    /// Switch one guard off
    #[arg(long = "bug", value_name = "NAME")]
    bugs: Vec<String>,
    /// Whether webhooks, admission policies and Pod Security act
    #[arg(long, default_value = "enforce")]
    admission: Admission,
    /// Where on loopback to call the webhooks that refer to a Service
    #[arg(long = "webhook-service", value_name = "NAMESPACE/NAME[:PORT]=ADDRESS:PORT")]
    webhook_services: Vec<ServiceAddress>,
    /// Let in the clients whose certificates an authority in this PEM file has signed
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// A KubeSchedulerConfiguration, whose extenders on loopback are called
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,
    #[command(flatten)]
    login: Login,
    /// When it stops, write the smallest roles that allow what each client has asked for
    #[arg(long, value_name = "FILE")]
    rbac: Option<PathBuf>,
    #[command(flatten)]
    recordings: Recordings,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Admission {
    /// As in Kubernetes
    Enforce,
    /// No webhook is called, and a policy only warns
    Warn,
}

impl Serve {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let Serve { kubeconfig: path, nodes, controllers, port, storage, metrics, bugs, rbac, recordings, .. } = self;
        let credentials = Arc::new(Credentials::new().map_err(Failure::cannot("make credentials"))?);
        let rotation =
            Rotation::new(self.login, credentials.clone()).map_err(Failure::cannot("make a folder for credentials"))?;
        let mut authorities = vec![credentials.authority.der().clone()];
        authorities.extend(self.client_ca.as_deref().map(certificates_in).transpose()?.unwrap_or_default());
        let tls = credentials.tls(authorities)?;
        let enforces = self.admission == Admission::Enforce;
        let services = self.webhook_services;
        if !enforces && !services.is_empty() {
            return Err(Failure::Usage(
                "--admission warn calls no webhook, so --webhook-service would do nothing".into(),
            ));
        }
        let server = Config {
            admission: if enforces { Enforcement::Enforce } else { Enforcement::Warn },
            dials_loopback: enforces,
            webhook_targets: services.iter().map(|service| service.target.clone()).collect(),
            static_tokens: vec![(credentials.token.as_str().into(), User::admin())],
            token_keys: credentials.token_keys.clone(),
            ..Config::default()
        };
        let cluster = Cluster {
            nodes,
            controllers,
            bugs,
            storage,
            metrics,
            server,
            root_certificate: credentials.authority.pem(),
            authority: credentials.signer()?,
            scheduler_config: self.scheduler_config,
        };
        recordings.check(&[rbac.as_deref(), Some(&path)], &[])?;
        let listener = Listener { address: (Ipv4Addr::LOCALHOST, port).into(), tls, services, recordings, rbac };
        let announce = |url: &str| {
            kubeconfig::make_way(&path)?;
            let login = rotation.begin().map_err(Failure::cannot("issue a credential"))?;
            let kubeconfig = Kubeconfig::write(&path, url, &credentials, &login).map_err(Failure::writing(&path))?;
            let shown = std::path::absolute(&path).map_err(Failure::writing(&path))?;
            let shown =
                shlex::Quoter::new().allow_nul(true).quote(&shown.to_string_lossy()).unwrap_or_default().into_owned();
            print(format!("Serving {} at {url}\n  export KUBECONFIG={}\n", counted(nodes, "node"), inert(&shown)))?;
            Ok(kubeconfig)
        };
        runtime()?.block_on(listener.serve(cluster, announce, rotation.keep_renewing()))
    }
}
