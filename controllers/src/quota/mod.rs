//! The ResourceQuota controller: counts what each quota has in use.
//!
//! Admission adds to `status.used` as objects are created, and only a count takes away. A sync adds up the cached
//! objects of each kind that the quota limits, and writes the total. It also copies `spec.hard` to `status.hard`, which
//! is what admission enforces.
//!
//! A change that may give something back is counted at once. Any other waits for the next resync.

mod count;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::{PodStatus, ResourceQuota, Typed};
use towtank_model::quota::kind_taking;
use towtank_model::{FieldSelector, GetOrDefault, Key, Kind, Object, Resource, Result, Set, Table, Tally, Time, json};

use self::count::Count;
use crate::runtime::{Cache, Delta, Purpose, Queue, Setup};

const WORKERS: usize = 5;
/// How often everything is counted again. A resync is skipped where nothing has changed.
const RESYNC: Duration = Duration::from_secs(300);

struct Quotas {
    /// For the handlers that are added later, as each kind is first limited.
    this: Weak<Quotas>,
    setup: Setup,
    /// The time from which resyncs are counted.
    started: Time,
    quotas: Cache<ResourceQuota>,
    /// A cache of each kind that some quota limits.
    counted: RefCell<Table<Kind, Cache<Arc<Object>>>>,
    /// For each quota, the kinds that it limits, and the resourceVersion since which admission has charged for them.
    limits: RefCell<Table<Key, (Set<Kind>, u64)>>,
    /// For each quota, the last counts of the kinds that have many objects.
    counts: RefCell<Table<Key, Table<Kind, Count>>>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let quotas = setup.cache();
    let this = Rc::new_cyclic(|this| Quotas {
        this: this.clone(),
        setup: setup.clone(),
        started: setup.now(),
        quotas,
        counted: RefCell::default(),
        limits: RefCell::default(),
        counts: RefCell::default(),
        queue: Queue::new(setup),
    });
    setup.on(&this, |this, delta: Delta<ResourceQuota>| match &delta {
        // Admission writes the status for each create. A count at once would often not see the new object yet, and
        // would take its charge back.
        Delta::Updated { old, new } if old.uid == new.uid && old.body["spec"] == new.body["spec"] => {
            this.count_at_resync(&new.key)
        }
        _ => {
            this.counts.borrow_mut().swap_remove(&delta.object().key);
            this.queue.add(&delta.object().key);
        }
    });
    setup.run(&this, &this.queue, WORKERS, Quotas::sync);
}

/// Whether an update may have changed what an object takes in a way that admission does not account for.
fn may_give_back(old: &Object, new: &Object) -> bool {
    let has_finished = |pod: &Object| PodStatus(&pod.body["status"]).is_terminal();
    let deadline = |pod: &Object| pod.body["spec"]["activeDeadlineSeconds"].is_set();
    match new.kind {
        // A finished pod takes no compute, and a deadline moves a pod from the scope `NotTerminating` to `Terminating`.
        Kind::POD => has_finished(old) != has_finished(new) || deadline(old) != deadline(new),
        Kind::PERSISTENT_VOLUME_CLAIM | Kind::SERVICE => old.body["spec"] != new.body["spec"],
        _ => false,
    }
}

impl Quotas {
    fn count_at_resync(&self, quota: &Key) {
        let resyncs = (self.setup.now() - self.started).as_secs() / RESYNC.as_secs() + 1;
        self.queue.add_at(quota, self.started + Duration::from_secs(resyncs * RESYNC.as_secs()), Purpose::Periodic);
    }

    fn object_changed(&self, delta: Delta<Arc<Object>>) {
        let object = delta.object();
        let limits = self.limits.borrow();
        for quota in self.quotas.in_namespace(&object.key.namespace) {
            if let Some(count) = self.counts.borrow_mut().get_mut(&quota.key).and_then(|it| it.get_mut(&object.kind)) {
                count.note_change(object);
            }
            let Some((_, in_force)) = limits.get(&quota.key).filter(|(kinds, _)| kinds.contains(&object.kind)) else {
                continue;
            };
            match &delta {
                // Admission has charged for this one. An object from before the quota was in force must be counted now.
                Delta::Added(_) if object.resource_version > *in_force => self.count_at_resync(&quota.key),
                Delta::Updated { old, new } if !may_give_back(old, new) => self.count_at_resync(&quota.key),
                _ => self.queue.add(&quota.key),
            }
        }
    }

    /// The first call for a kind starts its informer.
    async fn cache_of(&self, kind: Kind) -> Cache<Arc<Object>> {
        let cache = self.counted.borrow().get(&kind).cloned();
        let cache = cache.unwrap_or_else(|| {
            let cache = self.setup.cache_of(kind, FieldSelector::default());
            self.counted.borrow_mut().insert(kind, cache.clone());
            self.this.upgrade().inspect(|this| self.setup.on_kind(kind, this, Quotas::object_changed));
            cache
        });
        // Before the first list the count would be 0, and would hand out the whole quota again.
        if self.setup.is_in_use(kind) {
            cache.synced().await;
        }
        cache
    }

    fn count(&self, quota: &ResourceQuota, resource: &Resource, cache: &Cache<Arc<Object>>) -> Count {
        let now = self.setup.now();
        let last = self.counts.borrow_mut().get_mut(&quota.key).and_then(|it| it.swap_remove(&resource.kind));
        let Some(mut count) = last.filter(|count| count.is_for(quota)) else {
            return Count::new(quota, resource, cache.in_namespace(&quota.key.namespace), now);
        };
        count.catch_up(resource, cache, now);
        count
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(quota) = self.quotas.get(key) else {
            self.limits.borrow_mut().swap_remove(key);
            self.counts.borrow_mut().swap_remove(key);
            return Ok(());
        };
        let registry = self.setup.host.registry();
        let hard = quota.spec().hard();
        // A limit on a kind that does not exist gets no entry in `status.used`.
        let mut known = hard.clone();
        known.retain(|name, _| kind_taking(name, &registry).is_some());
        let kinds: Set<_> = known.keys().filter_map(|name| kind_taking(name, &registry)).collect();
        let is_new = quota.status().hard() != hard;
        // New limits are not in force until the status has them, so until then no object counts as charged for.
        let in_force = if is_new { u64::MAX } else { self.limits.borrow().get(key).map_or(0, |(_, since)| *since) };
        self.limits.borrow_mut().insert(key.clone(), (kinds.clone(), in_force));
        let mut used = Tally::default();
        let mut may_change_unseen = known != *hard;
        for resource in kinds.iter().filter_map(|kind| registry.get(*kind)) {
            let count = self.count(&quota, resource, &self.cache_of(resource.kind).await);
            may_change_unseen |= count.has_leaving_pods();
            used.add(&count.total);
            if count.is_worth_keeping() {
                self.counts.borrow_mut().get_or_default(key).insert(resource.kind, count);
            }
        }
        // A pod may outstay its grace period, and a kind may come to be defined.
        if may_change_unseen {
            self.count_at_resync(key);
        }
        let used = used.only(&known);
        let mut version = quota.resource_version;
        // Nothing ties this count to what admission has charged since the cache last had news. So a stale cache can
        // write too low a figure, and let the quota be exceeded. Kubernetes 1.34 has no guard either
        // (kubernetes#123434).
        if (is_new || Tally::read(quota.status().used()) != used)
            && let Some(changed) = quota.with_new_status(json! { "hard": hard, "used": used.to_map() })
        {
            version = self.setup.client_for(quota.shared()).update_status(changed).await?.resource_version;
        }
        self.limits.borrow_mut().insert(key.clone(), (kinds, in_force.min(version)));
        Ok(())
    }
}
