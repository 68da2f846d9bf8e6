//! A [`Host`] for unit tests, in which the test moves the clock and plays the API server.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use futures_executor::{LocalPool, LocalSpawner};
use futures_util::task::LocalSpawnExt;
use local_channel::mpsc;
use towtank_model::api::Pod;
use towtank_model::{Event, Json, Key, Kind, Object, Query, Registry, Reply, Request, Result, Str, Time, pki};

use super::Extender;
use super::{Cause, Context, Giver, Host, Purpose, Taker, Task, handover};
use crate::{Bugs, PodNetwork};

type Alarm = (Time, Weak<dyn Fn()>);
pub(super) type Watch = mpsc::Sender<Result<Event>>;

pub(super) struct FakeHost {
    tasks: RefCell<LocalPool>,
    spawner: LocalSpawner,
    now: Cell<Time>,
    alarms: RefCell<Vec<Alarm>>,
    /// What has been asked and not yet taken by the test, oldest first.
    pub(super) requests: RefCell<VecDeque<(Request, Giver<Result<Reply>>)>>,
    pub(super) watches: RefCell<VecDeque<(Query, Watch)>>,
    /// A test may set it, and handling an update sets it to the version.
    pub(super) cause: Cell<Option<Cause>>,
    /// The name in the key of each reconcile so far, with what woke it.
    pub(super) reconciles: RefCell<Vec<(Str, Option<Cause>)>>,
}

impl FakeHost {
    /// With the context of a controller that runs on it.
    pub(super) fn start(bugs: Bugs) -> (Rc<FakeHost>, Context) {
        let tasks = LocalPool::new();
        let host = Rc::new(FakeHost {
            spawner: tasks.spawner(),
            tasks: RefCell::new(tasks),
            now: Cell::new(Time::from_unix_seconds(1000)),
            alarms: RefCell::default(),
            requests: RefCell::default(),
            watches: RefCell::default(),
            cause: Cell::default(),
            reconciles: RefCell::default(),
        });
        (host.clone(), Context { host, bugs, name: "test" })
    }

    /// Runs until every task waits for something.
    pub(super) fn run(&self) {
        self.tasks.borrow_mut().run_until_stalled();
    }

    /// Lets so much time pass, and rings each alarm when it is due.
    pub(super) fn advance(&self, duration: Duration) {
        let end = self.now.get() + duration;
        self.run();
        while let Some((at, ring)) = self.take_alarm_due_by(end) {
            self.now.set(at);
            ring.upgrade().inspect(|ring| ring());
            self.run();
        }
        self.now.set(end);
    }

    fn take_alarm_due_by(&self, end: Time) -> Option<Alarm> {
        let mut alarms = self.alarms.borrow_mut();
        alarms.sort_by_key(|(at, _)| *at);
        alarms.first().is_some_and(|(at, _)| *at <= end).then(|| alarms.remove(0))
    }
}

impl Host for FakeHost {
    fn now(&self) -> Time {
        self.now.get()
    }

    /// With this there is no jitter.
    fn random(&self) -> u64 {
        0
    }

    fn spawn(&self, _: &'static str, task: Task) {
        self.spawner.spawn_local(task).expect("the pool lives as long as the host");
    }

    fn set_alarm(&self, at: Time, _: Purpose, ring: Weak<dyn Fn()>) {
        self.alarms.borrow_mut().push((at, ring));
    }

    fn request(&self, request: Request, _: Option<Arc<Object>>) -> Taker<Result<Reply>> {
        let (sender, receiver) = handover();
        self.requests.borrow_mut().push_back((request, sender));
        receiver
    }

    fn send(&self, request: Request) {
        drop(self.request(request, None));
    }

    fn watch(&self, _: Kind, query: Query, _: Weak<dyn super::Watcher>) -> mpsc::Receiver<Result<Event>> {
        let (sender, receiver) = mpsc::channel();
        self.watches.borrow_mut().push_back((query, sender));
        receiver
    }

    fn cause(&self) -> Option<Cause> {
        self.cause.get()
    }

    fn handling(&self, _: Kind, resource_version: u64) {
        self.cause.set(Some(Cause(resource_version)));
    }

    fn begin_reconcile(&self, key: &Key, woken_by: Option<Cause>) {
        self.reconciles.borrow_mut().push((key.name.clone(), woken_by));
    }

    fn registry(&self) -> Registry {
        unimplemented!("no unit test looks up a kind")
    }

    fn root_certificate(&self) -> Str {
        Str::default()
    }

    fn authority(&self) -> pki::Result<Arc<pki::Authority>> {
        pki::Authority::of_runs()
    }

    fn extenders(&self) -> Vec<Extender> {
        Vec::new()
    }

    fn post(&self, _: &Extender, _: &str, _: Json) -> super::Posting {
        Box::pin(async { Err("connection refused".into()) })
    }

    fn note_failure(&self, _: Weak<super::FailedSync>) {}

    fn note_hindrance(&self, _: &Object, _: Option<String>) {}

    fn remark(&self, text: String) {
        panic!("{text}");
    }

    fn token_in_secret(&self, _: &Object, _: &Object) -> String {
        unimplemented!("no unit test fills a Secret")
    }

    fn kinds_in_use(&self) -> Vec<Kind> {
        Vec::new()
    }

    fn later_kinds(&self) -> mpsc::Receiver<Kind> {
        mpsc::channel().1
    }

    fn silent_since(&self, _: &str) -> Option<Time> {
        None
    }

    fn heartbeat_changes(&self) -> mpsc::Receiver<Str> {
        mpsc::channel().1
    }

    fn pod_network(&self) -> PodNetwork {
        PodNetwork::default()
    }

    fn starting(&self, _: &Pod) {}

    fn lack_of(&self, _: &Pod) -> Option<super::Lack> {
        None
    }

    fn provisions_any(&self) -> bool {
        false
    }

    fn lacks_load(&self, _: &Object, _: bool) {}

    fn exit_process(&self, why: super::ExitReason) {
        panic!("the process exits, as {why}");
    }

    fn unsupported(&self, object: &Object, why: String) {
        panic!("{object}: {why}");
    }
}
