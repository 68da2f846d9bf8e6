//! OpenShift's controllers, beyond what the workloads show.

use towtank::{Options, Scenario};

use crate::support::{assert_says, file, passes_with, run_with};

const OPENSHIFT: &str = "cluster: {controllers: [all, openshift]}";
const WEB: &str = "apply: ../scenarios/manifests/web-deploymentconfig.yaml";
const NEXT_IMAGE: &str =
    "patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: 'web:2'}]}";
const FIRST_STAYS: &str =
    "expect: {kind: Pod, selector: app=web, count: 3, match: {metadata: {labels: {deployment: web-1}}}}";

fn changed(spec: &str) -> String {
    format!("patch: {{kind: dc, name: web, merge: {{spec: {{{spec}}}}}}}")
}

fn rollout_is(name: &str, phase: &str) -> String {
    format!(
        "expect: {{kind: rc, name: {name}, match: {{metadata: {{annotations: {{openshift.io/deployment.phase: {phase}}}}}}}}}"
    )
}

#[test]
fn a_paused_config_and_one_without_triggers_do_not_roll_out() {
    for spec in ["paused: true", "triggers: []"] {
        passes_with(OPENSHIFT, &[WEB, "settle", &changed(spec), NEXT_IMAGE, "settle", FIRST_STAYS]);
    }
    let by_hand = ["rollout: {restart: dc/web}", "rollout: {status: dc/web}", &rollout_is("web-2", "Complete")];
    passes_with(OPENSHIFT, &[&[WEB, "settle", &changed("triggers: []")], &by_hand[..]].concat());
}

#[test]
fn a_hook_that_fails_ends_the_rollout_unless_it_may() {
    let head = format!("{OPENSHIFT}\npods: [{{selector: openshift.io/deployer-pod.type, exitCode: 1}}]");
    for (policy, phase) in [("Abort", "Failed"), ("Ignore", "Complete")] {
        let hook = changed(&format!(
            "strategy: {{rollingParams: {{pre: {{failurePolicy: {policy}, execNewPod: {{command: [migrate]}}}}}}}}"
        ));
        passes_with(&head, &[WEB, "settle", &hook, NEXT_IMAGE, "settle", &rollout_is("web-2", phase)]);
    }
}

#[test]
fn a_rollout_whose_deployer_is_deleted_is_undone() {
    let head = format!("{OPENSHIFT}\npods: [{{image: 'web:2', readyAfter: 1m}}]");
    let kill = "delete: {kind: Pod, name: web-2-deploy}";
    passes_with(
        &head,
        &[WEB, "settle", NEXT_IMAGE, "advance: 10s", kill, "settle", &rollout_is("web-2", "Failed"), FIRST_STAYS],
    );
}

#[test]
fn what_cannot_work_or_is_not_supported_is_refused() {
    for spec in [
        "selector: {app: other}",
        "replicas: -1",
        "strategy: {rollingParams: {maxSurge: 0, maxUnavailable: 0}}",
        "strategy: {rollingParams: {maxSurge: 9223372036854775807}}",
        "template: {spec: {restartPolicy: Never}}",
        "template: {spec: {containers: [{name: web, image: web, ports: [{containerPort: 99999}]}]}}",
        "strategy: {type: Custom}",
        "strategy: {customParams: {command: [deploy]}}",
        "strategy: {rollingParams: {post: {failurePolicy: Abort, tagImages: [{containerName: web}]}}}",
    ] {
        passes_with(OPENSHIFT, &[WEB, &changed(spec).replace("name: web, merge", "name: web, refused: 422, merge")]);
    }
}

#[test]
fn a_pull_secret_that_a_quota_refuses_is_no_violation() {
    let quota = "apply: {apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {secrets: 3}}}";
    passes_with(OPENSHIFT, &["settle", quota, "apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}"]);
}

#[test]
fn builds_start_as_their_run_policy_says() {
    let head = format!("{OPENSHIFT}\npods: [{{selector: openshift.io/build.name, exitAfter: 1m}}]");
    for (policy, phases) in [
        ("Serial", "['Running', 'New', 'New']"),
        ("SerialLatestOnly", "['Running', 'Cancelled', 'New']"),
        ("Parallel", "['Running', 'Running', 'Running']"),
    ] {
        let config = format!(
            "apply: {{apiVersion: build.openshift.io/v1, kind: BuildConfig, metadata: {{name: web}}, \
             spec: {{runPolicy: {policy}, strategy: {{type: Docker}}}}}}"
        );
        let start = ["rollout: {restart: bc/web}", "advance: 1s"];
        let check = format!("expect: {{kind: Build, that: \"items.map(it, it.status.phase) == {phases}\"}}");
        passes_with(&head, &[&[config.as_str()][..], &start, &start, &start, &[&check]].concat());
    }
}

#[test]
fn a_secret_that_is_somebody_elses_is_not_overwritten() {
    let steps = [
        "apply: {apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {own: data}}",
        "apply: {apiVersion: v1, kind: Service, spec: {ports: [{port: 443}]}, \
         metadata: {name: web, annotations: {service.beta.openshift.io/serving-cert-secret-name: tls}}}",
        "settle",
        "expect: {kind: Secret, name: tls, that: 'size(items[0].data) == 1'}",
        "expect: {kind: Service, name: web, \
         that: \"'service.beta.openshift.io/serving-cert-generation-error' in items[0].metadata.annotations\"}",
    ];
    passes_with(OPENSHIFT, &steps);
}

#[test]
fn controllers_that_share_a_cache_cannot_disagree() {
    let path = "../scenarios/openshift/own-caches-disagree.yaml";
    let text = std::fs::read_to_string(path).unwrap().replace(", ownCaches: [deploymentconfig]", "");
    assert_says(Scenario::parse(path, &text).map(drop).unwrap_err(), &["controller-manager/deploymentconfig"]);
    let shared = Scenario::parse(path, &text.replace("/deploymentconfig,", ",")).unwrap();
    assert_eq!(shared.run(&Options::default()).unwrap().violated(), Some("expect"));
}

#[test]
fn its_kinds_are_unknown_unless_it_is_asked_for() {
    let report = run_with(&file("", &["settle", "expect: {kind: ServiceAccount, count: 1}"]), &Options::default());
    assert!(report.passed(), "{report}");
    let outcome = Scenario::parse("test.yaml", &file("", &[WEB])).and_then(|it| it.run(&Options::default()));
    assert_says(outcome.map(drop).unwrap_err(), &["DeploymentConfig", "openshift"]);
}
