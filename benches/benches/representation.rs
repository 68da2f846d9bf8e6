//! The candidates for how an object is held, compared on what a cluster does most with a pod.
//!
//! Run with `cargo bench --bench representation`. A store keeps the old version of an object for its watchers, so a
//! write is a copy and a change. Each version is then read by every controller that caches it.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;
use towtank_apiserver::{Json, Key, Kind, Meta, Object, Request, Rng, Server, Time, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A pod of one container as a server stores it, with its defaults and its token.
fn stored_pod() -> String {
    let now = Time::from_unix_seconds(0);
    let resources = json! { "requests": json! { "cpu": "100m", "memory": "64Mi" } };
    let container = json! { "image": "web:1", "name": "web", "resources": resources };
    let meta = Meta { labels: [("app", "web")].into_iter().collect(), ..Meta::named(Key::new("default", "web")) };
    let pod = Object::new(Kind::POD, meta, json! { "spec": json! { "containers": [container], "nodeName": "node-0" } });
    let reply = Server::new(Rng::with_seed(0), now).handle(Request::create(pod), now).unwrap();
    reply.object().unwrap().to_json("v1").to_string()
}

/// One way to hold a pod.
trait Candidate: serde::de::DeserializeOwned {
    const NAME: &str;

    /// The next version, in which the pod runs.
    fn running(&self) -> Self;

    /// The node, the phase, a label and the first image.
    fn read(&self) -> Option<[&str; 4]>;
}

impl Candidate for Value {
    const NAME: &str = "serde_json::Value";

    fn running(&self) -> Value {
        let mut next = self.clone();
        next["status"]["phase"] = "Running".into();
        next
    }

    fn read(&self) -> Option<[&str; 4]> {
        Some([
            self["spec"]["nodeName"].as_str()?,
            self["status"]["phase"].as_str()?,
            self["metadata"]["labels"]["app"].as_str()?,
            self["spec"]["containers"][0]["image"].as_str()?,
        ])
    }
}

impl Candidate for Pod {
    const NAME: &str = "k8s-openapi";

    fn running(&self) -> Pod {
        let mut next = self.clone();
        next.status.get_or_insert_default().phase = Some("Running".into());
        next
    }

    fn read(&self) -> Option<[&str; 4]> {
        let spec = self.spec.as_ref()?;
        Some([
            spec.node_name.as_deref()?,
            self.status.as_ref()?.phase.as_deref()?,
            self.metadata.labels.as_ref()?.get("app")?,
            spec.containers.first()?.image.as_deref()?,
        ])
    }
}

impl Candidate for Json {
    const NAME: &str = "Json";

    fn running(&self) -> Json {
        let mut next = self.clone();
        next["status"].set("phase", "Running");
        next
    }

    fn read(&self) -> Option<[&str; 4]> {
        Some([
            self["spec"]["nodeName"].as_str()?,
            self["status"]["phase"].as_str()?,
            self["metadata"]["labels"].map().get_str("app")?,
            self["spec"]["containers"].items().first()?["image"].as_str()?,
        ])
    }
}

fn measure<C: Candidate>(criterion: &mut Criterion) {
    let pod: C = serde_json::from_str(&stored_pod()).unwrap();
    // The times can be compared only if every candidate does the same work.
    assert_eq!(pod.running().read(), Some(["node-0", "Running", "web", "web:1"]));
    let mut group = criterion.benchmark_group(C::NAME);
    group.bench_function("copy and change the status", |bencher| bencher.iter(|| black_box(&pod).running()));
    group.bench_function("read four fields", |bencher| bencher.iter(|| black_box(&pod).read()));
}

criterion_group!(all, measure::<Value>, measure::<Pod>, measure::<Json>);
criterion_main!(all);
