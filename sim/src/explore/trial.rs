//! One run of a plan, and what a search learns from it.

use towtank_apiserver::Str;

use super::coverage::Footprint;
use super::plan::{Base, Plan};
use super::profile::Profile;
use crate::catalog::bugs_named;
use crate::input::Error;
use crate::scenario::format::File;
use crate::scenario::{Manner, Played, play};
use crate::upstream::{Known, recognise};

pub(crate) struct Trial {
    pub(super) plan: Plan,
    pub(crate) verdict: Verdict,
    pub(super) footprint: Footprint,
}

#[derive(PartialEq)]
pub(crate) enum Verdict {
    Passed,
    /// Kubernetes does this too, so the search goes on.
    Known(&'static Known),
    /// The faults upset what a test takes for granted, so that its failure proves nothing.
    Inconclusive,
    Violated(Str),
}

impl Plan {
    pub(super) fn play(&self, file: &File, keeps_trace: bool) -> Result<Played, Error> {
        let bugs = bugs_named(&file.bugs)?;
        play(file, &Manner { seed: file.seed, bugs, keeps_trace, bears_surprises: !self.keeps_all_expects })
    }
}

impl Trial {
    /// The scenario as it was written.
    pub(super) fn calm(base: &Base) -> Result<(Trial, Profile), Error> {
        let plan = Plan { seed: base.file.seed, keeps_all_expects: true, ..Plan::default() };
        let played = plan.play(&base.file, true)?;
        let trial = Trial::of(base, plan, &played);
        let profile = Profile::learn(&base.file.steps, &played.cluster.world().trace.take_all(), |_| true);
        Ok((trial, profile))
    }

    pub(super) fn run(base: &Base, plan: Plan) -> Result<Trial, Error> {
        if let Some(play) = base.test {
            return play(plan);
        }
        let played = plan.play(&base.file_of(&plan), false)?;
        Ok(Trial::of(base, plan, &played))
    }

    fn of(base: &Base, plan: Plan, played: &Played) -> Trial {
        let skips_known = base.skips_known && !plan.keeps_all_expects;
        Trial::judge(plan, played, skips_known)
    }

    pub(crate) fn judge(plan: Plan, played: &Played, skips_known: bool) -> Trial {
        let known = recognise(played).filter(|_| skips_known);
        let verdict = match (known, &played.violation) {
            (Some(known), _) => Verdict::Known(known),
            (None, Some(violation)) => Verdict::Violated(violation.invariant.clone()),
            (None, None) => Verdict::Passed,
        };
        Trial { plan, verdict, footprint: Footprint::of(&played.cluster.world().trace) }
    }
}
