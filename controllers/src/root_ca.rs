//! Keeps the cluster's root certificate in a ConfigMap in each namespace.

use std::rc::Rc;

use towtank_apiserver::api::{ConfigMap, Namespace};
use towtank_apiserver::{Json, Key, Kind, Meta, Object, Reason, Result, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

/// The name of that ConfigMap.
pub const ROOT_CA: &str = "kube-root-ca.crt";
const DESCRIPTION: &str = "kubernetes.io/description";

struct Publisher {
    cx: Context,
    namespaces: Cache<Namespace>,
    maps: Cache<ConfigMap>,
    data: Json,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let (namespaces, maps, data) = (setup.cache(), setup.cache(), json! { "ca.crt": setup.host.root_certificate() });
    let this = Rc::new(Publisher { cx: setup.context(), namespaces, maps, data, queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Namespace>| this.queue.add(&delta.object().key));
    setup.on(&this, |this, delta: Delta<ConfigMap>| {
        let map = delta.object();
        if map.key.name == ROOT_CA && (matches!(delta, Delta::Deleted(_)) || !this.is_intact(map)) {
            this.queue.add(&Key::cluster(map.key.namespace.clone()));
        }
    });
    setup.run(&this, &this.queue, 1, Publisher::sync);
}

impl Publisher {
    fn is_intact(&self, map: &Object) -> bool {
        map.body["data"] == self.data && map.annotations.contains_key(DESCRIPTION)
    }

    async fn sync(&self, namespace: &Key) -> Result<()> {
        let key = Key::new(namespace.name.clone(), ROOT_CA);
        let cached = self.maps.get(&key);
        if self.namespaces.get(namespace).is_none_or(|it| it.is_deleting())
            || cached.as_ref().is_some_and(|it| self.is_intact(it))
        {
            return Ok(());
        }
        let mut map =
            cached.as_deref().cloned().unwrap_or_else(|| Object::new(Kind::CONFIG_MAP, Meta::named(key), json! {}));
        map.annotations.insert(DESCRIPTION, "The certificate by which a pod can verify the API server.");
        map.body.set("data", &self.data);
        match cached {
            Some(_) => self.cx.client().update(map).await.map(drop),
            None => self.cx.client().create(map).await.tolerate(Reason::NotFound).map(drop),
        }
    }
}
