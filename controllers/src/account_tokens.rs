//! The token controller: fills in each Secret that asks for a ServiceAccount's token, and deletes it if there is no
//! such account.
//!
//! A token belongs to one account and not to its name. A sync writes the account's UID into the Secret, so the Secret
//! goes when that account does, even if a namesake has come.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use towtank_model::api::{Secret, ServiceAccount};
use towtank_model::{DeleteOptions, Key, Object, Reason, Result};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";
const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

struct Tokens {
    cx: Context,
    accounts: Cache<ServiceAccount>,
    secrets: Cache<Secret>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let accounts = setup.cache();
    let secrets = setup.cache();
    let this = Rc::new(Tokens { cx: setup.context(), accounts, secrets, queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Secret>| {
        if account_of(delta.object()).is_some() {
            this.queue.add(&delta.object().key);
        }
    });
    setup.on(&this, |this, delta: Delta<ServiceAccount>| {
        let gone = match &delta {
            Delta::Deleted(account) => account,
            // After a gap in the watch, an account that was deleted and made again looks like one that changed.
            Delta::Updated { old, new } if old.uid != new.uid => old,
            _ => return,
        };
        let secrets = this.secrets.in_namespace(&gone.key.namespace);
        secrets.iter().filter(|it| account_of(it).as_ref() == Some(&gone.key)).for_each(|it| this.queue.add(&it.key));
    });
    setup.run(&this, &this.queue, 5, Tokens::sync);
}

/// The account whose token the Secret asks for, if it is of that type.
fn account_of(secret: &Secret) -> Option<Key> {
    let name = secret.annotations.get_str(ACCOUNT_NAME).filter(|_| secret.body["type"].str() == TOKEN_TYPE);
    name.map(|name| secret.key.sibling(name))
}

impl Tokens {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some((secret, account)) = self.secrets.get(key).and_then(|it| account_of(&it).map(|key| (it, key))) else {
            return Ok(());
        };
        let is_named = |it: &ServiceAccount| secret.annotations.get_str(ACCOUNT_UID).is_none_or(|uid| uid == it.uid);
        let client = self.cx.client();
        let account = match self.accounts.get(&account).filter(is_named) {
            Some(cached) => Some(cached),
            // The account may be so new that the cache lacks it, and the Secret must not be deleted for that.
            None => client.get(&account).await.tolerate(Reason::NotFound)?.filter(is_named),
        };
        let Some(account) = account else {
            let options = DeleteOptions { uid: Some(secret.uid.clone()), ..DeleteOptions::default() };
            return client.delete_with(&secret, options).await.tolerate(Reason::NotFound).map(drop);
        };
        let mut filled = Object::clone(&secret);
        filled.annotations.insert(ACCOUNT_UID, &account.uid);
        let data = &mut filled.body["data"];
        data.set("ca.crt", STANDARD.encode(self.cx.host.root_certificate().as_bytes()));
        // The certificate is kept up to date, but a token that is there may be in use, and is never replaced.
        if data["token"].is_zero() {
            data.set("token", STANDARD.encode(self.cx.host.token_in_secret(&account, &secret)));
        }
        if data["namespace"].is_zero() {
            data.set("namespace", STANDARD.encode(key.namespace.as_bytes()));
        }
        if filled != *secret {
            client.update(filled).await.tolerate(Reason::NotFound)?;
        }
        Ok(())
    }
}
