//! `towtank serve`, with kube-rs as its client.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, future};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ListParams, Patch, PatchParams, ResourceExt, WatchEvent, WatchParams};
use kube::config::Kubeconfig;
use kube::runtime::watcher;
use serde_json::json;

use crate::towtank;

const ARGUMENTS: [&str; 3] = ["serve", "--kubeconfig", "config"];
/// About twenty writes of this size fill the server's history.
const LARGE: usize = 900_000;

pub(crate) struct Server(Child);

impl Server {
    /// Returns once it says that it is ready.
    fn start(folder: &Path, flags: &[&str]) -> Server {
        let mut command = Command::new(env!("CARGO_BIN_EXE_towtank"));
        let mut server =
            Server(command.current_dir(folder).args(ARGUMENTS).args(flags).stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        assert!(line.contains("https://127.0.0.1:"), "{line}");
        server
    }

    fn stop(mut self, signal: &str) -> Option<i32> {
        Command::new("sh").args(["-c", &format!("kill -s {signal} {}", self.0.id())]).status().unwrap();
        self.0.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) async fn client_of_server(flags: &[&str]) -> (Server, kube::Client) {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), flags);
    let kubeconfig = Kubeconfig::read_from(folder.path().join("config")).unwrap();
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    config.proxy_url = None;
    (server, config.try_into().unwrap())
}

async fn config_maps() -> (Server, Api<ConfigMap>) {
    let (server, client) = client_of_server(&[]).await;
    (server, Api::default_namespaced(client))
}

/// Returns the resourceVersion of the write.
async fn write(maps: &Api<ConfigMap>, name: &str, value: String) -> u64 {
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "k": value } });
    version(&maps.patch(name, &PatchParams::apply("test"), &Patch::Apply(map)).await.unwrap())
}

async fn write_large(maps: &Api<ConfigMap>, number: usize) -> u64 {
    write(maps, "large", format!("{number}{}", "x".repeat(LARGE))).await
}

fn version(map: &ConfigMap) -> u64 {
    map.resource_version().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_watcher_lists_again_after_a_410() {
    let (_server, maps) = config_maps().await;
    let mut events = watcher(maps.clone(), watcher::Config::default().fields("metadata.name=a")).boxed();
    while !matches!(events.try_next().await.unwrap(), Some(watcher::Event::InitDone)) {}
    // The watcher opens its watch when it is next polled, by when its list has left the history.
    write(&maps, "a", "missed".into()).await;
    for number in 0..20 {
        write_large(&maps, number).await;
    }
    let failure = events.try_next().await.unwrap_err();
    assert!(matches!(&failure, watcher::Error::WatchError(status) if status.code == 410), "{failure}");
    let relisted: Vec<_> = events.by_ref().take(3).try_collect().await.unwrap();
    assert!(matches!(&relisted[..], [watcher::Event::Init, watcher::Event::InitApply(_), watcher::Event::InitDone]));
    let written = write(&maps, "a", "seen".into()).await;
    assert!(matches!(events.try_next().await, Ok(Some(watcher::Event::Apply(map))) if version(&map) == written));
}

#[tokio::test]
async fn a_watcher_can_stream_its_list() {
    let (_server, maps) = config_maps().await;
    write(&maps, "a", "1".into()).await;
    let events = watcher(maps, watcher::Config::default().fields("metadata.name=a").streaming_lists());
    let events: Vec<_> =
        events.try_filter(|it| future::ready(!matches!(it, watcher::Event::Init))).take(2).collect().await;
    assert!(matches!(&events[..], [Ok(watcher::Event::InitApply(_)), Ok(watcher::Event::InitDone)]), "{events:?}");
}

#[tokio::test]
async fn two_hundred_watchers_see_every_write_of_eight_writers_in_order() {
    const WRITES: usize = 25;
    let (_server, maps) = config_maps().await;
    let start = maps.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
    let options = WatchParams::default().disable_bookmarks();
    let watches = future::try_join_all((0..200).map(|_| maps.watch(&options, &start))).await.unwrap();
    let seen = watches.into_iter().map(|events| {
        let versions = events.map(|event| match event.unwrap() {
            WatchEvent::Added(map) | WatchEvent::Modified(map) => version(&map),
            other => panic!("{other:?}"),
        });
        versions.take(8 * WRITES).collect::<Vec<_>>()
    });
    let writers = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| {
        futures_util::stream::iter(0..WRITES).then(|number| write(&maps, name, number.to_string())).collect::<Vec<_>>()
    });
    let (seen, written) = future::join(future::join_all(seen), future::join_all(writers)).await;
    let mut written = written.concat();
    written.sort();
    assert!(seen.iter().all(|versions| *versions == written));
}

#[tokio::test]
async fn a_watcher_that_stops_reading_is_dropped() {
    const WRITES: usize = 60;
    let (_server, maps) = config_maps().await;
    let options = WatchParams::default().fields("metadata.name=large");
    let (stalled, healthy) = future::try_join(maps.watch(&options, "0"), maps.watch(&options, "0")).await.unwrap();
    let mut healthy = healthy.boxed();
    for number in 0..WRITES {
        let written = write_large(&maps, number).await;
        let Some(WatchEvent::Added(seen) | WatchEvent::Modified(seen)) = healthy.try_next().await.unwrap() else {
            panic!("a watcher that reads was dropped")
        };
        assert_eq!(version(&seen), written);
    }
    assert!(stalled.take(WRITES).count().await < WRITES);
}

#[tokio::test]
async fn a_watch_ends_at_its_timeout_with_a_bookmark() {
    let (_server, maps) = config_maps().await;
    let written = write(&maps, "a", "1".into()).await.to_string();
    let events: Vec<_> = maps.watch(&WatchParams::default().timeout(1), &written).await.unwrap().collect().await;
    assert!(matches!(&events[..], [Ok(WatchEvent::Bookmark(it))] if it.metadata.resource_version == written));
}

#[test]
fn the_kubeconfig_is_private_and_goes_on_a_clean_exit() {
    let folder = tempfile::tempdir().unwrap();
    for signal in ["INT", "TERM"] {
        let server = Server::start(folder.path(), &[]);
        assert_eq!(fs::metadata(folder.path().join("config")).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(server.stop(signal), Some(0));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}

#[test]
fn only_a_kubeconfig_that_a_dead_server_left_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config");
    let is_refused = |text: &str, why: &str| {
        let output = towtank(&folder, &ARGUMENTS);
        output.code == 2 && output.err.contains(why) && fs::read_to_string(&path).unwrap() == text
    };
    let first = Server::start(folder.path(), &[]);
    let left = fs::read_to_string(&path).unwrap();
    assert!(is_refused(&left, "still running"));
    assert_eq!(first.stop("KILL"), None);

    let second = Server::start(folder.path(), &[]);
    let own = fs::read_to_string(&path).unwrap();
    assert_ne!(own.lines().last(), left.lines().last(), "the token is new");
    let edited = own.replace("token: ", "token: my-own-");
    fs::write(&path, &edited).unwrap();
    assert_eq!(second.stop("TERM"), Some(0));
    assert!(is_refused(&edited, "not as `towtank serve` wrote it"));
}

#[tokio::test]
async fn what_was_asked_for_is_written_when_it_stops() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["trace", "html", "rbac"].map(|name| (name, folder.path().join(name)));
    let flags = paths.each_ref().map(|(name, path)| format!("--{name}={}", path.display()));
    let (server, client) = client_of_server(&flags.each_ref().map(String::as_str)).await;
    write(&Api::default_namespaced(client), "seen", "1".into()).await;
    assert_eq!(server.stop("TERM"), Some(0));
    let [trace, html, rbac] = paths.map(|(_, path)| fs::read_to_string(path).unwrap());
    assert!(trace.contains(r#""name":"seen""#) && html.contains(r#""name":"seen""#));
    assert!(rbac.contains("kind: RoleBinding") && rbac.contains("- patch") && rbac.contains("- create"), "{rbac}");
}

/// The code of the first refusal that a client gets which keeps asking for somewhat longer than a credential lasts.
async fn first_refusal(credential: &str, seconds: u64) -> Option<u16> {
    let (_server, client) =
        client_of_server(&["--credential", credential, "--credential-lifetime", &format!("{seconds}s")]).await;
    let maps = Api::<ConfigMap>::default_namespaced(client);
    maps.list(&ListParams::default()).await.unwrap();
    for _ in 0..seconds + 2 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        match maps.list(&ListParams::default()).await {
            Ok(_) => {}
            Err(kube::Error::Api(status)) => return Some(status.code),
            Err(other) => panic!("{other}"),
        }
    }
    None
}

#[tokio::test]
async fn only_a_client_that_reloads_survives_rotation() {
    // kube-rs reads a token file every 50 s, and never asks a plugin for a second certificate.
    let forms = [("token-file", 60), ("exec-token", 20), ("token", 20), ("exec-certificate", 20)];
    let refusals = future::join_all(forms.map(|(form, seconds)| first_refusal(form, seconds))).await;
    assert_eq!(refusals, [None, None, Some(401), Some(401)]);
}
