use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::events::v1::Event;
use kube::CustomResourceExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use towtank::{Cluster, Requests, Test, strategies};
use towtank_examples::site::{self, Site, SiteSpec};

pub(crate) fn test() -> Test {
    Test::new().operator("sites", site::run)
}

fn blog(replicas: i32) -> Site {
    Site::new("blog", SiteSpec { image: "blog:1".into(), replicas })
}

fn available(cluster: &Cluster) -> Option<i32> {
    Some(cluster.get::<Site>("blog")?.status?.available_replicas)
}

pub(crate) async fn life(cluster: Cluster) {
    cluster.apply(&Site::crd());
    cluster.apply(&blog(2));
    cluster.settle().await;
    assert_eq!(available(&cluster), Some(2));
    cluster.edit("blog", |site: &mut Site| site.spec.replicas = 3);
    cluster.settle().await;
    assert_eq!(available(&cluster), Some(3));
}

#[test]
fn it_reports_its_pods_and_takes_them_with_it() {
    test().run(async |cluster| {
        life(cluster.clone()).await;
        assert!(cluster.list::<Event>().iter().any(|it| it.reason.as_deref() == Some("Synced") && it.series.is_some()));
        cluster.delete::<Site>("blog");
        cluster.settle().await;
        assert_eq!(cluster.list::<Pod>(), []);
    });
}

#[test]
fn without_the_garbage_collector_its_deployment_stays() {
    test().without("garbage-collector").run(async |cluster| {
        life(cluster.clone()).await;
        cluster.delete::<Site>("blog");
        cluster.settle().await;
        assert!(cluster.get::<Deployment>("blog").is_some());
    });
}

#[test]
fn a_failed_status_update_is_made_again() {
    test().run(async |cluster| {
        cluster.fail(Requests::by("sites").status().nth(2), 500);
        cluster.apply(&Site::crd());
        cluster.apply(&blog(1));
        cluster.advance(Duration::from_secs(1)).await;
        assert_eq!(available(&cluster), Some(0));
        cluster.settle().await;
        assert_eq!(available(&cluster), Some(1));
    });
}

#[test]
fn it_survives_exploration() {
    test().explore(life);
}

#[test]
fn a_scenario_file_can_name_the_operator() {
    test().run_scenario("scenarios/site-restart.yaml");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn it_converges_after_any_edits_and_faults(steps in prop::collection::vec(
        prop_oneof![strategies::edits(&blog(2)), strategies::faults(&["sites"], &["Site", "Deployment"])],
        0..8,
    )) {
        test().run(async move |cluster| {
            cluster.apply(&Site::crd());
            cluster.take(&steps).await;
            cluster.settle().await;
            assert_eq!(available(&cluster), cluster.get::<Site>("blog").map(|site| site.spec.replicas));
        });
    }
}

/// As nearly every operator would, it makes the Deployment again if its cache still shows the Site.
#[test]
fn a_dependent_of_an_owner_that_is_gone_is_left_to_the_garbage_collector() {
    test().runs(300).explore(async |cluster| {
        cluster.apply(&Site::crd());
        cluster.apply(&blog(1));
        cluster.settle().await;
        cluster.delete::<Site>("blog");
        cluster.settle().await;
    });
}
