//! ResourceQuotas and LimitRanges.

use crate::support::{WEB, assert_says, passes, pod, run};

fn quota(spec: &str) -> String {
    format!("apply: {{apiVersion: v1, kind: ResourceQuota, metadata: {{name: room}}, spec: {{{spec}}}}}")
}

fn uses(amounts: &str) -> String {
    format!("expect: {{kind: quota, match: {{status: {{used: {{{amounts}}}}}}}}}")
}

fn asking(name: &str, resources: &str) -> String {
    pod(&format!("name: {name}"), "").replace("image: i", &format!("image: i, resources: {{{resources}}}"))
}

#[test]
fn a_workload_stops_at_the_quota_and_goes_on_when_it_is_raised() {
    passes(&[
        &quota("hard: {pods: 2}"),
        WEB,
        "settle",
        "expect: {kind: rs, match: {status: {replicas: 2, conditions: [{type: ReplicaFailure, reason: FailedCreate}]}}}",
        &quota("hard: {pods: 3}"),
        "settle",
        "expect: {kind: Pod, count: 3}",
    ]);
}

#[test]
fn a_refusal_names_what_is_exceeded_or_unstated() {
    let room = quota("hard: {requests.cpu: 1}");
    let first = asking("a", "requests: {cpu: 600m}");
    assert_says(
        run(&[&room, &first, &asking("b", "requests: {cpu: 500m}")]),
        &["403", "requested: requests.cpu=500m, used: requests.cpu=600m, limited: requests.cpu=1"],
    );
    assert_says(run(&[&room, &asking("b", "")]), &["403", "must specify requests.cpu for: c"]);
}

#[test]
fn a_finished_pod_gives_back_all_but_its_count() {
    let brief = pod("name: brief", "restartPolicy: Never");
    let room = quota("hard: {pods: 5, count/pods: 5}");
    passes(&[&room, &brief, &uses("pods: '1'"), "settle", &uses("pods: '0', count/pods: '1'")]);
}

#[test]
fn a_quota_counts_what_was_there_before_it_and_only_its_scope() {
    let room = quota("hard: {pods: 1}, scopes: [BestEffort]");
    passes(&[WEB, "settle", &room, &asking("sized", "requests: {cpu: 1}"), "settle", &uses("pods: '3'")]);
}

#[test]
fn an_update_is_charged_for_what_it_adds() {
    let service = "apply: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}";
    let expose = "patch: {kind: svc, name: web, merge: {spec: {type: NodePort}}, refused: 403}";
    passes(&[&quota("hard: {services: 1, services.nodeports: 0}"), service, expose]);
}

const RANGE: &str = "apply: {apiVersion: v1, kind: LimitRange, metadata: {name: sizes}, spec: {limits: [{type: Container, \
    default: {cpu: 500m}, defaultRequest: {cpu: 200m}, min: {cpu: 100m}, max: {cpu: 1}, maxLimitRequestRatio: {cpu: 4}}]}}";

#[test]
fn the_defaults_of_a_limit_range_are_charged_to_the_quota() {
    let room = quota("hard: {requests.cpu: 2, limits.cpu: 2}");
    passes(&[RANGE, &room, WEB, "settle", &uses("requests.cpu: 600m, limits.cpu: 1500m")]);
}

#[test]
fn a_limit_range_refuses_what_is_out_of_bounds() {
    for (resources, words) in [
        ("limits: {cpu: 2}", "maximum cpu usage per Container is 1, but limit is 2"),
        ("limits: {cpu: 50m}", "minimum cpu usage per Container is 100m, but request is 50m"),
        ("requests: {cpu: 100m}", "ratio per Container is 4, but provided ratio is 5.000000"),
    ] {
        assert_says(run(&[RANGE, &asking("a", resources)]), &["403", words]);
    }
}
