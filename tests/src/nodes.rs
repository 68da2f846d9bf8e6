//! Nodes that fail and come back, and containers that crash.

use towtank::{Options, Scenario};

use crate::support::{WEB, assert_says, db, file, passes, pod, run, run_with, stored};

const HEALTHY: &str =
    "expect: {kind: Node, match: {spec: {taints: []}, status: {conditions: [{type: Ready, status: 'True'}]}}}";
const ALL_READY: &str = "expect: {kind: Pod, count: 3, match: {status: {conditions: [{type: Ready, status: 'True'}]}}}";

fn evicting(nodes: usize) -> String {
    let evicts = "has(n.spec.taints) && n.spec.taints.exists(t, t.effect == \"NoExecute\")";
    format!("expect: {{kind: Node, that: 'size(items.filter(n, {evicts})) == {nodes}'}}")
}

fn container(status: &str) -> String {
    format!("expect: {{kind: Pod, match: {{status: {{containerStatuses: [{{name: c, {status}}}]}}}}}}")
}

#[test]
fn a_node_that_is_back_in_time_keeps_its_pods() {
    let two_ready = "expect: {kind: rs, match: {status: {readyReplicas: 2}}}";
    let originals = "expect: {kind: Pod, match: {metadata: {creationTimestamp: '2025-01-01T00:00:00Z'}}}";
    for (fault, cure) in [("crash", "start"), ("partition", "repair"), ("pause", "resume")] {
        let [fault, cure] = [fault, cure].map(|step| format!("{step}: node-1"));
        let outage = [&fault, "advance: 4m", &evicting(1), two_ready, &cure, "settle", HEALTHY, ALL_READY];
        passes(&[&[WEB, "settle"][..], &outage, &outage, &["advance: 10m", ALL_READY, originals]].concat());
    }
}

#[test]
fn a_new_controller_manager_begins_the_count_anew() {
    let restart = "restart: controller-manager";
    passes(&["crash: node-1", "advance: 40s", restart, "advance: 45s", HEALTHY, "advance: 15s", &evicting(1)]);
}

#[test]
fn nothing_is_evicted_when_every_node_is_silent() {
    let none_ready = "expect: {kind: rs, match: {status: {replicas: 3, readyReplicas: 0}}}";
    passes(&[
        WEB,
        "settle",
        "pause: kubelet",
        "advance: 10m",
        &evicting(0),
        none_ready,
        "resume: kubelet",
        "settle",
        ALL_READY,
    ]);
}

#[test]
fn a_zone_is_emptied_node_by_node_and_not_at_all_if_most_of_it_is_down() {
    let two = ["crash: node-0", "crash: node-3", "advance: 60s", &evicting(1), "advance: 10s", &evicting(2)];
    let three = ["crash: node-0", "crash: node-3", "crash: node-6", "advance: 10m", &evicting(0)];
    for steps in [&two[..], &three] {
        let report = run_with(&file("cluster: {nodes: 12}", steps), &Options::default());
        assert!(report.passed(), "{report}");
    }
}

#[test]
fn a_stateful_pod_moves_only_once_its_dead_node_is_given_up() {
    let ready = |count| format!("expect: {{kind: sts, match: {{status: {{readyReplicas: {count}}}}}}}");
    let out_of_service = "patch: {kind: Node, name: node-1, merge: {spec: {taints: \
        [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}}";
    for give_up in ["delete: {kind: Node, name: node-1}", out_of_service] {
        passes(&[
            &db("replicas: 3"),
            "settle",
            "crash: node-1",
            "advance: 1h",
            &ready(2),
            give_up,
            "settle",
            &ready(3),
        ]);
    }
}

#[test]
fn idle_nodes_cost_no_writes() {
    let [brief, long] = ["advance: 1s", "advance: 6h"].map(|wait| stored(&run(&[wait]), "Node"));
    assert_eq!(brief, long);
}

#[test]
fn a_crashing_container_backs_off_and_recovers() {
    let backs_off =
        |restarts| container(&format!("restartCount: {restarts}, state: {{waiting: {{reason: CrashLoopBackOff}}}}"));
    let crashing = pod("name: p, annotations: {towtank/crash-after: 1s, towtank/crashes: '3'}", "nodeName: node-0");
    let recovered = container("restartCount: 3, ready: true, lastState: {terminated: {exitCode: 1}}");
    let restart = "restart: node-0";
    passes(&[
        &crashing,
        "advance: 5s",
        &backs_off(1),
        restart,
        "advance: 25s",
        &backs_off(2),
        "advance: 5s",
        &recovered,
    ]);
}

#[test]
fn a_cluster_with_an_endless_crash_loop_comes_to_rest() {
    passes(&[&pod("name: p, annotations: {towtank/crash-after: 2s}", ""), "settle", &container("ready: false")]);
}

#[test]
fn crashes_count_against_a_jobs_limit() {
    let job = "apply: {apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {backoffLimit: 2, template: {metadata: \
        {annotations: {towtank/crash-after: 1s}}, spec: {restartPolicy: OnFailure, containers: [{name: c, image: i}]}}}}";
    passes(&[
        job,
        "settle",
        "expect: {kind: Job, match: {status: {conditions: [{type: Failed, reason: BackoffLimitExceeded}]}}}",
    ]);
}

#[test]
fn a_pod_network_must_be_a_range_with_room_for_the_nodes() {
    for (network, cause) in [("10.0.0.0/23", "room for 2 of the 3 nodes"), ("fd00::/64", "not an IPv4 range")] {
        let text = file(&format!("cluster: {{podNetwork: '{network}'}}"), &["settle"]);
        assert_says(Scenario::parse("test.yaml", &text).err().unwrap(), &["test.yaml:1", cause]);
    }
}

#[test]
fn a_pod_fails_at_its_deadline() {
    passes(&[
        &pod("name: slow", "activeDeadlineSeconds: 10"),
        "advance: 9s",
        "expect: {kind: Pod, match: {status: {phase: Running}}}",
        "settle",
        "expect: {kind: Pod, match: {status: {phase: Failed, reason: DeadlineExceeded}}}",
    ]);
}

#[test]
fn init_containers_finish_and_sidecars_run() {
    let first = "{name: first, image: i, resources: {requests: {ephemeral-storage: 1Gi}}}";
    passes(&[
        &pod("name: web", &format!("initContainers: [{first}, {{name: side, image: i, restartPolicy: Always}}]")),
        "settle",
        "expect: {kind: Pod, match: {status: {initContainerStatuses: [\
         {name: first, state: {terminated: {reason: Completed}}}, {name: side, ready: true, started: true}]}}}",
    ]);
}

#[test]
fn a_pod_on_the_host_network_has_the_address_of_its_node() {
    let same = "expect: {kind: Pod, that: 'items[0].status.podIP == items[0].status.hostIP'}";
    passes(&[&pod("name: agent", "hostNetwork: true"), "settle", same]);
}

#[test]
fn a_node_that_comes_back_keeps_the_conditions_of_others() {
    let own = "status: {conditions: [{type: Disk, status: Unknown}]}";
    passes(&[
        &format!("patch: {{kind: Node, name: node-1, subresource: status, strategic: {{{own}}}}}"),
        "crash: {process: node-1, for: 90s}",
        "advance: 3m",
        HEALTHY,
        &format!("expect: {{kind: Node, name: node-1, match: {{{own}}}}}"),
    ]);
}

#[test]
fn an_image_that_changes_during_a_back_off_does_not_put_off_the_restart() {
    let times = "towtank/crashes: '2', towtank/crash-after: 5s, towtank/ready-after: 3s";
    let pod = format!(
        "apply: {{apiVersion: v1, kind: Pod, metadata: {{name: p, annotations: {{{times}}}}}, \
         spec: {{containers: [{{name: main, image: 'a:1'}}]}}}}"
    );
    let [second, third] = [2, 3].map(|tag| {
        format!(
            "patch: {{kind: Pod, name: p, strategic: {{spec: {{containers: [{{name: main, image: 'a:{tag}'}}]}}}}}}"
        )
    });
    let is_ready = "expect: {kind: Pod, match: {status: {containerStatuses: [{ready: true}]}}}";
    passes(&[&pod, "advance: 1s", &second, "advance: 11s", &third, "advance: 12s", is_ready]);
}
