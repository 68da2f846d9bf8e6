//! `towtank serve`: a cluster behind HTTPS on loopback.

mod connection;
mod credentials;
mod kubeconfig;

use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use towtank::internal::{Lifecycle, ServeSettings, Served, counted, inert};

use self::credentials::Credentials;
use self::kubeconfig::Kubeconfig;
use crate::failure::{Failure, print};

/// How long to wait when a connection cannot be accepted, as when the process is out of descriptors.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(50);

#[derive(Args)]
#[command(after_help = "Examples:
  towtank serve --kubeconfig tank.kubeconfig --storage
  towtank serve --controllers none")]
pub(crate) struct Serve {
    /// Where to write the kubeconfig; it appears once the cluster is ready, and goes when it stops
    #[arg(long, default_value = "towtank.kubeconfig", value_name = "FILE")]
    kubeconfig: PathBuf,
    /// How many nodes, each with a kubelet
    #[arg(long, default_value_t = 3, value_name = "N")]
    nodes: usize,
    /// `all`, `none`, names, or `all,-name`
    #[arg(long, default_value = "all", value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    controllers: Vec<String>,
    /// The port on 127.0.0.1; any free one if this is 0
    #[arg(long, default_value_t = 0, value_name = "N")]
    port: u16,
    /// Add a default StorageClass
    #[arg(long)]
    storage: bool,
    /// Switch one guard off
    #[arg(long = "bug", value_name = "NAME")]
    bugs: Vec<String>,
}

fn cannot(what: impl std::fmt::Display) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::Usage(format!("cannot {what}: {error}"))
}

impl Serve {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot("start"))?;
        runtime.block_on(self.serve())
    }

    async fn serve(self) -> Result<(), Failure> {
        let Serve { kubeconfig: path, nodes, controllers, port, storage, bugs } = self;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot("handle signals"))?;
        let mut terminate = signal(SignalKind::terminate()).map_err(cannot("handle signals"))?;
        let seed = getrandom::u64().map_err(io::Error::from).map_err(cannot("get randomness"))?;
        let log = |what: &str| anstream::eprintln!("warning: {}", inert(what));
        let credentials = Arc::new(Credentials::new().map_err(io::Error::other).map_err(cannot("make credentials"))?);
        let root_certificate = credentials.authority.clone();
        let (served, Lifecycle { ready, stopped }) =
            Served::start(ServeSettings { seed, nodes, controllers, bugs, storage, root_certificate, log })?;
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot(format!("use port {port}")))?;
        let url = format!("https://{}", listener.local_addr().map_err(cannot("listen"))?);
        kubeconfig::make_way(&path)?;
        let serving = async {
            ready.await.or(Err(Failure::Check))?;
            let _removed_at_the_end = Kubeconfig::write(&path, &url, &credentials).map_err(Failure::writing(&path))?;
            let shown = std::path::absolute(&path).map_err(Failure::writing(&path))?;
            let shown =
                shlex::Quoter::new().allow_nul(true).quote(&shown.to_string_lossy()).unwrap_or_default().into_owned();
            print(format!("Serving {} at {url}\n  export KUBECONFIG={}\n", counted(nodes, "node"), inert(&shown)))?;
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => {
                        drop(tokio::spawn(connection::serve(socket, served.clone(), credentials.clone())))
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_BACK_OFF).await,
                }
            }
        };
        tokio::select! {
            failure = serving => failure,
            _ = stopped => Err(Failure::Check),
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    }
}
