//! The work queue between a controller's handlers and its workers, with the promises of client-go's `workqueue`.
//!
//! An item that is added twice waits once, and no two workers ever hold the same one. One that is added while a worker
//! holds it is handed out again afterwards, because the worker may have read the cache before the change.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use towtank_model::{Key, QuickTable, Result, Time};

use super::{Cause, Context, Purpose, Sleeper};

/// The wait before a failed item is tried again doubles from the first to the longest.
#[derive(Clone, Copy)]
pub(crate) struct Retries {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
}

impl Retries {
    pub(crate) const USUAL: Retries = Retries { first: Duration::from_millis(5), longest: Duration::from_secs(1000) };
    /// For a controller whose every try may be many writes.
    pub(crate) const SLOW: Retries = Retries { first: Duration::from_secs(1), ..Retries::USUAL };

    pub(crate) const fn up_to(self, longest: Duration) -> Retries {
        Retries { longest, ..self }
    }
}

/// All the retries of one queue share a bucket of 100 tokens, which gains 10 a second.
const TOKEN_INTERVAL: Duration = Duration::from_millis(100);
const BUCKET: Duration = Duration::from_secs(10);

/// Items that wait for a worker. A clone is another handle on the same queue.
pub(crate) struct Queue<I = Key>(Rc<Shared<I>>);

struct Shared<I> {
    cx: Context,
    state: RefCell<State<I>>,
}

struct State<I> {
    /// The waiting items, oldest first, each with the cause of the add that put it there.
    waiting: VecDeque<(I, Option<Cause>)>,
    /// How many have been taken from there.
    taken: u64,
    /// Every item that is waiting or that a worker holds.
    stages: QuickTable<I, Stage>,
    idle_workers: Vec<Rc<Sleeper>>,
    /// How many more workers there may be, and what starts one. Many queues never need any.
    spare_workers: usize,
    start_worker: Box<dyn Fn()>,
    retries: Retries,
    /// How often in a row the sync of each item has failed.
    failures: QuickTable<I, u32>,
    /// When the tokens that have been taken will all have been made good.
    bucket_full_at: Time,
    delayed: QuickTable<I, (Time, Alarm)>,
}

#[derive(Clone, Copy)]
enum Stage {
    /// With how many were queued before it. Once more than those have been taken, a worker holds it.
    Queued(u64),
    /// Added again, for this cause, while a worker holds it.
    Dirty(Option<Cause>),
}

/// To drop it is to cancel it.
type Alarm = Rc<dyn Fn()>;

impl<I> Clone for Queue<I> {
    fn clone(&self) -> Self {
        Queue(self.0.clone())
    }
}

impl<I: AsRef<Key> + Clone + Eq + 'static> Queue<I> {
    pub(crate) fn new(cx: &Context) -> Queue<I> {
        Queue::retrying(cx, Retries::USUAL)
    }

    pub(crate) fn retrying(cx: &Context, retries: Retries) -> Queue<I> {
        let state = State {
            retries,
            waiting: VecDeque::new(),
            taken: 0,
            stages: QuickTable::default(),
            idle_workers: Vec::new(),
            spare_workers: 0,
            start_worker: Box::new(|| ()),
            failures: QuickTable::default(),
            bucket_full_at: Time::default(),
            delayed: QuickTable::default(),
        };
        Queue(Rc::new(Shared { cx: cx.clone(), state: RefCell::new(state) }))
    }

    /// Has a worker sync the item, starting no earlier than now.
    pub(crate) fn add(&self, item: &I) {
        self.0.state.borrow_mut().add(item, || self.0.cx.host.cause());
    }

    /// Adds the item at that time. Of two times for one item, the earlier holds.
    pub(crate) fn add_at(&self, item: &I, at: Time, purpose: Purpose) {
        let mut state = self.0.state.borrow_mut();
        if state.delayed.get(item).is_some_and(|(earlier, _)| *earlier <= at) {
            return;
        }
        // The queue owns the alarm, so a strong reference back would keep both alive after a crash.
        let shared = Rc::downgrade(&self.0);
        let due = item.clone();
        // When the alarm rings no task is running, so the cause has to be taken here.
        let cause = self.0.cx.host.cause();
        let ring: Alarm = Rc::new(move || {
            if let Some(shared) = shared.upgrade() {
                let mut state = shared.state.borrow_mut();
                state.delayed.swap_remove(&due);
                state.add(&due, || cause);
            }
        });
        self.0.cx.host.set_alarm(at, purpose, Rc::downgrade(&ring));
        state.delayed.insert(item, (at, ring));
    }

    /// Takes back an `add_at`, so that no one waits for it.
    pub(crate) fn cancel_timer(&self, item: &I) {
        self.0.state.borrow_mut().delayed.swap_remove(item);
    }

    /// Whether any `add_at` has yet to take effect.
    pub(crate) fn has_timers(&self) -> bool {
        !self.0.state.borrow().delayed.is_empty()
    }

    /// Adds the item after a wait that doubles with each of its failures in a row.
    pub(crate) fn retry(&self, item: &I) {
        let now = self.0.cx.now();
        let delay = self.0.state.borrow_mut().back_off(item, now);
        self.add_at(item, now + delay, Purpose::Retry);
    }

    /// Has up to so many workers sync the items, for as long as the controller lives. An item that fails is retried.
    pub(crate) fn work<C: 'static>(
        &self,
        cx: &Context,
        controller: &Rc<C>,
        workers: usize,
        sync: impl AsyncFn(&C, &I) -> Result<()> + Copy + 'static,
    ) {
        // The controller owns the queue, so strong references back would keep both alive after a crash.
        let shared = Rc::downgrade(&self.0);
        let weak_controller = Rc::downgrade(controller);
        let cx = cx.clone();
        let state = &mut *self.0.state.borrow_mut();
        state.start_worker = Box::new(move || {
            let (Some(shared), Some(controller)) = (shared.upgrade(), weak_controller.upgrade()) else { return };
            let queue = Queue(shared);
            cx.spawn(async move {
                let worker = Rc::default();
                loop {
                    let (item, woken_by) = queue.take(&worker).await;
                    queue.0.cx.host.begin_reconcile(item.as_ref(), woken_by);
                    let outcome = sync(&controller, &item).await;
                    queue.finish(item, outcome);
                }
            });
        });
        let needed = state.waiting.len().min(workers);
        state.spare_workers = workers - needed;
        (0..needed).for_each(|_| (state.start_worker)());
    }

    fn take(&self, worker: &Rc<Sleeper>) -> impl Future<Output = (I, Option<Cause>)> {
        poll_fn(|task| {
            let mut state = self.0.state.borrow_mut();
            let Some((item, cause)) = state.waiting.pop_front() else {
                state.idle_workers.push(worker.clone());
                return worker.wait(task);
            };
            state.taken += 1;
            Poll::Ready((item, cause))
        })
    }

    fn finish(&self, item: I, outcome: Result<()>) {
        self.0.cx.log_reconcile(item.as_ref(), outcome.as_ref().err().map(|status| status as _));
        match outcome {
            Ok(()) => drop(self.0.state.borrow_mut().failures.swap_remove(&item)),
            Err(_) => self.retry(&item),
        }
        let mut state = self.0.state.borrow_mut();
        if let Some(Stage::Dirty(cause)) = state.stages.swap_remove(&item) {
            state.add(&item, || cause);
        }
    }
}

impl<I: AsRef<Key> + Clone + Eq> State<I> {
    fn add(&mut self, item: &I, cause: impl FnOnce() -> Option<Cause>) {
        match self.stages.get_mut(item) {
            None => {
                self.stages.insert(item, Stage::Queued(self.taken + self.waiting.len() as u64));
                self.enqueue(item.clone(), cause());
            }
            Some(stage) if matches!(*stage, Stage::Queued(turn) if turn < self.taken) => *stage = Stage::Dirty(cause()),
            // The sync that is still to come will see this change too.
            Some(_) => {}
        }
    }

    fn enqueue(&mut self, item: I, cause: Option<Cause>) {
        self.waiting.push_back((item, cause));
        if let Some(worker) = self.idle_workers.pop() {
            worker.wake();
        } else if self.spare_workers > 0 {
            self.spare_workers -= 1;
            (self.start_worker)();
        }
    }

    /// Counts a failure, and returns the longer of the item's own wait and the wait for a token. The first keeps one
    /// broken item from spinning, and the second keeps many from flooding the server.
    fn back_off(&mut self, item: &I, now: Time) -> Duration {
        let failures = self.failures.get_or_default(item);
        let own = self.retries.first.saturating_mul(2_u32.saturating_pow(*failures)).min(self.retries.longest);
        *failures += 1;
        self.bucket_full_at = self.bucket_full_at.max(now) + TOKEN_INTERVAL;
        own.max(self.bucket_full_at - (now + BUCKET))
    }
}

#[cfg(test)]
mod tests;
