//! What becomes of a check that has failed: it ends the run, or it is set aside for a reason that is kept.

use std::cell::{Cell, RefCell};

use towtank_apiserver::Str;
use towtank_controllers::Bugs;

use super::Driver;
use super::timed::goes_by_clock;
use crate::cluster::Halt;
use crate::invariants::{Author, EXPECT, Violation, Violations};
use crate::past::{Past, Subject};
use crate::plan::{Doubt, Ignore, Leniency, Plan, Signature};
use crate::upstream::{Occurrence, aftermath_of, cause_of};

/// What a failure of a test's own body counts as a violation of.
pub(crate) const TEST: &str = "test";

/// A violation, with what is known of its cause.
#[derive(Clone)]
pub(crate) struct Failure {
    pub(crate) violation: Violation,
    pub(crate) signature: Signature,
    /// The race of Kubernetes' own that is behind it.
    pub(crate) race: Option<Occurrence>,
    /// The index of the step under way.
    pub(crate) step: usize,
}

/// Why a run has gone on past a failure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Excuse {
    /// `ignore` names its check or its race.
    Accepted,
    /// The search has reported it already.
    Known,
    /// It is a promise, and the run is about the harm that something else does.
    Incidental,
    Doubtful(Doubt),
    /// Kubernetes does it too, under the faults that the search has made.
    Upstream,
}

pub(super) struct Triage {
    ignore: Vec<Ignore>,
    leniency: Leniency,
    reproduces: Option<Str>,
    has_guards_off: bool,
    /// One of each signature.
    pub(super) set_aside: RefCell<Vec<(Excuse, Failure)>>,
    /// The races so far, each with how many entries the trace had then.
    races: RefCell<Vec<(u64, Occurrence)>>,
    /// How many entries the trace had when the cluster was last at rest.
    pub(super) last_rest: Cell<u64>,
    /// What has ended the run.
    pub(super) failure: RefCell<Option<Failure>>,
}

impl Triage {
    pub(super) fn of(plan: &Plan) -> Triage {
        Triage {
            ignore: plan.ignore.clone(),
            leniency: plan.leniency.clone(),
            reproduces: plan.reproduces.clone(),
            has_guards_off: plan.bugs != Bugs::default(),
            set_aside: RefCell::default(),
            races: RefCell::default(),
            last_rest: Cell::new(0),
            failure: RefCell::default(),
        }
    }

    fn accepts(&self, Failure { violation, race, .. }: &Failure, past: Past) -> bool {
        let covers = |it: &Ignore, subject: &Subject| {
            let mut objects = past.lineage(subject).filter_map(|it| past.latest(&it));
            it.objects.as_ref().is_none_or(|named| objects.any(|it| named.selects(it, past.server.registry())))
        };
        let of_check: Vec<_> = self.ignore.iter().filter(|it| it.check == violation.invariant).collect();
        let is_accepted_race = |found: &Occurrence| {
            let mut of_race = self.ignore.iter().filter(|it| it.check == found.race.name);
            of_race.any(|it| found.subjects.iter().any(|subject| covers(it, subject)))
        };
        of_check.iter().any(|it| it.objects.is_none())
            || !of_check.is_empty() && violation.is_due_to(|subject| of_check.iter().any(|it| covers(it, subject)))
            || race.as_ref().is_some_and(is_accepted_race)
    }

    fn excuse_for(&self, failure: &Failure, doubt: Option<Doubt>, past: Past) -> Option<Excuse> {
        let Violation { invariant, author, .. } = &failure.violation;
        let is_about_other_harm = self.reproduces.as_ref().map_or(self.has_guards_off, |named| named != invariant);
        if self.accepts(failure, past) {
            Some(Excuse::Accepted)
        } else if self.leniency.everything || self.leniency.known.contains(&failure.signature) {
            Some(Excuse::Known)
        } else if *author == Author::Promise && is_about_other_harm {
            Some(Excuse::Incidental)
        } else if self.leniency.races && failure.race.is_some() && *author != Author::User {
            Some(Excuse::Upstream)
        } else {
            doubt.map(Excuse::Doubtful)
        }
    }
}

impl Driver {
    /// Fails if something has happened that ends the run.
    #[inline]
    pub(super) fn check(&self) -> Result<(), Halt> {
        loop {
            let halt = self.cluster.world().record.next_halt();
            match halt {
                None => return Ok(()),
                Some(Halt::Failed(violation)) => self.heed(*violation, None)?,
                Some(halt) => return Err(halt),
            }
        }
    }

    pub(crate) fn heed_all(&self, violations: Violations, doubt: Option<Doubt>) -> Result<(), Halt> {
        violations.into_iter().try_for_each(|violation| self.heed(*violation, doubt))
    }

    /// Ends the run with this violation, unless there is a reason to go on.
    #[cold]
    pub(crate) fn heed(&self, violation: Violation, doubt: Option<Doubt>) -> Result<(), Halt> {
        let triage = &self.triage;
        let race = self.race_behind(&violation, doubt);
        let world = self.cluster.world();
        let doubt = doubt.filter(|doubt| match doubt {
            // What a race has done is no matter of when one looks.
            Doubt::Timing | Doubt::Clock if race.is_some() => false,
            Doubt::Clock => goes_by_clock(&violation, world.past(), world.now()),
            _ => true,
        });
        let signature = self.signature(&violation, race.as_ref(), world.past());
        let failure = Failure { violation, signature, race, step: self.steps_begun().saturating_sub(1) };
        let Some(excuse) = triage.excuse_for(&failure, doubt, world.past()) else {
            let violation = Box::new(failure.violation.clone());
            triage.failure.replace(Some(failure));
            return Err(Halt::Failed(violation));
        };
        let is_final = failure.violation.is_final;
        let first_hand = failure.race.clone().filter(|_| failure.violation.author == Author::BuiltIn);
        triage.races.borrow_mut().extend(first_hand.map(|race| (world.trace().len(), race)));
        let mut set_aside = triage.set_aside.borrow_mut();
        let is_same = |it: &Failure| it.signature == failure.signature && it.step == failure.step;
        if !set_aside.iter().any(|(_, earlier)| is_same(earlier)) {
            set_aside.push((excuse, failure));
        }
        if is_final { Err(Halt::SetAside) } else { Ok(()) }
    }

    /// For a violation that is [final](Violation::is_final).
    pub(super) fn end_with(&self, violation: Box<Violation>) -> Halt {
        self.heed(*violation.ending_the_run(), None).err().unwrap_or(Halt::SetAside)
    }

    pub(crate) fn set_aside(&self) -> Vec<(Excuse, Failure)> {
        self.triage.set_aside.borrow().clone()
    }

    fn race_behind(&self, violation: &Violation, doubt: Option<Doubt>) -> Option<Occurrence> {
        match violation.author {
            Author::BuiltIn => cause_of(violation, self.cluster.world().past()),
            // A race is a matter of what a controller did not know, and a promise goes by what it did.
            Author::Promise => None,
            _ if matches!(doubt, Some(Doubt::Shortened | Doubt::FaultInForce)) => None,
            Author::Comparison | Author::User => {
                let last_rest = self.triage.last_rest.get();
                let earlier = self.triage.races.borrow();
                let earlier = earlier.iter().filter(|(at, race)| race.is_lasting() || *at > last_rest);
                // This check may have come upon a symptom before the invariant that knows it has been asked.
                let at_rest = if self.cluster.is_at_rest() { self.cluster.check_at_rest() } else { Vec::new() };
                let world = self.cluster.world();
                let at_rest = at_rest.iter().filter_map(|found| cause_of(found, world.past()));
                aftermath_of(earlier.map(|(_, race)| race.clone()).chain(at_rest), violation, world.past())
            }
        }
    }

    fn signature(&self, violation: &Violation, race: Option<&Occurrence>, past: Past) -> Signature {
        let is_of_step = [EXPECT, TEST].contains(&violation.invariant.as_str());
        let at_fault = match (violation.author, &violation.subjects[..]) {
            _ if is_of_step => None,
            (Author::User, [only]) if violation.wanted.is_none() => Some(only),
            (Author::User, _) => None,
            (_, subjects) => subjects.first(),
        };
        Signature {
            check: violation.invariant.clone(),
            race: race.map(|found| found.race.name),
            object: at_fault.and_then(|subject| past.lineage(subject).last()),
            line: self.place.borrow().as_ref().filter(|_| is_of_step).map(|place| (place.path().into(), place.line)),
            is_mistake: violation.is_mistake,
        }
    }
}
