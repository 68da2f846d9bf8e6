//! A user's code in the cluster: an operator or a test, with a tokio runtime and a paused clock of its own.
//!
//! Each life of an operator has its own runtime, as dropping that is the one way to drop every task that it spawned.

mod door;
mod pace;
mod service;
mod signals;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_channel::mpsc;
use tokio::runtime::{Builder, Runtime};
use tokio::time::Instant;
use towtank_apiserver::Time;

use self::pace::Pace;
pub use self::service::{Body, Service};
use self::signals::Signals;
use super::executor::Executor;
use super::{Actor, Cluster, World};
use crate::containment::{self, Panic};

/// How far tokio may overshoot a time, as it rounds both a deadline and the present to whole milliseconds.
pub(super) const TICK: Duration = Duration::from_millis(2);

pub(crate) type Main = Pin<Box<dyn Future<Output = Result<(), String>>>>;

pub(crate) enum Ending {
    Returned(Result<(), String>),
    Panicked(Panic),
}

pub(crate) struct Guest {
    pub(super) actor: Actor,
    world: Rc<RefCell<World>>,
    tasks: Rc<Executor>,
    /// Gone once the guest has ended.
    runtime: RefCell<Option<Runtime>>,
    main: RefCell<Option<Main>>,
    ending: RefCell<Option<Ending>>,
    signals: Arc<Signals>,
    service: Service,
    /// By its own clock, which may be behind the cluster's or a little ahead.
    now: Cell<Time>,
    pace: Option<RefCell<Pace>>,
    on_write: Box<dyn Fn()>,
    span: tracing::Span,
}

fn paused_runtime(signals: &Arc<Signals>) -> Runtime {
    let before = signals.clone();
    let after = signals.clone();
    let mut builder = Builder::new_current_thread();
    builder.enable_time().start_paused(true);
    builder.on_thread_park(move || before.before_sleep()).on_thread_unpark(move || after.after_sleep());
    #[cfg(tokio_unstable)]
    builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&fastrand::u64(..).to_le_bytes()));
    builder.build().expect("a runtime without I/O asks nothing of the system")
}

impl Guest {
    pub(super) fn new(actor: Actor, cluster: &Cluster, may_loop_hot: bool, on_write: Box<dyn Fn()>) -> Rc<Guest> {
        let now = cluster.world().now;
        let signals = Arc::<Signals>::default();
        let (sender, calls) = mpsc::unbounded();
        let runtime = paused_runtime(&signals);
        {
            let _within = runtime.enter();
            signals.set_birth(now, Instant::now());
        }
        let name = if actor.process.is_operator() { actor.controller } else { "test" };
        let guest = Rc::new(Guest {
            actor,
            world: cluster.world.clone(),
            tasks: cluster.tasks.clone(),
            runtime: RefCell::new(Some(runtime)),
            main: RefCell::default(),
            ending: RefCell::default(),
            service: Service::new(sender, signals.clone()),
            signals,
            now: Cell::new(now),
            pace: (!may_loop_hot).then(RefCell::default),
            on_write,
            // At the highest level, so that no filter by level drops it. A test's call may be what starts an operator.
            span: tracing::error_span!(target: "towtank", parent: None, "process", name = %name),
        });
        cluster.tasks.spawn(actor, Box::pin(guest.clone().answer_all(calls)));
        guest
    }

    pub(crate) fn service(&self) -> Service {
        self.service.clone()
    }

    /// It first runs when the cluster next does.
    pub(crate) fn start(self: &Rc<Guest>, main: Main) {
        self.main.replace(Some(main));
        Waker::from(self.signals.clone()).wake();
        let guest = self.clone();
        self.tasks.spawn(self.actor, Box::pin(async move { guest.run() }));
    }

    pub(crate) fn has_ending(&self) -> bool {
        self.ending.borrow().is_some()
    }

    pub(crate) fn take_ending(&self) -> Option<Ending> {
        self.ending.take()
    }

    pub(super) fn end(&self) {
        let Some(runtime) = self.runtime.take() else { return };
        // A killed process runs no destructors, so nothing that these do counts.
        _ = containment::catch_panic(|| {
            let _within = runtime.enter();
            self.main.take();
        });
        _ = containment::catch_panic(|| runtime.shutdown_background());
    }

    /// Brings its clock up to the cluster's, and runs it until every task waits.
    pub(crate) fn run(&self) {
        self.turn(None);
    }

    /// Lets its timers run up to that time. It stops sooner if it has something to say, and then says when.
    pub(super) fn run_ahead(&self, limit: Time) -> Option<Time> {
        let has_news = self.signals.is_main_woken() || self.now.get() + TICK / 2 <= limit && self.turn(Some(limit));
        has_news.then(|| self.now.get())
    }

    /// Whether its main future waits to be polled at this time.
    pub(super) fn is_due(&self, now: Time) -> bool {
        self.signals.is_main_woken() && self.now.get() <= now + TICK
    }

    /// Returns whether it has something to say.
    fn turn(&self, limit: Option<Time>) -> bool {
        let runtime = self.runtime.borrow();
        let Some(runtime) = runtime.as_ref() else { return false };
        let lag = self.world.borrow().now - self.now.get();
        containment::set_clock(self.now.get() + lag);
        let _in_span = self.span.enter();
        let turned = containment::catch_panic(|| {
            runtime.block_on(async {
                self.signals.begin_turn();
                if !lag.is_zero() {
                    tokio::time::advance(lag).await;
                }
                self.run_tasks(limit).await;
                self.now.set(self.signals.now());
            });
        });
        if let Err(panic) = turned {
            self.ending.replace(Some(Ending::Panicked(panic)));
        }
        self.signals.has_news() || self.has_ending()
    }

    async fn run_tasks(&self, limit: Option<Time>) {
        let mut alarm = pin!(limit.map(|limit| tokio::time::sleep(limit - self.signals.now())));
        // A test acts on the cluster directly, so it must wait for the cluster's clock to come up to its own.
        let must_wait = limit.is_some() && !self.actor.process.is_operator();
        poll_fn(|cx| {
            let may_sleep = alarm.as_mut().as_pin_mut().is_some_and(|alarm| alarm.poll(cx).is_pending());
            let is_idle = self.signals.listen(cx.waker(), may_sleep);
            if must_wait && self.signals.is_main_woken() {
                self.signals.note_news();
            } else if self.signals.take_main_woken() {
                self.poll_main();
                return Poll::Pending;
            }
            if is_idle { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn poll_main(&self) {
        // Taken out, so that a panic drops it.
        let Some(mut main) = self.main.take() else { return };
        match main.as_mut().poll(&mut Context::from_waker(&Waker::from(self.signals.clone()))) {
            Poll::Pending => drop(self.main.replace(Some(main))),
            Poll::Ready(result) => {
                self.ending.replace(Some(Ending::Returned(result)));
                self.signals.note_news();
            }
        }
    }
}
