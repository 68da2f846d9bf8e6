//! A [`Connection`] as the tower service on which a Rust client is built.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::BodyExt;
use towtank_apiserver::http::{HttpRequest, HttpResponse};

use super::{ChunkedBody, Connection};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The API server as a tower service over `http` 1, with no socket. It is what a client of any kube release from
/// 0.89 on is built on: `kube::Client::new(service, "default")`.
#[derive(Clone)]
pub struct Service {
    pub(super) connection: Connection,
}

/// The body of a [`Service`]'s response, or of a request to a webhook. That of a watch goes on with its events.
pub struct Body {
    first: Option<Vec<u8>>,
    rest: Option<ChunkedBody>,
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
        let connection = self.connection.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let http = HttpRequest::from_parts(head, body.collect().await.map_err(Into::into)?.to_bytes());
            let (response, rest) = connection.answer(&http).await?;
            Ok(response.map(|first| Body { first: Some(first).filter(|first| !first.is_empty()), rest }))
        })
    }
}

impl Body {
    pub(super) fn whole(bytes: Vec<u8>) -> Body {
        Body { first: Some(bytes), rest: None }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Body>, task: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let chunk = match (self.first.take(), &mut self.rest) {
            (None, Some(rest)) => rest.poll_chunk(task),
            (first, _) => Poll::Ready(first),
        };
        chunk.map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk.into()))))
    }
}
