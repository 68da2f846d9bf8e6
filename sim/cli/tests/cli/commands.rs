//! `new`, `schema`, `list` and `bench`.

use std::fs;

use crate::towtank;

#[test]
fn new_writes_a_scenario_that_passes_and_never_overwrites() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(towtank(&folder, &["new", "first.yaml"]).code, 0);
    assert_eq!(towtank(&folder, &["run", "first.yaml"]).code, 0);
    fs::write(folder.path().join("first.yaml"), "mine").unwrap();
    assert_eq!(towtank(&folder, &["new", "first.yaml"]).code, 2);
    assert_eq!(fs::read_to_string(folder.path().join("first.yaml")).unwrap(), "mine");
}

#[test]
fn the_schema_knows_the_steps_and_their_modifiers() {
    let schema = towtank(".", &["schema"]).json();
    assert_eq!(schema["required"], serde_json::json!(["steps"]));
    let steps = schema["definitions"]["Step"]["oneOf"].as_array().unwrap();
    let hold = steps.iter().find(|step| step["required"][0] == "hold").unwrap();
    assert!(hold["properties"]["for"].is_object() && schema["definitions"]["Feed"]["properties"]["after"].is_object());
}

#[test]
fn list_explains_each_name() {
    for (topic, name) in
        [("bugs", "replicaset-no-expectations"), ("invariants", "ownership"), ("controllers", "scheduler")]
    {
        let items = towtank(".", &["list", topic, "--format", "json"]).json();
        let item = items.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap();
        assert!(towtank(".", &["list", topic]).out.contains(item["description"].as_str().unwrap()));
    }
}

#[test]
fn bench_counts_its_work_and_refuses_what_does_not_fit() {
    let report =
        towtank(".", &["bench", "--nodes", "2", "--deployments", "3", "--replicas", "4", "--format", "json"]).json();
    assert_eq!(report["pods"], 12);
    assert!(
        report["writes"].as_u64() > Some(36) && report["reconciles"].as_u64() > Some(3) && report["seconds"].is_f64()
    );
    assert_eq!(report["controllers"]["scheduler"]["reconciles"], 12);
    assert_eq!(towtank(".", &["bench", "--nodes", "1"]).code, 2);
    assert_eq!(towtank(".", &["bench", "--minutes", "1"]).code, 2);
    assert_eq!(towtank(".", &["bench", "--exercise", "claims", "--replicas", "1"]).code, 2);
    let empty = towtank(".", &["run", "-"]).err;
    assert!(empty.contains("standard input is empty") && !empty.contains("towtank new"), "{empty}");
}

#[test]
fn each_exercise_keeps_its_controller_busy() {
    let exercises = [
        ("services", "endpointslice"),
        ("statefulset-update", "statefulset"),
        ("daemonset-update", "daemonset"),
        ("cascade", "garbage-collector"),
        ("definitions", "user"),
        ("claims", "volume-binder"),
        ("lists", "user"),
        ("churn", "deployment"),
    ];
    for (exercise, controller) in exercises {
        let mut arguments = vec!["bench", "--exercise", exercise, "--nodes", "20", "--count", "3", "--format", "json"];
        if !["daemonset-update", "definitions", "claims"].contains(&exercise) {
            arguments.extend(["--replicas", "1"]);
        }
        assert!(towtank(".", &arguments).json()["controllers"][controller]["writes"].as_u64() >= Some(3), "{exercise}");
    }
}

#[test]
fn the_served_exercises_roll_out_their_pods() {
    for exercise in ["served", "slow-readers"] {
        let arguments = ["bench", "--exercise", exercise, "--nodes", "2", "--count", "2", "--format", "json"];
        assert_eq!(towtank(".", &arguments).json()["pods"], 100, "{exercise}");
    }
}

#[test]
fn completions_know_the_commands_and_flags() {
    let script = towtank(".", &["completions", "bash"]).out;
    assert!(script.contains("explore") && script.contains("--kubeconfig"), "{script}");
}
