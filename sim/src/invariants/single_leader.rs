use towtank_apiserver::Str;
use towtank_controllers::leader_election::{self, LONGEST_ABDICATION, Lock};

use super::{Invariant, Verdict, Violation, Write};
use crate::cluster::ProcessId;

#[derive(Default)]
pub(super) struct SingleLeader {
    /// The process that an election last made the leader.
    leader: Option<Str>,
}

impl Invariant for SingleLeader {
    fn on_write(&mut self, Write { actor, owner, change, since_resumed, .. }: &Write) -> Verdict {
        let object = &change.object;
        if actor.controller == leader_election::NAME {
            self.leader = Lock::holder(object);
        }
        let (Some(leader), ProcessId::ControllerManager(_)) = (&self.leader, actor.process) else {
            return Ok(());
        };
        // Kubernetes has no fencing, so a process that stood still cannot be blamed until it has had time to find out.
        if *leader == actor.process.to_string() || since_resumed.is_some_and(|time| time <= LONGEST_ABDICATION) {
            return Ok(());
        }
        let message = format!("{} wrote {object}, although {leader} has taken the lead", actor.process);
        Err(Violation::about(owner.iter().chain([&object]).map(|it| &***it), message))
    }
}
