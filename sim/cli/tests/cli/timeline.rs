//! What is in the file that `--html` writes. How a browser shows it is tested in tests/timeline.

use std::fs;

use serde_json::{Value, json};

use crate::towtank;

const HOSTILE: &str = include_str!("../../../../tests/timeline/hostile.yaml");
const STALE: &str = include_str!("../../../../scenarios/informers/stale-informer-cache.yaml");

/// The page without its data, and the data as it is written there.
fn page_of(scenario: &str) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s.yaml"), scenario).unwrap();
    let output = towtank(&folder, &["run", "s.yaml", "--html", "t.html"]);
    assert!(output.code < 2, "{}", output.err);
    let page = fs::read_to_string(folder.path().join("t.html")).unwrap();
    let (head, rest) = page.split_once(r#"<script type="application/json" id="data">"#).unwrap();
    let (data, tail) = rest.split_once("</script>").unwrap();
    (format!("{head}{tail}"), data.to_owned())
}

fn runs_of(scenario: &str) -> Value {
    serde_json::from_str::<Value>(&page_of(scenario).1).unwrap()["runs"].take()
}

fn event<'a>(run: &'a Value, entry: &Value) -> &'a Value {
    run["events"].as_array().unwrap().iter().find(|event| event["entry"] == *entry).unwrap()
}

#[test]
fn hostile_text_is_escaped_and_reaches_nothing_but_the_data() {
    let (page, data) = page_of(HOSTILE);
    assert!(!data.contains('<'));
    assert_eq!(page, page_of(STALE).0);
    let data: Value = serde_json::from_str(&data).unwrap();
    assert_eq!(data["name"], r#"</title></script><img src=x onerror="window.broken=1">"#);
    assert_eq!(data["description"], "<!--<script> /* DATA */ /* SCRIPT */ <b>bold</b>");
}

#[test]
fn the_violating_run_comes_first_with_the_entries_of_its_chain() {
    let runs = runs_of(STALE);
    let run = &runs[0];
    let violation = &runs[0]["violation"];
    assert!(runs[1]["violation"].is_null() && runs[1]["events"].is_array());
    assert_eq!(violation["story"].as_array().unwrap().last().unwrap()["entries"], json!([violation["culprit"]]));
    assert_eq!(event(run, &violation["culprit"])["reconcile"], violation["view"]["entry"]);
    let pods = violation["view"]["caches"].as_array().unwrap().iter().find(|it| it["kind"] == "Pod").unwrap();
    let missed = pods["missed"].as_array().unwrap();
    assert_eq!(pods["state"], format!("{} writes behind", missed.len()));
    assert!(missed.iter().map(|entry| event(run, entry)).all(|it| it["type"] == "write" && it["kind"] == "Pod"));
}

#[test]
fn faults_that_overlap_each_end_at_their_own_time() {
    let runs = runs_of(
        "steps: [pause: {process: scheduler, for: 3s}, pause: {process: scheduler, for: 1s}, \
         crash: {process: node-0, for: 2s}, advance: 5s]",
    );
    let micros = |entry| event(&runs[0], entry)["micros"].as_i64().unwrap();
    let spans = runs[0]["faults"].as_array().unwrap().iter().map(|it| micros(&it["ended"]) - micros(&it["began"]));
    assert_eq!(spans.collect::<Vec<_>>(), [3_000_000, 1_000_000, 2_000_000]);
}

#[test]
fn a_page_is_of_one_scenario_and_overwrites_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s.yaml"), STALE).unwrap();
    for (arguments, words) in [
        (&["run", "s.yaml", "--html", "./s.yaml"][..], "is an input"),
        (&["run", "s.yaml", "s.yaml", "--html", "t.html"], "--html takes one scenario"),
        (&["run", "s.yaml", "--trace", "t", "--html", "t"], "two outputs would go to t"),
    ] {
        let output = towtank(&folder, arguments);
        assert!(output.code == 2 && output.err.contains(words), "{}", output.err);
    }
    assert_eq!(fs::read_to_string(folder.path().join("s.yaml")).unwrap(), STALE);
}
