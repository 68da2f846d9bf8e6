//! The three controllers that tell where each Service's traffic can go.
//!
//! [`legacy`] lists a Service's pods in one Endpoints object, and [`slices`] in EndpointSlices. [`mirror`] copies
//! hand-written Endpoints into slices. This file has what they share.

mod backends;
pub(crate) mod legacy;
pub(crate) mod mirror;
mod packing;
mod settled;
mod slice_writer;
pub(crate) mod slices;
mod trigger_times;

use towtank_model::api::{Pod, Service};
use towtank_model::{Json, Map, Reason, Status, json};

use crate::leader_election::ANNOTATION as LEADER;

const WORKERS: usize = 5;
/// The label by which kube-proxy leaves out the endpoints of a Service that has no cluster IP.
const HEADLESS: &str = "service.kubernetes.io/headless";

/// What both Endpoints and slices say of a pod beside its address. It has a hostname only in the Service that is its
/// subdomain.
fn endpoint_base(service: &Service, pod: &Pod) -> Json {
    let spec = pod.spec().0;
    let key = &pod.key;
    json! {
        "hostname": (spec["subdomain"].str() == service.key.name).then(|| &spec["hostname"]),
        "nodeName": &spec["nodeName"],
        "targetRef": json! { "kind": "Pod", "name": &key.name, "namespace": &key.namespace, "uid": &pod.uid },
    }
}

/// The Service's ports as this pod has them. A named `targetPort` may be another number in each pod, and is left out if
/// the pod has no port of that name.
fn ports_of(service: &Service, pod: &Pod) -> impl Iterator<Item = Json> {
    service.spec().ports().filter_map(|port| {
        let number = port.number_in(pod.spec())?;
        Some(json! { "appProtocol": port.app_protocol(), "name": &port.0["name"], "port": number, "protocol": port.protocol() })
    })
}

/// The Service's labels, with the headless one set by its spec alone.
fn labels_from(service: &Service) -> Map {
    let mut labels = service.labels.clone();
    labels.remove(HEADLESS);
    if service.spec().is_headless() {
        labels.insert(HEADLESS, "");
    }
    labels
}

/// The failure by which a sync has itself tried again, with back-off.
fn stale_cache() -> Status {
    Status::new(Reason::Conflict, "the cache does not show the last write yet")
}

/// In a slice, a port without a name has an empty one.
fn with_port_name(mut port: Json) -> Json {
    port.set_default("name", "");
    port
}
