//! Stands in for a metrics server: `metrics.k8s.io/v1beta1`, worked out from the pods for each request.
//!
//! Its kinds are not in the server's registry, so no controller ever meets them.

use std::sync::Arc;

use towtank_apiserver::api::Pod;
use towtank_apiserver::http::{self, HttpRequest, Parsed, Response};
use towtank_apiserver::schema::Shape;
use towtank_apiserver::{
    Action, Definition, Json, Key, Kind, Meta, Object, Offered, Page, Quantity, Registry, Reply, Request, Resource,
    Result, Selector, Server, Status, Str, Subresource, Table, Time, format_str, json,
};
use towtank_controllers::Load;

use super::Served;

const GROUP: &str = "metrics.k8s.io";
const RESOURCES: [&str; 2] = ["cpu", "memory"];

/// Thousandths of each of the `RESOURCES`.
type Usage = [i128; 2];
/// The pods that run, with the usage of each container.
type Readings = Vec<(Pod, Vec<(Str, Usage)>)>;

/// Whether the answer depends on there being a metrics server.
pub(super) fn concerns(path: &str) -> bool {
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    matches!((segments.next(), segments.next()), (None, _) | (Some("apis"), None | Some(GROUP)))
}

impl Served {
    /// Nobody is refused here.
    pub(super) async fn metrics(&self, http: &HttpRequest<impl AsRef<[u8]>>) -> Result<Response> {
        let mut registry = self.ask(|running| Ok(running.driver.look(|server| server.registry().clone()))).await?;
        registry.define(definition("NodeMetrics", "nodes", false));
        registry.define(definition("PodMetrics", "pods", true));
        let (request, mut exchange) = match http::parse(http, &registry) {
            Parsed::Answered(response) => return Ok(response),
            Parsed::Pending(request, exchange) => (request, exchange),
        };
        self.ask(move |running| {
            let now = running.driver.now();
            Ok(exchange.respond(running.driver.look(|server| read(server, &registry, &request, now)), now))
        })
        .await
    }
}

fn definition(kind: &str, plural: &str, namespaced: bool) -> Definition {
    let resource = || Resource {
        kind: Kind::new(GROUP, kind),
        api_version: format_str!("{GROUP}/v1beta1"),
        plural: plural.into(),
        singular: Str::default(),
        namespaced,
        shape: Shape::named("custom"),
        offered: Offered::new(vec!["get".into(), "list".into()], Vec::new()),
        short_names: Vec::new(),
        categories: Vec::new(),
        index: None,
        custom: None,
        conversion: None,
    };
    Definition {
        name: format_str!("{plural}.{GROUP}"),
        storage: resource(),
        served: vec![resource()],
        converter: None,
        strategy: None,
    }
}

fn read(server: &Server, registry: &Registry, request: &Request, now: Time) -> Result<Reply> {
    let resource = registry.get(request.kind).ok_or_else(Status::no_such_resource)?;
    let readings = readings(server, &request.key.namespace);
    let metrics = |of: &Object, field, value: Json| {
        let meta = Meta { labels: of.labels.clone(), creation_timestamp: Some(now), ..Meta::named(of.key.clone()) };
        Arc::new(Object::new(request.kind, meta, json! { "timestamp": now, "window": "15s" }.with(field, value)))
    };
    let mut items = Vec::new();
    if resource.namespaced {
        let container = |(name, usage): &(Str, Usage)| json! { "name": name, "usage": amounts(*usage) };
        items.extend(
            readings.iter().map(|(pod, used)| metrics(pod, "containers", used.iter().map(container).collect())),
        );
    } else {
        let mut sums = Table::<&str, Usage>::default();
        for (pod, containers) in &readings {
            let sum = sums.entry(pod.spec().node_name()).or_default();
            containers.iter().for_each(|(_, usage)| *sum = [0, 1].map(|it| sum[it].saturating_add(usage[it])));
        }
        let usage = |node: &Object| amounts(sums.get(node.key.name.as_str()).copied().unwrap_or_default());
        items.extend(server.peek_all(Kind::NODE, "").map(|node| metrics(node, "usage", usage(node))));
    }
    match &request.action {
        Action::Get => {
            let found = items.into_iter().find(|item| item.key == request.key);
            found.map(Reply::Object).ok_or_else(|| Status::not_found(resource, &request.key.name))
        }
        Action::List(query) => {
            if let Some(field) = query.fields.fields().find(|it| !matches!(*it, "metadata.name" | "metadata.namespace"))
            {
                return Err(Status::bad_request(format!("field label not supported: {field}")));
            }
            items.retain(|item| query.labels.matches(&item.labels) && query.fields.matches(item));
            items.sort_by(|left, right| left.key.cmp(&right.key));
            Ok(Reply::List(Page { items, resource_version: server.resource_version(), remaining: 0 }))
        }
        _ => Err(Status::method_not_allowed()),
    }
}

fn amounts([cpu, memory]: Usage) -> Json {
    json! { "cpu": Quantity::from_millis(cpu).to_str(), "memory": format_str!("{}Ki", memory / 1_024_000) }
}

/// A pod that bears a load uses just that, as its autoscaler sees it. Any other uses what it requests.
fn readings(server: &Server, namespace: &str) -> Readings {
    let mut loaded = Table::<(Key, &str), Vec<(Str, i128)>>::default();
    for space in server.peek_all(Kind::NAMESPACE, "").filter(|it| namespace.is_empty() || it.key.name == namespace) {
        for json in Load::listed_in(space).unwrap_or_default() {
            let resource = RESOURCES.into_iter().find(|it| *it == json["metric"].str());
            let selector = selector_of(server, &space.key.name, &json);
            let (Some(resource), Some(selector), Ok(load)) = (resource, selector, Load::read(&json)) else { continue };
            let pods: Vec<_> = pods(server, &space.key.name).filter(|pod| selector.matches(&pod.labels)).collect();
            for (pod, amount) in load.spread_over(&pods) {
                let container = json["container"].as_str().or(pod.spec().containers().next().map(|it| it.name()));
                loaded.entry((pod.key.clone(), resource)).or_default().extend(container.map(|it| (it.into(), amount)));
            }
        }
    }
    let reading = |pod: Pod| {
        let sidecars = pod.spec().init_containers().filter(|it| it.restart_policy() == "Always");
        let containers = pod.spec().containers().chain(sidecars).map(|container| {
            let usage = RESOURCES.map(|resource| match loaded.get(&(pod.key.clone(), resource)) {
                Some(loads) => {
                    loads.iter().filter(|it| it.0 == container.name()).fold(0_i128, |sum, it| sum.saturating_add(it.1))
                }
                None => container.requests().millis(resource),
            });
            (container.name().into(), usage)
        });
        (pod.clone(), containers.collect())
    };
    pods(server, namespace).filter(|pod| pod.status().phase() == "Running").map(reading).collect()
}

fn pods<'a>(server: &'a Server, namespace: &str) -> impl Iterator<Item = Pod> + use<'a> {
    server.peek_all(Kind::POD, namespace).cloned().map(Pod::from)
}

/// The pods that a load is on: those of its selector, or of the Scale of the object that it names.
fn selector_of(server: &Server, namespace: &Str, load: &Json) -> Option<Selector> {
    if let Some(selector) = load["selector"].as_str() {
        return selector.parse().ok();
    }
    let resource =
        server.registry().all().find(|it| it.kind.name == load["kind"].str() && it.has(Subresource::Scale))?;
    let object = server.peek(resource.kind, &Key::new(namespace.clone(), load["name"].str()))?;
    match object.body.at(resource.custom.as_ref().map_or("spec.selector", |it| it.scale_paths().selector)) {
        Json::Map(labels) if object.kind == Kind::REPLICATION_CONTROLLER => Some(Selector::from_labels(labels)),
        selector @ Json::Map(_) => Some(Selector::from_json(selector)),
        text => text.as_str().filter(|text| !text.is_empty())?.parse().ok(),
    }
}
