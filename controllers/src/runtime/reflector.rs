//! Follows one kind on the server by listing and watching, and queues what it learns for an informer.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::StreamExt;
use towtank_model::{Event, EventType, FieldSelector, Key, Kind, Object, Query, Reason, Span, Status, Table, Time};

use super::informer::Informer;
use super::{Cache, Context, Purpose, Sleeper, Watcher};
use crate::Bug;

/// The name under which reflectors run, as they belong to no one controller.
pub const REFLECTOR: &str = "reflector";

/// The wait before a relist doubles from the first to the longest, and starts over after a spell without failure.
const FIRST_BACK_OFF: Duration = Duration::from_millis(800);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
const BACK_OFF_RESET: Duration = Duration::from_secs(120);

#[derive(Default)]
struct BackOff {
    last_wait: Duration,
    last_failure: Time,
}

impl BackOff {
    async fn wait(&mut self, cx: &Context) {
        let has_recovered = cx.now() - self.last_failure > BACK_OFF_RESET;
        self.last_wait = if has_recovered { FIRST_BACK_OFF } else { LONGEST_BACK_OFF.min(self.last_wait * 2) };
        self.last_failure = cx.now();
        cx.sleep(cx.jitter(self.last_wait), Purpose::Retry).await;
    }
}

/// One thing for the informer to do to its cache.
pub(super) enum Update {
    Upsert(Arc<Object>),
    Delete(Arc<Object>),
    /// A list lacks this object, so it was deleted during a gap in the watch. This is the last state that was seen.
    Tombstone(Arc<Object>),
    /// All of a list has come before this.
    Listed,
}

/// It runs in a task apart from its informer's, as in client-go, so a cache can fall behind a watch that is healthy.
pub(super) struct Reflector {
    cx: Context,
    kind: Kind,
    fields: FieldSelector,
    /// The informer's, which is read only to find what a list lacks.
    cache: Cache<Arc<Object>>,
    /// Each with the version of the watch event or the list that brought it.
    queued: RefCell<VecDeque<(Update, u64)>>,
    /// Wakes the informer, if it is waiting for an update.
    sleeper: Sleeper,
    informer: Weak<Informer>,
    /// The version that its watch has come to.
    seen: Cell<u64>,
}

impl Watcher for Reflector {
    fn prefetch_for(&self, object: &Object) {
        self.informer.upgrade().inspect(|informer| informer.prefetch_for(object));
    }

    fn take(&self, event @ Event { what, object }: &Event, may_inform: bool) {
        let version = object.resource_version;
        self.seen.set(version);
        match self.informer.upgrade().filter(|_| may_inform && self.queued.borrow().is_empty()) {
            Some(informer) => informer.apply_event(event),
            None if *what == EventType::Deleted => self.push(Update::Delete(object.clone()), version),
            None => self.push(Update::Upsert(object.clone()), version),
        }
    }
}

impl Reflector {
    pub(super) fn start(informer: &Rc<Informer>) -> Rc<Reflector> {
        let this = Rc::new(Reflector {
            cx: Context { name: REFLECTOR, ..informer.cx.clone() },
            kind: informer.kind,
            fields: informer.fields.clone(),
            cache: informer.cache.clone(),
            queued: RefCell::default(),
            sleeper: Sleeper::default(),
            informer: Rc::downgrade(informer),
            seen: Cell::new(0),
        });
        this.cx.host.uses_often(&[
            Span::of(&*this).with_counts(),
            Span::of(&**informer).with_counts(),
            this.cache.span(),
        ]);
        this.cx.spawn(this.clone().run());
        this
    }

    /// The oldest update, with the version of the watch event or the list that brought it.
    pub(super) fn next(&self) -> impl Future<Output = (Update, u64)> {
        poll_fn(|task| self.queued.borrow_mut().pop_front().map_or_else(|| self.sleeper.wait(task), Poll::Ready))
    }

    fn push(&self, update: Update, resource_version: u64) {
        self.queued.borrow_mut().push_back((update, resource_version));
        self.sleeper.wake();
    }

    async fn run(self: Rc<Self>) {
        // The first list takes data of any age, even from before a restart (kubernetes#59848), unless it is streamed.
        let streams = self.cx.host.streams_lists();
        let mut oldest = (!streams).then_some(0);
        let mut back_off = BackOff::default();
        loop {
            let query = Query { initial_events: streams.then_some(true), ..self.query(oldest) };
            match self.cx.client().list(self.kind, "", query).await {
                Ok(page) => {
                    self.replace(page.items, page.resource_version);
                    let seen = self.watch(page.resource_version, &mut back_off).await;
                    // A relist must not go back behind what has been seen (kubernetes#83520).
                    oldest = Some(if self.cx.has(Bug::ReflectorRelistAtAnyVersion) { 0 } else { seen });
                }
                // The server has forgotten that version or has yet to reach it, so the list is tried once more, at
                // once, for the newest data.
                Err(status) if is_version_unavailable(&status) && oldest.take().is_some() => continue,
                Err(_) => {}
            }
            back_off.wait(&self.cx).await;
        }
    }

    fn query(&self, resource_version: Option<u64>) -> Query {
        Query { fields: self.fields.clone(), resource_version, ..Query::default() }
    }

    /// Follows changes until only a relist can help, and returns the last version seen.
    async fn watch(self: &Rc<Self>, listed: u64, back_off: &mut BackOff) -> u64 {
        self.seen.set(listed);
        loop {
            // A watch that merely closes has lost nothing, and is opened again where it left off.
            let mut events =
                self.cx.host.watch(self.kind, self.query(Some(self.seen.get())), Rc::<Self>::downgrade(self));
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => self.take(&event, false),
                    // A server that is only busy has lost nothing either.
                    Err(status) if status.is(Reason::TooManyRequests) => back_off.wait(&self.cx).await,
                    Err(_) => return self.seen.get(),
                }
            }
        }
    }

    /// Queues what makes the cache equal to a list.
    fn replace(&self, listed: Vec<Arc<Object>>, version: u64) {
        let mut vanished = self.known();
        self.queued.borrow_mut().reserve(listed.len() + 1);
        for object in listed {
            vanished.swap_remove(&object.key);
            self.push(Update::Upsert(object), version);
        }
        vanished.into_values().for_each(|tombstone| self.push(Update::Tombstone(tombstone), version));
        self.push(Update::Listed, version);
    }

    /// What the cache will hold once the queue has been applied.
    fn known(&self) -> Table<Key, Arc<Object>> {
        let mut known: Table<_, _> = self.cache.all().into_iter().map(|object| (object.key.clone(), object)).collect();
        // An object that is only queued needs a tombstone too, or nothing ever removes it (kubernetes#115658).
        for (update, _) in self.queued.borrow().iter().filter(|_| !self.cx.has(Bug::InformerReplaceIgnoresQueuedItems))
        {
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
