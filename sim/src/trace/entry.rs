//! One thing that happened.

use std::fmt;
use std::num::NonZero;

use towtank_apiserver::http::Method;
use towtank_apiserver::{Change, Event, Key, Kind, Request, Span, Str, Subresource, Time, Verb};
use towtank_controllers::ExitReason;
use towtank_controllers::leader_election::{self, Lock};

use super::Causes;
use crate::plan::{Actor, FaultChange, ProcessId};

/// The serial number of an entry, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EntryId(NonZero<u64>);

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) id: EntryId,
    pub(crate) at: Time,
    pub(crate) what: Happening,
    pub(crate) causes: Causes,
}

#[derive(Clone, Debug)]
pub(crate) enum Happening {
    /// The step with this number, counted from 1, begins.
    Step { number: usize, source: StepSource },
    /// A fault is put in force or undone.
    Fault(Box<FaultChange>),
    /// A process ends of its own accord.
    Exit { process: ProcessId, cause: ExitCause },
    /// A controller takes a key from its queue.
    Reconcile { actor: Actor, key: Key },
    /// A request changed the store.
    Wrote { actor: Actor, verb: Verb, subresource: Subresource, change: Change },
    /// A kubelet starts a pod, or finds it running.
    Started { actor: Actor, pod: Key },
    /// A request changed nothing.
    Answered {
        request: Box<RequestHead>,
        code: u16,
        /// What the server said in refusing it, unless the code says it all.
        message: Option<Str>,
    },
    /// A fault failed a request.
    Failed { request: Box<RequestHead>, code: u16, committed: bool },
    /// A request waits for a webhook.
    CalledOut { request: Box<RequestHead>, webhook: Str },
    /// An operator has written a line to its standard output or error.
    Output { process: ProcessId, line: Box<str> },
    /// An operator has asked something other than the API server. Without a code, nothing has answered.
    Fetched { process: ProcessId, method: Method, url: Box<str>, code: Option<u16> },
    /// An event, or else a list, reached a process and brought it to this resourceVersion.
    Cached {
        process: ProcessId,
        kind: Kind,
        version: u64,
        /// Whether it is the first list of this kind since the process started.
        is_first: bool,
        event: Option<Event>,
    },
}

/// Where a step comes from, which is what a story calls it by.
#[derive(Clone, Copy, Debug)]
pub(crate) enum StepSource {
    Plan,
    /// A call in a test, at this line.
    Line(u32),
    /// A test, at a place that is not known, as when it writes through its client.
    Test,
}

#[derive(Clone, Debug)]
pub(crate) enum ExitCause {
    /// It is started again at once.
    BuiltIn(ExitReason),
    /// An operator has returned an error, in its own words. It stays down for a while, as after a crash.
    Error(String),
    /// Another build of it is started at once.
    Upgrade,
}

/// A request, without its body.
#[derive(Clone, Debug, Hash)]
pub(crate) struct RequestHead {
    pub(crate) actor: Actor,
    pub(crate) request_type: RequestType,
    pub(crate) key: Key,
}

/// What a request does, whichever object it does that to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RequestType {
    pub(crate) verb: Verb,
    pub(crate) kind: Kind,
    pub(crate) subresource: Subresource,
}

impl EntryId {
    pub(crate) fn new(number: u64) -> EntryId {
        EntryId(NonZero::new(number).expect("entries are counted from 1"))
    }

    pub(crate) fn number(self) -> u64 {
        self.0.get()
    }
}

impl Entry {
    /// Whether it is so rare, and so often a cause, that it is kept however old it is.
    pub(super) fn is_milestone(&self) -> bool {
        matches!(self.what, Happening::Step { .. } | Happening::Fault(_) | Happening::Exit { .. })
    }

    /// Whether it is commentary, or part of the renewals of a lease, which go on whatever else happens.
    pub(crate) fn is_routine(&self) -> bool {
        let is_routine = |actor: &Actor, kind| kind == Kind::EVENT || actor.controller == leader_election::NAME;
        match &self.what {
            Happening::Wrote { actor, change: Change { object, previous, .. }, .. } => {
                is_routine(actor, object.kind) && previous.as_deref().and_then(Lock::holder) == Lock::holder(object)
            }
            Happening::Answered { request, .. } => is_routine(&request.actor, request.request_type.kind),
            Happening::Cached { event: Some(event), .. } => Lock::holder(&event.object).is_some(),
            Happening::Output { .. } => true,
            _ => false,
        }
    }

    /// Asks for the counts that it takes to drop it.
    #[inline]
    pub(super) fn prefetch_shared_parts(&self) {
        self.causes.read.as_deref().inspect(|read| Span::of(*read).with_counts().first(32).prefetch());
        match &self.what {
            Happening::Reconcile { key, .. } | Happening::Started { pod: key, .. } => key.name.span().prefetch(),
            Happening::Wrote { change: Change { object, .. }, .. }
            | Happening::Cached { event: Some(Event { object, .. }), .. } => {
                Span::of(&**object).with_counts().first(1).prefetch()
            }
            _ => {}
        }
    }

    /// The change to the store, and who made it, if this is a write.
    pub(crate) fn write(&self) -> Option<(Actor, &Change)> {
        if let Happening::Wrote { actor, change, .. } = &self.what { Some((*actor, change)) } else { None }
    }
}

impl RequestHead {
    pub(crate) fn of(actor: Actor, request: &Request) -> RequestHead {
        RequestHead { actor, request_type: RequestType::of(request), key: request.key.clone() }
    }
}

impl RequestType {
    pub(crate) fn of(request: &Request) -> RequestType {
        RequestType { verb: request.verb(), kind: request.kind, subresource: request.subresource }
    }
}

/// Such as `create Pod` or `update status of Job`.
impl fmt::Display for RequestType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let RequestType { verb, kind, subresource } = self;
        match subresource {
            Subresource::None => write!(f, "{} {kind}", verb.name()),
            Subresource::Binding => write!(f, "bind {kind}"),
            Subresource::Eviction => write!(f, "evict {kind}"),
            Subresource::Scale => write!(f, "scale {kind}"),
            subresource => write!(f, "{} {} of {kind}", verb.name(), subresource.name()),
        }
    }
}

const _: () = assert!(size_of::<Entry>() <= 128);
