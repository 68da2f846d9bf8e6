//! Each invariant fires when it should. `scenarios/` has the rest: every switch there violates one.

use towtank::Options;

use crate::support::{WEB, assert_says, db, file, passes, pod, run, run_with};

#[test]
fn no_surplus_pods_fires_on_the_first_pod_too_many() {
    let steps = ["settle", "hold: {process: controller-manager, kind: Pod}", WEB];
    let report =
        run_with(&file("", &[&steps[..], &["settle"]].concat()), &Options::default().bug("replicaset-no-expectations"));
    assert_eq!(report.violated(), Some("no-surplus-pods"));
    assert_says(report, &["asks for 3 and had 3 already"]);
}

#[test]
fn pods_made_for_a_spec_that_has_shrunk_since_are_no_surplus() {
    let lag = "hold: {process: controller-manager, kind: ReplicaSet, after: {verb: create, kind: Pod}}";
    let scale = "scale: {kind: rs, name: web, replicas: 1}";
    passes(&[
        lag,
        WEB,
        "settle",
        scale,
        "delete: {kind: Pod, selector: app=web}",
        "settle",
        "expect: {kind: Pod, count: 3}",
    ]);
}

#[test]
fn ownership_fires_when_a_controller_deletes_a_pod_that_was_given_away() {
    let give_away = "patch: {kind: Pod, name: db-0, merge: {metadata: {ownerReferences: \
        [{apiVersion: example.com/v1, kind: Other, name: other, uid: '1', controller: true}]}}}";
    let lag = "hold: {process: controller-manager, kind: Pod}";
    let report =
        run(&[&db("replicas: 1"), "settle", lag, give_away, "scale: {kind: sts, name: db, replicas: 0}", "settle"]);
    assert_eq!(report.violated(), Some("ownership"));
    assert_says(report, &["acting for StatefulSet db, deleted Pod db-0, which Other other controls"]);
}

#[test]
fn unique_revisions_fires_when_the_revision_cache_lags() {
    let steps =
        ["settle", "hold: {process: controller-manager, kind: ControllerRevision}", &db("replicas: 2"), "settle"];
    let report = run_with(&file("", &steps), &Options::default().bug("statefulset-revision-no-compare-on-exists"));
    assert_eq!(report.violated(), Some("unique-revisions"));
}

/// Pods that come and go within a gap in the watch are expected for ever, and nothing wakes the set.
const LOST_IN_A_GAP: &[&str] = &[
    "settle",
    "hold: {process: controller-manager, kind: Pod}",
    WEB,
    "settle",
    "delete: {kind: Pod, selector: app=web, gracePeriod: 0}",
    "disconnect: {process: controller-manager, kind: Pod}",
];

#[test]
fn converged_fires_when_a_set_is_left_without_its_pods() {
    let report = run(LOST_IN_A_GAP);
    assert_eq!(report.violated(), Some("converged"));
    assert_says(report, &["at rest, ReplicaSet web has 0 active pods, and asks for 3", "Kubernetes does this too"]);
}

#[test]
fn an_ignored_invariant_does_not_fire() {
    assert!(run_with(&file("ignore: [converged]", LOST_IN_A_GAP), &Options::default()).passed());
}

#[test]
fn converged_excuses_what_is_visibly_blocked() {
    let no_account = WEB.replace("spec: {containers", "spec: {serviceAccountName: missing, containers");
    passes(&[&no_account, "settle", "expect: {kind: Pod, count: 0}"]);
    let nowhere = db("replicas: 3").replace("spec: {containers", "spec: {nodeSelector: {gpu: big}, containers");
    passes(&[&nowhere, "settle", "expect: {kind: Pod, count: 1}"]);
    passes(&[&pod("name: db-0", ""), &db("replicas: 2"), "settle", "expect: {kind: Pod, count: 1}"]);
    let without = run_with(&file("cluster: {controllers: [all, -replicaset]}", &[WEB]), &Options::default());
    assert!(without.passed(), "{without}");
}

#[test]
fn own_invariants_are_checked_after_each_write_or_at_rest() {
    let outcome = |moment: &str| {
        let head = format!("invariants: [{{name: mine, kind: po, selector: app=web, {moment}: size(items) != 2}}]");
        run_with(&file(&head, &[WEB]), &Options::default()).violated().map(String::from)
    };
    assert_eq!(outcome("always").as_deref(), Some("mine"));
    assert_eq!(outcome("atRest"), None);
    let head = "invariants: [{name: mine, kind: Pod, atRest: size(items) == 2}]";
    assert_eq!(run_with(&file(head, &[WEB]), &Options::default()).violated(), Some("mine"));
}

#[test]
fn a_broken_check_reproduces_nothing() {
    let head = "reproduces: {violates: mine}\ninvariants: [{name: mine, kind: rs, always: 'items[0].status.readyReplicas < 9'}]";
    assert!(!run_with(&file(head, &[WEB]), &Options::default()).passed());
    let typo = file("reproduces: {violates: expect}", &["scale: {kind: rs, name: typo, replicas: 1}"]);
    assert!(!run_with(&typo, &Options::default()).passed());
}

#[test]
fn a_check_that_can_select_nothing_gets_a_note() {
    let head = "invariants: [{name: mine, kind: Pod, selector: app=wbe, always: 'false'}]";
    let report =
        run_with(&file(head, &[WEB, "expect: {kind: Pod, namespace: defualt, count: 0}"]), &Options::default());
    assert_says(report, &["the invariant mine never selected an object", "there is no namespace defualt"]);
}

#[test]
fn a_bug_that_does_not_show_fails_its_scenario() {
    let head = "reproduces: {bugs: [replicaset-skip-pod-cache-sync], violates: ownership}";
    let report = run_with(&file(head, &[WEB]), &Options::default());
    assert!(!report.passed());
    assert_says(report, &["FAIL", "violated, and is not"]);
}
