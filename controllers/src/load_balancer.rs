//! Stands in for a cloud's service controller: gives each Service of type LoadBalancer an address.
//!
//! A timer stands for the provisioning, and the sync then writes the address to the Service's status.

use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Service, Typed};
use towtank_model::{Json, Key, Result, json};

use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity};

/// A cloud takes a while, and whatever waits for the address should have to.
const PROVISIONING: Duration = Duration::from_secs(3);

struct LoadBalancers {
    cx: Context,
    services: Cache<Service>,
    queue: Queue,
    events: Recorder,
}

pub(crate) fn start(setup: &Setup) {
    let events = Recorder::new(setup, "service-controller");
    let this =
        Rc::new(LoadBalancers { cx: setup.context(), services: setup.cache(), queue: Queue::new(setup), events });
    setup.on(&this, |this, delta: Delta<Service>| match delta.object() {
        service if matches!(delta, Delta::Deleted(_)) || !lacks_address(service) => {
            this.queue.cancel_timer(&service.key)
        }
        service => this.queue.add_at(&service.key, this.cx.now() + PROVISIONING, Purpose::Work),
    });
    setup.run(&this, &this.queue, 10, LoadBalancers::sync);
}

/// Whether the Service asks for a load balancer. One with a class is some other controller's.
pub(crate) fn asks_for_balancer(service: &Service) -> bool {
    service.spec().is("LoadBalancer") && service.spec().load_balancer_class().is_none()
}

pub(crate) fn ingress_of(service: &Service) -> &Json {
    service.body.at("status.loadBalancer.ingress")
}

/// Whether the Service needs an address from here, or asks for another than it has.
fn lacks_address(service: &Service) -> bool {
    let given = ingress_of(service).items().first().map(|it| it["ip"].str());
    let asked = service.spec().load_balancer_ip().filter(|text| text.parse::<Ipv4Addr>().is_ok());
    asks_for_balancer(service)
        && given.is_none_or(|given| asked.is_some_and(|asked| asked != given))
        && !service.is_deleting()
}

/// The address that is asked for, or else one in 198.18.0.0/16. That ends as the cluster IP does, which makes it unique
/// with no record to keep.
pub(crate) fn address(service: &Service) -> Option<Ipv4Addr> {
    let asked = service.spec().load_balancer_ip().and_then(|text| text.parse().ok());
    let [_, _, high, low] = service.spec().cluster_ip().parse::<Ipv4Addr>().ok()?.octets();
    asked.or(Some(Ipv4Addr::new(198, 18, high, low)))
}

impl LoadBalancers {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(service) = self.services.get(key).filter(lacks_address) else { return Ok(()) };
        let ingress = json! { "ip": address(&service).map(|ip| ip.to_string()), "ipMode": "VIP" };
        let status = service.body["status"].clone().with("loadBalancer", json! { "ingress": [ingress] });
        if let Some(changed) = service.with_new_status(status) {
            self.cx.client_for(service.shared()).update_status(changed).await?;
            self.events.record(&service, Severity::Normal, "EnsuredLoadBalancer", "Ensured load balancer");
        }
        Ok(())
    }
}
