//! What `Test` and `Cluster` promise.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::time::sleep;
use towtank::{Cluster, Objects, Report, Requests, Test};

use crate::{assert_says, note, noted};

const SECOND: Duration = Duration::from_secs(1);

/// Makes `tick-1`, `tick-2`, … a second apart, in a spawned task.
async fn ticker(client: Client) {
    tokio::spawn(async move {
        for tick in 1..=5 {
            sleep(SECOND).await;
            _ = note(&client, &format!("tick-{tick}"), tick).await;
        }
    });
    pending().await
}

fn ticks(cluster: &Cluster) -> Vec<u32> {
    (1..=5).filter(|tick| noted(cluster, &format!("tick-{tick}")).is_some()).collect()
}

async fn settle(cluster: Cluster) {
    cluster.settle().await;
}

fn failure_of<F: Future<Output: towtank::Exit> + 'static>(
    check: &str,
    main: impl Fn(Client) -> F + Send + Sync + 'static,
) -> Report {
    Test::new().operator("op", main).expect_failure(check).run(settle)
}

#[test]
fn a_crash_drops_the_tasks_that_were_spawned() {
    Test::new().operator("ticker", ticker).run(async |cluster| {
        cluster.advance(SECOND * 5 / 2).await;
        cluster.crash("ticker");
        cluster.advance(SECOND * 60).await;
        assert_eq!(ticks(&cluster), [1, 2]);
        cluster.start("ticker");
        cluster.settle().await;
        assert_eq!(ticks(&cluster), [1, 2, 3, 4, 5]);
    });
}

#[test]
fn a_paused_operator_goes_on_where_it_was() {
    Test::new().operator("ticker", ticker).run(async |cluster| {
        cluster.after(Requests::by("ticker").nth(2)).lasting(SECOND * 60).pause("ticker");
        cluster.advance(SECOND * 61).await;
        assert_eq!(ticks(&cluster), [1, 2]);
        cluster.advance(SECOND * 5).await;
        assert_eq!(ticks(&cluster), [1, 2, 3, 4, 5]);
    });
}

#[test]
fn exactly_the_named_requests_fail() {
    Test::new().operator("ticker", ticker).run(async |cluster| {
        cluster.fail(Requests::by("ticker").verb("create").nth(2).times(2), 503);
        cluster.lose_reply(Requests::any().kind("cm").name("tick-5"));
        cluster.settle().await;
        assert_eq!(ticks(&cluster), [1, 4, 5]);
    });
}

#[test]
fn two_operators_keep_time_together() {
    let late = async |client| {
        sleep(SECOND * 7 / 2).await;
        let seen = Api::<ConfigMap>::default_namespaced(Client::clone(&client)).list(&Default::default()).await?;
        note(&client, "seen", seen.iter().filter(|it| it.metadata.name.as_ref().unwrap().starts_with("tick")).count())
            .await
    };
    Test::new().operator("ticker", ticker).operator("late", late).run(async |cluster| {
        cluster.settle().await;
        assert_eq!(noted(&cluster, "seen").unwrap(), "3");
    });
}

#[test]
fn a_panic_in_a_spawned_task_is_a_failure() {
    let report = failure_of("operator-runs", async |_| _ = tokio::spawn(async { panic!("out of cheese") }).await);
    assert_says(&report, "op panicked at examples/tests/all/library.rs");
    assert_says(&report, "out of cheese");
    assert_says(&report, "TOWTANK_SEED=0 cargo test library::a_panic_in_a_spawned_task_is_a_failure");
}

#[test]
fn an_operator_that_exits_with_an_error_is_started_again() {
    Test::new().operator("op", async |client| note(&client, "up", "").await).run(async |cluster| {
        cluster.fail(Requests::by("op"), 500);
        cluster.advance(SECOND * 9).await;
        assert_eq!(noted(&cluster, "up"), None);
        cluster.advance(SECOND * 2).await;
        assert!(noted(&cluster, "up").is_some());
    });
    assert_says(&failure_of("operator-runs", async |_| Err::<(), _>("no licence")), "last with: no licence");
}

#[test]
fn a_hot_loop_is_a_failure() {
    failure_of("no-hot-loop", async |client| while note(&client, "Not A Name", "").await.is_err() {});
}

#[test]
fn a_request_that_is_rejected_for_ever_is_a_failure() {
    let main = async |client| {
        while note(&client, "Not A Name", "").await.is_err() {
            sleep(SECOND * 300).await;
        }
    };
    let report = failure_of("no-endless-rejection", main);
    assert_says(&report, "a lowercase RFC 1123 subdomain");
    Test::new().operator("op", main).ignore("no-endless-rejection").run(settle);
}

#[test]
fn a_finalizer_that_is_never_removed_is_a_failure() {
    failure_of("no-stuck-finalizer", async |client| {
        let maps = Api::<ConfigMap>::default_namespaced(client);
        let held = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held", "finalizers": ["example.com/hold"]}});
        maps.patch("held", &PatchParams::apply("op"), &Patch::Apply(held)).await?;
        maps.delete("held", &Default::default()).await
    });
}

#[test]
fn closures_are_invariants() {
    let is_early = |objects: &Objects| objects.get::<ConfigMap>("tick-3").is_none();
    let test = Test::new().operator("ticker", ticker);
    let report = test.clone().always("two-ticks", is_early).expect_failure("two-ticks").run(settle);
    assert_says(&report, "ticker  create ConfigMap");
    test.at_rest("at-last", move |it| Ok::<_, String>(is_early(it))).expect_failure("at-last").run(async |_| ());
}

#[test]
fn an_invariant_may_name_a_kind_until_the_end_without_its_definition() {
    let test = Test::new().operator("ticker", ticker).always("none", |it| it.values("Tenant").is_empty());
    let report = test.expect_failure("none").run(async |cluster| {
        cluster.settle().await;
        assert_eq!(ticks(&cluster).len(), 5);
    });
    assert_says(&report, "after the last step");
}

#[test]
#[should_panic = "nothing to explore"]
fn an_operator_that_does_nothing_cannot_be_explored() {
    Test::new().operator("op", async |_| ()).explore(settle);
}

#[test]
#[should_panic = "`no-hot-loop` was expected to fail"]
fn another_failure_is_not_the_expected_one() {
    Test::new().expect_failure("no-hot-loop").run(async |_| false);
}

#[test]
fn a_failed_assertion_is_told_with_its_line_and_a_timeline() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("run.html");
    let report = Test::new().operator("ticker", ticker).timeline(&page).expect_failure("test").run(async |cluster| {
        cluster.advance(SECOND * 2).await;
        assert_eq!(ticks(&cluster), [1, 2]);
    });
    assert_says(&report, &format!("library.rs:{}", line!() - 2));
    assert!(std::fs::read_to_string(page).unwrap().contains("tick-1"));
}

#[test]
fn a_test_that_waits_in_vain_ends() {
    assert_says(&Test::new().expect_failure("test").run(async |_| pending::<()>().await), "something that never came");
}

#[test]
fn the_test_has_a_client_and_reads_files() {
    Test::new().nodes(1).run(async |cluster| {
        cluster.apply_file("../scenarios/manifests/web-deployment.yaml");
        cluster.settle().await;
        let pods = Api::<Pod>::default_namespaced(cluster.client()).list(&Default::default()).await?;
        assert!(!pods.items.is_empty());
        assert_eq!(pods.items, cluster.list::<Pod>());
        Ok::<_, kube::Error>(())
    });
}

#[test]
fn the_bare_service_makes_a_client() {
    let main = async |service| note(&Client::new(service, "default"), "bare", "yes").await;
    Test::new().operator_on_service("op", main).run(async |cluster| {
        cluster.settle().await;
        assert_eq!(noted(&cluster, "bare").unwrap(), "yes");
    });
}

#[test]
fn a_misspelt_name_fails_with_a_suggestion() {
    let test = Test::new().operator("ticker", ticker).expect_failure("test");
    assert_says(&test.run(async |cluster| cluster.crash("tickr")), "`ticker`");
    assert_says(&test.run(async |cluster| cluster.hold("ticker", "ConfigMapp")), "`ConfigMap`");
}

#[test]
#[should_panic = "an operator cannot be named `scheduler`"]
fn a_name_belongs_to_one_process() {
    Test::new().operator("scheduler", ticker).run(settle);
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn logs_carry_virtual_time_and_the_process() {
    let (log, main) = (Log::default(), async |_| {
        sleep(SECOND * 90).await;
        tokio::spawn(async { tracing::info!("awake") }).await
    });
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
    tracing::subscriber::with_default(subscriber, || Test::new().operator("sleeper", main).run(settle));
    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(text.starts_with("2025-01-01T00:01:30") && text.contains("process{name=sleeper}"), "{text}");
}
