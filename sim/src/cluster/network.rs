//! Requests and replies on their way between a process and the API server.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::{mpsc, oneshot};
use towtank_apiserver::{Event, Kind, Object, Reason, Reply, Request, Result, Status, Verb};
use towtank_controllers::{Purpose, REFLECTOR};

use super::Origin;
use super::agenda::Occurrence;
use super::world::World;
use crate::trace::{Call, Happening};

/// In microseconds, each way.
const LATENCY: Range<u64> = 200..2_000;
/// How long client-go takes to give up on a dead connection: a ping after 30 seconds, and 15 for its answer.
const TIMEOUT: Duration = Duration::from_secs(45);

pub(super) enum ReplyTo {
    Caller(oneshot::Sender<Result<Reply>>),
    Watcher(mpsc::UnboundedSender<Result<Event>>),
    /// One who must hear that a watch is open, to send the head of an HTTP response.
    Streamer(oneshot::Sender<Result<Reply>>, mpsc::UnboundedSender<Result<Event>>),
}

/// One request, first on its way out and then on its way back.
pub(super) struct Message {
    number: u64,
    origin: Origin,
    /// Which life of its process sent it. What a dead process sent is lost with it.
    life: u32,
    kind: Kind,
    is_list: bool,
    reply_to: ReplyTo,
    leg: Leg,
}

enum Leg {
    Out(Request, Option<Arc<Object>>),
    Back(Call, Result<Reply>),
}

impl World {
    pub(super) fn send(&mut self, origin: Origin, request: Request, owner: Option<Arc<Object>>, reply_to: ReplyTo) {
        self.sent += 1;
        let number = self.sent;
        let life = self.process(origin.actor.process).life;
        let kind = request.kind;
        let is_list = request.verb() == Verb::List;
        let message = Message { number, origin, life, kind, is_list, reply_to, leg: Leg::Out(request, owner) };
        self.dispatch(Box::new(message), Duration::ZERO);
    }

    fn dispatch(&mut self, message: Box<Message>, delay: Duration) {
        let at = self.after(LATENCY) + delay;
        self.agenda.send(at, Occurrence::Arrival(message));
    }

    pub(super) fn arrive(&mut self, mut message: Box<Message>) {
        let process = message.origin.actor.process;
        let kind = message.kind;
        if message.life != self.process(process).life {
            return;
        }
        if self.faults.cuts_off(process, kind) {
            self.agenda.set_timer(self.now, self.now + TIMEOUT, Purpose::Periodic, Occurrence::Timeout(message.number));
            return self.waiting.push(*message);
        }
        match message.leg {
            Leg::Back(..) if self.faults.keeps_from(process, message.is_list.then_some(kind)) => {
                self.waiting.push(*message)
            }
            Leg::Back(_, reply) => {
                if let Ok(Reply::List(page)) = &reply
                    && (message.origin.actor.controller == REFLECTOR || process.is_operator())
                {
                    self.note_cached(process, kind, page.resource_version, None);
                }
                message.reply_to.answer(reply);
            }
            Leg::Out(request, owner) => {
                let delay = self.frozen_for(process).map_or(Duration::ZERO, |cache| cache.delay_of(&request));
                let call = Call::of(message.origin, &request);
                match (self.serve_despite_faults(call.clone(), request, owner), &message.reply_to) {
                    (Ok(Reply::Watching(id)), ReplyTo::Watcher(sender)) => {
                        self.open_stream(id, process, kind, sender.clone())
                    }
                    (reply, reply_to) => {
                        if let (Ok(Reply::Watching(id)), ReplyTo::Streamer(_, sender)) = (&reply, reply_to) {
                            self.process(process).watched.insert(kind);
                            self.open_stream(*id, process, kind, sender.clone());
                        }
                        message.leg = Leg::Back(call, reply);
                        self.dispatch(message, delay);
                    }
                }
                self.forward_events();
            }
        }
    }

    fn serve_despite_faults(&mut self, call: Call, request: Request, owner: Option<Arc<Object>>) -> Result<Reply> {
        let Some((failure, commits)) = self.faults.failure_of(&call) else { return self.serve(call, request, owner) };
        if commits {
            let _lost = self.serve(call.clone(), request, owner);
        }
        self.quiet.note_fault(self.now);
        self.agenda.note_trouble(self.now);
        self.record(Happening::Failed { call, code: failure.code, committed: commits });
        Err(failure)
    }

    pub(super) fn time_out(&mut self, number: u64) {
        let is_due = |it: &Message| it.number == number && self.faults.cuts_off(it.origin.actor.process, it.kind);
        let Some(index) = self.waiting.iter().position(is_due) else { return };
        let message = self.waiting.remove(index);
        let failure = Status::new(Reason::Timeout, "the connection timed out");
        let (call, committed) = match message.leg {
            Leg::Out(request, _) => (Call::of(message.origin, &request), false),
            Leg::Back(call, reply) => (call, reply.is_ok()),
        };
        if call.verb.is_write() {
            self.record(Happening::Failed { call, code: failure.code, committed });
        }
        message.reply_to.answer(Err(failure));
    }

    /// Sends on whatever a fault has stopped, in order. What is still blocked waits again.
    pub(super) fn resend_waiting(&mut self) {
        let at = self.after(LATENCY);
        for message in std::mem::take(&mut self.waiting) {
            self.agenda.send(at, Occurrence::Arrival(Box::new(message)));
        }
        self.resume_streams();
    }
}

impl ReplyTo {
    /// The asker may have stopped waiting, which is no error.
    fn answer(self, reply: Result<Reply>) {
        match (self, reply) {
            (ReplyTo::Caller(sender) | ReplyTo::Streamer(sender, _), reply) => drop(sender.send(reply)),
            (ReplyTo::Watcher(sender), Err(status)) => drop(sender.unbounded_send(Err(status))),
            (ReplyTo::Watcher(_), Ok(_)) => {}
        }
    }
}
