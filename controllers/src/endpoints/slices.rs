//! The EndpointSlice controller: lists the pods that a Service selects in EndpointSlices.
//!
//! A sync makes an endpoint of each pod that has an address, groups them by their ports, and has the [`SliceWriter`]
//! fit them into the existing slices. The Service owns its slices, so the garbage collector deletes them with it.

use std::rc::Rc;

use towtank_model::api::{Node, Pod, Service, Typed};
use towtank_model::{Json, Key, Reason, Result, Status, json};

use super::backends::Backends;
use super::packing::{Group, Wanted};
use super::settled::Settled;
use super::slice_writer::{SliceMeta, SliceWriter};
use super::{WORKERS, endpoint_base, labels_from, ports_of, stale_cache, with_port_name};
use crate::Bug;
use crate::nodes::ZONE;
use crate::runtime::{Cache, Context, Delta, Recorder, Retries, Setup, Severity};

/// The most endpoints in one slice.
const CAPACITY: usize = 100;

struct EndpointSlices {
    cx: Context,
    backends: Backends<Settled>,
    nodes: Cache<Node>,
    writer: SliceWriter,
    events: Recorder,
}

pub(crate) fn start(setup: &Setup) {
    let writer = SliceWriter::new(setup, "endpointslice-controller.k8s.io", CAPACITY);
    let backends = Backends::new(setup, Retries::SLOW);
    let events = Recorder::new(setup, "endpoint-slice-controller");
    let this = Rc::new(EndpointSlices { cx: setup.context(), backends, nodes: setup.cache(), writer, events });
    setup.on(&this, |this, delta| this.backends.service_changed(&delta));
    setup.on(&this, |this, delta| this.backends.pod_changed(&delta));
    setup.on(&this, |this, delta| this.writer.slice_changed(&delta, &this.backends.queue));
    setup.on(&this, EndpointSlices::node_changed);
    setup.run(&this, &this.backends.queue, WORKERS, EndpointSlices::sync);
}

impl EndpointSlices {
    /// This wakes no Service, as in Kubernetes. The next sync must only not pass the node's pods over.
    fn node_changed(&self, delta: Delta<Node>) {
        if !matches!(delta, Delta::Updated { old, new } if old.labels.get(ZONE) == new.labels.get(ZONE)) {
            self.backends.forget_pods();
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(service) = self.backends.services.get(key) else {
            self.writer.forget(key);
            self.backends.trigger_times.forget(key);
            return Ok(());
        };
        let mut cached = self.writer.cached(key);
        // Names are generated, so nothing else stops a slice that the cache lacks from being made again
        // (kubernetes#92928).
        if service.spec().selector().is_some()
            && self.writer.is_behind(key, &cached)
            && !self.cx.has(Bug::EndpointSliceNoStaleCheck)
        {
            return Err(stale_cache());
        }
        let common = SliceMeta { owner: service.shared().clone(), labels: labels_from(&service), annotations: None };
        let planned = self.backends.with_pods(&service, |settled| {
            let mut wanted = Wanted::beside(settled.take_from(&mut cached));
            let outcome = self.add_endpoints(&mut wanted, &service, settled.loose());
            let plan = self.writer.plan(&common, wanted.or_placeholder(group(Json::Null)), cached);
            plan.unchanged.iter().for_each(|slice| settled.settle(slice));
            (plan, outcome)
        });
        let Some(((plan, outcome), trigger_time)) = planned else { return Ok(()) };
        self.writer.write(&common, plan, trigger_time).await.and(outcome).inspect_err(|status| {
            let message = format!("Error updating Endpoint Slices for Service {key}: {}", status.message);
            self.events.record(&service, Severity::Warning, "FailedToUpdateEndpointSlices", message);
        })
    }

    fn add_endpoints<'a>(
        &self,
        wanted: &mut Wanted,
        service: &Service,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Result<()> {
        let key = &service.key;
        let mut outcome = Ok(());
        for pod in pods {
            let node = self.nodes.get(&Key::cluster(pod.spec().node_name()));
            // The node may be gone, or only too new for the cache. Its pod is left out, the others are published, and
            // the sync fails so that it is tried again.
            if node.is_none() && !service.spec().publishes_unready() {
                let (name, node) = (&pod.key.name, pod.spec().node_name());
                let why = format!("skipping Pod {name} for Service {key}: Node {node} Not Found");
                outcome = Err(Status::new(Reason::NotFound, why));
                continue;
            }
            let ports: Vec<_> = ports_of(service, pod).map(with_port_name).collect();
            let zone = node.as_ref().and_then(|node| node.labels.get(ZONE));
            wanted.insert(group((!ports.is_empty()).then_some(ports).into()), endpoint(service, pod, zone));
        }
        outcome
    }
}

fn group(ports: Json) -> Group {
    Group { address_type: "IPv4".into(), ports }
}

fn endpoint(service: &Service, pod: &Pod, zone: Option<&Json>) -> Json {
    let spec = service.spec();
    let serving = pod.is_ready();
    let terminating = pod.is_deleting();
    // A terminating pod is not ready, but may be serving, so that a proxy with nothing better can still use it.
    let ready = spec.publishes_unready() || serving && !terminating;
    let hint = |name: Option<&Json>| name.map(|name| [json! { "name": name }]);
    let hints = match spec.traffic_distribution() {
        "PreferClose" | "PreferSameZone" => json! { "forZones": hint(zone) },
        "PreferSameNode" => json! { "forNodes": hint(pod.spec().0.map().get("nodeName")), "forZones": hint(zone) },
        _ => Json::Null,
    };
    endpoint_base(service, pod)
        .with("addresses", [pod.status().pod_ip()])
        .with("conditions", json! { "ready": ready, "serving": serving, "terminating": terminating })
        .with("hints", Some(hints).filter(|hints| !hints.is_zero()))
        .with("zone", zone)
}
