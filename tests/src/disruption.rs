//! Disruption budgets, and the `evict` and `drain` steps.

use crate::support::{WEB, assert_says, passes, pod, run};

fn budget(spec: &str) -> String {
    format!(
        "apply: {{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: web}}, \
         spec: {{selector: {{matchLabels: {{app: web}}}}, {spec}}}}}"
    )
}

#[test]
fn a_percentage_is_of_what_the_workload_asks_for_and_is_rounded_up() {
    for (spec, needed) in [("minAvailable: 50%", 2), ("maxUnavailable: 50%", 1), ("maxUnavailable: 0", 3)] {
        let status = format!("expectedPods: 3, desiredHealthy: {needed}, disruptionsAllowed: {}", 3 - needed);
        passes(&[WEB, &budget(spec), "settle", &format!("expect: {{kind: pdb, match: {{status: {{{status}}}}}}}")]);
    }
}

#[test]
fn an_unready_pod_is_held_unless_the_policy_lets_it_go() {
    let unready = pod("name: sick, labels: {app: web}, annotations: {towtank/ready-after: never}", "");
    passes(&[&unready, &budget("minAvailable: 1"), "settle", "evict: {name: sick, refused: 429}"]);
    let lenient = budget("minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow");
    passes(&[&unready, &lenient, "settle", "evict: sick", "settle", "expect: {kind: Pod, count: 0}"]);
}

#[test]
fn a_drain_goes_at_the_pace_of_the_budget() {
    let slow = WEB.replace("replicas: 3", "replicas: 9");
    let slow = slow.replace("{labels: {app: web}}", "{labels: {app: web}, annotations: {towtank/ready-after: 20s}}");
    let start = [&slow, &budget("maxUnavailable: 1"), "settle"];
    passes(&[&start[..], &["drain: {node: node-0, timeout: 10s, refused: 429}"]].concat());
    let emptied = "expect: {kind: Pod, count: 9, that: \"items.all(p, p.spec.nodeName != 'node-0')\"}";
    passes(&[&start[..], &["drain: node-0", "settle", emptied]].concat());
}

#[test]
fn a_drain_leaves_the_pods_of_daemon_sets() {
    passes(&[
        "apply: ../scenarios/manifests/agent-daemonset.yaml",
        &pod("name: bare", "nodeName: node-0"),
        "settle",
        "drain: node-0",
        "expect: {kind: Pod, count: 3}",
        "expect: {kind: Node, name: node-0, match: {spec: {unschedulable: true}}}",
    ]);
}

#[test]
fn a_drain_that_cannot_end_says_why() {
    let pinned = pod("name: only, labels: {app: web}", "nodeName: node-0");
    let report = run(&[&pinned, &budget("minAvailable: 1"), "settle", "drain: node-0"]);
    assert_says(report, &["FAIL", "Pod only", "needs 1 healthy pods and has 1"]);
    let stubborn = pod("name: stuck, finalizers: [example.com/keep]", "nodeName: node-0");
    assert_says(run(&[&stubborn, "settle", "drain: node-0"]), &["FAIL", "Pod stuck did not stop"]);
    assert_says(run(&["drain: node-7"]), &["FAIL", "\"node-7\" not found"]);
}
