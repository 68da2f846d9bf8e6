//! The room on each node, and the choice of one.

use towtank_apiserver::api::{Node, Pod};
use towtank_apiserver::{Str, Table};

use super::fit::{HostPort, Obstacle, is_choosy, is_restricted, obstacle};
use super::resources::Resources;

/// Kubernetes stops looking once a share of the nodes fit, but never before this many do.
const FEWEST_CANDIDATES: usize = 100;

#[derive(Default)]
struct Room {
    /// `None` for a node that pods are bound to but that the cache does not show.
    node: Option<Node>,
    is_restricted: bool,
    allocatable: Resources,
    free: Resources,
    /// Each with the UID of the pod that holds it.
    ports: Vec<(HostPort, Str)>,
    /// The share of the node that is free, summed over CPU, memory and pods.
    score: f64,
}

struct Tenancy {
    node: usize,
    requests: Resources,
    /// Placed here, but not yet seen to be bound.
    is_assumed: bool,
}

#[derive(Default)]
pub(super) struct Placement {
    rooms: Table<Str, Room>,
    /// By pod UID.
    tenants: Table<Str, Tenancy>,
    /// Where the last search stopped, so that every node of a large cluster gets its turn.
    next: usize,
}

impl Room {
    fn change(&mut self, change: impl FnOnce(&mut Resources)) {
        change(&mut self.free);
        let share = |free: i128, all: i128| free as f64 / all.max(1) as f64;
        let (free, all) = (&self.free, &self.allocatable);
        self.score = share(free.cpu, all.cpu) + share(free.memory, all.memory) + share(free.pods, all.pods);
    }
}

impl Placement {
    pub(super) fn set_node(&mut self, name: &Str, node: Option<Node>) {
        let room = self.rooms.entry(name.clone()).or_default();
        let allocatable = node.as_ref().map(|node| Resources::of(node.status().allocatable())).unwrap_or_default();
        let before = std::mem::replace(&mut room.allocatable, allocatable.clone());
        room.change(|free| {
            free.subtract(&before);
            free.add(&allocatable);
        });
        room.is_restricted = node.as_ref().is_some_and(is_restricted);
        room.node = node;
    }

    pub(super) fn node_count(&self) -> usize {
        self.rooms.values().filter(|room| room.node.is_some()).count()
    }

    pub(super) fn has(&self, pod: &Pod) -> bool {
        self.tenants.contains_key(&pod.uid)
    }

    /// Charges a pod that the watch shows as bound.
    pub(super) fn confirm(&mut self, pod: &Pod) {
        let name = pod.spec().node_name();
        let node =
            self.rooms.get_index_of(name).unwrap_or_else(|| self.rooms.insert_full(name.into(), Room::default()).0);
        match self.tenants.get_mut(&pod.uid) {
            Some(tenancy) if tenancy.node == node => tenancy.is_assumed = false,
            _ => {
                self.remove(pod);
                self.charge(pod, Tenancy { node, requests: Resources::requested_by(pod.spec()), is_assumed: false });
            }
        }
    }

    fn charge(&mut self, pod: &Pod, tenancy: Tenancy) {
        self.rooms[tenancy.node].change(|free| free.subtract(&tenancy.requests));
        self.rooms[tenancy.node].ports.extend(HostPort::all_of(pod.spec()).into_iter().map(|it| (it, pod.uid.clone())));
        self.tenants.insert(pod.uid.clone(), tenancy);
    }

    /// Frees a pod's room, and says whether it had any.
    pub(super) fn remove(&mut self, pod: &Pod) -> bool {
        let Some(tenancy) = self.tenants.swap_remove(&pod.uid) else { return false };
        self.rooms[tenancy.node].change(|free| free.add(&tenancy.requests));
        self.rooms[tenancy.node].ports.retain(|(_, holder)| *holder != pod.uid);
        true
    }

    /// Frees the room of a pod whose binding failed, unless the watch has shown that it went through.
    pub(super) fn forget(&mut self, pod: &Pod) -> bool {
        self.tenants.get(&pod.uid).is_some_and(|tenancy| tenancy.is_assumed) && self.remove(pod)
    }

    /// Picks the emptiest node that fits, with `chance` breaking ties, or says why none does.
    ///
    /// The pod is charged to it at once: the next pod is placed long before the watch shows this one as bound.
    pub(super) fn assume(&mut self, pod: &Pod, chance: u64) -> Result<Str, String> {
        let (spec, count) = (pod.spec(), self.rooms.len());
        let (requests, is_choosy) = (Resources::requested_by(spec), is_choosy(spec));
        let mut wanted = FEWEST_CANDIDATES.max(count * 50_usize.saturating_sub(count / 125).max(5) / 100);
        let mut obstacles: Table<Obstacle, usize> = Table::default();
        let (mut best, mut best_score) = (Vec::new(), f64::MIN);
        let (ports, named) = (HostPort::all_of(spec), spec.destined_node().and_then(|it| self.rooms.get_index_of(it)));
        // A DaemonSet's pods name their nodes, and to try every node for each would take the square of their number.
        for index in named.map_or((self.next..count).chain(0..self.next), |index| (index..index + 1).chain(0..0)) {
            let room = &self.rooms[index];
            let Some(node) = &room.node else { continue };
            let found = if is_choosy || room.is_restricted { obstacle(spec, node) } else { None };
            let is_taken = |port: &HostPort| room.ports.iter().any(|(taken, _)| taken.clashes_with(port));
            let found = found.or_else(|| ports.iter().any(is_taken).then_some(Obstacle::PortTaken));
            if let Some(found) =
                found.or_else(|| requests.exceeds(&room.free).map(|it| Obstacle::Insufficient(it.into())))
            {
                *obstacles.entry(found).or_default() += 1;
                continue;
            }
            if room.score > best_score {
                best.clear();
                best_score = room.score;
            }
            if room.score == best_score {
                best.push(index);
            }
            wanted -= 1;
            if wanted == 0 {
                self.next = index + 1;
                break;
            }
        }
        let Some(&node) = best.get(chance as usize % best.len().max(1)) else {
            let untried = self.node_count() - obstacles.values().sum::<usize>();
            obstacles.extend((untried > 0).then_some((Obstacle::NotNamed, untried)));
            return Err(explain(&obstacles));
        };
        self.charge(pod, Tenancy { node, requests, is_assumed: true });
        Ok(self.rooms.keys()[node].clone())
    }
}

fn explain(obstacles: &Table<Obstacle, usize>) -> String {
    let mut reasons: Vec<_> = obstacles.iter().map(|(obstacle, nodes)| format!("{nodes} {obstacle}")).collect();
    reasons.sort();
    match obstacles.values().sum::<usize>() {
        0 => "no nodes available to schedule pods".into(),
        nodes => format!("0/{nodes} nodes are available: {}.", reasons.join(", ")),
    }
}
