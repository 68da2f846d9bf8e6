//! What an application is put through.

use std::fmt;
use std::time::Duration;

use towtank_apiserver::{Key, Kind, Object, Server, Str, Table};

use super::availability::Availability;
use super::causes::{Cause, Scene};
use super::evictions::await_evictions;
use super::upgrade::steps_before_upgrade;
use super::{Finding, Results, Worst};
use crate::cluster::{Halt, Settings};
use crate::driver::Driver;
use crate::error::{Error, Place};
use crate::past::{Subject, subject_of};
use crate::plan::{
    Drain, Fault, FaultChange, FaultStep, Plan, ProcessId, Rollout, Selection, Step, StepAction, WriteStep, ZONE,
};
use crate::report::{BLOCKED_DRAIN, BLOCKED_ROLLOUT, OUTAGE, RunReport};
use crate::rollout::{self, is_manual, remaining};
use crate::scenario::Scenario;

/// What the pods that replace those of a lost zone are given to come up.
const RECOVERY: Duration = Duration::from_mins(10);

#[derive(Clone, PartialEq)]
pub(super) enum Trial {
    Upgrade,
    Restart(Subject),
    Drain(Str),
    Zone(Str),
}

pub(super) struct Checker {
    pub(super) plan: Plan,
    pub(super) results: Results,
    pub(super) places: Table<Subject, Place>,
    /// The nodes that a drain has something to do on.
    pub(super) busy_nodes: Vec<Str>,
    pub(super) zones: Table<Str, Vec<Str>>,
    /// The last that has been begun on this stage.
    latest: Option<Trial>,
}

/// A cluster on which the application is up.
pub(super) struct Stage<'a> {
    pub(super) driver: &'a Driver,
    pub(super) availability: Availability,
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Trial::Upgrade => f.write_str("the upgrade"),
            Trial::Restart((kind, key)) => write!(f, "the restart of {kind} {key}"),
            Trial::Drain(node) => write!(f, "the drain of {node}"),
            Trial::Zone(zone) => write!(f, "the loss of zone {zone}"),
        }
    }
}

impl Trial {
    pub(super) fn takes_away(&self, node: &Object) -> bool {
        match self {
            Trial::Drain(name) => node.key.name == *name,
            Trial::Zone(zone) => node.labels.get_str(ZONE) == Some(zone),
            Trial::Upgrade | Trial::Restart(_) => false,
        }
    }
}

pub(super) fn workloads(server: &Server) -> Vec<std::sync::Arc<Object>> {
    let kinds = rollout::KINDS.into_iter().chain(rollout::added_kinds(server));
    let mut all: Vec<_> = kinds.flat_map(|kind| server.peek_all(kind, "")).cloned().collect();
    all.sort_by_key(|it| subject_of(it));
    all
}

impl Checker {
    pub(super) fn new(plan: Plan) -> Checker {
        Checker {
            plan,
            results: Results::default(),
            places: Table::default(),
            busy_nodes: Vec::new(),
            zones: Table::default(),
            latest: None,
        }
    }

    /// Returns the report of a trial in which an invariant was broken, after which no other is made.
    pub(super) fn try_all(&mut self, old: Option<&Scenario>) -> Result<Option<RunReport>, Error> {
        let steps = self.plan.steps.clone();
        let mut broken = self.on_stage(&steps, |this, stage| {
            this.survey(stage);
            this.restart_each(stage)
        })?;
        if let Some(old) = old.filter(|_| broken.is_none()) {
            broken =
                self.on_stage(&steps_before_upgrade(&old.plan, &self.plan), |this, stage| this.upgrade(stage, old))?;
        }
        let drains = self.busy_nodes.iter().cloned().map(Trial::Drain);
        let zones = self.zones.keys().filter(|_| self.zones.len() > 1).cloned().map(Trial::Zone);
        for trial in Vec::from_iter(drains.chain(zones)) {
            if broken.is_none() {
                broken = self.on_stage(&steps, |this, stage| this.try_on_nodes(stage, &trial))?;
            }
        }
        Ok(broken)
    }

    fn on_stage(
        &mut self,
        steps: &[Step],
        act: impl FnOnce(&mut Checker, &Stage) -> Result<(), Halt>,
    ) -> Result<Option<RunReport>, Error> {
        let mut plan = self.plan.clone();
        // The question is what the manifests withstand, and not whether Kubernetes has races.
        plan.leniency.races = true;
        let driver = Driver::new(&plan, &Settings::default());
        let stage = Stage { driver: &driver, availability: Availability::default() };
        driver.cluster.world().record.checks.add(OUTAGE, stage.availability.clone());
        // A lapse that is still going on is measured when its invariant is switched off.
        let tolerant = plan.invariants.iter().filter(|it| it.tolerate.is_some());
        let ends = Vec::from_iter(
            tolerant.map(|it| StepAction::Switch { invariant: it.name.as_str().into(), is_enabled: false }.into()),
        );
        self.latest = None;
        let result = driver.take_steps(steps).and_then(|()| stage.come_up()).and_then(|()| act(self, &stage));
        let run = driver
            .conclude(result.and_then(|()| driver.outlast_tolerance()).and_then(|()| driver.take_steps(&ends)))?;
        let mut broken = run.failure.is_some().then(|| RunReport::of(run));
        broken.iter_mut().for_each(|run| run.notes.extend(self.latest.iter().map(|it| format!("this is in {it}"))));
        Ok(broken)
    }

    /// One after another, and each on what the last has left.
    fn restart_each(&mut self, stage: &Stage) -> Result<(), Halt> {
        for workload in stage.driver.look(workloads).iter().filter(|it| rollout::wanted(it) > 0) {
            if is_manual(workload) || remaining(workload).is_some() {
                let why = if is_manual(workload) { "does not replace its pods by itself" } else { "is not up" };
                self.results.notes.insert(format!("not checked: the restart of {workload}, as it {why}"));
                continue;
            }
            let trial = Trial::Restart(subject_of(workload));
            let roll = |action| WriteStep::Rollout { workloads: Selection::only(&subject_of(workload)), action };
            let mut is_blocked = false;
            self.observe(stage, &trial, |this| {
                let refusals = stage.driver.attempt(&roll(Rollout::Restart))?;
                this.refused_edits(refusals, &trial);
                is_blocked = this.await_rollout(stage, workload, &trial)?;
                Ok(())
            })?;
            if is_blocked {
                stage.driver.attempt(&roll(Rollout::Undo { to_revision: None }))?;
                stage.driver.settle()?;
            }
        }
        Ok(())
    }

    /// Returns whether it is blocked.
    pub(super) fn await_rollout(&mut self, stage: &Stage, workload: &Object, trial: &Trial) -> Result<bool, Halt> {
        let is_blocked = !stage.rolls_out(workload)?;
        let stored = stage.driver.look(|server| server.peek(workload.kind, &workload.key).cloned());
        if let Some(stored) = stored.filter(|_| is_blocked) {
            let causes = stage.driver.look(Scene::of).of_blocked_rollout(&stored);
            self.find(
                BLOCKED_ROLLOUT,
                subject_of(workload),
                remaining(&stored).unwrap_or_default(),
                Some(trial),
                causes,
            );
        }
        Ok(is_blocked)
    }

    fn try_on_nodes(&mut self, stage: &Stage, trial: &Trial) -> Result<(), Halt> {
        let driver = stage.driver;
        self.observe(stage, trial, |this| match trial {
            Trial::Zone(zone) => {
                let nodes = &this.zones[zone];
                let now = driver.now();
                driver.look(|server| stage.availability.lose(nodes, server, now));
                let lost = this.plan.cluster.node_ids().filter(|id| nodes.contains(&id.name()));
                let crashes = lost.map(|id| FaultChange::Inject(Fault::Crash(ProcessId::Kubelet(id)), None));
                let crashes = crashes.map(|change| StepAction::Fault(FaultStep { change, after: None }));
                driver.take_steps(&Vec::from_iter(crashes.map(Step::from)))?;
                await_evictions(driver, nodes)?;
                driver.take_steps(&[StepAction::Advance(RECOVERY).into()])
            }
            Trial::Drain(node) => {
                let before = driver.look(Scene::of);
                let drain = Drain { node: node.clone(), timeout: None, grace_period: None, is_awaited: true };
                for refusal in driver.attempt(&WriteStep::Drain(drain))? {
                    let (about, what, causes) = driver.look(Scene::of).of_blocked_drain(&before, &refusal, node);
                    this.find(BLOCKED_DRAIN, about, what, Some(trial), causes);
                }
                Ok(())
            }
            Trial::Upgrade | Trial::Restart(_) => Ok(()),
        })
    }

    /// Makes one trial, lets the cluster settle, and notes how each Service has fared.
    pub(super) fn observe(
        &mut self,
        stage: &Stage,
        trial: &Trial,
        act: impl FnOnce(&mut Checker) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        self.latest = Some(trial.clone());
        let before = stage.driver.look(Scene::of);
        stage.driver.look(|server| stage.availability.begin(server));
        act(self)?;
        stage.driver.settle()?;
        self.results.trials.push(trial.clone());
        let after = std::cell::LazyCell::new(|| stage.driver.look(Scene::of));
        for (service, course) in stage.driver.look(|server| stage.availability.end(server)) {
            let ready = course.pods.len();
            let worst = self.results.services.entry(service.clone());
            let worst = worst.or_insert(Worst { ready, fewest: ready, outage: None, trial: None });
            if course.fewest < worst.fewest || course.outage > worst.outage {
                *worst = Worst {
                    ready: worst.ready,
                    fewest: course.fewest,
                    outage: course.outage,
                    trial: Some(trial.clone()),
                };
            }
            if let Some(outage) = course.outage {
                let causes = before.of_outage(&after, &service, &course.pods, trial, outage);
                let (about, what) = ((Kind::SERVICE, service), "has no ready endpoint".into());
                self.results.add(Finding {
                    name: OUTAGE,
                    about,
                    what,
                    outage: Some(outage),
                    trials: vec![trial.clone()],
                    causes,
                });
            }
        }
        if matches!(trial, Trial::Zone(_)) {
            self.results.notes.extend(after.pinned_workloads(trial));
        }
        Ok(())
    }

    pub(super) fn find(
        &mut self,
        name: &'static str,
        about: (Kind, Key),
        what: String,
        trial: Option<&Trial>,
        causes: Vec<Cause>,
    ) {
        self.results.add(Finding {
            name,
            about,
            what,
            outage: None,
            trials: trial.into_iter().cloned().collect(),
            causes,
        });
    }
}

impl Stage<'_> {
    /// `settle` does not wait for all that a workload does, such as its `minReadySeconds`.
    fn come_up(&self) -> Result<(), Halt> {
        self.driver.settle()?;
        for workload in self.driver.look(workloads).iter().filter(|it| remaining(it).is_some()) {
            self.rolls_out(workload)?;
            self.driver.settle()?;
        }
        Ok(())
    }

    /// Waits for as long as it gets on.
    fn rolls_out(&self, workload: &Object) -> Result<bool, Halt> {
        let (workloads, action) = (Selection::only(&subject_of(workload)), Rollout::Status { timeout: None });
        Ok(self.driver.attempt(&WriteStep::Rollout { workloads, action })?.is_empty())
    }
}
