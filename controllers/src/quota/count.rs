//! What the objects of one kind take from a quota, kept so that a sync counts only those that have changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use towtank_model::api::ResourceQuota;
use towtank_model::quota::usage;
use towtank_model::{Object, Resource, Set, Str, Table, Tally, Time};

use crate::runtime::Cache;

/// Up to so many objects are counted afresh in each sync. A running sum may keep the notation of one that is gone.
const FEW_OBJECTS: usize = 100;

pub(super) struct Count {
    quota: ResourceQuota,
    pub(super) total: Tally,
    /// Each object as it was counted, and when that was.
    counted: Table<Str, (Arc<Object>, Time)>,
    /// The pods that count although they are deleted, by when they are due to go. From then on time alone may end that.
    leaving: BTreeSet<(Time, Str)>,
    changed: Set<Str>,
}

impl Count {
    pub(super) fn new(quota: &ResourceQuota, resource: &Resource, objects: Vec<Arc<Object>>, now: Time) -> Count {
        let (total, counted, leaving, changed) = Default::default();
        let mut count = Count { quota: quota.clone(), total, counted, leaving, changed };
        objects.into_iter().for_each(|object| count.add(resource, object, now));
        count
    }

    /// Whether it was made by this quota's scopes.
    pub(super) fn is_for(&self, quota: &ResourceQuota) -> bool {
        self.quota.uid == quota.uid && self.quota.body["spec"] == quota.body["spec"]
    }

    pub(super) fn is_worth_keeping(&self) -> bool {
        self.counted.len() > FEW_OBJECTS
    }

    pub(super) fn has_leaving_pods(&self) -> bool {
        !self.leaving.is_empty()
    }

    pub(super) fn note_change(&mut self, object: &Object) {
        self.changed.insert(object.key.name.clone());
    }

    pub(super) fn catch_up(&mut self, resource: &Resource, cache: &Cache<Arc<Object>>, now: Time) {
        let mut names = std::mem::take(&mut self.changed);
        names.extend(self.leaving.iter().take_while(|(due, _)| *due <= now).map(|(_, name)| name.clone()));
        for name in names {
            if let Some((old, then)) = self.counted.swap_remove(&name) {
                self.total.subtract(&usage(&self.quota, resource, &old, then));
                old.deletion_timestamp.map(|due| self.leaving.remove(&(due, name.clone())));
            }
            if let Some(object) = cache.get(&self.quota.key.sibling(name)) {
                self.add(resource, object, now);
            }
        }
    }

    fn add(&mut self, resource: &Resource, object: Arc<Object>, now: Time) {
        let name = object.key.name.clone();
        let taken = usage(&self.quota, resource, &object, now);
        let due = object.deletion_timestamp.filter(|_| taken.0.contains_key("pods"));
        self.leaving.extend(due.map(|due| (due, name.clone())));
        self.total.add(&taken);
        self.counted.insert(name, (object, now));
    }
}
