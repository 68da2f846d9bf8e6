//! What `run` has to say about manifests that do not come up, or that get in each other's way.

use towtank::internal::Rendering;
use towtank::{Options, Scenario};

use crate::support::{WEB, assert_says, db, deployment, pod};

/// The warnings about the objects that these steps apply, when they are given as plain manifests.
fn warnings(steps: &[&str]) -> String {
    let text: String = steps.iter().map(|step| format!("---\n{}\n", step.trim_start_matches("apply: "))).collect();
    let report = Scenario::parse("app.yaml", &text).unwrap().run(&Options::default()).unwrap();
    assert!(report.passed(), "{report}");
    let shown = report.to_string();
    let listed = Rendering(&report).json()["warnings"].as_array().map(Vec::len);
    assert_eq!(listed, Some(shown.matches("warning:").count()));
    shown.find("warning:").map(|start| shown[start..].into()).unwrap_or_default()
}

fn object(api_version: &str, kind: &str, name: &str, spec: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

#[test]
fn a_workload_is_told_with_what_holds_back_its_pods() {
    assert_says(
        warnings(&[&deployment("resources: {requests: {cpu: 40}}")]),
        &["Deployment web has 0 of 3 pods ready", ", like 2 more, cannot be scheduled: 0/3 nodes", "Insufficient cpu"],
    );
    assert_says(
        warnings(&[&deployment(""), &object("v1", "ResourceQuota", "room", "hard: {pods: 2}")]),
        &["has 2 of 3 pods ready", "ReplicaSet web-", "exceeded quota: room"],
    );
    let unknown_account = db("replicas: 1").replace("containers:", "serviceAccountName: robot, containers:");
    assert_says(warnings(&[&unknown_account]), &["StatefulSet db has 0 of 1 pod ready", "\"robot\" not found"]);
    let nowhere = WEB.replace("ReplicaSet", "DaemonSet").replace("replicas: 3, ", "");
    assert_says(warnings(&[&nowhere.replace("containers:", "nodeSelector: {a: b}, containers:")]), &["has no pods"]);
}

#[test]
fn a_failed_job_is_told_with_its_exit_code() {
    let template = "backoffLimit: 0, template: {metadata: {annotations: {towtank/exit-code: '3'}}, \
        spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}";
    let job = object("batch/v1", "Job", "work", template);
    assert_says(warnings(&[&job]), &["Job work has failed", "backoff limit", "exited with code 3"]);
    assert_eq!(warnings(&[&job.replace("'3'", "'0'")]), "");
}

#[test]
fn each_way_in_which_a_pod_waits_is_named() {
    for (metadata, spec, words) in [
        ("", "schedulingGates: [{name: example.com/go}]", "Pod a waits at the scheduling gate example.com/go"),
        ("", "schedulerName: other", "the scheduler other"),
        ("", "readinessGates: [{conditionType: example.com/lb}]", "the readiness gate example.com/lb"),
        ("annotations: {towtank/ready-after: never}", "", "running, but not ready"),
    ] {
        assert_says(warnings(&[&pod(&format!("name: a, {metadata}"), spec)]), &[words]);
    }
}

#[test]
fn a_missing_config_map_or_key_is_told_unless_it_is_optional() {
    let from =
        |reference: &str| deployment(&format!("env: [{{name: A, valueFrom: {{configMapKeyRef: {{{reference}}}}}}}]"));
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: conf}, data: {a: b}}";
    assert_says(warnings(&[&from("name: conf, key: a")]), &["Deployment web would not start", "no ConfigMap conf"]);
    assert_says(warnings(&[map, &from("name: conf, key: b")]), &["ConfigMap conf has no key b"]);
    let unmounted = pod("name: a", "volumes: [{name: v, secret: {secretName: tls}}]");
    let mounted = unmounted.replace("image: i", "image: i, volumeMounts: [{name: v, mountPath: /v}]");
    assert_says(warnings(&[&mounted]), &["no Secret tls"]);
    assert_eq!(warnings(&[&unmounted]), "");
    assert_eq!(warnings(&[map, &from("name: conf, key: a")]), "");
    assert_eq!(warnings(&[&from("name: conf, key: a, optional: true")]), "");
}

#[test]
fn services_budgets_and_autoscalers_that_cannot_work_are_told() {
    let service = |spec| object("v1", "Service", "web", spec);
    let budget = |spec: &str| object("policy/v1", "PodDisruptionBudget", "web", &format!("selector: {{}}, {spec}"));
    let autoscaler = |name: &str| {
        let spec = format!("maxReplicas: 5, scaleTargetRef: {{apiVersion: apps/v1, kind: ReplicaSet, name: {name}}}");
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web", &spec)
    };
    for (manifest, words) in [
        (service("selector: {app: wbe}, ports: [{port: 80}]"), "no pod matches app=wbe"),
        (service("selector: {app: web}, ports: [{port: 80, targetPort: http}]"), "the port http"),
        (budget("minAvailable: 3"), "needs 3 of 3 pods, so a drain would wait"),
        (budget("minAvailable: 1").replace("{}", "{matchLabels: {a: b}}"), "protects no pod"),
        (autoscaler("wbe"), "\"wbe\" not found"),
        (autoscaler("web"), "missing request for cpu"),
    ] {
        assert_says(warnings(&[WEB, &manifest]), &[words]);
    }
    let other = budget("minAvailable: 1").replace("name: web", "name: all");
    assert_says(warnings(&[WEB, &budget("minAvailable: 1"), &other]), &["PodDisruptionBudgets all, web overlap"]);
}

#[test]
fn a_selector_that_matches_the_pods_of_another_workload_is_told() {
    let canary = deployment("").replacen("name: web", "name: canary", 1).replace("app: web", "app: web, track: new");
    let said = warnings(&[&deployment(""), &canary]);
    assert_says(&said, &["the selector of Deployment web (app=web) overlaps", "the pods of Deployment canary"]);
    assert_eq!(said.matches("warning:").count(), 1);
    assert_says(warnings(&[WEB, &pod("name: stray, labels: {app: web}", "")]), &["it also matches Pod stray"]);
    assert_eq!(warnings(&[&deployment(""), &db("replicas: 1")]), "");
}

#[test]
fn what_has_no_effect_here_is_told() {
    let labels = "labels: {pod-security.kubernetes.io/enforce: restricted}";
    let namespace = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, {labels}}}}}");
    assert_says(warnings(&[&namespace]), &["Namespace shop", "does not enforce"]);
}

#[test]
fn a_pod_that_waits_for_a_foreign_provisioner_names_its_claim() {
    let class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ebs}, \
                 provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer}";
    let claim = "storageClassName: ebs, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}";
    let user = pod("name: db", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]");
    let told = warnings(&[class, &object("v1", "PersistentVolumeClaim", "data", claim), &user]);
    assert_says(told, &["waits for the volume of data"]);
}
