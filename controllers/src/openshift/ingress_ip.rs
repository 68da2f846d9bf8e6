//! Where there is no cloud, gives each LoadBalancer Service an address of a range that is routed to the nodes, and
//! adds it to the Service's `externalIPs`.

use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::rc::Rc;

use towtank_model::api::{Service, Typed};
use towtank_model::{Json, Key, Object, Result, Status, Table, json};

use crate::load_balancer::{asks_for_balancer, ingress_of};
use crate::runtime::{Cache, Context, Delta, Queue, Setup};

/// The first two bytes of the range, which is a /16.
const RANGE: [u8; 2] = [172, 29];

struct IngressIps {
    cx: Context,
    services: Cache<Service>,
    queue: Queue,
    /// An address is taken before it is written, and stays so until the cache shows that its Service has let go.
    holders: RefCell<Table<Ipv4Addr, Key>>,
}

pub(super) fn start(setup: &Setup) {
    let services = setup.cache();
    let this =
        Rc::new(IngressIps { cx: setup.context(), services, queue: Queue::new(setup), holders: RefCell::default() });
    setup.on(&this, |this, delta: Delta<Service>| {
        let service = delta.object();
        // No worker starts before the first list has come, so all that is in use is known by then.
        if let Some(address) = address_of(service) {
            this.holders.borrow_mut().entry(address).or_insert(service.key.clone());
        }
        this.queue.add(&service.key);
    });
    setup.run(&this, &this.queue, 1, IngressIps::sync);
}

fn in_range(text: &str) -> Option<Ipv4Addr> {
    text.parse().ok().filter(|address: &Ipv4Addr| address.octets().starts_with(&RANGE))
}

fn address_of(service: &Service) -> Option<Ipv4Addr> {
    in_range(ingress_of(service).items().first()?["ip"].str())
}

impl IngressIps {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(service) = self.services.get(key).filter(asks_for_balancer) else {
            self.holders.borrow_mut().retain(|_, holder| holder != key);
            return Ok(());
        };
        let address =
            self.reserve(&service).ok_or_else(|| Status::internal_error("the ingress range is full".into()))?;
        let client = self.cx.client_for(service.shared());
        let text = Json::from(address.to_string());
        let mut changed = Object::clone(&service);
        if address_of(&service) != Some(address) {
            changed.body["status"].set("loadBalancer", json! { "ingress": [json! { "ip": text }] });
            client.update_status(changed).await?;
        } else if !service.spec().0["externalIPs"].items().contains(&text) {
            changed.body["spec"].push("externalIPs", text);
            client.update(changed).await?;
        }
        Ok(())
    }

    /// The one that it holds, or else the one that it asks for if that is free, or else the first that is.
    fn reserve(&self, service: &Service) -> Option<Ipv4Addr> {
        let mut holders = self.holders.borrow_mut();
        let is_held = |address: &Ipv4Addr| holders.get(address) == Some(&service.key);
        let held = address_of(service).filter(is_held).or_else(|| holders.keys().copied().find(is_held));
        let all = (1..u16::MAX).map(u16::to_be_bytes).map(|[high, low]| Ipv4Addr::new(RANGE[0], RANGE[1], high, low));
        let asked = service.spec().load_balancer_ip().and_then(in_range);
        let address = held.or_else(|| asked.into_iter().chain(all).find(|it| !holders.contains_key(it)))?;
        holders.insert(address, service.key.clone());
        Some(address)
    }
}
