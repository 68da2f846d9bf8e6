//! An operator that retries a malformed request for ever leaves the cluster as quiet as one whose work is done.

use std::time::Duration;

use towtank_apiserver::http::Method;
use towtank_apiserver::{Table, Time};

use super::{AtRest, Finding, Invariant, OperatorResponse, Verdict, Violation, Violations};
use crate::plan::Actor;
use crate::text::counted;

pub(crate) const NO_ENDLESS_REJECTION: &str = "no-endless-rejection";

const FEWEST_TRIES: u32 = 3;

pub(crate) struct NoEndlessRejection {
    /// Longer than the operators wait before they try again.
    given_up: Duration,
    /// By sender, method and path, the requests that have had no other answer since they were rejected.
    rejected: Table<(Actor, Method, String), Rejection>,
}

impl NoEndlessRejection {
    pub(crate) fn new(given_up: Duration) -> NoEndlessRejection {
        NoEndlessRejection { given_up, rejected: Table::default() }
    }
}

#[derive(Clone, Debug, Default)]
struct Rejection {
    tries: u32,
    last: Time,
    /// The server's, last time.
    message: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{actor} still tries {method} {path}, which has been rejected {}: {}", counted(rejection.tries, "time"), rejection.message)]
struct StillRejected {
    actor: Actor,
    method: Method,
    path: String,
    rejection: Rejection,
}

impl Finding for StillRejected {
    fn lines(&self) -> Vec<String> {
        self.to_string().lines().map(String::from).collect()
    }
}

impl Invariant for NoEndlessRejection {
    fn on_operator_response(&mut self, response: &OperatorResponse) -> Verdict {
        let &OperatorResponse { actor, method, path, refusal, now, .. } = response;
        let request = || (actor, method.clone(), path.to_owned());
        // What is not there can be read or deleted in good faith.
        let is_malformed =
            |code| [400, 415, 422].contains(&code) || code == 404 && ![Method::GET, Method::DELETE].contains(method);
        if let Some((_, message)) = refusal.filter(|(code, _)| is_malformed(*code)) {
            let rejection = self.rejected.entry(request()).or_default();
            *rejection = Rejection { tries: rejection.tries + 1, last: now, message: message.into() };
        } else if !self.rejected.is_empty() {
            self.rejected.shift_remove(&request());
        }
        Ok(())
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let going_on =
            self.rejected.iter().filter(|(_, it)| it.tries >= FEWEST_TRIES && rest.now - it.last < self.given_up);
        let finding = |((actor, method, path), rejection)| StillRejected { actor, method, path, rejection };
        going_on.map(|(request, rejection)| Violation::new(finding((request.clone(), rejection.clone())))).collect()
    }
}
