//! The root CA publisher: keeps the cluster's root certificate in a ConfigMap in each namespace, where pods mount it.
//!
//! The queue holds the keys of namespaces. A sync creates the ConfigMap, or puts it right if it has been changed.

use std::rc::Rc;

use towtank_model::api::{ConfigMap, Namespace};
use towtank_model::{Key, Kind, Meta, Object, Reason, Result, Str, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

/// The name of the controller.
pub const NAME: &str = "root-ca-publisher";
/// The name of the ConfigMap.
pub const CONFIG_MAP: &str = "kube-root-ca.crt";
const DESCRIPTION: &str = "kubernetes.io/description";

struct Publisher {
    cx: Context,
    namespaces: Cache<Namespace>,
    maps: Cache<ConfigMap>,
    certificate: Str,
    queue: Queue,
}

/// A namespace's ConfigMap, as it is first made.
pub fn config_map(namespace: &Str, certificate: &Str) -> Object {
    filled(Object::new(Kind::CONFIG_MAP, Meta::named(key_in(namespace)), json! {}), certificate)
}

fn key_in(namespace: &Str) -> Key {
    Key::new(namespace.clone(), CONFIG_MAP)
}

fn filled(mut map: Object, certificate: &Str) -> Object {
    map.annotations.insert(DESCRIPTION, "The certificate by which a pod can verify the API server.");
    map.body.set("data", json! { "ca.crt": certificate });
    map
}

pub(crate) fn start(setup: &Setup) {
    let namespaces = setup.cache();
    let maps = setup.cache();
    let certificate = setup.host.root_certificate();
    let this = Rc::new(Publisher { cx: setup.context(), namespaces, maps, certificate, queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Namespace>| this.queue.add(&delta.object().key));
    setup.on(&this, |this, delta: Delta<ConfigMap>| {
        let map = delta.object();
        if map.key.name == CONFIG_MAP && (matches!(delta, Delta::Deleted(_)) || !this.is_intact(map)) {
            this.queue.add(&Key::cluster(map.key.namespace.clone()));
        }
    });
    setup.run(&this, &this.queue, 1, Publisher::sync);
}

impl Publisher {
    /// The data must be the certificate and nothing else. The description need only be there.
    fn is_intact(&self, map: &Object) -> bool {
        map.body["data"] == json! { "ca.crt": &self.certificate } && map.annotations.contains_key(DESCRIPTION)
    }

    async fn sync(&self, namespace: &Key) -> Result<()> {
        if self.namespaces.get(namespace).is_none_or(|it| it.is_deleting()) {
            return Ok(());
        }
        let client = self.cx.client();
        match self.maps.get(&key_in(&namespace.name)) {
            Some(map) if self.is_intact(&map) => Ok(()),
            Some(map) => client.update(filled(Object::clone(&map), &self.certificate)).await.map(drop),
            None => {
                // The namespace may be gone although the cache still shows it.
                client.create(config_map(&namespace.name, &self.certificate)).await.tolerate(Reason::NotFound).map(drop)
            }
        }
    }
}
