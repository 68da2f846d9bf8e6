//! Random workloads under random faults, with every guard on.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::Value;
use towtank::{Options, Report};

use super::faults::{any_fault, lag_or_crash};
use crate::support::{file, run_with, stored};

const WORKLOADS: &[(&str, &str, &str)] = &[
    ("ReplicaSet", "a", ""),
    ("ReplicaSet", "b", ""),
    ("StatefulSet", "c", ""),
    ("StatefulSet", "d", "podManagementPolicy: Parallel,"),
    ("Deployment", "e", ""),
    ("Deployment", "f", "strategy: {type: Recreate}, revisionHistoryLimit: 0,"),
    ("ReplicationController", "g", ""),
    ("DaemonSet", "h", ""),
    ("DaemonSet", "i", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},"),
    ("Job", "j", "completions: 4,"),
    ("Job", "k", "completions: 3, completionMode: Indexed, backoffLimitPerIndex: 1,"),
    ("CronJob", "l", "concurrencyPolicy: Replace,"),
];

/// Every workload with a selector has the same one.
fn manifest((kind, name, extra): (&str, &str, &str), size: i32, tag: i32) -> String {
    let template = |tag: i32, restart: &str| {
        format!(
            "template: {{metadata: {{labels: {{app: x, of: {name}}}, annotations: {{towtank/exit-after: 3s}}}}, \
             spec: {{restartPolicy: {restart}, containers: [{{name: c, image: 'i:{tag}'}}]}}}}"
        )
    };
    let selector = "selector: {matchLabels: {app: x}}";
    let lasting = template(tag, "Always");
    let (group, spec) = match kind {
        "ReplicationController" => ("v1", format!("replicas: {size}, selector: {{app: x}}, {lasting}")),
        "DaemonSet" => ("apps/v1", format!("{selector}, {lasting}")),
        "Job" => {
            let knobs = format!("parallelism: {size}, suspend: {}", tag == 3);
            ("batch/v1", format!("{knobs}, manualSelector: true, {selector}, {}", template(1, "Never")))
        }
        "CronJob" => {
            ("batch/v1", format!("schedule: '@every 1m', jobTemplate: {{spec: {{{}}}}}", template(tag, "Never")))
        }
        _ => ("apps/v1", format!("replicas: {size}, {selector}, {lasting}")),
    };
    format!(
        "{{apiVersion: {group}, kind: {kind}, metadata: {{name: {name}, labels: {{id: {name}}}}}, spec: {{{extra} {spec}}}}}"
    )
}

/// A few of the workloads, so that the steps of one scenario meet.
fn edit(cast: Vec<(&'static str, &'static str, &'static str)>) -> impl Strategy<Value = String> {
    let workload = || select(cast.clone());
    prop_oneof![
        4 => (workload(), 0..5, 1..4).prop_map(|(it, size, tag)| format!("apply: {}", manifest(it, size, tag))),
        1 => (workload(), select(&["background", "foreground", "orphan"][..])).prop_map(|((kind, name, _), cascade)| {
            format!("delete: {{kind: {kind}, selector: id={name}, cascade: {cascade}}}")
        }),
        1 => (workload(), 0..2)
            .prop_map(|((_, name, _), grace)| format!("delete: {{kind: Pod, selector: of={name}, gracePeriod: {grace}}}")),
        4 => select(&["advance: 2ms", "advance: 10ms", "advance: 2s", "advance: 59s", "settle"][..]).prop_map(String::from),
    ]
}

fn scenario(head: &'static str, fault: impl Strategy<Value = String> + 'static) -> impl Strategy<Value = String> {
    let fault = fault.boxed();
    let steps = subsequence(WORKLOADS, 1..5)
        .prop_flat_map(move |cast| prop::collection::vec(prop_oneof![3 => edit(cast), 1 => fault.clone()], 1..25));
    steps.prop_map(move |steps| file(head, &steps.iter().map(String::as_str).collect::<Vec<_>>()))
}

fn owners(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}

/// The first law: a pod that some workload would have has one. The third: no pod has two.
fn lawless_pod(report: &Report) -> Option<Value> {
    let takers = ["ReplicaSet", "ReplicationController", "DaemonSet"].map(|kind| stored(report, kind)).concat();
    let is_wanted = takers.iter().any(|it| it["metadata"]["labels"]["id"].is_string());
    stored(report, "Pod").into_iter().find(|pod| match owners(pod) {
        [] => is_wanted && pod["status"]["phase"] == "Running",
        [_] => false,
        _ => true,
    })
}

proptest! {
    #![proptest_config(super::config())]

    /// The second law, not to interfere, is the invariant `ownership`. A lag does break `orphans-survive`, as it does
    /// in Kubernetes.
    #[test]
    fn workloads_keep_the_three_laws_and_converge_despite_lags_and_crashes(
        text in scenario("ignore: [orphans-survive]", lag_or_crash()),
        seed in 0..100_u64,
    ) {
        let report = run_with(&text, &Options::default().seed(seed));
        prop_assert!(report.passed(), "{text}\n{report}");
        prop_assert_eq!(lawless_pod(&report), None, "{}", text);
    }

    /// What is left to check is `fresh-caches`.
    #[test]
    fn informers_converge_under_any_faults(
        text in scenario("ignore: [ownership, no-surplus-pods, unique-revisions, converged, orphans-survive]", any_fault()),
        seed in 0..100_u64,
    ) {
        let report = run_with(&text, &Options::default().seed(seed));
        prop_assert!(report.passed(), "{text}\n{report}");
    }

    #[test]
    fn a_seed_repeats(text in scenario("", any_fault()), seed: u64) {
        let [first, second] = [(); 2].map(|()| run_with(&text, &Options::default().seed(seed)));
        prop_assert_eq!((first.digest(), first.to_string()), (second.digest(), second.to_string()));
    }
}
