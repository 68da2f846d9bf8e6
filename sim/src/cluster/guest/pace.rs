//! Catching an operator that makes the same request over and over.

use std::time::Duration;

use towtank_apiserver::{Key, Kind, Request, Subresource, Table, Time, Verb, format_duration};

use crate::cluster::{Actor, World};
use crate::invariants::{NO_HOT_LOOP, Verdict, Violation};
use crate::report::deed;

const WINDOW: Duration = Duration::from_mins(1);
const MOST_REPEATS: usize = 1_000;
/// Each step in the life of each pod may rightly set off a reconcile of one owner.
const REPEATS_PER_POD: usize = 10;

#[derive(Default)]
pub(super) struct Pace {
    window_began: Time,
    /// When each was first made in this window, and how often.
    repeats: Table<(Verb, Subresource, Kind, Key), (Time, usize)>,
}

impl Pace {
    pub(super) fn note(&mut self, actor: Actor, request: &Request, world: &World) -> Verdict {
        if world.now - self.window_began > WINDOW {
            *self = Pace { window_began: world.now, ..Pace::default() };
        }
        let verb = request.verb();
        let Request { subresource, kind, key, .. } = request;
        let (first, count) = self.repeats.entry((verb, *subresource, *kind, key.clone())).or_insert((world.now, 0));
        *count += 1;
        let allowed = || MOST_REPEATS + REPEATS_PER_POD * world.server.peek_all(Kind::POD, "").count();
        if *count < MOST_REPEATS || *count % 100 != 0 || *count < allowed() {
            return Ok(());
        }
        let time = format_duration(Duration::from_secs((world.now - *first).as_secs() + 1));
        let request = format!("{} {key}", deed(verb, *subresource, *kind));
        let message = format!("{actor} has asked to {} {count} times within {time}", request.trim_end());
        Err(Box::new(Violation { message, subjects: vec![(*kind, key.clone())], ..Violation::default() })
            .of(NO_HOT_LOOP))
    }
}
