//! A guest's end of its connection to the API server.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_channel::{mpsc, oneshot};
use futures_util::StreamExt;
use http_body::Frame;
use http_body_util::BodyExt;
use towtank_apiserver::http::{HttpRequest, HttpResponse, Response};

use super::signals::Signals;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The API server as a tower service over `http` 1, with no socket. It is what a client of any kube release from
/// 0.89 on is built on: `kube::Client::new(service, "default")`.
#[derive(Clone)]
pub struct Service {
    calls: mpsc::UnboundedSender<Call>,
    signals: Arc<Signals>,
}

/// The body of a [`Service`]'s response. That of a watch goes on with its events.
pub struct Body {
    first: Option<Vec<u8>>,
    rest: mpsc::UnboundedReceiver<Vec<u8>>,
}

pub(super) struct Call {
    pub(super) http: HttpRequest<Bytes>,
    pub(super) reply_to: oneshot::Sender<Response>,
    /// For the events of a watch. The body ends when this is dropped.
    pub(super) chunks: mpsc::UnboundedSender<Vec<u8>>,
}

impl Service {
    pub(super) fn new(calls: mpsc::UnboundedSender<Call>, signals: Arc<Signals>) -> Service {
        Service { calls, signals }
    }
}

impl<B> tower_service::Service<HttpRequest<B>> for Service
where
    B: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = HttpResponse<Body>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: HttpRequest<B>) -> Self::Future {
        let Service { calls, signals } = self.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let http = HttpRequest::from_parts(head, body.collect().await.map_err(Into::into)?.to_bytes());
            let (reply_to, reply) = oneshot::channel();
            let (chunks, rest) = mpsc::unbounded();
            signals.note_news();
            // If the process is gone the call is dropped, and with it the way to reply.
            _ = calls.unbounded_send(Call { http, reply_to, chunks });
            let response = reply.await.map_err(|_| "this client belongs to a process that has ended")?;
            Ok(response.map(|first| Body { first: Some(first).filter(|first| !first.is_empty()), rest }))
        })
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Body>, task: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let chunk = self.first.take().map_or_else(|| self.rest.poll_next_unpin(task), |first| Poll::Ready(Some(first)));
        chunk.map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk.into()))))
    }
}
