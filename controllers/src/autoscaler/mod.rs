//! The HorizontalPodAutoscaler controller: scales each autoscaler's target to its load.
//!
//! A sync ([`reconcile`]) reads the target's Scale, works out how many replicas each metric asks for
//! ([`replica_calculator`]), holds the highest to the stabilisation windows and scaling policies ([`behavior`]), and
//! writes the Scale and the status. The metrics come from [`load`].
//!
//! Kubernetes syncs each autoscaler every 15 seconds, so a cluster with one is never still. This keeps to the same
//! ticks, but skips those at which nothing could change. It syncs at the first tick after a change to the spec, the
//! target, its pods or the load, and after a window or a policy's period has run out.

mod behavior;
mod load;
mod reconcile;
mod replica_calculator;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::{HorizontalPodAutoscaler, Namespace, Pod};
use towtank_model::{Key, Kind, Object, Result, Set, Str, Table, Time};

use self::behavior::History;
pub use self::load::{LOAD, Load};
use self::reconcile::AutoscalerSync;
use crate::runtime::{Cache, Delta, Purpose, Queue, Recorder, SelectorCache, Setup};

const WORKERS: usize = 5;
/// The time from one tick to the next.
const PERIOD: Duration = Duration::from_secs(15);

struct Autoscalers {
    /// For the handlers that are added later, as each kind of target is first met.
    this: Weak<Autoscalers>,
    setup: Setup,
    autoscalers: Cache<HorizontalPodAutoscaler>,
    namespaces: Cache<Namespace>,
    pods: Cache<Pod>,
    /// The autoscalers, by the pod selectors of their targets.
    selectors: SelectorCache,
    /// The autoscalers, by the kind and the key of their targets.
    by_target: RefCell<Table<(Str, Key), Set<Key>>>,
    /// The kinds of target that have a handler.
    target_kinds: RefCell<Set<Kind>>,
    /// When each autoscaler was first seen, from which its ticks are counted.
    first_seen: RefCell<Table<Key, Time>>,
    histories: RefCell<Table<Key, History>>,
    queue: Queue,
    events: Recorder,
}

pub(crate) fn start(setup: &Setup) {
    let autoscalers = setup.cache();
    let namespaces = setup.cache();
    let pods = setup.cache();
    let this = Rc::new_cyclic(|this| Autoscalers {
        this: this.clone(),
        setup: setup.clone(),
        autoscalers,
        namespaces,
        pods,
        selectors: SelectorCache::default(),
        by_target: RefCell::default(),
        target_kinds: RefCell::default(),
        first_seen: RefCell::default(),
        histories: RefCell::default(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "horizontal-pod-autoscaler"),
    });
    setup.on(&this, Autoscalers::autoscaler_changed);
    setup.on(&this, |this, delta: Delta<Pod>| this.selectors.affected_by(&delta).iter().for_each(|key| this.wake(key)));
    setup.on(&this, |this, delta: Delta<Namespace>| {
        this.autoscalers.in_namespace(&delta.object().key.name).iter().for_each(|it| this.wake(&it.key));
    });
    setup.run(&this, &this.queue, WORKERS, Autoscalers::sync);
}

fn target_of(autoscaler: &HorizontalPodAutoscaler) -> (Str, Key) {
    (autoscaler.spec().target_kind().into(), autoscaler.key.sibling(autoscaler.spec().target_name()))
}

impl Autoscalers {
    fn autoscaler_changed(&self, delta: Delta<HorizontalPodAutoscaler>) {
        match &delta {
            Delta::Deleted(old) => return self.forget(old),
            // What was recommended for another autoscaler or another target says nothing of this one.
            Delta::Updated { old, new } if old.uid != new.uid || target_of(old) != target_of(new) => self.forget(old),
            // The status is this controller's own work, and no reason for another sync.
            Delta::Updated { old, new } if old.body["spec"] == new.body["spec"] => return,
            _ => {}
        }
        let key = &delta.object().key;
        self.first_seen.borrow_mut().entry(key.clone()).or_insert(self.setup.now());
        self.by_target.borrow_mut().entry(target_of(delta.object())).or_default().insert(key.clone());
        self.wake(key);
    }

    fn forget(&self, autoscaler: &HorizontalPodAutoscaler) {
        let key = &autoscaler.key;
        let target = target_of(autoscaler);
        let mut by_target = self.by_target.borrow_mut();
        if by_target.get_mut(&target).is_some_and(|keys| keys.swap_remove(key) && keys.is_empty()) {
            by_target.swap_remove(&target);
        }
        self.selectors.set(key, None);
        self.first_seen.borrow_mut().swap_remove(key);
        self.histories.borrow_mut().swap_remove(key);
        self.queue.cancel_timer(key);
    }

    /// Has a change to a target of this kind wake its autoscalers. Any kind with a Scale can be a target, so its
    /// informer starts only when one is named.
    fn follow_targets(&self, kind: Kind) {
        if let Some(this) = self.this.upgrade().filter(|_| self.target_kinds.borrow_mut().insert(kind)) {
            self.setup.on_kind(kind, &this, |this, delta: Delta<Arc<Object>>| {
                let target = (Str::new_static(delta.object().kind.name), delta.object().key.clone());
                this.by_target.borrow().get(&target).into_iter().flatten().for_each(|key| this.wake(key));
            });
        }
    }

    /// The first tick after this time, or `None` if the autoscaler is gone.
    fn tick_after(&self, key: &Key, time: Time) -> Option<Time> {
        let origin = *self.first_seen.borrow().get(key)?;
        Some(origin + Duration::from_secs(((time - origin).as_secs() / PERIOD.as_secs() + 1) * PERIOD.as_secs()))
    }

    /// Queues the autoscaler for the first tick after this time.
    fn queue_after(&self, key: &Key, after: Time, purpose: Purpose) {
        self.tick_after(key, after).inspect(|tick| self.queue.add_at(key, *tick, purpose));
    }

    fn wake(&self, key: &Key) {
        self.queue_next_tick(key, Purpose::Work);
    }

    fn queue_next_tick(&self, key: &Key, purpose: Purpose) {
        // A timer that merely comes round would stand in for this one, and `settle` does not wait for those.
        self.queue.cancel_timer(key);
        self.queue_after(key, self.setup.now(), purpose);
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let now = self.setup.now();
        let (Some(autoscaler), Some(next)) = (self.autoscalers.get(key), self.tick_after(key, now)) else {
            return Ok(());
        };
        // The sync goes by the time of its tick, so that a policy's period of 15 s ends just as the next tick comes.
        let time = next.plus_seconds(-(PERIOD.as_secs() as i64));
        let mut history = self.histories.borrow_mut().swap_remove(key).unwrap_or_default();
        let outcome = AutoscalerSync::new(self, &autoscaler, time).reconcile(&mut history).await;
        if let Some(expiry) = history.next_expiry(autoscaler.spec(), time) {
            // A second earlier, so that an expiry that falls on a tick is acted on at that tick.
            self.queue_after(key, expiry.plus_seconds(-1).max(time), Purpose::Work);
        }
        // The autoscaler may have been deleted during the sync, and a namesake must not inherit its history.
        if self.autoscalers.get(key).is_some_and(|it| it.uid == autoscaler.uid) {
            self.histories.borrow_mut().insert(key.clone(), history);
        }
        // A failure is tried again at the next tick, and not by the queue's faster back-off.
        if outcome.is_err() {
            self.queue_next_tick(key, Purpose::Retry);
        }
        Ok(())
    }
}
