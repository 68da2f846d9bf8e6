//! The three controllers that tell where each Service's traffic can go.
//!
//! [`legacy`] lists a Service's pods in one Endpoints object, and [`slices`] in EndpointSlices. [`mirror`] copies
//! hand-written Endpoints into slices. This file has what they share.

pub(crate) mod legacy;
pub(crate) mod mirror;
mod packing;
mod slice_writer;
pub(crate) mod slices;
mod trigger_times;

use towtank_model::api::{Pod, Service};
use towtank_model::{Json, Map, Reason, Status, Time, json};

use self::trigger_times::TriggerTimes;
use crate::leader_election::ANNOTATION as LEADER;
use crate::runtime::{Cache, Delta, Queue, Retries, SelectorCache, Setup};

const WORKERS: usize = 5;
/// The label by which kube-proxy leaves out the endpoints of a Service that has no cluster IP.
const HEADLESS: &str = "service.kubernetes.io/headless";

/// The Services that select pods, and a queue of those that have news.
struct Backends {
    services: Cache<Service>,
    pods: Cache<Pod>,
    selectors: SelectorCache,
    queue: Queue,
    trigger_times: TriggerTimes,
}

impl Backends {
    fn new(setup: &Setup, retries: Retries) -> Backends {
        Backends {
            services: setup.cache(),
            pods: setup.cache(),
            selectors: SelectorCache::default(),
            queue: Queue::retrying(setup, retries),
            trigger_times: TriggerTimes::default(),
        }
    }

    fn service_changed(&self, delta: &Delta<Service>) {
        self.selectors.follow(delta, |service| service.spec().selector());
        self.queue.add(&delta.object().key);
    }

    fn pod_changed(&self, delta: &Delta<Pod>) {
        // Most changes to a pod leave its endpoint as it was, and a sync looks at all the pods of a Service.
        let is_relevant = match delta {
            Delta::Updated { old, new } => {
                (old.is_addressable() || new.is_addressable())
                    && (old.labels != new.labels || endpoint_state(old) != endpoint_state(new))
            }
            Delta::Added(pod) => pod.is_addressable(),
            Delta::Deleted(_) => true,
        };
        if is_relevant {
            self.selectors.affected_by(delta).iter().for_each(|service| self.queue.add(service));
        }
    }

    /// The pods that can be reached, and when the news since the last call began. `None` if the endpoints are not pods.
    fn pods_of(&self, service: &Service) -> Option<(Vec<Pod>, Option<Time>)> {
        let mut pods = self.pods.matching(&service.key.namespace, &service.spec().selector()?);
        let trigger_time = self.trigger_times.take(service, &pods);
        pods.retain(Pod::is_addressable);
        Some((pods, trigger_time))
    }
}

/// All that can change in a pod's endpoint.
fn endpoint_state(pod: &Pod) -> (&str, &str, [bool; 3]) {
    (&pod.uid, pod.status().pod_ip(), [pod.is_addressable(), pod.is_deleting(), pod.is_ready()])
}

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
