//! The service controller: keeps a load balancer in the cloud for each Service that asks for one.
//!
//! The cloud cannot be asked which balancers have lost their Service. So a finalizer keeps the Service until its
//! balancer is gone.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Node, Service, Typed};
use towtank_model::{Json, Key, Map, Patch, Reason, Result, Str, Subresource, Table, json};

use super::provider::Cloud;
use crate::Bug;
use crate::load_balancer::{asks_for_balancer, ingress_of};
use crate::runtime::{Cache, Context, Delta, Queue, Recorder, Retries, Setup, Severity, Tolerate};

const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";
const RETRIES: Retries = Retries::without_bucket(Duration::from_secs(5), Duration::from_mins(5));

struct Balancers {
    cx: Context,
    cloud: Cloud,
    services: Cache<Service>,
    nodes: Cache<Node>,
    queue: Queue,
    events: Recorder,
    /// The Services for which this process may have made a balancer.
    known: RefCell<Table<Key, Service>>,
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(Balancers {
        cx: setup.context(),
        cloud: Cloud(setup.context()),
        services: setup.cache(),
        nodes: setup.cache(),
        queue: Queue::retrying(setup, RETRIES),
        events: Recorder::new(setup, "service-controller"),
        known: RefCell::default(),
    });
    setup.on(&this, Balancers::service_changed);
    setup.on(&this, |this, delta: Delta<Node>| {
        if !matches!(&delta, Delta::Updated { old, new } if takes_traffic(old) == takes_traffic(new)) {
            this.known.borrow().keys().for_each(|key| this.queue.add(key));
        }
    });
    setup.run(&this, &this.queue, 1, Balancers::sync);
}

fn needs_cleanup(service: &Service) -> bool {
    service.has_finalizer(FINALIZER) && (service.is_deleting() || !service.spec().is("LoadBalancer"))
}

/// Whether it is ready does not count: the balancer's own checks find that out, and sooner.
fn takes_traffic(node: &Node) -> bool {
    let exclusion = node.labels.get_str("node.kubernetes.io/exclude-from-external-load-balancers");
    exclusion.is_none_or(|it| ["0", "f", "F", "false", "False", "FALSE"].contains(&it))
        && !node.is_deleting()
        && node.spec().taints().all(|taint| taint.key() != "ToBeDeletedByClusterAutoscaler")
}

impl Balancers {
    fn service_changed(&self, delta: Delta<Service>) {
        let is_due = match &delta {
            Delta::Added(service) => asks_for_balancer(service) || needs_cleanup(service),
            Delta::Updated { old, new } => {
                let is_changed =
                    (&old.uid, &old.annotations, old.spec().0) != (&new.uid, &new.annotations, new.spec().0);
                // A change of type and back, within a gap in the watch, shows only in that the address is gone.
                let is_changed = is_changed || ingress_of(old).is_set() && ingress_of(new).is_null();
                needs_cleanup(new) || is_changed && (asks_for_balancer(old) || asks_for_balancer(new))
            }
            // With the finalizer, there is nothing left to do by now.
            Delta::Deleted(_) => self.cx.has(Bug::ServiceLbNoFinalizer),
        };
        if is_due {
            self.queue.add(&delta.object().key);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let service = self.services.get(key);
        let is_gone = |known: &Service| service.as_ref().is_none_or(|it| it.uid != known.uid);
        let gone = self.known.borrow().get(key).cloned().filter(is_gone);
        if let Some(gone) = gone {
            self.tear_down(&gone).await?;
        }
        let Some(service) = service else { return Ok(()) };
        let synced = match asks_for_balancer(&service) && !service.is_deleting() {
            true => self.ensure(&service).await,
            false => self.clean_up(&service).await,
        };
        synced.inspect_err(|why| {
            let message = format!("Error syncing load balancer: {}", why.message);
            self.events.record(&service, Severity::Warning, "SyncLoadBalancerFailed", message);
        })
    }

    async fn ensure(&self, service: &Service) -> Result<()> {
        let earlier = self.known.borrow_mut().insert(service.key.clone(), service.clone());
        let is_for_nodes = earlier.is_some_and(|it| it.spec().0 == service.spec().0) && ingress_of(service).is_set();
        if !is_for_nodes {
            self.note(service, "EnsuringLoadBalancer", "Ensuring load balancer");
        }
        // Otherwise a Service that is deleted while this process is down leaves its balancer (kubernetes#53451).
        if !service.has_finalizer(FINALIZER) && !self.cx.has(Bug::ServiceLbNoFinalizer) {
            self.cx.client_for(service.shared()).patch_metadata(service, json! { "finalizers": [FINALIZER] }).await?;
        }
        let mut nodes: Vec<Str> =
            self.nodes.all().iter().filter(|it| takes_traffic(it)).map(|it| it.key.name.clone()).collect();
        nodes.sort();
        if nodes.is_empty() {
            let message = "There are no available nodes for LoadBalancer";
            self.events.record(service, Severity::Warning, "UnAvailableLoadBalancer", message);
        }
        let address = self.cloud.ensure_load_balancer(service, &nodes).await?;
        match is_for_nodes {
            true => self.note(service, "UpdatedLoadBalancer", "Updated load balancer with new hosts"),
            false => self.note(service, "EnsuredLoadBalancer", "Ensured load balancer"),
        }
        self.publish(service, [json! { "ip": address, "ipMode": "VIP" }].into()).await
    }

    async fn clean_up(&self, service: &Service) -> Result<()> {
        self.tear_down(service).await?;
        if needs_cleanup(service) {
            // This fails on a version that is out of date, as the Service may want a balancer again by now.
            let client = self.cx.client_for(service.shared());
            client.remove_finalizer(service, FINALIZER).await.tolerate(Reason::NotFound)?;
        }
        // On a change of type the server has cleared it.
        if asks_for_balancer(service) { self.publish(service, Json::Null).await } else { Ok(()) }
    }

    async fn tear_down(&self, service: &Service) -> Result<()> {
        if let Some(balancer) = self.cloud.load_balancer(service).await? {
            self.note(service, "DeletingLoadBalancer", "Deleting load balancer");
            self.cloud.delete(&balancer).await?;
            self.note(service, "DeletedLoadBalancer", "Deleted load balancer");
        }
        self.known.borrow_mut().swap_remove(&service.key);
        Ok(())
    }

    async fn publish(&self, service: &Service, ingress: Json) -> Result<()> {
        if *ingress_of(service) == ingress {
            return Ok(());
        }
        let status = json! { "loadBalancer": Map::from_iter([("ingress", ingress)]) };
        let patch = Patch::Merge(json! { "metadata": json! { "uid": &service.uid }, "status": status });
        let client = self.cx.client_for(service.shared());
        client.patch(service, Subresource::Status, patch).await.tolerate(Reason::NotFound).map(drop)
    }

    fn note(&self, service: &Service, reason: &str, message: &str) {
        self.events.record(service, Severity::Normal, reason, message);
    }
}
