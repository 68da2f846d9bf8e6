//! One run of a plan, and what a search learns from it.

use towtank_apiserver::Str;
use towtank_controllers::Bugs;

use super::coverage::Footprint;
use super::plan::{Base, Plan};
use super::profile::Profile;
use crate::catalog::bugs_named;
use crate::input::Error;
use crate::scenario::format::File;
use crate::scenario::{Manner, Played, play};
use crate::upstream::{Known, recognise};

pub(super) struct Trial {
    pub(super) plan: Plan,
    pub(super) verdict: Verdict,
    pub(super) footprint: Footprint,
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    Passed,
    /// Kubernetes does this too, so the search goes on.
    Known(&'static Known),
    Violated(Str),
}

impl Base {
    pub(super) fn play(&self, plan: &Plan, file: &File, bugs: Bugs, keeps_trace: bool) -> Result<Played, Error> {
        play(file, Manner { seed: file.seed, bugs, keeps_trace, bears_surprises: !plan.keeps_all_expects })
    }

    pub(super) fn bugs(&self) -> Result<Bugs, Error> {
        bugs_named(&self.file.bugs)
    }

    /// What Kubernetes is known to do, if this run shows that and needs no guard to be off for it.
    pub(super) fn known_cause(&self, plan: &Plan, played: &Played) -> Result<Option<&'static Known>, Error> {
        match recognise(played) {
            Some(_) if !self.file.bugs.is_empty() => {
                Ok(recognise(&self.play(plan, &self.file_of(plan), Bugs::default(), false)?))
            }
            known => Ok(known),
        }
    }
}

impl Trial {
    /// The scenario as it was written.
    pub(super) fn calm(base: &Base) -> Result<(Trial, Profile), Error> {
        let plan = Plan { seed: base.file.seed, keeps_all_expects: true, ..Plan::default() };
        let played = base.play(&plan, &base.file, base.bugs()?, true)?;
        let trial = Trial::of(base, plan, &played)?;
        let profile = Profile::learn(&base.file.steps, &played.cluster.world().trace.take_all());
        Ok((trial, profile))
    }

    pub(super) fn run(base: &Base, plan: Plan) -> Result<Trial, Error> {
        let played = base.play(&plan, &base.file_of(&plan), base.bugs()?, false)?;
        Trial::of(base, plan, &played)
    }

    fn of(base: &Base, plan: Plan, played: &Played) -> Result<Trial, Error> {
        let known = if base.is_mild && !plan.keeps_all_expects { base.known_cause(&plan, played)? } else { None };
        let verdict = match (known, &played.violation) {
            (Some(known), _) => Verdict::Known(known),
            (None, Some(violation)) => Verdict::Violated(violation.invariant.clone()),
            (None, None) => Verdict::Passed,
        };
        Ok(Trial { plan, verdict, footprint: Footprint::of(&played.cluster.world().trace) })
    }
}
