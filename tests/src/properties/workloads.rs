//! Random workloads under random faults, with every guard on.

use proptest::prelude::*;
use proptest::sample::select;
use towtank::Options;

use super::faults::{any_fault, lag_or_crash};
use crate::support::{file, run_with};

/// All the workloads share one selector.
fn apply() -> impl Strategy<Value = String> {
    let variants = [
        ("ReplicaSet", "a", ""),
        ("ReplicaSet", "b", ""),
        ("StatefulSet", "c", ""),
        ("StatefulSet", "d", "podManagementPolicy: Parallel,"),
    ];
    (select(variants.to_vec()), 0..5, 1..3).prop_map(|((kind, name, extra), replicas, tag)| {
        format!(
            "apply: {{apiVersion: apps/v1, kind: {kind}, metadata: {{name: {name}, labels: {{id: {name}}}}}, spec: {{{extra} \
             replicas: {replicas}, selector: {{matchLabels: {{app: x}}}}, template: {{metadata: {{labels: {{app: x, of: {name}}}}}, \
             spec: {{containers: [{{name: c, image: 'i:{tag}'}}]}}}}}}}}"
        )
    })
}

fn edit() -> impl Strategy<Value = String> {
    let workload = || select(&[("rs", "a"), ("rs", "b"), ("sts", "c"), ("sts", "d")][..]);
    prop_oneof![
        4 => apply(),
        1 => (workload(), select(&["background", "foreground", "orphan"][..]))
            .prop_map(|((kind, name), cascade)| format!("delete: {{kind: {kind}, selector: id={name}, cascade: {cascade}}}")),
        1 => (workload(), 0..2).prop_map(|((_, name), grace)| format!("delete: {{kind: Pod, selector: of={name}, gracePeriod: {grace}}}")),
        4 => select(&["advance: 2ms", "advance: 10ms", "advance: 2s", "settle"][..]).prop_map(String::from),
    ]
}

fn scenario(head: &'static str, fault: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let steps = prop::collection::vec(prop_oneof![3 => edit(), 1 => fault], 1..25);
    steps.prop_map(move |steps| file(head, &steps.iter().map(String::as_str).collect::<Vec<_>>()))
}

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn workloads_converge_despite_lags_and_crashes(text in scenario("", lag_or_crash()), seed in 0..100_u64) {
        let report = run_with(&text, &Options::default().seed(seed));
        prop_assert!(report.passed(), "{text}\n{report}");
    }

    /// What is left to check is `fresh-caches`.
    #[test]
    fn informers_converge_under_any_faults(
        text in scenario("ignore: [ownership, no-surplus-pods, unique-revisions, converged]", any_fault()),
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
