use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::CustomResourceExt;
use towtank::{Cluster, Report, Test};
use towtank_examples::database::{self, Database, DatabaseSpec, Mistake};

use crate::assert_says;

fn test(mistake: Option<Mistake>) -> Test {
    Test::new().operator("databases", move |client| database::run(client, mistake))
}

fn orders(replicas: i32) -> Database {
    Database::new("orders", DatabaseSpec { image: "postgres:18".into(), replicas })
}

/// Like the next, it has no fault and no assertion.
async fn create_again(cluster: Cluster) {
    cluster.apply(&Database::crd());
    cluster.apply(&orders(1));
    cluster.settle().await;
    cluster.delete::<Database>("orders");
    cluster.settle().await;
    cluster.apply(&orders(1));
}

async fn scale_in(cluster: Cluster) {
    cluster.apply(&Database::crd());
    cluster.apply(&orders(2));
    cluster.settle().await;
    cluster.apply(&orders(1));
}

async fn life(cluster: Cluster) {
    create_again(cluster.clone()).await;
    cluster.settle().await;
    scale_in(cluster).await;
}

fn found(mistake: Mistake, check: &str, body: impl AsyncFn(Cluster) + Send + Sync + 'static) -> Report {
    let report = test(Some(mistake)).runs(2_000).expect_failure(check).explore(body);
    assert!((1..=3).any(|faults| report.to_string().contains(&format!("shrunk to {faults} fault"))), "{report}");
    report
}

#[test]
fn exploration_finds_the_stale_read() {
    assert_says(&found(Mistake::TrustsItsCache, "same-creates-and-deletes", create_again), "databases deleted");
}

#[test]
fn exploration_finds_the_write_that_is_never_repaired() {
    assert_says(&found(Mistake::InfersTheSecondWrite, "same-end-state", create_again), "Service orders is missing");
}

#[test]
fn exploration_finds_the_state_that_passed_unseen() {
    assert_says(
        &found(Mistake::AwaitsAPassingState, "same-end-state", scale_in),
        "PersistentVolumeClaim data-orders-1 is left over",
    );
}

#[test]
fn the_correct_operator_survives() {
    let runs = std::env::var("RUNS").map_or(300, |runs| runs.parse().unwrap());
    assert_says(&test(None).runs(runs).explore(life), "No failure in");
}

#[test]
fn the_stale_read_loses_the_data_of_the_new_database() {
    let report = test(Some(Mistake::TrustsItsCache)).expect_failure("test").run(async |cluster| {
        cluster.apply(&Database::crd());
        cluster.apply(&orders(1));
        cluster.settle().await;
        cluster.delete::<Database>("orders");
        cluster.freeze("apiserver-1");
        cluster.settle().await;
        cluster.apply(&orders(1));
        cluster.settle().await;
        cluster.route("databases", "apiserver-1");
        cluster.restart("databases");
        cluster.settle().await;
        assert!(cluster.get::<PersistentVolumeClaim>("data-orders-0").is_some(), "the data is gone");
    });
    assert_says(&report, "the data is gone");
}
