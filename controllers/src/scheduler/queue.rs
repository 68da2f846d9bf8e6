//! The scheduling queue: the active pods, which wait for their turn, and the unschedulable ones, which wait for
//! something in the cluster to change.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use towtank_model::api::Pod;
use towtank_model::{Key, Table, Time};

use crate::runtime::{Cause, Context, Purpose, Sleeper};

/// A try takes no time here, so this paces how often many unschedulable pods are tried while the cluster keeps
/// changing.
const PAUSE_PER_POD: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// After a failed request. It doubles with each failure, up to `LONGEST_PAUSE`.
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
/// After so many failures, a pod's further tries are no reason to call the cluster busy.
const HOPELESS: u32 = 16;
/// Every unschedulable pod gets a try this often, in case a change was missed.
const FLUSH_PERIOD: Duration = Duration::from_secs(300);

/// A set of the changes that can make a pod fit.
pub(super) type ClusterEvents = u8;
pub(super) const NODE_CHANGED: ClusterEvents = 1;
pub(super) const POD_REMOVED: ClusterEvents = 2;
/// It was placed, or it or its namespace has other labels.
pub(super) const POD_ADDED: ClusterEvents = 4;
pub(super) const STORAGE_CHANGED: ClusterEvents = 8;

/// These sort as pods are taken: the highest priority first, then the oldest, and then by name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct QueuedPod {
    priority: Reverse<i64>,
    created: Option<Time>,
    key: Key,
}

pub(super) struct SchedulingQueue {
    cx: Context,
    /// Each with the cause of the add that put it there.
    active: RefCell<BTreeMap<QueuedPod, Option<Cause>>>,
    /// Wakes the task that schedules, if it is waiting for a pod.
    worker: Sleeper,
    /// Each with what it waits for.
    unschedulable: RefCell<Table<QueuedPod, ClusterEvents>>,
    /// How many requests have failed for each pod, less one.
    failures: RefCell<Table<QueuedPod, u32>>,
    /// All that an unschedulable pod may be waiting for.
    awaited: Cell<ClusterEvents>,
    /// What has happened since the unschedulable pods were last looked at. Unless it is empty, a timer is set for that.
    happened: Cell<ClusterEvents>,
    /// They are not looked at again before this.
    paused_until: Cell<Time>,
    has_flush_timer: Cell<bool>,
    changes: Cell<u64>,
}

impl QueuedPod {
    fn of(pod: &Pod) -> QueuedPod {
        QueuedPod { priority: Reverse(pod.spec().priority()), created: pod.creation_timestamp, key: pod.key.clone() }
    }
}

impl SchedulingQueue {
    pub(super) fn new(cx: Context) -> Rc<SchedulingQueue> {
        Rc::new(SchedulingQueue {
            cx,
            active: RefCell::default(),
            worker: Sleeper::default(),
            unschedulable: RefCell::default(),
            failures: RefCell::default(),
            awaited: Cell::default(),
            happened: Cell::default(),
            paused_until: Cell::default(),
            has_flush_timer: Cell::default(),
            changes: Cell::default(),
        })
    }

    pub(super) fn add(&self, pod: &Pod) {
        self.remove_unschedulable(pod);
        self.activate(QueuedPod::of(pod));
    }

    fn activate(&self, pod: QueuedPod) {
        self.active.borrow_mut().entry(pod).or_insert_with(|| self.cx.host.cause());
        self.worker.wake();
    }

    /// Takes the first active pod, and tells what made it active.
    pub(super) fn pop(&self) -> impl Future<Output = (Key, Option<Cause>)> {
        poll_fn(|task| match self.active.borrow_mut().pop_first() {
            Some((pod, cause)) => Poll::Ready((pod.key, cause)),
            None => self.worker.wait(task),
        })
    }

    /// Sets a pod aside until one of these things happens. A change to a node is always worth a try.
    pub(super) fn add_unschedulable(self: &Rc<Self>, pod: &Pod, until: ClusterEvents) {
        self.unschedulable.borrow_mut().insert(QueuedPod::of(pod), until | NODE_CHANGED);
        self.awaited.update(|awaited| awaited | until | NODE_CHANGED);
        if !self.has_flush_timer.replace(true) {
            self.after(FLUSH_PERIOD, Purpose::Periodic, |queue| {
                queue.has_flush_timer.set(false);
                queue.activate_awaiting(ClusterEvents::MAX);
            });
        }
    }

    /// Adds a pod for which a request has failed, after a wait.
    pub(super) async fn add_after_back_off(&self, pod: &Pod) {
        let earlier =
            *self.failures.borrow_mut().entry(QueuedPod::of(pod)).and_modify(|count| *count += 1).or_default();
        let wait = FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(earlier)).min(LONGEST_PAUSE);
        self.cx.sleep(wait, if earlier < HOPELESS { Purpose::Retry } else { Purpose::Poll }).await;
        self.add(pod);
    }

    /// For a pod that has been bound or is gone. If it is active it stays so, and is passed over when its turn comes.
    pub(super) fn remove(&self, pod: &Pod) {
        self.remove_unschedulable(pod);
        if !self.failures.borrow().is_empty() {
            self.failures.borrow_mut().swap_remove(&QueuedPod::of(pod));
        }
    }

    fn remove_unschedulable(&self, pod: &Pod) {
        if self.awaited.get() != 0 {
            self.unschedulable.borrow_mut().swap_remove(&QueuedPod::of(pod));
        }
    }

    /// Notes that these things have happened, so that the pods which wait for them get another try. All that happens
    /// during a pause leads to one try.
    pub(super) fn retry_after(self: &Rc<Self>, events: ClusterEvents) {
        self.changes.update(|count| count + 1);
        if self.awaited.get() & events != 0 && self.happened.replace(self.happened.get() | events) == 0 {
            self.after(self.paused_until.get() - self.cx.now(), Purpose::Work, |queue| {
                queue.activate_awaiting(queue.happened.take())
            });
        }
    }

    /// How often something has happened that could make a pod fit.
    pub(super) fn changes(&self) -> u64 {
        self.changes.get()
    }

    fn activate_awaiting(&self, events: ClusterEvents) {
        let mut unschedulable = self.unschedulable.borrow_mut();
        let mut pause = Duration::ZERO;
        for (pod, _) in unschedulable.iter().filter(|(_, until)| *until & events != 0) {
            self.activate(pod.clone());
            pause += PAUSE_PER_POD;
        }
        unschedulable.retain(|_, until| *until & events == 0);
        self.awaited.set(unschedulable.values().fold(0, |all, until| all | until));
        self.paused_until.set(self.cx.now() + pause.min(LONGEST_PAUSE));
    }

    /// It acts in a task of its own, which has the cause of the one that calls this.
    fn after(self: &Rc<Self>, wait: Duration, purpose: Purpose, act: fn(&SchedulingQueue)) {
        let queue = self.clone();
        self.cx.spawn(async move {
            queue.cx.sleep(wait, purpose).await;
            act(&queue);
        });
    }
}
