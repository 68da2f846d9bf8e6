//! The events of one watch, between the cluster's thread and the client's connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use towtank_apiserver::Event;
use towtank_apiserver::http::Exchange;

use super::wall_clock;

/// Events that are ready together are sent together, up to this size.
const CHUNK_BYTES: usize = 64 << 10;
/// How much memory the events that a client has yet to read may hold on to.
const MOST_BYTES: usize = 32 << 20;

/// The cluster never waits for a client. It queues references to objects, and gives up on a client that lags too far.
#[derive(Default)]
pub(super) struct Feed(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each event, with about how much memory it holds on to.
    queue: VecDeque<(Event, usize)>,
    bytes: usize,
    is_ended: bool,
    reader: Option<Waker>,
}

impl Feed {
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.lock();
        change(&mut state);
        state.reader.take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn push(&self, event: Event, bytes: usize) {
        self.change(|state| {
            if state.bytes + bytes > MOST_BYTES {
                (state.queue, state.bytes, state.is_ended) = (VecDeque::new(), 0, true);
            } else if !state.is_ended {
                state.queue.push_back((event, bytes));
                state.bytes += bytes;
            }
        });
    }

    /// The body ends after what is queued.
    pub(super) fn end(&self) {
        self.change(|state| state.is_ended = true);
    }

    /// Whether the client has gone, or has been given up on.
    pub(super) fn is_lost(self: &Arc<Feed>) -> bool {
        Arc::strong_count(self) == 1 || self.0.lock().is_ended
    }
}

/// The body of a watch's response. Dropping it closes the watch.
pub struct WatchBody {
    feed: Arc<Feed>,
    exchange: Exchange,
}

impl WatchBody {
    pub(super) fn new(feed: Arc<Feed>, exchange: Exchange) -> WatchBody {
        WatchBody { feed, exchange }
    }

    /// One or more whole lines, or `None` at the end.
    pub fn poll_chunk(&mut self, cx: &mut Context) -> Poll<Option<Vec<u8>>> {
        let mut chunk = Vec::new();
        let now = wall_clock();
        while chunk.len() < CHUNK_BYTES {
            let mut state = self.feed.0.lock();
            match state.queue.pop_front() {
                Some((event, bytes)) => {
                    state.bytes -= bytes;
                    drop(state);
                    chunk.extend(self.exchange.event(&event, now));
                }
                None if !chunk.is_empty() => break,
                None if state.is_ended => return Poll::Ready(None),
                None => {
                    state.reader = Some(cx.waker().clone());
                    return Poll::Pending;
                }
            }
        }
        Poll::Ready(Some(chunk))
    }
}
