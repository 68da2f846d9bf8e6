//! The details of faults. `scenarios/faults/` shows the effect of each.

use towtank::Options;

use crate::support::{WEB, assert_says, file, passes, run, run_with, trace};

#[test]
fn for_undoes_a_fault_after_that_long() {
    let none = "expect: {kind: Pod, count: 0}";
    let all = "expect: {kind: Pod, count: 3}";
    for fault in [
        "crash: {process: controller-manager, for: 10s}",
        "{restart: controller-manager, for: 10s}",
        "pause: {process: controller-manager, for: 10s}",
        "partition: {process: controller-manager, for: 10s}",
        "hold: {process: controller-manager, kind: rs, for: 10s}",
        "disconnect: {process: controller-manager, kind: rs, for: 10s}",
    ] {
        passes(&["settle", fault, WEB, "advance: 9s", none, "advance: 2s", all]);
    }
}

#[test]
fn a_hold_outlasts_a_restart() {
    let hold = "hold: {process: controller-manager, kind: ReplicaSet}";
    passes(&[hold, WEB, "restart: controller-manager", "advance: 10m", "expect: {kind: Pod, count: 0}"]);
}

#[test]
fn the_end_of_a_run_undoes_every_fault() {
    let head = "invariants: [{name: up, kind: rs, atRest: 'items[0].status.readyReplicas == 3'}]";
    let steps = [
        "crash: scheduler",
        "crash: scheduler",
        "pause: kubelet",
        "partition: controller-manager",
        "fail: {times: 9999}",
        WEB,
        "advance: 1h",
    ];
    let report = run_with(&file(head, &steps), &Options::default());
    assert!(report.passed(), "{report}");
}

#[test]
fn requests_time_out_in_a_partition() {
    let cut = "partition: {process: controller-manager, after: {verb: create, kind: Pod}}";
    let report = run_with(&file("", &[cut, WEB, "advance: 5m"]), &Options::default().keep_trace());
    let is_retry = |it: &&serde_json::Value| {
        it["type"] == "reconcile" && it["controller"] == "replicaset" && it["micros"].as_u64() > Some(45_000_000)
    };
    let first = trace(&report).iter().find(is_retry).and_then(|it| it["micros"].as_u64());
    assert!(first.is_some_and(|micros| micros < 300_000_000), "{first:?}");
}

#[test]
fn a_binding_does_not_count_as_the_creation_of_a_pod() {
    let fail = "fail: {verb: create, kind: Pod, times: 100, after: {verb: create, kind: Pod, nth: 3}}";
    let report = run(&[fail, WEB, "settle", "expect: {kind: Pod, count: 3, match: {status: {phase: Running}}}"]);
    assert!(report.passed(), "{report}");
    passes(&[
        "fail: {subresource: binding, times: 100}",
        WEB,
        "advance: 5s",
        "expect: {kind: Pod, match: {status: {phase: Pending}}}",
    ]);
}

#[test]
fn faults_that_do_nothing_are_reported() {
    let report = run(&[
        "crash: {process: scheduler, after: {verb: delete, kind: Pod}}",
        "fail: {kind: Secret}",
        "hold: {process: scheduler, kind: rs}",
        "resume: scheduler",
        WEB,
        "settle",
    ]);
    assert!(report.passed());
    assert_says(
        report,
        &[
            "`crash scheduler` never struck",
            "never struck: no request matched",
            "scheduler does not watch that kind",
            "`resume scheduler` found nothing",
        ],
    );
}

#[test]
fn a_load_that_nothing_reads_is_reported() {
    assert_says(run(&["load: {metric: CPU, selector: app=web, total: 1}"]), &["no autoscaler", "CPU"]);
}

#[test]
fn a_retry_that_a_fault_spoils_is_not_the_last_that_settle_waits_for() {
    let quota = "apply: {apiVersion: v1, kind: ResourceQuota, metadata: {name: room}, spec: {hard: {pods: 1}}}";
    passes(&[
        quota,
        WEB,
        "advance: 1h",
        "delete: {kind: ResourceQuota, name: room}",
        "fail: {process: replicaset, kind: Pod, verb: create, times: 3}",
        "settle",
        "expect: {kind: Pod, count: 3}",
    ]);
}
