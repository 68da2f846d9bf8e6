//! That a run ends, that its story tells the cause, and that a counterexample stays one.

use towtank::internal::Rendering;
use towtank::{Options, Report};

use crate::support::{WEB, assert_says, db, file, passes, pod, run, run_with};

const AUTOSCALER: &str = "apply: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, \
    spec: {maxReplicas: 6, scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: web}, \
    metrics: [{type: Pods, pods: {metric: {name: hits}, target: {type: AverageValue, averageValue: '1'}}}]}}";

fn cron_job(schedule: &str) -> String {
    format!(
        "apply: {{apiVersion: batch/v1, kind: CronJob, metadata: {{name: report}}, spec: {{schedule: '{schedule}', \
         jobTemplate: {{spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: c, image: i}}]}}}}}}}}}}}}"
    )
}

#[test]
fn settle_ends_whatever_is_kept_from_a_controller_that_comes_round() {
    let held = ["HorizontalPodAutoscaler", "ReplicaSet", "Pod", "Namespace", "CronJob", "Job"];
    let held = held.map(|kind| format!("hold: {{process: controller-manager, kind: {kind}}}"));
    let others = ["partition: controller-manager", "fail: {kind: hpa, times: 100000, for: 30m}", "pause: informer"];
    for fault in held.iter().map(String::as_str).chain(others) {
        let load = "load: {metric: hits, selector: app=web, total: 5}";
        let steps = [WEB, AUTOSCALER, &cron_job("*/5 * * * *"), "settle", fault, load, "settle"];
        let report = run_with(&file("ignore: [no-surplus-pods]", &steps), &Options::default());
        assert!(report.passed(), "{report}");
    }
}

#[test]
fn what_merely_comes_round_for_long_is_no_hot_loop() {
    for (cluster, steps) in [("{controllerManagers: 2}", vec![]), ("{}", vec![WEB, AUTOSCALER])] {
        let head = format!("cluster: {cluster}\nmaxEvents: 2000");
        let report = run_with(&file(&head, &[steps, vec!["advance: 12h"]].concat()), &Options::default());
        assert!(report.passed(), "{report}");
    }
}

#[test]
fn a_day_that_no_month_has_never_comes() {
    for schedule in ["0 0 30 2 *", "* * 31 4,6,9,11 *", "0 0 30-31 feb ?"] {
        passes(&[&cron_job(schedule), "advance: 24h", "expect: {kind: Job, count: 0}"]);
    }
}

#[test]
fn a_story_tells_of_the_refusal_and_who_refused() {
    let quota = "apply: {apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: '2'}}}";
    let report = run(&[quota, WEB, "settle", "expect: {kind: Pod, count: 3}"]);
    assert_says(report, &["create ResourceQuota small", "is refused with 403", "exceeded quota: small"]);
}

/// The report of these steps, after a quota has kept `web` from making pods.
fn past_a_quota(steps: &[&str]) -> Report {
    let quota = "apply: {apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: '0'}}}";
    run(&[&[quota, "settle", WEB, "settle"], steps].concat())
}

#[test]
fn a_report_tells_of_a_retry_only_while_it_is_awaited() {
    let (expect, lift) = ("expect: {kind: Pod, count: 9}", "delete: {kind: quota, name: small}");
    let report = past_a_quota(&[expect]);
    let words = ["replicaset has failed to sync web, and tries again within ", "s: 403 Forbidden"];
    assert_says(&report, &words);
    assert_says(&Rendering(&report).json()["violations"][0]["message"], &words);
    let cut_off = "partition: {process: controller-manager, kind: Pod}";
    for steps in [
        &[lift, "settle", expect][..],
        &["delete: {kind: rs, name: web}", "settle", expect],
        &["crash: controller-manager", expect],
        &["pause: replicaset", expect],
        &[lift, cut_off, "scale: {kind: rs, name: web, replicas: 2}", "advance: 1s", expect],
        &["scale: {kind: rs, name: mistyped, replicas: 2}"],
    ] {
        let report = past_a_quota(steps);
        assert!(!report.passed() && !report.to_string().contains("failed to sync"), "{report}");
    }
}

#[test]
fn of_many_retries_a_report_tells_first_of_those_that_concern_it() {
    let mut steps = Vec::from_iter((0..9).map(|number| WEB.replace("web", &format!("app{number}"))));
    steps.extend(["settle", "expect: {kind: rs, name: web, match: {status: {replicas: 3}}}"].map(String::from));
    let report = past_a_quota(&Vec::from_iter(steps.iter().map(String::as_str)));
    assert_says(report, &["failed to sync web,", "failed to sync app2,", "and 6 more failed syncs"]);
}

#[test]
fn a_story_tells_of_the_pod_that_was_preempted() {
    let large = |name, class| pod(name, class).replace("image: i", "image: i, resources: {requests: {cpu: '20'}}");
    let class = "apply: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}";
    let (low, high) = (large("name: low", ""), large("name: high", "priorityClassName: high"));
    let steps = [class, &low, "settle", &high, "settle", "expect: {kind: Pod, name: low}"];
    let report = run_with(&file("cluster: {nodes: 1}", &steps), &Options::default());
    assert_says(report, &["delete Pod low: it is preempted, to make room for Pod high"]);
}

#[test]
fn a_story_has_the_value_that_matters_whole() {
    let long = "x".repeat(150);
    let map =
        |end| format!("apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{key: {long}{end}}}}}");
    let report = run(&[&map("-old"), &map("-new"), "expect: {kind: cm, name: c, match: {data: {key: other}}}"]);
    assert_says(report, &["-old\" → ", "-new\""]);
}

#[test]
fn a_story_finds_a_cause_that_lies_far_back() {
    let steps =
        [WEB, "settle", "scale: {kind: rs, name: web, replicas: 2}", "advance: 12h", "expect: {kind: Pod, count: 3}"];
    let report = run_with(&file("cluster: {controllerManagers: 2}", &steps), &Options::default());
    assert_says(report, &["scale ReplicaSet web: spec.replicas 3 → 2"]);
}

#[test]
fn a_story_leaves_out_a_fault_that_the_failure_does_not_need() {
    let steps = ["pause: node-ttl", "hold: {process: scheduler, kind: Secret}", "pause: scheduler", WEB, "settle"];
    let report = run(&[&steps[..], &["expect: {kind: Pod, match: {status: {phase: Running}}}"]].concat()).to_string();
    assert_says(&report, &["pause scheduler", "2 faults that the failure does not need"]);
    assert!(!report.contains("pause node-ttl"), "{report}");
}

/// It fails on the seeds that put the pod on `node-0`.
fn lucky(head: &str, options: &Options) -> Report {
    let expect = "expect: {kind: Pod, that: \"items[0].spec.nodeName != 'node-0'\"}";
    run_with(&file(head, &[&pod("name: web", ""), "settle", expect]), options)
}

#[test]
fn a_counterexample_that_passes_on_its_seed_is_tried_on_others_unless_one_is_given() {
    let seed = (0..).find(|seed| lucky("", &Options::default().seed(*seed)).passed()).unwrap();
    assert!(lucky(&format!("seed: {seed}"), &Options::default()).passed());
    for mark in ["counterexample: {violates: expect}", "name: web-counterexample"] {
        let report = lucky(&format!("seed: {seed}\n{mark}"), &Options::default());
        assert_eq!(report.violated(), Some("expect"));
        assert_says(report, &["was tried on others"]);
        assert!(lucky(mark, &Options::default().seed(seed)).passed());
    }
}

#[test]
fn an_own_invariant_wins_a_clash_of_names() {
    for name in ["adoption", "converged"] {
        let head = format!("invariants: [{{name: {name}, kind: Pod, atRest: size(items) == 2}}]");
        let report = run_with(&file(&head, &[WEB]), &Options::default());
        assert_eq!(report.violated(), Some(name));
        assert_says(report, &["size(items) == 2"]);
    }
}

#[test]
fn a_counterexample_whose_last_step_is_refused_on_some_seeds_is_tried_on_others() {
    let budget = "apply: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, \
        spec: {minAvailable: 1, selector: {}}}";
    let steps = [&pod("name: web", ""), budget, "settle", "drain: node-0"];
    for seed in 0..8 {
        let head = format!("seed: {seed}\ncounterexample: {{violates: expect}}");
        assert_eq!(run_with(&file(&head, &steps), &Options::default()).violated(), Some("expect"));
    }
}

#[test]
fn a_check_of_many_objects_is_accepted_for_one_only_if_it_holds_without_that() {
    let violated = |name| {
        let head = format!(
            "invariants: [{{name: few, kind: Pod, always: size(items) <= 2}}]\nignore: [{{check: few, {name}}}]"
        );
        run_with(&file(&head, &[&pod("name: lone", ""), WEB]), &Options::default()).violated().map(String::from)
    };
    assert_eq!(violated("kind: rs, name: web"), None);
    assert_eq!(violated("kind: Pod, name: lone").as_deref(), Some("few"));
}

#[test]
fn a_partition_need_not_hold_while_its_set_is_deleted() {
    let update = "patch: {kind: sts, name: db, merge: {spec: {template: {metadata: {annotations: {a: b}}}}}}";
    let set = db("replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}");
    passes(&[&set, "settle", update, "settle", "delete: {kind: sts, name: db, cascade: foreground}"]);
}

#[test]
fn a_kubelet_that_restarts_gives_no_pod_the_address_of_another() {
    let distinct = "expect: {kind: Pod, count: 2, that: 'items[0].status.podIP != items[1].status.podIP'}";
    let [old, new] = ["name: z-old", "name: a-new"].map(|name| pod(name, "nodeName: node-0"));
    passes(&[&old, "settle", "crash: node-0", &new, "start: node-0", "settle", distinct]);
}
