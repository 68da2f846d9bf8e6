//! The Endpoints controller: lists the pods that a Service selects in the Endpoints object of the same name.
//!
//! A sync builds the whole object from the cached pods, and writes it if it differs from the cached one. Endpoints have
//! no owner reference, so this controller also deletes them when their Service goes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use towtank_model::api::{Endpoints, Pod, Service, Typed};
use towtank_model::{Action, Json, Key, Kind, Meta, Object, Reason, Request, Result, Str, Table, json};

use super::backends::{Backends, Memory};
use super::{LEADER, WORKERS, endpoint_base, labels_from, ports_of, stale_cache, trigger_times};
use crate::Bug;
use crate::runtime::{Cache, Context, Delta, Recorder, Retries, Setup, Severity, Tolerate, unless_terminating};

const MANAGED_BY: &str = "endpoints.kubernetes.io/managed-by";
const OVER_CAPACITY: &str = "endpoints.kubernetes.io/over-capacity";
const MOST_ADDRESSES: usize = 1000;

struct EndpointsController {
    cx: Context,
    backends: Backends<Addresses>,
    endpoints: Cache<Endpoints>,
    /// The resourceVersion that the last update of each replaced.
    overwritten: RefCell<Table<Key, u64>>,
    events: Recorder,
}

/// The pods that a Service publishes.
#[derive(Default)]
struct Addresses {
    /// A fixed order lets two versions be compared, and with the ready pods first it is the unready that are cut off.
    in_order: BTreeMap<Rank, Address>,
    /// By the name of the pod.
    ranks: Table<Str, Rank>,
}

/// Whether a pod is unready, its IP and its UID.
type Rank = (bool, Str, Str);

struct Address {
    entry: Json,
    is_ready: bool,
    /// A Service without ports has one that is null.
    ports: Vec<Json>,
}

impl Memory for Addresses {
    fn note(&mut self, service: &Service, name: Str, pod: Option<Pod>) {
        self.ranks.swap_remove(&name).map(|rank| self.in_order.remove(&rank));
        let spec = service.spec();
        let Some(pod) = pod.filter(|pod| !pod.is_deleting() || spec.publishes_unready()) else { return };
        let is_ready = pod.is_ready() || spec.publishes_unready();
        let rank = (!is_ready, pod.status().pod_ip().into(), pod.uid.clone());
        let entry = endpoint_base(service, &pod).with("ip", pod.status().pod_ip());
        let ports = ports_of(service, &pod).chain(spec.ports().next().is_none().then_some(Json::Null)).collect();
        self.in_order.insert(rank.clone(), Address { entry, is_ready, ports });
        self.ranks.insert(name, rank);
    }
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
        setup.on(&this, |this, delta| this.backends.note_change(&delta));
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
            let delete = Request::new(Kind::ENDPOINTS, key.clone(), Action::Delete(Box::default()));
            return client.call(delete).await.tolerate(Reason::NotFound).map(drop);
        };
        let cached = self.endpoints.get(key);
        // An old copy may look right by chance, and no event tells when the new one has come (kubernetes#125638).
        let is_stale = !self.cx.has(Bug::EndpointsNoStaleTracker)
            && cached.as_ref().is_some_and(|it| self.overwritten.borrow().get(key) == Some(&it.resource_version));
        let build = |addresses: &mut Addresses| (!is_stale).then(|| wanted(&service, addresses, cached.as_ref()));
        // The Endpoints of a Service without a selector are its user's to write.
        let Some((wanted, trigger_time)) = self.backends.with_pods(&service, build) else { return Ok(()) };
        let mut wanted = wanted.ok_or_else(stale_cache)?;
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
fn wanted(service: &Service, addresses: &Addresses, cached: Option<&Endpoints>) -> Object {
    let mut meta = cached.map_or_else(|| Meta::named(service.key.clone()), |cached| cached.meta.clone());
    meta.labels = labels_from(service);
    meta.labels.insert(MANAGED_BY, "endpoint-controller");
    meta.annotations.remove(OVER_CAPACITY);
    if addresses.in_order.len() > MOST_ADDRESSES {
        meta.annotations.insert(OVER_CAPACITY, "truncated");
    }
    let addresses: Vec<_> = addresses.in_order.values().take(MOST_ADDRESSES).collect();
    Object::new(Kind::ENDPOINTS, meta, json! { "subsets": listed(subsets(&addresses)) })
}

fn listed(items: Vec<Json>) -> Option<Vec<Json>> {
    (!items.is_empty()).then_some(items)
}

/// Ports share a subset if just the same pods have them.
fn subsets(addresses: &[&Address]) -> Vec<Json> {
    let mut by_port: Table<&Json, Vec<usize>> = Table::default();
    for (index, address) in addresses.iter().enumerate() {
        address.ports.iter().for_each(|port| by_port.entry(port).or_default().push(index));
    }
    let mut by_pods: BTreeMap<Vec<usize>, Vec<Json>> = BTreeMap::new();
    by_port
        .into_iter()
        .for_each(|(port, members)| by_pods.entry(members).or_default().extend(port.is_set().then(|| port.clone())));
    let subset = |(members, ports): (Vec<usize>, Vec<Json>)| {
        let side = |ready: bool| {
            let members = members.iter().map(|index| addresses[*index]).filter(|it| it.is_ready == ready);
            listed(members.map(|address| address.entry.clone()).collect())
        };
        json! { "addresses": side(true), "notReadyAddresses": side(false), "ports": listed(ports) }
    };
    by_pods.into_iter().map(subset).collect()
}
