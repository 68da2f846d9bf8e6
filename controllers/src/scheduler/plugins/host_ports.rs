use super::{Applicant, Obstacle, Plugin, Prepared};
use crate::scheduler::ledger::Ledger;
use crate::scheduler::line::POD_LEFT;
use crate::scheduler::room::Room;
use crate::scheduler::tenant::HostPort;

const TAKEN: Obstacle = Obstacle {
    reason: "node(s) didn't have free ports for the requested pod ports",
    is_movable: true,
    ends_with: POD_LEFT,
};

struct HostPorts<'a>(&'a [HostPort]);

pub(super) fn prepare<'a>(Applicant { tenant, .. }: &'a Applicant, _: &Ledger) -> Prepared<'a> {
    (!tenant.ports.is_empty()).then(|| Box::new(HostPorts(&tenant.ports)) as _)
}

impl Plugin for HostPorts<'_> {
    fn obstacle(&self, room: &Room) -> Option<&'static Obstacle> {
        self.0.iter().any(|port| room.ports.iter().any(|taken| taken.clashes_with(port))).then_some(&TAKEN)
    }
}
