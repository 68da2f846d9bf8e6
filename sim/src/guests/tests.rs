//! A sort of guest that the product has no use for, to show that the trait is all that a new one needs.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use towtank_apiserver::http::HttpRequest;
use towtank_apiserver::{Time, json};

use super::Connection;
use crate::cluster::{Ending, Guest, Instigator, Program, Settings, WatchTerms};
use crate::driver::Driver;
use crate::plan::{Actor, Fault, FaultChange, FaultStep, Plan, ProcessId};

const WRITER: ProcessId = ProcessId::Operator("writer");

/// A bare future, with no runtime and no timers.
struct Polled(RefCell<Option<Pin<Box<dyn Future<Output = ()>>>>>);

impl Guest for Polled {
    fn run(&self, _: Time) {
        self.0.borrow_mut().take_if(|task| task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }

    fn take_ending(&self) -> Option<Ending> {
        None
    }
}

/// A guest that creates a Secret whenever it starts, and tells the codes that it is answered with.
fn writer(codes: Rc<RefCell<Vec<u16>>>) -> Program {
    Program::new(Actor::guest(WRITER), move |endpoint| {
        let terms = WatchTerms { timeout: Some(Duration::from_mins(5)), bookmark_interval: None };
        let connection = Connection::new(endpoint, terms, || ());
        let codes = codes.clone();
        let request =
            HttpRequest::post("/api/v1/namespaces/default/secrets").header("content-type", "application/json");
        let request = request.body(json! { "metadata": json! { "name": "key" } }.to_string()).unwrap();
        Polled(RefCell::new(Some(Box::pin(async move {
            let (response, _) = connection.answer(&request).await.unwrap();
            codes.borrow_mut().push(response.status().as_u16());
        }))))
    })
}

#[test]
fn a_new_sort_of_guest_is_partitioned_and_restarted_like_any_other() {
    let driver = Driver::new(&Plan::default(), &Settings::default());
    let advance = |seconds| driver.run_until(driver.now() + Duration::from_secs(seconds)).unwrap();
    let change = |change| driver.cluster.take_fault_step(FaultStep { change, after: None }, None, Instigator::Search);
    let codes = Rc::default();
    change(FaultChange::Inject(Fault::Partition(WRITER, None), Some(Duration::from_secs(5))));
    driver.cluster.add_guest(writer(Rc::clone(&codes)));
    advance(4);
    assert_eq!(*codes.borrow(), [0; 0]);
    advance(2);
    assert_eq!(*codes.borrow(), [201]);
    change(FaultChange::restart(WRITER, None));
    advance(1);
    assert_eq!(*codes.borrow(), [201, 409]);
}
