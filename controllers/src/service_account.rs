//! The ServiceAccount controller: gives each namespace its `default` account, and makes it again if it is deleted.
//!
//! The queue holds the keys of namespaces.

use std::rc::Rc;

use towtank_model::api::{Namespace, ServiceAccount};
use towtank_model::{Key, Kind, Meta, Object, Reason, Result, json};

use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

struct ServiceAccounts {
    cx: Context,
    namespaces: Cache<Namespace>,
    accounts: Cache<ServiceAccount>,
    names: &'static [&'static str],
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    start_for(setup, &["default"]);
}

/// For accounts of these names.
pub(crate) fn start_for(setup: &Setup, names: &'static [&'static str]) {
    let namespaces = setup.cache();
    let accounts = setup.cache();
    let this = Rc::new(ServiceAccounts { cx: setup.context(), namespaces, accounts, names, queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Namespace>| this.queue.add(&delta.object().key));
    setup.on(&this, |this, delta: Delta<ServiceAccount>| {
        if let Delta::Deleted(account) = delta {
            this.queue.add(&Key::cluster(account.key.namespace.clone()));
        }
    });
    setup.run(&this, &this.queue, 1, ServiceAccounts::sync);
}

impl ServiceAccounts {
    async fn sync(&self, key: &Key) -> Result<()> {
        // A namespace that is being deleted refuses creates, and is meant to lose its account.
        let is_active = self.namespaces.get(key).is_some_and(|it| !it.is_deleting());
        let accounts = self.names.iter().map(|name| Key::new(key.name.clone(), *name));
        for account in accounts.filter(|it| is_active && self.accounts.get(it).is_none()) {
            let created =
                self.cx.client().create(Object::new(Kind::SERVICE_ACCOUNT, Meta::named(account), json! {})).await;
            // The cache may not show an account that was just created.
            created.tolerate(Reason::AlreadyExists)?;
        }
        Ok(())
    }
}
