//! The objects that a real API server makes for itself.

use crate::kinds::scheduling::SYSTEM_PRIORITIES;
use crate::rbac::DEFAULTS;
use crate::{Key, Kind, Meta, Object, Request, Result, Server, Time, json};

impl Server {
    /// Adds the `kubernetes` Service and ServiceCIDR, the system PriorityClasses and the default roles. A simulated cluster does without.
    pub fn add_system_objects(&mut self, now: Time) -> Result<()> {
        let mut meta = Meta::named(Key::new("default", "kubernetes"));
        meta.labels = [("component", "apiserver"), ("provider", "kubernetes")].into_iter().collect();
        let spec = json! {
            "clusterIP": self.allocations.own_address().to_string(),
            "ports": [json! { "name": "https", "port": 443, "targetPort": 6443 }],
        };
        self.handle(Request::create(Object::new(Kind::SERVICE, meta, json! { "spec": spec })), now)?;
        self.handle(Request::create(self.service_range(now)), now)?;
        for (name, value) in SYSTEM_PRIORITIES {
            let class = Object::new(Kind::PRIORITY_CLASS, Meta::named(Key::cluster(name)), json! { "value": value });
            self.handle(Request::create(class), now)?;
        }
        for object in DEFAULTS.iter() {
            self.handle(Request::create(Object::clone(object)), now)?;
        }
        self.authorizer.stores_defaults = true;
        Ok(())
    }

    fn service_range(&self, now: Time) -> Object {
        let (network, length) = self.config.service_network;
        let ready = json! { "lastTransitionTime": now, "message": "Kubernetes default Service CIDR is ready", "status": "True", "type": "Ready" };
        let body = json! { "spec": json! { "cidrs": [format!("{network}/{length}")] }, "status": json! { "conditions": [ready] } };
        Object::new(Kind::new("networking.k8s.io", "ServiceCIDR"), Meta::named(Key::cluster("kubernetes")), body)
    }
}
