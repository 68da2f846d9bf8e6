//! How long a request of a built-in controller waits in its own client before it is sent.

use std::time::Duration;

use towtank_apiserver::{Kind, Request, Table, Time, Verb};
use towtank_controllers::named;

use crate::plan::real_names::is_stand_in;
use crate::plan::{Actor, ProcessId, RateLimit};

/// Those of one process. Each controller has a client of its own.
#[derive(Default)]
pub(super) struct Buckets {
    /// When the tokens that each has taken will all have been made good.
    full_at: Table<&'static str, Time>,
}

impl Buckets {
    /// Takes a token. `limit` is the one that the cluster sets for its controllers.
    pub(super) fn wait_for(&mut self, actor: Actor, request: &Request, limit: RateLimit, now: Time) -> Duration {
        // One goroutine sends all the Events of a controller, so they never hold more than one place in the queue.
        if request.verb() == Verb::Watch || request.kind == Kind::EVENT {
            return Duration::ZERO;
        }
        let (RateLimit { qps, burst }, [faster, deeper]) = match (actor.process.whole(), actor.controller) {
            (ProcessId::Scheduler, _) => (RateLimit::OF_SCHEDULER, [1, 1]),
            // It takes two requests to collect one object, and a great many to empty a namespace.
            (_, named::GARBAGE_COLLECTOR) => (limit, [2, 1]),
            (_, named::NAMESPACE) => (limit, [20, 100]),
            (ProcessId::ControllerManager(_), controller) if !is_stand_in(controller) => (limit, [1, 1]),
            _ => return Duration::ZERO,
        };
        let interval = Duration::from_secs(1) / qps.get() / faster;
        let full_at = self.full_at.entry(actor.controller).or_default();
        *full_at = now.max(*full_at) + interval;
        (*full_at - now).saturating_sub(interval * burst.get() * deeper)
    }
}
