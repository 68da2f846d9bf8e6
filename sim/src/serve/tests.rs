//! Faults and invariants reach a client of `serve`. No test here waits for a time, only for replies.

use std::future::poll_fn;
use std::sync::mpsc;
use std::task::{Context, Waker};

use towtank_apiserver::http::HttpRequest;
use towtank_apiserver::{Kind, Verb, json};

use super::Served;
use crate::cluster::{Halt, Settings};
use crate::plan::{
    Condition, Fail, Fault, FaultChange, FaultStep, KindName, OwnInvariant, Pattern, Plan, ProcessId, Selection, Step,
    StepAction, Target, Trigger,
};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn serve(plan: Plan, client: impl AsyncFnOnce(&Served)) -> Vec<Halt> {
    let (report, reported) = mpsc::channel();
    let (served, lifecycle) = Served::with_plan(plan, Settings::default(), move |it| report.send(it).unwrap()).unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        lifecycle.ready.await.unwrap();
        client(&served).await;
    });
    drop(served);
    reported.into_iter().collect()
}

async fn create(served: &Served, path: &str, name: &str) -> u16 {
    let body = json! { "metadata": json! { "name": name } }.to_string();
    let request = HttpRequest::post(path).header("content-type", "application/json").body(body).unwrap();
    served.answer(&request).await.0.status().as_u16()
}

fn creation_of(kind: Kind, nth: u32) -> Trigger<KindName> {
    let sender = Some(Target::Process(ProcessId::Client));
    let pattern = Pattern { sender, verb: Some(Verb::Create), kind: Some(KindName::Known(kind)), ..Pattern::default() };
    Trigger { pattern, nth }
}

fn step(change: FaultChange<KindName>, after: Option<Trigger<KindName>>) -> Step {
    StepAction::Fault(FaultStep { change, after }).into()
}

#[test]
fn a_hold_keeps_events_from_a_client_until_it_is_undone() {
    let hold = Fault::Hold(ProcessId::Client, KindName::Known(Kind::SECRET));
    let steps = vec![
        step(FaultChange::Inject(hold.clone(), None), None),
        step(FaultChange::Undo(hold), Some(creation_of(Kind::CONFIG_MAP, 2))),
    ];
    let halts = serve(Plan { steps, ..Plan::default() }, async |served| {
        let watch = HttpRequest::get(format!("{SECRETS}?watch=true")).body("").unwrap();
        let mut events = served.answer(&watch).await.1.unwrap();
        assert_eq!(create(served, SECRETS, "held").await, 201);
        // Messages keep their order, so by the end of one more request the event would have come.
        assert_eq!(create(served, CONFIG_MAPS, "first").await, 201);
        assert!(events.poll_chunk(&mut Context::from_waker(Waker::noop())).is_pending());

        assert_eq!(create(served, CONFIG_MAPS, "second").await, 201);
        let event: serde_json::Value =
            serde_json::from_slice(&poll_fn(|cx| events.poll_chunk(cx)).await.unwrap()).unwrap();
        assert_eq!(event["object"]["metadata"]["name"], "held");
    });
    assert!(halts.is_empty(), "{halts:?}");
}

#[test]
fn a_client_meets_a_failed_request_and_a_lost_reply() {
    for (committed, retried) in [(false, 201), (true, 409)] {
        let fail = Fault::Fail(Fail { from: creation_of(Kind::SECRET, 1), times: 1, code: 503, committed });
        let steps = vec![step(FaultChange::Inject(fail, None), None)];
        serve(Plan { steps, ..Plan::default() }, async |served| {
            assert_eq!(create(served, SECRETS, "key").await, 503);
            assert_eq!(create(served, SECRETS, "key").await, retried);
        });
    }
}

#[test]
fn an_invariant_judges_the_writes_of_a_client_and_the_cluster_goes_on() {
    let invariant = OwnInvariant {
        name: "one-secret".into(),
        selection: Selection::of("Secret", None),
        always: Some(Condition::try_from("size(items) < 2".to_string()).unwrap()),
        at_rest: None,
    };
    let halts = serve(Plan { invariants: vec![invariant], ..Plan::default() }, async |served| {
        for (path, name) in [(SECRETS, "first"), (SECRETS, "second"), (CONFIG_MAPS, "later")] {
            assert_eq!(create(served, path, name).await, 201);
        }
    });
    assert!(matches!(&halts[..], [Halt::Failed(violation)] if violation.invariant == "one-secret"), "{halts:?}");
}
