//! The events of one watch that have reached a guest and that it has yet to read, perhaps on another thread.
//!
//! The cluster never waits for a guest. It queues references to objects, and gives up on one that lags too far.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use towtank_apiserver::{Event, Result, Time};

/// How much memory the unread events may hold on to.
const MOST_BYTES: usize = 32 << 20;

/// To drop it is to end the watch after what is queued.
pub(crate) struct WatchWriter(Arc<Mutex<Buffer>>);

/// To drop it is to close the watch, which the cluster finds out when it next has something to send.
pub(crate) struct WatchReader(Arc<Mutex<Buffer>>);

#[derive(Default)]
struct Buffer {
    /// Each event, with when it came and about how much memory it holds on to.
    queue: VecDeque<(Result<Event>, Time, usize)>,
    bytes: usize,
    is_ended: bool,
    reader: Option<Waker>,
}

pub(crate) fn watch_buffer() -> (WatchWriter, WatchReader) {
    let buffer = Arc::<Mutex<Buffer>>::default();
    (WatchWriter(buffer.clone()), WatchReader(buffer))
}

impl WatchWriter {
    /// Returns whether the watch can go on. One that overflows ends with no event skipped before that point.
    pub(super) fn push(&self, event: Result<Event>, now: Time, bytes: usize) -> bool {
        let mut buffer = self.0.lock();
        if !self.has_reader() || buffer.bytes + bytes > MOST_BYTES {
            buffer.queue = VecDeque::new();
            return false;
        }
        buffer.queue.push_back((event, now, bytes));
        buffer.bytes += bytes;
        buffer.reader.take().into_iter().for_each(Waker::wake);
        true
    }

    pub(super) fn has_reader(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Drop for WatchWriter {
    fn drop(&mut self) {
        let mut buffer = self.0.lock();
        buffer.is_ended = true;
        buffer.reader.take().into_iter().for_each(Waker::wake);
    }
}

impl WatchReader {
    /// The next event and when it came, or `None` at the end.
    pub(crate) fn poll_next(&self, cx: &mut Context) -> Poll<Option<(Result<Event>, Time)>> {
        let mut buffer = self.0.lock();
        match buffer.queue.pop_front() {
            Some((event, at, bytes)) => {
                buffer.bytes -= bytes;
                Poll::Ready(Some((event, at)))
            }
            None if buffer.is_ended => Poll::Ready(None),
            None => {
                buffer.reader = Some(cx.waker().clone());
                Poll::Pending
            }
        }
    }
}
