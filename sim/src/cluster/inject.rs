//! Putting faults in force, and undoing them.

use std::time::Duration;

use towtank_apiserver::{Str, format_str};
use towtank_controllers::{CONTROLLERS, Controller, Purpose};

use super::agenda::Occurrence;
use super::faults::{Fault, InForce, Order, Trigger};
use super::{Cluster, Party};
use crate::trace::Happening;

impl Cluster {
    /// Carries out the order just after the request that the trigger names.
    pub(crate) fn arm(&self, trigger: Trigger, order: Order) {
        self.world().faults.armed.push((trigger, 0, order));
    }

    pub(crate) fn carry_out(&self, order: Order) {
        self.announce(&order);
        match &order {
            Order::Inject(fault, lasting) => self.inject(fault, *lasting),
            Order::Undo(fault) if self.world().faults.all().any(|it| fault.covers(it)) => {
                self.lift(|it| fault.covers(&it.fault))
            }
            Order::Undo(_) => self.world().notes.push(format!("`{order}` found nothing to undo")),
        }
    }

    /// Undoes every fault, and disarms those that have not struck.
    pub(crate) fn heal(&self) {
        let armed = std::mem::take(&mut self.world().faults.armed);
        self.world().notes.extend(armed.into_iter().map(|(Trigger { pattern, nth }, matched, order)| {
            format!(
                "`{order}` never struck: it waited for `{pattern}` to succeed, which it did {matched} of {nth} times"
            )
        }));
        self.expire(|_| true);
    }

    /// Lifts faults that no step undoes, and so says in the trace what has ended.
    pub(super) fn expire(&self, is_over: impl Fn(&InForce) -> bool) {
        let is_spent = |it: &InForce| matches!(it.fault, Fault::Fail { times, .. } if it.strikes == times);
        let ended: Vec<_> = self
            .world()
            .faults
            .in_force
            .iter()
            .filter(|it| is_over(it) && !is_spent(it))
            .map(|it| it.fault.clone())
            .collect();
        ended.into_iter().for_each(|fault| self.announce(&Order::Undo(fault)));
        self.lift(is_over);
    }

    fn announce(&self, order: &Order) {
        self.note_fault(format_str!("{order}"));
    }

    pub(super) fn note_fault(&self, how: Str) {
        let world = &mut *self.world();
        world.record(Happening::Fault(how));
        world.agenda.note_fault(world.now);
        world.quiet.note_fault(world.now);
        world.disturb();
    }

    fn inject(&self, fault: &Fault, lasting: Option<Duration>) {
        let id = self.world().faults.add(fault.clone());
        self.world().trace.begin_fault(fault);
        match *fault {
            Fault::Crash(process) => self.stop_process(process),
            Fault::Disconnect(process, kind) => self.world().disconnect(process, kind),
            Fault::Freeze(server) => self.world().freeze_or_thaw(server),
            Fault::Route(process, _) => self.world().close_streams_of(process),
            _ => {}
        }
        self.review_heartbeats();
        // A broken watch is the one fault that is over by itself.
        match lasting.or(matches!(fault, Fault::Disconnect(..)).then_some(Duration::ZERO)) {
            Some(Duration::ZERO) => self.lift(|it| it.id == id),
            Some(lasting) => {
                let world = &mut *self.world();
                world.agenda.set_timer(world.now, world.now + lasting, Purpose::Work, Occurrence::FaultEnd(id));
            }
            None => {}
        }
    }

    fn lift(&self, is_over: impl Fn(&InForce) -> bool) {
        let are_over: Vec<_> = self.world().faults.in_force.iter().map(&is_over).collect();
        self.world().trace.end_faults(&are_over);
        let lifted: Vec<_> = self.world().faults.in_force.extract_if(.., |it| is_over(it)).collect();
        for InForce { id, fault, strikes, .. } in lifted {
            self.world().agenda.cancel_end_of(id);
            if let Some(why) = self.why_idle(&fault, strikes) {
                self.world().notes.push(format!("`{}` never struck: {why}", Order::Inject(fault.clone(), None)));
            }
            match fault {
                Fault::Crash(process) if !self.world().faults.has(&fault) => self.start_process(process),
                Fault::Freeze(server) => self.world().freeze_or_thaw(server),
                Fault::Route(process, _) => self.world().close_streams_of(process),
                Fault::Pause(party) => self.world().note_resumed(party),
                _ => {}
            }
        }
        self.review_heartbeats();
        self.tasks.reconsider_paused();
        self.world().resend_waiting();
    }

    /// Why a fault that is being lifted has had no effect.
    fn why_idle(&self, fault: &Fault, strikes: u32) -> Option<String> {
        match *fault {
            Fault::Fail { nth: 1, .. } if strikes == 0 => Some("no request matched before it was undone".into()),
            Fault::Fail { .. } if strikes == 0 => Some("too few requests matched before it was undone".into()),
            Fault::Hold(process, kind) | Fault::Disconnect(process, kind) => {
                let followed = self.kinds_followed_by(process, &self.world());
                (!followed.is_empty() && !followed.contains(&kind))
                    .then(|| format!("{process} does not watch that kind"))
            }
            Fault::Pause(Party::Controller(name)) => {
                let is_among = |controller: &Controller| controller.name == name;
                let is_off = CONTROLLERS.iter().any(is_among) && !self.config.controllers.iter().copied().any(is_among);
                is_off.then(|| "that controller is switched off".into())
            }
            _ => None,
        }
    }
}
