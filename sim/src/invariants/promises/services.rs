//! What a Service promises: its Endpoints, its EndpointSlices, and the address of its load balancer.

use std::net::Ipv4Addr;
use std::sync::Arc;

use towtank_apiserver::api::{EndpointSlice, Endpoints, Node, Pod, SERVICE_NAME, Service};
use towtank_apiserver::{Json, Kind, Object, Selector, Set, Verb, json};
use towtank_controllers::named::{ENDPOINT_SLICE, ENDPOINTS, LOAD_BALANCER, MIRRORING};

use super::act::Act;
use super::act::Sort::{Create, Delete, Status, Update};
use super::placement::container_ports;
use super::pods::{is_finished, is_ready, node_of};
use super::rule::{Broken, Kept, Promise, at_rest, on, same};
use super::view::View;

const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
const BY_CONTROLLER: &str = "endpointslice-controller.k8s.io";
const BY_MIRROR: &str = "endpointslicemirroring-controller.k8s.io";
const HEADLESS: &str = "service.kubernetes.io/headless";
/// What it costs to spell out one endpoint, against a look at one object.
const COST_OF_ROW: usize = 30;

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "endpoints-content",
        description: "Endpoints have the labels of their Service, and the address, ports and readiness of each of its pods.",
        rules: &[
            on(ENDPOINTS, Create, Kind::ENDPOINTS, lists_what_it_saw),
            on(ENDPOINTS, Update, Kind::ENDPOINTS, lists_what_it_saw),
            on(ENDPOINTS, Delete, Kind::ENDPOINTS, has_lost_its_service),
            at_rest(ENDPOINTS, Kind::SERVICE, has_its_endpoints),
            at_rest(ENDPOINTS, Kind::ENDPOINTS, is_of_a_service),
        ],
    },
    Promise {
        name: "endpointslice-content",
        description: "EndpointSlices have each pod's address, ports, conditions and place, and at most 100 pods each.",
        rules: &[
            on(ENDPOINT_SLICE, Create, Kind::ENDPOINT_SLICE, slices_what_it_saw),
            on(ENDPOINT_SLICE, Update, Kind::ENDPOINT_SLICE, slices_what_it_saw),
            on(ENDPOINT_SLICE, Delete, Kind::ENDPOINT_SLICE, is_of_no_use),
            at_rest(ENDPOINT_SLICE, Kind::SERVICE, has_its_slices),
        ],
    },
    Promise {
        name: "endpoints-mirrored",
        description: "The Endpoints of a Service without a selector are mirrored in EndpointSlices, and no others are.",
        rules: &[
            on(MIRRORING, Create, Kind::ENDPOINT_SLICE, is_of_one_family),
            at_rest(MIRRORING, Kind::SERVICE, is_mirrored),
        ],
    },
    Promise {
        name: "load-balancer-address",
        description: "A LoadBalancer Service without a class gets an address, which is its `loadBalancerIP` if it has one.",
        rules: &[
            on(LOAD_BALANCER, Status, Kind::SERVICE, needs_address),
            at_rest(LOAD_BALANCER, Kind::SERVICE, has_address),
        ],
    },
];

/// Each endpoint once for each of its ports, so that how they are grouped does not matter.
type Rows = Set<Json>;

/// The pods that a Service selects and that have an address, if it selects any.
fn backends(view: &View, service: &Service) -> Option<Vec<Pod>> {
    let labels = service.spec().labels();
    let selector =
        (!labels.is_empty() && service.spec().kind() != "ExternalName").then(|| Selector::from_labels(labels))?;
    let has_address = |pod: &Object| !is_finished(pod) && !pod.body["status"]["podIP"].str().is_empty();
    let pods: Vec<Pod> = view.select(&service.key.namespace, |pod| selector.matches(&pod.labels) && has_address(pod));
    (pods.len() <= 1_000 && view.meter.allows(pods.len() * COST_OF_ROW)).then_some(pods)
}

fn port(port: &Json, number: &Json) -> Json {
    json! { "appProtocol": &port["appProtocol"], "name": port["name"].str(), "port": number, "protocol": &port["protocol"] }
}

/// A `targetPort` that is a name stands for the number that a container of this pod gives it.
fn ports_of(service: &Service, pod: &Pod) -> Vec<Json> {
    let resolved = |wanted: &Json| match &wanted["targetPort"] {
        number @ Json::Int(_) => Some(port(wanted, number)),
        name => container_ports(pod)
            .find(|it| it["name"] == *name && it["protocol"] == wanted["protocol"])
            .map(|found| port(wanted, &found["containerPort"])),
    };
    service.spec().0["ports"].items().iter().filter_map(resolved).collect()
}

fn rows(endpoint: Json, ports: Vec<Json>) -> impl Iterator<Item = Json> {
    let portless = ports.is_empty().then_some(Json::Null);
    ports.into_iter().chain(portless).map(move |port| endpoint.clone().with("port", port))
}

fn row_of_pod(service: &Service, pod: &Pod) -> Json {
    let spec = pod.spec().0;
    json! {
        "hostname": (spec["subdomain"].str() == service.key.name).then(|| &spec["hostname"]),
        "ip": pod.status().pod_ip(),
        "nodeName": &spec["nodeName"],
        "pod": &pod.key.name,
        "ready": service.spec().publishes_unready() || is_ready(pod) && !pod.is_deleting(),
    }
}

fn row_of_endpoint(endpoint: &Json, ip: &Json, ready: bool) -> Json {
    let pod = &endpoint["targetRef"]["name"];
    json! { "hostname": &endpoint["hostname"], "ip": ip, "nodeName": &endpoint["nodeName"], "pod": pod, "ready": ready }
}

fn listed_ports(holder: &Json) -> Vec<Json> {
    holder["ports"].items().iter().map(|it| port(it, &it["port"])).collect()
}

fn rows_in_endpoints(endpoints: &Object) -> Rows {
    let mut all = Rows::default();
    for subset in endpoints.body["subsets"].items() {
        for (list, ready) in [("addresses", true), ("notReadyAddresses", false)] {
            let addresses = subset[list].items().iter();
            all.extend(addresses.flat_map(|it| rows(row_of_endpoint(it, &it["ip"], ready), listed_ports(subset))));
        }
    }
    all
}

/// `more` adds what only a slice has.
fn rows_in_slice(slice: &Object, more: impl Fn(Json, &Json) -> Json) -> impl Iterator<Item = Json> {
    slice.body["endpoints"].items().iter().flat_map(move |endpoint| {
        let ip = endpoint["addresses"].items().first().unwrap_or(Json::null());
        let row = row_of_endpoint(endpoint, ip, endpoint["conditions"]["ready"].is_true());
        rows(more(row, endpoint), listed_ports(&slice.body))
    })
}

fn lists_only(listed: &Rows, wanted: &Rows) -> Kept {
    let wrong = given!(listed.difference(wanted).next());
    Err(Broken(match wanted.iter().find(|it| it["ip"] == wrong["ip"] && !listed.contains(*it)) {
        Some(right) => format!("it lists {wrong}, and should list {right}"),
        None => format!("it should not list {wrong}"),
    }))
}

fn lists_just(listed: &Rows, wanted: &Rows) -> Kept {
    lists_only(listed, wanted)?;
    Err(Broken(format!("it does not list {}", given!(wanted.difference(listed).next()))))
}

fn has_labels_of(object: &Object, service: &Service) -> Kept {
    let is_own = |key: &str| [HEADLESS, SERVICE_NAME].contains(&key) || key.ends_with(".kubernetes.io/managed-by");
    let [its, wanted] = [object, service].map(|it| Vec::from_iter(it.labels.iter().filter(|(key, _)| !is_own(key))));
    require!(its == wanted, "{object} does not have the labels of its Service");
    same(HEADLESS, object.labels.contains_key(HEADLESS), service.spec().cluster_ip() == "None")
}

fn are_endpoints_of(view: &View, endpoints: &Object, service: &Service) -> Kept {
    let mut wanted = Rows::default();
    for pod in
        given!(backends(view, service)).iter().filter(|it| !it.is_deleting() || service.spec().publishes_unready())
    {
        let ports = ports_of(service, pod);
        if !ports.is_empty() || service.spec().0["ports"].items().is_empty() {
            wanted.extend(rows(row_of_pod(service, pod), ports));
        }
    }
    lists_just(&rows_in_endpoints(endpoints), &wanted)?;
    require!(
        !endpoints.annotations.contains_key("endpoints.kubernetes.io/over-capacity"),
        "it says that it is truncated"
    );
    has_labels_of(endpoints, service)
}

fn lists_what_it_saw(act: &Act) -> Kept {
    let service = act.get::<Service>(act.key).filter(|it| !it.spec().labels().is_empty());
    require!(service.is_some(), "it is of no Service with a selector");
    let [before, after] = [act.before, act.after].map(|it| (&it.body, &it.labels));
    let is_touched =
        act.deed.change.previous.is_some() && before == after && !act.circumstances.was_meddled_with(act.after);
    require!(!is_touched || act.after.body["subsets"].items().len() > 1, "it lists just what it did");
    are_endpoints_of(act, act.after, &given!(service))
}

fn has_lost_its_service(act: &Act) -> Kept {
    require!(act.get::<Service>(act.key).is_none(), "its Service is still there");
    Ok(())
}

fn has_its_endpoints(view: &View, service: &Arc<Object>) -> Kept {
    let service = Service::from(service.clone());
    let Some(endpoints) = view.get::<Endpoints>(&service.key) else {
        require!(backends(view, &service).is_none(), "it has no Endpoints");
        return Ok(());
    };
    // An edit lasts until the next sync of the Service, and so does a write of its own whose reply was lost.
    if view.circumstances.was_meddled_with(&endpoints) || view.circumstances.had_amnesia {
        Ok(())
    } else {
        are_endpoints_of(view, &endpoints, &service)
    }
}

fn is_of_a_service(view: &View, endpoints: &Arc<Object>) -> Kept {
    let is_left_alone = view.circumstances.was_meddled_with(endpoints) || view.circumstances.had_gap;
    require!(is_left_alone || view.get::<Service>(&endpoints.key).is_some(), "its Service is gone");
    Ok(())
}

/// A node that is relabelled wakes no Service, so only a write is held to `with_place`.
fn rows_for_slices(view: &View, service: &Service, with_place: bool) -> Option<Rows> {
    let mut wanted = Rows::default();
    for pod in backends(view, service)? {
        let node = view.named::<Node>(node_of(&pod));
        if node.is_none() && !service.spec().publishes_unready() {
            continue;
        }
        let mut row = row_of_pod(service, &pod).with("serving", is_ready(&pod)).with("terminating", pod.is_deleting());
        if with_place {
            let zone = node.as_ref().and_then(|node| node.labels.get("topology.kubernetes.io/zone"));
            let distribution = service.spec().traffic_distribution();
            let is_close = ["PreferClose", "PreferSameZone", "PreferSameNode"].contains(&distribution);
            row = row.with("zone", zone).with("forZone", zone.filter(|_| is_close));
            row.set("forNode", (distribution == "PreferSameNode").then(|| node_of(&pod)));
        }
        wanted.extend(rows(row, ports_of(service, &pod)));
    }
    Some(wanted)
}

fn with_conditions(row: Json, endpoint: &Json) -> Json {
    let conditions = &endpoint["conditions"];
    row.with("serving", conditions["serving"].is_true()).with("terminating", conditions["terminating"].is_true())
}

fn slices_what_it_saw(act: &Act) -> Kept {
    let service: Service = given!(act.get(act.key));
    let slice = act.after;
    let with_place = |row: Json, endpoint: &Json| {
        let hint = |list: &str| endpoint["hints"][list].items().first().map(|it| &it["name"]).cloned();
        let row = with_conditions(row, endpoint).with("zone", &endpoint["zone"]);
        row.with("forZone", hint("forZones")).with("forNode", hint("forNodes"))
    };
    let wanted = given!(rows_for_slices(act, &service, true));
    require!(slice.body["endpoints"].items().len() <= 100, "it has more than 100 endpoints");
    require!(slice.is_controlled_by(&service), "it does not name its Service as its controller");
    require!(!service.is_deleting() || act.deed.change.previous.is_some(), "its Service is being deleted");
    let size = |it: &Object| it.body["endpoints"].items().len();
    let has_room = |it: &&EndpointSlice| {
        it.is_controlled_by(&service)
            && it.body["ports"] == slice.body["ports"]
            && size(it) > 0
            && size(it) + size(slice) <= 100
    };
    let others = if act.deed.change.previous.is_none() { slices_of(act, &service, BY_CONTROLLER) } else { Vec::new() };
    let roomy = others.iter().find(has_room).filter(|_| wanted.len() <= 100);
    require!(roomy.is_none(), "{} has room for its endpoints", &**given!(roomy));
    lists_only(&rows_in_slice(slice, with_place).collect(), &wanted)?;
    has_labels_of(slice, &service)
}

fn is_of_no_use(act: &Act) -> Kept {
    let could_be_it = |new: &&&Arc<Object>| {
        new.controller() == act.after.controller() && new.body["addressType"] == act.after.body["addressType"]
    };
    let created = act.earlier_writes(Verb::Create, Kind::ENDPOINT_SLICE);
    let was_own = act.seen::<EndpointSlice>().is_some_and(|it| it.controller() == act.after.controller());
    let new = created.iter().find(could_be_it).filter(|_| was_own);
    require!(new.is_none(), "an update of it would have done for {}", given!(new));
    Ok(())
}

fn slices_of(view: &View, service: &Object, manager: &str) -> Vec<EndpointSlice> {
    view.select(&service.key.namespace, |slice| {
        !slice.is_deleting()
            && slice.labels.get_str(SERVICE_NAME) == Some(&service.key.name)
            && slice.labels.get_str(MANAGED_BY) == Some(manager)
    })
}

/// Whether somebody has written to a slice. The controller may then wait for a version of it that never comes.
fn is_edited(view: &View, service: &Object) -> bool {
    view.circumstances.with_foreign_slices.contains(&service.key)
}

fn has_its_slices(view: &View, service: &Arc<Object>) -> Kept {
    let service = Service::from(service.clone());
    let slices = slices_of(view, &service, BY_CONTROLLER);
    // The controller goes on trying while a pod is on a node that it does not know, at ever longer intervals.
    let has_nodes = given!(backends(view, &service)).iter().all(|pod| view.named::<Node>(node_of(pod)).is_some());
    given!((has_nodes && !is_edited(view, &service) && !view.circumstances.had_gap).then_some(()));
    require!(!slices.is_empty(), "it has no EndpointSlice");
    let listed: Vec<_> = slices.iter().flat_map(|slice| rows_in_slice(slice, with_conditions)).collect();
    lists_just(&listed.iter().cloned().collect(), &given!(rows_for_slices(view, &service, false)))?;
    require!(listed.len() == listed.iter().collect::<Set<_>>().len(), "a pod is in two of its slices");
    let is_spare = |slice: &EndpointSlice| slices.len() > 1 && slice.endpoints().is_empty();
    require!(!slices.iter().any(is_spare), "it keeps an empty slice");
    slices.iter().try_for_each(|slice| has_labels_of(slice, &service))
}

fn is_of_one_family(act: &Act) -> Kept {
    let mut addresses = act.after.body["endpoints"].items().iter().flat_map(|it| it["addresses"].items());
    addresses.try_for_each(|address| {
        let family = if address.str().parse::<Ipv4Addr>().is_ok() { "IPv4" } else { "IPv6" };
        same("its addressType", act.after.body["addressType"].str(), family)
    })
}

fn is_mirrored(view: &View, service: &Arc<Object>) -> Kept {
    let is_source = |endpoints: &Endpoints| {
        service.body["spec"]["selector"].map().is_empty()
            && endpoints.labels.get_str("endpointslice.kubernetes.io/skip-mirror") != Some("true")
            && !endpoints.annotations.contains_key("control-plane.alpha.kubernetes.io/leader")
    };
    let endpoints = view.get::<Endpoints>(&service.key).filter(is_source);
    let wanted = endpoints.as_ref().map(|it| rows_in_endpoints(it)).unwrap_or_default();
    let slices = slices_of(view, service, BY_MIRROR);
    // One address may be listed twice, in ways that a slice cannot keep apart.
    let places: Set<_> = wanted.iter().map(|row| (&row["ip"], &row["port"])).collect();
    let is_plain =
        places.len() == wanted.len() && wanted.len() <= 1_000 && endpoints.is_none_or(|it| !it.is_deleting());
    given!((is_plain && !is_edited(view, service) && !view.circumstances.had_gap).then_some(()));
    lists_just(&slices.iter().flat_map(|slice| rows_in_slice(slice, |row, _| row)).collect(), &wanted)
}

fn is_balanced_here(service: &Object) -> bool {
    service.body["spec"]["type"].str() == "LoadBalancer" && service.body["spec"]["loadBalancerClass"].is_null()
}

fn needs_address(act: &Act) -> Kept {
    require!(is_balanced_here(act.after) && !act.after.is_deleting(), "it needs no load balancer from here");
    has_address(act, act.after)
}

fn has_address(view: &View, service: &Arc<Object>) -> Kept {
    given!((is_balanced_here(service) && !view.circumstances.was_meddled_with(service)).then_some(()));
    let given = service.body["status"]["loadBalancer"]["ingress"].items().first().map_or("", |it| it["ip"].str());
    require!(!given.is_empty(), "it has no address");
    let asked = service.body["spec"]["loadBalancerIP"].str();
    if asked.parse::<Ipv4Addr>().is_ok() { same("its address", given, asked) } else { Ok(()) }
}
