//! A user's own nodes, pods that take their time, and questions about both.

use towtank::{Options, Report, Scenario};

use crate::support::{WEB, assert_says, deployment, file, pod, run_with, stored};

const REALISTIC: &str = "cluster: {kubelet: realistic}";
const SERVICE: &str =
    "apply: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}";

fn ready(count: usize) -> String {
    format!("expect: {{kind: Deployment, name: web, match: {{status: {{readyReplicas: {count}}}}}}}")
}

#[track_caller]
fn passes(head: &str, steps: &[&str]) -> Report {
    let each = (0..3).map(|seed| run_with(&file(head, steps), &Options::default().seed(seed)));
    Vec::from_iter(each.inspect(|report| assert!(report.passed(), "{report}"))).pop().unwrap()
}

fn on(node: &str, count: usize) -> String {
    format!(
        "expect: {{kind: Pod, that: \"items.filter(p, p.spec.?nodeName.orValue('').startsWith('{node}')).size() == {count}\"}}"
    )
}

#[test]
fn a_pool_has_its_labels_taints_zones_and_size() {
    let pools = "cluster: {nodePools: [{name: small, cpu: 1}, {name: gpu, count: 2, zones: [a, b], cpu: 8, memory: 32Gi, \
        resources: {example.com/gpu: 1}, labels: {pool: gpu}, taints: [{key: gpu, effect: NoSchedule}]}]}";
    let report =
        passes(pools, &[&deployment("resources: {requests: {cpu: 600m}}"), "settle", &ready(1), &on("small", 1)]);
    let nodes = stored(&report, "Node");
    let zone = |node: &serde_json::Value| node["metadata"]["labels"]["topology.kubernetes.io/zone"].clone();
    assert_eq!(nodes.iter().map(zone).collect::<Vec<_>>(), ["a", "b", "zone-0"]);
    assert_eq!(nodes[0]["status"]["allocatable"]["example.com/gpu"], "1");
    let tolerant = pod("name: a", "nodeSelector: {pool: gpu}, tolerations: [{key: gpu}]");
    passes(pools, &[&tolerant, "settle", &on("gpu-", 1), "crash: gpu-0", "drain: gpu-1"]);
}

#[test]
fn nodes_join_leave_and_are_cordoned() {
    let steps = [
        "cordon: node-0",
        &deployment(""),
        "settle",
        &ready(0),
        "addNode: {name: extra, zones: [b]}",
        "settle",
        &ready(3),
        &on("extra", 3),
        "uncordon: node-0",
        "removeNode: extra",
        "advance: 2m",
        &ready(3),
        &on("node-0", 3),
    ];
    passes("cluster: {nodes: 1}", &steps);
}

#[test]
fn a_lost_zone_loses_its_pods_to_the_others() {
    let pools = "cluster: {nodePools: [{name: a, count: 2, zones: [a]}, {name: b, zones: [b], cordoned: true}]}";
    let steps =
        [&deployment(""), "settle", "uncordon: b", "loseZone: a", "advance: 1m", &ready(0), "advance: 6m", &on("b", 3)];
    passes(pools, &[&steps[..], &["restoreZone: a", "settle", "expect: {kind: Pod, count: 3}"]].concat());
}

#[test]
fn any_class_gets_volumes_on_request() {
    let claim = "apply: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: fast, \
        accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let class = "apply: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com/disk}";
    let user = pod("name: a", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]");
    let phase = |phase| format!("expect: {{kind: Pod, match: {{status: {{phase: {phase}}}}}}}");
    passes("", &[class, claim, &user, "settle", &phase("Pending")]);
    passes("cluster: {storage: any}", &[class, claim, &user, "settle", &phase("Running")]);
    assert_says(
        passes("cluster: {storage: any}", &[claim, &user, "settle", &phase("Running")]),
        &["zonal disks: fast"],
    );
}

#[test]
fn a_realistic_pod_is_ready_when_its_probes_say() {
    let probe = |name, delay| format!("{name}Probe: {{tcpSocket: {{port: 80}}, initialDelaySeconds: {delay}}}");
    for (container, rule, seconds) in [
        (probe("readiness", 30), "stopAfter: 0s", 31),
        (probe("readiness", 300), "stopAfter: 0s", 301),
        (probe("readiness", 5), "readyAfter: 20s", 26),
        (format!("{}, {}", probe("startup", 12), probe("readiness", 0)), "stopAfter: 0s", 21),
    ] {
        let head = format!("{REALISTIC}\npods: [{{selector: app=web, {rule}}}]");
        let wait = format!("advance: {}s", seconds - 1);
        passes(&head, &[&deployment(&container), &wait, &ready(0), "advance: 2s", &ready(3)]);
        passes(&head, &[&deployment(&container), "settle", &ready(3)]);
        passes("", &[&deployment(&container), "advance: 1s", &ready(3)]);
    }
}

#[test]
fn a_liveness_probe_kills_a_program_that_is_too_slow() {
    let head = format!("{REALISTIC}\npods: [{{image: 'web:1', readyAfter: 1m}}]");
    let restarted = "expect: {kind: Pod, that: 'items.all(p, p.status.containerStatuses[0].restartCount > 1)'}";
    passes(&head, &[&deployment("livenessProbe: {tcpSocket: {port: 80}}"), "advance: 2m", &ready(0), restarted]);
}

#[test]
fn init_containers_come_first() {
    let head = format!("{REALISTIC}\npods: [{{initAfter: 10s}}]");
    let two = pod("name: a", "initContainers: [{name: one, image: i}, {name: two, image: i}]");
    let is = |phase, initialized| {
        format!(
            "expect: {{kind: Pod, match: {{status: {{phase: {phase}, conditions: [{{type: Initialized, status: '{initialized}'}}]}}}}}}"
        )
    };
    passes(&head, &[&two, "advance: 20s", &is("Pending", "False"), "advance: 2s", &is("Running", "True")]);
}

#[test]
fn a_realistic_pod_stops_after_its_hook_or_its_grace_period() {
    for (hook, seconds) in [
        ("sleep: {seconds: 10}", 10),
        ("exec: {command: [sh, -c, 'sleep 15; quit']}", 15),
        ("exec: {command: [/bin/sleep, '99']}", 30),
    ] {
        let steps = [
            &deployment(&format!("lifecycle: {{preStop: {{{hook}}}}}")),
            "settle",
            "delete: {kind: Deployment, name: web}",
            &format!("advance: {}s", seconds - 1),
            "expect: {kind: Pod, count: 3}",
            "advance: 2s",
            "expect: {kind: Pod, count: 0}",
        ];
        passes(REALISTIC, &steps);
    }
}

#[test]
fn a_realistic_pod_waits_for_its_secret() {
    let secret = "apply: {apiVersion: v1, kind: Secret, metadata: {name: key}}";
    let mounting = deployment("volumeMounts: [{name: v, mountPath: /v}]")
        .replace("containers:", "volumes: [{name: v, secret: {secretName: key}}], containers:");
    for (needy, reason) in [
        (deployment("envFrom: [{secretRef: {name: key}}]"), "CreateContainerConfigError"),
        (mounting, "ContainerCreating"),
    ] {
        let waits = format!(
            "expect: {{kind: Pod, match: {{status: {{containerStatuses: [{{name: web, state: {{waiting: {{reason: {reason}}}}}}}]}}}}}}"
        );
        passes(
            REALISTIC,
            &[&needy, "settle", &ready(0), &waits, "restart: node-0", "settle", secret, "settle", &ready(3)],
        );
        passes(
            REALISTIC,
            &[&needy, "settle", "delete: {kind: Deployment, name: web}", "settle", "expect: {kind: Pod, count: 0}"],
        );
    }
}

#[test]
fn a_rule_for_no_pod_gets_a_note() {
    let report = passes(
        "pods: [{selector: app=web, readyAfter: never}, {selector: app=wbe, crashes: 1}]",
        &[&deployment(""), "settle", &ready(0)],
    );
    assert_says(&report, &["item 2 of `pods` applied to no pod"]);
    assert!(!report.to_string().contains("item 1"));
}

#[test]
fn a_lapse_is_tolerated_for_so_long_and_only_while_enabled() {
    let run = |ready_after: &str, last: &[&str]| {
        let head = format!(
            "pods: [{{readyAfter: {ready_after}}}]\ninvariants:\n- {{name: up, kind: Service, enabled: false, tolerate: 5s, \
             with: {{slices: {{kind: EndpointSlice}}}}, always: 'slices.exists(s, has(s.endpoints) && s.endpoints.exists(e, e.conditions.ready))'}}"
        );
        run_with(
            &file(&head, &[&[&deployment(""), SERVICE, "settle", "enable: up"], last].concat()),
            &Options::default(),
        )
    };
    let wipe = "delete: {kind: Pod, selector: app=web}";
    assert!(run("4s", &[wipe]).passed());
    assert_says(run("7s", &[wipe]), &["FAIL", "up: for 7.0", "of which 5s are tolerated"]);
    assert!(run("7s", &["disable: up", wipe]).passed());
    assert_says(run("1s", &["scale: {kind: Deployment, name: web, replicas: 0}"]), &["FAIL", "up: for good"]);
    assert_eq!(run("7s", &[wipe, "advance: 6s", "disable: up"]).violated(), Some("up"));
    assert_eq!(run("never", &[]).violated(), Some("up"));
}

#[test]
fn a_drain_goes_on_beside_later_steps() {
    let budget = |least| {
        format!(
            "apply: {{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: web}}, spec: {{minAvailable: {least}, selector: {{matchLabels: {{app: web}}}}}}}}"
        )
    };
    let drain = "drain: {node: node-0, wait: false}";
    passes(
        "",
        &[
            &deployment(""),
            &budget(3),
            "settle",
            drain,
            "advance: 1m",
            &on("node-0", 1),
            &budget(2),
            "settle",
            &on("node-0", 0),
        ],
    );
    let stuck =
        run_with(&file("", &[&deployment(""), &budget(3), "settle", drain, "advance: 1s"]), &Options::default());
    assert_says(stuck, &["FAIL", "429", "at test.yaml:6"]);
}

#[test]
fn a_rollout_is_restarted_awaited_and_undone() {
    let is_of = |image| {
        format!("expect: {{kind: Pod, count: 3, match: {{spec: {{containers: [{{name: web, image: '{image}'}}]}}}}}}")
    };
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        let workload =
            WEB.replace("ReplicaSet", kind).replace(if kind == "DaemonSet" { "replicas: 3," } else { "-" }, "");
        let [restart, undo, status] = ["restart", "undo", "status"].map(|it| format!("rollout: {{{it}: {kind}/web}}"));
        let broken = format!(
            "patch: {{kind: {kind}, selector: '', strategic: {{spec: {{template: {{spec: {{containers: [{{name: web, image: 'web:2'}}]}}}}}}}}}}"
        );
        let restarted = "expect: {kind: Pod, that: \"items.all(p, 'kubectl.kubernetes.io/restartedAt' in p.metadata.annotations)\"}";
        let steps = [
            &workload,
            &status,
            &restart,
            &status,
            "settle",
            restarted,
            &broken,
            &status,
            &undo,
            &status,
            "settle",
            &is_of("web:1"),
        ];
        passes(REALISTIC, &steps);
        let never = [&workload, &status, &broken, &format!("rollout: {{status: {kind}/web, refused: 504}}")];
        passes("pods: [{image: 'web:2', readyAfter: never}]", &never.map(|it| it.as_str()));
    }
}

#[test]
fn a_mistake_in_any_of_these_is_told_with_its_line() {
    for (head, step, words) in [
        ("cluster: {nodes: 2, nodePools: [{name: a}]}", "settle", "either `nodes`"),
        ("cluster: {nodePools: [{name: a}, {name: a}]}", "settle", "`a` is taken"),
        ("cluster: {nodePools: [{name: A_}]}", "settle", "metadata.name"),
        ("cluster: {nodePools: [{name: a, cpu: many}]}", "settle", "takes a quantity"),
        ("cluster: {nodePools: [{name: a, count: 99999999999}]}", "settle", "at most 10000"),
        ("cluster: {nodePools: [{name: a, taints: [{key: k, effect: Never}]}]}", "settle", "effect"),
        ("cluster: {storage: all}", "settle", "true, false or `any`"),
        ("pods: [{readyAfter: soon}]", "settle", "not a duration"),
        ("pods: [{initAfter: 1s}]", "settle", "kubelet: realistic"),
        ("pods: [{selector: a=b}]", "settle", "says nothing"),
        ("accept: [web]", "settle", "such as Service/web"),
        ("invariants: [{name: a, kind: Pod, always: 'size(slices) > 0'}]", "settle", "slices"),
        ("", "loseZone: zone-9", "unknown zone"),
        ("", "enable: up", "unknown invariant"),
        ("", "rollout: {restart: Pod/a}", "have rollouts"),
        ("", "patch: {kind: Pod, merge: {}}", "either `name` or `selector`"),
    ] {
        assert_says(Scenario::parse("test.yaml", &file(head, &[step])).unwrap_err(), &[words, "test.yaml:"]);
    }
}
