//! The cloud's controllers, when the cloud or their process fails them.

use towtank::{Options, Scenario};

use crate::support::{WEB, assert_says, file, passes_with, run_with};

const CLOUD: &str = "cluster: {controllers: [all, cloud]}";
const BALANCER: &str = "apply: ../scenarios/manifests/web-balancer.yaml";

#[test]
fn a_service_stays_until_the_cloud_has_let_go_of_its_balancer() {
    let steps = [
        BALANCER,
        "settle",
        "fail: {verb: delete, kind: CloudLoadBalancer, times: 3}",
        "delete: {kind: Service, name: web}",
        "advance: 20s",
        "expect: {kind: Service, name: web, match: {metadata: {finalizers: [service.kubernetes.io/load-balancer-cleanup]}}}",
        "expect: {kind: Event, that: \"items.exists(it, it.reason == 'SyncLoadBalancerFailed')\"}",
        "settle",
        "expect: {kind: Service, name: web, count: 0}",
        "expect: {kind: CloudLoadBalancer, count: 0}",
    ];
    passes_with(CLOUD, &steps);
}

#[test]
fn a_balancer_leaks_if_somebody_takes_the_finalizer_off() {
    let steps = [
        BALANCER,
        "settle",
        "crash: controller-manager",
        "delete: {kind: Service, name: web}",
        "patch: {kind: Service, name: web, merge: {metadata: {finalizers: null}}}",
    ];
    assert_eq!(run_with(&file(CLOUD, &steps), &Options::default()).violated(), Some("no-leaked-load-balancer"));
}

#[test]
fn a_service_with_a_class_gets_no_balancer() {
    let service = "apply: {apiVersion: v1, kind: Service, metadata: {name: web}, \
        spec: {type: LoadBalancer, loadBalancerClass: example.com/own, ports: [{port: 80}]}}";
    passes_with(CLOUD, &[service, "settle", "expect: {kind: CloudLoadBalancer, count: 0}"]);
}

#[test]
fn no_pod_is_placed_until_the_cloud_has_answered_for_a_node() {
    let steps = [
        "fail: {verb: get, kind: CloudInstance, times: 1000, for: 30s}",
        WEB,
        "advance: 20s",
        "expect: {kind: Pod, count: 3, match: {spec: {nodeName: null}}}",
        "settle",
        "expect: {kind: Pod, count: 3, match: {status: {phase: Running}}}",
    ];
    passes_with(CLOUD, &steps);
}

#[test]
fn a_route_that_is_lost_is_made_again() {
    let steps =
        ["settle", "delete: {kind: CloudRoute, selector: '!none'}", "settle", "expect: {kind: CloudRoute, count: 3}"];
    passes_with(CLOUD, &steps);
}

#[test]
fn there_is_no_cloud_unless_it_is_asked_for() {
    let error = Scenario::parse("test.yaml", &file("", &["expect: {kind: CloudRoute, count: 0}"])).unwrap_err();
    assert_says(error, &["CloudRoute"]);
}
