//! What `Test::explore` passes, what it sets aside, and what it goes on past.

use std::future::pending;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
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

#[test]
fn an_object_that_is_written_in_only_one_of_two_runs_is_compared_by_its_fields() {
    for labels_after_failure in [true, false] {
        let operator = move |client: Client| async move {
            if note(&client, "tried", 1).await.is_err() == labels_after_failure {
                let accounts = Api::<ServiceAccount>::default_namespaced(client.clone());
                let label = Patch::Merge(serde_json::json!({"metadata": {"labels": {"seen": "yes"}}}));
                while accounts.patch("default", &PatchParams::default(), &label).await.is_err() {}
            }
            careful(client).await
        };
        let test = Test::new().operator("labels", operator).faults(&["fail"]).runs(60).expect_failure("same-end-state");
        assert_says(&test.explore(settle), "metadata.labels.seen of ServiceAccount default is");
    }
}
