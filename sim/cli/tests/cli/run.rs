use std::collections::BTreeSet;
use std::fs;

use tempfile::TempDir;
use towtank::internal::STARTER;

use crate::{command, output_of, towtank};

const STALE: &str = "../../scenarios/informers/stale-informer-cache.yaml";

fn folder_with(name: &str, text: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    folder
}

#[test]
fn a_reproduced_bug_passes_and_its_repeat_command_fails_alike() {
    let output = towtank(".", &["run", STALE, "--format", "json", "--seed", "4"]);
    let scenario = &output.json()["scenarios"][0];
    assert_eq!((output.code, &scenario["passed"], &scenario["seed"]), (0, &true.into(), &4.into()));
    let violation = &scenario["violations"][0];
    assert_eq!(violation["invariant"], "no-surplus-pods");
    let repeated = towtank(".", &violation["repeat"].as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>());
    assert_eq!(repeated.code, 1);
    assert!(repeated.out.contains(violation["message"].as_str().unwrap()) && !repeated.out.contains('\u{1b}'));
}

#[test]
fn one_seed_gives_one_trace_in_twenty_processes_and_twenty_seeds_give_twenty() {
    let folder = folder_with("s.yaml", STARTER);
    let entries = |seed: u32| {
        assert_eq!(towtank(&folder, &["run", "s.yaml", "--seed", &seed.to_string(), "--trace", "t.jsonl"]).code, 0);
        // The first line names the seed, which would make any two differ.
        fs::read_to_string(folder.path().join("t.jsonl")).unwrap().split_once('\n').unwrap().1.to_owned()
    };
    assert_eq!((0..20).map(|_| entries(7)).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!((0..20).map(entries).collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn the_dump_is_a_list_of_what_is_stored() {
    let folder = folder_with("s.yaml", STARTER);
    assert_eq!(towtank(&folder, &["run", "s.yaml", "--dump", "d.json"]).code, 0);
    let dump: serde_json::Value = serde_json::from_slice(&fs::read(folder.path().join("d.json")).unwrap()).unwrap();
    assert_eq!(dump["kind"], "List");
    assert_eq!(
        dump["items"].as_array().unwrap().iter().filter(|it| it["kind"] == "Pod" && it["apiVersion"] == "v1").count(),
        3
    );
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = folder_with("s.yaml", STARTER);
    assert_eq!(towtank(&folder, &["run", "s.yaml", "--trace", "./s.yaml"]).code, 2);
    assert_eq!(fs::read_to_string(folder.path().join("s.yaml")).unwrap(), STARTER);
}

#[test]
fn users_text_stays_text_in_xml_and_in_the_repeat_command() {
    let folder = folder_with("it's $x.yaml", "name: \"<a> & \\0\"\nsteps: [expect: {kind: Pod}]");
    let output = towtank(&folder, &["run", ".", "--format", "junit"]);
    assert_eq!(output.code, 1);
    assert!(
        output.out.contains(r#"<testcase name="&lt;a&gt; &amp; \u{0}""#) && output.out.contains("<failure"),
        "{}",
        output.out
    );
    assert!(towtank(&folder, &["run", "."]).out.contains(r#"towtank run "./it's "'$x.yaml' --seed 0"#));
}

#[test]
fn bad_input_exits_2_before_anything_runs() {
    let folder = folder_with("a.yaml", STARTER);
    fs::write(folder.path().join("b.yaml"), b"steps:\n  - caf\xe9\n").unwrap();
    for (arguments, words) in [
        (&["run", "."][..], "b.yaml:2:8"),
        (&["run", "a.yml"], "did you mean a.yaml?"),
        (&["run", "a.yaml", "--bug", "replicaset-no-expectation"], "did you mean `replicaset-no-expectations`?"),
        (&["run", "a.yaml", "a.yaml", "--dump", "d.json"], "--dump takes one scenario"),
    ] {
        let output = towtank(&folder, arguments);
        assert!(output.code == 2 && output.out.is_empty() && output.err.contains(words), "{}", output.err);
    }
}

#[test]
fn rust_log_shows_each_reconcile_at_its_virtual_time_and_changes_no_run() {
    // It has no crash, as a reconcile that one cuts short never ends.
    let folder = folder_with("a.yaml", include_str!("../../../../scenarios/workloads/deployment-scale.yaml"));
    let run = |log| output_of(command(&folder).args(["run", "a.yaml", "--format", "json"]).env("RUST_LOG", log));
    let logged = run("towtank=debug");
    let reconciles = logged.err.lines().filter(|line| line.contains("towtank::reconcile: time=2025-01-01T00:0"));
    assert_eq!(logged.json()["scenarios"][0]["stats"]["reconciles"], reconciles.count(), "{}", logged.err);
    assert!(logged.err.contains("controller=deployment key=web outcome=ok"), "{}", logged.err);

    let quiet = run("towtank=info");
    assert_eq!(quiet.err, "");
    assert_eq!(quiet.out, logged.out);
    assert!(run("towtank=loud").err.starts_with("warning: RUST_LOG is ignored"));
}
