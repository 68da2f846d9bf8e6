//! Reports, to the letter. After a wanted change: `INSTA_UPDATE=always cargo test -p towtank-tests reports`.

use insta::assert_snapshot;
use towtank::{Options, Scenario};

use crate::support::{WEB, db, file, run, run_with};

fn shipped(path: &str) -> String {
    let text = std::fs::read_to_string(format!("../{path}")).unwrap();
    Scenario::parse(path, &text).unwrap().run(&Options::default()).unwrap().to_string()
}

#[test]
fn a_stale_cache() {
    assert_snapshot!(shipped("scenarios/informers/stale-informer-cache.yaml"));
}

#[test]
fn a_cache_that_was_never_listed() {
    assert_snapshot!(shipped("scenarios/revisions/controllerrevision-sync-race.yaml"));
}

#[test]
fn a_fight_over_a_pod() {
    assert_snapshot!(shipped("scenarios/ownership/selector-overlap.yaml"));
}

#[test]
fn a_failed_match() {
    let expect = "expect: {kind: sts, name: db, match: {status: {readyReplicas: 2, replicas: 2}}}";
    assert_snapshot!(run(&["crash: scheduler", &db("replicas: 2"), "settle", expect]));
}

#[test]
fn a_wrong_count() {
    assert_snapshot!(run(&[
        WEB,
        "settle",
        "scale: {kind: rs, name: web, replicas: 2}",
        "settle",
        "expect: {kind: Pod, count: 3}"
    ]));
}

#[test]
fn plain_manifests() {
    assert_snapshot!(shipped("scenarios/manifests/web-replicaset.yaml"));
}

#[test]
fn a_misspelt_key() {
    assert_snapshot!(Scenario::parse("web.yaml", "steps:\n  - expect: {kind: Pod, cuont: 3}\n").err().unwrap());
}

#[test]
fn keeping_the_trace_changes_nothing() {
    let text = file("", &[&WEB.replace("replicas: 3", "replicas: 1500"), "settle", "expect: {kind: Pod, count: 1}"]);
    let [without, with] =
        [Options::default(), Options::default().keep_trace()].map(|options| run_with(&text, &options));
    assert_eq!((without.digest(), without.to_string()), (with.digest(), with.to_string()));
}

#[test]
fn the_readme_shows_real_output() {
    let readme = std::fs::read_to_string("../README.md").unwrap();
    let report = shipped("scenarios/informers/stale-informer-cache.yaml");
    assert!(readme.contains(report.trim_end()), "the README should show:\n{report}");
}
