//! What the workload controllers do over minutes and hours. The parity cases cover what takes seconds.

use towtank::Options;

use crate::support::{file, passes, pod, run, run_with, stored};

const DEPLOYMENT: &str = "apply: ../scenarios/manifests/web-deployment.yaml";
const DAEMON_SET: &str = "apply: ../scenarios/manifests/agent-daemonset.yaml";
const CRON_JOB: &str = "apply: ../scenarios/manifests/report-cronjob.yaml";

fn count(kind: &str, count: usize) -> String {
    format!("expect: {{kind: {kind}, count: {count}}}")
}

fn status(kind: &str, fields: &str) -> String {
    format!("expect: {{kind: {kind}, match: {{status: {{{fields}}}}}}}")
}

fn change(kind: &str, name: &str, spec: &str) -> String {
    format!("patch: {{kind: {kind}, name: {name}, merge: {{spec: {{{spec}}}}}}}")
}

fn job(annotations: &str, spec: &str) -> String {
    format!(
        "apply: {{apiVersion: batch/v1, kind: Job, metadata: {{name: work}}, spec: {{template: {{metadata: {{annotations: \
         {{{annotations}}}}}, spec: {{restartPolicy: Never, containers: [{{name: c, image: i}}]}}}}, {spec}}}}}"
    )
}

#[test]
fn a_pause_stops_the_clock_of_the_progress_deadline() {
    let stuck = change("deploy", "web", "template: {metadata: {annotations: {towtank/ready-after: never}}}");
    let [pause, resume] = [true, false].map(|paused| change("deploy", "web", &format!("paused: {paused}")));
    let progress = |reason| status("deploy", &format!("conditions: [{{type: Progressing, reason: {reason}}}]"));
    let resumed = progress("DeploymentResumed");
    let late = progress("ProgressDeadlineExceeded");
    passes(&[
        DEPLOYMENT,
        &stuck,
        "advance: 9m",
        &pause,
        "advance: 1h",
        &resume,
        "advance: 9m",
        &resumed,
        "advance: 2m",
        &late,
    ]);
}

#[test]
fn a_job_backs_off_twice_as_long_each_time_and_then_fails() {
    let failing = job("towtank/exit-code: '1'", "");
    let failed = status("Job", "failed: 7, conditions: [{type: Failed, reason: BackoffLimitExceeded}]");
    passes(&[&failing, "advance: 25s", &count("Pod", 2), "advance: 40s", &count("Pod", 3), "advance: 10m", &failed]);
}

#[test]
fn a_job_counts_more_pods_than_one_sync_takes() {
    let report =
        run_with(&file("cluster: {nodes: 10}", &[&job("", "completions: 600, parallelism: 600")]), &Options::default());
    assert!(report.passed(), "{report}");
    assert_eq!((stored(&report, "Pod").len(), &stored(&report, "Job")[0]["status"]["succeeded"]), (600, &600.into()));
}

#[test]
fn a_resumed_job_gets_a_new_deadline_unless_the_old_one_has_passed() {
    let endless = job("towtank/exit-after: never", "activeDeadlineSeconds: 300");
    let [suspend, resume] = [true, false].map(|suspend| change("Job", "work", &format!("suspend: {suspend}")));
    let (running, failed) = (status("Job", "active: 1"), status("Job", "conditions: [{type: Failed}]"));
    let waits = status("Job", "conditions: [{type: Suspended, status: 'True'}]");
    let suspended = [&endless, "advance: 3m", &suspend, "advance: 1m"];
    passes(&[&suspended[..], &[&resume, "advance: 4m", &running, "advance: 2m", &failed]].concat());
    passes(&[&suspended[..], &["advance: 1h", &waits, &resume, "advance: 1s", &failed]].concat());
}

#[test]
fn a_cron_job_makes_up_only_for_the_latest_run_that_it_missed() {
    let latest = status("CronJob", "lastScheduleTime: '2025-01-01T03:00:00Z'");
    passes(&[CRON_JOB, "crash: {process: controller-manager, for: 3h}", "advance: 3h30s", &count("Job", 1), &latest]);
}

#[test]
fn a_cron_job_whose_runs_overlap_still_settles() {
    let slow = "jobTemplate: {spec: {template: {metadata: {annotations: {towtank/exit-after: 90s}}}}}";
    for (policy, most) in [("Allow", 2), ("Forbid", 1), ("Replace", 1)] {
        let spec = change("cj", "report", &format!("concurrencyPolicy: {policy}, {slow}"));
        let active = format!("expect: {{kind: cj, that: 'size(items[0].status.active) == {most}'}}");
        passes(&[CRON_JOB, &spec, "advance: 130s", &active, "settle"]);
    }
}

#[test]
fn a_cron_job_leaves_no_more_behind_after_a_day_than_after_some_hours() {
    let left = |time| {
        let report = run(&[CRON_JOB, time]);
        assert!(report.passed(), "{report}");
        ["Event", "Job", "Pod"].map(|kind| stored(&report, kind).len())
    };
    let [events_before, ..] = left("advance: 2h30s");
    let [events, jobs, pods] = left("advance: 24h30s");
    assert!(events_before > 100 && events < events_before * 5 / 4, "{events_before} and then {events}");
    assert_eq!((jobs, pods), (1, 1));
}

#[test]
fn the_pods_of_a_deleted_node_are_collected_after_a_minute() {
    let bound = pod("name: p", "nodeName: node-2");
    let steps = [DAEMON_SET, &bound, "settle", "delete: {kind: Node, name: node-2}", "advance: 50s", &count("Pod", 4)];
    passes(&[&steps[..], &["advance: 20s", &count("Pod", 2), &status("ds", "desiredNumberScheduled: 2")]].concat());
}

#[test]
fn a_cordoned_node_is_tainted_and_still_gets_its_daemon() {
    let [cordon, uncordon] = [true, false].map(|is| change("Node", "node-0", &format!("unschedulable: {is}")));
    let tainted = |is| format!("expect: {{kind: Node, name: node-0, that: 'has(items[0].spec.taints) == {is}'}}");
    let ready = status("ds", "numberReady: 3");
    passes(&[&cordon, DAEMON_SET, "settle", &tainted(true), &ready, &uncordon, "settle", &tainted(false)]);
}

#[test]
fn an_event_meets_only_a_fault_that_names_its_kind() {
    let second_write = "pause: {process: scheduler, after: {process: scheduler, nth: 2}}";
    let bound = |name| format!("expect: {{kind: Pod, name: {name}, match: {{status: {{phase: Running}}}}}}");
    passes(&[second_write, &pod("name: a", ""), "settle", &pod("name: b", ""), "settle", &bound("b")]);
    passes(&["fail: {kind: Event}", &pod("name: a", ""), "settle", &bound("a"), &count("Event", 0)]);
}
