//! The loop of a live cluster's thread: clients' requests, the controllers' work and watches take turns.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use towtank_apiserver::http::Exchange;
use towtank_apiserver::{Registry, Reply, Table, Time, WatchId};

use super::feed::Feed;
use super::{Call, LiveSettings, wall_clock};
use crate::cluster::{Cluster, Config, Stop};

/// How often open watches are looked at, to see whether they should end.
const SWEEP: Duration = Duration::from_millis(100);
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// The wall clock can jump, as when a laptop wakes, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// About what one more version of an object takes, beside what a client sent for it.
const EVENT_BYTES: usize = 512;

pub(super) struct Driver {
    cluster: Cluster,
    registry: Arc<Mutex<Registry>>,
    watches: Table<WatchId, Watch>,
    next_sweep: Time,
    log: fn(&str),
}

struct Watch {
    feed: Arc<Feed>,
    exchange: Exchange,
    deadline: Option<Time>,
    next_bookmark: Time,
}

impl Driver {
    pub(super) fn new(config: Config, settings: &LiveSettings, registry: Arc<Mutex<Registry>>) -> Driver {
        let now = config.start;
        let cluster = Cluster::new(config);
        cluster.world().trace.switch_off();
        cluster.world().server.add_system_objects(now).expect("the system objects are valid");
        if cluster.config().controllers.iter().all(|controller| controller.name != "node-lifecycle") {
            cluster.send_real_heartbeats();
        }
        let mut driver = Driver { cluster, registry, watches: Table::default(), next_sweep: now, log: settings.log };
        while driver.work().is_zero() {}
        driver
    }

    /// Returns when no client can call any more.
    pub(super) fn run(mut self, calls: &Receiver<Call>) {
        loop {
            match calls.recv_timeout(self.work()) {
                Ok(call) => self.answer(call),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn catch_up(&self) -> Time {
        let mut world = self.cluster.world();
        world.now = world.now.max(wall_clock());
        world.now
    }

    /// Does a turn of what is due, and says how long it is until more is.
    fn work(&mut self) -> Duration {
        let now = self.catch_up();
        let stop = self.cluster.run_until(now).err();
        if let Some(Stop::Unsupported(what)) = &stop {
            (self.log)(what);
        }
        self.publish(EVENT_BYTES);
        if now >= self.next_sweep {
            self.sweep(now);
        }
        let sweep = (!self.watches.is_empty()).then_some(self.next_sweep);
        let due = [stop.map(|_| now), self.cluster.next_due(), sweep].into_iter().flatten().min();
        due.map_or(LONGEST_WAIT, |due| LONGEST_WAIT.min(due - now))
    }

    fn answer(&mut self, Call { request, watch, reply_to }: Call) {
        let now = self.catch_up();
        // What a watch starts with is in the store or its history anyway.
        let body_bytes = request.options.caller.as_ref().map_or(0, |caller| caller.body_bytes);
        let event_bytes = if watch.is_some() { 0 } else { EVENT_BYTES + body_bytes };
        // Should a request find a bug, its client is told so and the others keep their cluster.
        let Ok(reply) = catch_unwind(AssertUnwindSafe(|| self.cluster.request(request))) else { return };
        if let (Ok(Reply::Watching(id)), Some((feed, exchange))) = (&reply, watch) {
            let deadline = exchange.timeout().map(|timeout| now + timeout);
            let next_bookmark = now + BOOKMARK_INTERVAL;
            self.watches.insert(*id, Watch { feed, exchange, deadline, next_bookmark });
        }
        self.publish(event_bytes);
        _ = reply_to.send(reply);
    }

    /// Lets the connections see what has changed.
    fn publish(&mut self, event_bytes: usize) {
        let world = &mut *self.cluster.world();
        *self.registry.lock() = world.server.registry().clone();
        for (id, event) in world.outside_events.drain(..) {
            if let Some(watch) = self.watches.get(&id) {
                watch.feed.push(event, event_bytes);
            }
        }
    }

    fn sweep(&mut self, now: Time) {
        self.next_sweep = now + SWEEP;
        let server = &mut self.cluster.world().server;
        self.watches.retain(|id, watch| {
            let is_due = watch.deadline.is_some_and(|deadline| now >= deadline);
            // One at the very end lets the client's next watch start from here.
            if is_due || now >= watch.next_bookmark {
                watch.next_bookmark = now + BOOKMARK_INTERVAL;
                server.bookmark(*id).into_iter().for_each(|event| watch.feed.push(event, EVENT_BYTES));
            }
            let is_over = is_due || watch.feed.is_lost() || !watch.exchange.is_served(server.registry());
            if is_over {
                server.close_watch(*id);
                watch.feed.end();
            }
            !is_over
        });
    }
}
