//! HorizontalPodAutoscalers, and the `load` step.

use crate::support::{WEB, passes, run};

/// Three pods that ask for 100m each, under an autoscaler with these fields added to its spec; and then the steps.
#[track_caller]
fn scales(spec: &str, steps: &[&str]) {
    let web = WEB.replace("image: 'web:1'", "image: 'web:1', resources: {requests: {cpu: 100m}}");
    passes(&[&[&web, "settle", &autoscaler(spec)], steps].concat());
}

fn autoscaler(spec: &str) -> String {
    format!(
        "apply: {{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: web}}, spec: {{maxReplicas: 30, \
         scaleTargetRef: {{apiVersion: apps/v1, kind: ReplicaSet, name: web}}, {spec}}}}}"
    )
}

fn size(replicas: u32) -> String {
    format!("expect: {{kind: rs, match: {{spec: {{replicas: {replicas}}}}}}}")
}

fn cpu(total: &str) -> String {
    format!("load: {{selector: app=web, metric: cpu, total: {total}}}")
}

fn reason(condition: &str, reason: &str) -> String {
    format!("expect: {{kind: hpa, match: {{status: {{conditions: [{{type: {condition}, reason: {reason}}}]}}}}}}")
}

const CPU: &str = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}}";
const QUEUE: &str = "{type: External, external: {metric: {name: queue, selector: {matchLabels: {topic: a}}}, \
    target: {type: AverageValue, averageValue: 10}}}";

#[test]
fn a_load_within_a_tenth_of_the_target_changes_nothing() {
    scales(&format!("metrics: [{CPU}]"), &[&cpu("325m"), "settle", &size(3), &cpu("340m"), "settle", &size(4)]);
}

#[test]
fn without_a_behaviour_it_doubles_each_round_up_to_the_maximum() {
    let limited = reason("ScalingLimited", "TooManyReplicas");
    let steps = [&cpu("9"), "advance: 16s", &size(6), "advance: 15s", &size(12), "settle", &size(30), &limited];
    scales(&format!("metrics: [{CPU}]"), &steps);
}

#[test]
fn policies_limit_the_rate_in_both_directions() {
    let behaviour = "behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 60}]}, \
        scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Percent, value: 50, periodSeconds: 60}]}}";
    let up = [&cpu("800m"), "advance: 70s", &size(5), "advance: 10s", &size(7), "settle", &size(8)];
    let down = ["advance: 2m", &cpu("100m"), "advance: 20s", &size(4), "advance: 60s", &size(2)];
    scales(&format!("metrics: [{CPU}], {behaviour}"), &[&up[..], &down].concat());
}

#[test]
fn a_window_delays_a_rise_and_a_disabled_direction_never_moves() {
    let behaviour = "behavior: {scaleUp: {stabilizationWindowSeconds: 60}, scaleDown: {selectPolicy: Disabled}}";
    let steps = [&cpu("500m"), "advance: 70s", &size(3), "advance: 10s", &size(5), &cpu("1m"), "advance: 1h", &size(5)];
    scales(&format!("metrics: [{CPU}], {behaviour}"), &steps);
}

#[test]
fn a_metric_reads_only_the_series_that_its_selector_matches() {
    let series = |topic, total| format!("load: {{metric: queue, labels: {{topic: {topic}}}, total: {total}}}");
    scales(&format!("metrics: [{QUEUE}]"), &[&series("a", 50), &series("b", 900), "settle", &size(5)]);
}

#[test]
fn the_highest_of_several_metrics_wins() {
    let metrics = "metrics: [{type: Pods, pods: {metric: {name: hits}, target: {type: AverageValue, averageValue: 10}}}, \
        {type: Object, object: {metric: {name: hits}, describedObject: {apiVersion: v1, kind: Service, name: web}, \
        target: {type: AverageValue, averageValue: 100}}}]";
    let on_service = |total| format!("load: {{metric: hits, kind: svc, name: web, total: {total}}}");
    let on_pods = "load: {metric: hits, kind: rs, name: web, total: 50}";
    scales(metrics, &[on_pods, &on_service(400), "settle", &size(5), &on_service(700), "settle", &size(7)]);
}

#[test]
fn a_metric_that_cannot_be_read_stops_a_fall_but_not_a_rise() {
    let unread = reason("ScalingActive", "FailedGetExternalMetric");
    let steps = [&cpu("100m"), "advance: 1h", &size(3), &unread, &cpu("500m"), "settle", &size(5)];
    scales(&format!("metrics: [{CPU}, {QUEUE}]"), &steps);
}

#[test]
fn a_target_is_kept_within_bounds_unless_it_is_at_zero() {
    let stop = "scale: {kind: rs, name: web, replicas: 0}";
    let steps = ["settle", &size(4), stop, "settle", &size(0), &reason("ScalingActive", "ScalingDisabled")];
    scales("minReplicas: 4", &steps);
}

#[test]
fn a_steady_load_costs_no_work() {
    let reconciles = |time: &str| {
        let report = run(&[
            WEB,
            &autoscaler(&format!("metrics: [{QUEUE}]")),
            "load: {metric: queue, labels: {topic: a}, total: 30}",
            time,
        ]);
        towtank::internal::Rendering(&report).json()["stats"]["reconciles"].clone()
    };
    assert_eq!(reconciles("advance: 10m"), reconciles("advance: 50m"));
}
