//! One client's connection: TLS, HTTP/1.1 and the credentials of each request.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::AUTHORIZATION;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;
use towtank::internal::{Served, WatchBody};
use towtank_apiserver::http::{MOST_BODY_BYTES, too_large};
use towtank_apiserver::{Reason, Status};

use super::tls::{Peer, Tls};

/// How long a client may take over its handshake, or over sending a body that has been refused.
const PATIENCE: Duration = Duration::from_secs(10);

type Reply = Response<Either<Full<Bytes>, Events>>;

/// A connection that fails concerns only its client, who knows.
pub(super) async fn serve(socket: TcpStream, served: Served, tls: Arc<Tls>) {
    _ = socket.set_nodelay(true);
    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.acceptor.accept(socket)).await {
        let peer = tls.identify(stream.get_ref().1.peer_certificates().unwrap_or_default());
        let service = service_fn(|request| async { Ok::<_, Infallible>(answer(request, &served, &peer).await) });
        _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    }
}

async fn answer(request: Request<Incoming>, served: &Served, peer: &Peer) -> Reply {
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
    let (response, events) = served.answer(Request::from_parts(head, read), credential).await;
    response.map(|bytes| events.map_or_else(|| Either::Left(bytes.into()), |events| Either::Right(Events(events))))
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

struct Events(WatchBody);

impl Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_chunk(cx).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk.into()))))
    }
}
