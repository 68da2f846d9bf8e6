//! What `Test::explore` passes, what it sets aside, and what it goes on past.

use std::future::pending;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::time::sleep;
use towtank::{Cluster, Test};

use crate::{assert_says, note, noted};

/// Writes its note until that succeeds.
async fn careful(client: Client) {
    while note(&client, "done", 1).await.is_err() {
        sleep(Duration::from_secs(1)).await;
    }
    pending().await
}

/// Tries once to create each of two objects.
async fn careless(client: Client) {
    for name in ["first", "second"] {
        let map = ConfigMap {
            metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
            ..ConfigMap::default()
        };
        _ = Api::default_namespaced(client.clone()).create(&PostParams::default(), &map).await;
    }
    pending().await
}

async fn settle(cluster: Cluster) {
    cluster.settle().await;
}

#[test]
fn an_assertion_that_most_runs_cannot_check_fails_the_search() {
    let ticker = async |client| {
        for tick in 0..20 {
            _ = note(&client, &format!("tick-{tick}"), tick).await;
            sleep(Duration::from_secs(1)).await;
        }
    };
    let test = Test::new().operator("ticker", ticker).faults(&["fail"]).runs(100).expect_failure("inconclusive");
    let report = test.explore(async |cluster| {
        for tick in 0..20 {
            cluster.advance(Duration::from_secs(1)).await;
            assert!(noted(&cluster, &format!("tick-{tick}")).is_some());
        }
    });
    assert_says(&report, "Too little was checked");
}

#[test]
fn an_assertion_that_fails_on_some_seeds_with_no_fault_is_a_failure_even_after_advance() {
    Test::new().operator("careful", careful).faults(&["pause"]).expect_failure("test").explore(async |cluster| {
        cluster.advance(Duration::from_secs(60)).await;
        assert_ne!(fastrand::u8(..16), 7);
    });
}

#[test]
fn a_search_keeps_going_past_a_failure_and_one_can_be_accepted_for_one_object() {
    let test =
        || Test::new().operator("careless", careless).faults(&["fail"]).runs(60).expect_failure("same-end-state");
    let both = test().keep_going().explore(settle);
    assert_says(&both, "same-end-state of ConfigMap first");
    assert_says(&both, "same-end-state of ConfigMap second");
    let rest = test().ignore_for("same-end-state", "ConfigMap", "first").explore(settle);
    assert_says(&rest, "ConfigMap second");
}

/// Creates what it is given for whether its first request has succeeded, and must be found out by a failed one.
fn differs_after_a_failure(objects: fn(bool) -> Value, says: &str) {
    let operator = move |client: Client| async move {
        let objects = objects(note(&client, "tried", 1).await.is_ok());
        for object in objects.as_array().unwrap() {
            let path = format!("/api/v1/namespaces/default/{}s", object["kind"].as_str().unwrap().to_lowercase());
            let request = || kube::core::Request::new(&path).create(&PostParams::default(), object.to_string().into());
            while client.request_text(request().unwrap()).await.is_err() {}
        }
        _ = note(&client, "tried", 1).await;
        pending::<()>().await
    };
    let test = Test::new().operator("fickle", operator).faults(&["fail"]).runs(60).ignore("same-creates-and-deletes");
    assert_says(
        &test.ignore_for("same-end-state", "ConfigMap", "tried").expect_failure("same-end-state").explore(settle),
        says,
    );
}

#[test]
fn a_pods_spec_is_compared() {
    let pod = |is_well| {
        let container = json!({"name": "db", "image": if is_well { "db:2" } else { "db:1" }});
        json!([{"kind": "Pod", "metadata": {"name": "db"}, "spec": {"containers": [container]}}])
    };
    differs_after_a_failure(pod, r#"image of Pod db is "db:1", not "db:2""#);
}

#[test]
fn one_random_name_does_not_hide_the_others_of_its_kind() {
    let maps = |is_well| {
        let names = [format!("random-{}", fastrand::u32(..)), if is_well { "right" } else { "wrong" }.into()];
        names.iter().map(|name| json!({"kind": "ConfigMap", "metadata": {"name": name}})).collect()
    };
    differs_after_a_failure(maps, "ConfigMap right is missing");
}

#[test]
fn an_address_that_no_cluster_hands_out_is_compared() {
    let map = |is_well| {
        let data = json!({"bind": if is_well { "0.0.0.0" } else { "127.0.0.1" }});
        json!([{"kind": "ConfigMap", "metadata": {"name": "db"}, "data": data}])
    };
    differs_after_a_failure(map, "data.bind of ConfigMap db");
}

#[test]
fn an_object_that_is_written_in_only_one_of_two_runs_is_compared_by_its_fields() {
    for labels_after_failure in [true, false] {
        let operator = move |client: Client| async move {
            if note(&client, "tried", 1).await.is_err() == labels_after_failure {
                let accounts = Api::<ServiceAccount>::default_namespaced(client.clone());
                let label = Patch::Merge(json!({"metadata": {"labels": {"seen": "yes"}}}));
                while accounts.patch("default", &PatchParams::default(), &label).await.is_err() {}
            }
            careful(client).await
        };
        let test = Test::new().operator("labels", operator).faults(&["fail"]).runs(60).expect_failure("same-end-state");
        assert_says(&test.explore(settle), "metadata.labels.seen of ServiceAccount default is");
    }
}
