//! Follows one kind on the server by listing and watching, and queues what it learns for an informer.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::StreamExt;
use towtank_model::{EventType, FieldSelector, Key, Kind, Object, Query, Reason, Status, Table, Time};

use super::{Cache, Context, Purpose};
use crate::Bug;

/// The name under which reflectors run, as they belong to no one controller.
pub const REFLECTOR: &str = "reflector";

const FIRST_BACK_OFF: Duration = Duration::from_millis(800);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
const BACK_OFF_RESET: Duration = Duration::from_secs(120);

pub(super) enum Update {
    Upsert(Arc<Object>),
    Delete(Arc<Object>),
    /// A list lacks this object.
    Tombstone(Arc<Object>),
    /// All of a list has come before this.
    Listed,
}

pub(super) struct Reflector {
    cx: Context,
    kind: Kind,
    fields: FieldSelector,
    cache: Cache<Arc<Object>>,
    queued: RefCell<VecDeque<Update>>,
    informer: Cell<Option<Waker>>,
}

impl Reflector {
    pub(super) fn start(cx: &Context, kind: Kind, fields: FieldSelector, cache: Cache<Arc<Object>>) -> Rc<Reflector> {
        let cx = Context { name: REFLECTOR, ..cx.clone() };
        let this =
            Rc::new(Reflector { cx, kind, fields, cache, queued: RefCell::default(), informer: Cell::new(None) });
        this.cx.spawn(this.clone().run());
        this
    }

    pub(super) fn next(&self) -> impl Future<Output = Update> {
        poll_fn(|task| {
            self.queued.borrow_mut().pop_front().map(Poll::Ready).unwrap_or_else(|| {
                self.informer.set(Some(task.waker().clone()));
                Poll::Pending
            })
        })
    }

    fn push(&self, update: Update) {
        self.queued.borrow_mut().push_back(update);
        self.informer.take().into_iter().for_each(Waker::wake);
    }

    async fn run(self: Rc<Self>) {
        // The first list takes data of any age, even from before a restart (kubernetes#59848).
        let mut oldest = Some(0);
        let mut back_off = FIRST_BACK_OFF;
        let mut last_failure = Time::default();
        loop {
            match self.cx.client().list(self.kind, "", self.query(oldest)).await {
                Ok(page) => {
                    self.replace(page.items);
                    let seen = self.watch(page.resource_version).await;
                    // A relist must not go back behind what has been seen (kubernetes#83520).
                    oldest = Some(if self.cx.has(Bug::ReflectorRelistAtAnyVersion) { 0 } else { seen });
                }
                Err(status) if is_version_unavailable(&status) && oldest.take().is_some() => continue,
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
                self.push(match event.what {
                    EventType::Added | EventType::Modified => Update::Upsert(event.object),
                    EventType::Deleted => Update::Delete(event.object),
                });
            }
        }
    }

    fn replace(&self, listed: Vec<Arc<Object>>) {
        let mut vanished = self.known();
        for object in listed {
            vanished.swap_remove(&object.key);
            self.push(Update::Upsert(object));
        }
        vanished.into_values().for_each(|tombstone| self.push(Update::Tombstone(tombstone)));
        self.push(Update::Listed);
    }

    /// What the cache will hold once the queue has been applied.
    fn known(&self) -> Table<Key, Arc<Object>> {
        let mut known: Table<_, _> = self.cache.all().into_iter().map(|object| (object.key.clone(), object)).collect();
        // An object that is only queued needs a tombstone too, or nothing ever removes it (kubernetes#115658).
        for update in self.queued.borrow().iter().filter(|_| !self.cx.has(Bug::InformerReplaceIgnoresQueuedItems)) {
            match update {
                Update::Upsert(object) => known.insert(object.key.clone(), object.clone()),
                Update::Delete(object) | Update::Tombstone(object) => known.swap_remove(&object.key),
                Update::Listed => None,
            };
        }
        known
    }
}

fn is_version_unavailable(status: &Status) -> bool {
    status.is(Reason::Expired) || status.has_cause("ResourceVersionTooLarge")
}
