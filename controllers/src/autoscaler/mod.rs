//! Scales the target of each HorizontalPodAutoscaler to its load.
//!
//! Kubernetes looks at each every 15 seconds. So does this, but it skips the rounds that could change nothing.

mod damping;
mod load;
mod proposal;
mod round;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::{HorizontalPodAutoscaler, Namespace, Pod};
use towtank_model::{Key, Kind, Object, Result, Set, Str, Table, Time};

use self::damping::History;
pub use self::load::{LOAD, Load, NO_LOAD};
use self::round::Round;
use crate::runtime::{Audience, Cache, Delta, Purpose, Queue, Recorder, Setup};

const WORKERS: usize = 5;
const PERIOD: Duration = Duration::from_secs(15);

struct Autoscalers {
    this: Weak<Autoscalers>,
    setup: Setup,
    autoscalers: Cache<HorizontalPodAutoscaler>,
    namespaces: Cache<Namespace>,
    pods: Cache<Pod>,
    /// By the selectors of their targets.
    audience: Audience,
    /// By the name of a kind and a key, those that have had this target.
    by_target: RefCell<Table<(Str, Key), Set<Key>>>,
    target_kinds: RefCell<Set<Kind>>,
    /// When each was first seen, from which its rounds are counted.
    origins: RefCell<Table<Key, Time>>,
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
        audience: Audience::default(),
        by_target: RefCell::default(),
        target_kinds: RefCell::default(),
        origins: RefCell::default(),
        histories: RefCell::default(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "horizontal-pod-autoscaler"),
    });
    setup.on(&this, Autoscalers::autoscaler_changed);
    setup.on(&this, |this, delta: Delta<Pod>| this.audience.of(&delta).iter().for_each(|key| this.wake(key)));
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
            Delta::Updated { old, new } if old.uid != new.uid || target_of(old) != target_of(new) => self.forget(old),
            Delta::Updated { old, new } if old.body["spec"] == new.body["spec"] => return,
            _ => {}
        }
        let key = &delta.object().key;
        self.origins.borrow_mut().entry(key.clone()).or_insert(self.setup.now());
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
        self.audience.set(key, None);
        self.origins.borrow_mut().swap_remove(key);
        self.histories.borrow_mut().swap_remove(key);
        self.queue.cancel_timer(key);
    }

    fn follow_targets(&self, kind: Kind) {
        if let Some(this) = self.this.upgrade().filter(|_| self.target_kinds.borrow_mut().insert(kind)) {
            self.setup.on_kind(kind, &this, |this, delta: Delta<Arc<Object>>| {
                let target = (Str::new_static(delta.object().kind.name), delta.object().key.clone());
                this.by_target.borrow().get(&target).into_iter().flatten().for_each(|key| this.wake(key));
            });
        }
    }

    /// The time of the first round after this one.
    fn round_after(&self, key: &Key, time: Time) -> Option<Time> {
        let origin = *self.origins.borrow().get(key)?;
        Some(origin + Duration::from_secs(((time - origin).as_secs() / PERIOD.as_secs() + 1) * PERIOD.as_secs()))
    }

    fn plan(&self, key: &Key, after: Time, purpose: Purpose) {
        self.round_after(key, after).inspect(|round| self.queue.add_at(key, *round, purpose));
    }

    fn wake(&self, key: &Key) {
        self.plan(key, self.setup.now(), Purpose::Work);
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let now = self.setup.now();
        let (Some(autoscaler), Some(next)) = (self.autoscalers.get(key), self.round_after(key, now)) else {
            return Ok(());
        };
        // Times within a round are taken as its own, so that a period of 15 s ends just as the next begins.
        let time = next.plus_seconds(-(PERIOD.as_secs() as i64));
        let mut history = self.histories.borrow_mut().swap_remove(key).unwrap_or_default();
        let outcome = Round::new(self, &autoscaler, time).play(&mut history).await;
        if let Some(release) = history.next_release(autoscaler.spec(), time) {
            self.plan(key, release.plus_seconds(-1).max(time), Purpose::Work);
        }
        if self.autoscalers.get(key).is_some_and(|it| it.uid == autoscaler.uid) {
            self.histories.borrow_mut().insert(key.clone(), history);
        }
        if outcome.is_err() {
            self.plan(key, self.setup.now(), Purpose::Retry);
        }
        Ok(())
    }
}
