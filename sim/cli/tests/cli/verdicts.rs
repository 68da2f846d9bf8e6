//! What a search passes, what it sets aside, and what it goes on past.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::towtank;

const WEB: &str = "
- apply: {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 3, selector: {matchLabels: {app: web}},
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}";
const TWO_CHARGES: &str = "
- apply: {apiVersion: batch/v1, kind: Job, metadata: {name: charge}, spec: {completions: 2, template: {
    metadata: {annotations: {towtank/exit-after: 2s}}, spec: {restartPolicy: Never, containers: [{name: main, image: job}]}}}}
- settle";
const OVERSHOOTS: &str = "job-overshoots-on-stale-status";

struct Search {
    folder: TempDir,
    code: i32,
    report: Value,
}

fn explore(file: &str, flags: &[&str]) -> Search {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s.yaml"), file).unwrap();
    let output = towtank(&folder, &[&["explore", "s.yaml", "--format", "json", "--out", "c.yaml"], flags].concat());
    Search { code: output.code, report: output.json(), folder }
}

impl Search {
    fn violated(&self) -> Vec<&str> {
        self.report["counterexamples"].as_array().unwrap().iter().map(|it| it["invariant"].as_str().unwrap()).collect()
    }

    fn saved(&self) -> String {
        fs::read_to_string(self.folder.path().join("c.yaml")).unwrap()
    }

    fn run(&self, file: &str, flags: &[&str]) -> (i32, String) {
        fs::write(self.folder.path().join("run.yaml"), file).unwrap();
        let output = towtank(&self.folder, &[&["run", "run.yaml"], flags].concat());
        (output.code, output.out)
    }
}

#[test]
fn a_lost_reply_about_another_pod_excuses_no_surplus() {
    let bystander = "
- fail: {verb: patch, kind: Pod, name: bystander, committed: true}
- apply: {apiVersion: v1, kind: Pod, metadata: {name: bystander}, spec: {containers: [{name: main, image: idle}]}}";
    let file = format!("steps:{bystander}\n- settle{WEB}\n- settle\n- scale: {{kind: rs, name: web, replicas: 5}}");
    let search = explore(&file, &["--bug", "replicaset-skip-pod-cache-sync"]);
    assert_eq!((search.violated(), &search.report["counterexample"]["race"]), (vec!["no-surplus-pods"], &Value::Null));
    assert!(!search.report["counterexample"]["story"].to_string().contains("bystander"), "{}", search.report);
}

#[test]
fn an_own_check_that_meets_a_race_fails_and_names_it_unless_the_file_accepts_the_race() {
    let file = format!("steps:{TWO_CHARGES}\n- expect: {{kind: Job, match: {{status: {{succeeded: 2}}}}}}");
    let search = explore(&file, &[]);
    assert_eq!((search.violated(), &search.report["counterexample"]["race"]), (vec!["expect"], &OVERSHOOTS.into()));
    let accepted = explore(&format!("ignore: [{OVERSHOOTS}]\n{file}"), &["--runs", "1500"]);
    assert!(accepted.code == 0 && accepted.report["accepted"][OVERSHOOTS].as_u64() > Some(0), "{}", accepted.report);
}

#[test]
fn a_deadline_that_never_comes_or_is_another_object_s_sets_no_failure_aside() {
    let expect = "- expect: {kind: Job, match: {status: {succeeded: 2}}}";
    let with_ttl = TWO_CHARGES.replace("completions: 2", "completions: 2, ttlSecondsAfterFinished: 86400");
    let other = WEB.replace("ReplicaSet", "Deployment").replace("replicas: 3", "progressDeadlineSeconds: 1");
    for steps in [with_ttl, other + TWO_CHARGES] {
        assert_eq!(explore(&format!("steps:{steps}\n{expect}"), &["--no-shrink"]).violated(), ["expect"]);
    }
}

#[test]
fn an_accepted_race_excuses_no_check_of_something_else() {
    let search =
        explore(&format!("steps:{TWO_CHARGES}\n- expect: {{kind: Job, match: {{status: {{succeeded: 2}}}}}}"), &[]);
    let overshooting = format!("ignore: [{OVERSHOOTS}]\n{}", search.saved());
    assert_eq!(search.run(&overshooting, &[]).0, 0);
    for other in [
        "{kind: Secret, count: 1}",
        "{kind: Job, match: {spec: {backoffLimit: 1}}}",
        "{kind: Pod, match: {spec: {hostname: x}}}",
        "{kind: Pod, count: 7}",
    ] {
        assert_eq!(search.run(&format!("{overshooting}  - expect: {other}\n"), &[]).0, 1, "{other}");
    }
}

#[test]
fn what_fails_on_some_seeds_with_no_fault_is_a_failure() {
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, \
        spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}";
    let one = WEB.replace("replicas: 3", "replicas: 1");
    for node in ["node-0", "node-1", "node-2"] {
        let search = explore(&format!("steps:{one}\n- apply: {budget}\n- settle\n- drain: {node}"), &["--runs", "300"]);
        let found = &search.report["counterexample"];
        assert!(search.code == 1 && found["story"].to_string().contains("PodDisruptionBudget web"), "{found}");
    }
}

#[test]
fn a_search_fails_if_most_of_its_whole_runs_prove_nothing() {
    let running = "- expect: {kind: Pod, count: 3, match: {status: {phase: Running}}}";
    let few = explore(&format!("steps:{WEB}\n- advance: 15s\n{running}"), &["--runs", "300"]);
    assert!(few.code == 0 && few.report["inconclusive"].as_u64() > Some(0), "{}", few.report);
    let rollout = WEB.replace("ReplicaSet", "Deployment");
    let ready = "- expect: {kind: Deployment, match: {status: {readyReplicas: 3}}}";
    let most =
        explore(&format!("steps:{rollout}\n- advance: 60ms\n{ready}"), &["--runs", "600", "--faults", "disconnect"]);
    assert_eq!((most.code, most.violated()), (1, vec![]), "{}", most.report);
    assert!(most.report["inconclusiveReasons"].to_string().contains("expect at s.yaml:5"), "{}", most.report);
}

#[test]
fn only_the_faults_that_struck_are_counted() {
    let struck = |controllers| {
        let file = format!("cluster: {{controllers: [{controllers}]}}\nsteps:{WEB}");
        explore(&file, &["--runs", "100", "--faults", "fail", "--unaimed"]).report["faults"]["fail"].as_u64()
    };
    // With no controller, nobody makes a request that could fail.
    assert_eq!((struck("none"), struck("all").is_some()), (None, true));
}

#[test]
fn each_excused_run_can_be_made_again_and_ends_at_the_entries_of_its_race() {
    let file = format!("steps:{WEB}\n- settle\n- delete: {{kind: Pod, selector: app=web, gracePeriod: 0}}");
    let search = explore(&file, &["--runs", "500", "--excused", "excused"]);
    let excused = search.report["excused"].as_array().unwrap();
    assert!(search.code == 0 && !excused.is_empty(), "{}", search.report);
    for run in excused {
        towtank(&search.folder, &["run", &format!("excused/run-{}.yaml", run["run"]), "--trace", "t.jsonl"]);
        let trace = fs::read_to_string(search.folder.path().join("t.jsonl")).unwrap();
        let last: Value = serde_json::from_str(trace.lines().last().unwrap()).unwrap();
        let entries: Value = run["entries"].as_array().unwrap().iter().map(|it| it["entry"].clone()).collect();
        assert_eq!((&last["race"], &last["raceEntries"]), (&run["race"], &entries));
    }
}

#[test]
fn a_search_keeps_going_to_one_counterexample_of_each_failure_that_is_not_accepted() {
    let file = format!("steps:{WEB}{}\n- settle\n- expect: {{kind: Secret, count: 1}}", WEB.replace("web", "api"));
    let flags = ["--bug", "replicaset-no-expectations", "--runs", "200", "--keep-going"];
    let search = explore(&file, &flags);
    let mut violated = search.violated();
    violated.sort_unstable();
    assert_eq!(violated, ["expect", "no-surplus-pods", "no-surplus-pods"]);
    let accepting =
        explore(&format!("ignore: [expect, {{check: no-surplus-pods, kind: rs, name: api}}]\n{file}"), &flags);
    assert_eq!(accepting.violated(), ["no-surplus-pods"]);
    assert!(accepting.report["counterexample"]["message"].as_str().unwrap().contains("for ReplicaSet web"));
}

#[test]
fn a_counterexample_fails_on_seeds_that_the_search_never_tried() {
    let file = format!("steps:{WEB}\n- settle\n- scale: {{kind: rs, name: web, replicas: 5}}");
    let search = explore(&file, &["--bug", "replicaset-skip-pod-cache-sync"]);
    let saved = search.saved();
    assert!(saved.contains("counterexample:\n  violates: no-surplus-pods"), "{saved}");
    for seed in 1000..1020 {
        assert_eq!(search.run(&saved, &["--seed", &seed.to_string()]).0, 1, "on {seed}:\n{saved}");
    }
}

#[test]
fn a_search_ends_on_time_in_the_middle_of_a_run() {
    let search = explore("cluster: {controllerManagers: 9}\nsteps: [advance: 80000h]", &["--time", "100ms"]);
    assert_eq!((search.code, &search.report["runs"], &search.report["passed"]), (1, &0.into(), &false.into()));
}
