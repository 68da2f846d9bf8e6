//! A watch for a client that asks for a WebSocket, as browsers do: each event is one message of text.

use std::future::poll_fn;

use futures_util::{SinkExt, StreamExt};
use hyper::header::{CONNECTION, HeaderMap, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use towtank::internal::ChunkedBody;

/// A client's wish for a WebSocket. It is granted only for a watch.
pub(super) struct Offer {
    upgrade: OnUpgrade,
    accept: HeaderValue,
}

impl Offer {
    pub(super) fn in_request<B>(request: &mut Request<B>) -> Option<Offer> {
        request.headers().get(UPGRADE).filter(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))?;
        let accept = derive_accept_key(request.headers().get(SEC_WEBSOCKET_KEY)?.as_bytes()).parse().ok()?;
        Some(Offer { upgrade: hyper::upgrade::on(request), accept })
    }

    /// The handshake, after which the events follow.
    pub(super) fn grant(self, events: ChunkedBody) -> Response<()> {
        let mut response = Response::new(());
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        *response.headers_mut() = HeaderMap::from_iter([
            (CONNECTION, HeaderValue::from_static("Upgrade")),
            (UPGRADE, HeaderValue::from_static("websocket")),
            (SEC_WEBSOCKET_ACCEPT, self.accept),
        ]);
        tokio::spawn(send(self.upgrade, events));
        response
    }
}

/// A socket that fails concerns only its client, who knows.
async fn send(upgrade: OnUpgrade, mut events: ChunkedBody) -> Option<()> {
    let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await.ok()?), Role::Server, None).await;
    loop {
        tokio::select! {
            chunk = poll_fn(|cx| events.poll_chunk(cx)) => {
                let Some(chunk) = chunk else { return socket.close(None).await.ok() };
                for event in str::from_utf8(&chunk).ok()?.lines() {
                    socket.send(Message::text(event)).await.ok()?;
                }
            }
            // Reading answers pings, and notices that the client has gone.
            received = socket.next() => drop(received?.ok()?),
        }
    }
}
