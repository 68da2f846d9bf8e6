//! One test for each source of chance in an operator. Those that the C library serves are cured on Linux with glibc.

#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "these operators do what a run must not")]

use std::collections::{BTreeSet, HashSet};
use std::future::ready;
use std::pin::pin;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures_util::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, ResourceExt};
use towtank::{Cluster, Report, Requests, Test};

use crate::{assert_says, note, noted, site};

fn trace(report: &Report) -> String {
    let mut trace = Vec::new();
    report.write_trace(&mut trace).unwrap();
    String::from_utf8(trace).unwrap()
}

/// An operator that stores what it has drawn.
fn drawing<F: Future<Output = String> + 'static>(draw: impl Fn(Client) -> F + Copy + Send + Sync + 'static) -> Test {
    Test::new()
        .keep_trace()
        .operator("op", move |client| async move { note(&client, "drawn", draw(client.clone()).await).await })
}

/// What was drawn is the same for one seed, and differs between seeds if it `varies`.
fn assert_repeats<F: Future<Output = String> + 'static>(
    draw: impl Fn(Client) -> F + Copy + Send + Sync + 'static,
    varies: bool,
) {
    let drawn = |seed| {
        let (sender, drawn) = std::sync::mpsc::channel();
        let report = drawing(draw).seed(seed).run(async move |cluster| {
            cluster.fail(Requests::by("op").verb("list").kind("ConfigMap").times(3), 500);
            cluster.settle().await;
            sender.send(noted(&cluster, "drawn").unwrap())
        });
        (drawn.recv().unwrap(), trace(&report))
    };
    assert_eq!((0..20).map(|_| drawn(0)).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!((0..10).map(|seed| drawn(seed).0).collect::<BTreeSet<_>>().len() > 1, varies);
}

#[test]
fn a_controller_gives_one_trace_in_300_runs() {
    let traces: BTreeSet<_> = (0..300).map(|_| trace(&site::test().keep_trace().run(site::life))).collect();
    assert_eq!(traces.len(), 1);
}

#[test]
fn other_processes_give_the_same_trace() {
    let digests = [site::test().run(site::life), drawing(store_order).run(async |_| ())].map(|it| it.digest());
    let line = format!("digests {digests:?}");
    if std::env::var_os("IS_CHILD").is_some() {
        return println!("{line}");
    }
    for _ in 0..3 {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.env("IS_CHILD", "1").args(["other_processes", "--nocapture"]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(&line));
    }
}

#[test]
fn hash_order_repeats() {
    assert_repeats(async |_| format!("{:?}", (0..20).collect::<HashSet<_>>()), true);
}

#[test]
fn the_clocks_are_virtual() {
    let clocks = async |_| {
        let start = Instant::now();
        tokio::time::sleep(Duration::from_secs(90)).await;
        format!("{} {}", k8s_openapi::jiff::Timestamp::now().strftime("%F %T"), start.elapsed().as_secs())
    };
    assert_repeats(clocks, false);
    drawing(clocks).run(async |cluster: Cluster| {
        cluster.settle().await;
        assert_eq!(noted(&cluster, "drawn").unwrap(), "2025-01-01 00:01:30 90");
    });
}

#[test]
fn other_threads_keep_the_real_clock_and_entropy() {
    let outside =
        || std::thread::spawn(|| (SystemTime::now(), format!("{:?}", (0..50).collect::<HashSet<_>>()))).join().unwrap();
    Test::new().run(async move |cluster| {
        let (first, second) = (outside(), outside());
        assert!(first.0 > cluster.now() + Duration::from_hours(24 * 300) && cluster.now() > UNIX_EPOCH);
        assert_ne!(first.1, second.1);
    });
}

#[test]
fn the_back_off_of_a_watch_repeats() {
    let time_to_list = async |client| {
        let start = Instant::now();
        let events = watcher(Api::<ConfigMap>::all(client), watcher::Config::default()).default_backoff();
        pin!(events.filter(|event| ready(matches!(event, Ok(watcher::Event::InitDone))))).next().await;
        format!("{}", start.elapsed().as_millis() / 100)
    };
    assert_repeats(time_to_list, true);
}

async fn store_order(client: Client) -> String {
    let (store, writer) = reflector::store();
    let events = reflector(writer, watcher(Api::<Namespace>::all(client), watcher::Config::default()));
    tokio::spawn(events.for_each(async |_| ()));
    store.wait_until_ready().await.unwrap();
    store.state().iter().map(|it| it.name_any()).collect()
}

#[test]
fn the_order_of_a_store_repeats() {
    assert_repeats(store_order, true);
}

async fn tokio_choices(_: Client) -> String {
    let mut choices = String::new();
    for _ in 0..40 {
        choices.push(tokio::select! { () = ready(()) => 'a', () = ready(()) => 'b' });
    }
    choices
}

#[cfg(tokio_unstable)]
#[test]
fn the_select_of_tokio_repeats() {
    assert_repeats(tokio_choices, true);
}

#[cfg(not(tokio_unstable))]
#[test]
fn the_select_of_tokio_is_reported() {
    assert_parts(&drawing(tokio_choices));
}

#[test]
fn the_select_of_futures_is_reported() {
    assert_parts(&drawing(async |_| {
        let mut choices = String::new();
        for _ in 0..40 {
            choices.push(futures_util::select! { () = ready(()).fuse() => 'a', () = ready(()).fuse() => 'b' });
        }
        choices
    }));
}

fn assert_parts(test: &Test) {
    let report = test.clone().at_rest("never", |_| false).expect_failure("never").run(async |_| ());
    assert_says(&report, "this run does not repeat: two runs of it part at");
    assert_says(&report, "ConfigMap drawn");
}
