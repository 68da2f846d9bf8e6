//! What the ReplicaSet and StatefulSet controllers, the garbage collector, the scheduler and the kubelets do.

use towtank::Options;

use crate::support::{WEB, db, file, passes, pod, run_with, trace};

fn pods(count: usize) -> String {
    format!("expect: {{kind: Pod, count: {count}}}")
}

fn image(name: &str, tag: u32) -> String {
    format!("expect: {{kind: Pod, name: {name}, match: {{spec: {{containers: [{{name: db, image: 'db:{tag}'}}]}}}}}}")
}

fn set_image(tag: u32) -> String {
    format!(
        "patch: {{kind: sts, name: db, strategic: {{spec: {{template: {{spec: {{containers: [{{name: db, image: 'db:{tag}'}}]}}}}}}}}}}"
    )
}

#[test]
fn a_replica_set_adopts_orphans_and_releases_strays() {
    let orphan = pod("name: stray, labels: {app: web}", "");
    let owned = |is: bool| {
        format!("expect: {{kind: Pod, name: stray, that: 'has(items[0].metadata.ownerReferences) == {is}'}}")
    };
    let relabel = "patch: {kind: Pod, name: stray, merge: {metadata: {labels: {app: other}}}}";
    passes(&[&orphan, "settle", WEB, "settle", &pods(3), &owned(true), relabel, "settle", &pods(4), &owned(false)]);
}

#[test]
fn a_replica_set_tries_one_pod_before_it_tries_many() {
    let steps =
        ["fail: {verb: create, kind: Pod, times: 1000}", &WEB.replace("replicas: 3", "replicas: 50"), "advance: 1s"];
    let entries = trace(&run_with(&file("", &steps), &Options::default().keep_trace()));
    let reconciles: Vec<_> = entries.iter().filter(|it| it["type"] == "failure").map(|it| &it["reconcile"]).collect();
    assert!(reconciles.len() > 3 && reconciles.windows(2).all(|pair| pair[0] != pair[1]), "{reconciles:?}");
}

#[test]
fn a_replica_set_gives_up_unready_pods_first() {
    let unready = pod("name: slow, labels: {app: web}, annotations: {towtank/ready-after: never}", "");
    let ready = "expect: {kind: rs, match: {status: {replicas: 2, readyReplicas: 2}}}";
    passes(&[&unready, "settle", WEB, "settle", "scale: {kind: rs, name: web, replicas: 2}", "settle", ready]);
}

#[test]
fn an_ordered_set_waits_for_each_pod_and_a_parallel_one_does_not() {
    let slow =
        |spec| db(spec).replace("{labels: {app: db}}", "{labels: {app: db}, annotations: {towtank/ready-after: 10s}}");
    passes(&[&slow("replicas: 3"), "advance: 5s", &pods(1), "advance: 10s", &pods(2), "settle", &pods(3)]);
    passes(&[&slow("replicas: 3, podManagementPolicy: Parallel"), "advance: 5s", &pods(3)]);
}

#[test]
fn a_rolling_update_stops_at_the_partition() {
    let set = db("replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}");
    passes(&[
        &set,
        "settle",
        &set_image(2),
        "settle",
        &image("db-2", 2),
        &image("db-1", 2),
        "delete: {kind: Pod, name: db-0}",
        "settle",
        &image("db-0", 1),
    ]);
}

#[test]
fn on_delete_updates_only_deleted_pods() {
    let set = db("replicas: 2, updateStrategy: {type: OnDelete}");
    passes(&[
        &set,
        "settle",
        &set_image(2),
        "delete: {kind: Pod, name: db-0}",
        "settle",
        &image("db-0", 2),
        &image("db-1", 1),
    ]);
}

#[test]
fn a_rollback_renumbers_the_old_revision() {
    let revisions = "expect: {kind: ControllerRevision, count: 2, that: 'items.all(r, r.revision in [2, 3])'}";
    passes(&[
        &db("replicas: 2"),
        "settle",
        &set_image(2),
        "settle",
        &set_image(1),
        "settle",
        &image("db-0", 1),
        revisions,
    ]);
}

#[test]
fn claims_outlive_their_pods() {
    let set = db(
        "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]",
    );
    passes(&[
        &set,
        "settle",
        "delete: {kind: sts, name: db}",
        "settle",
        &pods(0),
        "expect: {kind: pvc, count: 2}",
        "expect: {kind: pvc, name: data-db-1}",
    ]);
}

#[test]
fn the_three_cascades_differ_in_what_goes_and_when() {
    let slow = WEB.replace("{labels: {app: web}}", "{labels: {app: web}, annotations: {towtank/stop-after: 10s}}");
    for (cascade, sets_meanwhile, pods_at_last) in [("background", 0, 0), ("foreground", 1, 0), ("orphan", 0, 3)] {
        let delete = format!("delete: {{kind: rs, name: web, cascade: {cascade}}}");
        let meanwhile = format!("expect: {{kind: rs, count: {sets_meanwhile}}}");
        passes(&[
            &slow,
            "settle",
            &delete,
            "advance: 5s",
            &meanwhile,
            &pods(3),
            "settle",
            "expect: {kind: rs, count: 0}",
            &pods(pods_at_last),
        ]);
    }
}

#[test]
fn a_pod_waits_for_a_node_that_is_selected_and_has_room() {
    let big = |name| {
        pod(name, "nodeSelector: {kubernetes.io/hostname: node-1}")
            .replace("image: i", "image: i, resources: {requests: {cpu: 20}}")
    };
    let waits =
        "expect: {kind: Pod, name: b, match: {status: {conditions: [{type: PodScheduled, reason: Unschedulable}]}}}";
    let runs = "expect: {kind: Pod, name: b, match: {spec: {nodeName: node-1}, status: {phase: Running}}}";
    passes(&[
        &big("name: a"),
        "settle",
        &big("name: b"),
        "settle",
        waits,
        "delete: {kind: Pod, name: a}",
        "settle",
        runs,
    ]);
}

#[test]
fn a_pod_exits_as_its_annotations_say() {
    let failing =
        pod("name: p, annotations: {towtank/exit-after: 30s, towtank/exit-code: '3'}", "restartPolicy: Never");
    let phase = |phase| format!("expect: {{kind: Pod, match: {{status: {{phase: {phase}}}}}}}");
    passes(&[&failing, "advance: 29s", &phase("Running"), "advance: 2s", &phase("Failed")]);
}

#[test]
fn a_deleted_namespace_takes_its_contents_along() {
    let namespace = "apply: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
    let gone = ["expect: {kind: ns, name: shop, count: 0}", "expect: {kind: Pod, namespace: shop, count: 0}"];
    passes(&[
        namespace,
        &WEB.replace("{name: web}", "{name: web, namespace: shop}"),
        "settle",
        "delete: {kind: ns, name: shop}",
        "settle",
        gone[0],
        gone[1],
    ]);
}
