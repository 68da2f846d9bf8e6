//! What can go wrong.
//!
//! The types are generic over how a kind is given. A plan has a [`KindName`], since a custom kind means nothing until
//! a step has defined it. The driver looks that up as the step is taken, and the cluster and the trace have a [`Kind`].

use std::time::Duration;

use towtank_apiserver::{Kind, Registry, Str, Subresource, Verb};

use super::operators::check_url;
use super::{ApiServer, ProcessId, Target};
use crate::error::Error;

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum Fault<K = Kind> {
    /// Lists and watch events of the kind wait, in order.
    Hold(ProcessId, K),
    /// The watch breaks and its undelivered events are lost. The next list waits for as long as this lasts.
    Disconnect(ProcessId, K),
    /// The watch ends, and can be resumed. For as long as this lasts, a try to do so is answered with 429.
    Interrupt(ProcessId, K),
    /// The process is down, and has lost its memory.
    Crash(ProcessId),
    /// It stands still, and keeps its memory.
    Pause(Target),
    /// Nothing passes between the process and the server, or nothing of one kind.
    Partition(ProcessId, Option<K>),
    /// The server's watch cache stands still.
    Freeze(ApiServer),
    /// The process talks to that server.
    Route(ProcessId, ApiServer),
    Fail(Fail<K>),
}

/// Requests that are answered with an error.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Fail<K = Kind> {
    /// The first to fail.
    pub(crate) from: Trigger<K>,
    /// How many in a row.
    pub(crate) times: u32,
    pub(crate) code: u16,
    /// Whether the write happens all the same, so that only its reply is lost.
    pub(crate) committed: bool,
}

/// Which requests are meant. What is left out matches anything but an Event, which is no part of the work.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Pattern<K = Kind> {
    pub(crate) sender: Option<Target>,
    pub(crate) verb: Option<Verb>,
    pub(crate) kind: Option<K>,
    pub(crate) subresource: Option<Subresource>,
    pub(crate) name: Option<Str>,
    /// With one, it means requests to something else than the API server, and has nothing more but a sender.
    pub(crate) url: Option<Str>,
}

/// The `nth` request from now that matches, counted from 1.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Trigger<K = Kind> {
    pub(crate) pattern: Pattern<K>,
    pub(crate) nth: u32,
}

/// The beginning or the end of a fault.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum FaultChange<K = Kind> {
    /// For so long, or until it is undone.
    Inject(Fault<K>, Option<Duration>),
    Undo(Fault<K>),
}

/// A step that begins or ends a fault.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FaultStep<K = KindName> {
    pub(crate) change: FaultChange<K>,
    /// It waits until just after this request succeeds.
    pub(crate) after: Option<Trigger<K>>,
}

/// A kind as a plan gives it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum KindName {
    /// By a user, as for kubectl.
    Spelled(Str),
    /// By the search, which has seen it in a run.
    Known(Kind),
}

impl Fail<KindName> {
    /// What a failure is answered with, unless it says otherwise.
    pub(crate) const DEFAULT_CODE: u16 = 500;

    /// Takes the numbers as a user gives them.
    pub(crate) fn checked(
        from: Trigger<KindName>,
        times: Option<u32>,
        code: Option<u16>,
        committed: bool,
    ) -> Result<Self, Error> {
        let code = code.unwrap_or(Self::DEFAULT_CODE);
        if !(400..600).contains(&code) {
            return Err(Error::new("`code` takes an HTTP error code, from 400 to 599").about("code"));
        }
        Ok(Fail { from, times: positive("times", times)?, code, committed })
    }
}

impl Trigger<KindName> {
    /// Takes the number as a user gives it.
    pub(crate) fn checked(pattern: Pattern<KindName>, nth: Option<u32>) -> Result<Self, Error> {
        if let Pattern { url: Some(url), verb, kind, subresource, name, .. } = &pattern {
            check_url(url).map_err(|error| error.about("url"))?;
            if verb.is_some() || kind.is_some() || subresource.is_some() || name.is_some() {
                return Err(Error::new("a request with a `url` has no verb, kind, name or subresource").about("url"));
            }
        }
        Ok(Trigger { pattern, nth: positive("nth", nth)? })
    }
}

fn positive(key: &str, count: Option<u32>) -> Result<u32, Error> {
    match count {
        Some(0) => Err(Error::new(format!("`{key}` must be 1 or more")).about(key)),
        count => Ok(count.unwrap_or(1)),
    }
}

impl<K> Default for Pattern<K> {
    fn default() -> Pattern<K> {
        Pattern { sender: None, verb: None, kind: None, subresource: None, name: None, url: None }
    }
}

impl<K> FaultChange<K> {
    /// A crash that is over at once, unless the process is to stay down for a while.
    pub(crate) fn restart(process: ProcessId, down_for: Option<Duration>) -> FaultChange<K> {
        FaultChange::Inject(Fault::Crash(process), down_for.or(Some(Duration::ZERO)))
    }

    pub(crate) fn fault(&self) -> &Fault<K> {
        let (FaultChange::Inject(fault, _) | FaultChange::Undo(fault)) = self;
        fault
    }

    /// How long the fault lasts, if it is neither over at once nor there until it is undone.
    pub(crate) fn lasting(&self) -> Option<Duration> {
        if let FaultChange::Inject(_, lasting) = self { lasting.filter(|time| !time.is_zero()) } else { None }
    }
}

impl Fault {
    /// Whether undoing `self` lifts `other`. To repair a process is to repair it for every kind.
    pub(crate) fn covers(&self, other: &Fault) -> bool {
        self == other
            || matches!((self, other), (Fault::Partition(all, None), Fault::Partition(one, _)) if all.includes(*one))
    }
}

impl KindName {
    fn look_up(&self, registry: &Registry) -> Result<Kind, Error> {
        let resource = match self {
            KindName::Spelled(text) => registry.spelled(text),
            KindName::Known(kind) => registry.get(*kind),
        };
        resource.map(|resource| resource.kind).ok_or_else(|| Error::unknown_kind(&self.to_string(), &[]))
    }
}

impl Trigger<KindName> {
    fn resolve(&self, registry: &Registry) -> Result<Trigger, Error> {
        let Pattern { sender, verb, kind, subresource, name, url } = self.pattern.clone();
        let kind = kind.map(|kind| kind.look_up(registry)).transpose()?;
        Ok(Trigger { pattern: Pattern { sender, verb, kind, subresource, name, url }, nth: self.nth })
    }
}

impl Fault<KindName> {
    fn resolve(&self, registry: &Registry) -> Result<Fault, Error> {
        Ok(match self {
            Fault::Hold(process, kind) => Fault::Hold(*process, kind.look_up(registry)?),
            Fault::Disconnect(process, kind) => Fault::Disconnect(*process, kind.look_up(registry)?),
            Fault::Interrupt(process, kind) => Fault::Interrupt(*process, kind.look_up(registry)?),
            Fault::Crash(process) => Fault::Crash(*process),
            Fault::Pause(target) => Fault::Pause(*target),
            Fault::Partition(process, kind) => {
                Fault::Partition(*process, kind.as_ref().map(|kind| kind.look_up(registry)).transpose()?)
            }
            Fault::Freeze(server) => Fault::Freeze(*server),
            Fault::Route(process, server) => Fault::Route(*process, *server),
            &Fault::Fail(Fail { ref from, times, code, committed }) => {
                Fault::Fail(Fail { from: from.resolve(registry)?, times, code, committed })
            }
        })
    }
}

impl FaultStep {
    /// The same step, with the kinds that its names stand for at this moment of a run.
    pub(crate) fn resolve(&self, registry: &Registry) -> Result<FaultStep<Kind>, Error> {
        let change = match &self.change {
            FaultChange::Inject(fault, lasting) => FaultChange::Inject(fault.resolve(registry)?, *lasting),
            FaultChange::Undo(fault) => FaultChange::Undo(fault.resolve(registry)?),
        };
        Ok(FaultStep { change, after: self.after.as_ref().map(|after| after.resolve(registry)).transpose()? })
    }
}
