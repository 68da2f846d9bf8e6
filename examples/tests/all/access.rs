//! Operators that run as ServiceAccounts.

use std::time::Duration;

use k8s_openapi::api::authentication::v1::{TokenRequest, TokenReview};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::PostParams;
use kube::{Api, Client};
use serde_json::{Value, json};
use towtank::{Cluster, Report, Test};

use crate::{assert_says, note, site};

/// Runs the operator of sites as the account of these manifests.
fn run_with(test: Test, manifests: Vec<Value>) -> Report {
    test.service_account("sites", "sites").run(async move |cluster| {
        manifests.iter().for_each(|manifest| cluster.apply(manifest));
        site::life(cluster).await;
    })
}

#[test]
fn a_written_role_suffices_and_has_no_verb_to_spare() {
    let file = tempfile::NamedTempFile::new().unwrap();
    site::test().runs(20).write_rbac(file.path()).explore(site::life);
    let manifests: Vec<Value> = serde_saphyr::from_multiple(&std::fs::read_to_string(&file).unwrap()).unwrap();
    run_with(site::test(), manifests.clone());

    let mut taken = 0;
    for (role, manifest) in manifests.iter().enumerate() {
        for (index, rule) in manifest["rules"].as_array().into_iter().flatten().enumerate() {
            for verb in rule["verbs"].as_array().unwrap() {
                let mut fewer = manifests.clone();
                let verbs = &mut fewer[role]["rules"][index]["verbs"];
                // A rule must have some verb.
                *verbs = verbs
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| if it == verb { json!("other") } else { it.clone() })
                    .collect();
                let report = run_with(site::test().expect_failure("no-denied-request"), fewer);
                assert_says(&report, &format!(r#""resources":{},"verbs":[{verb}]}}"#, rule["resources"]));
                taken += 1;
            }
        }
    }
    assert_eq!(taken, 9);
}

#[test]
fn an_account_that_is_not_there_is_named() {
    let report = run_with(site::test().expect_failure("no-denied-request"), Vec::new());
    assert_says(&report, "sites runs as the ServiceAccount sites, which does not exist");
}

#[test]
fn a_denial_that_is_ignored_is_still_told() {
    let prober = async |client: Client| assert!(note(&client, "probe", "").await.is_err());
    let test = Test::new().operator("prober", prober).service_account("prober", "probes").ignore("no-denied-request");
    let report = test.run(async |cluster| {
        cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "probes"}}));
    });
    assert_says(&report, r#"cannot create resource "configmaps""#);
}

#[test]
fn a_run_that_fails_writes_no_role() {
    let folder = tempfile::tempdir().unwrap();
    let report = site::test().write_rbac(folder.path().join("role.yaml")).expect_failure("test").run(async |_| false);
    assert_says(&report, "is not written");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

async fn is_good(cluster: &Cluster, token: &str) -> bool {
    let review: TokenReview = serde_json::from_value(json!({"metadata": {}, "spec": {"token": token}})).unwrap();
    let review = Api::all(cluster.client()).create(&PostParams::default(), &review).await.unwrap();
    review.status.unwrap().authenticated == Some(true)
}

#[test]
fn a_token_expires_by_the_clock_of_the_run() {
    Test::new().run(async |cluster| {
        cluster.settle().await;
        let request: TokenRequest =
            serde_json::from_value(json!({"metadata": {}, "spec": {"audiences": [], "expirationSeconds": 600}}))
                .unwrap();
        let accounts = Api::<ServiceAccount>::default_namespaced(cluster.client());
        let issued = accounts.create_token_request("default", &PostParams::default(), &request).await.unwrap();
        let token = issued.status.unwrap().token;
        cluster.advance(Duration::from_mins(10)).await;
        assert!(is_good(&cluster, &token).await);
        cluster.advance(Duration::from_mins(2)).await;
        assert!(!is_good(&cluster, &token).await);
    });
}
