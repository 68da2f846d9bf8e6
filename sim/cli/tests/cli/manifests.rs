//! Manifests as people have them: piped, rendered by Helm, built by kustomize, or dumped from a cluster.

use std::fs::{self, File};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Output, command, output_of, towtank};

/// With these fields added to its spec, and these to that of its pods.
pub(crate) fn deployment(spec: &str, pod: &str) -> String {
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{app: web}}}}, \
         template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: c, image: i, \
         resources: {{requests: {{cpu: 1}}}}}}], {pod}}}}}, {spec}}}}}\n"
    )
}

pub(crate) fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[track_caller]
pub(crate) fn assert_ends(output: &Output, code: i32, words: &[&str]) {
    let text = format!("{}{}", output.out, output.err);
    assert!(
        output.code == code && words.iter().all(|it| text.contains(it)),
        "{code} and {words:?}, but {}: {text}",
        output.code
    );
}

/// Pipes the text in, and returns the objects at the end too.
fn piped(text: &str, flags: &[&str]) -> (Output, Vec<Value>) {
    let folder = folder_with(&[("in", text)]);
    let input = File::open(folder.path().join("in")).unwrap();
    let output = output_of(command(&folder).args(["run", "-", "--dump", "out.json"]).args(flags).stdin(input));
    let dump = fs::read(folder.path().join("out.json")).map(|it| serde_json::from_slice::<Value>(&it).unwrap());
    (output, dump.map(|it| it["items"].as_array().unwrap().clone()).unwrap_or_default())
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|it| it["kind"] == kind).collect()
}

#[test]
fn standard_input_goes_into_a_namespace_that_is_made_for_it() {
    let (output, objects) = piped(&deployment("", ""), &["--namespace", "shop", "--strict"]);
    assert_ends(&output, 0, &["PASS stdin"]);
    assert_eq!(of_kind(&objects, "Pod")[0]["metadata"]["namespace"], "shop");
    assert_ends(&piped("a: [", &[]).0, 2, &["<stdin>:1"]);
}

#[test]
fn the_last_of_a_repeated_key_counts_with_a_warning() {
    let text = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: first\n  name: second\n";
    let (output, objects) = piped(text, &[]);
    assert_ends(&output, 0, &["warning: <stdin>:5: the key `name` is repeated"]);
    assert_eq!(of_kind(&objects, "Secret")[0]["metadata"]["name"], "second");
    assert_eq!(piped(text, &["--strict"]).0.code, 1);
}

#[test]
fn kinds_without_a_definition_are_named_once_or_stored() {
    let custom =
        |kind, name| format!("---\n{{apiVersion: example.com/v1, kind: {kind}, metadata: {{name: {name}}}}}\n");
    let text = [custom("Policy", "a"), custom("Policy", "b"), custom("Service", "a")].concat();
    assert_ends(
        &piped(&text, &[]).0,
        2,
        &["defines Policy (example.com), Service (example.com)", "--unknown-kinds store"],
    );
    let (output, objects) = piped(&text, &["--unknown-kinds", "store", "--strict"]);
    assert_ends(&output, 0, &["stored and not checked"]);
    assert_eq!(of_kind(&objects, "Policy").len(), 2);
    assert_ends(
        &piped("{apiVersion: apps/v1, kind: Deploymnt}", &["--unknown-kinds", "store"]).0,
        2,
        &["`Deployment`?"],
    );
}

fn hook(name: &str, annotations: &str, arguments: &str) -> String {
    format!(
        "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}, annotations: {{{annotations}}}}}, spec: {{template: \
         {{spec: {{restartPolicy: Never, containers: [{{name: c, image: i, args: [{arguments}]}}]}}}}}}}}\n"
    )
}

#[test]
fn hooks_run_in_their_order_and_tests_not_at_all() {
    let text = [
        hook("last", "helm.sh/hook: post-install", ""),
        deployment("", ""),
        hook("second", "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '10'", ""),
        hook("first", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-9'", ""),
        hook("spent", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded", ""),
        hook("test", "helm.sh/hook: test", ""),
        hook("farewell", "helm.sh/hook: pre-delete", ""),
    ];
    let (output, objects) = piped(&text.concat(), &["--strict"]);
    assert_ends(&output, 0, &[]);
    let mut jobs = of_kind(&objects, "Job");
    let version = |object: &Value| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
    jobs.sort_by_key(|job| version(job));
    assert_eq!(Vec::from_iter(jobs.iter().map(|it| &it["metadata"]["name"])), ["first", "second", "last"]);
    assert!(version(jobs[1]) < version(of_kind(&objects, "ReplicaSet")[0]));
}

#[test]
fn a_secret_that_something_would_make_is_not_missing() {
    let needy = deployment("", "").replace("image: i,", "image: i, envFrom: [{secretRef: {name: tls}}],");
    let certificate =
        "---\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {secretName: tls}}\n";
    let operator = "---\n{apiVersion: v1, kind: Pod, metadata: {name: maker}, spec: {containers: [{name: c, image: i}]}}\n---\n\
        {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: edit}, \
        subjects: [{kind: ServiceAccount, name: default}]}\n";
    let spent =
        hook("certs", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded", "--secret-name=tls");
    let run = |other: &str| piped(&format!("{other}{needy}"), &["--strict", "--unknown-kinds", "store"]).0;
    for (maker, name) in [(certificate, "Certificate a"), (operator, "Pod maker"), (&spent, "Job certs")] {
        assert_ends(&run(maker), 0, &[&format!("no Secret tls, which is left to {name}")]);
    }
    for bystander in
        [certificate.replace("tls", "other"), operator.replace("edit", "view"), spent.replace("=tls", "=x")]
    {
        assert_ends(&run(&bystander), 1, &["would not start"]);
    }
}

#[test]
fn pods_that_an_operator_or_the_cluster_would_bring_are_not_missing() {
    let service = |namespace: &str, selector: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Service, metadata: {{name: db, namespace: {namespace}}}, \
            spec: {{selector: {{{selector}}}, ports: [{{port: 80}}]}}}}\n"
        )
    };
    let role = |name: &str| {
        format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: a}}, roleRef: {{kind: ClusterRole, \
            name: {name}, apiGroup: rbac.authorization.k8s.io}}, subjects: [{{kind: ServiceAccount, name: default}}]}}\n"
        )
    };
    let run = |service: String, role: String| piped(&(deployment("", "") + &service + &role), &["--strict"]).0;
    assert_ends(
        &run(service("default", "db: main"), role("edit")),
        0,
        &["Service db, which is left to Deployment web"],
    );
    assert_ends(&run(service("kube-system", "component: etcd"), role("view")), 0, &["the cluster's own"]);
    assert_ends(&run(service("default", "db: main"), role("view")), 1, &["no pod matches db=main"]);
    assert_ends(&run(service("default", "app: wbe"), role("edit")), 1, &["no pod matches app=wbe"]);
}

#[test]
fn a_privileged_namespace_has_nothing_to_enforce() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {pod-security.kubernetes.io/enforce: privileged}}}";
    assert_ends(&piped(namespace, &["--strict"]).0, 0, &[]);
    assert_ends(&piped(&namespace.replace("privileged", "baseline"), &["--strict"]).0, 1, &["Pod Security"]);
}

#[test]
fn a_class_of_the_users_takes_the_place_of_the_default() {
    for name in ["standard", "zonal"] {
        let app = format!(
            "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: disks.example.com, metadata: {{name: {name}, \
            annotations: {{storageclass.kubernetes.io/is-default-class: 'true'}}}}}}\n---\n{{apiVersion: v1, kind: PersistentVolumeClaim, \
            metadata: {{name: data}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}"
        );
        let folder = folder_with(&[("app.yaml", &app), ("any.yaml", "cluster: {storage: any}")]);
        let output = towtank(&folder, &["run", "--together", "app.yaml", "any.yaml", "--strict"]);
        assert_ends(&output, 0, &["Bound", &format!("RWO            {name}")]);
    }
}

#[test]
fn a_dump_loads_as_it_is_with_its_nodes() {
    let nodes = "cluster: {nodePools: [{name: big, count: 2, zones: [a], labels: {pool: big}}]}\n";
    let storing = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], \
        resources: {requests: {storage: 1Gi}}}}\n---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}\n";
    let app = deployment("replicas: 2", "nodeSelector: {pool: big}") + storing + &hook("once", "", "");
    let folder = folder_with(&[("nodes.yaml", nodes), ("app.yaml", &app)]);
    assert_ends(
        &towtank(&folder, &["run", "--together", "app.yaml", "nodes.yaml", "-n", "shop", "--dump", "dump.json"]),
        0,
        &[],
    );
    let (output, objects) =
        piped(&fs::read_to_string(folder.path().join("dump.json")).unwrap(), &["--strict", "--seed", "1"]);
    assert_ends(&output, 0, &["shop/web"]);
    assert_eq!(["Node", "Pod", "ReplicaSet"].map(|kind| of_kind(&objects, kind).len()), [2, 3, 1]);
}

#[test]
fn the_command_that_repeats_a_failure_has_each_path_as_a_path() {
    let scenario = "steps: [{expect: {kind: Pod, count: 9}}]";
    let folder = folder_with(&[("-s.yaml", scenario), ("-the app.yaml", &deployment("", ""))]);
    let repeat = "Repeat: towtank run ./-s.yaml './-the app.yaml' --seed 0 --together";
    assert_ends(&towtank(&folder, &["run", "--together", "--", "-s.yaml", "-the app.yaml"]), 1, &[repeat]);
}

#[test]
fn strict_fails_a_stuck_rollout_unless_that_is_accepted() {
    let scenario = "cluster: {nodePools: [{name: a, cpu: 2}]}\nsteps: [{rollout: {restart: deploy/web}}]";
    let folder = folder_with(&[("s.yaml", scenario), ("app.yaml", &deployment("replicas: 2", ""))]);
    let run = |flags: &[&str]| towtank(&folder, &[&["run", "--together", "s.yaml", "app.yaml"], flags].concat());
    assert_ends(&run(&[]), 0, &[]);
    assert_ends(
        &run(&["--strict", "--seeds", "3..5"]),
        1,
        &["stuck in a rollout", "Insufficient cpu", "3 seeds: 0 passed, 3 failed: 3, 4, 5"],
    );
    assert_ends(&run(&["--strict", "--format", "junit"]), 1, &["type=\"warning\""]);
    assert_ends(&run(&["--strict", "--accept", "deploy/web"]), 0, &["accepted: Deployment web"]);
    assert_ends(&run(&["--strict", "--accept", "deploy/api"]), 1, &["nothing to accept for deploy/api"]);
    assert_ends(&run(&["--seeds", "5..3"]), 2, &["1..100"]);
}

#[cfg(unix)]
#[test]
fn a_kustomization_is_built_by_the_users_program_unless_it_is_remote() {
    use std::os::unix::fs::PermissionsExt;
    let program =
        format!("#!/bin/sh\n[ \"$1 $GIT_ALLOW_PROTOCOL\" = 'kustomize none' ] && echo '{}'", deployment("", ""));
    let run = |kustomization: &str, has_program: bool| {
        let name = if has_program { "kubectl" } else { "other" };
        let folder = folder_with(&[("kustomization.yaml", kustomization), ("web.yaml", ""), (name, &program)]);
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
        output_of(command(&folder).args(["run", "."]).env("PATH", folder.path()))
    };
    assert_ends(&run("resources: [web.yaml]", true), 0, &["DEPLOYMENT"]);
    assert_ends(&run("resources: [web.yaml]", false), 2, &["neither is on PATH"]);
    for remote in ["resources: [example.invalid/a/b?ref=v1]", "patches: [{path: 'https://example.invalid/p.yaml'}]"] {
        assert_ends(&run(remote, true), 2, &["nothing remote is fetched", "kustomization.yaml:1"]);
    }
}

#[test]
fn a_counterexample_keeps_the_cluster_the_pods_and_the_steps() {
    let scenario = "cluster: {kubelet: realistic, storage: any, nodePools: [{name: a, count: 2, cpu: 4, taints: [{key: k, effect: PreferNoSchedule}]}]}
pods: [{selector: app=web, readyAfter: 3s}]
invariants: [{name: few, kind: Pod, enabled: false, tolerate: 1s, with: {nodes: {kind: Node}}, always: 'size(items) < size(nodes)'}]
steps:
  - {addNode: b}
  - {loseZone: zone-1, for: 1s}
  - {drain: {node: b, wait: false}}
  - {rollout: {restart: deploy/web}}
  - {rollout: {status: deploy/web, timeout: 5m}}
  - {patch: {kind: Deployment, selector: '', merge: {spec: {replicas: 3}}}}
  - {enable: few}
";
    let folder = folder_with(&[("s.yaml", scenario), ("app.yaml", &deployment("", ""))]);
    assert_ends(
        &towtank(
            &folder,
            &["explore", "s.yaml", "app.yaml", "-n", "shop", "--runs", "1", "--no-shrink", "--out", "c.yaml"],
        ),
        1,
        &["few: for", "with 1 fault, and written to c.yaml"],
    );
    assert_ends(&towtank(&folder, &["run", "c.yaml"]), 1, &["few: for", "shop/web"]);
    let saved = fs::read_to_string(folder.path().join("c.yaml")).unwrap();
    for words in [
        "realistic",
        "storage: any",
        "PreferNoSchedule",
        "readyAfter: 3s",
        "enabled: false",
        "wait: false",
        "enable: few",
    ] {
        assert!(saved.contains(words), "{words} is not in {saved}");
    }
}

#[test]
fn the_items_of_a_typed_list_need_no_kind_and_a_missing_namespace_is_named() {
    let list = "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a, namespace: shop}}]}";
    assert_ends(&piped(list, &["--namespace", "shop"]).0, 0, &["shop/a"]);
    assert_ends(&piped(list, &[]).0, 1, &["`--namespace shop` would"]);
}
