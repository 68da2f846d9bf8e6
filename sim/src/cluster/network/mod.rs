//! The one way between a process and the API server, for built-in controllers and guests alike.
//!
//! | File | Follows |
//! |---|---|
//! | [`requests`] | A request there and its reply back, past the faults |
//! | [`serving`] | The server's handling of it, into the trace and the invariants |
//! | [`call_outs`] | The server's call to a webhook, while the request waits |
//! | [`extenders`] | The scheduler's call to an extender |
//! | [`steps`] | A step's own request, which goes past the network |
//! | [`watches`] | The events that a write causes |

mod call_outs;
mod extenders;
mod requests;
mod serving;
mod steps;
mod watches;

use std::ops::Range;

use towtank_apiserver::{Change, Event, QuickTable, Table, WatchId};

pub(crate) use self::call_outs::Called;
pub(super) use self::call_outs::DEADLINE_EXCEEDED;
use self::call_outs::Suspended;
pub(super) use self::extenders::ExtenderCall;
pub(super) use self::requests::{Message, ReplyTo};
use self::watches::Stream;
pub(super) use self::watches::{Delivery, GuestEvent, Sink};

/// In microseconds, each way.
const LATENCY: Range<u64> = 200..2_000;

/// Whatever is on its way and has no time of arrival. What has one is on the agenda.
#[derive(Default)]
pub(super) struct Network {
    sent: u64,
    /// The messages that a fault has stopped, in the order in which it did.
    #[expect(clippy::vec_box, reason = "a message stays in one box from its sending to its reply")]
    withheld: Vec<Box<Message>>,
    /// The calls to webhooks that are yet to be answered.
    suspended: Table<RequestId, Suspended>,
    streams: QuickTable<WatchId, Stream>,
    /// Empty between uses, and kept so that a write allocates nothing here.
    spare_changes: Vec<Change>,
    spare_events: Vec<(WatchId, Event)>,
}

/// The number of a request, be it a process's to the server or the server's to a webhook.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RequestId(u64);

impl Network {
    fn next_id(&mut self) -> RequestId {
        self.sent += 1;
        RequestId(self.sent)
    }
}
