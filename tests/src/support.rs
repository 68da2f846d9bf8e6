use serde_json::Value;
use towtank::{Options, Report, Scenario};

/// A step that applies the ReplicaSet `web`, of 3 pods.
pub(crate) const WEB: &str = "apply: {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 3, \
    selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, \
    image: 'web:1'}]}}}}";

/// A step that applies the StatefulSet `db`, with these fields added to its spec.
pub(crate) fn db(spec: &str) -> String {
    format!(
        "apply: {{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{{spec}, serviceName: db, \
         selector: {{matchLabels: {{app: db}}}}, template: {{metadata: {{labels: {{app: db}}}}, spec: {{containers: \
         [{{name: db, image: 'db:1'}}]}}}}}}}}"
    )
}

/// A step that applies a pod, with these fields added to its metadata and its spec.
pub(crate) fn pod(metadata: &str, spec: &str) -> String {
    format!(
        "apply: {{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, spec: {{containers: [{{name: c, image: i}}], {spec}}}}}"
    )
}

/// A scenario file with these top-level keys and steps, a line each.
pub(crate) fn file(head: &str, steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    format!("{head}\nsteps:\n{steps}")
}

pub(crate) fn run_with(text: &str, options: &Options) -> Report {
    Scenario::parse("test.yaml", text).and_then(|it| it.run(options)).unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn run(steps: &[&str]) -> Report {
    run_with(&file("", steps), &Options::default())
}

/// Asserts that the steps pass on several seeds.
#[track_caller]
pub(crate) fn passes(steps: &[&str]) {
    passes_with("", steps);
}

#[track_caller]
pub(crate) fn passes_with(head: &str, steps: &[&str]) {
    for seed in 0..5 {
        let report = run_with(&file(head, steps), &Options::default().seed(seed));
        assert!(report.passed(), "{report}");
    }
}

/// [`WEB`] as a Deployment, with more fields in its container.
pub(crate) fn deployment(container: &str) -> String {
    WEB.replace("ReplicaSet", "Deployment").replace("image: 'web:1'", &format!("image: 'web:1', {container}"))
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

pub(crate) fn stored(report: &Report, kind: &str) -> Vec<Value> {
    let mut bytes = Vec::new();
    report.write_objects(&mut bytes).unwrap();
    let list: Value = serde_json::from_slice(&bytes).unwrap();
    list["items"].as_array().unwrap().iter().filter(|object| object["kind"] == kind).cloned().collect()
}

/// The entries of a run that kept its trace.
pub(crate) fn trace(report: &Report) -> Vec<Value> {
    let mut bytes = Vec::new();
    report.write_trace(&mut bytes).unwrap();
    serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
}
