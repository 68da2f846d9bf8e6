//! The promises of the work queue.

use std::cell::Cell;
use std::time::Duration;

use towtank_model::Reason;

use super::*;
use crate::Bugs;
use crate::runtime::fake_host::FakeHost;

const MS: Duration = Duration::from_millis(1);

/// A controller whose syncs take as long, and fail as often, as a test says.
struct Fixture {
    host: Rc<FakeHost>,
    cx: Context,
    queue: Queue,
    sync_time: Cell<Duration>,
    failures_left: Cell<usize>,
}

impl Fixture {
    fn with_workers(workers: usize) -> Rc<Fixture> {
        let (host, cx) = FakeHost::start(Bugs::default());
        let queue = Queue::new(&cx);
        let this = Rc::new(Fixture { host, cx, queue, sync_time: Cell::default(), failures_left: Cell::new(0) });
        this.queue.work(&this.cx, &this, workers, Fixture::sync);
        this
    }

    async fn sync(&self, _: &Key) -> Result<()> {
        self.cx.sleep(self.sync_time.get(), Purpose::Work).await;
        match self.failures_left.replace(self.failures_left.get().saturating_sub(1)) {
            0 => Ok(()),
            _ => Err(Status::new(Reason::Conflict, "it fails")),
        }
    }

    fn add(&self, name: &str) {
        self.queue.add(&Key::cluster(name));
    }

    fn add_after(&self, name: &str, wait: Duration) {
        self.queue.add_at(&Key::cluster(name), self.cx.now() + wait, Purpose::Work);
    }

    fn because_of(&self, cause: u64) -> &Fixture {
        self.host.cause.set(Some(Cause(cause)));
        self
    }

    /// The items whose syncs begin within this time.
    fn synced_within(&self, time: Duration) -> Vec<String> {
        self.host.advance(time);
        self.host.reconciles.take().into_iter().map(|(name, _)| name.to_string()).collect()
    }

    /// What woke each of the syncs that begin within this time.
    fn causes_within(&self, time: Duration) -> Vec<u64> {
        self.host.advance(time);
        self.host.reconciles.take().into_iter().map(|(_, cause)| cause.expect("every add had a cause").0).collect()
    }
}

#[test]
fn an_item_that_is_added_twice_waits_once_and_keeps_its_place() {
    let it = Fixture::with_workers(1);
    ["b", "a", "b"].into_iter().for_each(|name| it.add(name));
    assert_eq!(it.synced_within(MS), ["b", "a"]);
}

#[test]
fn an_item_that_is_added_during_its_sync_is_synced_again_only_afterwards() {
    let it = Fixture::with_workers(2);
    it.sync_time.set(10 * MS);
    it.add("a");
    assert_eq!(it.synced_within(MS), ["a"]);
    ["a", "a", "b"].into_iter().for_each(|name| it.add(name));
    assert_eq!(it.synced_within(8 * MS), ["b"]);
    assert_eq!(it.synced_within(100 * MS), ["a"]);
}

#[test]
fn no_more_items_are_synced_at_once_than_there_are_workers() {
    let it = Fixture::with_workers(2);
    it.sync_time.set(10 * MS);
    ["a", "b", "c"].into_iter().for_each(|name| it.add(name));
    assert_eq!(it.synced_within(9 * MS), ["a", "b"]);
    assert_eq!(it.synced_within(MS), ["c"]);
}

#[test]
fn of_two_times_for_one_item_only_the_earlier_holds() {
    let it = Fixture::with_workers(1);
    [20, 10, 30].into_iter().for_each(|wait| it.add_after("a", wait * MS));
    assert!(it.synced_within(9 * MS).is_empty());
    assert_eq!(it.synced_within(MS), ["a"]);
    assert!(it.synced_within(100 * MS).is_empty());
}

#[test]
fn a_cancelled_timer_adds_nothing() {
    let it = Fixture::with_workers(1);
    it.add_after("a", MS);
    assert!(it.queue.has_timers());
    it.queue.cancel_timer(&Key::cluster("a"));
    assert!(!it.queue.has_timers());
    assert!(it.synced_within(100 * MS).is_empty());
}

#[test]
fn the_wait_for_a_retry_doubles_and_starts_over_after_a_success() {
    let it = Fixture::with_workers(1);
    for waits in [&[5, 10, 20][..], &[5]] {
        it.failures_left.set(waits.len());
        it.add("a");
        assert_eq!(it.synced_within(Duration::ZERO), ["a"]);
        for wait in waits {
            assert!(it.synced_within((wait - 1) * MS).is_empty());
            assert_eq!(it.synced_within(MS), ["a"]);
        }
        assert!(it.synced_within(1000 * MS).is_empty());
    }
}

#[test]
fn beyond_a_burst_of_a_hundred_retries_come_ten_a_second() {
    let it = Fixture::with_workers(1);
    let failure = Status::new(Reason::Conflict, "it fails");
    (0..150).for_each(|number| it.queue.retry(&Key::cluster(number.to_string()), failure.clone()));
    assert_eq!(it.synced_within(5 * MS).len(), 100);
    assert_eq!(it.synced_within(1000 * MS).len(), 10);
}

#[test]
fn a_sync_is_woken_by_the_add_that_queued_its_item() {
    let it = Fixture::with_workers(1);
    it.sync_time.set(10 * MS);
    it.because_of(1).add("a");
    it.because_of(2).add("a");
    assert_eq!(it.causes_within(MS), [1]);
    it.because_of(3).add("a");
    it.because_of(4).add("a");
    assert_eq!(it.causes_within(100 * MS), [3]);
}

#[test]
fn a_cause_is_kept_through_a_delay_and_through_a_retry() {
    let it = Fixture::with_workers(1);
    it.failures_left.set(1);
    it.because_of(1).add_after("a", 10 * MS);
    assert_eq!(it.because_of(2).causes_within(10 * MS), [1]);
    assert_eq!(it.because_of(3).causes_within(10 * MS), [2]);
}
