//! A sort of guest that the product has no use for, to show that the trait is all that a new one needs; and webhooks.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_channel::oneshot;
use towtank_apiserver::http::HttpRequest;
use towtank_apiserver::{
    Answer, CallOut, FailurePolicy, Json, Key, Kind, Operation, Phase, Subresource, Time, User, Webhook, json,
};

use super::Connection;
use crate::cluster::{Ending, Guest, Instigator, Program, Settings, WatchTerms};
use crate::driver::Driver;
use crate::plan::{Actor, Fault, FaultChange, FaultStep, Plan, ProcessId};
use crate::trace::Happening;

const WRITER: ProcessId = ProcessId::Operator("writer");
const AUDITOR: ProcessId = ProcessId::Operator("auditor");

/// Bare futures, with no runtime and no timers.
struct Polled {
    connection: Connection,
    tasks: RefCell<Vec<Pin<Box<dyn Future<Output = ()>>>>>,
}

impl Guest for Polled {
    fn run(&self, _: Time) {
        let mut cx = Context::from_waker(Waker::noop());
        self.tasks.borrow_mut().retain_mut(|task| task.as_mut().poll(&mut cx).is_pending());
    }

    /// As real webhooks do, it calls the server back before it answers.
    fn call(&self, call_out: CallOut, answer_to: oneshot::Sender<Answer>) {
        let connection = self.connection.clone();
        self.tasks.borrow_mut().push(Box::pin(async move {
            assert_eq!(create(&connection, "configmaps", "audit").await, 201);
            let annotations = json! { "by": &call_out.user.name };
            let patch = Json::from([json! { "op": "add", "path": "/metadata/annotations", "value": annotations }]);
            answer_to.send(Answer::Allowed { patch: Some(patch) }).unwrap();
        }));
    }

    fn take_ending(&self) -> Option<Ending> {
        None
    }
}

fn program<F: Future<Output = ()> + 'static>(name: &'static str, main: impl Fn(Connection) -> F + 'static) -> Program {
    Program::new(Actor::operator(name), move |endpoint| {
        let terms = WatchTerms { timeout: Some(Duration::from_mins(5)), bookmark_interval: None };
        let connection = Connection::new(endpoint, terms, || ());
        Polled { tasks: RefCell::new(vec![Box::pin(main(connection.clone()))]), connection }
    })
}

async fn create(connection: &Connection, resource: &str, name: &str) -> u16 {
    let request = HttpRequest::post(format!("/api/v1/namespaces/default/{resource}"))
        .header("content-type", "application/json")
        .body(json! { "metadata": json! { "name": name } }.to_string());
    connection.answer(&request.unwrap()).await.unwrap().0.status().as_u16()
}

/// A guest that creates a Secret whenever it starts, and the codes that it has been answered with.
fn writer() -> (Program, Rc<RefCell<Vec<u16>>>) {
    let codes = Rc::new(RefCell::new(Vec::new()));
    let told = codes.clone();
    let mut program = program("writer", move |connection| {
        let told = told.clone();
        async move {
            let code = create(&connection, "secrets", "key").await;
            told.borrow_mut().push(code);
        }
    });
    program.user = User::service_account("default", "writer");
    (program, codes)
}

fn auditor() -> Program {
    let mut program = program("auditor", |_| async {});
    program.webhooks.push(Webhook {
        name: "audit.example.com".into(),
        phase: Phase::Mutating,
        kind: Kind::SECRET,
        subresource: Subresource::None,
        operations: vec![Operation::Create],
        failure_policy: FailurePolicy::Fail,
    });
    program
}

fn start() -> Rc<Driver> {
    let driver = Driver::new(&Plan::default(), &Settings::default());
    driver.settle().unwrap();
    driver
}

fn advance(driver: &Driver, seconds: u64) {
    driver.run_until(driver.now() + Duration::from_secs(seconds)).unwrap();
}

fn change(driver: &Driver, change: FaultChange) {
    driver.cluster.take_fault_step(FaultStep { change, after: None }, None, Instigator::Search);
}

#[test]
fn a_new_sort_of_guest_is_partitioned_and_restarted_like_any_other() {
    let driver = start();
    let (writer, codes) = writer();
    change(&driver, FaultChange::Inject(Fault::Partition(WRITER, None), Some(Duration::from_secs(5))));
    driver.cluster.add_guest(writer);
    advance(&driver, 4);
    assert_eq!(*codes.borrow(), [0; 0]);
    advance(&driver, 2);
    assert_eq!(*codes.borrow(), [201]);
    change(&driver, FaultChange::restart(WRITER, None));
    advance(&driver, 1);
    assert_eq!(*codes.borrow(), [201, 409]);
}

#[test]
fn a_call_out_is_answered_after_other_requests_and_knows_who_asked() {
    let driver = start();
    let (writer, codes) = writer();
    driver.cluster.add_guest(auditor());
    driver.cluster.add_guest(writer);
    advance(&driver, 1);
    assert_eq!(*codes.borrow(), [201]);

    let stored = |kind, name| driver.look(|server| server.peek(kind, &Key::new("default", name)).cloned()).unwrap();
    let secret = stored(Kind::SECRET, "key");
    assert!(stored(Kind::CONFIG_MAP, "audit").resource_version < secret.resource_version);
    assert_eq!(secret.annotations.get_str("by"), Some("system:serviceaccount:default:writer"));

    let world = driver.cluster.world();
    let write = world.trace().write_of(secret.resource_version).unwrap();
    assert!(matches!(world.trace().walk_back(write).next().unwrap().what, Happening::CalledOut { .. }));
}

#[test]
fn a_write_that_fails_for_want_of_its_webhook_leads_back_to_the_fault_on_that() {
    // A dead webhook refuses the connection at once, and one that is cut off has the server wait for ten seconds.
    for (fault, is_prompt) in [(Fault::Crash(AUDITOR), true), (Fault::Partition(AUDITOR, None), false)] {
        let driver = start();
        let (writer, codes) = writer();
        driver.cluster.add_guest(auditor());
        change(&driver, FaultChange::Inject(fault.clone(), None));
        driver.cluster.add_guest(writer);
        advance(&driver, 9);
        assert_eq!(!codes.borrow().is_empty(), is_prompt);
        advance(&driver, 2);
        assert_eq!(*codes.borrow(), [500]);

        let world = driver.cluster.world();
        let trace = world.trace();
        let refusal = trace.entries().find(|it| matches!(it.what, Happening::Answered { code: 500, .. })).unwrap();
        assert!(trace.walk_back(refusal.id).any(|it| matches!(&it.what, Happening::Fault(it) if *it.fault() == fault)));
    }
}
