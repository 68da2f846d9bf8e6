//! `towtank check`, on applications that each have one weakness.

use crate::manifests::{assert_ends, deployment, folder_with};
use crate::{Output, towtank};

const SERVICE: &str =
    "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}\n";
const SPREAD: &str = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, \
    whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]";

fn budget(limit: &str) -> String {
    format!(
        "---\n{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: web}}, spec: {{{limit}, selector: {{matchLabels: {{app: web}}}}}}}}\n"
    )
}

fn sound() -> String {
    deployment("replicas: 3", SPREAD) + &budget("maxUnavailable: 1")
}

fn check(app: &str, flags: &[&str]) -> Output {
    check_with(&format!("{app}{SERVICE}"), &(sound() + SERVICE), "", flags)
}

/// The old release is `old.yaml`, and the scenario is `own.yaml`.
fn check_with(app: &str, old: &str, scenario: &str, flags: &[&str]) -> Output {
    let small = "cluster: {nodePools: [{name: small, count: 3, cpu: 1}]}";
    let folder = folder_with(&[("app.yaml", app), ("old.yaml", old), ("own.yaml", scenario), ("small.yaml", small)]);
    towtank(&folder, &[&["check", "app.yaml"], flags].concat())
}

#[test]
fn a_deployment_config_is_tried_as_a_deployment_is() {
    let config = |spec: &str, resources: &str| {
        format!(
            "{{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {{name: web}}, spec: {{replicas: 3, \
             {spec} template: {{metadata: {{labels: {{app: web}}}}, spec: {{{SPREAD}, \
             containers: [{{name: web, image: web, resources: {{{resources}}}}}]}}}}}}}}\n"
        ) + &budget("minAvailable: 2")
    };
    let checked = |app: String| check(&app, &["--controllers", "all,openshift"]);
    assert_ends(&checked(config("", "")), 0, &["1 restart"]);
    assert_ends(&checked(config("", "requests: {cpu: 100}")), 1, &["not-up: DeploymentConfig web", "has failed"]);
    let recreated = checked(config("strategy: {type: Recreate},", ""));
    assert_ends(&recreated, 1, &["change spec.strategy.type of DeploymentConfig web, at app.yaml"]);
}

#[test]
fn a_sound_application_passes() {
    assert_ends(
        &check(&sound(), &["--strict", "--seeds", "0..4"]),
        0,
        &["6 nodes in 3 zones; 1 restart, 3 drains, 3 zones lost", "5 passed"],
    );
    let service = &check(&sound(), &["--format", "json"]).json()["scenarios"][0]["services"][0];
    assert_eq!([&service["ready"], &service["fewestReady"]], [3, 2]);
    assert_eq!(service["longestOutageSeconds"], 0.0);
}

#[test]
fn a_single_replica_is_dark_until_it_is_evicted_from_a_lost_zone() {
    let single = deployment("", "");
    assert_ends(
        &check(&single, &[]),
        1,
        &[
            "outage: Service web has no ready endpoint for 6m6s",
            "change spec.replicas of Deployment web, at app.yaml:2",
        ],
    );
    assert_ends(&check(&single, &["--format", "junit"]), 1, &["type=\"outage\""]);
    assert_ends(&check(&single, &["--accept", "outage:Service/web"]), 0, &["accepted: Service web"]);
    assert_ends(&check(&single, &["--accept", "not-up:Service/web"]), 1, &["nothing to accept"]);
    let unplaced = deployment("", "nodeSelector: {pool: none}");
    assert_ends(&check(&unplaced, &["--accept", "outage:Service/web"]), 1, &["but not all was checked"]);
}

#[test]
fn an_outage_is_not_for_good_if_its_eviction_comes_late() {
    let tolerating = |limit| {
        let toleration = format!("{{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute{limit}}}");
        check(&deployment("", &format!("tolerations: [{toleration}]")), &[])
    };
    assert_ends(&tolerating(", tolerationSeconds: 3600"), 1, &["no ready endpoint for 1h1m"]);
    assert_ends(&tolerating(", tolerationSeconds: 86400"), 1, &["no ready endpoint for 24h1m"]);
    for limit in ["", ", tolerationSeconds: 86401"] {
        assert_ends(&tolerating(limit), 1, &["for good", "change spec.template.spec.tolerations of Deployment web"]);
    }
}

#[test]
fn a_pod_that_stays_in_a_lost_zone_is_told_as_such() {
    let tolerant =
        deployment("", "tolerations: [{operator: Exists}], nodeName: node-0").replace("Deployment", "DaemonSet");
    assert_ends(&check(&tolerant, &[]), 1, &["for good", "is on a node that is unreachable"]);
}

#[test]
fn the_last_node_of_a_large_zone_is_waited_for() {
    let pools = "cluster: {nodePools: [{name: a, count: 150, zones: [a]}, {name: b, count: 1, zones: [b]}]}";
    let apps = (0..12).map(|number| (deployment("", "") + SERVICE + "---\n").replace("web", &format!("web{number}")));
    let report = check_with(&String::from_iter(apps), "", pools, &["own.yaml", "--format", "json"]).json();
    let services = report["scenarios"][0]["services"].as_array().unwrap();
    assert!(services.iter().all(|it| it["recovers"] == true), "{services:?}");
    assert!(services.iter().any(|it| it["longestOutageSeconds"].as_f64() > Some(20.0 * 60.0)), "{services:?}");
}

#[test]
fn a_budget_that_blocks_drains_is_told_once() {
    for (limit, field) in [("maxUnavailable: 0", "spec.maxUnavailable"), ("minAvailable: 3", "spec.minAvailable")] {
        let output = check(&(deployment("replicas: 3", SPREAD) + &budget(limit)), &[]);
        assert_ends(&output, 1, &["blocked-drain: PodDisruptionBudget web", "2 more trials", field]);
    }
}

#[test]
fn replicas_in_one_zone_go_with_it() {
    let pinned =
        deployment("replicas: 3", "nodeSelector: {topology.kubernetes.io/zone: zone-1}") + &budget("maxUnavailable: 1");
    assert_ends(
        &check(&pinned, &[]),
        1,
        &["for good in the loss of zone zone-1", "all of its 3 pods in the zone", "spec.template.spec.nodeSelector"],
    );
}

#[test]
fn a_rollout_needs_room_to_surge() {
    let output = check(&deployment("replicas: 3", ""), &["small.yaml"]);
    assert_ends(
        &output,
        1,
        &["blocked-rollout: Deployment web", "no room to surge", "rollingUpdate.maxUnavailable", "Insufficient cpu"],
    );
    assert_ends(
        &check(&deployment("replicas: 3, strategy: {rollingUpdate: {maxUnavailable: 1}}", ""), &["small.yaml"]),
        0,
        &[],
    );
}

#[test]
fn a_volume_pins_its_pods_to_a_lost_zone() {
    let claim = |mode| {
        format!(
            "---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}}, spec: {{storageClassName: gp3, accessModes: [{mode}], resources: {{requests: {{storage: 1Gi}}}}}}}}\n"
        )
    };
    let app = deployment(
        "replicas: 3",
        &format!("{SPREAD}, volumes: [{{name: v, persistentVolumeClaim: {{claimName: data}}}}]"),
    ) + &budget("maxUnavailable: 1");
    assert_ends(
        &check(&(claim("ReadWriteOnce") + &app), &[]),
        1,
        &["the volume of PersistentVolumeClaim data pins", "spec.storageClassName"],
    );
    assert_ends(&check(&(claim("ReadWriteMany") + &app), &[]), 0, &[]);
}

#[test]
fn what_does_not_come_up_fails() {
    let needy = sound().replace("image: i,", "image: i, envFrom: [{configMapRef: {name: conf}}],");
    assert_ends(
        &check(&needy, &[]),
        1,
        &["not-up: Deployment web", "there is no ConfigMap conf", "not checked: Service web"],
    );
}

#[test]
fn an_upgrade_is_pruned_and_may_be_refused() {
    let from = ["--from", "old.yaml"];
    assert_ends(&check(&sound().replace("image: i", "image: j"), &from), 0, &["an upgrade, "]);
    let relabelled = sound().replace(
        "selector: {matchLabels: {app: web}}, template: {metadata: {labels: {",
        "selector: {matchLabels: {v: b}}, template: {metadata: {labels: {v: b, ",
    );
    assert_ends(&check(&relabelled, &from), 1, &["refused-edit: Deployment web", "spec.selector", "immutable"]);
    let renamed = sound().replacen("name: web", "name: www", 1);
    assert_ends(
        &check(&renamed, &from),
        1,
        &["in the upgrade", "Deployment web is deleted before another pod is ready"],
    );
    let recreated = sound().replace("replicas: 3", "replicas: 3, strategy: {type: Recreate}");
    assert_ends(&check(&recreated, &[]), 1, &["in the restart of Deployment web", "spec.strategy.type"]);
}

#[test]
fn what_is_accepted_does_not_fail_as_a_warning() {
    let blocked = deployment("replicas: 3", SPREAD) + &budget("maxUnavailable: 0");
    assert_ends(&check(&blocked, &["--strict", "--accept", "blocked-drain:PodDisruptionBudget/web"]), 0, &["accepted"]);
}

#[test]
fn a_hook_cannot_have_what_is_applied_after_it() {
    let hooked = |event: &str| {
        sound()
            + &format!(
                "---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: migrator}}}}\n---\n{{apiVersion: batch/v1, kind: Job, \
                metadata: {{name: migrate, annotations: {{helm.sh/hook: {event}}}}}, spec: {{template: {{spec: \
                {{serviceAccountName: migrator, restartPolicy: Never, containers: [{{name: c, image: i}}]}}}}}}}}\n"
            )
    };
    assert_ends(
        &check(&hooked("pre-install"), &[]),
        1,
        &["failed-hook: Job migrate", "serviceaccount \"migrator\" not found"],
    );
    assert_ends(&check(&hooked("pre-upgrade"), &["--from", "old.yaml"]), 1, &["Helm would stop there in the upgrade"]);
    assert_ends(&check(&hooked("post-install"), &["--strict"]), 0, &[]);
}

#[test]
fn an_endpoint_counts_only_at_a_port_that_it_has() {
    let release = |port: &str, target: &str| {
        sound().replace("image: i,", &format!("image: i, ports: [{{name: {port}, containerPort: 80}}],"))
            + &SERVICE.replace("port: 80", &format!("port: 80, targetPort: {target}"))
    };
    let renamed = check_with(&release("web", "web"), &release("http", "http"), "", &["--from", "old.yaml"]);
    assert_ends(&renamed, 1, &["outage: Service web", "in the upgrade", "spec.ports.targetPort"]);
    assert_ends(&check_with(&release("web", "wbe"), "", "", &["--strict"]), 1, &["not checked: Service web"]);
}

#[test]
fn a_slow_program_needs_a_probe() {
    let slow = "pods: [{selector: app=web, readyAfter: 40s}]";
    assert_ends(
        &check_with(&(sound() + SERVICE), "", slow, &["own.yaml"]),
        0,
        &["warning: Deployment web takes time to start"],
    );
    let probed = sound().replace("image: i,", "image: i, readinessProbe: {tcpSocket: {port: 80}},") + SERVICE;
    assert_ends(&check_with(&probed, "", slow, &["own.yaml", "--strict"]), 0, &[]);
}

#[test]
fn what_is_slow_to_be_available_is_waited_for() {
    let patient = sound().replace("replicas: 3", "replicas: 3, minReadySeconds: 900, progressDeadlineSeconds: 1800");
    assert_ends(&check(&patient, &["--strict"]), 0, &[]);
    let ordered =
        sound().replace("Deployment", "StatefulSet").replace("replicas: 3", "replicas: 3, minReadySeconds: 900");
    assert_ends(&check(&ordered, &["--strict"]), 0, &[]);
}

#[test]
fn a_scenarios_invariants_hold_in_every_trial() {
    let scenario = "steps: [{enable: up}]\ninvariants: [{name: up, kind: Deployment, enabled: false, tolerate: 500ms, \
        always: 'items.exists(d, has(d.status.readyReplicas))'}]";
    let (renamed, flags) =
        (sound().replacen("name: web", "name: www", 1) + SERVICE, ["own.yaml", "--from", "old.yaml"]);
    let recreated = sound().replace("replicas: 3", "replicas: 3, strategy: {type: Recreate}") + SERVICE;
    let output = check_with(&(sound() + SERVICE), &renamed, scenario, &flags);
    assert_ends(
        &output,
        1,
        &["up: ", "this is in the upgrade", "towtank check app.yaml own.yaml --seed", "--from=old.yaml"],
    );
    assert_ends(
        &check_with(&recreated, "", scenario, &["own.yaml", "--accept", "outage:Service/web"]),
        1,
        &["this is in the restart of Deployment web", "outage:Service/web, but not all was checked"],
    );
}

#[test]
fn the_cause_is_what_keeps_the_pods_together() {
    let required = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: \
        [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-1]}]}]}}}";
    assert_ends(&check(&deployment("replicas: 3", required), &[]), 1, &["spec.template.spec.affinity.nodeAffinity"]);
    let on_one = deployment("replicas: 3", "nodeSelector: {kubernetes.io/hostname: node-0}");
    let output = check(&on_one, &[]);
    assert_ends(&output, 1, &["on that node", "spec.template.spec.nodeSelector"]);
    assert!(!output.out.contains("topologySpreadConstraints"));
}

#[test]
fn an_upgrade_from_a_dump_removes_only_what_was_applied() {
    let live = "uid: u, resourceVersion: '1', creationTimestamp: '2025-01-01T00:00:00Z'";
    let claim = |metadata: &str, more: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data, {metadata}}}, \
            spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}, {more}}}}}\n"
        )
    };
    let dump = claim(live, "storageClassName: gp3, volumeMode: Filesystem")
        + &format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: other, {live}}}}}\n---\n")
        + &deployment("replicas: 3", &format!("{SPREAD}, priorityClassName: high")).replacen(
            "name: web",
            &format!("name: web, {live}"),
            1,
        );
    let output = check_with(&(sound() + SERVICE + &claim("", "")), &dump, "", &["--from", "old.yaml"]);
    assert_ends(&output, 0, &["an upgrade, "]);
    assert!(!output.out.contains("the upgrade deletes") && !output.out.contains("not up"), "{}", output.out);
}

#[test]
fn an_unknown_kind_may_move_to_another_version() {
    let issuer = |version| format!("{{apiVersion: example.com/{version}, kind: Issuer, metadata: {{name: a}}}}");
    let output =
        check_with(&issuer("v2"), &issuer("v1alpha2"), "", &["--from", "old.yaml", "--unknown-kinds", "store"]);
    assert_ends(&output, 0, &[]);
    assert!(!output.out.contains("the upgrade deletes"), "{}", output.out);
}

#[test]
fn manifests_that_were_not_rendered_are_no_pass() {
    assert_eq!(check_with("", "", "", &["small.yaml"]).err.trim(), "error: app.yaml is empty");
}
