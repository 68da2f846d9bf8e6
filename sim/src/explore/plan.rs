//! A run as a seed and a short list of changes to a scenario's steps.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use towtank_apiserver::{Json, Kind};

use super::{Search, Trial};
use crate::catalog::bugs_named;
use crate::input::Error;
use crate::scenario::Scenario;
use crate::scenario::format::{Action, File, Schedule, Span, Step};

/// The scenario that every plan departs from.
pub(crate) struct Base<'a> {
    /// With the search's seed and bugs, a step for each manifest, and a last `settle` for faults to strike at rest.
    pub(super) file: File,
    pub(super) name: String,
    /// Whether only faults that a correct controller must survive are made.
    is_mild: bool,
    /// Whether to look past what Kubernetes is known to do. To ask for harsh faults and no bug is to ask for just that.
    pub(super) skips_known: bool,
    /// Up to this step, the state at an `expect` does not depend on how long things took.
    timeless_until: usize,
    /// What plays a plan, if the steps are but the outline of a test in Rust.
    pub(super) test: Option<&'a Play<'a>>,
}

pub(super) type Play<'a> = dyn Fn(Plan) -> Result<Trial, Error> + Sync + 'a;

#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub(crate) seed: u64,
    pub(crate) is_calm: bool,
    /// Whether there is a second controller manager to take the lead.
    pub(crate) has_standby: bool,
    /// Each goes in before the step with that index.
    pub(crate) faults: Vec<(usize, Step)>,
    /// The `settle` steps that become an `advance`, so that the next step overtakes whatever lags.
    pub(crate) hurried: BTreeMap<usize, Duration>,
    /// How long the cluster idles before a test begins.
    pub(crate) delay: Duration,
    /// The scenario's own steps that are left out.
    pub(super) dropped: BTreeSet<usize>,
    /// Whether this is the scenario as it was written, to which every `expect` applies.
    pub(super) keeps_all_expects: bool,
}

impl<'a> Base<'a> {
    pub(crate) fn of_test(outline: File, play: &'a Play<'a>) -> Base<'a> {
        Base {
            file: outline,
            name: String::new(),
            is_mild: false,
            skips_known: true,
            timeless_until: 0,
            test: Some(play),
        }
    }

    pub(super) fn of(scenario: &Scenario, search: &Search) -> Result<Base<'a>, Error> {
        let mut file = scenario.file.clone();
        file.seed = search.seed.unwrap_or(file.seed);
        file.bugs = bugs_named(file.bugs.iter().chain(&search.bugs))?.iter().map(|bug| bug.name().into()).collect();
        file.reproduces = None;
        file.steps = file.steps.iter().flat_map(one_write_each).collect();
        if !file.steps.iter().rfind(|step| !matches!(step.action, Action::Expect(_))).is_some_and(Step::is_settle) {
            file.steps.push(Action::Settle.into());
        }
        file.steps.push(Action::Settle.into());
        let timeless_until = file.steps.iter().position(makes_time_matter).unwrap_or(file.steps.len());
        let is_mild = search.faults.are_mild();
        let skips_known = is_mild || !file.bugs.is_empty();
        Ok(Base { file, name: scenario.name.clone(), is_mild, skips_known, timeless_until, test: None })
    }

    /// How many `expect` steps no run but the first checks.
    pub(super) fn first_run_expects(&self) -> usize {
        let count = |file: &File| file.steps.iter().filter(|step| matches!(step.action, Action::Expect(_))).count();
        count(&self.file) - count(&self.file_of(&Plan::default()))
    }

    pub(super) fn file_of(&self, plan: &Plan) -> File {
        let mut steps = Vec::with_capacity(self.file.steps.len() + plan.faults.len());
        let mut is_at_rest = false;
        for (index, step) in self.file.steps.iter().enumerate() {
            steps.extend(plan.faults.iter().filter(|(before, _)| *before == index).map(|(_, fault)| fault.clone()));
            let is_timeless =
                self.is_mild && index < self.timeless_until && plan.hurried.range(..index).next().is_none();
            match (&step.action, plan.hurried.get(&index)) {
                _ if plan.dropped.contains(&index) => {}
                (Action::Expect(_), _) if !(plan.keeps_all_expects || is_timeless && is_at_rest) => {}
                (_, Some(&Duration::ZERO)) => {}
                (_, Some(time)) => steps.push(Action::Advance(Span(*time)).into()),
                (_, None) => steps.push(step.clone()),
            }
            is_at_rest = step.is_settle() || is_at_rest && matches!(step.action, Action::Expect(_));
        }
        let mut file = self.file.clone();
        file.steps = steps;
        plan.set_up(&mut file);
        file
    }
}

impl Plan {
    pub(crate) fn with_seed(seed: u64) -> Plan {
        Plan { seed, ..Plan::default() }
    }

    /// Gives a file the seed, schedule and cluster that this plan needs.
    pub(crate) fn set_up(&self, file: &mut File) {
        file.seed = self.seed;
        if self.is_calm {
            file.schedule = Schedule::Calm;
        }
        for (_, fault) in &self.faults {
            if matches!(fault.action, Action::Freeze(_) | Action::Route(_)) {
                file.cluster.api_servers = file.cluster.api_servers.max(2);
            }
        }
        if self.has_standby {
            file.cluster.controller_managers = file.cluster.controller_managers.max(2);
        }
    }
}

/// So that each write can be refused by itself.
fn one_write_each(step: &Step) -> Vec<Step> {
    let Action::Apply(manifests) = &step.action else { return vec![step.clone()] };
    manifests.iter().map(|it| Step { action: Action::Apply(vec![it.clone()]), ..step.clone() }).collect()
}

fn is_timed(object: &Json) -> bool {
    let deadlines =
        ["spec.activeDeadlineSeconds", "spec.template.spec.activeDeadlineSeconds", "spec.ttlSecondsAfterFinished"];
    [Kind::CRON_JOB.name, Kind::HORIZONTAL_POD_AUTOSCALER.name].contains(&object["kind"].str())
        || deadlines.iter().any(|path| object.at(path).is_set())
}

fn makes_time_matter(step: &Step) -> bool {
    match &step.action {
        Action::Apply(manifests) => manifests.iter().any(|it| is_timed(&it.object)),
        Action::Patch(_)
        | Action::Scale(_)
        | Action::Delete(_)
        | Action::Evict(_)
        | Action::Settle
        | Action::Expect(_) => false,
        _ => true,
    }
}
