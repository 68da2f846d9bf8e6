use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::hash::Hash;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use towtank_model::{Key, Result, Set, Table, Time};

use super::{Context, Host, Purpose};

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(1000);
/// All the retries of one queue share a bucket of 100 tokens, which gains 10 a second.
const TOKEN_INTERVAL: Duration = Duration::from_millis(100);
const BUCKET: Duration = Duration::from_secs(10);

/// Items that wait for a worker. One that is added twice waits once, and no two workers ever hold the same one.
pub(crate) struct Queue<I = Key>(Rc<Shared<I>>);

struct Shared<I> {
    host: Rc<dyn Host>,
    state: RefCell<State<I>>,
}

struct State<I> {
    ready: VecDeque<I>,
    /// Added since a worker last took it.
    dirty: Set<I>,
    in_work: Set<I>,
    idle_workers: Vec<Waker>,
    failures: Table<I, u32>,
    /// When the tokens that have been taken will all have been made good.
    bucket_full_at: Time,
    delayed: Table<I, (Time, Alarm)>,
}

/// To drop it is to cancel it.
type Alarm = Rc<dyn Fn()>;

impl<I> Clone for Queue<I> {
    fn clone(&self) -> Self {
        Queue(self.0.clone())
    }
}

impl<I: AsRef<Key> + Clone + Eq + Hash + 'static> Queue<I> {
    pub(crate) fn new(cx: &Context) -> Queue<I> {
        let state = State {
            ready: VecDeque::new(),
            dirty: Set::default(),
            in_work: Set::default(),
            idle_workers: Vec::new(),
            failures: Table::default(),
            bucket_full_at: Time::default(),
            delayed: Table::default(),
        };
        Queue(Rc::new(Shared { host: cx.host.clone(), state: RefCell::new(state) }))
    }

    pub(crate) fn add(&self, item: &I) {
        let mut state = self.0.state.borrow_mut();
        if !state.dirty.contains(item) {
            state.dirty.insert(item.clone());
            if !state.in_work.contains(item) {
                state.offer(item.clone());
            }
        }
    }

    /// Of two times for one item, the earlier holds.
    pub(crate) fn add_at(&self, item: &I, at: Time, purpose: Purpose) {
        let mut state = self.0.state.borrow_mut();
        if state.delayed.get(item).is_some_and(|(earlier, _)| *earlier <= at) {
            return;
        }
        let shared = Rc::downgrade(&self.0);
        let due = item.clone();
        let ring: Alarm = Rc::new(move || {
            if let Some(shared) = shared.upgrade() {
                shared.state.borrow_mut().delayed.swap_remove(&due);
                Queue(shared).add(&due);
            }
        });
        self.0.host.set_alarm(at, purpose, Rc::downgrade(&ring));
        state.delayed.insert(item.clone(), (at, ring));
    }

    /// Takes back an `add_at`, so that no one waits for it.
    pub(crate) fn cancel_timer(&self, item: &I) {
        self.0.state.borrow_mut().delayed.swap_remove(item);
    }

    pub(crate) fn has_timers(&self) -> bool {
        !self.0.state.borrow().delayed.is_empty()
    }

    /// Adds the item after a wait that doubles with each of its failures in a row.
    pub(crate) fn retry(&self, item: &I) {
        let now = self.0.host.now();
        let delay = self.0.state.borrow_mut().back_off(item, now);
        self.add_at(item, now + delay, Purpose::Retry);
    }

    /// Starts the workers. An item whose sync fails is retried.
    pub(crate) fn work<C: 'static>(
        &self,
        cx: &Context,
        controller: Rc<C>,
        workers: usize,
        sync: impl AsyncFn(&C, &I) -> Result<()> + Copy + 'static,
    ) {
        for _ in 0..workers {
            let queue = self.clone();
            let controller = controller.clone();
            cx.spawn(async move {
                loop {
                    let item = queue.take().await;
                    queue.0.host.reconciling(item.as_ref());
                    match sync(&controller, &item).await {
                        Ok(()) => drop(queue.0.state.borrow_mut().failures.swap_remove(&item)),
                        Err(_) => queue.retry(&item),
                    }
                    queue.0.state.borrow_mut().finish(item);
                }
            });
        }
    }

    fn take(&self) -> impl Future<Output = I> {
        poll_fn(|task| {
            let mut state = self.0.state.borrow_mut();
            let Some(item) = state.ready.pop_front() else {
                state.idle_workers.push(task.waker().clone());
                return Poll::Pending;
            };
            let taken = state.dirty.swap_take(&item);
            state.in_work.extend(taken);
            Poll::Ready(item)
        })
    }
}

impl<I: Clone + Eq + Hash> State<I> {
    fn offer(&mut self, item: I) {
        self.ready.push_back(item);
        if let Some(worker) = self.idle_workers.pop() {
            worker.wake();
        }
    }

    fn finish(&mut self, item: I) {
        self.in_work.swap_remove(&item);
        if self.dirty.contains(&item) {
            self.offer(item);
        }
    }

    fn back_off(&mut self, item: &I, now: Time) -> Duration {
        let failures = self.failures.entry(item.clone()).or_default();
        let own = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(*failures)).min(LONGEST_RETRY);
        *failures += 1;
        self.bucket_full_at = self.bucket_full_at.max(now) + TOKEN_INTERVAL;
        own.max(self.bucket_full_at - (now + BUCKET))
    }
}
