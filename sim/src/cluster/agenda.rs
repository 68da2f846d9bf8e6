//! What is due when, and whether any of it keeps the cluster from being at rest.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Weak;
use std::time::Duration;

use towtank_apiserver::{Time, WatchId};
use towtank_controllers::Purpose;
use towtank_controllers::leader_election::LONGEST_FAIL_OVER;

use super::faults::FaultId;
use super::network::Message;

/// A timer further off than this does not keep a cluster busy.
const HORIZON: Duration = Duration::from_secs(120);
/// Scheduled runs that overlap never leave a cluster at rest. After this long of them, a lull counts as rest.
const PATIENCE: Duration = Duration::from_secs(600);
const LULL: Duration = Duration::from_secs(2);
/// Long enough for the messages that a fault has held or spoilt to arrive.
const AFTERMATH: Duration = Duration::from_millis(100);

pub(super) enum Occurrence {
    Arrival(Box<Message>),
    /// The next event of this watch reaches its process.
    Delivery(WatchId),
    Alarm(Weak<dyn Fn()>),
    /// The request with this number has hung for too long.
    Timeout(u64),
    FaultEnd(FaultId),
}

/// A time, and a serial number that keeps what is due together in the order in which it was planned.
type Slot = (Time, u64);

struct InFlight(Slot, Occurrence);

struct Timer {
    occurrence: Occurrence,
    purpose: Purpose,
    was_set: Time,
}

#[derive(Default)]
pub(super) struct Agenda {
    in_flight: BinaryHeap<InFlight>,
    timers: BTreeMap<Slot, Timer>,
    planned: u64,
    /// How much had been planned at the last write, and at the last step or fault.
    last_write: u64,
    last_disturbance: u64,
    /// Whatever failed until then may have done so because of a fault.
    trouble_ends: Time,
    /// Until then the lead may be changing hands.
    election_ends: Time,
    /// When a schedule first came round since the cluster began to settle.
    first_scheduled_run: Option<Time>,
}

impl Agenda {
    fn slot(&mut self, at: Time) -> Slot {
        self.planned += 1;
        (at, self.planned)
    }

    pub(super) fn send(&mut self, at: Time, occurrence: Occurrence) {
        let slot = self.slot(at);
        self.in_flight.push(InFlight(slot, occurrence));
    }

    pub(super) fn set_timer(&mut self, now: Time, at: Time, purpose: Purpose, occurrence: Occurrence) {
        let slot = self.slot(at);
        self.timers.insert(slot, Timer { occurrence, purpose, was_set: now });
    }

    pub(super) fn cancel_end_of(&mut self, fault: FaultId) {
        self.timers.retain(|_, timer| !matches!(timer.occurrence, Occurrence::FaultEnd(other) if other == fault));
    }

    pub(super) fn note_write(&mut self) {
        self.last_write = self.planned;
    }

    pub(super) fn note_disturbance(&mut self) {
        self.last_disturbance = self.planned;
    }

    /// Notes something that may cost a leader its lease.
    pub(super) fn note_fault(&mut self, now: Time) {
        self.election_ends = now + LONGEST_FAIL_OVER;
        self.note_trouble(now);
    }

    /// Notes a failure that was injected, or that a cache has only now recovered from a fault.
    pub(super) fn note_trouble(&mut self, now: Time) {
        self.trouble_ends = now + AFTERMATH;
    }

    pub(super) fn begin_settling(&mut self) {
        self.first_scheduled_run = None;
    }

    fn next_slot(&self) -> Option<Slot> {
        self.in_flight.peek().map(|next| next.0).into_iter().chain(self.timers.keys().next().copied()).min()
    }

    pub(super) fn next_due(&self) -> Option<Time> {
        self.next_slot().map(|(at, _)| at)
    }

    pub(super) fn pop(&mut self) -> Option<(Time, Occurrence)> {
        let slot = self.next_slot()?;
        if self.in_flight.peek().is_some_and(|next| next.0 == slot) {
            return self.in_flight.pop().map(|next| (slot.0, next.1));
        }
        let (_, timer) = self.timers.pop_first()?;
        if timer.purpose == Purpose::Calendar {
            self.first_scheduled_run.get_or_insert(slot.0);
        }
        Some((slot.0, timer.occurrence))
    }

    pub(super) fn has_work(&self, now: Time) -> bool {
        !self.in_flight.is_empty() || self.timers.iter().any(|(slot, timer)| self.is_awaited(*slot, timer, now))
    }

    pub(super) fn next_work(&self) -> Option<Time> {
        let is_work = |timer: &Timer| {
            timer.purpose == Purpose::Work
                && matches!(&timer.occurrence, Occurrence::Alarm(ring) if ring.strong_count() > 0)
        };
        self.timers.iter().find(|(_, timer)| is_work(timer)).map(|((at, _), _)| *at)
    }

    fn is_awaited(&self, (at, serial): Slot, timer: &Timer, now: Time) -> bool {
        let is_restless = self.first_scheduled_run.is_some_and(|first| now - first > PATIENCE);
        let is_near = at - now <= if is_restless { LULL } else { HORIZON };
        let is_cancelled = matches!(&timer.occurrence, Occurrence::Alarm(ring) if ring.strong_count() == 0);
        !is_cancelled
            && match timer.purpose {
                Purpose::Work => is_near,
                // A step may have removed the cause of the failure, or a fault have been it, so even a long back-off gets one more try.
                Purpose::Retry => is_near || serial <= self.last_disturbance || timer.was_set < self.trouble_ends,
                Purpose::Poll => serial <= self.last_write.max(self.last_disturbance),
                Purpose::Election => at <= self.election_ends,
                Purpose::Calendar | Purpose::Periodic => false,
            }
    }
}

/// Reversed, as the heap gives the greatest first.
impl Ord for InFlight {
    fn cmp(&self, other: &InFlight) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialOrd for InFlight {
    fn partial_cmp(&self, other: &InFlight) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for InFlight {
    fn eq(&self, other: &InFlight) -> bool {
        self.0 == other.0
    }
}

impl Eq for InFlight {}
