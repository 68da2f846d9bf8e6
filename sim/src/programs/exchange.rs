//! One request of a program in lockstep, from its arrival to the end of its response.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use towtank_apiserver::http::{HttpRequest, Response};

use crate::guests::{Answered, ChunkedBody, Connection};

/// Those of the API server: as a client in a pod finds it by name, and by address.
pub const SERVER_NAMES: [&str; 4] =
    ["kubernetes.default.svc", "10.96.0.1", "kubernetes.default.svc.cluster.local", "kubernetes.default"];

/// A request that is under way.
pub struct Exchange(State);

enum State {
    /// It comes to nothing if the request is refused.
    Waiting(Pin<Box<dyn Future<Output = Option<Answered>>>>),
    Watching(Box<ChunkedBody>),
    Over,
}

/// What is to be sent to the program.
pub enum Piece {
    /// There is no response.
    Failure,
    /// With whether more of its body follows.
    Response(Response, bool),
    /// More of it.
    Data(Vec<u8>),
    /// No more of it.
    End,
}

impl Exchange {
    /// The URI is a whole URL. What is not for the API server gets a canned answer.
    pub fn begin(connection: Connection, request: HttpRequest<Vec<u8>>) -> Exchange {
        Exchange(State::Waiting(Box::pin(async move {
            if request.uri().host().is_some_and(|host| SERVER_NAMES.contains(&host)) {
                connection.answer(&request).await.ok()
            } else {
                Some((connection.fetch(&request).await.ok()??, None))
            }
        })))
    }

    /// Whether its last piece has been taken.
    pub fn is_over(&self) -> bool {
        matches!(self.0, State::Over)
    }

    /// The cluster runs a guest whenever it has sent it something, so nothing need be woken.
    pub fn next_piece(&mut self) -> Option<Piece> {
        let context = &mut Context::from_waker(Waker::noop());
        let (piece, state) = match &mut self.0 {
            State::Waiting(answer) => match answer.as_mut().poll(context) {
                Poll::Pending => return None,
                Poll::Ready(None) => (Piece::Failure, State::Over),
                Poll::Ready(Some((response, None))) => (Piece::Response(response, false), State::Over),
                Poll::Ready(Some((response, Some(events)))) => {
                    (Piece::Response(response, true), State::Watching(Box::new(events)))
                }
            },
            State::Watching(events) => match events.poll_chunk(context) {
                Poll::Pending => return None,
                Poll::Ready(None) => (Piece::End, State::Over),
                Poll::Ready(Some(chunk)) => return Some(Piece::Data(chunk)),
            },
            State::Over => return None,
        };
        self.0 = state;
        Some(piece)
    }
}
