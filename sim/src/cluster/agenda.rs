//! The time, what is due when, and whether any of it keeps the cluster from being at rest.

use std::collections::BTreeMap;
use std::rc::Weak;
use std::time::Duration;

use towtank_apiserver::{Answer, CallOut, Kind, Time, WatchId};
use towtank_controllers::Purpose;
use towtank_controllers::leader_election::LONGEST_FAIL_OVER;

use super::in_flight::{InFlight, Slot};
use super::network::{Message, RequestId};
use super::quiescence::Quiescence;
use crate::trace::EntryId;

/// A timer further off than this does not keep a cluster busy.
const HORIZON: Duration = Duration::from_secs(120);
/// Scheduled runs that overlap never leave a cluster at rest. After this long of them, a lull counts as rest.
const PATIENCE: Duration = Duration::from_secs(600);
const LULL: Duration = Duration::from_secs(2);
/// A retry that comes round at a fixed pace never backs off beyond the horizon. It is given up on once nothing has
/// changed for this long.
const FUTILE: Duration = Duration::from_secs(600);
/// Long enough for the messages that a fault has held or spoilt to arrive.
const AFTERMATH: Duration = Duration::from_millis(100);

pub(super) enum Due {
    /// A request reaches the server, or a reply its sender.
    Message(Box<Message>),
    /// The next event of this watch reaches its process.
    Event(WatchId),
    /// The server's call on behalf of a request reaches its webhook.
    CallOut(RequestId, Box<CallOut>),
    /// The server hears from the webhook, or gives up on it.
    CallOutAnswer(RequestId, Box<Answer>),
    /// To drop the function is to cancel the alarm.
    Alarm(Weak<dyn Fn()>),
    /// This request has hung for too long.
    Timeout(RequestId),
    /// The fault that this entry began has lasted its time.
    FaultEnd(EntryId),
}

struct Timer {
    due: Due,
    purpose: Purpose,
    was_set: Time,
}

/// Messages and timers are kept apart, since any message keeps the cluster busy, and a timer only by its purpose.
#[derive(Default)]
pub(crate) struct Agenda {
    now: Time,
    in_flight: InFlight<Due>,
    timers: BTreeMap<Slot, Timer>,
    /// The slot of the first of them, which is asked for at every turn.
    first_timer: Option<Slot>,
    planned: u64,
    /// How much had been planned at the last write, and at the last step or fault.
    last_write: u64,
    last_disturbance: u64,
    /// When there was last a step, a fault, or a write of more than commentary.
    last_change: Time,
    /// Whatever failed until then may have done so because of a fault.
    trouble_ends: Time,
    /// Until then the lead may be changing hands.
    election_ends: Time,
    /// When a schedule first came round since the cluster began to settle.
    first_scheduled_run: Option<Time>,
    /// It stands in for the timers of operators.
    pub(crate) quiescence: Quiescence,
}

impl Agenda {
    pub(super) fn new(now: Time) -> Agenda {
        Agenda { now, last_change: now, ..Agenda::default() }
    }

    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// Time never goes back.
    pub(crate) fn move_to(&mut self, time: Time) {
        self.now = self.now.max(time);
    }

    fn slot(&mut self, at: Time) -> Slot {
        self.planned += 1;
        (at.max(self.now), self.planned)
    }

    #[inline(always)]
    pub(super) fn send(&mut self, at: Time, due: Due) {
        let slot = self.slot(at);
        self.in_flight.push(slot, due, self.now);
    }

    #[inline]
    pub(super) fn messages_in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub(super) fn set_timer(&mut self, at: Time, purpose: Purpose, due: Due) -> Slot {
        let slot = self.slot(at);
        self.timers.insert(slot, Timer { due, purpose, was_set: self.now });
        self.first_timer = Some(self.first_timer.map_or(slot, |first| first.min(slot)));
        slot
    }

    pub(super) fn cancel_timer(&mut self, slot: Slot) {
        self.take_timer(slot);
    }

    fn take_timer(&mut self, slot: Slot) -> Option<Timer> {
        let timer = self.timers.remove(&slot);
        self.first_timer = self.timers.first_key_value().map(|(slot, _)| *slot);
        timer
    }

    pub(super) fn note_write(&mut self, kind: Kind) {
        self.last_write = self.planned;
        if kind != Kind::EVENT {
            self.last_change = self.now;
        }
    }

    pub(super) fn note_disturbance(&mut self) {
        self.last_disturbance = self.planned;
        self.last_change = self.now;
    }

    /// Notes that a fault has begun or ended, which may cost a leader its lease.
    pub(super) fn note_fault(&mut self) {
        self.election_ends = self.now + LONGEST_FAIL_OVER;
        self.note_strike();
    }

    /// Notes that a fault has failed a request.
    pub(super) fn note_strike(&mut self) {
        self.quiescence.note_fault(self.now);
        self.trouble_ends = self.now + AFTERMATH;
    }

    /// Notes that a cache has only just recovered from a fault, so that what fails about now may do so because of that.
    pub(super) fn note_recovery(&mut self) {
        // A frozen server whose watches have all expired is listed again for ever.
        if self.now - self.last_change < FUTILE {
            self.trouble_ends = self.now + AFTERMATH;
        }
    }

    pub(crate) fn begin_settling(&mut self) {
        self.first_scheduled_run = None;
    }

    /// When the first message arrives, unless a timer comes before it.
    #[inline]
    fn next_message(&self) -> Option<Time> {
        let first = self.in_flight.first()?;
        self.first_timer.is_none_or(|timer| first < timer).then_some(first.0)
    }

    #[inline]
    pub(crate) fn next_due(&self) -> Option<Time> {
        self.next_message().or(self.first_timer.map(|(at, _)| at))
    }

    /// Takes what is due first, and moves the time up to it.
    pub(super) fn pop(&mut self) -> Option<Due> {
        if let Some(at) = self.next_message() {
            self.move_to(at);
            return self.in_flight.pop();
        }
        let slot = self.first_timer?;
        self.move_to(slot.0);
        let timer = self.take_timer(slot)?;
        if timer.purpose == Purpose::Calendar {
            self.first_scheduled_run.get_or_insert(slot.0);
        }
        Some(timer.due)
    }

    /// Whether there is anything that `settle` waits for.
    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        self.in_flight.first().is_some() || self.has_awaited_timer()
    }

    /// Whether it has no work, and not merely a lull between scheduled runs.
    pub(super) fn is_still(&self) -> bool {
        let is_near_work = |((at, _), timer): (&Slot, &Timer)| {
            matches!(timer.purpose, Purpose::Work | Purpose::Retry) && *at - self.now <= HORIZON && timer.is_live()
        };
        !self.has_work() && !self.timers.iter().any(is_near_work)
    }

    fn has_awaited_timer(&self) -> bool {
        self.timers.iter().any(|(slot, timer)| self.is_awaited(*slot, timer))
    }

    /// How far off the next piece of work is, if the cluster counts as settled all the same.
    pub(crate) fn far_off_work(&self) -> Option<Duration> {
        let is_work =
            |timer: &Timer| timer.purpose == Purpose::Work && matches!(timer.due, Due::Alarm(_)) && timer.is_live();
        let ((at, _), _) = self.timers.iter().find(|(_, timer)| is_work(timer))?;
        (!self.has_work()).then(|| *at - self.now)
    }

    fn is_awaited(&self, (at, serial): Slot, timer: &Timer) -> bool {
        let is_near = || {
            let is_restless = self.first_scheduled_run.is_some_and(|first| self.now - first > PATIENCE);
            at - self.now <= if is_restless { LULL } else { HORIZON }
        };
        let is_wanted = match timer.purpose {
            Purpose::Work => is_near(),
            Purpose::CatchUp => true,
            // A step may have removed the cause of the failure, or a fault have been it, so even a long back-off
            // gets one more try.
            Purpose::Retry if serial <= self.last_disturbance || timer.was_set < self.trouble_ends => true,
            Purpose::Retry => is_near() && self.now - self.last_change < FUTILE,
            // A look that began after the last change will find what the one before it found.
            Purpose::Poll => serial <= self.last_write.max(self.last_disturbance),
            Purpose::Election => at <= self.election_ends,
            Purpose::Calendar | Purpose::Periodic => false,
        };
        is_wanted && timer.is_live()
    }
}

impl Timer {
    fn is_live(&self) -> bool {
        !matches!(&self.due, Due::Alarm(ring) if ring.strong_count() == 0)
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::plan::EPOCH;

    fn seconds(count: u64) -> Time {
        EPOCH + Duration::from_secs(count)
    }

    fn marked(number: u64) -> Due {
        Due::FaultEnd(EntryId::new(number))
    }

    fn with_timer(at: u64, purpose: Purpose) -> Agenda {
        let mut agenda = Agenda::new(EPOCH);
        agenda.set_timer(seconds(at), purpose, marked(1));
        agenda
    }

    #[test]
    fn what_is_due_together_comes_in_the_order_in_which_it_was_planned() {
        let mut agenda = Agenda::new(EPOCH);
        agenda.send(seconds(2), marked(2));
        agenda.set_timer(seconds(2), Purpose::Work, marked(3));
        agenda.send(seconds(2), marked(4));
        agenda.set_timer(seconds(1), Purpose::Periodic, marked(1));
        let order = std::iter::from_fn(|| if let Due::FaultEnd(id) = agenda.pop()? { Some(id.number()) } else { None });
        assert_eq!(order.collect::<Vec<_>>(), [1, 2, 3, 4]);
        assert_eq!(agenda.now(), seconds(2));
    }

    #[test]
    fn a_timer_in_the_past_is_due_now() {
        let mut agenda = Agenda::new(seconds(5));
        agenda.set_timer(seconds(1), Purpose::Work, marked(1));
        assert_eq!(agenda.next_due(), Some(seconds(5)));
    }

    #[test]
    fn only_work_within_the_horizon_and_a_catching_up_are_waited_for() {
        assert!(with_timer(120, Purpose::Work).has_work());
        assert!(!with_timer(121, Purpose::Work).has_work());
        assert!(!with_timer(121, Purpose::Retry).has_work() && with_timer(1_000, Purpose::CatchUp).has_work());
        assert!(!with_timer(1, Purpose::Periodic).has_work());
        assert!(!with_timer(1, Purpose::Calendar).has_work());
    }

    #[test]
    fn a_dropped_alarm_is_not_waited_for() {
        let mut agenda = Agenda::new(EPOCH);
        let ring: Rc<dyn Fn()> = Rc::new(|| ());
        agenda.set_timer(seconds(1), Purpose::Work, Due::Alarm(Rc::downgrade(&ring)));
        agenda.set_timer(seconds(500), Purpose::Work, Due::Alarm(Rc::downgrade(&ring)));
        assert!(agenda.has_work());
        agenda.pop();
        assert_eq!(agenda.far_off_work(), Some(Duration::from_secs(499)));
        agenda.set_timer(seconds(2), Purpose::Work, Due::Alarm(Rc::downgrade(&ring)));
        drop(ring);
        assert!(!agenda.has_work());
        assert_eq!(agenda.far_off_work(), None);
    }

    #[test]
    fn a_long_back_off_gets_one_more_try_after_a_step() {
        let mut agenda = with_timer(900, Purpose::Retry);
        assert!(!agenda.has_work());
        agenda.note_disturbance();
        assert!(agenda.has_work());
        agenda.pop();
        agenda.set_timer(seconds(1_800), Purpose::Retry, marked(2));
        assert!(!agenda.has_work());
    }

    #[test]
    fn a_retry_at_a_fixed_pace_is_waited_for_only_while_something_changes() {
        let mut agenda = Agenda::new(EPOCH);
        agenda.move_to(seconds(600));
        agenda.set_timer(seconds(615), Purpose::Retry, marked(1));
        agenda.note_write(Kind::EVENT);
        assert!(!agenda.has_work() && !agenda.is_still());
        agenda.note_write(Kind::POD);
        assert!(agenda.has_work());
    }

    #[test]
    fn a_poll_is_waited_for_only_if_something_was_written_after_it_was_set() {
        let mut agenda = with_timer(5, Purpose::Poll);
        assert!(!agenda.has_work());
        agenda.note_write(Kind::POD);
        assert!(agenda.has_work());
    }

    #[test]
    fn an_election_is_waited_for_only_after_a_fault() {
        let mut agenda = with_timer(2, Purpose::Election);
        assert!(!agenda.has_work());
        agenda.note_fault();
        assert!(agenda.has_work());
    }
}
