//! Emptying a node, as `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` does.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{Action, Key, Kind, Object, Patch, Reason, Request, Server, Status, Time, json};

use super::Driver;
use super::requests::eviction;
use super::steps::{Refusal, judge};
use crate::cluster::Halt;
use crate::error::Place;
use crate::past::subject_of;
use crate::plan::{Doubt, Drain};
use crate::text::listing;
use crate::trace::EntryId;

const TIMEOUT: Duration = Duration::from_secs(600);
/// kubectl lists the node's pods before it evicts any, and by then a scheduler that does not lag knows of the cordon.
const TIME_TO_LIST: Duration = Duration::from_millis(25);
const POLL: Duration = Duration::from_secs(1);
/// An eviction that a budget refuses is tried again after so many polls.
const POLLS_PER_TRY: u64 = 5;

/// A drain under way.
struct Draining {
    step: Drain,
    deadline: Time,
    /// Those that it waits for.
    pods: Vec<Arc<Object>>,
    /// Of the last try.
    refusal: Option<Refusal>,
    polls: u64,
}

/// When to poll again, or else why the node could not be emptied, if it could not.
type Progress = ControlFlow<Option<Refusal>, Time>;

/// The drains that go on while later steps are taken.
#[derive(Default)]
pub(super) struct Background {
    drains: RefCell<Vec<Unawaited>>,
    is_due: Rc<Cell<bool>>,
}

struct Unawaited {
    draining: Draining,
    due: Time,
    /// The agenda holds it weakly.
    alarm: Rc<dyn Fn()>,
    /// Those of its step.
    entry: Option<EntryId>,
    place: Option<Place>,
    refused: Vec<u16>,
    doubt: Option<Doubt>,
}

impl Driver {
    pub(super) fn drain(&self, step: &Drain) -> Result<Option<Refusal>, Halt> {
        let (mut draining, mut progress) = self.cordon(step)?;
        loop {
            match progress {
                Break(refusal) => return Ok(refusal),
                Continue(due) => self.run_until(due)?,
            }
            progress = self.poll(&mut draining)?;
        }
    }

    pub(super) fn drain_in_background(&self, step: &Drain, refused: &[u16], doubt: Option<Doubt>) -> Result<(), Halt> {
        let (draining, progress) = self.cordon(step)?;
        let is_due = self.background.is_due.clone();
        let alarm = Rc::new(move || is_due.set(true));
        let (entry, place) = (self.step.get(), self.place.borrow().clone());
        self.go_on(
            Unawaited { draining, due: self.now(), alarm, entry, place, refused: refused.into(), doubt },
            progress,
        )
    }

    #[inline]
    pub(super) fn has_due_drains(&self) -> bool {
        self.background.is_due.get()
    }

    #[cold]
    pub(super) fn poll_due_drains(&self) -> Result<(), Halt> {
        self.background.is_due.set(false);
        let due: Vec<_> = self.background.drains.borrow_mut().extract_if(.., |it| it.due <= self.now()).collect();
        let (entry, place) = (self.step.get(), self.place.borrow().clone());
        for mut drain in due {
            self.step.set(drain.entry);
            self.place.replace(drain.place.clone());
            let progress = self.poll(&mut drain.draining)?;
            self.go_on(drain, progress)?;
        }
        self.step.set(entry);
        self.place.replace(place);
        Ok(())
    }

    fn go_on(&self, drain: Unawaited, progress: Progress) -> Result<(), Halt> {
        match progress {
            Break(refusal) => judge(&drain.refused, refusal).map_or(Ok(()), |it| self.heed(*it, drain.doubt)),
            Continue(due) => {
                self.cluster.set_alarm(due, &drain.alarm);
                self.background.drains.borrow_mut().push(Unawaited { due, ..drain });
                Ok(())
            }
        }
    }

    fn cordon(&self, step: &Drain) -> Result<(Draining, Progress), Halt> {
        let key = Key::cluster(step.node.clone());
        let cordon = Action::Patch(Patch::Merge(json! { "spec": json! { "unschedulable": true } }));
        let answer = self.write(Request::new(Kind::NODE, key.clone(), cordon))?;
        let listed = self.now() + TIME_TO_LIST;
        let deadline = listed + step.timeout.unwrap_or(TIMEOUT);
        let refused = |status| Break(Some(Refusal { status, about: Some((Kind::NODE, key)) }));
        let draining = Draining { step: step.clone(), deadline, pods: Vec::new(), refusal: None, polls: 0 };
        Ok((draining, answer.map_or_else(refused, |()| Continue(listed))))
    }

    fn poll(&self, Draining { step, deadline, pods, refusal, polls }: &mut Draining) -> Result<Progress, Halt> {
        *pods = self.look(|server| match polls {
            0 => movable_pods(server, &step.node),
            // A pod of the same name but another UID is a replacement, and none of the drain's business.
            _ => pods
                .iter()
                .filter_map(|it| server.peek(Kind::POD, &it.key).filter(|now| now.uid == it.uid).cloned())
                .collect(),
        });
        if pods.is_empty() {
            return Ok(Break(None));
        }
        if *polls % POLLS_PER_TRY == 0 {
            *refusal = None;
            for pod in pods.iter().filter(|pod| !pod.is_deleting()) {
                match self.write(eviction(pod.key.clone(), step.grace_period))? {
                    Err(status) if status.is(Reason::TooManyRequests) => *refusal = Some(naming(pod, status)),
                    Err(status) => return Ok(Break(Some(naming(pod, status)))),
                    Ok(()) => self.check()?,
                }
            }
        }
        *polls += 1;
        if self.now() < *deadline {
            return Ok(Continue((*deadline).min(self.now() + POLL)));
        }
        let why = format!("the drain timed out, as {} did not stop", listing(&*pods));
        let about = pods.first().map(|pod| subject_of(pod));
        Ok(Break(refusal.take().or(Some(Refusal { status: Status::new(Reason::Timeout, why), about }))))
    }
}

/// Whether a drain of its node evicts the pod.
pub(crate) fn is_movable(pod: &Object) -> bool {
    pod.controller().is_none_or(|owner| owner.kind != Kind::DAEMON_SET.name)
        && !pod.annotations.contains_key("kubernetes.io/config.mirror")
}

fn movable_pods(server: &Server, node: &str) -> Vec<Arc<Object>> {
    let on_node = server.peek_all(Kind::POD, "").filter(|pod| pod.body["spec"]["nodeName"].str() == node);
    let mut pods: Vec<_> = on_node.filter(|pod| is_movable(pod)).cloned().collect();
    pods.sort_by(|left, right| left.key.cmp(&right.key));
    pods
}

fn naming(pod: &Object, mut refusal: Status) -> Refusal {
    let causes: String = refusal.causes.iter().map(|cause| format!(" {}", cause.message)).collect();
    refusal.message = format!("{pod}: {}{causes}", refusal.message);
    Refusal { status: refusal, about: Some(subject_of(pod)) }
}
