//! The server's handling of a request: what it leaves in the trace, and what the invariants make of that.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use towtank_apiserver::{
    Change, EventType, Json, Key, Kind, Meta, Object, Progress, Reason, Reply, Request, Result, Server, Status, Str,
    Subresource, Time, Verb,
};
use towtank_controllers::leader_election;

use crate::cluster::World;
use crate::cluster::api_servers::Frozen;
use crate::invariants::{Deed, Violations, Write};
use crate::plan::{Actor, ProcessId};
use crate::trace::{Causes, EntryId, Happening, RequestHead, RequestType};

/// What the trace and the invariants must know of a request once the server has consumed it.
pub(super) struct Envelope {
    pub(super) head: RequestHead,
    pub(super) causes: Causes,
    /// The object that the sender is acting for, as its cache showed it.
    owner: Option<Arc<Object>>,
    /// Of what a guest sent, by which the memory that its write takes is estimated.
    pub(super) body_bytes: usize,
    /// Whether a webhook has had a say.
    pub(super) was_called_out: bool,
}

impl Envelope {
    pub(super) fn new(actor: Actor, request: &Request, causes: Causes, owner: Option<Arc<Object>>) -> Envelope {
        let body_bytes = request.options.caller.as_ref().map_or(0, |caller| caller.body_bytes);
        Envelope { head: RequestHead::of(actor, request), causes, owner, body_bytes, was_called_out: false }
    }
}

impl World {
    /// The watch cache that a process talks to, if it is frozen.
    #[inline(always)]
    pub(super) fn frozen_for(&self, process: ProcessId) -> Option<&Frozen> {
        self.api.frozen(|| self.faults.server_of(process))
    }

    /// If the sender's server is frozen, has it answer a read that accepts old data, or mislead admission.
    pub(super) fn answer_from_frozen_cache(
        &self,
        envelope: &mut Envelope,
        request: &mut Request,
    ) -> Option<Result<Reply>> {
        let cache = self.frozen_for(envelope.head.actor.process)?;
        let namespace = &request.key.namespace;
        request.options.takes_namespace_as_active = cache.shows_as_active(namespace);
        let stored = || self.server().peek(Kind::NAMESPACE, &Key::cluster(namespace.clone()));
        let misleads = request.verb() == Verb::Create
            && request.options.takes_namespace_as_active
            && stored().is_none_or(|it| it.is_deleting());
        let reply = cache.answer(request, self.server().resource_version());
        if misleads || reply.is_some() {
            envelope.causes.fault = Some(cache.fault);
            self.record.note_struck(cache.fault);
        }
        reply
    }

    /// Has the server work for a process.
    #[inline]
    pub(in crate::cluster) fn at_server(
        &mut self,
        process: ProcessId,
        work: impl FnOnce(&mut Server, Time) -> Progress,
    ) -> Progress {
        let now = self.now();
        let server = self.api.server_mut();
        if !process.is_client() {
            return work(server, now);
        }
        // Should a request to `serve` find a bug, its client is told so and the others keep their cluster.
        catch_unwind(AssertUnwindSafe(|| work(server, now))).unwrap_or_else(|_| {
            Progress::Done(Err(Status::new(Reason::InternalError, "this request has found a bug in towtank")))
        })
    }

    /// Records and checks what has come of a request, and returns its entry: the last, if it made several writes.
    pub(super) fn conclude(&mut self, envelope: &Envelope, reply: &Result<Reply>) -> EntryId {
        // A webhook may refuse with any code, or be down for good.
        let is_refusal = |it: &Status| it.is(Reason::Forbidden) || it.is(Reason::Invalid) || envelope.was_called_out;
        if reply.as_ref().is_err_and(is_refusal) {
            self.record.checks.note_refusal(envelope.head.actor, envelope.owner.as_deref());
        }
        let last_write = self.record_writes(envelope);
        // A create may leave the name to the server.
        let named = reply.as_ref().ok().and_then(Reply::object).filter(|_| envelope.head.key.name.is_empty());
        let name = named.map_or(&envelope.head.key.name, |object| &object.key.name);
        // A request may be refused after it has been charged to a quota.
        let entry = last_write.filter(|_| reply.is_ok()).unwrap_or_else(|| {
            let broken = self.check_request(envelope, reply.is_ok());
            let entry = self.record_answer(envelope, name, reply.as_ref().err());
            self.record.heed(broken.unwrap_or_default(), Some(entry));
            entry
        });
        if reply.is_ok() {
            self.faults.note_success(&envelope.head, name, entry);
        }
        entry
    }

    /// Records what the server has committed for a request, and returns the last entry.
    pub(super) fn record_writes(&mut self, envelope: &Envelope) -> Option<EntryId> {
        if !self.server().has_changes() {
            return None;
        }
        let mut changes = std::mem::take(&mut self.network.spare_changes);
        self.api.take_changes(&mut changes);
        let broken = self.check_promises(envelope, &changes);
        let first = EntryId::new(self.trace().len() + 1);
        let last_write = changes.drain(..).fold(None, |_, change| Some(self.record_write(envelope, change)));
        if let Some((index, broken)) = broken {
            self.record.heed(broken, Some(EntryId::new(first.number() + index as u64)));
        }
        self.network.spare_changes = changes;
        last_write
    }

    /// Judges a request by the change that it asked for, and gives the index of that with what is found.
    fn check_promises(&mut self, envelope: &Envelope, changes: &[Change]) -> Option<(usize, Violations)> {
        let RequestHead { actor, request_type, .. } = envelope.head;
        let promises = self.record.checks.promises.as_mut()?;
        promises.note_changes(actor, request_type, changes, self.record.trace.len(), self.agenda.now());
        let index = changes.iter().position(|change| change.object.kind == request_type.kind)?;
        Some((index, self.judge(envelope, &changes[index], true)?))
    }

    /// Judges a read, or a write that has succeeded and changed nothing.
    fn check_request(&mut self, envelope: &Envelope, has_succeeded: bool) -> Option<Violations> {
        let RequestHead { request_type: RequestType { verb, kind, .. }, key, .. } = &envelope.head;
        envelope.causes.reconcile.filter(|_| has_succeeded || !verb.is_write())?;
        let absent = || Arc::new(Object::new(*kind, Meta::named(key.clone()), Json::Null));
        let object = self.server().peek(*kind, key).cloned().unwrap_or_else(absent);
        self.judge(envelope, &Change { what: EventType::Modified, previous: Some(object.clone()), object }, false)
    }

    fn judge(&mut self, envelope: &Envelope, change: &Change, is_committed: bool) -> Option<Violations> {
        let RequestHead { actor, request_type, .. } = envelope.head;
        if actor.process.is_guest() || request_type.kind == Kind::EVENT {
            return None;
        } else if envelope.was_called_out {
            // What is stored need not be what the controller has asked for.
            self.record.checks.promises.as_mut()?.note_unchecked();
            return None;
        }
        let caches = &self.processes.get(actor.process).caches;
        let deed = Deed {
            actor,
            request_type,
            change,
            is_committed,
            owner: envelope.owner.as_ref(),
            reconcile: self.record.trace.get(envelope.causes.reconcile?)?,
            caches: caches.current(),
            up_since: caches.since?,
            at: self.agenda.now(),
        };
        Some(self.record.checks.promises.as_mut()?.on_request(&deed, self.api.server(), &self.record.trace))
    }

    fn record_answer(&mut self, envelope: &Envelope, name: &Str, refusal: Option<&Status>) -> EntryId {
        let request = RequestHead { key: envelope.head.key.sibling(name.clone()), ..envelope.head };
        let message = refusal.filter(|it| ![404, 409].contains(&it.code)).map(|it| {
            // Only the causes say which budget it was.
            let causes = it.causes.iter().filter(|_| it.is(Reason::TooManyRequests));
            causes.fold(it.message.clone(), |text, cause| format!("{text} {}", cause.message)).as_str().into()
        });
        let code = refusal.map_or(200, |it| it.code);
        self.log(Happening::Answered { request: request.into(), code, message }, envelope.causes.clone())
    }

    fn record_write(&mut self, envelope: &Envelope, change: Change) -> EntryId {
        let RequestHead { actor, request_type: RequestType { verb, kind: addressed, subresource }, .. } = envelope.head;
        let kind = change.object.kind;
        // A request also writes the status of the quotas and the budget that it is charged to.
        let is_charge = matches!(kind, Kind::POD_DISRUPTION_BUDGET | Kind::RESOURCE_QUOTA) && kind != addressed;
        let (verb, subresource) = if is_charge { (Verb::Update, Subresource::Status) } else { (verb, subresource) };
        let now = self.now();
        let elector = Actor { controller: leader_election::NAME, ..actor };
        let verdict = self.record.checks.on_write(&Write {
            actor,
            owner: envelope.owner.as_ref().filter(|_| !is_charge),
            change: &change,
            since_resumed: self.faults.since_resumed(elector, now),
            server: self.api.server(),
            now,
        });
        self.agenda.quiescence.note_write(&change.object, now);
        let is_renewal = actor.controller == leader_election::NAME || kind == Kind::LEASE;
        let entry = self.log(Happening::Wrote { actor, verb, subresource, change }, envelope.causes.clone());
        self.record.heed(verdict, Some(entry));
        // Renewals come for ever, and are nothing that a poll could be waiting for.
        if !is_renewal {
            self.agenda.note_write(kind);
        }
        entry
    }
}
