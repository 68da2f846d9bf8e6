//! One run of a variation, and what a search learns from it.

use towtank_apiserver::Str;

use super::coverage::Footprint;
use crate::driver::Run;
use crate::plan::Variation;
use crate::upstream::{Race, recognise};

pub(crate) struct Trial {
    pub(super) variation: Variation,
    pub(crate) result: TrialResult,
    pub(super) footprint: Footprint,
}

#[derive(PartialEq)]
pub(crate) enum TrialResult {
    Passed,
    /// Kubernetes does this too, so the search goes on.
    Upstream(&'static Race),
    /// The faults upset what a test takes for granted, so that its failure proves nothing.
    Inconclusive,
    /// With the name of the invariant.
    Violated(Str),
}

impl Trial {
    /// `skips_upstream` is whether to look past what Kubernetes is known to do.
    pub(crate) fn of(variation: Variation, run: &Run, skips_upstream: bool) -> Trial {
        let result = match (skips_upstream.then(|| recognise(run)).flatten(), &run.violation) {
            (Some(race), _) => TrialResult::Upstream(race),
            (None, Some(violation)) => TrialResult::Violated(violation.invariant.clone()),
            (None, None) => TrialResult::Passed,
        };
        Trial { variation, result, footprint: Footprint::of(run.cluster().world().trace()) }
    }
}
