//! Runs tasks on one thread, in the order in which they were woken.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use parking_lot::Mutex;
use slab::Slab;
use towtank_controllers::Task;

use super::{Actor, Origin, ProcessId};

type Ready = Arc<Mutex<VecDeque<TaskId>>>;

/// A slot is used again, and the serial number keeps a late wake from reaching the next task there.
#[derive(Clone, Copy, PartialEq)]
struct TaskId {
    slot: usize,
    serial: u64,
}

pub(super) struct Executor {
    /// A slot is empty while its task is being polled.
    tasks: RefCell<Slab<Option<Slot>>>,
    ready: Ready,
    /// Woken, but paused.
    set_aside: RefCell<Vec<TaskId>>,
    spawned: Cell<u64>,
    /// Of the task that is being polled.
    pub(super) running: Cell<Origin>,
}

struct Slot {
    task: Task,
    origin: Origin,
    bell: Arc<Bell>,
    waker: Waker,
}

struct Bell {
    task: TaskId,
    is_queued: AtomicBool,
    ready: Ready,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_queued.swap(true, Ordering::Relaxed) {
            self.ready.lock().push_back(self.task);
        }
    }
}

impl Executor {
    pub(super) fn new() -> Executor {
        Executor {
            tasks: RefCell::default(),
            ready: Ready::default(),
            set_aside: RefCell::default(),
            spawned: Cell::new(0),
            running: Cell::new(Origin::USER),
        }
    }

    /// The task counts as part of the reconcile that spawns it.
    pub(super) fn spawn(&self, actor: Actor, task: Task) {
        let id =
            TaskId { slot: self.tasks.borrow().vacant_key(), serial: self.spawned.replace(self.spawned.get() + 1) };
        let bell = Arc::new(Bell { task: id, is_queued: AtomicBool::new(false), ready: self.ready.clone() });
        let waker = Waker::from(bell.clone());
        waker.wake_by_ref();
        let origin = Origin { actor, ..self.running.get() };
        self.tasks.borrow_mut().insert(Some(Slot { task, origin, bell, waker }));
    }

    /// Polls until every task waits for something or is paused.
    pub(super) fn run(&self, is_paused: impl Fn(Actor) -> bool) {
        while let Some(id) = self.next_ready() {
            let take = |slot: &mut Option<Slot>| slot.take_if(|it| it.bell.task == id);
            let Some(mut slot) = self.tasks.borrow_mut().get_mut(id.slot).and_then(take) else { continue };
            if is_paused(slot.origin.actor) {
                self.set_aside.borrow_mut().push(id);
            } else if self.poll(&mut slot) {
                self.tasks.borrow_mut().remove(id.slot);
                continue;
            }
            self.tasks.borrow_mut()[id.slot] = Some(slot);
        }
    }

    fn next_ready(&self) -> Option<TaskId> {
        self.ready.lock().pop_front()
    }

    /// Returns whether the task has ended.
    fn poll(&self, slot: &mut Slot) -> bool {
        slot.bell.is_queued.store(false, Ordering::Relaxed);
        self.running.set(slot.origin);
        let has_ended = slot.task.as_mut().poll(&mut Context::from_waker(&slot.waker)).is_ready();
        slot.origin = self.running.replace(Origin::USER);
        has_ended
    }

    /// Gives the paused tasks another turn.
    pub(super) fn reconsider_paused(&self) {
        self.ready.lock().extend(self.set_aside.take());
    }

    pub(super) fn drop_tasks(&self, is_doomed: impl Fn(ProcessId) -> bool) {
        // Collected first, so that whatever a task does as it is dropped finds the table free.
        let mut doomed = Vec::new();
        self.tasks.borrow_mut().retain(|_, slot| {
            let taken = slot.take_if(|it| is_doomed(it.origin.actor.process));
            taken.map(|it| doomed.push(it)).is_none()
        });
        drop(doomed);
    }
}
