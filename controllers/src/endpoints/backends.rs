//! Which pods each Service selects, and which of them have changed since its last sync.
//!
//! A Service is synced for every few pods that change, so to look at all its pods each time would take the square of
//! their number. For a large one, a controller keeps what it has made of them, and is told only of the changes.

use std::cell::RefCell;

use towtank_model::api::{Pod, Service};
use towtank_model::{Key, Set, Str, Table, Time};

use super::trigger_times::TriggerTimes;
use crate::runtime::{Cache, Delta, Queue, Retries, SelectorCache, Setup};

/// Up to so many pods are all looked at in each sync, and nothing is kept of them.
const FEW_PODS: usize = 100;

/// The Services that select pods, and a queue of those that have news.
pub(super) struct Backends<M> {
    pub(super) services: Cache<Service>,
    pods: Cache<Pod>,
    selectors: SelectorCache,
    pub(super) queue: Queue,
    pub(super) trigger_times: TriggerTimes,
    /// The large Services that have not changed since their last sync.
    followed: RefCell<Table<Key, Followed<M>>>,
}

struct Followed<M> {
    memory: M,
    /// The names of the pods that have come, changed or gone.
    changed: Set<Str>,
}

/// What a controller has made of one Service's pods.
pub(super) trait Memory: Default {
    /// Replaces what is known of a pod. It is `None` if it is gone, is no longer selected, or cannot be reached.
    fn note(&mut self, service: &Service, name: Str, pod: Option<Pod>);
}

impl<M: Memory> Backends<M> {
    pub(super) fn new(setup: &Setup, retries: Retries) -> Backends<M> {
        Backends {
            services: setup.cache(),
            pods: setup.cache(),
            selectors: SelectorCache::default(),
            queue: Queue::retrying(setup, retries),
            trigger_times: TriggerTimes::default(),
            followed: RefCell::default(),
        }
    }

    pub(super) fn service_changed(&self, delta: &Delta<Service>) {
        self.selectors.follow(delta, |service| service.spec().selector());
        self.followed.borrow_mut().swap_remove(&delta.object().key);
        self.queue.add(&delta.object().key);
    }

    pub(super) fn pod_changed(&self, delta: &Delta<Pod>) {
        self.note_change(delta);
        // Most changes to a pod leave its endpoint as it was.
        let is_relevant = match delta {
            Delta::Updated { old, new } => {
                (old.is_addressable() || new.is_addressable())
                    && (old.labels != new.labels || endpoint_state(old) != endpoint_state(new))
            }
            Delta::Added(pod) => pod.is_addressable(),
            Delta::Deleted(_) => true,
        };
        if is_relevant {
            self.selectors.affected_by(delta).iter().for_each(|service| self.queue.add(service));
        }
    }

    /// Has the next sync of the pod's Services see it as the cache does. It wakes none of them.
    pub(super) fn note_change(&self, delta: &Delta<Pod>) {
        let followed = &mut *self.followed.borrow_mut();
        if !followed.is_empty() {
            for service in self.selectors.affected_by(delta) {
                followed.get_mut(&service).map(|it| it.changed.insert(delta.object().key.name.clone()));
            }
        }
    }

    /// Has the next sync of each Service look at all its pods.
    pub(super) fn forget_pods(&self) {
        self.followed.take();
    }

    /// Brings the memory of a Service's pods up to date, and lends it to `read`. With what that returns comes the time
    /// at which the news since the last call began. `None` if the endpoints are not pods.
    pub(super) fn with_pods<T>(&self, service: &Service, read: impl FnOnce(&mut M) -> T) -> Option<(T, Option<Time>)> {
        let selector = service.spec().selector()?;
        let followed = self.followed.borrow_mut().swap_remove(&service.key);
        let is_all = followed.is_none();
        let (mut memory, pods): (M, Vec<_>) = match followed {
            Some(Followed { memory, changed }) => {
                let with_pod = |name: Str| {
                    let pod = self.pods.get(&service.key.sibling(name.clone()));
                    (name, pod.filter(|pod| selector.matches(&pod.labels)))
                };
                (memory, changed.into_iter().map(with_pod).collect())
            }
            None => {
                let pods = self.pods.matching(&service.key.namespace, &selector);
                (M::default(), pods.into_iter().map(|pod| (pod.key.name.clone(), Some(pod))).collect())
            }
        };
        let is_large = !is_all || pods.len() > FEW_PODS;
        let trigger_time = self.trigger_times.take(service, &pods, is_all);
        pods.into_iter().for_each(|(name, pod)| memory.note(service, name, pod.filter(Pod::is_addressable)));
        let result = read(&mut memory);
        if is_large {
            self.followed.borrow_mut().insert(service.key.clone(), Followed { memory, changed: Set::default() });
        }
        Some((result, trigger_time))
    }
}

/// All that can change in a pod's endpoint.
fn endpoint_state(pod: &Pod) -> (&str, &str, [bool; 3]) {
    (&pod.uid, pod.status().pod_ip(), [pod.is_addressable(), pod.is_deleting(), pod.is_ready()])
}
