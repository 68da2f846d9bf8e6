//! The work queue between a controller's handlers and its workers, with the promises of client-go's `workqueue`.
//!
//! An item that is added twice waits once, and no two workers ever hold the same one. One that is added while a worker
//! holds it is handed out again afterwards, because the worker may have read the cache before the change.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use towtank_model::{Key, QuickTable, Result, Span, Status, Time};

use super::retries::BackOff;
use super::{Cause, Context, Purpose, Retries, Sleeper};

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
    back_off: BackOff<I>,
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
            waiting: VecDeque::new(),
            taken: 0,
            stages: QuickTable::default(),
            idle_workers: Vec::new(),
            spare_workers: 0,
            start_worker: Box::new(|| ()),
            back_off: BackOff::new(retries),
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
    fn retry(&self, item: &I, status: Status) {
        let (failure, purpose) = self.0.state.borrow_mut().back_off.add_failure(item, status, self.0.cx.now());
        self.0.cx.host.note_failure(Rc::downgrade(&failure));
        self.add_at(item, failure.next_try, purpose);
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
                queue.note_memory(&worker, Span::of(&*controller).with_counts());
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

    /// Tells the host what a worker goes through for each item.
    fn note_memory(&self, worker: &Rc<Sleeper>, controller: Span) {
        let state = &mut *self.0.state.borrow_mut();
        state.idle_workers.reserve(1);
        self.0.cx.host.uses_often(&[
            controller,
            Span::of(&*self.0),
            Span::of(&**worker).with_counts(),
            Span::of(&*state.idle_workers).first(1),
            Span::of(state.stages.entries()).first(size_of::<(I, Stage)>()),
            Span::of(state.waiting.as_slices().0).first(4 * size_of::<(I, Option<Cause>)>()),
        ]);
    }

    fn take(&self, worker: &Rc<Sleeper>) -> impl Future<Output = (I, Option<Cause>)> {
        poll_fn(|task| {
            let mut state = self.0.state.borrow_mut();
            let Some((item, cause)) = state.waiting.pop_front() else {
                state.idle_workers.push(worker.clone());
                return worker.wait(task);
            };
            state.taken += 1;
            state.back_off.begin_sync(&item);
            Poll::Ready((item, cause))
        })
    }

    fn finish(&self, item: I, outcome: Result<()>) {
        self.0.cx.log_reconcile(item.as_ref(), outcome.as_ref().err().map(|status| status as _));
        match outcome {
            Ok(()) => self.0.state.borrow_mut().back_off.forget(&item),
            Err(status) => self.retry(&item, status),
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
}

#[cfg(test)]
mod tests;
