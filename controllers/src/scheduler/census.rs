//! Counting pods by node and by topology domain, without visiting each pod.

use std::hash::Hash;
use std::rc::Rc;

use towtank_model::{Json, Map, Selector, Set, Str, Table};

use super::room::Room;

/// How many pods of some sort each room has, by its index. A room with none is left out.
pub(super) type Tally = Table<usize, i64>;

/// Pods that have `K` in common, each group with whatever follows from that.
pub(super) struct Groups<K, V = ()>(Table<K, (V, Tally)>);

impl<K, V> Default for Groups<K, V> {
    fn default() -> Self {
        Groups(Table::default())
    }
}

impl<K: Hash + Eq, V> Groups<K, V> {
    pub(super) fn count(&mut self, key: K, room: usize, change: i64, derive: impl FnOnce(&K) -> V) {
        let entry = self.0.entry(key);
        let index = entry.index();
        let (_, tally) = entry.or_insert_with_key(|key| (derive(key), Tally::default()));
        let count = tally.entry(room).or_default();
        *count += change;
        if *count == 0 && tally.swap_remove(&room).is_some() && tally.is_empty() {
            self.0.swap_remove_index(index);
        }
    }

    pub(super) fn get(&self, key: &K) -> Option<&Tally> {
        self.0.get(key).map(|(_, tally)| tally)
    }
}

/// A label's key and value, or `None` for the shelf that goes by no label.
pub(super) type Shelf = Option<(Str, Str)>;

/// What a group of pods has in common, if selectors must be able to find it.
pub(super) trait Shelved: Clone + Hash + Eq {
    type Derived;

    fn derive(&self) -> Self::Derived;

    fn shelves(&self) -> Vec<Shelf>;
}

/// Groups that can be looked up by label, so that one workload's pods cost nothing when another's are placed.
pub(super) struct Catalogue<K: Shelved> {
    groups: Groups<K, K::Derived>,
    shelves: Table<Shelf, Set<K>>,
}

impl<K: Shelved> Default for Catalogue<K> {
    fn default() -> Self {
        Catalogue { groups: Groups::default(), shelves: Table::default() }
    }
}

impl<K: Shelved> Catalogue<K> {
    pub(super) fn count(&mut self, key: &K, room: usize, change: i64) {
        let before = self.groups.0.len();
        self.groups.count(key.clone(), room, change, K::derive);
        if self.groups.0.len() == before {
            return;
        }
        for shelf in key.shelves() {
            if change > 0 {
                self.shelves.entry(shelf).or_default().insert(key.clone());
            } else if self.shelves.get_mut(&shelf).is_some_and(|keys| keys.swap_remove(key) && keys.is_empty()) {
                self.shelves.swap_remove(&shelf);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.0.is_empty()
    }

    pub(super) fn size_of(&self, shelf: &Shelf) -> usize {
        self.shelves.get(shelf).map_or(0, Set::len)
    }

    /// The groups on any of these shelves, each once.
    pub(super) fn on(&self, shelves: impl IntoIterator<Item = Shelf>) -> Vec<(&K, &K::Derived, &Tally)> {
        let keys = shelves.into_iter().filter_map(|shelf| self.shelves.get(&shelf)).flatten();
        let found: Set<_> = keys.filter_map(|key| self.groups.0.get_index_of(key)).collect();
        let groups = found.into_iter().filter_map(|index| self.groups.0.get_index(index));
        groups.map(|(key, (derived, tally))| (key, derived, tally)).collect()
    }
}

/// The shelves of the labels that something has, and the one that goes by none.
pub(super) fn shelves_of(labels: &Map) -> impl Iterator<Item = Shelf> {
    labels.iter().map(|(key, value)| Some((key.clone(), value.to_str()))).chain([None])
}

/// The shelves on each of which is all that a selector matches.
pub(super) fn shelves_for(selector: &Selector) -> impl Iterator<Item = Shelf> {
    selector.required_labels().map(|(key, value)| Some((key.clone(), value.clone()))).chain([None])
}

/// The rooms, sorted into domains by their values of one label.
pub(super) struct Topology {
    /// By room. A node without the label is in no domain.
    domains: Vec<Option<u32>>,
    size: usize,
    /// Whether every node has the label.
    is_complete: bool,
}

impl Topology {
    pub(super) fn of<'a>(rooms: &'a [Room], label: &str) -> Topology {
        let mut values = Set::<&Json>::default();
        let value_of = |room: &'a Room| room.node.labels.get(label).filter(|_| room.exists);
        let domains = rooms.iter().map(|room| value_of(room).map(|value| values.insert_full(value).0 as u32)).collect();
        let is_complete = rooms.iter().all(|room| !room.exists || value_of(room).is_some());
        Topology { domains, size: values.len(), is_complete }
    }
}

/// A number for each domain of a topology.
pub(super) struct Census {
    topology: Rc<Topology>,
    counts: Vec<i64>,
}

impl Census {
    pub(super) fn new(topology: Rc<Topology>) -> Census {
        Census { counts: vec![0; topology.size], topology }
    }

    pub(super) fn add(&mut self, room: usize, amount: i64) {
        if let Some(domain) = self.topology.domains[room] {
            self.counts[domain as usize] += amount;
        }
    }

    pub(super) fn add_all(&mut self, tally: &Tally, weight: i64) {
        tally.iter().for_each(|(room, count)| self.add(*room, count * weight));
    }

    /// The number of this room's domain, if it is in one.
    pub(super) fn at(&self, room: &Room) -> Option<i64> {
        Some(self.counts[self.topology.domains[room.index]? as usize])
    }

    pub(super) fn is_blank(&self) -> bool {
        self.counts.iter().all(|count| *count == 0)
    }

    pub(super) fn covers_every_node(&self) -> bool {
        self.topology.is_complete
    }

    /// How many domains there are, and the lowest number of any.
    pub(super) fn extent(&self) -> (usize, Option<i64>) {
        (self.topology.size, self.counts.iter().copied().min())
    }

    /// How many domains these rooms are in.
    pub(super) fn domains_among(&self, rooms: &[&Room]) -> usize {
        let mut is_seen = vec![false; self.topology.size];
        let mut seen = 0;
        for room in rooms {
            if let Some(domain) = self.topology.domains[room.index] {
                seen += usize::from(!std::mem::replace(&mut is_seen[domain as usize], true));
            }
        }
        seen
    }
}
