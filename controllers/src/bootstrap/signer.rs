//! Signs the kubeconfig in `kube-public/cluster-info` with each bootstrap token, so that a node which has only a token
//! can trust it.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use towtank_model::api::{ConfigMap, Secret};
use towtank_model::{BootstrapToken, Key, Object, Reason, Result, json, pki};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

const PREFIX: &str = "jws-kubeconfig-";

struct Signer {
    cx: Context,
    maps: Cache<ConfigMap>,
    secrets: Cache<Secret>,
    queue: Queue,
}

fn cluster_info() -> Key {
    Key::new("kube-public", "cluster-info")
}

pub(super) fn start(setup: &Setup) {
    let this =
        Rc::new(Signer { cx: setup.context(), maps: setup.cache(), secrets: setup.cache(), queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<ConfigMap>| {
        if delta.object().key == cluster_info() {
            this.queue.add(&cluster_info());
        }
    });
    // After a gap in the watch, a token may have become a Secret of another type.
    setup.on(&this, |this, delta: Delta<Secret>| {
        if delta.object().key.namespace == "kube-system" {
            this.queue.add(&cluster_info());
        }
    });
    setup.run(&this, &this.queue, 1, Signer::sync);
}

/// A JWS with its payload left out.
fn signature(content: &str, id: &str, secret: &str) -> pki::Result<String> {
    let header = URL_SAFE_NO_PAD.encode(json! { "alg": "HS256", "kid": id }.to_string());
    let signed = format!("{header}.{}", URL_SAFE_NO_PAD.encode(content));
    Ok(format!("{header}..{}", URL_SAFE_NO_PAD.encode(pki::hmac_sha256(secret.as_bytes(), signed.as_bytes())?)))
}

impl Signer {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(map) = self.maps.get(key) else { return Ok(()) };
        let Some(content) = map.body["data"]["kubeconfig"].as_str() else { return Ok(()) };
        let mut signed = Object::clone(&map);
        let data = signed.body["data"].map_mut();
        data.retain(|key, _| !key.starts_with(PREFIX));
        let secrets = self.secrets.in_namespace(&"kube-system".into());
        for (id, secret) in secrets.iter().filter_map(|it| BootstrapToken::of(it)?.usable_for("signing", self.cx.now()))
        {
            match signature(content, &id, &secret) {
                Ok(signature) => data.insert(format!("{PREFIX}{id}"), signature),
                Err(why) => self.cx.host.unsupported(&map, why.to_string()),
            }
        }
        if signed != *map {
            self.cx.client().update(signed).await.tolerate(Reason::NotFound)?;
        }
        Ok(())
    }
}
