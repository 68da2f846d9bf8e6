//! The scheduler's calls to its extenders. They go the way of the calls to webhooks, and faults know them by their URLs.

use futures_channel::oneshot;
use towtank_apiserver::http::Method;
use towtank_apiserver::{Answer, CallOut, Destination, Json, Kind};
use towtank_controllers::Extender;

use super::call_outs::Waiter;
use crate::cluster::World;
use crate::cluster::executor::Origin;
use crate::invariants::Consultation;
use crate::plan::{CannedAnswer, Fault};
use crate::trace::{Causes, EntryId, Happening, Note};

/// A call that is yet to be answered.
pub(in crate::cluster) struct ExtenderCall {
    pub(in crate::cluster) origin: Origin,
    pub(in crate::cluster) extender: Extender,
    pub(in crate::cluster) verb: String,
    pub(in crate::cluster) arguments: Json,
    pub(in crate::cluster) answer_to: oneshot::Sender<Answer>,
}

impl ExtenderCall {
    fn url(&self) -> String {
        self.extender.url_of(&self.verb)
    }

    pub(in crate::cluster) fn call_out(&self) -> CallOut {
        CallOut {
            webhook: self.extender.url_prefix.clone(),
            destination: Destination::at(&self.url()),
            ca_bundle: self.extender.ca_bundle.clone(),
            timeout: self.extender.timeout,
            kind: Kind::POD,
            review: self.arguments.clone(),
        }
    }
}

impl World {
    /// `canned` has what answers it, unless a guest does.
    pub(in crate::cluster) fn call_extender(&mut self, call: ExtenderCall, canned: Option<&[CannedAnswer]>) {
        let (actor, url, call_out) = (call.origin.actor, call.url(), call.call_out());
        if canned.is_some() && call.verb == call.extender.bind_verb {
            self.record.remark(format!("an answer in `http` binds no pod, so {url} takes an operator"));
        }
        let partition = self.faults.find(|fault| *fault == Fault::Partition(actor.process, None));
        let strike = partition.is_none().then(|| self.faults.strike_fetch(actor, &url)).flatten();
        let fault = partition.or(strike.as_ref().map(|strike| strike.fault));
        fault.inspect(|fault| self.record.note_struck(*fault));
        let loses_answer = strike.as_ref().is_some_and(|strike| strike.commits);
        let id = self.await_answer(call_out.timeout, Waiter::Scheduler { call: call.into(), loses_answer }, fault);
        match (strike.filter(|strike| !strike.commits), canned) {
            _ if partition.is_some() => {}
            (Some(strike), _) => self.answer_call_out(id, Ok(strike.response())),
            (None, None) => self.carry(id, call_out.into()),
            (None, Some(canned)) => {
                let answer = canned.iter().find(|it| it.is_for("POST", &url)).map(CannedAnswer::response);
                if answer.is_none() {
                    self.note_out_of_reach(Note::Unanswered(actor.process, format!("POST {url}")));
                }
                self.answer_call_out(id, answer.ok_or_else(|| "connection refused".into()));
            }
        }
    }

    pub(super) fn end_extender_call(&mut self, call: ExtenderCall, answer: Answer, fault: Option<EntryId>) {
        let (actor, url) = (call.origin.actor, call.url());
        let code = answer.as_ref().ok().map(|response| response.status().as_u16());
        let fetched =
            Happening::Fetched { process: actor.process, method: Method::POST, url: url.as_str().into(), code };
        let entry = self.log(fetched, Causes { fault, ..call.origin.causes() });
        let body =
            answer.as_ref().ok().filter(|_| code == Some(200)).and_then(|it| serde_json::from_slice(it.body()).ok());
        let ExtenderCall { extender, verb, arguments, .. } = &call;
        self.record.checks.on_consultation(&Consultation { extender, verb, arguments, answer: body.as_ref() });
        if fault.is_some() {
            self.processes.tell(call.origin.actor.process, call.origin.task, entry);
        } else if code == Some(200) {
            self.faults.note_fetched(actor, &url, entry);
        }
        _ = call.answer_to.send(answer);
    }
}
