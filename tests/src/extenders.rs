//! Scheduler extenders with canned answers. The parity cases have the protocol.

use towtank::{Options, Scenario};

use crate::support::{WEB, assert_says, file, passes_with, run_with};

fn head(fields: &str) -> String {
    format!(
        "cluster: {{scheduler: {{extenders: [{{urlPrefix: 'http://judge', filterVerb: filter, prioritizeVerb: rank, \
         weight: 100, nodeCacheCapable: true, {fields}}}]}}}}\n\
         http:\n\
         - {{url: 'http://judge/filter', body: {{nodeNames: [node-1, node-2]}}}}\n\
         - {{url: 'http://judge/rank', body: [{{host: node-2, score: 10}}]}}"
    )
}

const ALL_ON_NODE_2: &str = "expect: {kind: Pod, count: 3, match: {spec: {nodeName: node-2}}}";

#[test]
fn its_scores_outweigh_the_spreading() {
    passes_with(&head(""), &[WEB, "settle", ALL_ON_NODE_2]);
}

#[test]
fn pods_wait_while_it_fails_unless_it_is_ignorable() {
    let steps = ["fail: {url: 'http://judge/filter', times: 1000, for: 30s}", WEB, "advance: 20s"];
    let waiting = "expect: {kind: Pod, match: {status: {conditions: [{type: PodScheduled, reason: SchedulerError}]}}}";
    passes_with(&head(""), &[&steps[..], &[waiting, "settle", ALL_ON_NODE_2]].concat());
    passes_with(&head("ignorable: true"), &[&steps[..], &[ALL_ON_NODE_2]].concat());
}

#[test]
fn an_answer_of_the_wrong_type_is_a_failure() {
    passes_with(&head("ignorable: true").replace("[node-1, node-2]", "oops"), &[WEB, "settle", ALL_ON_NODE_2]);
}

#[test]
fn a_canned_answer_is_said_not_to_bind() {
    let text = file(&(head("bindVerb: bind") + "\n- {url: 'http://judge/bind', body: {}}"), &[WEB, "settle"]);
    assert_says(run_with(&text, &Options::default()), &["binds no pod"]);
}

#[test]
fn it_is_not_asked_about_a_pod_without_its_resource() {
    let spread = "expect: {kind: Pod, that: \"items.exists(it, it.spec.nodeName == 'node-0')\"}";
    passes_with(&head("managedResources: [{name: example.com/gpu}]"), &[WEB, "settle", spread]);
}

#[test]
fn a_configuration_that_cannot_be_followed_is_refused() {
    for (configuration, words) in [
        ("{extenders: [{urlPrefix: judge}]}", "must begin with http://"),
        ("{extenders: [{urlPrefix: 'http://a', prioritizeVerb: b}]}", "`weight` must be positive"),
        ("{extenders: [{urlPrefix: 'http://a', filterverb: b}]}", "did you mean `filterVerb`?"),
        ("{extenders: [{urlPrefix: 'http://a', managedResources: [{name: cpu}]}]}", "no extended resource"),
        ("{extenders: [{urlPrefix: 'http://a', bindVerb: b}, {urlPrefix: 'http://c', bindVerb: b}]}", "only one"),
        ("{profiles: [{plugins: {}}]}", "`plugins` is not supported"),
        ("{profiles: [{schedulerName: other}]}", "is not supported"),
    ] {
        let text = file(&format!("cluster: {{scheduler: {configuration}}}"), &["settle"]);
        let outcome = Scenario::parse("bad.yaml", &text).and_then(|it| it.run(&Options::default()));
        assert_says(outcome.map(drop).unwrap_err(), &["bad.yaml:1", words]);
    }
}
