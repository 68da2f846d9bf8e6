//! Run with `cargo bench`.

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use towtank::internal::{Bench, Exercise, Size};
use towtank_apiserver::{Action, Key, Kind, Meta, Object, Patch, Request, Rng, Server, Subresource, Time, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NOW: Time = Time::from_unix_seconds(0);

fn key() -> Key {
    Key::new("default", "web")
}

fn create_pod() -> Request {
    let spec = json! { "containers": [json! { "image": "web:1", "name": "web" }] };
    Request::create(Object::new(Kind::POD, Meta::named(key()), json! { "spec": spec }))
}

/// A server with one pod and so many watchers, and a function that writes its status and takes the events.
fn status_writer(watchers: usize) -> impl FnMut() -> usize {
    let mut server = Server::new(Rng::with_seed(0), NOW);
    let mut count = 0;
    let watches = (0..watchers).map(|_| Request::new(Kind::POD, Key::default(), Action::Watch(Box::default())));
    watches.chain([create_pod()]).for_each(|request| drop(server.handle(request, NOW).unwrap()));
    move || {
        count += 1;
        let patch = Patch::Merge(json! { "status": json! { "message": count.to_string() } });
        server.handle(Request::new(Kind::POD, key(), Action::Patch(patch)).on(Subresource::Status), NOW).unwrap();
        server.take_changes().count() + server.take_events().count()
    }
}

fn store(criterion: &mut Criterion) {
    criterion.bench_function("store/create a pod", |bencher| {
        let fresh = || Server::new(Rng::with_seed(0), NOW);
        bencher.iter_batched_ref(fresh, |server| server.handle(create_pod(), NOW).unwrap(), BatchSize::SmallInput);
    });
    criterion.bench_function("store/patch its status", |bencher| bencher.iter(status_writer(0)));
}

fn fan_out(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("watch fan-out");
    for watchers in [10, 1_000] {
        group.throughput(Throughput::Elements(watchers as u64));
        group.bench_function(BenchmarkId::from_parameter(watchers), |bencher| bencher.iter(status_writer(watchers)));
    }
}

fn cluster(criterion: &mut Criterion) {
    criterion.bench_function("cluster/start 3 nodes and settle", |bencher| {
        bencher.iter(|| Bench::new(Exercise::Rollout, Size { nodes: 3, workloads: 0, replicas: 0 }).unwrap())
    });
    let fresh = || Bench::new(Exercise::Rollout, Size { nodes: 10, workloads: 10, replicas: 50 }).unwrap();
    let mut group = criterion.benchmark_group("cluster");
    group.throughput(Throughput::Elements(fresh().run(&|_| ()).unwrap().total.reconciles)).sample_size(20);
    group.bench_function("reconciles in a rollout of 500 pods", |bencher| {
        bencher.iter_batched_ref(fresh, |bench| bench.run(&|_| ()).unwrap(), BatchSize::LargeInput);
    });
}

criterion_group!(all, store, fan_out, cluster);
criterion_main!(all);
