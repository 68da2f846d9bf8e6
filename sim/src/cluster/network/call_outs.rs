//! The server's calls to webhooks. It cannot wait for one, so the request is put aside here, and others go on.

use std::time::Duration;

use futures_channel::oneshot;
use towtank_apiserver::{Answer, CallOut, Continuation};
use towtank_controllers::Purpose;

use super::serving::Envelope;
use super::{ExtenderCall, LATENCY, Message, RequestId};
use crate::cluster::World;
use crate::cluster::agenda::Due;
use crate::cluster::in_flight::Slot;
use crate::plan::{Fault, ProcessId};
use crate::trace::{EntryId, Happening};

pub(in crate::cluster) const DEADLINE_EXCEEDED: &str = "context deadline exceeded";

/// What has come of a call.
pub(crate) struct Called {
    pub(crate) answer: Answer,
    /// The one that stood between the server and the webhook.
    pub(crate) fault: Option<EntryId>,
}

pub(super) struct Suspended {
    waiter: Waiter,
    /// The timer at which the server gives up.
    timeout: Slot,
    /// Whom the call has reached.
    host: Option<ProcessId>,
    fault: Option<EntryId>,
}

pub(super) enum Waiter {
    Request(Box<Message>, Continuation),
    /// A step or a watch, which holds its continuation itself.
    Other(oneshot::Sender<Called>),
    Scheduler {
        call: Box<ExtenderCall>,
        loses_answer: bool,
    },
}

impl World {
    pub(super) fn suspend(&mut self, mut message: Box<Message>, call_out: Box<CallOut>, continuation: Continuation) {
        self.record_call_out(&mut message.envelope, &call_out);
        self.send_call_out(call_out, Waiter::Request(message, continuation));
    }

    /// For whatever waits for a webhook and is no message.
    pub(crate) fn call_out(&mut self, call_out: Box<CallOut>) -> oneshot::Receiver<Called> {
        let (sender, called) = oneshot::channel();
        self.send_call_out(call_out, Waiter::Other(sender));
        called
    }

    pub(super) fn record_call_out(&mut self, envelope: &mut Envelope, call_out: &CallOut) {
        // A request of several writes, such as the deletion of a collection, may have made some already.
        self.record_writes(envelope);
        self.forward_events(envelope.body_bytes);
        let called = Happening::CalledOut { request: envelope.head.clone().into(), webhook: call_out.webhook.clone() };
        envelope.causes.trigger = Some(self.log(called, envelope.causes.clone()));
        envelope.was_called_out = true;
    }

    fn send_call_out(&mut self, call_out: Box<CallOut>, waiter: Waiter) {
        let id = self.await_answer(call_out.timeout, waiter, None);
        self.carry(id, call_out);
    }

    pub(super) fn await_answer(&mut self, timeout: Duration, waiter: Waiter, fault: Option<EntryId>) -> RequestId {
        // Each call has a number of its own, so that a late answer cannot be taken for that of the next webhook.
        let id = self.network.next_id();
        let gives_up = Due::CallOutAnswer(id, Box::new(Err(DEADLINE_EXCEEDED.into())));
        let timeout = self.agenda.set_timer(self.now() + timeout, Purpose::Work, gives_up);
        self.network.suspended.insert(id, Suspended { waiter, timeout, host: None, fault });
        id
    }

    /// Sets a call on its way to the guest that serves it.
    pub(super) fn carry(&mut self, id: RequestId, call_out: Box<CallOut>) {
        let at = self.chance.arrival(self.agenda.now(), LATENCY);
        self.agenda.send(at, Due::CallOut(id, call_out));
    }

    pub(in crate::cluster) fn note_call_arrived(&mut self, id: RequestId, host: ProcessId, fault: Option<EntryId>) {
        if let Some(suspended) = self.network.suspended.get_mut(&id) {
            suspended.host = Some(host);
            suspended.fault = fault.or(suspended.fault);
        }
    }

    /// A process that crashes takes its connections along.
    pub(in crate::cluster) fn drop_calls_to(&mut self, process: ProcessId) {
        let crash = self.faults.find(|fault| *fault == Fault::Crash(process));
        let dropped = self.network.suspended.iter().filter(|(_, it)| it.host == Some(process));
        for id in Vec::from_iter(dropped.map(|(id, _)| *id)) {
            self.note_call_arrived(id, process, crash);
            self.answer_call_out(id, Err("EOF".into()));
        }
    }

    /// Sets a webhook's answer on its way back.
    pub(in crate::cluster) fn answer_call_out(&mut self, id: RequestId, answer: Answer) {
        let at = self.chance.arrival(self.agenda.now(), LATENCY);
        self.agenda.send(at, Due::CallOutAnswer(id, Box::new(answer)));
    }

    /// Of an answer and the timeout, the first counts. The request goes on even if its sender has died meanwhile.
    pub(in crate::cluster) fn resume(&mut self, id: RequestId, answer: Answer) {
        let Some(Suspended { waiter, timeout, fault, .. }) = self.network.suspended.shift_remove(&id) else { return };
        self.agenda.cancel_timer(timeout);
        if fault.is_some() {
            self.agenda.note_strike();
        }
        match waiter {
            Waiter::Other(sender) => _ = sender.send(Called { answer, fault }),
            Waiter::Scheduler { call, loses_answer } => {
                self.end_extender_call(*call, if loses_answer { Err("EOF".into()) } else { answer }, fault)
            }
            Waiter::Request(mut message, continuation) => {
                message.envelope.causes.fault = fault.or(message.envelope.causes.fault);
                let progress =
                    self.at_server(message.process(), |server, now| server.resume(continuation, answer, now));
                self.proceed(message, progress);
            }
        }
    }
}
