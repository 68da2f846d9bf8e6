//! The events of one watch, between the cluster's thread and the client's connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use towtank_apiserver::http::Exchange;
use towtank_apiserver::{Event, Time};

use super::wall_clock;

/// Events that are ready together are sent together, up to this size.
const CHUNK_BYTES: usize = 64 << 10;
/// How long a client that is behind the server's history may read nothing, and how far behind it may be.
const LONGEST_STALL: Duration = Duration::from_secs(2);
const LONGEST_LAG: Duration = Duration::from_secs(30);

/// The cluster never waits for a client. It queues references to objects that its history holds anyway.
#[derive(Default)]
pub(super) struct Feed(Mutex<State>);

#[derive(Default)]
struct State {
    queue: VecDeque<Queued>,
    is_ended: bool,
    last_read: Time,
    reader: Option<Waker>,
}

struct Queued {
    event: Event,
    at: Time,
    /// The server's resourceVersion at that time.
    version: u64,
}

impl Feed {
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.lock();
        change(&mut state);
        state.reader.take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn push(&self, event: Event, at: Time, version: u64) {
        self.change(|state| state.queue.push_back(Queued { event, at, version }));
    }

    /// The body ends after what is queued.
    pub(super) fn end(&self) {
        self.change(|state| state.is_ended = true);
    }

    /// Empties the queue of a client that is too slow, and says whether it did. `horizon` is where history starts.
    pub(super) fn drop_if_slow(&self, horizon: u64, now: Time) -> bool {
        let mut state = self.0.lock();
        let is_slow = state.queue.front().filter(|oldest| oldest.version <= horizon).is_some_and(|oldest| {
            now - oldest.at.max(state.last_read) > LONGEST_STALL || now - oldest.at > LONGEST_LAG
        });
        if is_slow {
            state.queue = VecDeque::new();
        }
        is_slow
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
        let (mut chunk, now) = (Vec::new(), wall_clock());
        while chunk.len() < CHUNK_BYTES {
            let mut state = self.feed.0.lock();
            state.last_read = now;
            match state.queue.pop_front() {
                Some(queued) => {
                    drop(state);
                    chunk.extend(self.exchange.event(&queued.event, now));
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
