//! The tasks that have been woken and are yet to be polled.
//!
//! A waker may be sent anywhere: the connections of `serve` wake tasks from their own thread. But nearly all wakes are
//! on the cluster's thread, and those take no lock and no atomic operation.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Wake;

use parking_lot::Mutex;

use super::executor::{TaskId, USUAL_TASKS};

type Queue = Rc<RefCell<VecDeque<TaskId>>>;

thread_local! {
    /// Those of this thread, each under the inbox that its wakers have.
    static QUEUES: RefCell<Vec<(Arc<Inbox>, Queue)>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Ready {
    queue: Queue,
    inbox: Arc<Inbox>,
}

/// The tasks that other threads have woken.
#[derive(Default)]
struct Inbox {
    has_any: AtomicBool,
    tasks: Mutex<Vec<TaskId>>,
}

pub(super) struct TaskWaker {
    pub(super) task: TaskId,
    /// Only the cluster's thread touches it.
    is_queued: AtomicBool,
    inbox: Arc<Inbox>,
}

impl Ready {
    pub(super) fn new() -> Ready {
        let ready = Ready { queue: Rc::new(VecDeque::with_capacity(USUAL_TASKS).into()), inbox: Arc::default() };
        QUEUES.with_borrow_mut(|queues| queues.push((ready.inbox.clone(), ready.queue.clone())));
        ready
    }

    /// For a new task, which is queued at once.
    pub(super) fn waker(&self, task: TaskId) -> Arc<TaskWaker> {
        self.extend([task]);
        Arc::new(TaskWaker { task, is_queued: AtomicBool::new(true), inbox: self.inbox.clone() })
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<TaskId> {
        self.queue.borrow_mut().pop_front()
    }

    pub(super) fn extend(&self, tasks: impl IntoIterator<Item = TaskId>) {
        self.queue.borrow_mut().extend(tasks);
    }

    /// The tasks that other threads have woken since the last call, if any. It is for this one to wake them again.
    #[inline]
    pub(super) fn take_inbox(&self) -> Option<Vec<TaskId>> {
        let Inbox { has_any, tasks } = &*self.inbox;
        (has_any.load(Ordering::Acquire) && has_any.swap(false, Ordering::AcqRel))
            .then(|| std::mem::take(&mut *tasks.lock()))
    }
}

impl Drop for Ready {
    fn drop(&mut self) {
        _ = QUEUES.try_with(|queues| queues.borrow_mut().retain(|(inbox, _)| !Arc::ptr_eq(inbox, &self.inbox)));
    }
}

impl TaskWaker {
    /// Its task is about to be polled, and so may be woken again.
    #[inline]
    pub(super) fn note_polled(&self) {
        self.is_queued.store(false, Ordering::Relaxed);
    }

    /// `None` on any thread but the cluster's.
    fn queue_among(&self, queues: &[(Arc<Inbox>, Queue)]) -> Option<()> {
        let (_, queue) = queues.iter().rfind(|(inbox, _)| Arc::ptr_eq(inbox, &self.inbox))?;
        if !self.is_queued.load(Ordering::Relaxed) {
            self.is_queued.store(true, Ordering::Relaxed);
            queue.borrow_mut().push_back(self.task);
        }
        Some(())
    }
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if QUEUES.try_with(|queues| self.queue_among(&queues.borrow())) != Ok(Some(())) {
            self.inbox.tasks.lock().push(self.task);
            self.inbox.has_any.store(true, Ordering::Release);
        }
    }
}
