//! A step's own request. It goes past the network, as the next step must find it done, and no fault fails it.

use towtank_apiserver::{CallOut, Progress, Reply, Request};

use super::Called;
use super::serving::Envelope;
use crate::cluster::Cluster;
use crate::plan::{Actor, ProcessId};
use crate::trace::{Causes, EntryId};

impl Cluster {
    /// It takes no time but what `call` does, which is given each call to a webhook and may give the request up.
    pub(crate) fn request<E>(
        &self,
        mut request: Request,
        step: Option<EntryId>,
        mut call: impl FnMut(Box<CallOut>) -> Result<Called, E>,
    ) -> Result<towtank_apiserver::Result<Reply>, E> {
        if request.verb().is_write() {
            self.world().disturb();
        }
        let mut envelope = Envelope::new(Actor::USER, &request, Causes::triggered_by(step), None);
        let cached = self.world().answer_from_frozen_cache(&mut envelope, &mut request);
        let begin = || self.world().at_server(ProcessId::User, |server, now| server.begin(request, now));
        let mut progress = cached.map_or_else(begin, Progress::Done);
        let reply = loop {
            let (call_out, continuation) = match progress {
                Progress::Done(reply) => break reply,
                Progress::CallOut(call_out, continuation) => (call_out, continuation),
            };
            self.world().record_call_out(&mut envelope, &call_out);
            let Called { answer, fault } = call(call_out)?;
            envelope.causes.fault = fault.or(envelope.causes.fault);
            progress = self.world().at_server(ProcessId::User, |server, now| server.resume(continuation, answer, now));
        };
        self.world().conclude(&envelope, &reply);
        self.world().forward_events(envelope.body_bytes);
        self.change_triggered_faults();
        Ok(reply)
    }
}
