//! The steps that write and check.

use towtank::Options;

use crate::support::{WEB, assert_says, db, file, passes, pod, run, run_with};

fn map(data: &str) -> String {
    format!("apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {data}}}")
}

#[test]
fn apply_removes_what_it_last_applied_and_leaves_the_rest() {
    let patch = "patch: {kind: cm, name: c, merge: {data: {theirs: x}}}";
    let check = r#"expect: {kind: cm, name: c, that: "items[0].data == {'kept': 'z', 'theirs': 'x'}"}"#;
    passes(&[&map("{kept: x, dropped: x}"), patch, &map("{kept: z}"), check]);
}

#[test]
fn each_type_of_patch_treats_lists_in_its_own_way() {
    let containers =
        |count| format!("expect: {{kind: rs, that: 'size(items[0].spec.template.spec.containers) == {count}'}}");
    let body = "{spec: {template: {spec: {containers: [{name: extra, image: e}]}}}}";
    passes(&[WEB, &format!("patch: {{kind: rs, name: web, strategic: {body}}}"), &containers(2)]);
    passes(&[WEB, &format!("patch: {{kind: rs, name: web, merge: {body}}}"), &containers(1)]);
    let json = "patch: {kind: rs, name: web, json: [{op: add, path: /spec/template/spec/containers/-, value: {name: e, image: e}}]}";
    passes(&[WEB, json, &containers(2)]);
}

#[test]
fn a_patch_reaches_the_status_only_through_the_subresource() {
    let patch = |part| format!("patch: {{kind: Pod, name: p, {part} merge: {{status: {{phase: Failed}}}}}}");
    let phase = |phase| format!("expect: {{kind: Pod, match: {{status: {{phase: {phase}}}}}}}");
    passes(&[
        &pod("name: p", ""),
        "settle",
        &patch(""),
        &phase("Running"),
        &patch("subresource: status,"),
        "settle",
        &phase("Failed"),
    ]);
}

#[test]
fn refused_wants_exactly_that_code() {
    passes(&[
        "delete: {kind: Pod, name: nobody, refused: 404}",
        WEB,
        "{scale: {kind: rs, name: web, replicas: -1}, refused: 422}",
    ]);
    assert_says(
        run(&["delete: {kind: Pod, name: nobody}"]),
        &["FAIL", "the server refused this with 404", "test.yaml:3"],
    );
    assert_says(run(&["delete: {kind: Pod, name: nobody, refused: 409}"]), &["FAIL", "with 409, and did with 404"]);
    assert_says(run(&[&format!("{{{WEB}, refused: 422}}")]), &["FAIL", "accepted it"]);
}

#[test]
fn a_step_takes_no_time() {
    passes(&[WEB, "expect: {kind: Pod, count: 0}", "expect: {kind: ReplicaSet, count: 1}"]);
}

#[test]
fn kinds_take_any_spelling_of_kubectl() {
    for kind in ["ReplicaSet", "replicaset", "replicasets", "rs", "replicasets.apps", "ReplicaSet.v1.apps"] {
        passes(&[WEB, &format!("expect: {{kind: {kind}, count: 1}}")]);
    }
}

#[test]
fn selecting_nothing_fails_unless_count_is_zero() {
    assert_eq!(run(&["expect: {kind: Pod, that: 'items.all(p, false)'}"]).violated(), Some("expect"));
    passes(&[WEB, "expect: {kind: rs, namespace: elsewhere, count: 0}"]);
}

#[test]
fn match_takes_a_zero_for_absent_and_pairs_items_by_key() {
    let matching = |partial: &str| run(&[WEB, "settle", &format!("expect: {{kind: Pod, match: {partial}}}")]).passed();
    assert!(matching("{spec: {hostNetwork: false}, status: {conditions: [{type: Ready, status: 'True'}]}}"));
    assert!(matching("{spec: {tolerations: [{tolerationSeconds: 300}]}}"));
    assert!(!matching("{status: {conditions: [{type: Ready, status: 'False'}]}}"));
    assert!(!matching("{spec: {tolerations: [{tolerationSeconds: 1}]}}"));
    assert!(!matching("{spec: {terminationGracePeriodSeconds: 0}}"));
}

#[test]
fn match_compares_quantities_by_amount() {
    let sized = pod("name: p", "").replace("image: i", "image: i, resources: {limits: {cpu: 500m}}");
    passes(&[&sized, "expect: {kind: Pod, match: {spec: {containers: [{name: c, resources: {limits: {cpu: 0.5}}}]}}}"]);
}

#[test]
fn a_cel_error_names_the_object_and_the_field() {
    let report = run(&[WEB, "expect: {kind: rs, that: 'items.all(s, s.status.readyReplicas == 0)'}"]);
    assert_says(report, &["FAIL", "ReplicaSet web has no field `readyReplicas`"]);
}

#[test]
fn a_fight_ends_in_a_report() {
    // One set deletes as surplus the pod that the other keeps replacing.
    let steps =
        [&db("replicas: 2"), "settle", &db("replicas: 1").replace("name: db}, spec", "name: rival}, spec"), "settle"];
    let options = Options::default().bug("statefulset-ignore-controller-ref");
    let report = run_with(&file("maxEvents: 5000\nignore: [ownership]", &steps), &options);
    assert_eq!(report.violated(), Some("settle"));
    assert_says(report, &["statefulset: delete Pod db-", "statefulset: create Pod db-"]);
}
