//! Deletes the Secret of a bootstrap token once that has expired.

use std::rc::Rc;

use towtank_model::api::{Secret, Typed};
use towtank_model::{BootstrapToken, DeleteOptions, Key, Reason, Result};

use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Setup, Tolerate};

struct Cleaner {
    cx: Context,
    secrets: Cache<Secret>,
    queue: Queue,
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(Cleaner { cx: setup.context(), secrets: setup.cache(), queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Secret>| {
        if BootstrapToken::of(delta.object()).is_some() {
            this.queue.cancel_timer(&delta.object().key);
            this.queue.add(&delta.object().key);
        }
    });
    setup.run(&this, &this.queue, 1, Cleaner::sync);
}

impl Cleaner {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(secret) = self.secrets.get(key) else { return Ok(()) };
        match BootstrapToken::of(&secret).and_then(BootstrapToken::expiry) {
            Some(expiry) if expiry > self.cx.now() => self.queue.add_at(key, expiry, Purpose::Work),
            Some(_) => {
                // A conflict means that a new token has taken its name.
                let options = DeleteOptions { uid: Some(secret.uid.clone()), ..DeleteOptions::default() };
                let deleted = self.cx.client_for(secret.shared()).delete_with(&secret, options).await;
                deleted.tolerate(Reason::NotFound).tolerate(Reason::Conflict)?;
            }
            None => {}
        }
        Ok(())
    }
}
