//! What envtest starts as etcd. It stores nothing: it says that it is healthy, and whether it has had a server before.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http_body_util::{Empty, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};

use super::flags::Flags;
use super::orphaned;
use crate::failure::{Failure, print};
use crate::serve::runtime;

const CLAIM: &str = "/towtank/claim";
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn run(arguments: Vec<String>) -> Result<(), Failure> {
    let mut flags = Flags::parse(arguments)?;
    if flags.asks_for_help() {
        return print("towtank stands in for etcd here, and stores nothing.\n".into());
    }
    // The others say how to store what is never stored.
    let address =
        flags.read("listen-client-urls", |url| address_of(url).ok_or("expected an http URL on loopback".into()))?;
    let address = address.ok_or_else(|| Failure::Usage("--listen-client-urls is missing".into()))?;
    runtime()?.block_on(async {
        let mut terminate = signal(SignalKind::terminate()).map_err(Failure::cannot("handle signals"))?;
        let socket =
            TcpListener::bind(address).await.map_err(Failure::cannot(format!("use port {}", address.port())))?;
        let accept = async {
            while let Ok((socket, _)) = socket.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(answer)));
            }
        };
        tokio::select! {
            () = accept => {}
            () = orphaned() => {}
            _ = terminate.recv() => {}
        }
        Ok(())
    })
}

async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
    let (status, body) = match request.uri().path() {
        "/health" => (StatusCode::OK, r#"{"health":"true"}"#),
        CLAIM if IS_CLAIMED.swap(true, Ordering::Relaxed) => (StatusCode::CONFLICT, ""),
        CLAIM => (StatusCode::OK, ""),
        _ => (StatusCode::NOT_IMPLEMENTED, "towtank has no etcd"),
    };
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    Ok(response)
}

fn address_of(url: &str) -> Option<SocketAddr> {
    let address = url.strip_prefix("http://")?.trim_end_matches('/').replacen("localhost:", "127.0.0.1:", 1);
    address.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback())
}

/// Whether this is the stand-in, and another server has used it. That one's objects would be expected here.
pub(super) async fn has_had_a_server(url: &str) -> bool {
    let claim = async {
        let socket = TcpStream::connect(address_of(url)?).await.ok()?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await.ok()?;
        tokio::spawn(connection);
        Some(sender.send_request(Request::post(CLAIM).body(Empty::<Bytes>::new()).ok()?).await.ok()?.status())
    };
    tokio::time::timeout(PATIENCE, claim).await == Ok(Some(StatusCode::CONFLICT))
}
