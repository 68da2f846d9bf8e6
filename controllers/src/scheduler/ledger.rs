//! Which pod is on which node, as far as the scheduler knows or has decided.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use towtank_model::api::{Node, Pod};
use towtank_model::{Json, Key, Kind, Map, Meta, Object, Selector, Str, Table};

use super::census::{Catalogue, Census, Groups, Shelf, Shelved, Tally, Topology, shelves_for, shelves_of};
use super::room::Room;
use super::tenant::Tenant;
use super::terms::Stance;

/// Pods that no selector can tell apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Cohort {
    pub(super) namespace: Str,
    pub(super) labels: Map,
    pub(super) is_deleting: bool,
}

pub(super) struct Tenancy {
    pub(super) tenant: Tenant,
    pub(super) room: usize,
    /// Placed here, but not yet seen to be bound.
    pub(super) is_assumed: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) rooms: Vec<Room>,
    by_name: Table<Str, usize>,
    /// How many rooms have a node, and how many of those are restricted.
    pub(super) nodes: usize,
    pub(super) restricted: usize,
    /// By pod UID.
    tenancies: Table<Str, Tenancy>,
    /// How many pods have each priority.
    priorities: BTreeMap<i64, i64>,
    /// The pods that are not being deleted, by the UID of their controller.
    pub(super) families: Groups<Str>,
    pub(super) stances: Catalogue<Stance>,
    pub(super) claim_users: Groups<Key>,
    /// It is built when a pod first selects others.
    cohorts: OnceCell<Catalogue<Cohort>>,
    /// By label, until a node's labels change.
    topologies: RefCell<Table<Str, Rc<Topology>>>,
}

impl Cohort {
    fn of(pod: &Pod) -> Cohort {
        Cohort { namespace: pod.key.namespace.clone(), labels: pod.labels.clone(), is_deleting: pod.is_deleting() }
    }
}

impl Shelved for Cohort {
    type Derived = ();

    fn derive(&self) {}

    fn shelves(&self) -> Vec<Shelf> {
        shelves_of(&self.labels).collect()
    }
}

impl Ledger {
    pub(super) fn room_named(&self, name: &str) -> Option<&Room> {
        self.by_name.get(name).map(|index| &self.rooms[*index]).filter(|room| room.exists)
    }

    /// A pod may name a node that the cache does not show yet.
    pub(super) fn index_of(&mut self, name: &str) -> usize {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let index = self.rooms.len();
            let unknown = Object::new(Kind::NODE, Meta::named(Key::cluster(name)), Json::Null);
            self.by_name.insert(name.into(), index);
            self.rooms.push(Room::new(index, Arc::new(unknown).into()));
            self.topologies.get_mut().clear();
            index
        })
    }

    pub(super) fn set_node(&mut self, node: &Node, exists: bool) {
        let index = self.index_of(&node.key.name);
        let room = &mut self.rooms[index];
        if room.exists != exists || room.node.labels != node.labels {
            self.topologies.get_mut().clear();
        }
        self.nodes = self.nodes + usize::from(exists) - usize::from(room.exists);
        self.restricted -= usize::from(room.is_restricted);
        room.set_node(node.clone(), exists);
        self.restricted += usize::from(room.is_restricted);
    }

    pub(super) fn tenancy(&self, uid: &Str) -> Option<&Tenancy> {
        self.tenancies.get(uid)
    }

    pub(super) fn has_priority_below(&self, priority: i64) -> bool {
        self.priorities.range(..priority).any(|(_, pods)| *pods > 0)
    }

    pub(super) fn add(&mut self, tenancy: Tenancy) {
        self.rooms[tenancy.room].admit(&tenancy.tenant);
        self.count(&tenancy, 1);
        self.tenancies.insert(tenancy.tenant.pod.uid.clone(), tenancy);
    }

    pub(super) fn remove(&mut self, uid: &Str) -> Option<Tenancy> {
        let tenancy = self.tenancies.swap_remove(uid)?;
        self.rooms[tenancy.room].release(&tenancy.tenant);
        self.count(&tenancy, -1);
        Some(tenancy)
    }

    /// Charges a pod that the watch shows as bound, and says whether it was known to be there just as it is.
    pub(super) fn confirm(&mut self, pod: &Pod) -> bool {
        let name = pod.spec().node_name();
        if let Some(known) = self.tenancies.get_mut(&pod.uid)
            && known.tenant.is_like(pod)
            && self.rooms[known.room].node.key.name == name
        {
            (known.tenant.pod, known.is_assumed) = (pod.clone(), false);
            return true;
        }
        self.remove(&pod.uid);
        let room = self.index_of(name);
        self.add(Tenancy { tenant: Tenant::new(pod.clone()), room, is_assumed: false });
        false
    }

    fn count(&mut self, Tenancy { tenant: Tenant { pod, .. }, room, .. }: &Tenancy, change: i64) {
        *self.priorities.entry(pod.spec().priority()).or_default() += change;
        if let Some(owner) = pod.controller().filter(|_| !pod.is_deleting()) {
            self.families.count(owner.uid.clone(), *room, change, |_| ());
        }
        if let Some(stance) = Stance::of(pod) {
            self.stances.count(&stance, *room, change);
        }
        if let Some(cohorts) = self.cohorts.get_mut() {
            cohorts.count(&Cohort::of(pod), *room, change);
        }
        pod.claims().for_each(|(claim, _)| self.claim_users.count(claim, *room, change, |_| ()));
    }

    /// Where the pods of the wanted cohorts are. Only one that matches the selector may be wanted.
    pub(super) fn whereabouts(&self, selector: &Selector, is_wanted: impl Fn(&Cohort) -> bool) -> Vec<&Tally> {
        let cohorts = self.cohorts.get_or_init(|| {
            let mut cohorts = Catalogue::default();
            self.tenancies.values().for_each(|it| cohorts.count(&Cohort::of(&it.tenant.pod), it.room, 1));
            cohorts
        });
        let shortest = shelves_for(selector).min_by_key(|shelf| cohorts.size_of(shelf));
        cohorts.on(shortest).into_iter().filter(|(cohort, ..)| is_wanted(cohort)).map(|(.., tally)| tally).collect()
    }

    /// All zeros, over the domains of this label.
    pub(super) fn census(&self, label: &str) -> Census {
        let mut topologies = self.topologies.borrow_mut();
        Census::new(topologies.get(label).cloned().unwrap_or_else(|| {
            let topology = Rc::new(Topology::of(&self.rooms, label));
            topologies.insert(label.into(), topology.clone());
            topology
        }))
    }
}
