use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::towtank;

const BUG: &str = "replicaset-skip-pod-cache-sync";

fn workload(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../scenarios/{name}.yaml")).to_string_lossy().into()
}

fn explore(folder: &TempDir, path: &str, flags: &[&str]) -> (i32, Value) {
    let output = towtank(folder, &[&["explore", path, "--format", "json"], flags].concat());
    (output.code, output.json())
}

#[test]
fn a_counterexample_is_small_self_contained_and_replays() {
    let folder = tempfile::tempdir().unwrap();
    let (code, report) =
        explore(&folder, &workload("workloads/replicaset-scale"), &["--bug", BUG, "--trace", "t.jsonl"]);
    let found = &report["counterexample"];
    assert_eq!((code, &report["passed"], &found["invariant"]), (1, &false.into(), &"no-surplus-pods".into()));
    assert!(found["faults"].as_u64() <= Some(2), "{report}");
    let replay =
        towtank(&folder, &["run", found["file"].as_str().unwrap(), "--format", "json", "--trace", "again.jsonl"]);
    assert_eq!((replay.code, &replay.json()["scenarios"][0]["violations"][0]["message"]), (1, &found["message"]));
    assert_eq!(fs::read(folder.path().join("t.jsonl")).unwrap(), fs::read(folder.path().join("again.jsonl")).unwrap());
}

#[test]
fn a_file_is_never_overwritten_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let mine = folder.path().join("replicaset-scale.counterexample.yaml");
    fs::write(&mine, "mine").unwrap();
    let (_, report) = explore(&folder, &workload("workloads/replicaset-scale"), &["--bug", BUG]);
    assert_eq!(report["counterexample"]["file"], "replicaset-scale.counterexample-2.yaml");
    assert_eq!(fs::read_to_string(mine).unwrap(), "mine");
    let input = "replicaset-scale.counterexample-2.yaml";
    assert_eq!(towtank(&folder, &["explore", input, "--out", input]).code, 2);
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let folder = tempfile::tempdir().unwrap();
    for flags in [&["--runs", "300"][..], &["--bug", BUG, "--out", "c.yaml"]] {
        let [one, three] = ["1", "3"].map(|jobs| {
            let report =
                explore(&folder, &workload("workloads/replicaset-scale"), &[flags, &["--jobs", jobs]].concat());
            (report, fs::read_to_string(folder.path().join("c.yaml")).ok())
        });
        assert_eq!(one, three);
    }
}

#[test]
fn shards_differ_and_may_count_from_zero_or_one() {
    let folder = tempfile::tempdir().unwrap();
    let [zero, one, two] = ["0/2", "1/2", "2/2"]
        .map(|shard| explore(&folder, &workload("workloads/replicaset-scale"), &["--runs", "50", "--shard", shard]));
    assert!(zero == two && zero != one, "{zero:?} {one:?}");
    assert_eq!(towtank(&folder, &["explore", &workload("workloads/replicaset-scale"), "--shard", "3/2"]).code, 2);
}

#[test]
fn an_expect_that_depends_on_timing_raises_no_alarm() {
    let folder = tempfile::tempdir().unwrap();
    let (code, report) = explore(&folder, &workload("faults/crash"), &["--runs", "300"]);
    assert_eq!((code, &report["runs"], &report["counterexample"]), (0, &300.into(), &Value::Null));
    assert!(report["faults"]["hold"].as_u64() > Some(0) && report["writeOrders"].as_u64() > Some(1), "{report}");
}

#[test]
fn an_expect_that_fails_without_faults_is_found_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let steps = format!(
        "steps: [apply: '{}', advance: 1s, expect: {{kind: Pod, count: 4}}]",
        workload("manifests/web-replicaset")
    );
    fs::write(folder.path().join("s.yaml"), steps).unwrap();
    let (code, report) = explore(&folder, "s.yaml", &[]);
    let found = &report["counterexample"];
    assert_eq!(
        (code, &report["runs"], &found["invariant"], &found["faults"]),
        (1, &1.into(), &"expect".into(), &0.into())
    );
}

#[test]
fn awkward_text_survives_in_a_counterexample() {
    let folder = tempfile::tempdir().unwrap();
    let data = r#"{a: "no", b: "1e3", c: "x\n\n y\n\n", d: "", e: "~", f: "0644", g: " #: \u001b", "h": "a, b]", "1": "null"}"#;
    let steps = format!(
        "steps:\n- apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {data}}}\n\
         - expect: {{kind: cm, match: {{data: {data}}}}}\n- patch: {{kind: cm, name: c, merge: {{data: {{a: null, b: 'a, b]'}}}}}}\n\
         - expect: {{kind: cm, that: \"has(items[0].data.a) || items[0].data.b != 'a, b]'\"}}"
    );
    fs::write(folder.path().join("s.yaml"), steps).unwrap();
    assert_eq!(explore(&folder, "s.yaml", &["--out", "c.yaml"]).0, 1);
    let [original, saved] =
        ["s.yaml", "c.yaml"].map(|file| towtank(&folder, &["run", file, "--format", "json"]).json());
    assert_eq!(original["scenarios"][0]["digest"], saved["scenarios"][0]["digest"]);
}

#[test]
fn harsh_faults_find_what_kubernetes_does_and_say_so() {
    let folder = tempfile::tempdir().unwrap();
    let (code, report) = explore(&folder, &workload("manifests/web-replicaset"), &["--faults", "lost-reply"]);
    assert_eq!((code, &report["counterexample"]["upstream"]), (1, &"scenarios/faults/lost-reply.yaml".into()));
    assert!(
        towtank(&folder, &["explore", &workload("manifests/web-replicaset"), "--faults", "stal"])
            .err
            .contains("`stall`")
    );
}
