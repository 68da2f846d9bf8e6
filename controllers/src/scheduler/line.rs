//! The pods that wait for their turn, and those that wait for something to change.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use towtank_model::api::Pod;
use towtank_model::{Key, Table, Time};

use crate::runtime::{Cause, Context, Purpose};

/// A try takes no time here, so this paces how often many parked pods are tried while the cluster keeps changing.
const PAUSE_PER_POD: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// After a failed request. It doubles with each failure, up to `LONGEST_PAUSE`.
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
/// After so many failures, a pod's further tries are no reason to call the cluster busy.
const HOPELESS: u32 = 16;
/// Every parked pod gets a try this often, in case a change was missed.
const LONGEST_STAY: Duration = Duration::from_secs(300);

/// A set of the changes that can make a pod fit.
pub(super) type Changes = u8;
pub(super) const NODE_CHANGED: Changes = 1;
pub(super) const POD_LEFT: Changes = 2;
/// It was placed, or it or its namespace has other labels.
pub(super) const POD_CAME: Changes = 4;
pub(super) const STORAGE_CHANGED: Changes = 8;

/// A place in the line: the highest priority first, and then the oldest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Ticket(Reverse<i64>, Option<Time>, Key);

pub(super) struct Line {
    cx: Context,
    ready: RefCell<BTreeMap<Ticket, Option<Cause>>>,
    worker: Cell<Option<Waker>>,
    /// Each with what it waits for.
    parked: RefCell<Table<Ticket, Changes>>,
    failures: RefCell<Table<Ticket, u32>>,
    /// All that a parked pod may be waiting for, and what of that has happened since they were last looked at.
    awaited: Cell<Changes>,
    happened: Cell<Changes>,
    next_review: Cell<Time>,
    has_flush_timer: Cell<bool>,
}

impl Ticket {
    fn of(pod: &Pod) -> Ticket {
        Ticket(Reverse(pod.spec().priority()), pod.creation_timestamp, pod.key.clone())
    }
}

impl Line {
    pub(super) fn new(cx: Context) -> Rc<Line> {
        let (ready, worker, parked, failures, awaited, happened, next_review, has_flush_timer) = Default::default();
        Rc::new(Line { cx, ready, worker, parked, failures, awaited, happened, next_review, has_flush_timer })
    }

    pub(super) fn add(&self, pod: &Pod) {
        self.unpark(pod);
        self.offer(Ticket::of(pod));
    }

    fn offer(&self, ticket: Ticket) {
        self.ready.borrow_mut().entry(ticket).or_insert_with(|| self.cx.host.cause());
        self.worker.take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn next(&self) -> impl Future<Output = (Key, Option<Cause>)> {
        poll_fn(|task| match self.ready.borrow_mut().pop_first() {
            Some((Ticket(.., key), cause)) => Poll::Ready((key, cause)),
            None => {
                self.worker.set(Some(task.waker().clone()));
                Poll::Pending
            }
        })
    }

    /// A change to a node is always worth a try.
    pub(super) fn park(self: &Rc<Self>, pod: &Pod, until: Changes) {
        self.parked.borrow_mut().insert(Ticket::of(pod), until | NODE_CHANGED);
        self.awaited.update(|awaited| awaited | until | NODE_CHANGED);
        if !self.has_flush_timer.replace(true) {
            self.after(LONGEST_STAY, Purpose::Periodic, |line| {
                line.has_flush_timer.set(false);
                line.release(Changes::MAX);
            });
        }
    }

    /// Adds a pod for which a request has failed, after a wait.
    pub(super) async fn retry(&self, pod: &Pod) {
        let earlier = *self.failures.borrow_mut().entry(Ticket::of(pod)).and_modify(|count| *count += 1).or_default();
        let wait = FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(earlier)).min(LONGEST_PAUSE);
        self.cx.sleep(wait, if earlier < HOPELESS { Purpose::Retry } else { Purpose::Poll }).await;
        self.add(pod);
    }

    /// For a pod that has been bound or is gone.
    pub(super) fn dismiss(&self, pod: &Pod) {
        self.unpark(pod);
        if !self.failures.borrow().is_empty() {
            self.failures.borrow_mut().swap_remove(&Ticket::of(pod));
        }
    }

    fn unpark(&self, pod: &Pod) {
        if self.awaited.get() != 0 {
            self.parked.borrow_mut().swap_remove(&Ticket::of(pod));
        }
    }

    pub(super) fn announce(self: &Rc<Self>, changes: Changes) {
        if self.awaited.get() & changes != 0 && self.happened.replace(self.happened.get() | changes) == 0 {
            self.after(self.next_review.get() - self.cx.now(), Purpose::Work, |line| {
                line.release(line.happened.take())
            });
        }
    }

    fn release(&self, changes: Changes) {
        let mut parked = self.parked.borrow_mut();
        let mut pause = Duration::ZERO;
        for (ticket, _) in parked.extract_if(.., |_, until| *until & changes != 0) {
            self.offer(ticket);
            pause += PAUSE_PER_POD;
        }
        self.awaited.set(parked.values().fold(0, |all, until| all | until));
        self.next_review.set(self.cx.now() + pause.min(LONGEST_PAUSE));
    }

    fn after(self: &Rc<Self>, wait: Duration, purpose: Purpose, act: fn(&Line)) {
        let line = self.clone();
        self.cx.spawn(async move {
            line.cx.sleep(wait, purpose).await;
            act(&line);
        });
    }
}
