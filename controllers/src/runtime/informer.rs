//! Keeps a cache in step with the server by listing and watching, and tells handlers what changed.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use towtank_apiserver::{EventType, FieldSelector, Kind, Object, Query, Reason, Set, Status, Time};

use super::{Cache, Context, Purpose};

/// The name under which informers run, as they belong to no one controller.
pub const INFORMER: &str = "informer";

const FIRST_BACK_OFF: Duration = Duration::from_millis(800);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
const BACK_OFF_RESET: Duration = Duration::from_secs(120);
/// How often handlers are shown every object again, which repairs what a controller has missed.
const RESYNC: Duration = Duration::from_secs(12 * 3600);

/// What happened to one key of a cache.
pub(crate) enum Delta<K> {
    Added(K),
    /// After a gap in the watch these may be two objects of one name. In a resync they are the same.
    Updated {
        old: K,
        new: K,
    },
    /// After a gap in the watch this is a tombstone: the last state that the cache knew, not the final one.
    Deleted(K),
}

impl<K> Delta<K> {
    /// The newest state that is known.
    pub(crate) fn object(&self) -> &K {
        let (Delta::Added(object) | Delta::Updated { new: object, .. } | Delta::Deleted(object)) = self;
        object
    }
}

impl Delta<Arc<Object>> {
    pub(super) fn typed<K: From<Arc<Object>>>(&self) -> Delta<K> {
        match self {
            Delta::Added(object) => Delta::Added(object.clone().into()),
            Delta::Updated { old, new } => Delta::Updated { old: old.clone().into(), new: new.clone().into() },
            Delta::Deleted(object) => Delta::Deleted(object.clone().into()),
        }
    }
}

type Handler = Box<dyn Fn(&Delta<Arc<Object>>)>;

pub(super) struct Informer {
    cx: Context,
    pub(super) kind: Kind,
    pub(super) fields: FieldSelector,
    pub(super) cache: Cache<Arc<Object>>,
    handlers: RefCell<Vec<Handler>>,
}

impl Informer {
    pub(super) fn start(cx: Context, kind: Kind, fields: FieldSelector) -> Rc<Informer> {
        let informer = Rc::new(Informer { cx, kind, fields, cache: Cache::new(), handlers: RefCell::default() });
        informer.cx.spawn(informer.clone().reflect());
        informer.cx.spawn(informer.clone().resync());
        informer
    }

    /// A handler that comes late is first told of everything in the cache.
    pub(super) fn subscribe(&self, handler: Handler) {
        self.cache.all().into_iter().for_each(|object| handler(&Delta::Added(object)));
        self.handlers.borrow_mut().push(handler);
    }

    async fn reflect(self: Rc<Self>) {
        // The first list takes data of any age. A relist must not go back behind what has been seen.
        let mut seen = Some(0);
        let (mut back_off, mut last_failure) = (FIRST_BACK_OFF, Time::default());
        loop {
            match self.cx.client().list(self.kind, "", self.query(seen)).await {
                Ok(page) => {
                    self.replace(page.items);
                    seen = Some(self.watch(page.resource_version).await);
                }
                Err(status) if is_version_unavailable(&status) => seen = None,
                Err(_) => {}
            }
            if self.cx.now() - last_failure > BACK_OFF_RESET {
                back_off = FIRST_BACK_OFF;
            }
            last_failure = self.cx.now();
            self.cx.sleep(self.cx.jitter(back_off), Purpose::Retry).await;
            back_off = LONGEST_BACK_OFF.min(back_off * 2);
        }
    }

    fn query(&self, resource_version: Option<u64>) -> Query {
        Query { fields: self.fields.clone(), resource_version, ..Query::default() }
    }

    /// Follows changes until only a relist can help, and returns the last version seen.
    async fn watch(&self, mut seen: u64) -> u64 {
        loop {
            let mut events = self.cx.host.watch(self.kind, self.query(Some(seen)));
            while let Some(event) = events.next().await {
                let Ok(event) = event else { return seen };
                seen = event.object.resource_version;
                match event.what {
                    EventType::Added | EventType::Modified => self.upsert(event.object),
                    EventType::Deleted => self.delete(event.object),
                }
            }
        }
    }

    fn replace(&self, listed: Vec<Arc<Object>>) {
        let mut vanished = self.cache.all();
        if !vanished.is_empty() {
            let keys: Set<_> = listed.iter().map(|object| &object.key).collect();
            vanished.retain(|object| !keys.contains(&object.key));
        }
        listed.into_iter().for_each(|object| self.upsert(object));
        vanished.into_iter().for_each(|tombstone| self.delete(tombstone));
        self.cache.mark_synced();
    }

    fn upsert(&self, new: Arc<Object>) {
        self.notify(match self.cache.insert(&new) {
            Some(old) => Delta::Updated { old, new },
            None => Delta::Added(new),
        });
    }

    fn delete(&self, last: Arc<Object>) {
        self.cache.remove(&last.key);
        self.notify(Delta::Deleted(last));
    }

    fn notify(&self, delta: Delta<Arc<Object>>) {
        self.handlers.borrow().iter().for_each(|handler| handler(&delta));
    }

    async fn resync(self: Rc<Self>) {
        loop {
            self.cx.sleep(self.cx.jitter(RESYNC), Purpose::Periodic).await;
            for object in self.cache.all() {
                self.notify(Delta::Updated { old: object.clone(), new: object });
            }
        }
    }
}

fn is_version_unavailable(status: &Status) -> bool {
    status.is(Reason::Expired) || status.has_cause("ResourceVersionTooLarge")
}
