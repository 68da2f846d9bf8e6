//! One client's connection: TLS, HTTP and the credentials of each request.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::AUTHORIZATION;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use towtank::internal::{Answered, ChunkedBody, Served};
use towtank_apiserver::http::{MOST_BODY_BYTES, too_large};
use towtank_apiserver::{Credential, Reason, Status};

use super::tls::{HTTP_2, Peer, Tls};
use super::websocket::Offer;

/// How long a client may take over its handshake, or over sending a body that has been refused.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a client may take to read a list, as in Kubernetes. Until then it keeps the objects as they were in memory.
const LONGEST_LIST: Duration = Duration::from_mins(1);
/// How long to wait when a connection cannot be accepted, as when the process is out of descriptors.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(50);

type Reply = Response<Either<Full<Bytes>, Chunks>>;

/// What answers the requests of a connection. A body is an error if it could not be read.
pub(crate) trait Responder: Clone + Send + Sync + 'static {
    fn respond(
        &self,
        request: Request<Result<Bytes, Status>>,
        credential: Credential,
    ) -> impl Future<Output = Answered> + Send;
}

impl Responder for Served {
    async fn respond(&self, request: Request<Result<Bytes, Status>>, credential: Credential) -> Answered {
        self.answer(request, credential).await
    }
}

/// Serves each connection that comes to a socket.
pub(crate) async fn accept(socket: TcpListener, responder: impl Responder, tls: Option<Arc<Tls>>) {
    loop {
        match socket.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(serve(socket, responder.clone(), tls.clone()))),
            Err(_) => tokio::time::sleep(ACCEPT_BACK_OFF).await,
        }
    }
}

/// A connection that fails concerns only its client, who knows.
async fn serve(socket: TcpStream, responder: impl Responder, tls: Option<Arc<Tls>>) {
    _ = socket.set_nodelay(true);
    let service = |peer: Peer| {
        let peer = Arc::new(peer);
        service_fn(move |request| answer(request, responder.clone(), peer.clone()))
    };
    let Some(tls) = tls else {
        let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), service(Peer::Unknown));
        return drop(connection.with_upgrades().await);
    };
    let Ok(Ok(stream)) = timeout(PATIENCE, tls.acceptor.accept(socket)).await else { return };
    let (_, session) = stream.get_ref();
    let service = service(tls.identify(session.peer_certificates().unwrap_or_default()));
    _ = if session.alpn_protocol() == Some(HTTP_2) {
        http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await
    } else {
        http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades().await
    };
}

async fn answer(
    mut request: Request<Incoming>,
    responder: impl Responder,
    peer: Arc<Peer>,
) -> Result<Reply, Infallible> {
    let offer = Offer::in_request(&mut request);
    let (head, mut body) = request.into_parts();
    let authorization = head.headers.get(AUTHORIZATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let bearer =
        authorization.as_ref().and_then(|it| it.split_once(' ')).filter(|it| it.0.eq_ignore_ascii_case("bearer"));
    let credential = peer.credential(bearer.map(|(_, token)| token));
    let read = read(&mut body).await;
    if read.is_err() {
        // Most clients read no response until they have sent everything, and would see only a broken pipe.
        tokio::spawn(timeout(PATIENCE, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
    let (response, rest) = responder.respond(Request::from_parts(head, read), credential).await;
    Ok(match (rest, offer) {
        (Some(events), Some(offer)) if !events.is_of_list() => {
            offer.grant(events).map(|()| Either::Left(Full::default()))
        }
        (Some(rest), _) => response.map(|_| Either::Right(Chunks::of(rest))),
        (None, _) => response.map(|bytes| Either::Left(bytes.into())),
    })
}

async fn read(body: &mut Incoming) -> Result<Bytes, Status> {
    if body.size_hint().lower() > MOST_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, MOST_BODY_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(Status::new(Reason::BadRequest, format!("the body could not be read: {error}"))),
    }
}

/// It is emptied when the time for a list is up.
struct Chunks(Arc<Mutex<Option<ChunkedBody>>>);

impl Chunks {
    fn of(body: ChunkedBody) -> Chunks {
        let is_of_list = body.is_of_list();
        let body = Arc::new(Mutex::new(Some(body)));
        if is_of_list {
            let unread = Arc::downgrade(&body);
            tokio::spawn(async move {
                tokio::time::sleep(LONGEST_LIST).await;
                unread.upgrade().map(|body| body.lock().take());
            });
        }
        Chunks(body)
    }
}

impl Body for Chunks {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        match &mut *self.0.lock() {
            Some(body) => body.poll_chunk(cx).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk.into())))),
            None => Poll::Ready(Some(Err("the list was not read in time"))),
        }
    }
}
