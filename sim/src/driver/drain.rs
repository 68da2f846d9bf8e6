//! Emptying a node, as `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` does.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{Action, Key, Kind, Object, Patch, Reason, Request, Server, Status, json};

use super::Driver;
use super::requests::eviction;
use super::steps::Refusal;
use crate::cluster::Halt;
use crate::past::subject_of;
use crate::plan::Drain;
use crate::text::listing;

const TIMEOUT: Duration = Duration::from_secs(600);
/// kubectl lists the node's pods before it evicts any, and by then a scheduler that does not lag knows of the cordon.
const TIME_TO_LIST: Duration = Duration::from_millis(25);
const POLL: Duration = Duration::from_secs(1);
/// An eviction that a budget refuses is tried again after so many polls.
const POLLS_PER_TRY: u64 = 5;

impl Driver {
    /// Returns why the node could not be emptied, if it could not.
    pub(super) fn drain(&self, step: &Drain) -> Result<Option<Refusal>, Halt> {
        let cordon = Action::Patch(Patch::Merge(json! { "spec": json! { "unschedulable": true } }));
        if let Err(refusal) = self.write(Request::new(Kind::NODE, Key::cluster(step.node.clone()), cordon))? {
            return Ok(Some(Refusal { status: refusal, about: Some((Kind::NODE, Key::cluster(step.node.clone()))) }));
        }
        self.run_until(self.now() + TIME_TO_LIST)?;
        let mut pods = self.look(|server| movable_pods(server, &step.node));
        let mut refusal = None;
        let mut polls = 0;
        let deadline = self.now() + step.timeout.unwrap_or(TIMEOUT);
        while !pods.is_empty() {
            if polls % POLLS_PER_TRY == 0 {
                refusal = None;
                for pod in pods.iter().filter(|pod| !pod.is_deleting()) {
                    match self.write(eviction(pod.key.clone(), step.grace_period))? {
                        Err(status) if status.is(Reason::TooManyRequests) => refusal = Some(naming(pod, status)),
                        Err(status) => return Ok(Some(naming(pod, status))),
                        Ok(()) => self.check()?,
                    }
                }
            }
            if self.now() >= deadline {
                let why = format!("the drain timed out, as {} did not stop", listing(&pods));
                let about = pods.first().map(|pod| subject_of(pod));
                return Ok(refusal.or(Some(Refusal { status: Status::new(Reason::Timeout, why), about })));
            }
            self.run_until(deadline.min(self.now() + POLL))?;
            // A pod of the same name but another UID is a replacement, and none of the drain's business.
            let stored = |pod: &Arc<Object>| {
                self.look(|it| it.peek(Kind::POD, &pod.key).filter(|it| it.uid == pod.uid).cloned())
            };
            pods = pods.iter().filter_map(stored).collect();
            polls += 1;
        }
        Ok(None)
    }
}

fn movable_pods(server: &Server, node: &str) -> Vec<Arc<Object>> {
    let stays = |pod: &Object| {
        pod.controller().is_some_and(|owner| owner.kind == Kind::DAEMON_SET.name)
            || pod.annotations.contains_key("kubernetes.io/config.mirror")
    };
    let on_node = server.peek_all(Kind::POD, "").filter(|pod| pod.body["spec"]["nodeName"].str() == node);
    let mut pods: Vec<_> = on_node.filter(|pod| !stays(pod)).cloned().collect();
    pods.sort_by(|left, right| left.key.cmp(&right.key));
    pods
}

fn naming(pod: &Object, mut refusal: Status) -> Refusal {
    let causes: String = refusal.causes.iter().map(|cause| format!(" {}", cause.message)).collect();
    refusal.message = format!("{pod}: {}{causes}", refusal.message);
    Refusal { status: refusal, about: Some(subject_of(pod)) }
}
