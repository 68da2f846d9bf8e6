//! Random faults, as the steps of a scenario.

use proptest::prelude::*;
use proptest::sample::select;

fn process() -> impl Strategy<Value = &'static str> {
    select(&["controller-manager", "controller-manager", "scheduler", "node-0"][..])
}

fn kind() -> impl Strategy<Value = &'static str> {
    select(
        &[
            "Pod",
            "Pod",
            "Pod",
            "ReplicaSet",
            "StatefulSet",
            "ControllerRevision",
            "Node",
            "Deployment",
            "DaemonSet",
            "Job",
            "CronJob",
        ][..],
    )
}

/// Adds how long a fault lasts, and sometimes the write after which it strikes.
fn timed(fault: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (fault, select(&["0s", "3ms", "20ms", "1s", "20s"][..]), prop::option::of(1..12)).prop_map(
        |(fault, lasting, nth)| {
            let after = nth.map(|nth| format!(", after: {{nth: {nth}}}")).unwrap_or_default();
            format!("{{{fault}, for: {lasting}{after}}}")
        },
    )
}

/// What every controller must survive.
pub(super) fn lag_or_crash() -> impl Strategy<Value = String> {
    timed(prop_oneof![
        (process(), kind()).prop_map(|(process, kind)| format!("hold: {{process: {process}, kind: {kind}}}")),
        process().prop_map(|process| format!("crash: {process}")),
        process().prop_map(|process| format!("pause: {process}")),
    ])
}

/// Also those under which Kubernetes' controllers are known to go wrong.
pub(super) fn any_fault() -> impl Strategy<Value = String> {
    let harsh = prop_oneof![
        (process(), kind()).prop_map(|(process, kind)| format!("disconnect: {{process: {process}, kind: {kind}}}")),
        process().prop_map(|process| format!("partition: {process}")),
        (select(&["list", "watch", "create", "patch"][..]), select(&[410, 429, 500, 504][..]), any::<bool>()).prop_map(
            |(verb, code, committed)| format!("fail: {{verb: {verb}, code: {code}, times: 3, committed: {committed}}}")
        ),
    ];
    prop_oneof![lag_or_crash(), timed(harsh)]
}
