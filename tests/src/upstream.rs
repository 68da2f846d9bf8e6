//! Details of Kubernetes 1.34 that no parity case can record, as they need a kubelet, a fault or minutes of time.

use towtank::{Options, Scenario};

use crate::support::{WEB, assert_says, file, passes, pod, run_with, trace};

fn holds(kind: &str, condition: &str) -> String {
    format!("expect: {{kind: {kind}, that: \"{condition}\"}}")
}

#[test]
fn a_streamed_list_is_never_stale() {
    let steps = [
        "settle",
        WEB,
        "freeze: apiserver-1",
        "settle",
        "route: {process: controller-manager, to: apiserver-1}",
        "restart: controller-manager",
        "advance: 1m",
        "expect: {kind: Pod, count: 3}",
    ];
    let passes = |streams: bool| {
        let head = format!("cluster: {{apiServers: 2, streamingLists: {streams}}}");
        run_with(&file(&head, &steps), &Options::default()).passed()
    };
    assert_eq!([true, false].map(passes), [true, false]);
}

#[test]
fn a_rate_limit_lets_a_burst_through_and_then_paces_the_rest() {
    let many = WEB.replace("replicas: 3", "replicas: 100");
    let after = |seconds, range| [format!("advance: {seconds}s"), holds("Pod", &format!("size(items) in {range}"))];
    let steps = [vec!["settle".into(), many], after(1, "[13, 14, 15]").into(), after(30, "[100]").into()].concat();
    let steps = Vec::from_iter(steps.iter().map(String::as_str));
    let report = run_with(&file("cluster: {rateLimit: {qps: 5, burst: 10}}", &steps), &Options::default());
    assert!(report.passed(), "{report}");
}

#[test]
fn an_interrupted_watch_is_resumed_and_a_disconnected_one_is_listed_again() {
    let lists = |fault: &str| {
        let fault = format!("{fault}: {{process: controller-manager, kind: Pod}}");
        let steps =
            [WEB, "settle", "fail: {process: controller-manager, verb: list, kind: Pod}", &fault, "advance: 1m"];
        let entries = trace(&run_with(&file("", &steps), &Options::default().keep_trace()));
        entries.iter().any(|it| it["type"] == "failure" && it["verb"] == "list")
    };
    assert_eq!(["interrupt", "disconnect"].map(lists), [false, true]);
}

#[test]
fn a_real_control_plane_needs_the_command_and_cannot_be_paused_in_part() {
    let refusal = |cluster: &str, step| {
        let text = file(&format!("cluster: {{controlPlane: ., {cluster}}}"), &[step]);
        Scenario::parse("test.yaml", &text).and_then(|it| it.run(&Options::default())).err().unwrap()
    };
    assert_says(refusal("", "settle"), &["only `towtank run` and `explore` start a `controlPlane`"]);
    assert_says(refusal("", "pause: replicaset"), &["`replicaset` is a part of a real process"]);
    assert_says(refusal("leaderElection: configmap", "settle"), &["elects only on a Lease"]);
}

#[test]
fn a_changed_image_restarts_its_container() {
    let status = "items[0].status.containerStatuses[0]";
    passes(&[
        &pod("name: a", ""),
        "settle",
        &holds(
            "Pod",
            &format!("{status}.started && {status}.containerID != '' && items[0].status.observedGeneration == 1"),
        ),
        "patch: {kind: Pod, name: a, strategic: {spec: {containers: [{name: c, image: j}]}}}",
        "settle",
        &holds("Pod", &format!("{status}.image == 'j' && {status}.restartCount == 1 && {status}.ready")),
        &holds("Pod", &format!("has({status}.lastState.terminated) && items[0].status.observedGeneration == 2")),
    ]);
}

#[test]
fn a_disruption_that_does_not_come_is_taken_back_after_two_minutes() {
    let is = |status| {
        format!(
            "expect: {{kind: Pod, match: {{status: {{conditions: [{{type: DisruptionTarget, status: '{status}'}}]}}}}}}"
        )
    };
    let announce = "patch: {kind: Pod, name: a, subresource: status, strategic: {status: {conditions: [{type: DisruptionTarget, \
        status: 'True', lastTransitionTime: '2025-01-01T00:00:00Z'}]}}}";
    passes(&[&pod("name: a", ""), "settle", announce, "advance: 110s", &is("True"), "advance: 20s", &is("False")]);
}

#[test]
fn endpoints_name_the_time_of_a_change_only_if_it_has_left_one() {
    let service = "apply: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}";
    let has_time = |has| holds("EndpointSlice", &format!("has(items[0].metadata.annotations) == {has}"));
    let steps = [service, "advance: 2s", &pod("name: a, labels: {app: web}", ""), "settle", &has_time(true)];
    passes(&[&steps[..], &["delete: {kind: Pod, name: a, gracePeriod: 0}", "settle", &has_time(false)]].concat());
}
