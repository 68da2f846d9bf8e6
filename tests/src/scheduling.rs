//! What the scheduler does over time, under faults and at size. The parity cases cover its rules one by one.

use serde_json::Value;
use towtank::Options;

use crate::support::{WEB, file, passes, pod, run_with, stored};

const ALL_RUN: &str = "expect: {kind: Pod, match: {status: {phase: Running}}}";
const NONE_RUNS: &str = "expect: {kind: Pod, match: {status: {phase: Pending}}}";

fn web(replicas: usize, spec: &str) -> String {
    WEB.replace("replicas: 3", &format!("replicas: {replicas}")).replace("{containers", &format!("{{{spec} containers"))
}

fn requesting(name: &str, requests: &str, spec: &str) -> String {
    pod(&format!("name: {name}"), spec)
        .replace("image: i", &format!("image: i, resources: {{requests: {{{requests}}}}}"))
}

fn urgent(name: &str) -> String {
    requesting(name, "cpu: 20", "priorityClassName: system-cluster-critical")
}

/// How many pods each node has, of those that have any, the fewest first.
fn loads(nodes: usize, steps: &[&str]) -> Vec<usize> {
    let report = run_with(&file(&format!("cluster: {{nodes: {nodes}}}"), steps), &Options::default());
    assert!(report.passed(), "{report}");
    let pods = stored(&report, "Pod");
    let mut names: Vec<_> = pods.iter().map(|pod| &pod["spec"]["nodeName"]).filter_map(Value::as_str).collect();
    names.sort_unstable();
    let mut loads: Vec<_> = names.chunk_by(|one, other| one == other).map(<[_]>::len).collect();
    loads.sort_unstable();
    loads
}

#[test]
fn replicas_spread_without_being_asked() {
    assert_eq!(loads(6, &[&web(12, "")]), [2; 6]);
}

#[test]
fn every_node_of_a_large_cluster_gets_its_turn() {
    let apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        [{labelSelector: {matchLabels: {app: web}}, topologyKey: kubernetes.io/hostname}]}},";
    assert_eq!(loads(250, &[&web(251, apart)]), [1; 250]);
}

#[test]
fn pods_that_the_watch_has_not_shown_as_bound_take_room() {
    let hold = "hold: {process: scheduler, kind: Pod, for: 1m, after: {process: scheduler, subresource: binding}}";
    assert_eq!(loads(2, &[hold, &web(230, "")]), [110, 110]);
}

#[test]
fn enormous_requests_overflow_nothing() {
    let vast = "patch: {kind: Node, name: node-1, subresource: status, merge: {status: {allocatable: {cpu: 9E, memory: 7Ei}}}}";
    let there = "expect: {kind: Pod, name: a, match: {spec: {nodeName: node-1}}}";
    let waits =
        "expect: {kind: Pod, name: b, match: {status: {conditions: [{type: PodScheduled, reason: Unschedulable}]}}}";
    let [a, b] = ["a", "b"].map(|name| requesting(name, "cpu: 8E, memory: 6Ei", ""));
    passes(&[vast, "settle", &a, &b, "settle", there, waits]);
}

#[test]
fn a_failed_binding_is_tried_again() {
    passes(&["fail: {process: scheduler, subresource: binding, times: 12}", WEB, "settle", ALL_RUN]);
}

#[test]
fn a_cluster_whose_bindings_always_fail_comes_to_rest() {
    let fail = "fail: {process: scheduler, subresource: binding, times: 1000000, for: 1h}";
    passes(&[fail, WEB, "settle", NONE_RUNS, "advance: 61m", ALL_RUN]);
    let cut = "partition: {process: scheduler, after: {process: scheduler, subresource: binding}}";
    passes(&[cut, &web(30, ""), "settle", "repair: scheduler", "settle", ALL_RUN]);
}

#[test]
fn a_preemption_survives_a_restart_and_takes_no_second_victim() {
    let full = web(3, "").replace("image:", "resources: {requests: {cpu: 20}}, image:");
    let slow = full.replace("{labels: {app: web}}", "{labels: {app: web}, annotations: {towtank/stop-after: 20s}}");
    let one_goes = "expect: {kind: Pod, that: 'size(items.filter(p, has(p.metadata.deletionTimestamp))) == 1'}";
    let runs = "expect: {kind: Pod, name: urgent, match: {status: {phase: Running}}}";
    let restart = "restart: scheduler";
    passes(&[&slow, "settle", &urgent("urgent"), "advance: 5s", restart, "advance: 5s", one_goes, "settle", runs]);
}

#[test]
fn the_most_important_pod_is_placed_first() {
    let on_0 =
        |step: String| step.replace("containers:", "nodeSelector: {kubernetes.io/hostname: node-0}, containers:");
    let early = on_0(requesting("early", "cpu: 20", ""));
    let late = on_0(urgent("late"));
    let waits = "expect: {kind: Pod, name: early, match: {status: {phase: Pending}}}";
    passes(&["crash: scheduler", &early, "advance: 5s", &late, "start: scheduler", "settle", waits]);
}
