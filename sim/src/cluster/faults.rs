//! Which faults are in force or armed, and which of them stands in the way of a message or a task.
//!
//! A fault is known by the entry of the trace that began it, so each answer is also the cause to record.

use std::time::Duration;

use towtank_apiserver::http::{self, Response};
use towtank_apiserver::{Kind, Status, Str, Subresource, Time, Verb};

use super::Instigator;
use super::in_flight::Slot;
use crate::plan::{Actor, ApiServer, Fail, Fault, FaultChange, Pattern, ProcessId, Target, Trigger, url_matches};
use crate::trace::{EntryId, RequestHead, RequestType};

pub(super) struct InForce {
    pub(super) id: EntryId,
    pub(super) fault: Fault,
    /// The timer that ends it.
    pub(super) end: Option<Slot>,
    /// How many requests it has failed.
    pub(super) strikes: u32,
    matched: u32,
}

/// A change that waits for a request.
pub(super) struct Armed {
    pub(super) change: FaultChange,
    pub(super) after: Trigger,
    pub(super) by: Instigator,
    pub(super) matched: u32,
}

/// What a `fail` does to one request.
pub(super) struct Strike {
    pub(super) fault: EntryId,
    pub(super) status: Status,
    pub(super) commits: bool,
}

#[derive(Default)]
pub(super) struct Faults {
    in_force: Vec<InForce>,
    armed: Vec<Armed>,
    /// Set off by the request that has just succeeded, with its entry.
    triggered: Vec<(Armed, EntryId)>,
    /// When each pause last ended.
    resumed: Vec<(Target, Time)>,
}

impl Pattern {
    /// The name is given apart, as the server may have generated it.
    fn matches(&self, request: &RequestHead, name: &Str) -> bool {
        let RequestType { verb, kind, subresource } = request.request_type;
        // To the API a binding is a create, but nobody who says "a pod is created" means it.
        let means_new_objects = self.verb == Some(Verb::Create) && self.sender.is_none();
        let means_writes = self.verb.is_none() && self.subresource == Some(Subresource::Status);
        self.url.is_none()
            && self.sender.is_none_or(|sender| sender.includes(request.actor))
            && (!means_writes || verb.is_write())
            && self.verb.is_none_or(|wanted| wanted == verb)
            && self.kind.map_or(kind != Kind::EVENT, |wanted| wanted == kind)
            && self.subresource.or(means_new_objects.then_some(Subresource::None)).is_none_or(|it| it == subresource)
            && self.name.as_ref().is_none_or(|wanted| wanted == name)
    }

    fn matches_fetch(&self, actor: Actor, url: &str) -> bool {
        self.url.as_ref().is_some_and(|own| url_matches(own, url)) && self.sender.is_none_or(|it| it.includes(actor))
    }
}

impl Strike {
    /// What anything but the API server answers with.
    pub(super) fn response(&self) -> Response {
        http::response(self.status.code, "text/plain", self.status.message.as_bytes().into())
    }
}

impl InForce {
    /// Whether it has failed all the requests that it was to.
    pub(super) fn is_spent(&self) -> bool {
        matches!(self.fault, Fault::Fail(Fail { times, .. }) if self.strikes == times)
    }

    fn turn_away(&self, RequestHead { actor, request_type, .. }: &RequestHead) -> Option<Strike> {
        let Fault::Interrupt(process, kind) = self.fault else { return None };
        (process.includes_watches_of(actor.process) && (request_type.verb, request_type.kind) == (Verb::Watch, kind))
            .then(|| {
                let status = Status::from_code(429, "the watch was turned away by an injected fault");
                Strike { fault: self.id, status, commits: false }
            })
    }

    fn strike(&mut self, is_write: bool, matches: impl Fn(&Pattern) -> bool) -> Option<Strike> {
        let Fault::Fail(Fail { from, code, committed, .. }) = &self.fault else { return None };
        // A read commits nothing, so it has no reply to lose.
        let can_fail = !self.is_spent() && (is_write || !committed);
        if !can_fail || !matches(&from.pattern) {
            return None;
        }
        self.matched += 1;
        if self.matched < from.nth {
            return None;
        }
        self.strikes += 1;
        let status = Status::from_code(*code, "the request was failed by an injected fault");
        Some(Strike { fault: self.id, status, commits: *committed })
    }
}

impl Faults {
    pub(super) fn add(&mut self, id: EntryId, fault: Fault) {
        self.in_force.push(InForce { id, fault, end: None, strikes: 0, matched: 0 });
    }

    pub(super) fn set_end(&mut self, id: EntryId, end: Slot) {
        self.in_force.iter_mut().filter(|it| it.id == id).for_each(|it| it.end = Some(end));
    }

    pub(super) fn lift(&mut self, is_over: impl Fn(&InForce) -> bool, now: Time) -> Vec<InForce> {
        let lifted: Vec<_> = self.in_force.extract_if(.., |it| is_over(it)).collect();
        for it in &lifted {
            if let Fault::Pause(target) = it.fault {
                self.resumed.retain(|(other, _)| *other != target);
                self.resumed.push((target, now));
            }
        }
        lifted
    }

    /// From the oldest on.
    pub(super) fn in_force(&self) -> &[InForce] {
        &self.in_force
    }

    #[inline(always)]
    pub(super) fn find(&self, is_it: impl Fn(&Fault) -> bool) -> Option<EntryId> {
        self.in_force.iter().find(|it| is_it(&it.fault)).map(|it| it.id)
    }

    #[inline]
    pub(super) fn pausing(&self, actor: Actor) -> Option<EntryId> {
        self.find(|fault| matches!(fault, Fault::Pause(target) if target.includes(actor)))
    }

    /// How long an actor has been running since it last stood still, if it ever has. It is zero while it does.
    pub(super) fn since_resumed(&self, actor: Actor, now: Time) -> Option<Duration> {
        let resumed = || self.resumed.iter().rfind(|(target, _)| target.includes(actor)).map(|(_, at)| now - *at);
        self.pausing(actor).map(|_| Duration::ZERO).or_else(resumed)
    }

    /// What keeps anything of this kind from passing between the process and the server.
    pub(super) fn cutting_off(&self, process: ProcessId, kind: Kind) -> Option<EntryId> {
        self.find(|fault| match *fault {
            Fault::Partition(whom, only) => whom.includes(process) && only.is_none_or(|only| only == kind),
            _ => false,
        })
    }

    /// What makes a message for this process wait. `cache` is the kind that it lists or is a watch event of.
    #[inline]
    pub(super) fn withholding(&self, process: ProcessId, cache: Option<Kind>) -> Option<EntryId> {
        self.find(|fault| match *fault {
            Fault::Hold(whom, kind) | Fault::Disconnect(whom, kind) => {
                whom.includes_watches_of(process) && cache == Some(kind)
            }
            Fault::Pause(Target::Process(whom)) => whom == process.whole(),
            _ => false,
        })
    }

    /// Every process talks to the first server until it is routed to another.
    pub(super) fn server_of(&self, process: ProcessId) -> ApiServer {
        let route = self.in_force.iter().rev().find_map(|it| match it.fault {
            Fault::Route(whom, server) if whom.includes(process) => Some(server),
            _ => None,
        });
        route.unwrap_or_default()
    }

    /// The failure that this request is to meet. It counts towards each `fail` up to the one that strikes.
    pub(super) fn strike(&mut self, request: &RequestHead) -> Option<Strike> {
        let matches = |pattern: &Pattern| pattern.matches(request, &request.key.name);
        let is_write = request.request_type.verb.is_write();
        self.in_force.iter_mut().find_map(|it| it.turn_away(request).or_else(|| it.strike(is_write, matches)))
    }

    /// The same for a request to anything but the API server.
    pub(super) fn strike_fetch(&mut self, actor: Actor, url: &str) -> Option<Strike> {
        self.in_force.iter_mut().find_map(|it| it.strike(true, |pattern| pattern.matches_fetch(actor, url)))
    }

    pub(super) fn arm(&mut self, change: FaultChange, after: Trigger, by: Instigator) {
        self.armed.push(Armed { change, after, by, matched: 0 });
    }

    pub(super) fn armed(&self) -> &[Armed] {
        &self.armed
    }

    pub(super) fn disarm(&mut self) -> Vec<Armed> {
        std::mem::take(&mut self.armed)
    }

    /// Counts a request towards the armed changes. A trigger that names no verb waits for a write.
    pub(super) fn note_success(&mut self, request: &RequestHead, name: &Str, entry: EntryId) {
        let is_write = request.request_type.verb.is_write();
        self.count_towards_armed(entry, |pattern| {
            (pattern.verb.is_some() || is_write) && pattern.matches(request, name)
        });
    }

    pub(super) fn note_fetched(&mut self, actor: Actor, url: &str, entry: EntryId) {
        self.count_towards_armed(entry, |pattern| pattern.matches_fetch(actor, url));
    }

    fn count_towards_armed(&mut self, entry: EntryId, counts: impl Fn(&Pattern) -> bool) {
        if self.armed.is_empty() {
            return;
        }
        let due = self.armed.extract_if(.., |Armed { after: Trigger { pattern, nth }, matched, .. }| {
            *matched += u32::from(counts(pattern));
            matched == nth
        });
        self.triggered.extend(due.map(|armed| (armed, entry)));
    }

    pub(super) fn take_triggered(&mut self) -> Option<Vec<(Armed, EntryId)>> {
        (!self.triggered.is_empty()).then(|| std::mem::take(&mut self.triggered))
    }
}
