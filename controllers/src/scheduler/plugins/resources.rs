use super::{Applicant, Obstacle, Plugin, Prepared};
use crate::scheduler::ledger::Ledger;
use crate::scheduler::line::POD_LEFT;
use crate::scheduler::room::Room;
use crate::scheduler::tenant::Tenant;

const FULL: Obstacle = Obstacle { reason: "Insufficient", is_movable: true, ends_with: POD_LEFT };
const TOO_SMALL: Obstacle = Obstacle { is_movable: false, ends_with: 0, ..FULL };

struct Fit<'a>(&'a Tenant);

pub(super) fn prepare<'a>(applicant: &'a Applicant, _: &Ledger) -> Prepared<'a> {
    Some(Box::new(Fit(&applicant.tenant)))
}

impl Plugin for Fit<'_> {
    fn obstacle(&self, room: &Room) -> Option<&'static Obstacle> {
        if self.0.requests.is_within(&room.free) {
            return None;
        }
        Some(if self.0.requests.is_within(&room.allocatable) { &FULL } else { &TOO_SMALL })
    }

    fn explain(&self, room: &Room, obstacle: &Obstacle) -> Vec<String> {
        let say = |resource| {
            if resource == "pods" { "Too many pods".into() } else { format!("{} {resource}", obstacle.reason) }
        };
        self.0.requests.beyond(&room.free).map(say).collect()
    }

    /// Two scores of equal weight: how much would stay free, and how evenly CPU and memory would be requested.
    fn score(&self, rooms: &[&Room], totals: &mut [i64]) {
        let cpu = self.0.requests.cpu as f64;
        let memory = self.0.requests.memory as f64;
        let used_cpu = cpu + self.0.unstated[0] as f64;
        let used_memory = memory + self.0.unstated[1] as f64;
        let share = |amount: f64, size: f64| if amount < size { amount / size } else { 1.0 };
        let free = |amount, size| (100.0 - 100.0 * share(amount, size)) as i64;
        for (total, Room { cpu: cpus, memory: bytes, .. }) in totals.iter_mut().zip(rooms) {
            *total += (free(cpus.used + used_cpu, cpus.size) + free(bytes.used + used_memory, bytes.size)) / 2;
            if cpu + memory > 0.0 {
                let gap = share(cpus.requested + cpu, cpus.size) - share(bytes.requested + memory, bytes.size);
                *total += (100.0 - 50.0 * gap.abs()) as i64;
            }
        }
    }
}
