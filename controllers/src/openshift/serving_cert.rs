//! The service CA: issues a certificate to each Service that names a Secret for one, and hands out its own to each
//! ConfigMap that asks for it.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use towtank_model::api::{ConfigMap, Secret, Service, Typed};
use towtank_model::pki::{self, AltName, Applicant, Terms};
use towtank_model::{Key, Kind, Map, Meta, Object, OwnerReference, Result, Rng, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, unless_terminating};

/// What the annotations begin with. The older spelling is answered in kind.
const PREFIXES: [&str; 2] = ["service.beta.openshift.io/", "service.alpha.openshift.io/"];
const LIFETIME_SECONDS: i64 = 2 * 365 * 24 * 3600;
/// It is renewed at the first resync that comes this near to its end.
const RENEWAL_SECONDS: i64 = 24 * 3600;

struct ServiceCa {
    cx: Context,
    services: Cache<Service>,
    secrets: Cache<Secret>,
    maps: Cache<ConfigMap>,
    certificates: Queue,
    bundles: Queue,
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(ServiceCa {
        cx: setup.context(),
        services: setup.cache(),
        secrets: setup.cache(),
        maps: setup.cache(),
        certificates: Queue::new(setup),
        bundles: Queue::new(setup),
    });
    setup.on(&this, |this, delta: Delta<Service>| this.wake(delta.object()));
    setup.on(&this, |this, delta: Delta<Secret>| {
        let secret = &delta.object().key;
        let services = this.services.in_namespace(&secret.namespace);
        services.iter().filter(|it| wish_of(it).is_some_and(|(_, key)| key == *secret)).for_each(|it| this.wake(it));
    });
    setup.on(&this, |this, delta: Delta<ConfigMap>| {
        if wants_bundle(delta.object()) {
            this.bundles.add(&delta.object().key);
        }
    });
    setup.run(&this, &this.certificates, 5, ServiceCa::sync_service);
    setup.run(&this, &this.bundles, 5, ServiceCa::sync_bundle);
}

/// The prefix in which it asks, and the Secret that it asks for.
fn wish_of(service: &Service) -> Option<(&'static str, Key)> {
    PREFIXES.into_iter().find_map(|prefix| {
        let name =
            service.annotations.get_str(&format!("{prefix}serving-cert-secret-name")).filter(|it| !it.is_empty())?;
        Some((prefix, service.key.sibling(name)))
    })
}

fn wants_bundle(map: &ConfigMap) -> bool {
    PREFIXES.iter().any(|it| {
        map.annotations.get_str(&format!("{it}inject-cabundle")).is_some_and(|it| it.eq_ignore_ascii_case("true"))
    })
}

impl ServiceCa {
    fn wake(&self, service: &Service) {
        if wish_of(service).is_some() {
            self.certificates.add(&service.key);
        }
    }

    async fn sync_service(&self, key: &Key) -> Result<()> {
        let Some(service) = self.services.get(key).filter(|it| !it.is_deleting()) else { return Ok(()) };
        let Some((prefix, secret)) = wish_of(&service) else { return Ok(()) };
        let note =
            |object: &Object, name: &str| object.annotations.get(&format!("{prefix}{name}")).map(|it| it.to_str());
        let stored = self.secrets.get(&secret);
        let is_foreign =
            stored.as_ref().is_some_and(|it| note(it, "originating-service-uid") != Some(service.uid.clone()));
        let is_good = |secret: &Secret| {
            let expiry = pki::expiry_of(&pki::bytes_in(&secret.body["data"]["tls.crt"]));
            expiry.is_ok_and(|it| it > self.cx.now().plus_seconds(RENEWAL_SECONDS))
        };
        let client = self.cx.client_for(service.shared());
        if !is_foreign && !stored.as_ref().is_some_and(is_good) {
            let Ok(mut new) = self.issue(&service, prefix, &secret).map_err(|why| self.give_up(&service, &why)) else {
                return Ok(());
            };
            new.resource_version = stored.as_ref().map_or(0, |it| it.resource_version);
            let written = if stored.is_some() { client.update(new).await } else { client.create(new).await };
            written.map(drop).or_else(unless_terminating)?;
        }
        let mut changed = Object::clone(&service);
        let [error, signer] = ["generation-error", "signed-by"].map(|it| format!("{prefix}serving-cert-{it}"));
        let why =
            format!("secret {}/{} does not have corresponding service UID {}", key.namespace, secret.name, service.uid);
        self.cx.host.note_hindrance(&service, is_foreign.then(|| format!("it has no serving certificate: {why}")));
        if is_foreign {
            changed.annotations.insert(error, why);
        } else {
            changed.annotations.remove(&error);
            changed.annotations.insert(signer, "openshift-service-serving-signer");
        }
        if changed == *service { Ok(()) } else { client.update(changed).await.map(drop) }
    }

    fn give_up(&self, object: &Object, why: &pki::Failure) {
        self.cx.host.unsupported(object, why.to_string());
    }

    fn issue(&self, service: &Service, prefix: &str, secret: &Key) -> pki::Result<Object> {
        let host = format!("{}.{}.svc", service.key.name, service.key.namespace);
        // The pods of a headless Service have names of their own.
        let hosts = [host.clone()].into_iter().chain(service.spec().is_headless().then(|| format!("*.{host}")));
        let names = hosts.flat_map(|it| [it.clone(), it + ".cluster.local"]).map(AltName::Dns).collect();
        let mut rng = Rng::with_seed(self.cx.host.random());
        let key = pki::key_from(std::array::from_fn(|_| rng.u8(..)))?;
        let applicant = Applicant { common_name: host, names, public_key: key.public, ..Applicant::default() };
        let not_before = self.cx.now().plus_seconds(-1);
        let not_after = not_before.plus_seconds(LIFETIME_SECONDS);
        let terms = Terms { serial: rng.u64(..), not_before, not_after, usages: &["digital signature", "server auth"] };
        let authority = self.cx.host.authority()?;
        let chain = authority.issue(&applicant, &terms)? + authority.certificate();
        let notes = [
            ("expiry", not_after.to_rfc3339()),
            ("originating-service-name", service.key.name.clone()),
            ("originating-service-uid", service.uid.clone()),
        ];
        let owner = OwnerReference { controller: None, block_owner_deletion: None, ..service.controller_reference() };
        let meta = Meta {
            annotations: Map::from_iter(notes.map(|(name, value)| (format!("{prefix}{name}"), value))),
            owner_references: [owner].into(),
            ..Meta::named(secret.clone())
        };
        let data = json! { "tls.crt": STANDARD.encode(chain), "tls.key": STANDARD.encode(key.private) };
        Ok(Object::new(Kind::SECRET, meta, json! { "data": data, "type": "kubernetes.io/tls" }))
    }

    async fn sync_bundle(&self, key: &Key) -> Result<()> {
        let Some(map) = self.maps.get(key).filter(wants_bundle) else { return Ok(()) };
        let Ok(authority) = self.cx.host.authority().map_err(|why| self.give_up(&map, &why)) else { return Ok(()) };
        let mut filled = Object::clone(&map);
        filled.body.set("data", json! { "service-ca.crt": authority.certificate() });
        if filled == *map { Ok(()) } else { self.cx.client().update(filled).await.map(drop) }
    }
}
