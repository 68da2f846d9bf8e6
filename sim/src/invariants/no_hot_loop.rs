//! An operator must not make the same request over and over, as it does when each of its writes wakes it again.

use std::time::Duration;

use towtank_apiserver::{EventType, Key, Kind, Str, Table, Time, format_duration};

use super::{Finding, Garbage, Invariant, OperatorRequest, Verdict, Violation, Write};
use crate::plan::Actor;
use crate::trace::RequestType;

pub(crate) const NO_HOT_LOOP: &str = "no-hot-loop";

const WINDOW: Duration = Duration::from_mins(1);
const MOST_REPEATS: usize = 1_000;
/// Each step in the life of each pod may rightly set off a reconcile of one owner.
const REPEATS_PER_POD: usize = 10;
/// Counting the pods takes long, and is done only at every so many repeats.
const COUNT_PODS_EVERY: usize = 100;
/// No fault of the search keeps a cache behind for longer.
const LONGEST_LAG: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct NoHotLoop {
    windows: Table<Actor, Window>,
    garbage: Garbage,
    /// By the UID of an owner, when it was first given a dependent although it had gone.
    first_garbage: Table<Str, Time>,
}

#[derive(Default)]
struct Window {
    life: u32,
    began: Time,
    /// When each request was first made in this window, and how often.
    repeats: Table<(RequestType, Key), (Time, usize)>,
}

#[derive(Debug, thiserror::Error)]
#[error("{actor} has asked to {} {count} times within {}", format!("{request_type} {key}").trim_end(), format_duration(*time))]
struct HotLoop {
    actor: Actor,
    request_type: RequestType,
    key: Key,
    count: usize,
    time: Duration,
}

impl Finding for HotLoop {}

impl Invariant for NoHotLoop {
    fn follows(&self, kind: Kind) -> bool {
        kind != Kind::EVENT
    }

    /// To make again what the garbage collector takes away is no loop of the operator's, if it ends as the cache
    /// catches up.
    fn on_write(&mut self, &Write { actor, change, now, .. }: &Write) -> Verdict {
        if self.garbage.follow(change) && change.what == EventType::Added {
            let owner = change.object.owner_references[0].uid.clone();
            if now - *self.first_garbage.entry(owner).or_insert(now) < LONGEST_LAG {
                self.windows.swap_remove(&actor);
            }
        }
        Ok(())
    }

    fn on_operator_request(
        &mut self,
        &OperatorRequest { actor, life, request, server, now }: &OperatorRequest,
    ) -> Verdict {
        let window = self.windows.entry(actor).or_default();
        // An operator that has been restarted rightly does everything again.
        if now - window.began > WINDOW || window.life != life {
            *window = Window { life, began: now, ..Window::default() };
        }
        let request_type = RequestType::of(request);
        let key = &request.key;
        let (first, count) = window.repeats.entry((request_type, key.clone())).or_insert((now, 0));
        *count += 1;
        let allowed = || MOST_REPEATS + REPEATS_PER_POD * server.peek_all(Kind::POD, "").count();
        if *count < MOST_REPEATS || *count % COUNT_PODS_EVERY != 0 || *count < allowed() {
            return Ok(());
        }
        let time = Duration::from_secs((now - *first).as_secs() + 1);
        let finding = HotLoop { actor, request_type, key: key.clone(), count: *count, time };
        Err(Violation::new(finding).about_keys([(request.kind, key.clone())]).ending_the_run())
    }
}
