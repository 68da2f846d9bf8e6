//! One run of a search, as a seed and a short list of changes to the steps that a user wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Fault, FaultStep, Leniency, Plan, Schedule, Signature};

/// Steps are given by their index, which serves a scenario and the body of a test alike.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variation {
    pub(crate) seed: u64,
    /// Whether every message takes the same time.
    pub(crate) is_calm: bool,
    /// Whether there is a second controller manager to take the lead.
    pub(crate) has_standby: bool,
    /// Each goes in before the step with that index.
    pub(crate) faults: Vec<(usize, FaultStep)>,
    /// The `settle` steps that become an `advance`, so that the next step overtakes whatever lags.
    pub(crate) hurried: BTreeMap<usize, Duration>,
    /// How long the cluster idles before a test begins.
    pub(crate) delay: Duration,
    /// The user's own steps that are left out.
    pub(crate) dropped: BTreeSet<usize>,
    /// How many endings follow the steps that the user wrote.
    pub(crate) endings: usize,
    /// The failures that it goes on past.
    pub(crate) known: Vec<Signature>,
}

impl Variation {
    pub(crate) fn with_seed(seed: u64) -> Variation {
        Variation { seed, ..Variation::default() }
    }

    /// Whether it differs from what the user wrote in more than its seed.
    pub(crate) fn is_disturbed(&self) -> bool {
        !(self.faults.is_empty() && self.hurried.is_empty() && self.dropped.is_empty() && !self.has_standby)
    }

    /// What the user wrote, on the same seed.
    pub(crate) fn undisturbed(&self) -> Variation {
        Variation { known: self.known.clone(), endings: self.endings, ..Variation::with_seed(self.seed) }
    }

    pub(crate) fn faults_before(&self, step: usize) -> impl Iterator<Item = &FaultStep> {
        self.faults.iter().filter(move |(before, _)| *before == step).map(|(_, fault)| fault)
    }

    /// Gives a plan the seed, schedule and cluster that this needs.
    pub(crate) fn set_up(&self, plan: &mut Plan) {
        plan.seed = self.seed;
        // What fails with no help from the search fails for `run` too.
        plan.leniency = Leniency { races: self.is_disturbed(), known: self.known.clone(), everything: false };
        if self.is_calm {
            plan.schedule = Schedule::Calm;
        }
        if self.faults.iter().any(|(_, step)| matches!(step.change.fault(), Fault::Freeze(_) | Fault::Route(..))) {
            plan.cluster.api_servers = plan.cluster.api_servers.max(2);
        }
        if self.has_standby {
            plan.cluster.controller_managers = plan.cluster.controller_managers.max(2);
        }
    }
}
