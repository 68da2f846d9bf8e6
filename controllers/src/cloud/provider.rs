//! The cloud's API.
//!
//! What the cloud holds is kept in the store, as objects of three kinds. So every fault, `expect` and report reaches
//! it. As with a real cloud nothing is watched or cached: each question is a request.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use towtank_model::api::Service;
use towtank_model::{Json, Key, Kind, Meta, Object, Query, Reason, Result, Str, format_str, json};

use crate::load_balancer;
use crate::runtime::{Context, Purpose, Tolerate};

const GROUP: &str = "cloud.towtank.dev";
pub static INSTANCE: LazyLock<Kind> = LazyLock::new(|| Kind::new(GROUP, "CloudInstance"));
pub static LOAD_BALANCER: LazyLock<Kind> = LazyLock::new(|| Kind::new(GROUP, "CloudLoadBalancer"));
pub static ROUTE: LazyLock<Kind> = LazyLock::new(|| Kind::new(GROUP, "CloudRoute"));

/// How long it takes to set up a load balancer.
const PROVISIONING: Duration = Duration::from_secs(3);

pub(super) struct Cloud(pub(super) Context);

/// The spec of a machine.
pub(super) struct Instance(pub(super) Json);

impl Instance {
    pub(super) fn exists(&self) -> bool {
        self.0["state"].str() != "Terminated"
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.0["state"].str() == "Stopped"
    }
}

/// It follows from the UID, so that a Service which is made again gets another.
fn balancer_of(service: &Service) -> Key {
    let name = format!("a{}", service.uid.replace('-', ""));
    Key::cluster(name.get(..32).unwrap_or(&name))
}

impl Cloud {
    async fn find(&self, kind: Kind, key: &Key) -> Result<Option<Arc<Object>>> {
        self.0.client().get_any(kind, key).await.tolerate(Reason::NotFound)
    }

    async fn create(&self, kind: Kind, key: Key, spec: Json) -> Result<()> {
        self.0.client().create(Object::new(kind, Meta::named(key), json! { "spec": spec })).await.map(drop)
    }

    pub(super) async fn delete(&self, resource: &Object) -> Result<()> {
        self.0.client().delete(resource).await.tolerate(Reason::NotFound).map(drop)
    }

    /// A machine is running unless somebody has said otherwise.
    pub(super) async fn instance(&self, node: &Key) -> Result<Instance> {
        Ok(Instance(self.find(*INSTANCE, node).await?.map(|it| it.body["spec"].clone()).unwrap_or_default()))
    }

    pub(super) async fn load_balancer(&self, service: &Service) -> Result<Option<Arc<Object>>> {
        self.find(*LOAD_BALANCER, &balancer_of(service)).await
    }

    /// Creates or updates it, and gives its address.
    pub(super) async fn ensure_load_balancer(&self, service: &Service, nodes: &[Str]) -> Result<Json> {
        let port = |it: &Json| json! { "nodePort": &it["nodePort"], "port": &it["port"], "protocol": &it["protocol"] };
        let Key { namespace, name } = &service.key;
        let spec = json! {
            "ip": load_balancer::address(service).map(|ip| ip.to_string()),
            "nodes": Json::from_iter(nodes),
            "ports": Json::from_iter(service.body["spec"]["ports"].items().iter().map(port)),
            "service": json! { "name": name, "namespace": namespace, "uid": &service.uid },
            "sourceRanges": &service.body["spec"]["loadBalancerSourceRanges"],
        };
        match self.load_balancer(service).await? {
            Some(known) if known.body["spec"] == spec => {}
            Some(known) => {
                self.0.client().update(Object { body: json! { "spec": &spec }, ..Object::clone(&known) }).await?;
            }
            None => {
                self.0.sleep(PROVISIONING, Purpose::Work).await;
                self.create(*LOAD_BALANCER, balancer_of(service), spec.clone()).await?;
            }
        }
        Ok(spec["ip"].clone())
    }

    pub(super) async fn routes(&self) -> Result<Vec<Arc<Object>>> {
        Ok(self.0.client().list(*ROUTE, "", Query::default()).await?.items)
    }

    /// It is named after its destination, as no two routes may have the same.
    pub(super) async fn create_route(&self, node: &Str, destination: &str) -> Result<()> {
        let name = format_str!("to-{}", destination.replace(['.', '/', ':'], "-"));
        self.create(*ROUTE, Key::cluster(name), json! { "destination": destination, "node": node }).await
    }
}
