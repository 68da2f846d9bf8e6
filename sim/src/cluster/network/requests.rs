//! A request on its way to the API server, and its reply on the way back. Faults are consulted as each arrives.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{Kind, Object, Progress, Reason, Reply, Request, Result, Status, Verb};
use towtank_controllers::{Giver, Purpose, REFLECTOR};

use super::serving::Envelope;
use super::{LATENCY, RequestId, Sink};
use crate::cluster::World;
use crate::cluster::agenda::Due;
use crate::cluster::chance::Route;
use crate::cluster::executor::{Origin, TaskId};
use crate::cluster::faults::Strike;
use crate::plan::ProcessId;
use crate::trace::{Causes, EntryId, Happening, RequestHead};

/// How long client-go takes to give up on a dead connection: a ping after 30 seconds, and 15 for its answer.
const TIMEOUT: Duration = Duration::from_secs(45);

/// Where the outcome of a request goes. A reflector waits for no reply to a watch, and nobody for that to an Event.
pub(in crate::cluster) struct ReplyTo {
    pub(in crate::cluster) reply: Option<Giver<Result<Reply>>>,
    pub(in crate::cluster) events: Option<Sink>,
}

/// One request, first on its way out and then on its way back.
pub(in crate::cluster) struct Message {
    id: RequestId,
    pub(super) envelope: Envelope,
    task: Option<TaskId>,
    /// Which life of its process sent it.
    life: u32,
    reply_to: ReplyTo,
    /// What a `fail` has in store for its reply.
    strike: Option<Box<Strike>>,
    /// How long its client holds it back, and then how long the server takes over it.
    delay: Duration,
    leg: Leg,
}

enum Leg {
    Out(Request),
    AtServer,
    /// With the entry that the request has in the trace.
    Back(Result<Reply>, EntryId),
}

impl Message {
    pub(super) fn process(&self) -> ProcessId {
        self.envelope.head.actor.process
    }

    /// Whether its reply fills a cache. Other lists are live reads.
    fn is_informers_list(&self) -> bool {
        let RequestHead { actor, request_type, .. } = self.envelope.head;
        let has_informers = actor.process.is_guest() && actor.process != ProcessId::User;
        request_type.verb == Verb::List && (has_informers || actor.controller == REFLECTOR)
    }
}

impl World {
    /// `owner` is the object that the sender is acting for, as its cache showed it.
    pub(in crate::cluster) fn send(
        &mut self,
        origin: Origin,
        request: Request,
        owner: Option<Arc<Object>>,
        reply_to: ReplyTo,
        wait: Duration,
    ) {
        let is_guest = self.processes.is_guest(origin.actor.process);
        let state = self.processes.get(origin.actor.process);
        let causes = match is_guest {
            true => Causes { trigger: state.last_news, read: Some(state.caches.versions()), ..origin.causes() },
            false => origin.causes(),
        };
        let message = Box::new(Message {
            id: self.network.next_id(),
            envelope: Envelope::new(origin.actor, &request, causes, owner),
            task: origin.task,
            life: state.life,
            reply_to,
            strike: None,
            delay: wait,
            leg: Leg::Out(request),
        });
        self.dispatch(message);
    }

    fn dispatch(&mut self, message: Box<Message>) {
        // An Event takes no time, so that one more or fewer leaves the rest of a run as it was.
        let sent = self.now();
        let at = match message.envelope.head.request_type.kind {
            Kind::EVENT => sent,
            kind => self.chance.arrival_by(
                Route::in_crowd(&self.agenda, &self.processes, message.process(), kind),
                sent,
                LATENCY,
            ),
        };
        let at = at + message.delay;
        self.agenda.send(at, Due::Message(message));
    }

    pub(in crate::cluster) fn arrive(&mut self, mut message: Box<Message>) {
        let process = message.process();
        let request_type = message.envelope.head.request_type;
        if message.life != self.processes.get(process).life {
            return;
        }
        if let Some(partition) = self.faults.cutting_off(process, request_type.kind) {
            self.agenda.set_timer(self.now() + TIMEOUT, Purpose::Periodic, Due::Timeout(message.id));
            return self.withhold(message, partition);
        }
        let cache = (request_type.verb == Verb::List).then_some(request_type.kind);
        if let (Leg::Back(..), Some(fault)) = (&message.leg, self.faults.withholding(process, cache)) {
            return self.withhold(message, fault);
        }
        match std::mem::replace(&mut message.leg, Leg::AtServer) {
            Leg::Out(request) => self.reach_server(message, request),
            Leg::Back(reply, entry) => self.reach_sender(message, reply, entry),
            Leg::AtServer => unreachable!("a message on the agenda is on its way"),
        }
    }

    fn withhold(&mut self, mut message: Box<Message>, fault: EntryId) {
        message.envelope.causes.fault = Some(fault);
        self.record.note_struck(fault);
        if let (Leg::Back(Ok(Reply::List(page)), _), true) = (&message.leg, message.is_informers_list()) {
            let kind = message.envelope.head.request_type.kind;
            self.processes.get(message.process()).caches.blame(kind, page.resource_version, fault);
        }
        self.network.withheld.push(message);
    }

    fn reach_server(&mut self, mut message: Box<Message>, mut request: Request) {
        if let Some(status) = self.refusal_before_faults(&request) {
            return self.proceed(message, Progress::Done(Err(status)));
        }
        message.delay = self.frozen_for(message.process()).map_or(Duration::ZERO, |cache| cache.delay_of(&request));
        if let Some(strike) = self.faults.strike(&message.envelope.head) {
            message.envelope.causes.fault = Some(strike.fault);
            self.record.note_struck(strike.fault);
            if request.verb() == Verb::Watch {
                let version = self.server().resource_version();
                self.processes.get(message.process()).caches.blame(request.kind, version, strike.fault);
            }
            if !strike.commits {
                return self.fail(message, strike);
            }
            message.strike = Some(Box::new(strike));
        }
        let progress = match self.answer_from_frozen_cache(&mut message.envelope, &mut request) {
            Some(reply) => Progress::Done(reply),
            None => self.at_server(message.process(), |server, now| server.begin(request, now)),
        };
        self.proceed(message, progress);
    }

    /// A fault may answer in the server's place, but not to somebody whom that would not let in.
    #[inline]
    fn refusal_before_faults(&mut self, request: &Request) -> Option<Status> {
        let access = request.options.access.as_ref().filter(|_| !self.faults.in_force().is_empty())?;
        self.admit(access).err()
    }

    /// Goes on with a request that the server has finished, or has had to put aside.
    pub(super) fn proceed(&mut self, mut message: Box<Message>, progress: Progress) {
        match progress {
            Progress::CallOut(call_out, continuation) => self.suspend(message, call_out, continuation),
            Progress::Done(reply) => {
                let entry = self.conclude(&message.envelope, &reply);
                match message.strike.take() {
                    Some(strike) => self.fail(message, *strike),
                    None => self.reply(message, reply, entry),
                }
            }
        }
    }

    fn fail(&mut self, message: Box<Message>, Strike { status, commits, .. }: Strike) {
        self.agenda.note_strike();
        let entry = self.log_failure(&message, status.code, commits);
        self.reply(message, Err(status), entry);
    }

    fn log_failure(&mut self, message: &Message, code: u16, committed: bool) -> EntryId {
        let Envelope { head, causes, .. } = &message.envelope;
        self.log(Happening::Failed { request: head.clone().into(), code, committed }, causes.clone())
    }

    fn reply(&mut self, mut message: Box<Message>, reply: Result<Reply>, entry: EntryId) {
        let body_bytes = message.envelope.body_bytes;
        if let Ok(Reply::Watching(id)) = reply
            && let Some(sink) = message.reply_to.events.take()
        {
            self.open_stream(id, message.process(), message.envelope.head.request_type.kind, sink);
            // A reflector needs no word that its watch is open. A guest does, for the head of its response.
            if message.reply_to.reply.is_none() {
                return;
            }
        }
        // Nobody waits for the reply to an Event, though its sender is told if a fault has touched it.
        let ReplyTo { reply: awaited, events } = &message.reply_to;
        if awaited.is_some() || events.is_some() || message.envelope.causes.fault.is_some() {
            message.leg = Leg::Back(reply, entry);
            self.dispatch(message);
        }
        self.forward_events(body_bytes);
    }

    fn reach_sender(&mut self, message: Box<Message>, reply: Result<Reply>, entry: EntryId) {
        let fault = message.envelope.causes.fault;
        if fault.is_some() {
            self.processes.tell(message.process(), message.task, entry);
        }
        if let (Ok(Reply::List(page)), true) = (&reply, message.is_informers_list()) {
            if self.processes.is_real(message.process()) {
                page.items.iter().for_each(|it| self.processes.get(message.process()).owners.receive(it));
            }
            let causes = Causes { trigger: Some(entry), fault, ..Causes::default() };
            self.receive_list(
                message.process(),
                message.envelope.head.request_type.kind,
                page.resource_version,
                causes,
            );
        }
        message.reply_to.answer(reply);
    }

    /// Fails a request that a partition still keeps from arriving, or keeps the reply from.
    pub(in crate::cluster) fn time_out(&mut self, id: RequestId) {
        let is_cut_off =
            |it: &Message| self.faults.cutting_off(it.process(), it.envelope.head.request_type.kind).is_some();
        let Some(index) = self.network.withheld.iter().position(|it| it.id == id && is_cut_off(it)) else { return };
        let message = self.network.withheld.remove(index);
        let failure = Status::new(Reason::Timeout, "the connection timed out");
        // A reflector tries again for as long as a partition lasts, which would fill the story with reads.
        if message.envelope.head.request_type.verb.is_write() {
            let entry = self.log_failure(&message, failure.code, matches!(message.leg, Leg::Back(Ok(_), _)));
            self.processes.tell(message.process(), message.task, entry);
        }
        message.reply_to.answer(Err(failure));
    }

    /// Sends on whatever a fault has stopped, in order. What is still blocked waits again.
    pub(in crate::cluster) fn resend_withheld(&mut self) {
        let at = self.chance.arrival(self.agenda.now(), LATENCY);
        for message in std::mem::take(&mut self.network.withheld) {
            self.agenda.send(at, Due::Message(message));
        }
        self.resume_streams();
    }
}

impl ReplyTo {
    /// The sender may have stopped waiting, which is no error.
    fn answer(self, reply: Result<Reply>) {
        match (self.reply, self.events, reply) {
            (Some(sender), _, reply) => sender.give(reply),
            (None, Some(sink), Err(status)) => sink.fail(status),
            _ => {}
        }
    }
}
