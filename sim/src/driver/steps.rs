//! Taking the steps of a plan, one after another.

use std::fmt;
use std::rc::Rc;

use towtank_apiserver::{Key, Kind, Request, Status};

use super::{Driver, Run, requests};
use crate::cluster::{Halt, Instigator, Settings};
use crate::error::{Error, Place};
use crate::invariants::{Author, EXPECT, Finding, Violation, check_expect};
use crate::past::Subject;
use crate::plan::{Doubt, Expect, Plan, Step, StepAction, StepKind, WriteStep};
use crate::trace::{Note, Retention, StepSource};

/// It is given the refusal, if any, of each request that a step comes to.
pub(super) type Judge<'a> = &'a mut dyn FnMut(Option<Refusal>) -> Result<(), Halt>;

/// The server's no to a step.
pub(crate) struct Refusal {
    pub(crate) status: Status,
    pub(crate) about: Option<Subject>,
}

/// A write that the server has not answered as its step says.
#[derive(Debug)]
pub(crate) struct WrongAnswer {
    wanted: Vec<u16>,
    pub(crate) refusal: Option<Status>,
}

impl Finding for WrongAnswer {}

impl fmt::Display for WrongAnswer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let wanted = self.wanted.iter().map(u16::to_string).collect::<Vec<_>>().join(" or ");
        match &self.refusal {
            Some(status) if wanted.is_empty() => write!(f, "the server refused this with {status}"),
            Some(status) => write!(f, "the server should have refused this with {wanted}, and did with {status}"),
            None => write!(f, "the server should have refused this with {wanted}, and accepted it"),
        }
    }
}

/// Takes a plan's steps on a fresh cluster. `prepare` adds what the plan does not have, such as operators.
///
/// To keep every cause costs memory, and a run repeats. So one that fails is made again if it has forgotten any.
pub(crate) fn play(plan: &Plan, settings: &Settings, prepare: impl Fn(&Driver)) -> Result<Run, Error> {
    let play = |settings: &Settings| {
        let driver = Driver::new(plan, settings);
        prepare(&driver);
        driver.play(&plan.steps)
    };
    let run = play(settings)?;
    if !run.lacks_causes() {
        return Ok(run);
    }
    drop(run);
    play(&Settings { retention: Retention::Causes, ..settings.clone() })
}

impl Driver {
    /// Takes the steps, and then checks the cluster at rest.
    pub(crate) fn play(self: &Rc<Driver>, steps: &[Step]) -> Result<Run, Error> {
        let result = self.take_steps(steps).and_then(|()| self.finish());
        // What cannot be simulated may come to light only after the last step.
        let last = || steps.iter().rev().find_map(|step| step.place.clone());
        self.conclude(result).map_err(|error| self.place.take().or_else(last).iter().fold(error, Error::at))
    }

    pub(crate) fn steps_begun(&self) -> usize {
        self.steps_begun.get()
    }

    pub(crate) fn take_steps(&self, steps: &[Step]) -> Result<(), Halt> {
        // Once a write has gone otherwise than it was meant to, no later check is about the state that it was meant for.
        let mut astray = None;
        steps.iter().enumerate().try_for_each(|(index, step)| {
            self.begin_step(StepSource::Plan, step.place.clone());
            let doubt = astray.or(step.doubt);
            match &step.action {
                StepAction::Write { write: WriteStep::Drain(drain), refused } if !drain.is_awaited => {
                    self.drain_in_background(drain, refused, doubt.map(|_| Doubt::Timing))
                }
                StepAction::Write { write, refused } => self.take_write(write, &mut |answer| {
                    let Some(violation) = judge(refused, answer) else { return Ok(()) };
                    astray = doubt.map(|it| if it == Doubt::Clock { Doubt::Timing } else { it });
                    self.heed(*violation, doubt)
                }),
                StepAction::Settle => self.settle().and_then(|()| self.check_if_at_rest()),
                StepAction::Advance(time) | StepAction::Hurry(time) => {
                    self.run_until(self.now() + *time).and_then(|()| self.check_if_at_rest())
                }
                StepAction::Expect(expect) => self.take_expect(expect, steps, index, doubt),
                StepAction::Switch { invariant, is_enabled } => {
                    let violations = self.cluster.world().switch(invariant, *is_enabled);
                    self.heed_all(violations, None)
                }
                StepAction::Upgrade { operator, command } => {
                    self.cluster.upgrade(operator, command, self.step.get());
                    Ok(())
                }
                StepAction::Fault(fault) => {
                    let by = if step.place.is_some() { Instigator::Step(index) } else { Instigator::Search };
                    self.take_fault_step(fault, by).map_err(Halt::BadInput)
                }
            }
        })
    }

    /// Takes one write as a step, and returns what has been refused of it.
    pub(crate) fn attempt(&self, write: &WriteStep) -> Result<Vec<Refusal>, Halt> {
        self.begin_step(StepSource::Plan, None);
        let mut refusals = Vec::new();
        self.take_write(write, &mut |refusal| {
            refusals.extend(refusal);
            Ok(())
        })?;
        Ok(refusals)
    }

    pub(super) fn send(&self, request: towtank_apiserver::Result<Request>, judge: Judge) -> Result<(), Halt> {
        let about = request.as_ref().ok().map(|request| (request.kind, request.key.clone()));
        let answer = request.map_or_else(|unbuilt| Ok(Err(unbuilt)), |request| self.write(request))?;
        let refusal = answer.err().map(|status| Refusal { status, about });
        // An invariant that the write has broken says more than its answer does.
        self.check().and_then(|()| judge(refusal))
    }

    fn take_write(&self, step: &WriteStep, judge: Judge) -> Result<(), Halt> {
        let mut send = |request| self.send(request, judge);
        match step {
            WriteStep::Apply(manifests) => self.apply(manifests, judge),
            WriteStep::Patch { objects, subresource, patch } => {
                let all = self.look(|server| requests::patch_each(server, objects, *subresource, patch));
                if all.is_empty() { self.selected_nothing("patch", judge) } else { all.into_iter().try_for_each(send) }
            }
            WriteStep::AddNodes(pool) => {
                self.cluster.spec().nodes_of(pool, self.now()).into_iter().try_for_each(|mut node| {
                    // Which block is free is for the controller to say.
                    node.body["spec"].map_mut().remove("podCIDR");
                    send(Ok(Request::create(node)))
                })
            }
            WriteStep::Rollout { workloads, action } => self.roll_out(workloads, *action, judge),
            WriteStep::Scale { object, replicas } => {
                send(self.look(|server| requests::scale(server, object, *replicas)))
            }
            WriteStep::Delete { objects, cascade, grace_period } => {
                let all = self.look(|server| requests::delete(server, objects, *cascade, *grace_period));
                if all.is_empty() { self.selected_nothing("delete", judge) } else { all.into_iter().try_for_each(send) }
            }
            WriteStep::Evict { pods, grace_period } => {
                let all = self.look(|server| requests::evict(server, pods, *grace_period));
                if all.is_empty() { self.selected_nothing("evict", judge) } else { all.into_iter().try_for_each(send) }
            }
            WriteStep::Drain(drain) => judge(self.drain(drain)?),
            WriteStep::Load { namespace, series } => {
                let metric = series["metric"].to_str();
                if !self.look(|server| requests::has_reader(server, namespace, &metric)) {
                    self.note(|place| Note::UnreadMetric { place, metric });
                }
                send(self.look(|server| requests::load(server, namespace, series)))
            }
        }
    }

    pub(super) fn selected_nothing(&self, step: &'static str, judge: Judge) -> Result<(), Halt> {
        self.note(|place| Note::NothingSelected { place, step });
        judge(None)
    }

    fn take_expect(&self, expect: &Expect, steps: &[Step], index: usize, doubt: Option<Doubt>) -> Result<(), Halt> {
        // An `expect` of nothing passes in a misspelt namespace, so one that no step has heard of is worth a note.
        let namespace = &expect.selection.namespace;
        let mut applied = steps.iter().flat_map(Step::manifests).map(|it| &it.object["metadata"]);
        if self.look(|server| server.peek(Kind::NAMESPACE, &Key::cluster(namespace.clone())).is_none())
            && !applied.any(|it| it["name"].str() == *namespace || it["namespace"].str() == *namespace)
        {
            self.note(|place| Note::NoSuchNamespace { place, namespace: namespace.clone() });
        }
        let check = || self.look(|server| check_expect(expect, server));
        let before = || steps[..index].iter().map(Step::kind).rfind(|kind| *kind != StepKind::Expect);
        // On the wall clock or with real controllers, a `settle` is too short to be sure of.
        if (self.clock.sleeps() || self.cluster.spec().control_plane.is_some()) && before() == Some(StepKind::Settle) {
            self.wait_until(|| check().is_empty())?;
        }
        let violations = check();
        if !violations.is_empty() && before().is_some_and(StepKind::writes) {
            self.note(Note::NoTimePassed);
        }
        self.heed_all(violations, doubt)
    }

    /// Notes something about the step under way, if a user wrote it.
    pub(super) fn note(&self, note: impl FnOnce(Place) -> Note) {
        self.cluster.world().record.notes.extend(self.place.borrow().clone().map(note));
    }
}

pub(super) fn judge(wanted: &[u16], refusal: Option<Refusal>) -> Option<Box<Violation>> {
    if refusal.as_ref().map_or(wanted.is_empty(), |it| wanted.contains(&it.status.code)) {
        return None;
    }
    let (refusal, about) = refusal.map(|it| (it.status, it.about)).unzip();
    let mut violation = Violation::new(WrongAnswer { wanted: wanted.into(), refusal }).about_keys(about.flatten());
    violation.is_mistake = true;
    Some(violation.of(EXPECT).by(Author::User))
}
