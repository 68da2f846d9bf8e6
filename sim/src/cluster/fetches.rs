//! An operator's requests to anything but the API server, which get canned answers.

use towtank_apiserver::http::{Method, Response};

use super::World;
use crate::plan::{Actor, CannedAnswer, Fault};
use crate::trace::{Causes, Happening, Note};

impl World {
    /// There is no response if the connection fails. A process that is cut off from the server is so from all else too.
    pub(super) fn fetch(
        &mut self,
        actor: Actor,
        answers: &[CannedAnswer],
        method: &Method,
        url: &str,
    ) -> Option<Response> {
        let process = actor.process;
        let canned = answers.iter().find(|canned| canned.is_for(method.as_str(), url));
        if canned.is_none() {
            self.note_out_of_reach(Note::Unanswered(process, format!("{method} {url}")));
        }
        let partition = self.faults.find(|fault| *fault == Fault::Partition(process, None));
        let strike = partition.is_none().then(|| self.faults.strike_fetch(actor, url)).flatten();
        let fault = partition.or(strike.as_ref().map(|strike| strike.fault));
        let response = match strike {
            Some(strike) if !strike.commits => Some(strike.response()),
            _ => canned.filter(|_| fault.is_none()).map(CannedAnswer::response),
        };
        let code = response.as_ref().map(|response| response.status().as_u16());
        let fetched = Happening::Fetched { process, method: method.clone(), url: url.into(), code };
        let entry = self.log(fetched, Causes { fault, ..Causes::default() });
        if let Some(fault) = fault {
            self.record.note_struck(fault);
            self.agenda.note_strike();
        } else if canned.is_some() {
            self.faults.note_fetched(actor, url, entry);
        }
        response
    }
}
