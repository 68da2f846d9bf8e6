//! The volumes that no claim has, sorted so that the best for a claim is found without a look at the others.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use towtank_model::api::{Node, PersistentVolume, PersistentVolumeClaim, storage_class};
use towtank_model::{GetOrDefault, Json, Selector, Set, Str, Table};

use super::{meets, reaches};
use crate::nodes::HOSTNAME;
use crate::runtime::{Cache, Delta, Setup};

/// A class, the host that its volumes are tied to if they are, and a label that they have. A volume is in a place for
/// each of its labels, and in one with none.
type Place = (Str, Option<Str>, Option<(Str, Str)>);
/// Volumes with the same modes, by size and then by name.
type Shelf = BTreeMap<(i128, Str), PersistentVolume>;

pub(crate) struct FreeVolumes {
    volumes: Cache<PersistentVolume>,
    /// Whether it is asked what is best for one node at a time.
    minds_hosts: bool,
    /// The shelves of a place go by their access modes and their volume mode.
    places: RefCell<Table<Place, Table<[Json; 2], Shelf>>>,
    /// By name, each that is on a shelf, in the version that was put there.
    shelved: RefCell<Table<Str, PersistentVolume>>,
    /// The names of those that have been given away, whatever the cache shows.
    withheld: RefCell<Set<Str>>,
}

fn position(volume: &PersistentVolume) -> (i128, Str) {
    (volume.spec().capacity().millis("storage"), volume.key.name.clone())
}

/// The one host that its node affinity allows, if that is as plain as a local volume's mostly is.
fn host_of(volume: &PersistentVolume) -> Option<Str> {
    let mut terms = volume.spec().required_nodes()?;
    let (Some(term), None) = (terms.next(), terms.next()) else { return None };
    let is_on_host = |it: &&Json| it["key"].str() == HOSTNAME && it["operator"].str() == "In";
    match term.match_expressions().iter().find(is_on_host)?["values"].items() {
        [only] => Some(only.to_str()),
        _ => None,
    }
}

impl FreeVolumes {
    pub(crate) fn follow(setup: &Setup, minds_hosts: bool) -> Rc<FreeVolumes> {
        let volumes = setup.cache();
        let (places, shelved, withheld) = Default::default();
        let this = Rc::new(FreeVolumes { volumes, minds_hosts, places, shelved, withheld });
        setup.on(&this, |this, delta: Delta<PersistentVolume>| this.refresh(&delta.object().key.name));
        this
    }

    pub(crate) fn withhold(&self, name: &Str) {
        self.withheld.borrow_mut().insert(name.clone());
        self.refresh(name);
    }

    pub(crate) fn give_back(&self, name: &Str) {
        self.withheld.borrow_mut().swap_remove(name);
        self.refresh(name);
    }

    /// Of those that meet the claim and are wanted, the one with the fewest access modes, and then the smallest. That
    /// saves the better ones for claims that need them.
    pub(crate) fn best_for(
        &self,
        claim: &PersistentVolumeClaim,
        node: Option<&Node>,
        is_wanted: impl Fn(&PersistentVolume) -> bool,
    ) -> Option<PersistentVolume> {
        let selector = claim.spec().selector();
        let suits = |volume: &&PersistentVolume| {
            selector.as_ref().is_none_or(|it| it.matches(&volume.labels))
                && node.is_none_or(|node| reaches(volume, node))
                && is_wanted(volume)
        };
        let rank = |volume: &&PersistentVolume| (volume.spec().access_modes().len(), position(volume));
        let class = Str::new(storage_class(claim).unwrap_or_default());
        let host = node.and_then(|node| node.labels.get(HOSTNAME)).map(Json::to_str);
        let places = self.places.borrow();
        let shelves_with = |label: Option<(Str, Str)>| -> Vec<&Shelf> {
            let hosts = [None].into_iter().chain(host.clone().map(Some));
            hosts.filter_map(|host| places.get(&(class.clone(), host, label.clone()))).flat_map(Table::values).collect()
        };
        let labels = selector.iter().flat_map(Selector::required_labels);
        let labelled = labels.map(|(key, value)| shelves_with(Some((key.clone(), value.clone()))));
        let rarest = labelled.min_by_key(|shelves| shelves.iter().map(|shelf| shelf.len()).sum::<usize>());
        let least = (claim.spec().requests().millis("storage"), Str::default());
        let best = rarest.unwrap_or_else(|| shelves_with(None)).into_iter().filter_map(|shelf| {
            let mut large_enough = shelf.range(&least..).map(|(_, volume)| volume).peekable();
            // The volumes of a shelf have the same modes, so the first speaks for the rest.
            large_enough.peek().filter(|first| meets(first, claim))?;
            large_enough.find(suits)
        });
        best.min_by_key(rank).cloned()
    }

    fn is_free(&self, volume: &PersistentVolume) -> bool {
        volume.spec().claim().is_none() && !volume.is_deleting() && !self.withheld.borrow().contains(&volume.key.name)
    }

    fn refresh(&self, name: &Str) {
        let shelved = &mut *self.shelved.borrow_mut();
        if let Some(old) = shelved.swap_remove(name) {
            self.on_shelves_of(&old, |shelf| _ = shelf.remove(&position(&old)));
        }
        if let Some(volume) = self.volumes.peek("", name).filter(|it| self.is_free(it)) {
            self.on_shelves_of(&volume, |shelf| _ = shelf.insert(position(&volume), volume.clone()));
            shelved.insert(name.clone(), volume.clone());
        }
    }

    fn on_shelves_of(&self, volume: &PersistentVolume, act: impl Fn(&mut Shelf)) {
        let class = Str::new(storage_class(volume).unwrap_or_default());
        let host = host_of(volume).filter(|_| self.minds_hosts);
        let modes = ["accessModes", "volumeMode"].map(|field| volume.spec().0[field].clone());
        let places = &mut *self.places.borrow_mut();
        for label in volume.labels.iter().map(|(key, value)| Some((key.clone(), value.to_str()))).chain([None]) {
            let place = (class.clone(), host.clone(), label);
            let shelves = places.get_or_default(&place);
            act(shelves.get_or_default(&modes));
            shelves.retain(|_, shelf| !shelf.is_empty());
            if shelves.is_empty() {
                places.swap_remove(&place);
            }
        }
    }
}
