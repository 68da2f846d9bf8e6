//! The life of a served cluster, from its port to what it writes when it stops. `serve` and the drop-in share it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use futures_channel::mpsc::UnboundedReceiver;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use towtank::internal::{Call, Lifecycle, ServeSettings, Served, inert};
use towtank_apiserver::Config;
use towtank_apiserver::pki::Authority;

use super::dialer::{self, ServiceAddress};
use super::{Tls, connection};
use crate::failure::Failure;
use crate::recordings::Recordings;

/// What is served.
pub(crate) struct Cluster {
    pub(crate) nodes: usize,
    pub(crate) controllers: Vec<String>,
    pub(crate) bugs: Vec<String>,
    pub(crate) storage: bool,
    pub(crate) metrics: bool,
    pub(crate) server: Config,
    pub(crate) root_certificate: String,
    pub(crate) authority: Arc<Authority>,
    pub(crate) scheduler_config: Option<PathBuf>,
}

/// How it is served.
pub(crate) struct Listener {
    /// It must be on loopback.
    pub(crate) address: SocketAddr,
    pub(crate) tls: Tls,
    pub(crate) services: Vec<ServiceAddress>,
    pub(crate) recordings: Recordings,
    pub(crate) rbac: Option<PathBuf>,
}

pub(crate) fn runtime() -> Result<Runtime, Failure> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::cannot("start"))
}

impl Listener {
    /// Serves until a signal or `end` comes. `announce` is given the URL once the cluster is ready, and what it returns
    /// is kept until the end.
    pub(crate) async fn serve<T>(
        self,
        Cluster { nodes, controllers, bugs, storage, metrics, server, root_certificate, authority, scheduler_config }: Cluster,
        announce: impl FnOnce(&str) -> Result<T, Failure>,
        end: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let Listener { address, tls, services, recordings, rbac } = self;
        recordings.check(&[rbac.as_deref()], &[])?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::cannot("handle signals"))?;
        let mut terminate = signal(SignalKind::terminate()).map_err(Failure::cannot("handle signals"))?;
        let (served, Lifecycle { ready, stopped, calls }) = Served::start(ServeSettings {
            seed: getrandom::u64().map_err(Failure::cannot("get randomness"))?,
            nodes,
            controllers,
            bugs,
            storage,
            metrics,
            server,
            root_certificate,
            authority,
            scheduler_config,
            keeps_trace: recordings.need_the_trace(),
            keeps_roles: rbac.is_some(),
            log: |what| anstream::eprintln!("warning: {}", inert(what)),
        })?;
        let socket =
            TcpListener::bind(address).await.map_err(Failure::cannot(format!("use port {}", address.port())))?;
        let url = format!("https://{}", socket.local_addr().map_err(Failure::cannot("listen"))?);
        ready.await.or(Err(Failure::Check))?;
        let _kept_until_the_end = announce(&url)?;
        tokio::spawn(make_calls(calls, services.into()));
        tokio::select! {
            () = connection::accept(socket, served.clone(), Some(tls.into())) => {}
            _ = stopped => return Err(Failure::Check),
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            () = end => {}
        }
        recordings.write(served.report().await.as_slice())?;
        rbac.zip(served.roles())
            .map_or(Ok(()), |(path, roles)| std::fs::write(&path, roles).map_err(Failure::writing(&path)))
    }
}

async fn make_calls(mut calls: UnboundedReceiver<Call>, services: Arc<[ServiceAddress]>) {
    while let Ok(call) = calls.recv().await {
        let services = services.clone();
        tokio::spawn(async move {
            let answer = dialer::post(&call.call_out, &services).await;
            call.answer(answer);
        });
    }
}
