//! The PVC and PV protection controllers: let a deleted claim or volume go once nothing uses it.
//!
//! The API server gives each the finalizer that holds it. A sync removes that from a volume that is not bound, or from
//! a claim that no pod holds. It puts it back on one that has lost it before being deleted.

use std::cell::RefCell;
use std::rc::Rc;

use towtank_model::api::{PersistentVolume, PersistentVolumeClaim, Pod, Typed};
use towtank_model::{Groups, Key, Kind, Object, Query, Reason, Result, Str};

use super::phase;
use crate::Bug;
use crate::runtime::{Cache, Context, Delta, Queue, Setup, Tolerate};

const CLAIM_FINALIZER: &str = "kubernetes.io/pvc-protection";
const VOLUME_FINALIZER: &str = "kubernetes.io/pv-protection";

struct Protection {
    cx: Context,
    claims: Cache<PersistentVolumeClaim>,
    volumes: Cache<PersistentVolume>,
    pods: Cache<Pod>,
    /// A key with a namespace is a claim's, and one without is a volume's.
    queue: Queue,
    /// By the key of a claim, the names of the cached pods that name it.
    users: RefCell<Groups<Key, Str>>,
}

pub(crate) fn start(setup: &Setup) {
    let claims = setup.cache();
    let volumes = setup.cache();
    let pods = setup.cache();
    let queue = Queue::new(setup);
    let this = Rc::new(Protection { cx: setup.context(), claims, volumes, pods, queue, users: RefCell::default() });
    setup.on(&this, |this, delta: Delta<PersistentVolumeClaim>| this.consider(delta.object()));
    setup.on(&this, |this, delta: Delta<PersistentVolume>| this.consider(delta.object()));
    setup.on(&this, |this, delta: Delta<Pod>| {
        this.follow_users(delta);
        let gone = match delta {
            Delta::Deleted(pod) => Some(pod),
            // After a gap in a watch, a pod that was replaced by a namesake looks like one that changed. No other event
            // would tell that the old one has let go of its claims (kubernetes#80475).
            Delta::Updated { old, new } if old.uid != new.uid && !this.cx.has(Bug::PvcProtectionIgnoreUidChange) => {
                Some(old)
            }
            _ => None,
        };
        let pod = delta.object();
        // A pod that still exists may not hold its claims if it is unbound or has stopped, so they are looked at again.
        let may_not_hold = pod.spec().node_name().is_empty()
            || pod.status().is_terminal()
            || pod.deletion_grace_period_seconds == Some(0);
        let pods = gone.into_iter().chain(may_not_hold.then_some(pod));
        pods.flat_map(|pod| pod.claims())
            .filter_map(|(key, _)| this.claims.get(&key))
            .for_each(|claim| this.consider(&claim));
    });
    setup.run(&this, &this.queue, 1, Protection::sync);
}

impl Protection {
    fn follow_users(&self, delta: Delta<Pod>) {
        let (gone, come) = match delta {
            Delta::Added(pod) => (None, Some(pod)),
            // The claims of one pod never change.
            Delta::Updated { old, new } if old.uid == new.uid => return,
            Delta::Updated { old, new } => (Some(old), Some(new)),
            Delta::Deleted(pod) => (Some(pod), None),
        };
        let name = &delta.object().key.name;
        let users = &mut *self.users.borrow_mut();
        gone.into_iter().flat_map(Pod::claims).for_each(|(claim, _)| users.remove(&claim, name));
        come.into_iter().flat_map(Pod::claims).for_each(|(claim, _)| users.insert(&claim, name.clone()));
    }

    fn consider(&self, object: &Object) {
        if object.is_deleting() || is_unprotected(object) {
            self.queue.add(&object.key);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let found = self
            .volumes
            .get(key)
            .map(|it| it.shared().clone())
            .or_else(|| Some(self.claims.get(key)?.shared().clone()));
        if let Some(object) = found.filter(|it| is_unprotected(it)) {
            let mut protected = Object::clone(&object);
            protected.finalizers = object.finalizers.iter().cloned().chain([finalizer_of(&object).into()]).collect();
            return self.cx.client().update(protected).await.tolerate(Reason::NotFound).map(drop);
        }
        if let Some(volume) = self.volumes.get(key).filter(|it| is_held(it))
            && phase(&volume) != "Bound"
        {
            self.release(&volume).await?;
        }
        if let Some(claim) = self.claims.get(key).filter(|it| is_held(it))
            && !self.is_in_use(&claim).await?
        {
            self.release(&claim).await?;
        }
        Ok(())
    }

    /// It is an update, as the default roles allow no patch.
    async fn release(&self, object: &Object) -> Result<()> {
        let mut released = object.clone();
        released.finalizers.retain(|held| held != finalizer_of(object));
        self.cx.client().update(released).await.tolerate(Reason::NotFound).map(drop)
    }

    async fn is_in_use(&self, claim: &Object) -> Result<bool> {
        // The cache is trusted when it shows a pod: at worst the claim stays until that pod's next event.
        let holds = |name: &Str| self.pods.get(&claim.key.sibling(name.clone())).is_some_and(|pod| pod.holds(claim));
        let is_known_to_be = self.users.borrow().members(&claim.key).any(holds);
        if is_known_to_be || self.cx.has(Bug::PvcProtectionCacheOnly) {
            return Ok(is_known_to_be);
        }
        // It is not trusted when it shows none. It may lack a pod that was bound a moment ago, and the deletion cannot
        // be taken back (kubernetes#75980).
        let live = self.cx.client().list(Kind::POD, &claim.key.namespace, Query::default()).await?;
        Ok(live.items.into_iter().any(|pod| Pod::from(pod).holds(claim)))
    }
}

fn finalizer_of(object: &Object) -> &'static str {
    if object.kind == Kind::PERSISTENT_VOLUME { VOLUME_FINALIZER } else { CLAIM_FINALIZER }
}

/// Whether the object is deleted, and waits for its finalizer.
fn is_held(object: &Object) -> bool {
    object.is_deleting() && object.has_finalizer(finalizer_of(object))
}

fn is_unprotected(object: &Object) -> bool {
    !object.is_deleting() && !object.has_finalizer(finalizer_of(object))
}
