//! Runs the tasks of all processes on one thread, in the order in which they were woken.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use slab::Slab;
use towtank_apiserver::Span;
use towtank_controllers::Task;

use super::ready::{Ready, TaskWaker};
use crate::plan::{Actor, ProcessId};
use crate::trace::{Causes, EntryId};

/// About how many a small cluster has.
pub(super) const USUAL_TASKS: usize = 128;

/// A slot is used again, and the serial number keeps a late wake from reaching the next task there.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct TaskId {
    slot: usize,
    serial: u64,
}

/// Whose a task is, and why it is running. Whatever it does goes into the trace with these [`Causes`].
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) actor: Actor,
    pub(super) task: Option<TaskId>,
    pub(super) reconcile: Option<EntryId>,
    pub(super) trigger: Option<EntryId>,
    /// The pause from which it has just come back.
    pub(super) fault: Option<EntryId>,
}

pub(super) struct Executor {
    tasks: RefCell<Slab<Rc<Spawned>>>,
    ready: Ready,
    /// Woken, but paused.
    set_aside: RefCell<Vec<TaskId>>,
    spawned: Cell<u64>,
    /// Of the task that is being polled.
    running: RefCell<Origin>,
}

/// It is shared with whoever polls it, since meanwhile it may spawn others, or bring its own process down.
struct Spawned {
    origin: RefCell<Origin>,
    task: RefCell<Task>,
    state: Arc<TaskWaker>,
    waker: Waker,
    /// Of the task.
    span: Span,
}

impl Origin {
    /// Of whatever runs outside any task.
    pub(super) const USER: Origin =
        Origin { actor: Actor::USER, task: None, reconcile: None, trigger: None, fault: None };

    pub(super) fn causes(&self) -> Causes {
        Causes { reconcile: self.reconcile, trigger: self.trigger, fault: self.fault, read: None }
    }
}

impl Executor {
    pub(super) fn new() -> Executor {
        Executor {
            tasks: RefCell::new(Slab::with_capacity(USUAL_TASKS)),
            ready: Ready::new(),
            set_aside: RefCell::default(),
            spawned: Cell::new(0),
            running: RefCell::new(Origin::USER),
        }
    }

    /// The task has the causes of the one that spawns it, and so counts as part of its reconcile.
    pub(super) fn spawn(&self, actor: Actor, task: Task) {
        let mut tasks = self.tasks.borrow_mut();
        let id = TaskId { slot: tasks.vacant_key(), serial: self.spawned.replace(self.spawned.get() + 1) };
        let state = self.ready.waker(id);
        let origin = RefCell::new(Origin { actor, task: Some(id), ..self.running() });
        tasks.insert(Rc::new(Spawned {
            origin,
            span: Span::of(&*task),
            task: RefCell::new(task),
            waker: state.clone().into(),
            state,
        }));
    }

    /// Polls until every task waits for something or is paused. `pausing` gives the fault that stops an actor.
    #[inline]
    pub(super) fn run(&self, pausing: impl Fn(Actor) -> Option<EntryId>) {
        while let Some(id) = self.next_ready() {
            let Some(spawned) = self.get(id) else { continue };
            let actor = spawned.origin.borrow().actor;
            if let Some(pause) = pausing(actor) {
                spawned.origin.borrow_mut().fault = Some(pause);
                self.set_aside.borrow_mut().push(id);
            } else if self.poll(&spawned).is_ready() && self.get(id).is_some() {
                self.tasks.borrow_mut().remove(id.slot);
            }
        }
    }

    #[inline]
    fn next_ready(&self) -> Option<TaskId> {
        self.ready.pop().or_else(|| {
            self.ready.take_inbox()?.into_iter().filter_map(|id| self.get(id)).for_each(|it| it.waker.wake_by_ref());
            self.ready.pop()
        })
    }

    /// `None` if the task has ended or has been dropped.
    #[inline]
    fn get(&self, id: TaskId) -> Option<Rc<Spawned>> {
        self.tasks.borrow().get(id.slot).filter(|spawned| spawned.state.task == id).cloned()
    }

    #[inline]
    fn poll(&self, spawned: &Spawned) -> Poll<()> {
        spawned.state.note_polled();
        self.running.replace(*spawned.origin.borrow());
        let polled = spawned.task.borrow_mut().as_mut().poll(&mut Context::from_waker(&spawned.waker));
        // Only these can change while it runs.
        let (origin, running) = (&mut *spawned.origin.borrow_mut(), &mut *self.running.borrow_mut());
        (origin.reconcile, origin.trigger, origin.fault) = (running.reconcile, running.trigger, None);
        *running = Origin::USER;
        polled
    }

    #[inline]
    pub(super) fn running(&self) -> Origin {
        *self.running.borrow()
    }

    /// Gives what is running new causes.
    #[inline]
    pub(super) fn continue_from(&self, reconcile: Option<EntryId>, trigger: Option<EntryId>) {
        let running = &mut *self.running.borrow_mut();
        (running.reconcile, running.trigger) = (reconcile, trigger);
    }

    /// The memory that it takes to wake and to poll the task that is running, if one is.
    pub(super) fn spans_of_running(&self) -> Option<[Span; 3]> {
        let spawned = self.get(self.running().task?)?;
        Some([Span::of(&*spawned).with_counts(), Span::of(&*spawned.state).with_counts(), spawned.span])
    }

    /// Makes an entry the cause of what a waiting task does next.
    pub(super) fn set_trigger(&self, id: TaskId, trigger: EntryId) {
        self.get(id).inspect(|spawned| spawned.origin.borrow_mut().trigger = Some(trigger));
    }

    /// Makes an entry the cause of the tasks that are spawned meanwhile.
    pub(super) fn triggered_by(&self, trigger: Option<EntryId>, spawn: impl FnOnce()) {
        self.run_as(Origin { trigger, ..Origin::USER }, spawn);
    }

    /// Does outside any task what counts as the work of one.
    #[inline]
    pub(super) fn run_as(&self, origin: Origin, work: impl FnOnce()) {
        let outer = self.running.replace(origin);
        work();
        self.running.replace(outer);
    }

    /// Gives the paused tasks another turn.
    pub(super) fn reconsider_paused(&self) {
        self.ready.extend(self.set_aside.take());
    }

    pub(super) fn drop_tasks(&self, is_doomed: impl Fn(ProcessId) -> bool) {
        // Collected first, so that whatever a task does as it is dropped finds the table free.
        let mut doomed = Vec::new();
        self.tasks.borrow_mut().retain(|_, spawned| {
            let is_doomed = is_doomed(spawned.origin.borrow().actor.process);
            doomed.extend(is_doomed.then(|| spawned.clone()));
            !is_doomed
        });
        drop(doomed);
    }
}

#[cfg(test)]
mod tests {
    use futures_channel::oneshot;

    use super::*;

    /// Spawns a task that waits, and returns what wakes it and whether it has gone on.
    fn waiting_task(executor: &Executor) -> (oneshot::Sender<()>, Rc<Cell<bool>>) {
        let (sender, receiver) = oneshot::channel();
        let is_done = Rc::new(Cell::new(false));
        let flag = is_done.clone();
        executor.spawn(Actor::USER, Box::pin(async move { flag.set(receiver.await.is_ok()) }));
        executor.run(|_| None);
        (sender, is_done)
    }

    #[test]
    fn a_task_is_woken_from_another_thread() {
        let executor = Executor::new();
        let (sender, is_done) = waiting_task(&executor);
        #[expect(clippy::disallowed_methods, reason = "it stands for the thread that has the sockets")]
        std::thread::spawn(|| sender.send(())).join().unwrap().unwrap();
        assert!(!is_done.get());
        executor.run(|_| None);
        assert!(is_done.get());
    }

    #[test]
    fn two_executors_of_one_thread_each_get_their_own_wakes() {
        let executors = [Executor::new(), Executor::new()];
        let [(first, is_first_done), (_second, is_second_done)] = executors.each_ref().map(waiting_task);
        first.send(()).unwrap();
        executors[1].run(|_| None);
        assert!(!is_first_done.get());
        executors[0].run(|_| None);
        assert!(is_first_done.get() && !is_second_done.get());
    }
}
