//! A test's own invariants.

use std::sync::Arc;

use towtank_apiserver::Kind;

use super::objects::{Objects, Reading};
use super::outcome::Outcome;
use crate::containment::catch_panic;
use crate::invariants::{AtRest, Invariant, Moment, UsersWords, Verdict, Violation, Write};

type Holds = dyn Fn(&Objects) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(super) struct Closure {
    pub(super) name: String,
    moment: Moment,
    holds: Arc<Holds>,
    /// The kinds that it looked at last time. A write of another cannot change its answer.
    depends_on: Option<Vec<Kind>>,
}

impl Closure {
    pub(super) fn new<O: Outcome>(
        name: &str,
        moment: Moment,
        holds: impl Fn(&Objects) -> O + Send + Sync + 'static,
    ) -> Closure {
        Closure {
            name: name.into(),
            moment,
            holds: Arc::new(move |objects| holds(objects).into_verdict()),
            depends_on: None,
        }
    }

    fn check(&self, objects: Objects) -> Result<Reading, Box<Violation>> {
        let verdict = catch_panic(|| (self.holds)(&objects)).unwrap_or_else(|panic| Err(format!("it {panic}")));
        let reading = objects.into_reading();
        match verdict {
            Ok(()) => Ok(reading),
            Err(text) => Err(Violation::new(UsersWords(text)).about_keys(reading.objects)),
        }
    }
}

impl Invariant for Closure {
    fn follows(&self, _: Kind) -> bool {
        self.moment == Moment::Always
    }

    fn on_write(&mut self, Write { change, server, .. }: &Write) -> Verdict {
        let object = &change.object;
        if self.depends_on.as_ref().is_some_and(|kinds| !kinds.contains(&object.kind)) {
            return Ok(());
        }
        let Reading { kinds, has_missed_kind, .. } =
            self.check(Objects::so_far(server)).map_err(|violation| violation.about([object]))?;
        self.depends_on = (!has_missed_kind).then(|| kinds.into_iter().collect());
        Ok(())
    }

    fn at_rest(&self, rest: &AtRest) -> Verdict {
        self.check(Objects::of(rest.server)).map(drop)
    }
}
