//! What an informer and its reflector make of lists and watches.

use towtank_model::{Action, Event, EventType, Json, Key, Meta, Page, Reason, Reply, Result, Status};

use super::*;
use crate::runtime::fake_host::{FakeHost, Watch};
use crate::{Bug, Bugs};

/// Long enough for any back-off of these tests.
const A_WHILE: Duration = Duration::from_secs(10);

struct Fixture {
    host: Rc<FakeHost>,
    informer: Rc<Informer>,
    /// What a handler has been told, such as `added a@1`.
    told: Rc<RefCell<Vec<String>>>,
}

fn pod(name: &str, resource_version: u64) -> Arc<Object> {
    let meta = Meta { resource_version, ..Meta::named(Key::new("default", name)) };
    Arc::new(Object::new(Kind::POD, meta, Json::Null))
}

fn send(watch: &Watch, what: EventType, object: Arc<Object>) {
    watch.send(Ok(Event { what, object })).unwrap();
}

fn expired() -> Status {
    Status::new(Reason::Expired, "too old resource version")
}

fn recorder(told: &Rc<RefCell<Vec<String>>>) -> Handler {
    let told = told.clone();
    Box::new(move |delta, removal| {
        let what = match delta {
            Delta::Added(_) => "added".into(),
            Delta::Updated { old, .. } => format!("updated {} to", old.resource_version),
            Delta::Deleted(_) if removal.is_tombstone => "tombstone".into(),
            Delta::Deleted(_) => "deleted".into(),
        };
        told.borrow_mut().push(format!("{what} {}@{}", delta.object().key.name, delta.object().resource_version));
    })
}

impl Fixture {
    fn start(bugs: Bugs) -> Fixture {
        let (host, cx) = FakeHost::start(bugs);
        let informer = Informer::start(cx, Kind::POD, FieldSelector::default());
        let told = Rc::default();
        informer.subscribe(recorder(&told));
        host.run();
        Fixture { host, informer, told }
    }

    /// One that has listed `a` and `b` at version 5, and its watch.
    fn listed(bugs: Bugs) -> (Fixture, Watch) {
        let it = Fixture::start(bugs);
        it.list(5, &[pod("a", 1), pod("b", 2)]);
        assert_eq!(it.told(), ["added a@1", "added b@2"]);
        let watch = it.watch_from(5);
        (it, watch)
    }

    /// Answers the list that is waiting, and returns the oldest version that it would take.
    fn answer(&self, reply: Result<Reply>) -> Option<u64> {
        let (request, sender) = self.host.requests.borrow_mut().pop_front().expect("a list is waiting");
        let Action::List(query) = request.action else { panic!("it is not a list") };
        sender.give(reply);
        self.host.run();
        query.resource_version
    }

    fn list(&self, resource_version: u64, items: &[Arc<Object>]) -> Option<u64> {
        self.answer(Ok(Reply::List(Page { items: items.to_vec(), resource_version, remaining: 0 })))
    }

    fn watch_from(&self, version: u64) -> Watch {
        let (query, watch) = self.host.watches.borrow_mut().pop_front().expect("a watch has been opened");
        assert_eq!(query.resource_version, Some(version));
        watch
    }

    fn break_watch(&self, watch: &Watch) {
        watch.send(Err(expired())).unwrap();
        self.host.advance(A_WHILE);
    }

    fn told(&self) -> Vec<String> {
        self.host.run();
        self.told.take()
    }
}

#[test]
fn a_cache_is_synced_only_once_the_handlers_have_seen_the_first_list() {
    let it = Fixture::start(Bugs::default());
    let cache = it.informer.cache.clone();
    let told = it.told.clone();
    it.informer.cx.spawn(async move {
        cache.synced().await;
        told.borrow_mut().push("synced".into());
    });
    assert!(it.told().is_empty());
    assert_eq!(it.list(5, &[pod("a", 1), pod("b", 2)]), Some(0));
    assert_eq!(it.told(), ["added a@1", "added b@2", "synced"]);
}

#[test]
fn handlers_are_told_of_each_event_in_order_and_find_it_in_the_cache() {
    let (it, watch) = Fixture::listed(Bugs::default());
    let cache = it.informer.cache.clone();
    it.informer.subscribe(Box::new(move |delta, _| {
        let current = (!matches!(delta, Delta::Deleted(_))).then(|| delta.object().clone());
        assert_eq!(cache.get(&delta.object().key), current);
    }));
    send(&watch, EventType::Modified, pod("a", 6));
    send(&watch, EventType::Deleted, pod("a", 7));
    send(&watch, EventType::Added, pod("a", 8));
    assert_eq!(it.told(), ["updated 1 to a@6", "deleted a@7", "added a@8"]);
}

#[test]
fn a_late_handler_is_first_told_of_what_the_cache_holds() {
    let (it, _watch) = Fixture::listed(Bugs::default());
    let late = Rc::default();
    it.informer.subscribe(recorder(&late));
    assert_eq!(late.take(), ["added a@1", "added b@2"]);
    assert!(it.told().is_empty());
}

#[test]
fn a_watch_that_closes_is_resumed_from_the_last_event_without_a_list() {
    let (it, watch) = Fixture::listed(Bugs::default());
    send(&watch, EventType::Modified, pod("a", 6));
    drop(watch);
    it.host.run();
    it.watch_from(6);
    assert!(it.host.requests.borrow().is_empty());
}

#[test]
fn what_a_relist_lacks_is_deleted_with_its_last_known_state() {
    let (it, watch) = Fixture::listed(Bugs::default());
    it.break_watch(&watch);
    it.list(9, &[pod("b", 8), pod("c", 9)]);
    assert_eq!(it.told(), ["updated 2 to b@8", "added c@9", "tombstone a@1"]);
    assert_eq!(it.informer.cache.all().len(), 2);
}

#[test]
fn a_relist_goes_back_behind_what_was_seen_only_without_the_guard() {
    for (bugs, oldest) in [(Bugs::default(), 6), (Bugs::from_iter([Bug::ReflectorRelistAtAnyVersion]), 0)] {
        let (it, watch) = Fixture::listed(bugs);
        send(&watch, EventType::Modified, pod("a", 6));
        it.break_watch(&watch);
        assert_eq!(it.list(9, &[]), Some(oldest));
    }
}

#[test]
fn a_list_at_a_version_that_is_gone_is_followed_at_once_by_one_for_the_newest() {
    let (it, watch) = Fixture::listed(Bugs::default());
    it.break_watch(&watch);
    assert_eq!(it.answer(Err(expired())), Some(5));
    assert_eq!(it.list(9, &[]), None);
}

#[test]
fn the_wait_after_a_failed_list_doubles() {
    let it = Fixture::start(Bugs::default());
    for wait in [800, 1600, 3200] {
        it.answer(Err(Status::new(Reason::InternalError, "it fails")));
        it.host.advance(Duration::from_millis(wait - 1));
        assert!(it.host.requests.borrow().is_empty());
        it.host.advance(Duration::from_millis(1));
        assert_eq!(it.host.requests.borrow().len(), 1);
    }
}

#[test]
fn an_object_that_is_only_queued_gets_a_tombstone_too() {
    let (host, cx) = FakeHost::start(Bugs::default());
    let informer = Informer {
        cx,
        kind: Kind::POD,
        fields: FieldSelector::default(),
        cache: Cache::new(),
        handlers: RefCell::default(),
        prefetchers: Default::default(),
        resync: Cell::new(None),
    };
    let it = Fixture { host, informer: Rc::new(informer), told: Rc::default() };
    // Nothing takes this reflector's updates, as if its informer were paused.
    let reflector = Reflector::start(&it.informer);
    it.informer.subscribe(recorder(&it.told));
    it.host.run();
    it.list(5, &[pod("a", 1)]);
    it.break_watch(&it.watch_from(5));
    it.list(9, &[]);
    it.informer.cx.spawn(it.informer.clone().apply_updates(reflector));
    assert_eq!(it.told(), ["added a@1", "tombstone a@1"]);
}

#[test]
fn a_resync_shows_every_object_again_as_an_update_to_itself() {
    let (it, _watch) = Fixture::listed(Bugs::default());
    it.host.advance(RESYNC);
    assert_eq!(it.told(), ["updated 1 to a@1", "updated 2 to b@2"]);
}

#[test]
fn handlers_run_under_the_version_of_their_event_or_their_list() {
    let it = Fixture::start(Bugs::default());
    let versions = Rc::new(RefCell::new(Vec::new()));
    let host = it.host.clone();
    let seen = versions.clone();
    it.informer.subscribe(Box::new(move |_, _| seen.borrow_mut().extend(host.cause.get().map(|cause| cause.0))));
    it.list(5, &[pod("a", 1)]);
    let watch = it.watch_from(5);
    send(&watch, EventType::Added, pod("b", 6));
    send(&watch, EventType::Added, pod("c", 7));
    it.break_watch(&watch);
    it.list(9, &[pod("a", 1), pod("b", 6)]);
    assert_eq!(versions.take(), [5, 6, 7, 9, 9, 9]);
}
