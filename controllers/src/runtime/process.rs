//! A process, and how a controller is wired into one.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use futures_util::StreamExt;
use towtank_model::api::{Handle, Typed};
use towtank_model::{FieldSelector, Key, Kind, KindTable, Object, Result};

use super::informer::{INFORMER, Informer};
use super::{Cache, Context, Controller, Delta, Host, Queue};
use crate::Bugs;

/// One program's memory: an informer per kind, shared by its controllers.
///
/// Its tasks own all of that, so the process ends when the host drops them.
#[derive(Clone)]
pub struct Process {
    host: Rc<dyn Host>,
    bugs: Bugs,
    /// They are weak so that the host, which keeps a handle on the process, does not keep its caches alive.
    informers: Rc<RefCell<KindTable<Weak<Informer>>>>,
}

impl Process {
    /// A process in which nothing runs yet, with these guards off.
    pub fn new(host: Rc<dyn Host>, bugs: Bugs) -> Process {
        Process { host, bugs, informers: Rc::default() }
    }

    /// Starts a controller, or if it has nothing to do yet has it started at the first object of one of its kinds.
    pub fn start(&self, controller: &Controller) {
        let setup = self.setup(controller.name);
        match controller.idle_without {
            [] => (controller.start)(&setup),
            kinds => setup.once_in_use(kinds, controller.start),
        }
    }

    /// The kinds that it follows.
    pub fn kinds(&self) -> Vec<Kind> {
        self.informers.borrow().kinds().collect()
    }

    /// For each kind that it follows: which objects it asked for, and what its cache holds.
    pub fn caches(&self) -> Vec<(Kind, FieldSelector, Vec<Arc<Object>>)> {
        let informers = self.informers.borrow();
        informers.values().filter_map(Weak::upgrade).map(|it| (it.kind, it.fields.clone(), it.cache.all())).collect()
    }

    /// For something that runs in this process under this name.
    pub(crate) fn setup(&self, name: &'static str) -> Setup {
        Setup { process: self.clone(), cx: self.context(name), awaited: RefCell::default(), is_late: false }
    }

    fn context(&self, name: &'static str) -> Context {
        Context { host: self.host.clone(), bugs: self.bugs, name }
    }

    /// The first to ask for a kind starts its informer, and chooses its `fields`.
    fn informer(&self, kind: Kind, fields: FieldSelector) -> Rc<Informer> {
        let running = self.informers.borrow().get(kind).and_then(Weak::upgrade);
        running.unwrap_or_else(|| {
            let informer = Informer::start(self.context(INFORMER), kind, fields);
            *self.informers.borrow_mut().get_or_default(kind) = Rc::downgrade(&informer);
            informer
        })
    }
}

/// What a controller starts with: it takes its caches, adds its handlers, and sets its workers going.
#[derive(Clone)]
pub(crate) struct Setup {
    process: Process,
    cx: Context,
    /// The caches that must have been listed before the workers start.
    awaited: RefCell<Vec<(Kind, Cache<Arc<Object>>)>>,
    /// See [`Setup::is_late`].
    is_late: bool,
}

impl Deref for Setup {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.cx
    }
}

impl Setup {
    pub(crate) fn context(&self) -> Context {
        self.cx.clone()
    }

    /// Starts a part of the controller as soon as there is an object of one of these kinds.
    pub(crate) fn once_in_use(&self, kinds: &'static [Kind], start: fn(&Setup)) {
        let mut setup = self.process.setup(self.cx.name);
        if self.host.kinds_in_use().iter().any(|kind| kinds.contains(kind)) {
            return start(&setup);
        }
        setup.is_late = true;
        let mut later = self.host.later_kinds();
        self.spawn(async move {
            while let Some(next) = later.next().await {
                if kinds.contains(&next) {
                    return start(&setup);
                }
            }
        });
    }

    /// Whether the controller starts only because the first object of its kind has come.
    pub(crate) fn is_late(&self) -> bool {
        self.is_late
    }

    /// Whether there has ever been an object of this kind.
    pub(crate) fn is_in_use(&self, kind: Kind) -> bool {
        self.host.kinds_in_use().contains(&kind)
    }

    /// The cache of all objects of this kind. The workers wait until it has been listed.
    pub(crate) fn cache<K: Typed>(&self) -> Cache<K> {
        self.cache_of(K::KIND, FieldSelector::default())
    }

    /// A cache of any kind, or of only some of its objects.
    pub(crate) fn cache_of<K: From<Arc<Object>>>(&self, kind: Kind, fields: FieldSelector) -> Cache<K> {
        let informer = self.process.informer(kind, fields);
        // Had it started with its process, it would have the empty list already.
        if !self.is_late || self.is_in_use(kind) {
            self.awaited.borrow_mut().push((kind, informer.cache.clone()));
        }
        informer.cache.typed()
    }

    /// Lets the workers start although this kind has not been listed yet.
    pub(crate) fn skip_waiting_for(&self, kind: Kind) {
        self.awaited.borrow_mut().retain(|(other, _)| *other != kind);
    }

    /// Ends once every cache taken so far has been listed.
    pub(crate) fn synced(&self) -> impl Future<Output = ()> + use<> {
        let caches = self.awaited.borrow().clone();
        async move {
            for (_, cache) in caches {
                cache.synced().await;
            }
        }
    }

    /// Has `handler` called for every change to the cache of this kind, after the handlers that were added before it.
    pub(crate) fn on<C: 'static, K: Typed>(&self, controller: &Rc<C>, handler: impl Fn(&C, Delta<K>) + 'static) {
        self.on_kind(K::KIND, controller, handler);
    }

    /// As [`Setup::on`], for a kind that is known only at run time.
    pub(crate) fn on_kind<C: 'static, K: Handle>(
        &self,
        kind: Kind,
        controller: &Rc<C>,
        handler: impl Fn(&C, Delta<K>) + 'static,
    ) {
        let controller = controller.clone();
        let informer = self.process.informer(kind, FieldSelector::default());
        informer.subscribe(Box::new(move |delta, _| handler(&controller, delta.typed())));
    }

    /// Has `prefetch` shown each new object of this kind a while before the handlers are, if the host can tell.
    /// It must not call the host.
    pub(crate) fn prefetch_for_new<C: 'static>(&self, kind: Kind, controller: &Rc<C>, prefetch: fn(&C, &Object)) {
        let controller = controller.clone();
        let informer = self.process.informer(kind, FieldSelector::default());
        informer.prefetchers.borrow_mut().push(Box::new(move |object| prefetch(&controller, object)));
    }

    /// As [`Setup::on`], for a handler that is deaf to deletions that only a relist reveals.
    pub(crate) fn on_all_but_tombstones<C: 'static, K: Typed>(
        &self,
        controller: &Rc<C>,
        handler: impl Fn(&C, Delta<K>) + 'static,
    ) {
        let controller = controller.clone();
        self.process.informer(K::KIND, FieldSelector::default()).subscribe(Box::new(move |delta, removal| {
            if !removal.is_tombstone {
                handler(&controller, delta.typed());
            }
        }));
    }

    /// As [`Setup::on`], for a handler that keeps count of what the cache holds. A deletion shows it the version that it
    /// has counted, and not the final one.
    pub(crate) fn on_cached<C: 'static, K: Typed>(&self, controller: &Rc<C>, handler: impl Fn(&C, Delta<K>) + 'static) {
        let controller = controller.clone();
        self.process.informer(K::KIND, FieldSelector::default()).subscribe(Box::new(move |delta, removal| {
            let delta = if let Delta::Deleted(_) = delta { removal.cached.map(Delta::Deleted) } else { Some(delta) };
            delta.inspect(|delta| handler(&controller, delta.typed()));
        }));
    }

    /// Once the caches are ready, has `workers` tasks call `sync` on the items of the queue.
    pub(crate) fn run<C: 'static, I: AsRef<Key> + Clone + Eq + 'static>(
        &self,
        controller: &Rc<C>,
        queue: &Queue<I>,
        workers: usize,
        sync: impl AsyncFn(&C, &I) -> Result<()> + Copy + 'static,
    ) {
        let cx = self.context();
        let controller = controller.clone();
        let queue = queue.clone();
        let synced = self.synced();
        self.spawn(async move {
            synced.await;
            queue.work(&cx, &controller, workers, sync);
            // It is a task that keeps a controller alive, until its process ends.
            std::future::pending().await
        });
    }
}
