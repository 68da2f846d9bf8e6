//! How one task of a process wakes another.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

/// The place at which a task waits again and again. It keeps the waker, as each clone of one is an atomic operation.
#[derive(Default)]
pub(crate) struct Sleeper {
    waker: RefCell<Option<Waker>>,
    is_waiting: Cell<bool>,
}

impl Sleeper {
    pub(crate) fn wait<T>(&self, task: &Context) -> Poll<T> {
        let waker = &mut *self.waker.borrow_mut();
        if !waker.as_ref().is_some_and(|known| known.will_wake(task.waker())) {
            *waker = Some(task.waker().clone());
        }
        self.is_waiting.set(true);
        Poll::Pending
    }

    pub(crate) fn wake(&self) {
        if self.is_waiting.replace(false) {
            self.waker.borrow().iter().for_each(Waker::wake_by_ref);
        }
    }
}

/// A channel for one value within one thread. Those that may cross threads cost a request twenty atomic operations.
pub fn handover<T>() -> (Giver<T>, Taker<T>) {
    let shared = Rc::new(Handover { value: Cell::new(None), is_over: Cell::new(false), taker: Sleeper::default() });
    (Giver(shared.clone()), Taker(shared))
}

struct Handover<T> {
    value: Cell<Option<T>>,
    is_over: Cell<bool>,
    taker: Sleeper,
}

pub struct Giver<T>(Rc<Handover<T>>);

/// Ends in the value, or in `None` if the giver is dropped.
pub struct Taker<T>(Rc<Handover<T>>);

impl<T> Giver<T> {
    pub fn give(self, value: T) {
        self.0.value.set(Some(value));
    }
}

impl<T> Drop for Giver<T> {
    fn drop(&mut self) {
        self.0.is_over.set(true);
        if Rc::strong_count(&self.0) > 1 {
            self.0.taker.wake();
        }
    }
}

impl<T> Future for Taker<T> {
    type Output = Option<T>;

    fn poll(self: Pin<&mut Self>, task: &mut Context) -> Poll<Option<T>> {
        if self.0.is_over.get() { Poll::Ready(self.0.value.take()) } else { self.0.taker.wait(task) }
    }
}
