//! What can go wrong, and which of it is in force or armed.

use std::fmt;
use std::time::Duration;

use towtank_apiserver::{Kind, Status, Str, Subresource, Verb, format_duration};

use super::{Actor, ApiServer, Party, ProcessId};
use crate::trace::Call;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    Hold(ProcessId, Kind),
    Disconnect(ProcessId, Kind),
    Crash(ProcessId),
    Pause(Party),
    /// From the server altogether, or only for one kind.
    Partition(ProcessId, Option<Kind>),
    Freeze(ApiServer),
    Route(ProcessId, ApiServer),
    Fail {
        pattern: Pattern,
        code: u16,
        /// The first of the matching requests to fail.
        nth: u32,
        times: u32,
        committed: bool,
    },
}

/// Which requests are meant. What is left out matches anything but an Event, which is no part of the work.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pattern {
    pub(crate) party: Option<Party>,
    pub(crate) verb: Option<Verb>,
    pub(crate) kind: Option<Kind>,
    pub(crate) subresource: Option<Subresource>,
    pub(crate) name: Option<Str>,
}

#[derive(Clone, Debug)]
pub(crate) enum Order {
    /// For so long, or until it is undone.
    Inject(Fault, Option<Duration>),
    Undo(Fault),
}

/// The `nth` request that matches and succeeds.
#[derive(Clone, Debug)]
pub(crate) struct Trigger {
    pub(crate) pattern: Pattern,
    pub(crate) nth: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FaultId(u64);

pub(super) struct InForce {
    pub(super) id: FaultId,
    pub(super) fault: Fault,
    /// How many requests it has failed.
    pub(super) strikes: u32,
    matched: u32,
}

#[derive(Default)]
pub(super) struct Faults {
    pub(super) in_force: Vec<InForce>,
    pub(super) armed: Vec<(Trigger, u32, Order)>,
    /// Set off by the request that has just committed.
    pub(super) triggered: Vec<Order>,
    injected: u64,
}

impl Fault {
    /// Whether undoing `self` lifts `other`.
    pub(super) fn covers(&self, other: &Fault) -> bool {
        self == other
            || matches!((self, other), (Fault::Partition(all, None), Fault::Partition(subresource, _)) if all == subresource)
    }
}

impl Pattern {
    fn matches(&self, call: &Call) -> bool {
        // To the API a binding is a create, but nobody who says "a pod is created" means it.
        let means_new_objects = self.verb == Some(Verb::Create) && self.party.is_none();
        let means_writes = self.verb.is_none() && self.subresource == Some(Subresource::Status);
        self.party.is_none_or(|party| party.includes(call.origin.actor))
            && (!means_writes || call.verb.is_write())
            && self.verb.is_none_or(|verb| verb == call.verb)
            && self.kind.map_or(call.kind != Kind::EVENT, |kind| kind == call.kind)
            && self
                .subresource
                .or(means_new_objects.then_some(Subresource::None))
                .is_none_or(|subresource| subresource == call.subresource)
            && self.name.as_ref().is_none_or(|name| *name == call.key.name)
    }
}

impl Faults {
    pub(super) fn add(&mut self, fault: Fault) -> FaultId {
        self.injected += 1;
        let id = FaultId(self.injected);
        self.in_force.push(InForce { id, fault, strikes: 0, matched: 0 });
        id
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Fault> {
        self.in_force.iter().map(|it| &it.fault)
    }

    pub(super) fn has(&self, fault: &Fault) -> bool {
        self.all().any(|other| other == fault)
    }

    pub(super) fn pauses(&self, actor: Actor) -> bool {
        self.all().any(|fault| matches!(fault, Fault::Pause(party) if party.includes(actor)))
    }

    /// Whether nothing of this kind passes between the process and the server.
    pub(super) fn cuts_off(&self, process: ProcessId, kind: Kind) -> bool {
        self.all().any(
            |it| matches!(*it, Fault::Partition(whom, only) if whom == process && only.is_none_or(|only| only == kind)),
        )
    }

    /// Every process talks to the first server until it is routed to another.
    pub(super) fn server_of(&self, process: ProcessId) -> ApiServer {
        let routes = self.all().filter_map(|fault| match *fault {
            Fault::Route(whom, server) if whom == process => Some(server),
            _ => None,
        });
        routes.last().unwrap_or_default()
    }

    /// Whether a message for this process must wait. `feed` is the kind that it lists or is a watch event of.
    pub(super) fn keeps_from(&self, process: ProcessId, feed: Option<Kind>) -> bool {
        self.all().any(|fault| match *fault {
            Fault::Hold(whom, kind) | Fault::Disconnect(whom, kind) => whom == process && feed == Some(kind),
            Fault::Pause(Party::Process(whom)) => whom == process,
            _ => false,
        })
    }

    /// The failure that this request is to meet, and whether it commits all the same.
    pub(super) fn failure_of(&mut self, call: &Call) -> Option<(Status, bool)> {
        self.in_force.iter_mut().find_map(|InForce { fault, strikes, matched, .. }| match fault {
            Fault::Fail { pattern, code, nth, times, committed }
                if *strikes < *times && pattern.matches(call) && (call.verb.is_write() || !*committed) =>
            {
                *matched += 1;
                if matched < nth {
                    return None;
                }
                *strikes += 1;
                Some((Status::from_code(*code, "the request was failed by an injected fault"), *committed))
            }
            _ => None,
        })
    }

    pub(super) fn note_success(&mut self, call: &Call) {
        let due = self.armed.extract_if(.., |(Trigger { pattern, nth }, matched, _)| {
            *matched += u32::from(pattern.matches(call) && (pattern.verb.is_some() || call.verb.is_write()));
            matched == nth
        });
        self.triggered.extend(due.map(|(_, _, order)| order));
    }
}

/// Such as `create Pod by replicaset`.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.verb.map_or("any request", Verb::name))?;
        self.kind.iter().try_for_each(|kind| write!(f, " {}{kind}", if self.verb.is_some() { "" } else { "for " }))?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        self.subresource.iter().try_for_each(|subresource| write!(f, " ({})", subresource.name()))?;
        self.party.iter().try_for_each(|party| write!(f, " by {party}"))
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Order::Inject(fault, _) | Order::Undo(fault)) = self;
        let verb = |doing, undoing| if matches!(self, Order::Undo(_)) { undoing } else { doing };
        match fault {
            Fault::Crash(process) if matches!(self, Order::Inject(_, Some(Duration::ZERO))) => {
                return write!(f, "restart {process}");
            }
            Fault::Hold(process, kind) => write!(f, "{} the {kind} events of {process}", verb("hold", "release")),
            Fault::Disconnect(process, kind) => {
                write!(f, "{} the {kind} watch of {process}", verb("disconnect", "reconnect"))
            }
            Fault::Crash(process) => write!(f, "{} {process}", verb("crash", "start")),
            Fault::Pause(party) => write!(f, "{} {party}", verb("pause", "resume")),
            Fault::Partition(process, None) => write!(f, "{} {process}", verb("partition", "repair")),
            Fault::Partition(process, Some(kind)) => {
                write!(f, "{} the {kind} requests of {process}", verb("partition", "repair"))
            }
            Fault::Freeze(server) => write!(f, "{} {server}", verb("freeze", "thaw")),
            Fault::Route(process, server) => write!(f, "{} {process} to {server}", verb("route", "stop routing")),
            Fault::Fail { pattern, code, nth, times, committed } => {
                let start = if *nth == 1 { String::new() } else { format!(", letting {} pass first", nth - 1) };
                let times = if *times == 1 { "once".into() } else { format!("{times} times") };
                let when = if *committed { ", after it commits" } else { "" };
                write!(f, "{} {pattern} with {code}, {times}{when}{start}", verb("fail", "stop failing"))
            }
        }?;
        match self {
            Order::Inject(_, Some(lasting)) if !lasting.is_zero() => write!(f, " for {}", format_duration(*lasting)),
            _ => Ok(()),
        }
    }
}
