//! The Endpoints controller: lists the pods that a Service selects in the Endpoints object of the same name.
//!
//! A sync builds the whole object from the cached pods, and writes it if it differs from the cached one. Endpoints have
//! no owner reference, so this controller also deletes them when their Service goes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use towtank_model::api::{Endpoints, Pod, Service, Typed};
use towtank_model::{Action, Json, Key, Kind, Meta, Object, Reason, Request, Result, Table, json};

use super::{Backends, LEADER, WORKERS, endpoint_base, labels_from, ports_of, stale_cache, trigger_times};
use crate::Bug;
use crate::runtime::{Cache, Context, Delta, Recorder, Retries, Setup, Severity, Tolerate, unless_terminating};

const MANAGED_BY: &str = "endpoints.kubernetes.io/managed-by";
const OVER_CAPACITY: &str = "endpoints.kubernetes.io/over-capacity";
const MOST_ADDRESSES: usize = 1000;

struct EndpointsController {
    cx: Context,
    backends: Backends,
    endpoints: Cache<Endpoints>,
    /// The resourceVersion that the last update of each replaced.
    overwritten: RefCell<Table<Key, u64>>,
    events: Recorder,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(EndpointsController {
        cx: setup.context(),
        backends: Backends::new(setup, Retries::USUAL),
        endpoints: setup.cache(),
        overwritten: RefCell::default(),
        events: Recorder::new(setup, "endpoint-controller"),
    });
    setup.on(&this, |this, delta| this.backends.service_changed(&delta));
    // A pod that went during a gap in the watch is known only by its tombstone. If that is ignored, nothing queues its
    // Service, and its address stays listed (kubernetes#47788).
    if setup.has(Bug::EndpointsIgnorePodTombstone) {
        setup.on_all_but_tombstones(&this, |this, delta| this.backends.pod_changed(&delta));
    } else {
        setup.on(&this, |this, delta| this.backends.pod_changed(&delta));
    }
    setup.on(&this, |this, delta: Delta<Endpoints>| {
        // As in Kubernetes, deleted Endpoints are made again, but an edit lasts until the Service's next sync.
        if let Delta::Deleted(endpoints) = delta {
            this.backends.queue.add(&endpoints.key);
        }
    });
    setup.run(&this, &this.backends.queue, WORKERS, EndpointsController::sync);
    if !setup.is_late() {
        // A Service may have been deleted while no controller ran, so all Endpoints are looked at once. Those that are
        // the lock of a leader election never had a Service, and must be spared.
        let synced = setup.synced();
        setup.spawn(async move {
            synced.await;
            let leftovers = this.endpoints.all().into_iter().filter(|it| !it.annotations.contains_key(LEADER));
            leftovers.for_each(|endpoints| this.backends.queue.add(&endpoints.key));
        });
    }
}

impl EndpointsController {
    async fn sync(&self, key: &Key) -> Result<()> {
        let client = self.cx.client();
        let Some(service) = self.backends.services.get(key) else {
            self.overwritten.borrow_mut().swap_remove(key);
            self.backends.trigger_times.forget(key);
            let delete = Request::new(Kind::ENDPOINTS, key.clone(), Action::Delete(Default::default()));
            return client.call(delete).await.tolerate(Reason::NotFound).map(drop);
        };
        // The Endpoints of a Service without a selector are its user's to write.
        let Some((pods, trigger_time)) = self.backends.pods_of(&service) else { return Ok(()) };
        let cached = self.endpoints.get(key);
        // An old copy may look right by chance, and no event tells when the new one has come (kubernetes#125638).
        let is_stale =
            cached.as_ref().is_some_and(|it| self.overwritten.borrow().get(key) == Some(&it.resource_version));
        if is_stale && !self.cx.has(Bug::EndpointsNoStaleTracker) {
            return Err(stale_cache());
        }
        let mut wanted = wanted(&service, &pods, cached.as_ref());
        if cached.as_ref().is_some_and(|cached| **cached == wanted) {
            return Ok(());
        }
        trigger_times::stamp(&mut wanted, trigger_time);
        let Some(cached) = cached else {
            let created = self.cx.client_for(service.shared()).create(wanted.clone()).await;
            return created.map(drop).or_else(unless_terminating).inspect_err(|status| {
                let message = format!("Failed to create endpoint for service {key}: {}", status.message);
                self.events.record(&wanted, Severity::Warning, "FailedToCreateEndpoint", message);
            });
        };
        let written = client.update(wanted).await.inspect_err(|status| {
            let message = format!("Failed to update endpoint {key}: {}", status.message);
            self.events.record(&cached, Severity::Warning, "FailedToUpdateEndpoint", message);
        })?;
        // An update that changed nothing keeps the version, and the cache would count as stale for ever
        // (kubernetes#126578).
        if written.resource_version != cached.resource_version {
            self.overwritten.borrow_mut().insert(key.clone(), cached.resource_version);
        }
        Ok(())
    }
}

/// The Endpoints as they should be, on the metadata and the version of the cached ones.
fn wanted(service: &Service, pods: &[Pod], cached: Option<&Endpoints>) -> Object {
    let is_published = |pod: &&Pod| !pod.is_deleting() || service.spec().publishes_unready();
    let mut pods: Vec<_> = pods.iter().filter(is_published).collect();
    // A fixed order lets two versions be compared, and with the ready pods first it is the unready that are cut off.
    pods.sort_by_cached_key(|&pod| (!is_ready(service, pod), pod.status().pod_ip(), &pod.uid));
    let mut meta = cached.map_or_else(|| Meta::named(service.key.clone()), |cached| cached.meta.clone());
    meta.labels = labels_from(service);
    meta.labels.insert(MANAGED_BY, "endpoint-controller");
    meta.annotations.remove(OVER_CAPACITY);
    if pods.len() > MOST_ADDRESSES {
        pods.truncate(MOST_ADDRESSES);
        meta.annotations.insert(OVER_CAPACITY, "truncated");
    }
    Object::new(Kind::ENDPOINTS, meta, json! { "subsets": listed(subsets(service, &pods)) })
}

fn is_ready(service: &Service, pod: &Pod) -> bool {
    pod.is_ready() || service.spec().publishes_unready()
}

fn listed(items: Vec<Json>) -> Option<Vec<Json>> {
    (!items.is_empty()).then_some(items)
}

/// Ports share a subset if just the same pods have them.
fn subsets(service: &Service, pods: &[&Pod]) -> Vec<Json> {
    let mut by_port: Table<Json, Vec<usize>> = Table::default();
    for (index, pod) in pods.iter().enumerate() {
        let portless = (service.spec().ports().next().is_none()).then_some(Json::Null);
        ports_of(service, pod).chain(portless).for_each(|port| by_port.entry(port).or_default().push(index));
    }
    let mut by_pods: BTreeMap<Vec<usize>, Vec<Json>> = BTreeMap::new();
    by_port
        .into_iter()
        .for_each(|(port, members)| by_pods.entry(members).or_default().extend(port.is_set().then_some(port)));
    let subset = |(members, ports): (Vec<usize>, Vec<Json>)| {
        let addresses = |ready: bool| {
            let pods = members.iter().map(|index| pods[*index]).filter(|pod| is_ready(service, pod) == ready);
            listed(pods.map(|pod| endpoint_base(service, pod).with("ip", pod.status().pod_ip())).collect())
        };
        json! { "addresses": addresses(true), "notReadyAddresses": addresses(false), "ports": listed(ports) }
    };
    by_pods.into_iter().map(subset).collect()
}
