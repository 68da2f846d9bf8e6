//! The EndpointSlice mirroring controller: copies the Endpoints that somebody wrote for a Service without a selector
//! into EndpointSlices, which are all that kube-proxy reads.
//!
//! The Endpoints own their slices. A sync rewrites the slices to match, or deletes them if there is nothing to mirror.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Endpoints, Service, Typed};
use towtank_model::{Json, Key, Result, json};

use super::packing::{Group, Wanted};
use super::slice_writer::{SliceMeta, SliceWriter};
use super::trigger_times::TRIGGER_TIME;
use super::{LEADER, WORKERS, stale_cache, with_port_name};
use crate::runtime::{Cache, Delta, Queue, Retries, Setup};

/// The most addresses that are copied from one subset, and the most in one slice.
const CAPACITY: usize = 1000;
const SKIP: &str = "endpointslice.kubernetes.io/skip-mirror";

struct Mirror {
    services: Cache<Service>,
    endpoints: Cache<Endpoints>,
    writer: SliceWriter,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let writer = SliceWriter::new(setup, "endpointslicemirroring-controller.k8s.io", CAPACITY);
    let queue = Queue::retrying(setup, Retries::SLOW.up_to(Duration::from_secs(100)));
    let this = Rc::new(Mirror { services: setup.cache(), endpoints: setup.cache(), writer, queue });
    setup.on(&this, |this, delta: Delta<Service>| this.consider(&delta.object().key));
    setup.on(&this, |this, delta: Delta<Endpoints>| this.consider(&delta.object().key));
    setup.on(&this, |this, delta| this.writer.slice_changed(&delta, &this.queue));
    setup.run(&this, &this.queue, WORKERS, Mirror::sync);
}

impl Mirror {
    /// Queues a Service that has Endpoints to mirror, or slices that may have to go.
    fn consider(&self, key: &Key) {
        if self.to_mirror(key).is_some() || self.writer.has_slices_of(key) {
            self.queue.add(key);
        }
    }

    /// The Endpoints to mirror. Those of a Service with a selector are not, as the EndpointSlice controller makes its
    /// slices. Nor are those that opt out, or are the lock of a leader election.
    fn to_mirror(&self, key: &Key) -> Option<Endpoints> {
        self.services.get(key).filter(|service| service.spec().labels().is_empty())?;
        self.endpoints
            .get(key)
            .filter(|it| it.labels.get_str(SKIP) != Some("true") && !it.annotations.contains_key(LEADER))
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let cached = self.writer.cached(key);
        let Some(endpoints) = self.to_mirror(key) else {
            self.writer.delete(key, cached).await?;
            self.writer.forget(key);
            return Ok(());
        };
        // Names are generated, so a slice that the cache lacks would be made again.
        if self.writer.is_behind(key, &cached) {
            return Err(stale_cache());
        }
        let mut annotations = endpoints.annotations.clone();
        // These two tell of the writing of the Endpoints, and would be untrue of a slice.
        annotations.retain(|key, _| ![TRIGGER_TIME, "kubectl.kubernetes.io/last-applied-configuration"].contains(&key));
        let owner = endpoints.shared().clone();
        let labels = endpoints.labels.clone();
        let common = SliceMeta { owner, labels, annotations: Some(annotations) };
        self.writer.write(&common, self.writer.plan(&common, wanted(&endpoints), cached), None).await
    }
}

fn wanted(endpoints: &Endpoints) -> Wanted {
    let mut wanted = Wanted::default();
    for subset in endpoints.subsets() {
        let ports = subset["ports"].is_set().then(|| subset["ports"].items().iter().cloned().map(with_port_name));
        let ports = ports.map_or(Json::Null, Json::from_iter);
        let side = |list, ready| subset[list].items().iter().map(move |address| (address, ready));
        // The ready addresses come first, so that it is the unready that are cut off.
        for (address, ready) in side("addresses", true).chain(side("notReadyAddresses", false)).take(CAPACITY) {
            let address_type = if address["ip"].str().contains(':') { "IPv6" } else { "IPv4" }.into();
            let endpoint = address.clone().with("ip", Json::Null).with("addresses", [&address["ip"]]);
            wanted.insert(
                Group { address_type, ports: ports.clone() },
                endpoint.with("conditions", json! { "ready": ready }),
            );
        }
    }
    wanted
}
