//! Deletes or orphans the dependents of deleted objects.
//!
//! Events build a graph that says what to look at. Nothing is deleted on its word: the workers ask the server.

mod collect;
mod graph;

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, future};
use towtank_model::{FieldSelector, Kind, Object, OwnerReference, Propagation, Str};

use self::graph::{Graph, Identity, Unresolvable};
use crate::Bug;
use crate::runtime::{Context, Delta, Purpose, Queue, Recorder, Setup, Severity};

const WORKERS: usize = 20;
/// One kind that cannot be listed must not stop all collection.
const LONGEST_WAIT_FOR_CACHES: Duration = Duration::from_secs(30);

struct Collector {
    cx: Context,
    graph: RefCell<Graph>,
    events: Recorder,
    /// Objects that may have lost their last owner, or be done waiting for their dependents, or not exist at all.
    attempt_to_delete: Queue<Identity>,
    /// Owners that were deleted with the `Orphan` policy.
    attempt_to_orphan: Queue<Identity>,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Collector {
        cx: setup.context(),
        graph: RefCell::new(Graph::new(setup.has(Bug::GcTrustOwnerUidAcrossNamespaces))),
        events: Recorder::new(setup, "garbage-collector-controller"),
        attempt_to_delete: Queue::new(setup),
        attempt_to_orphan: Queue::new(setup),
    });
    let mut later_kinds = setup.host.later_kinds();
    setup.host.kinds_in_use().into_iter().for_each(|kind| monitor(setup, &this, kind));
    let cx = setup.context();
    let synced = setup.synced();
    let collector = this.clone();
    setup.spawn(async move {
        future::select(pin!(synced), pin!(cx.sleep(LONGEST_WAIT_FOR_CACHES, Purpose::Work))).await;
        collector.attempt_to_delete.work(&cx, &collector, WORKERS, Collector::examine);
        collector.attempt_to_orphan.work(&cx, &collector, WORKERS, Collector::orphan_dependents);
    });
    let later = setup.clone();
    setup.spawn(async move {
        while let Some(kind) = later_kinds.next().await {
            monitor(&later, &this, kind);
        }
    });
}

/// Adds a kind to the graph. Events are many and neither own nor are owned, so Kubernetes leaves them out too.
fn monitor(setup: &Setup, collector: &Rc<Collector>, kind: Kind) {
    if kind != Kind::EVENT {
        setup.cache_of::<Arc<Object>>(kind, FieldSelector::default());
        setup.on_kind(kind, collector, Collector::changed);
        setup.prefetch_for_new(kind, collector, |this, object| this.graph.borrow().prefetch(object));
    }
}

/// The policy under which a deleted object waits for the collector.
fn waiting(object: &Object) -> Option<Propagation> {
    object.deletion_timestamp.and_then(|_| Propagation::held_by(object))
}

fn waits_for_dependents(object: &Object) -> bool {
    waiting(object) == Some(Propagation::Foreground)
}

impl Collector {
    fn changed(&self, delta: Delta<Arc<Object>>) {
        match &delta {
            Delta::Deleted(object) => return self.vanished(&Identity::of(object)),
            // A gap in the watch has hidden that one object went and a namesake came.
            Delta::Updated { old, new } if old.uid != new.uid => self.vanished(&Identity::of(old)),
            _ => {}
        }
        let object = delta.object();
        let old = self.graph.borrow_mut().insert(object);
        if old.as_ref().is_none_or(|old| !object.has_owners_of(old)) {
            // An owner may have been waiting for no more than a reference that is gone or no longer blocks.
            old.iter().for_each(|old| self.wake_waiting_owners(old));
            self.verify_unseen_owners(object);
        }
        // Only the update on which an object begins to wait sets the collector going.
        match waiting(object).filter(|policy| old.and_then(|old| waiting(&old)) != Some(*policy)) {
            Some(Propagation::Orphan) => self.attempt_to_orphan.add(&Identity::of(object)),
            Some(Propagation::Foreground) => {
                self.examine_dependents(&object.uid);
                self.attempt_to_delete.add(&Identity::of(object));
            }
            _ => {}
        }
    }

    /// For an object that has been deleted, or that the server says does not exist.
    fn vanished(&self, identity: &Identity) {
        let seen = self.graph.borrow_mut().remove(identity);
        seen.inspect(|object| self.wake_waiting_owners(object));
        self.examine_dependents(&identity.uid);
    }

    fn examine_dependents(&self, uid: &Str) {
        self.graph.borrow().dependents(uid).for_each(|dependent| self.attempt_to_delete.add(&Identity::of(dependent)));
    }

    /// Queues those of its owners that are being deleted in the foreground.
    fn wake_waiting_owners(&self, dependent: &Object) {
        let graph = self.graph.borrow();
        let owners = dependent.owner_references.iter().filter_map(|owner| graph.owner(dependent, owner));
        owners
            .filter(|owner| waits_for_dependents(owner))
            .for_each(|owner| self.attempt_to_delete.add(&Identity::of(owner)));
    }

    /// An owner that is not in the graph is gone, or else its watch is behind. Only the server can tell which.
    fn verify_unseen_owners(&self, dependent: &Object) {
        let graph = self.graph.borrow();
        for owner in dependent.owner_references.iter().filter(|owner| graph.owner(dependent, owner).is_none()) {
            if graph.is_in_other_namespace(dependent, owner) {
                self.tell_of_invalid(dependent, owner);
            }
            match Identity::of_owner(dependent, owner, &self.cx.host.registry()) {
                Ok(owner) => self.attempt_to_delete.add(&owner),
                // Its sync fails, and so is retried until the kind has been defined.
                Err(Unresolvable::UnknownKind) => self.attempt_to_delete.add(&Identity::of(dependent)),
                Err(Unresolvable::NoNamespace) => {}
            }
        }
    }

    fn tell_of_invalid(&self, dependent: &Object, owner: &OwnerReference) {
        let OwnerReference { api_version, kind, name, uid, .. } = owner;
        let namespace = dependent.key.namespace.as_str();
        let owner = format!("[{api_version}/{kind}, namespace: {namespace}, name: {name}, uid: {uid}]");
        let message = format!("ownerRef {owner} does not exist in namespace {namespace:?}");
        self.events.record_later(dependent, Severity::Warning, "OwnerRefInvalidNamespace", message);
    }
}
