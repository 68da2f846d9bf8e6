//! Bad input is refused with its file, line and cause.

use towtank::{Options, Scenario};

use crate::support::{WEB, assert_says, file, pod};

fn error(text: &str) -> String {
    let outcome = Scenario::parse("bad.yaml", text).and_then(|scenario| scenario.run(&Options::default()));
    outcome.map(|report| panic!("{text} was accepted:\n{report}")).unwrap_or_else(|error| error.to_string())
}

#[test]
fn a_bad_step_is_placed_and_explained() {
    for (step, words) in [
        ("setle", "did you mean `settle`?"),
        ("expect: {kind: Pod, cuont: 1}", "did you mean `count`?"),
        ("expect: {kind: Pdo}", "did you mean `Pod`?"),
        ("expect: {count: 1}", "the key `kind` is missing"),
        ("expect: {kind: Pod, count: -1}", "not negative"),
        ("expect: {kind: Pod, name: 7}", "put it in quotes"),
        ("expect: {kind: Pod, count: }", "would check nothing"),
        ("expect: [Pod]", "expected a map"),
        ("expect: {kind: Pod, selector: 'a in b'}", "not a label selector"),
        ("expect: {kind: Pod, that: 'size(items'}", "not valid CEL"),
        ("expect: {kind: rs, match: {status: {redyReplicas: 0}}}", "did you mean `readyReplicas`?"),
        ("expect: {kind: rs, match: {spec: {replicas: three}}}", "integer"),
        ("crash: controler-manager", "did you mean `controller-manager`?"),
        ("crash: node-3", "unknown process `node-3`"),
        ("crash: replicaset", "is a controller, not a process"),
        ("crash: {process: scheduler, after: {verb: crate}}", "did you mean `create`?"),
        ("crash: {process: scheduler, after: {nth: 0}}", "1 or more"),
        ("{crash: scheduler, fro: 1s}", "did you mean `for`?"),
        ("{crash: scheduler, settle: }", "a step does one thing"),
        ("start: {process: scheduler, for: 1s}", "`start` takes no `for`"),
        ("fail: {code: 200}", "from 400 to 599"),
        ("advance: 10", "expected a duration"),
        ("advance: -1s", "expected a duration"),
        ("delete: {kind: Pod}", "either `name` or `selector`"),
        ("patch: {kind: Pod, name: p}", "exactly one of"),
        ("patch: {kind: Pod, name: p, merge: {spce: {}}}", "did you mean `spec`?"),
        ("apply: missing.yaml", "cannot read missing.yaml"),
        ("apply: []", "no object"),
        ("apply: {kind: Pod}", "no `apiVersion`"),
        (&WEB.replace("apps/v1", "v1"), "use `apps/v1`"),
        (&WEB.replace("ReplicaSet", "ReplicaSte"), "did you mean `ReplicaSet`?"),
        (&WEB.replace("replicas", "replica"), "did you mean `replicas`?"),
        (&WEB.replace("{name: web},", "{},"), "no `metadata.name`"),
        ("evict: {name: a, selector: app=web}", "either `name` or `selector`"),
        ("load: {metric: cpu, total: 1}", "needs a `selector`"),
        ("load: {metric: cpu, selector: app=web, total: lots}", "not an amount"),
        ("load: {metric: cpu, selector: app=web, total: 1, each: 1}", "either `each` or `total`"),
        ("load: {metric: hits, kind: Ingress, total: 1}", "both `kind` and `name`"),
        ("{a: b", "not valid YAML"),
    ] {
        assert_says(error(&file("", &["settle", step])), &["bad.yaml:4:", words]);
    }
}

#[test]
fn a_bad_head_is_placed_and_explained() {
    for (head, words) in [
        ("sede: 1", "did you mean `seed`?"),
        ("version: 2", "reads version 1"),
        ("bugs: [replicaset-no-expectation]", "did you mean `replicaset-no-expectations`?"),
        ("reproduces: {violates: ownrship}", "did you mean `ownership`?"),
        ("ignore: [converge]", "did you mean `converged`?"),
        ("cluster: {controllers: [all, -replicasets]}", "did you mean `replicaset`?"),
        ("cluster: {nodes: 10001}", "at most 10000"),
        ("invariants: [{name: mine, kind: Pod}]", "`always` or `atRest`"),
        ("invariants: [{name: expect, kind: Pod, always: 'true'}]", "is taken"),
        ("name: again", "duplicate"),
    ] {
        assert_says(error(&file(&format!("name: bad\n{head}"), &["settle"])), &["bad.yaml:2:", words]);
    }
}

#[test]
fn a_file_must_hold_one_scenario() {
    assert_says(error("# nothing\n"), &["bad.yaml is empty"]);
    assert_says(error("name: no-steps\n"), &["bad.yaml:1:", "`steps` is missing"]);
    assert_says(error("steps: []\n---\nsteps: []\n"), &["bad.yaml:3:", "only document"]);
    assert_says(error("just words\n"), &["bad.yaml:1:", "expected a Kubernetes object"]);
}

#[test]
fn input_past_the_limits_is_refused() {
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    assert_says(error(&format!("a0: &a0 [x]\n{}", levels.collect::<String>())), &["bad.yaml:", "expands to too much"]);
    let long_aliases = format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), "*a,".repeat(100_000));
    assert_says(error(&long_aliases), &["bad.yaml:", "expands to too much"]);
    assert_says(error(&format!("steps: {}", "[".repeat(100_000))), &["bad.yaml:1:", "nested too deeply"]);
    assert_says(error(&"#".repeat(9 << 20)), &["bad.yaml is too large", "8 MiB"]);
    assert_says(
        error(&file("", &[&format!("expect: {{kind: Pod, that: '{}'}}", "(".repeat(4_000))])),
        &["bad.yaml:3:", "CEL"],
    );
}

#[test]
fn what_cannot_be_simulated_is_an_error() {
    let misspelt = pod("name: p, annotations: {towtank/redy-after: 1s}", "");
    assert_says(error(&file("", &[&misspelt, "settle"])), &["bad.yaml:", "Pod p", "towtank/ready-after"]);
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    assert!(!error("steps: [\"\\e[2J\"]\n\u{7}").contains(['\u{1b}', '\u{7}']));
    assert!(!error("steps: [\"\\e[2J\"]\n").contains('\u{1b}'));
    let report = crate::support::run_with("name: \"\\e[2J\"\nsteps: []", &Options::default());
    assert_says(report, &["PASS \\u{1b}[2J"]);
}
