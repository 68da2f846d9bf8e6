//! The causes that a run leaves in its trace, and what a clock that lags may change.

use std::time::Duration;

use towtank_apiserver::{Json, Kind, Time, Verb, json};

use super::{Clock, Driver, Run};
use crate::catalog::bugs_named;
use crate::cluster::Settings;
use crate::plan::{
    Fail, Fault, FaultChange, FaultStep, KindName, Manifest, Pattern, Plan, ProcessId, Step, StepAction, Target,
    Trigger, WriteStep,
};
use crate::trace::{Entry, EntryId, Happening, Trace};

const MANAGER: ProcessId = ProcessId::ControllerManager(0);
const POD: KindName = KindName::Known(Kind::POD);

fn inject(fault: Fault<KindName>) -> Step {
    StepAction::Fault(FaultStep { change: FaultChange::Inject(fault, None), after: None }).into()
}

fn apply_replica_set(replicas: i32) -> Step {
    let labels = json! { "app": "web" };
    let containers = Json::from([json! { "name": "web", "image": "web" }]);
    let template = json! { "metadata": json! { "labels": &labels }, "spec": json! { "containers": containers } };
    let object = json! {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": json! { "name": "web" },
        "spec": json! { "replicas": replicas, "selector": json! { "matchLabels": labels }, "template": template },
    };
    StepAction::Write { write: WriteStep::Apply(vec![Manifest { object, place: None }]), refused: Vec::new() }.into()
}

/// Takes the steps once the caches are warm, and then lets ten seconds pass.
fn play(bugs: &[&str], steps: impl IntoIterator<Item = Step>) -> Run {
    let wait = StepAction::Advance(Duration::from_secs(10));
    let steps = [StepAction::Settle.into()].into_iter().chain(steps).chain([wait.into()]).collect();
    let bugs = bugs_named(&bugs.iter().map(|name| name.to_string()).collect::<Vec<_>>()).unwrap();
    let plan = Plan { bugs, steps, ..Plan::default() };
    super::play(&plan, &Settings::default(), |_| ()).unwrap()
}

fn faults_behind(trace: &Trace, id: EntryId) -> Vec<Fault> {
    let fault_of = |entry: &Entry| match &entry.what {
        Happening::Fault(change) => Some(change.fault().clone()),
        _ => None,
    };
    trace.walk_back(id).filter_map(fault_of).collect()
}

fn pod_creations(trace: &Trace) -> Vec<&Entry> {
    let is_creation = |entry: &&Entry| {
        entry.write().is_some_and(|(_, change)| change.object.kind == Kind::POD && change.previous.is_none())
    };
    trace.entries().filter(is_creation).collect()
}

#[test]
fn a_surplus_pod_leads_back_to_the_hold_behind_it_and_to_no_other_fault() {
    let bystander = Fault::Pause(Target::Process(ProcessId::Kubelet(crate::plan::NodeId::numbered(2))));
    let run = play(
        &["replicaset-no-expectations"],
        [inject(bystander), inject(Fault::Hold(MANAGER, POD)), apply_replica_set(3)],
    );
    let world = run.cluster().world();
    let trace = world.trace();
    let surplus = run.failure.as_ref().unwrap().violation.culprit.unwrap();
    assert_eq!(faults_behind(trace, surplus), [Fault::Hold(MANAGER, Kind::POD)]);

    let reconcile = trace.get(trace.get(surplus).unwrap().causes.reconcile.unwrap()).unwrap();
    assert!(
        matches!(&reconcile.what, Happening::Reconcile { actor, key } if actor.controller == "replicaset" && key.name == "web")
    );
    let (_, first) = pod_creations(trace)[0].write().unwrap();
    assert!(reconcile.causes.version_read(Kind::POD).unwrap() < first.object.resource_version);
}

#[test]
fn a_retried_write_leads_back_to_the_fault_that_failed_its_first_try() {
    let pattern = Pattern { verb: Some(Verb::Create), kind: Some(POD), ..Pattern::default() };
    let fail = Fail { from: Trigger { pattern, nth: 1 }, times: 1, code: 500, committed: false };
    let run = play(&[], [inject(Fault::Fail(fail)), apply_replica_set(1)]);
    let world = run.cluster().world();
    let [retry] = pod_creations(world.trace())[..] else { panic!("one pod is wanted") };
    assert!(matches!(faults_behind(world.trace(), retry.id)[..], [Fault::Fail(Fail { code: 500, .. })]));
}

#[test]
fn a_running_pod_leads_back_through_each_writer_to_the_step_that_asked_for_it() {
    let run = play(&[], [apply_replica_set(1)]);
    let world = run.cluster().world();
    let trace = world.trace();
    let is_running =
        |entry: &&Entry| entry.write().is_some_and(|(_, it)| it.object.body.at("status.phase").str() == "Running");
    let running = trace.entries().find(is_running).unwrap().id;
    let writers = trace.walk_back(running).filter_map(|entry| Some(entry.write()?.0.controller));
    assert_eq!(writers.collect::<Vec<_>>(), ["scheduler", "replicaset", "user"]);
    assert!(trace.walk_back(running).any(|entry| matches!(entry.what, Happening::Step { number: 2, .. })));
    assert_eq!(faults_behind(trace, running), []);
}

/// It always wakes late, so that many things are due at once.
struct LateClock;

impl Clock for LateClock {
    fn wait(&self, _: Time, due: Time) -> Time {
        due + Duration::from_millis(5)
    }

    fn sleeps(&self) -> bool {
        true
    }
}

#[test]
fn no_event_overtakes_those_that_came_during_a_pause() {
    for (millis, seed) in (1..60).flat_map(|millis| (0..3).map(move |seed| (millis, seed))) {
        let pause = FaultChange::Inject(Fault::Pause(Target::Process(MANAGER)), Some(Duration::from_millis(millis)));
        let spec = json! { "containers": [json! { "name": "web", "image": "web" }] };
        let object = json! { "apiVersion": "v1", "kind": "Pod", "metadata": json! { "name": "web" }, "spec": spec };
        let steps = [
            StepAction::Settle,
            StepAction::Fault(FaultStep { change: pause, after: None }),
            StepAction::Write { write: WriteStep::Apply(vec![Manifest { object, place: None }]), refused: Vec::new() },
            StepAction::Advance(Duration::from_secs(1)),
        ];
        let plan = Plan { seed, steps: steps.into_iter().map(Step::from).collect(), ..Plan::default() };
        let run = Driver::with_clock(&plan, &Settings::default(), LateClock).play(&plan.steps).unwrap();
        // At rest, `fresh-caches` would find the older version.
        assert!(run.is_complete && run.failure.is_none(), "a pause of {millis} ms, on seed {seed}");
    }
}
