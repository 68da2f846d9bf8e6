//! The life of a provisioned volume. The parity cases cover volumes that exist beforehand.

use towtank::Options;

use crate::support::{file, passes, pod, run_with, stored};

const CLAIM: &str = "apply: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: \
    {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
const BOUND: &str = "expect: {kind: pvc, match: {status: {phase: Bound, capacity: {storage: 1Gi}}}}";
const DELETE: &str = "delete: {kind: pvc, name: data}";
const USES_IT: &str = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]";

/// A step that applies a default class with this field.
fn class(field: &str) -> String {
    format!(
        "apply: {{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: towtank/volumes, {field}, \
         metadata: {{name: own, annotations: {{storageclass.kubernetes.io/is-default-class: 'true'}}}}}}"
    )
}

#[test]
fn a_volume_comes_grows_and_goes_with_its_claim() {
    let grow = "patch: {kind: pvc, name: data, merge: {spec: {resources: {requests: {storage: 5Gi}}}}}";
    let grown = "expect: {kind: pvc, match: {status: {capacity: {storage: 5Gi}}}}";
    passes(&[CLAIM, "settle", BOUND, grow, "settle", grown, DELETE, "settle", "expect: {kind: pv, count: 0}"]);
}

#[test]
fn a_retained_volume_outlives_its_claim() {
    let released = "expect: {kind: pv, count: 1, match: {status: {phase: Released}}}";
    passes(&[&class("reclaimPolicy: Retain"), CLAIM, "settle", DELETE, "settle", released]);
}

#[test]
fn a_claim_gets_one_volume_whenever_the_controllers_restart() {
    for nth in 1..=5 {
        let restart =
            format!("restart: {{process: controller-manager, after: {{process: controller-manager, nth: {nth}}}}}");
        passes(&["settle", &restart, CLAIM, "settle", BOUND, "expect: {kind: pv, count: 1}"]);
    }
}

#[test]
fn a_volume_is_not_wiped_because_the_cache_lacks_its_claim() {
    let hold = "hold: {process: controller-manager, kind: pvc}";
    let kept = "expect: {kind: pv, count: 1, match: {status: {phase: Bound}}}";
    passes(&[CLAIM, "settle", hold, "restart: controller-manager", "settle", kept]);
}

#[test]
fn without_storage_a_pod_waits_until_there_is_a_default_class() {
    let steps = [CLAIM, &pod("name: p", USES_IT), "settle", "expect: {kind: Pod, match: {status: {phase: Pending}}}"];
    let text = file("cluster: {storage: false}", &[&steps[..], &[&class("reclaimPolicy: Delete")]].concat());
    let report = run_with(&text, &Options::default());
    assert!(report.passed() && stored(&report, "Pod")[0]["status"]["phase"] == "Running", "{report}");
}

#[test]
fn a_volume_is_made_where_its_first_pod_goes_and_draws_the_next_there() {
    let first = pod("name: first", &format!("{USES_IT}, nodeSelector: {{kubernetes.io/hostname: node-2}}"));
    passes(&[
        &class("volumeBindingMode: WaitForFirstConsumer"),
        CLAIM,
        "settle",
        "expect: {kind: pv, count: 0}",
        &first,
        "settle",
        &pod("name: next", USES_IT),
        "settle",
        "expect: {kind: Pod, count: 2, match: {spec: {nodeName: node-2}, status: {phase: Running}}}",
    ]);
}

#[test]
fn an_ephemeral_claim_is_made_once_a_stranger_of_its_name_has_gone() {
    let spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    passes(&[
        &format!("apply: {{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: p-v}}, {spec}}}"),
        &pod("name: p", &format!("volumes: [{{name: v, ephemeral: {{volumeClaimTemplate: {{{spec}}}}}}}]")),
        "settle",
        "delete: {kind: pvc, name: p-v}",
        "settle",
        "expect: {kind: Pod, match: {status: {phase: Running}}}",
    ]);
}

/// A step that applies a volume of the class `local`, with these further fields.
fn volume(name: &str, size: &str, fields: &str) -> String {
    format!(
        "apply: {{apiVersion: v1, kind: PersistentVolume, metadata: {{name: {name}, labels: {{name: {name}}}}}, spec: \
         {{storageClassName: local, capacity: {{storage: {size}}}, hostPath: {{path: /data}}, {fields}}}}}"
    )
}

fn local_claim(name: &str, size: &str, fields: &str) -> String {
    format!(
        "apply: {{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {{storageClassName: \
         local, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}, {fields}}}}}"
    )
}

fn gets(claim: &str, volume: &str) -> String {
    format!("expect: {{kind: pvc, name: {claim}, match: {{spec: {{volumeName: {volume}}}, status: {{phase: Bound}}}}}}")
}

#[test]
fn a_claim_gets_the_free_volume_with_the_fewest_modes_and_then_the_smallest() {
    let once = "accessModes: [ReadWriteOnce]";
    passes(&[
        &volume("a-shared", "2Gi", "accessModes: [ReadWriteOnce, ReadWriteMany]"),
        &volume("b-large", "9Gi", once),
        &volume("c-small", "1Gi", once),
        &volume("d-block", "2Gi", "accessModes: [ReadWriteOnce], volumeMode: Block"),
        &volume("e-gone", "2Gi", once),
        &volume("f-best", "3Gi", once),
        &volume("g-chosen", "20Gi", once),
        "settle",
        "delete: {kind: pv, name: e-gone}",
        "settle",
        &local_claim("picky", "2Gi", "selector: {matchLabels: {name: g-chosen}}"),
        &local_claim("first", "2Gi", ""),
        "settle",
        &local_claim("second", "2Gi", ""),
        "settle",
        &local_claim("third", "2Gi", ""),
        "settle",
        &gets("picky", "g-chosen"),
        &gets("first", "f-best"),
        &gets("second", "b-large"),
        &gets("third", "a-shared"),
    ]);
}

#[test]
fn pods_that_are_placed_together_get_a_local_volume_each() {
    let class = "apply: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, \
        provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}";
    let mut steps = vec![class.to_string()];
    for (name, host) in [("a", "node-1"), ("b", "node-1"), ("c", "node-2")] {
        let term = format!("{{matchExpressions: [{{key: kubernetes.io/hostname, operator: In, values: [{host}]}}]}}");
        let fields =
            format!("accessModes: [ReadWriteOnce], nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}");
        steps.extend([volume(name, "1Gi", &fields), local_claim(name, "1Gi", "")]);
    }
    steps.push("settle".into());
    steps.extend(["a", "b", "c"].map(|name| pod(&format!("name: {name}"), &USES_IT.replace("data", name))));
    steps.push("settle".into());
    steps.push("expect: {kind: Pod, count: 3, match: {status: {phase: Running}}}".into());
    let report = run_with(&file("", &Vec::from_iter(steps.iter().map(String::as_str))), &Options::default());
    let events = stored(&report, "Event");
    let count = |reason: &str| events.iter().filter(|event| event["reason"] == reason).count();
    assert!(report.passed() && (count("Scheduled"), count("FailedScheduling")) == (3, 0), "{report}");
}
