use kube::CustomResourceExt;
use towtank::{Cluster, Report, Test};
use towtank_examples::database::{self, Database, DatabaseSpec, Mistake};

use crate::assert_says;

fn test(mistake: Option<Mistake>) -> Test {
    Test::new().operator("databases", move |client| database::run(client, mistake))
}

/// It has no fault and no assertion.
async fn life(cluster: Cluster) {
    let orders = |replicas| Database::new("orders", DatabaseSpec { image: "postgres:18".into(), replicas });
    cluster.apply(&Database::crd());
    cluster.apply(&orders(1));
    cluster.settle().await;
    cluster.delete::<Database>("orders");
    cluster.settle().await;
    cluster.apply(&orders(2));
    cluster.settle().await;
    cluster.apply(&orders(1));
}

fn found(mistake: Mistake) -> Report {
    let report = test(Some(mistake)).runs(2_000).expect_failure().explore(life);
    assert!((1..=3).any(|faults| report.to_string().contains(&format!("shrunk to {faults} fault"))), "{report}");
    report
}

#[test]
fn exploration_finds_the_stale_read() {
    assert_says(&found(Mistake::TrustsItsCache), "databases deleted");
}

#[test]
fn exploration_finds_the_write_that_is_never_repaired() {
    assert_says(&found(Mistake::InfersTheSecondWrite), "Service orders is missing");
}

#[test]
fn exploration_finds_the_state_that_passed_unseen() {
    assert_says(&found(Mistake::AwaitsAPassingState), "PersistentVolumeClaim data-orders-1 is left over");
}

#[test]
fn the_correct_operator_survives() {
    let runs = std::env::var("RUNS").map_or(300, |runs| runs.parse().unwrap());
    assert_says(&test(None).runs(runs).explore(life), "No failure in");
}

#[test]
fn a_stale_server_can_be_scripted() {
    let report = test(Some(Mistake::TrustsItsCache)).expect_failure().run(async |cluster| {
        let orders = Database::new("orders", DatabaseSpec { image: "postgres:18".into(), replicas: 1 });
        cluster.apply(&Database::crd());
        cluster.apply(&orders);
        cluster.settle().await;
        cluster.delete::<Database>("orders");
        cluster.freeze("apiserver-1");
        cluster.settle().await;
        cluster.apply(&orders);
        cluster.settle().await;
        cluster.route("databases", "apiserver-1");
        cluster.restart("databases");
        cluster.settle().await;
        assert!(
            cluster.get::<k8s_openapi::api::core::v1::PersistentVolumeClaim>("data-orders-0").is_some(),
            "the data is gone"
        );
    });
    assert_says(&report, "the data is gone");
}
