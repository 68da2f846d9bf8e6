//! A controller manager writes nothing once another has taken the lead, unless it has just been paused.

use std::sync::Arc;

use towtank_apiserver::{Kind, Object};
use towtank_controllers::leader_election::{self, LONGEST_STEP_DOWN, Lock};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::ProcessId;

#[derive(Default)]
pub(super) struct SingleLeader {
    /// Whoever last wrote the lock in an election, and did not give it up.
    leader: Option<ProcessId>,
}

#[derive(Debug, thiserror::Error)]
#[error("{process} wrote {object}, although {leader} has taken the lead")]
struct Deposed {
    process: ProcessId,
    object: Arc<Object>,
    leader: ProcessId,
}

impl Finding for Deposed {}

impl Invariant for SingleLeader {
    fn follows(&self, _: Kind) -> bool {
        true
    }

    fn on_write(&mut self, Write { actor, owner, change, since_resumed, .. }: &Write) -> Verdict {
        let (object, process) = (&change.object, actor.process.whole());
        if actor.controller == leader_election::NAME {
            self.leader = Lock::holder(object).map(|_| actor.process);
        }
        let (Some(leader), ProcessId::ControllerManager(_)) = (&self.leader, process) else {
            return Ok(());
        };
        // Kubernetes has no fencing, so a process that stood still cannot be blamed until it has had time to find out.
        if *leader == process || since_resumed.is_some_and(|time| time <= LONGEST_STEP_DOWN) {
            return Ok(());
        }
        let finding = Deposed { process, object: object.clone(), leader: *leader };
        Err(Violation::new(finding).about(*owner).about([object]))
    }
}
