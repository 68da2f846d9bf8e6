//! The server's calls to webhooks. It cannot wait for one, so the request is put aside here, and others go on.

use std::time::Duration;

use towtank_apiserver::{Answer, CallOut, Continuation};
use towtank_controllers::Purpose;

use super::{LATENCY, Message, RequestId};
use crate::cluster::World;
use crate::cluster::agenda::Due;
use crate::cluster::in_flight::Slot;
use crate::trace::{EntryId, Happening};

/// What Kubernetes gives a webhook that asks for no other time.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Suspended {
    message: Box<Message>,
    continuation: Continuation,
    /// The timer at which the server gives up.
    timeout: Slot,
}

impl World {
    pub(super) fn suspend(&mut self, mut message: Box<Message>, call_out: Box<CallOut>, continuation: Continuation) {
        let envelope = &mut message.envelope;
        // A request of several writes, such as the deletion of a collection, may have made some already.
        self.record_writes(envelope);
        self.forward_events(envelope.body_bytes);
        let called = Happening::CalledOut { request: envelope.head.clone(), webhook: call_out.webhook.clone() };
        envelope.causes.trigger = Some(self.log(called, envelope.causes.clone()));
        // Each call has a number of its own, so that a late answer cannot be taken for that of the next webhook.
        let id = self.network.next_id();
        let gives_up = Due::CallOutAnswer(id, Box::new(Answer::Failed("context deadline exceeded".into())));
        let timeout = self.agenda.set_timer(self.now() + TIMEOUT, Purpose::Work, gives_up);
        let at = self.chance.arrival(self.agenda.now(), LATENCY);
        self.agenda.send(at, Due::CallOut(id, call_out));
        self.network.suspended.insert(id, Suspended { message, continuation, timeout });
    }

    /// Notes that a fault stands between the server and the webhook.
    pub(in crate::cluster) fn blame_call_out(&mut self, id: RequestId, fault: EntryId) {
        if let Some(suspended) = self.network.suspended.get_mut(&id) {
            suspended.message.envelope.causes.fault = Some(fault);
        }
    }

    /// Sets a webhook's answer on its way back.
    pub(in crate::cluster) fn answer_call_out(&mut self, id: RequestId, answer: Answer) {
        let at = self.chance.arrival(self.agenda.now(), LATENCY);
        self.agenda.send(at, Due::CallOutAnswer(id, Box::new(answer)));
    }

    /// Of an answer and the timeout, the first counts. The request goes on even if its sender has died meanwhile.
    pub(in crate::cluster) fn resume(&mut self, id: RequestId, answer: Answer) {
        let Some(Suspended { message, continuation, timeout }) = self.network.suspended.swap_remove(&id) else {
            return;
        };
        self.agenda.cancel_timer(timeout);
        let now = self.now();
        let progress = self.api.server_mut().resume(continuation, answer, now);
        self.proceed(message, progress);
    }
}
