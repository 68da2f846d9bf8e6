//! Go programs in lockstep, with whichever Go is on the PATH. `tests/probe` is the program.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::{Output, command, output_of, run_text, towtank};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/probe");

/// There is none without a Go that lockstep supports.
static PROBE: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let version = Command::new("go").args(["env", "GOVERSION"]).output().map(|it| it.stdout).unwrap_or_default();
    if !cfg!(target_os = "linux") || ![b"go1.25", b"go1.26"].iter().any(|release| version.starts_with(*release)) {
        assert!(env::var_os("TOWTANK_NEEDS_GO").is_none(), "there is no Go for lockstep");
        // The harness hides what a passing test prints, but not what it writes to the stream itself.
        _ = writeln!(std::io::stderr(), "NOT CHECKED: the tests in lockstep:: need Linux, and Go 1.25 or 1.26");
        return None;
    }
    Some(built("probe", &[]))
});

fn built(name: &str, flags: &[&str]) -> PathBuf {
    let binary = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut build = command(SOURCE);
    build.args(["go", "build", "-buildvcs=false", "-tags", "own"]).args(flags).arg("-o").arg(&binary);
    let output = output_of(&mut build);
    assert_eq!(output.code, 0, "{}", output.err);
    binary
}

/// Runs the probe with these arguments and further keys, in a scenario with this rest.
fn probe(operator: &str, rest: &str, flags: &[&str]) -> Option<Output> {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(PROBE.as_ref()?, folder.path().join("probe")).unwrap();
    Some(run_text(folder.path(), &format!("operators: [{{name: probe, {operator}}}]\n{rest}"), flags))
}

fn recorded(name: &str, value: &str) -> String {
    format!("  - expect: {{kind: ConfigMap, name: {name}, match: {{data: {{value: '{value}'}}}}}}\n")
}

fn passes(output: &Output) {
    assert_eq!(output.code, 0, "{}{}", output.out, output.err);
}

#[test]
fn all_chance_comes_from_the_seed() {
    let values = |seed: &str| {
        let dump = tempfile::NamedTempFile::new().unwrap();
        let flags = ["--seed", seed, "--dump", dump.path().to_str().unwrap()];
        passes(&probe("command: [./probe, chance]", "steps: [settle]", &flags)?);
        let list: serde_json::Value = serde_json::from_str(&fs::read_to_string(dump).unwrap()).unwrap();
        let values = list["items"].as_array().unwrap().iter().filter_map(|item| item["data"]["value"].as_str());
        Some(BTreeSet::from_iter(values.map(String::from)))
    };
    let Some(first) = values("1") else { return };
    assert_eq!(first.len(), 4);
    assert!((0..5).all(|_| values("1").unwrap() == first));
    assert!(values("2").unwrap().is_disjoint(&first));
}

#[test]
fn without_delve_nobody_is_asked_to_connect() {
    let Some(probe) = PROBE.as_ref() else { return };
    let folder = tempfile::tempdir().unwrap();
    let scenario = format!("operators: [{{name: probe, command: [{probe:?}, chance]}}]\nsteps: [settle]");
    fs::write(folder.path().join("scenario.yaml"), scenario).unwrap();
    let arguments = ["run", "scenario.yaml", "--enable-exec", "--debug", "probe"];
    let Output { code, out, err } = output_of(command(&folder).args(arguments).env("PATH", folder.path()));
    let said = out + &err;
    assert!(code == 2 && said.contains("probe: cannot start dlv") && !said.contains("connect"), "{said}");
}

/// They give a map of pointers its order.
#[test]
fn even_addresses_repeat() {
    let digest = || {
        let output = probe("command: [./probe, address]", "steps: [settle]", &["--format", "json"])?;
        let report: serde_json::Value = serde_json::from_str(&output.out).unwrap();
        Some(report["scenarios"][0]["digest"].as_str().unwrap().to_owned())
    };
    let first = digest();
    assert!((0..40).all(|_| digest() == first));
}

#[test]
fn an_hour_is_an_hour_of_the_clusters_and_a_pause_holds_timers_up() {
    let none = "  - expect: {kind: ConfigMap, name: woke, count: 0}\n";
    let steps = format!("steps:\n  - advance: 59m\n{none}  - advance: 2m\n{}", recorded("woke", "01:00"));
    let Some(output) = probe("command: [./probe, hour]", &steps, &[]) else { return };
    passes(&output);
    assert!(output.out.contains("of virtual time in lockstep"), "{}", output.out);
    let steps = format!(
        "steps:\n  - advance: 1m\n  - pause: {{process: probe, for: 2h}}\n  - advance: 3h\n{}",
        recorded("woke", "02:01")
    );
    passes(&probe("command: [./probe, hour]", &format!("ignore: [same-end-state]\n{steps}"), &[]).unwrap());
}

#[test]
fn the_renewals_of_a_lock_in_a_config_map_keep_no_cluster_from_settling() {
    let steps = "steps: [settle, expect: {kind: ConfigMap, name: lock}]";
    let Some(output) = probe("command: [./probe, elect]", steps, &[]) else { return };
    passes(&output);
    assert!(output.out.contains(" writes, 120."), "{}", output.out);
}

#[test]
fn the_order_of_a_map_is_not_blamed_on_a_fault() {
    for seed in 10..34 {
        let steps = "steps: [settle, restart: probe, settle]";
        probe("command: [./probe, order]", steps, &["--seed", &seed.to_string()]).iter().for_each(passes);
    }
}

#[test]
fn a_hang_is_a_finding_with_its_stack() {
    for mode in ["spin", "block"] {
        let Some(output) = probe(&format!("command: [./probe, {mode}]"), "steps: [settle]", &["--busy-limit", "2s"])
        else {
            return;
        };
        assert_eq!(output.code, 1);
        assert!(output.out.contains("operator-runs: probe has not come to rest in 2s"), "{}", output.out);
        assert!(output.out.contains(&format!("main.{mode}(")), "{}", output.out);
    }
}

#[test]
fn a_panic_is_a_finding_even_after_a_fault() {
    let Some(output) = probe("command: [./probe, panic]", "steps: [restart: probe, settle]", &[]) else { return };
    assert_eq!(output.code, 1, "{}", output.err);
    assert!(output.out.contains("probe has crashed (exit status: 2)\n    | panic: out of cheese"), "{}", output.out);
}

#[test]
fn an_exit_comes_at_the_programs_own_time() {
    let Some(output) = probe("command: [./probe, quit]", "steps: [advance: 1h]", &[]) else { return };
    assert_eq!(output.code, 1, "{}", output.err);
    assert!(output.out.contains(" writes, 100.0"), "{}", output.out);
}

#[test]
fn a_definition_that_is_too_long_for_kubectls_annotation_is_applied_without_it() {
    let schema = format!("{{openAPIV3Schema: {{type: object, description: {}}}}}", "x".repeat(300_000));
    let apply = format!(
        "  - apply: {{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: carts.example.com}},
      spec: {{group: example.com, scope: Namespaced, names: {{kind: Cart, plural: carts}},
        versions: [{{name: v1, served: true, storage: true, schema: {schema}}}]}}}}\n"
    );
    probe("command: [./probe, say, hello]", &format!("steps:\n{apply}{apply}  - settle"), &[]).iter().for_each(passes);
}

#[test]
fn garbage_is_collected_by_turns() {
    let steps = format!("steps:\n  - settle\n{}", recorded("collections", "3"));
    probe("command: [./probe, garbage]", &steps, &[]).iter().for_each(passes);
}

#[test]
fn nothing_is_reached_but_the_cluster_and_the_canned_answers() {
    let expected =
        [("canned", r#"202 {"role":"primary"}"#), ("other", "refused"), ("socket", "true"), ("child", "true")];
    let rest = format!(
        "http: [{{url: 'http://*.svc:8080/role', status: 202, body: {{role: primary}}}}]\nsteps:\n  - settle\n{}",
        expected.map(|(name, value)| recorded(name, value)).concat()
    );
    let Some(output) = probe("command: [./probe, outside]", &rest, &[]) else { return };
    passes(&output);
    for note in ["asked for GET http://db.default.svc:8080/other", "connect to tcp db.default.svc:5432", "/bin/true"] {
        assert!(output.out.contains(note), "{}", output.out);
    }
}

#[test]
fn a_webhook_is_served_by_any_replica_that_is_up() {
    let steps = "
ignore: [same-end-state, same-creates-and-deletes]
steps:
  - apply:
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata: {name: probe}
      webhooks:
        - name: probe.example.com
          admissionReviewVersions: [v1]
          sideEffects: None
          clientConfig: {service: {namespace: default, name: hooks}}
          rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [secrets]}]
  - settle
  - {apply: &secret {apiVersion: v1, kind: Secret, metadata: {name: a}}, refused: 418}
  - crash: probe
  - {apply: *secret, refused: 418}
  - crash: probe-1
  - {apply: *secret, refused: 500}
";
    probe("command: [./probe, webhook], replicas: 2, webhooks: {default/hooks: 9443}", steps, &[])
        .iter()
        .for_each(passes);
}

#[test]
fn an_upgrade_outlasts_a_restart() {
    let steps = "
steps:
  - settle
  - upgrade: {operator: probe, command: [./probe, say, new]}
  - settle
  - delete: {kind: ConfigMap, name: old}
  - delete: {kind: ConfigMap, name: new}
  - restart: probe
  - settle
  - expect: {kind: ConfigMap, name: new}
  - expect: {kind: ConfigMap, name: old, count: 0}
ignore: [same-end-state, same-creates-and-deletes]
";
    probe("command: [./probe, say, old]", steps, &[]).iter().for_each(passes);
}

#[test]
fn the_role_that_is_written_is_what_its_account_lacked() {
    let account = "steps:\n  - apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: probe}}\n";
    let operator = "command: [./probe, say, a], serviceAccount: default/probe";
    let Some(denied) = probe(operator, account, &[]) else { return };
    assert!(denied.code == 1 && denied.out.contains("no-denied-request"), "{}", denied.out);
    let roles = tempfile::NamedTempFile::new().unwrap();
    let roles = roles.path().to_str().unwrap();
    passes(&probe("command: [./probe, say, a]", "steps: [settle]", &["--rbac", roles]).unwrap());
    passes(&probe(operator, &format!("steps:\n  - apply: {roles}\n  - settle\n{}", recorded("a", "")), &[]).unwrap());
}

#[test]
fn a_search_finds_lost_work_and_its_file_replays_from_another_folder() {
    let Some(probe) = PROBE.as_ref() else { return };
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("found")).unwrap();
    std::os::unix::fs::symlink(probe, folder.path().join("probe")).unwrap();
    fs::write(folder.path().join("a.yaml"), "steps: [settle]").unwrap();
    let flags = ["explore", "a.yaml", "--operator", "probe=./probe say a", "--out", "found/a.yaml", "--format", "json"];
    let report = towtank(&folder, &flags).json();
    assert_eq!(report["operators"], "lockstep");
    assert_eq!(report["counterexample"]["invariant"], "same-end-state");
    assert_eq!(report["counterexample"]["faults"], 1);
    let replayed = towtank(folder.path().join("found"), &["run", "a.yaml", "--enable-exec"]);
    assert!(replayed.code == 1 && replayed.out.contains("ConfigMap a is missing"), "{}", replayed.out);
}

#[test]
fn the_lines_that_a_killed_program_has_reached_are_counted() {
    if PROBE.is_none() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let binary = built("covered", &["-cover"]);
    let scenario = format!("operators: [{{name: probe, command: [{binary:?}, chance]}}]\nsteps: [settle]");
    let output = run_text(folder.path(), &scenario, &["--cover", "profile"]);
    passes(&output);
    assert!(output.err.contains("probe coverage: "), "{}", output.err);
    let profile = fs::read_to_string(folder.path().join("profile")).unwrap();
    assert!([" 0", " 1"].iter().all(|count| profile.lines().any(|line| line.ends_with(count))), "{profile}");
}

#[test]
fn another_go_and_flags_that_cannot_work_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let go = folder.path().join("go");
    let refusal = |version: &str, flag: &str| {
        fs::write(&go, format!("#!/bin/sh\necho '{{\"GOVERSION\": \"{version}\", \"GOOS\": \"linux\"}}'")).unwrap();
        fs::set_permissions(&go, fs::Permissions::from_mode(0o755)).unwrap();
        let output = output_of(command(&folder).env("PATH", folder.path()).args(["go", "build", flag]));
        assert_eq!(output.code, 2);
        output.err
    };
    assert!(refusal("go1.24.3", ".").contains("needs go1.25 or go1.26, and this is go1.24.3"));
    assert!(refusal("go1.250", ".").contains("this is go1.250"));
    assert!(refusal("go1.26.1", "-race").contains("does not work with -race"));
}
