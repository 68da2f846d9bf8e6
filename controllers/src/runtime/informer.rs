//! Applies what a reflector learns to a cache, and tells handlers what changed.
//!
//! The cache changes first, so a sync that a handler queues never sees less than the handler did.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::Handle;
use towtank_model::{Event, EventType, FieldSelector, Kind, Object, Span};

use super::reflector::{Reflector, Update};
use super::{Cache, Context, Purpose};

/// The name under which informers run, as they belong to no one controller.
pub const INFORMER: &str = "informer";

/// How often handlers are shown every object again, which repairs what a controller has missed.
const RESYNC: Duration = Duration::from_secs(12 * 3600);

/// What happened to one key of a cache.
pub(crate) enum Delta<'a, K> {
    Added(&'a K),
    /// After a gap in the watch these may be two objects of one name. In a resync they are the same.
    Updated {
        old: &'a K,
        new: &'a K,
    },
    /// After a gap in the watch this is a tombstone: the last state that the cache knew, not the final one.
    Deleted(&'a K),
}

impl<K> Clone for Delta<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Delta<'_, K> {}

impl<'a, K> Delta<'a, K> {
    /// The newest state that is known.
    pub(crate) fn object(self) -> &'a K {
        let (Delta::Added(object) | Delta::Updated { new: object, .. } | Delta::Deleted(object)) = self;
        object
    }
}

impl<'a> Delta<'a, Arc<Object>> {
    pub(super) fn typed<K: Handle>(self) -> Delta<'a, K> {
        match self {
            Delta::Added(object) => Delta::Added(K::of(object)),
            Delta::Updated { old, new } => Delta::Updated { old: K::of(old), new: K::of(new) },
            Delta::Deleted(object) => Delta::Deleted(K::of(object)),
        }
    }
}

/// What a delta leaves untold of a deletion.
#[derive(Clone, Copy, Default)]
pub(super) struct Removal<'a> {
    pub(super) is_tombstone: bool,
    /// The version that the cache had, if it had any.
    pub(super) cached: Option<&'a Arc<Object>>,
}

type Handler = Box<dyn Fn(Delta<Arc<Object>>, Removal)>;
type Prefetcher = Box<dyn Fn(&Object)>;

/// One kind's cache in one process, and the handlers of all the controllers that follow it.
pub(super) struct Informer {
    pub(super) cx: Context,
    pub(super) kind: Kind,
    /// Which objects of the kind it asks for.
    pub(super) fields: FieldSelector,
    pub(super) cache: Cache<Arc<Object>>,
    handlers: RefCell<Vec<Handler>>,
    /// For the controllers that have large tables of their own.
    pub(super) prefetchers: RefCell<Vec<Prefetcher>>,
    /// The alarm of the next resync. Hardly any run lasts until then, so no task waits for it.
    resync: Cell<Option<Rc<dyn Fn()>>>,
}

impl Informer {
    pub(super) fn start(cx: Context, kind: Kind, fields: FieldSelector) -> Rc<Informer> {
        let informer = Rc::new(Informer {
            cx,
            kind,
            fields,
            cache: Cache::new(),
            handlers: RefCell::default(),
            prefetchers: RefCell::default(),
            resync: Cell::new(None),
        });
        informer.cx.spawn(informer.clone().apply_updates(Reflector::start(&informer)));
        informer
    }

    /// A handler that comes late is first told of everything in the cache.
    pub(super) fn subscribe(&self, handler: Handler) {
        if !self.cache.is_empty() {
            self.cache.all().iter().for_each(|object| handler(Delta::Added(object), Removal::default()));
        }
        let closure = Span::of(&*handler);
        let handlers = &mut *self.handlers.borrow_mut();
        handlers.push(handler);
        self.cx.host.uses_often(&[closure, Span::of(&handlers[..1])]);
    }

    /// For an object that is about to be added.
    pub(super) fn prefetch_for(&self, object: &Object) {
        self.cache.prefetch(&object.key);
        self.prefetchers.borrow().iter().for_each(|prefetch| prefetch(object));
    }

    async fn apply_updates(self: Rc<Self>, reflector: Rc<Reflector>) {
        self.plan_resync();
        loop {
            let (update, resource_version) = reflector.next().await;
            self.apply(update, resource_version);
        }
    }

    /// The version is that of the watch event or the list that brought the update.
    fn apply(&self, update: Update, resource_version: u64) {
        self.cx.host.handling(self.kind, resource_version);
        match update {
            Update::Upsert(object) => self.upsert(&object),
            Update::Delete(object) => self.delete(&object, false),
            Update::Tombstone(object) => self.delete(&object, true),
            Update::Listed => self.cache.mark_synced(),
        }
    }

    /// The same for an event that has not had to wait.
    pub(super) fn apply_event(&self, Event { what, object }: &Event) {
        self.cx.host.handling(self.kind, object.resource_version);
        if *what == EventType::Deleted { self.delete(object, false) } else { self.upsert(object) }
    }

    fn upsert(&self, new: &Arc<Object>) {
        self.notify(match &self.cache.insert(new) {
            Some(old) => Delta::Updated { old, new },
            None => Delta::Added(new),
        });
    }

    fn delete(&self, last: &Arc<Object>, is_tombstone: bool) {
        let cached = self.cache.remove(&last.key);
        let removal = Removal { is_tombstone, cached: cached.as_ref() };
        self.handlers.borrow().iter().for_each(|handler| handler(Delta::Deleted(last), removal));
    }

    fn notify(&self, delta: Delta<Arc<Object>>) {
        self.handlers.borrow().iter().for_each(|handler| handler(delta, Removal::default()));
    }

    fn plan_resync(self: &Rc<Self>) {
        let informer = Rc::downgrade(self);
        let ring: Rc<dyn Fn()> = Rc::new(move || _ = informer.upgrade().map(|it| it.cx.spawn(it.clone().resync())));
        // The jitter keeps the informers of a cluster from all resyncing at one instant.
        self.cx.host.set_alarm(self.cx.now() + self.cx.jitter(RESYNC), Purpose::Periodic, Rc::downgrade(&ring));
        self.resync.set(Some(ring));
    }

    async fn resync(self: Rc<Self>) {
        for object in &self.cache.all() {
            self.notify(Delta::Updated { old: object, new: object });
        }
        self.plan_resync();
    }
}

#[cfg(test)]
mod tests;
