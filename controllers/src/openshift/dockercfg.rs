//! Gives each ServiceAccount a Secret with which its pods can pull from the cluster's registry, and keeps the token
//! in that fresh.
//!
//! The name of the Secret is written to the account first, so that a second try does not make a second Secret.

use std::rc::Rc;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use towtank_model::api::{Secret, ServiceAccount, Typed};
use towtank_model::{
    Action, Body, Json, Key, Kind, Map, Meta, Object, OwnerReference, Reason, Request, Result, Rng, Subresource, Time,
    format_str, json, names, pki,
};

use super::images::REGISTRY;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Setup, unless_terminating};

/// An annotation of the account, and one of the Secret, by which each names the other.
const SECRET_NAME: &str = "openshift.io/internal-registry-pull-secret-ref";
const ACCOUNT_NAME: &str = "openshift.io/internal-registry-auth-token.service-account";
const ENTRY: &str = ".dockercfg";

struct PullSecrets {
    cx: Context,
    accounts: Cache<ServiceAccount>,
    secrets: Cache<Secret>,
    queue: Queue,
}

pub(super) fn start(setup: &Setup) {
    let (accounts, secrets) = (setup.cache(), setup.cache());
    let this = Rc::new(PullSecrets { cx: setup.context(), accounts, secrets, queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<ServiceAccount>| this.queue.add(&delta.object().key));
    setup.on(&this, |this, delta: Delta<Secret>| {
        let secret = delta.object();
        secret.annotations.get_str(ACCOUNT_NAME).inspect(|name| this.queue.add(&secret.key.sibling(*name)));
    });
    setup.run(&this, &this.queue, 5, PullSecrets::sync);
}

/// When the token has had three fifths of its life. `None` if there is no token.
fn renewal_of(secret: &Object) -> Option<Time> {
    let config: Json = serde_json::from_slice(&pki::bytes_in(&secret.body["data"][ENTRY])).ok()?;
    let login = String::from_utf8(pki::bytes_in(&config[REGISTRY]["auth"])).ok()?;
    let claims: Json = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(login.split('.').nth(1)?).ok()?).ok()?;
    let [issued, expiry] = ["iat", "exp"].map(|claim| claims[claim].int());
    Some(Time::from_unix_seconds(issued).plus_seconds(expiry.saturating_sub(issued) / 5 * 3))
}

fn data_of(config: &Json) -> Json {
    Map::from_iter([(ENTRY, STANDARD.encode(config.to_string()))]).into()
}

impl PullSecrets {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(account) = self.accounts.get(key).filter(|it| !it.is_deleting()) else { return Ok(()) };
        let secret = self.link(&account).await?;
        let secret = match self.secrets.get(&secret) {
            // That of an earlier namesake is the garbage collector's to take.
            Some(other) if other.owner_references.iter().all(|owner| owner.uid != account.uid) => return Ok(()),
            Some(own) => own.shared().clone(),
            None => match self.create(&account, secret).await {
                Ok(created) => created,
                Err(why) => return unless_terminating(why),
            },
        };
        match renewal_of(&secret).filter(|due| *due > self.cx.now()) {
            Some(due) => self.queue.add_at(key, due, Purpose::Periodic),
            None => {
                self.queue.cancel_timer(key);
                self.renew(&account, &secret).await?;
            }
        }
        Ok(())
    }

    async fn link(&self, account: &ServiceAccount) -> Result<Key> {
        let name = account.annotations.get(SECRET_NAME).map(Json::to_str).unwrap_or_else(|| {
            names::generate(&format_str!("{}-dockercfg-", account.key.name), &mut Rng::with_seed(self.cx.host.random()))
        });
        let mut linked = Object::clone(account);
        linked.annotations.insert(SECRET_NAME, &name);
        for list in ["imagePullSecrets", "secrets"] {
            if linked.body[list].items().iter().all(|it| it["name"].str() != name) {
                linked.body.push(list, json! { "name": &name });
            }
        }
        if linked != **account {
            self.cx.client().update(linked).await?;
        }
        Ok(account.key.sibling(name))
    }

    /// It is empty at first, as the token is to be bound to it.
    async fn create(&self, account: &ServiceAccount, key: Key) -> Result<Arc<Object>> {
        let owner = OwnerReference { controller: None, block_owner_deletion: None, ..account.controller_reference() };
        let mut meta = Meta { owner_references: [owner].into(), ..Meta::named(key) };
        meta.annotations.insert(ACCOUNT_NAME, &account.key.name);
        let body = json! { "data": data_of(&json! {}), "type": "kubernetes.io/dockercfg" };
        self.cx.client_for(account.shared()).create(Object::new(Kind::SECRET, meta, body)).await
    }

    async fn renew(&self, account: &ServiceAccount, secret: &Object) -> Result<()> {
        let bound = json! { "apiVersion": "v1", "kind": "Secret", "name": &secret.key.name, "uid": &secret.uid };
        let body = Body::Json(json! { "spec": json! { "boundObjectRef": bound } });
        let request = Request::new(account.kind, account.key.clone(), Action::Create(body)).on(Subresource::Token);
        let answer = match self.cx.client().call(request).await {
            Err(why) if why.is(Reason::MethodNotAllowed) => {
                self.cx.host.remark(format!("dockercfg Secrets have no tokens: {}", why.message));
                return Ok(());
            }
            answer => answer?,
        };
        let login = json! { "auth": STANDARD.encode(format!("<token>:{}", answer.body["status"]["token"].str())) };
        let mut filled = secret.clone();
        filled.annotations.insert("openshift.io/internal-registry-auth-token.binding", "bound");
        filled.body.set("data", data_of(&Map::from_iter([(REGISTRY, login)]).into()));
        self.cx.client().update(filled).await.map(drop)
    }
}
