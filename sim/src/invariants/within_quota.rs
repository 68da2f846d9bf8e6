//! No object is created that takes a namespace beyond a ResourceQuota that is in force.

use std::sync::Arc;

use towtank_apiserver::api::ResourceQuota;
use towtank_apiserver::quota::{kind_taking, usage};
use towtank_apiserver::{Kind, Object, Quantity, Set, Str, Table, Tally};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct WithinQuota {
    /// By the UID of the quota.
    accounts: Table<Str, Account>,
}

struct Account {
    quota: ResourceQuota,
    /// What the stored objects take. One that is being deleted is left out, as it may stop counting at any time.
    taken: Tally,
    /// The store is ahead of the write in hand, and this is how far `taken` has come.
    version: u64,
    /// Whether its status has been right at least once. The first count may miss what was created just before.
    is_in_force: bool,
}

fn taken_by(object: Option<&Arc<Object>>, quota: &ResourceQuota, write: &Write) -> Tally {
    let object = object.filter(|it| !it.is_deleting());
    let resource = object.and_then(|it| write.server.registry().get(it.kind));
    object.zip(resource).map(|(object, resource)| usage(quota, resource, object, write.now)).unwrap_or_default()
}

impl Account {
    fn open(quota: ResourceQuota, write: &Write) -> Account {
        let names = quota.status().hard().keys();
        let kinds: Set<_> = names.filter_map(|name| kind_taking(name, write.server.registry())).collect();
        let mut taken = Tally::default();
        for object in kinds.into_iter().flat_map(|kind| write.server.peek_all(kind, &quota.key.namespace)) {
            taken.add(&taken_by(Some(object), &quota, write));
        }
        Account { quota, taken, version: write.server.resource_version(), is_in_force: false }
    }
}

impl WithinQuota {
    fn follow_quota(&mut self, write: &Write) {
        let quota = ResourceQuota::from(write.change.object.clone());
        let has_same_terms = |it: &Account| {
            it.quota.body["spec"] == quota.body["spec"] && it.quota.status().hard() == quota.status().hard()
        };
        let account = self.accounts.swap_remove(&quota.uid).filter(has_same_terms);
        if write.change.current().is_some() && quota.spec().hard() == quota.status().hard() {
            let mut account = account.unwrap_or_else(|| Account::open(quota.clone(), write));
            let used = Tally::read(quota.status().used());
            account.is_in_force |= quota.status().hard().keys().all(|name| used.get(name) >= account.taken.get(name));
            self.accounts.insert(quota.uid.clone(), account);
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{actor} created {object}, which brings {resource} to {taken}, and {quota} allows {limit}")]
struct QuotaExceeded {
    actor: Actor,
    object: Arc<Object>,
    quota: Arc<Object>,
    resource: Str,
    taken: Quantity,
    limit: Quantity,
}

impl Finding for QuotaExceeded {}

impl Invariant for WithinQuota {
    fn follows(&self, _: Kind) -> bool {
        true
    }

    fn on_write(&mut self, write: &Write) -> Verdict {
        let Write { actor, change, server, .. } = write;
        let object = &change.object;
        if object.kind == Kind::RESOURCE_QUOTA {
            self.follow_quota(write);
        }
        if self.accounts.is_empty() || object.key.namespace.is_empty() {
            return Ok(());
        }
        for stored in server.peek_all(Kind::RESOURCE_QUOTA, &object.key.namespace) {
            let account = self.accounts.get_mut(&stored.uid).filter(|it| it.version < object.resource_version);
            let Some(Account { quota, taken, is_in_force, .. }) = account else { continue };
            let mut growth = taken_by(change.current(), quota, write);
            growth.subtract(&taken_by(change.previous.as_ref(), quota, write));
            taken.add(&growth);
            // Admission checks a create, but lets an object change in ways that count, such as its phase.
            if !*is_in_force || change.previous.is_some() {
                continue;
            }
            let hard = Tally::read(quota.status().hard());
            let mut grown = hard.0.iter().filter(|(name, _)| growth.get(name).millis() > 0);
            if let Some((name, limit)) = grown.find(|(name, limit)| taken.get(name) > **limit) {
                let finding = QuotaExceeded {
                    actor: *actor,
                    object: object.clone(),
                    quota: stored.clone(),
                    resource: name.clone(),
                    taken: taken.get(name),
                    limit: *limit,
                };
                return Err(Violation::new(finding).about([object, stored]));
            }
        }
        Ok(())
    }
}
