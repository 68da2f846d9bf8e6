//! Taking the steps of a plan, one after another.

use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::{Key, Kind, Request, Status};

use super::{Driver, Run, requests};
use crate::cluster::Halt;
use crate::error::{Error, Place};
use crate::invariants::{EXPECT, Finding, Violation, check_expect};
use crate::plan::{Expect, Step, StepAction, StepKind, WriteStep};
use crate::trace::{Note, StepSource};

/// A quota limits nothing until its controller has counted, which on a cluster is before kubectl's next request.
const TIME_TO_COUNT: Duration = Duration::from_millis(25);

/// What becomes of a write that the server does not answer as its step says.
pub(crate) enum Refusals {
    /// It fails the run.
    Judged,
    /// The run goes on, since the search has changed the timing that the step was written for. Each is noted, as the
    /// index of its step and the code of any refusal, and no `expect` is checked after the first.
    Noted(Vec<(usize, Option<u16>)>),
}

#[derive(Debug, thiserror::Error)]
enum WrongAnswer {
    #[error("the server refused this with {0}")]
    Refused(Status),
    #[error("the server should have refused this with {0}, and did with {1}")]
    RefusedOtherwise(u16, Status),
    #[error("the server should have refused this with {0}, and accepted it")]
    Accepted(u16),
}

impl Finding for WrongAnswer {}

impl Driver {
    /// Takes the steps, and then checks the cluster at rest.
    pub(crate) fn play(self: &Rc<Driver>, steps: &[Step], refusals: &mut Refusals) -> Result<Run, Error> {
        let result = self.take_steps(steps, refusals).and_then(|()| self.finish());
        // What cannot be simulated may come to light only after the last step.
        let last = || steps.iter().rev().find_map(|step| step.place.clone());
        self.conclude(result).map_err(|error| self.place.take().or_else(last).iter().fold(error, Error::at))
    }

    pub(crate) fn steps_begun(&self) -> usize {
        self.steps_begun.get()
    }

    pub(crate) fn take_steps(&self, steps: &[Step], refusals: &mut Refusals) -> Result<(), Halt> {
        steps.iter().enumerate().try_for_each(|(index, step)| {
            self.begin_step(StepSource::Plan, step.place.clone());
            match &step.action {
                StepAction::Write { write, refused } => {
                    self.take_write(write, &mut |answer| refusals.judge(index, *refused, answer))
                }
                StepAction::Settle => self.settle(),
                StepAction::Advance(time) => self.run_until(self.now() + *time),
                StepAction::Expect(_) if refusals.has_noted_any() => Ok(()),
                StepAction::Expect(expect) => self.take_expect(expect, steps, index),
                StepAction::Fault(fault) => self.take_fault_step(fault).map_err(Halt::BadInput),
            }
        })
    }

    /// `judge` is given the refusal, if any, of each request that the step comes to.
    fn take_write(
        &self,
        step: &WriteStep,
        judge: &mut dyn FnMut(Option<Status>) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mut send = |request: towtank_apiserver::Result<Request>| {
            let answered = judge(self.write(|_| request).err());
            // An invariant that the write has broken says more than its answer does.
            self.cluster.check().and(answered)
        };
        match step {
            // Each is built only once the one before it is stored, which may be its owner or its definition.
            WriteStep::Apply(manifests) => manifests.iter().try_for_each(|manifest| {
                self.place.replace(manifest.place.clone());
                send(self.look(|server| requests::apply(server, &manifest.object)))?;
                let is_quota = manifest.object["kind"].str() == Kind::RESOURCE_QUOTA.name;
                if is_quota { self.run_until(self.now() + TIME_TO_COUNT) } else { Ok(()) }
            }),
            WriteStep::Patch { object, subresource, patch } => {
                send(self.look(|server| requests::patch(server, object, *subresource, patch)))
            }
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

    fn selected_nothing(
        &self,
        step: &'static str,
        judge: impl FnOnce(Option<Status>) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        self.note(|place| Note::NothingSelected { place, step });
        judge(None)
    }

    fn take_expect(&self, expect: &Expect, steps: &[Step], index: usize) -> Result<(), Halt> {
        // An `expect` of nothing passes in a misspelt namespace, so one that no step has heard of is worth a note.
        let namespace = &expect.selection.namespace;
        let mut applied = steps.iter().flat_map(Step::manifests).map(|it| &it.object["metadata"]);
        if self.look(|server| server.peek(Kind::NAMESPACE, &Key::cluster(namespace.clone())).is_none())
            && !applied.any(|it| it["name"].str() == *namespace || it["namespace"].str() == *namespace)
        {
            self.note(|place| Note::NoSuchNamespace { place, namespace: namespace.clone() });
        }
        let verdict = self.look(|server| check_expect(expect, server));
        let before = steps[..index].iter().map(Step::kind).rfind(|kind| *kind != StepKind::Expect);
        if verdict.is_err() && before.is_some_and(StepKind::writes) {
            self.note(Note::NoTimePassed);
        }
        verdict.map_err(Halt::Failed)
    }

    /// Notes something about the step under way, if a user wrote it.
    fn note(&self, note: impl FnOnce(Place) -> Note) {
        self.cluster.world().record.notes.extend(self.place.borrow().clone().map(note));
    }
}

impl Refusals {
    fn has_noted_any(&self) -> bool {
        matches!(self, Refusals::Noted(noted) if !noted.is_empty())
    }

    fn judge(&mut self, step: usize, wanted: Option<u16>, refusal: Option<Status>) -> Result<(), Halt> {
        let code = refusal.as_ref().map(|status| status.code);
        let finding = match (refusal, wanted) {
            (Some(status), None) => WrongAnswer::Refused(status),
            (Some(status), Some(wanted)) if status.code != wanted => WrongAnswer::RefusedOtherwise(wanted, status),
            (None, Some(wanted)) => WrongAnswer::Accepted(wanted),
            _ => return Ok(()),
        };
        if let Refusals::Noted(noted) = self {
            noted.push((step, code));
            return Ok(());
        }
        let mut violation = Violation::new(finding).of(EXPECT);
        violation.is_mistake = true;
        Err(Halt::Failed(violation))
    }
}
