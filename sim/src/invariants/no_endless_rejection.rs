//! An operator that retries a malformed request for ever leaves the cluster as quiet as one whose work is done.

use std::time::Duration;

use towtank_apiserver::http::Response;
use towtank_apiserver::{Table, Time};

use super::{Invariant, Rest, Verdict, Violation};
use crate::cluster::Actor;
use crate::text::counted;

pub(crate) const NO_ENDLESS_REJECTION: &str = "no-endless-rejection";

/// Longer than operators commonly wait before they try again.
const GIVEN_UP: Duration = Duration::from_mins(6);
const FEWEST_TRIES: u32 = 3;

/// By sender and by method and path, the requests that have had no other answer since they were rejected.
#[derive(Default)]
pub(crate) struct Rejections(Table<(Actor, String), Rejection>);

#[derive(Default)]
struct Rejection {
    tries: u32,
    last: Time,
    message: String,
}

pub(crate) struct NoEndlessRejection;

impl Rejections {
    pub(crate) fn note(&mut self, actor: Actor, (method, path): (&str, &str), response: &Response, now: Time) {
        let code = response.status().as_u16();
        let request = || format!("{method} {path}");
        // What is not there can be read or deleted in good faith.
        if [400, 415, 422].contains(&code) || code == 404 && !["GET", "DELETE"].contains(&method) {
            let status: serde_json::Value = serde_json::from_slice(response.body()).unwrap_or_default();
            let rejection = self.0.entry((actor, request())).or_default();
            let message = status["message"].as_str().unwrap_or_default().into();
            *rejection = Rejection { tries: rejection.tries + 1, last: now, message };
        } else if !self.0.is_empty() {
            self.0.shift_remove(&(actor, request()));
        }
    }
}

impl Invariant for NoEndlessRejection {
    fn at_rest(&self, rest: &Rest) -> Verdict {
        let goes_on = |it: &Rejection| it.tries >= FEWEST_TRIES && rest.now - it.last < GIVEN_UP;
        match rest.rejections.0.iter().find(|(_, it)| goes_on(it)) {
            Some(((actor, request), Rejection { tries, message, .. })) => Err(Violation::told(&format!(
                "{actor} still tries {request}, which has been rejected {}: {message}",
                counted(*tries, "time")
            ))),
            None => Ok(()),
        }
    }
}
