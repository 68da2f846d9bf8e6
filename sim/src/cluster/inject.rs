//! Putting faults in force, and undoing them.
//!
//! Most faults only stand in a list, which the network and the executor consult. Here is what the others do at the
//! moment when they begin or end.

use std::time::Duration;

use towtank_apiserver::Kind;
use towtank_controllers::{CONTROLLERS, Purpose};

use super::agenda::Due;
use super::faults::{Armed, InForce};
use super::{Cluster, Injection, Instigator, World};
use crate::plan::{Fail, Fault, FaultChange, FaultStep, Target, Trigger};
use crate::trace::{Causes, EntryId, Happening, NoEffect, Note};

impl World {
    /// Records something after which the cluster needs time to recover.
    pub(super) fn log_upset(&mut self, what: Happening, trigger: Option<EntryId>) -> EntryId {
        let entry = self.log(what, Causes::triggered_by(trigger));
        self.agenda.note_fault();
        self.disturb();
        entry
    }
}

impl Cluster {
    /// Begins or ends a fault, or arms that.
    pub(crate) fn take_fault_step(
        &self,
        FaultStep { change, after }: FaultStep<Kind>,
        step: Option<EntryId>,
        by: Instigator,
    ) {
        match after {
            Some(after) => self.world().faults.arm(change, after, by),
            None => self.change_fault(change, step, Some(by)),
        }
    }

    /// To be called after the server has handled a request, so that a fault strikes before anything else happens.
    /// Returns whether one has.
    pub(super) fn change_triggered_faults(&self) -> bool {
        let Some(triggered) = self.world().faults.take_triggered() else { return false };
        triggered
            .into_iter()
            .for_each(|(armed, request)| self.change_fault(armed.change, Some(request), Some(armed.by)));
        true
    }

    pub(super) fn change_fault(&self, change: FaultChange, trigger: Option<EntryId>, by: Option<Instigator>) {
        let entry = self.announce(change.clone(), trigger);
        match &change {
            FaultChange::Inject(fault, lasting) => {
                // These two need nothing to come their way.
                let has_struck = matches!(fault, Fault::Crash(_) | Fault::Route(..)).into();
                let injection = by.map(|by| Injection { entry, by, step_name: change.step_name(), has_struck });
                self.world().record.injections.extend(injection);
                self.inject(entry, fault, *lasting);
            }
            FaultChange::Undo(fault) if self.world().faults.find(|it| fault.covers(it)).is_some() => {
                self.lift(|it| fault.covers(&it.fault));
            }
            FaultChange::Undo(_) => self.world().record.notes.push(Note::NothingToUndo(change)),
        }
    }

    /// Undoes every fault, and disarms those that have not struck.
    pub(crate) fn heal(&self) {
        let armed = self.world().faults.disarm();
        let notes = armed.into_iter().map(|Armed { change, after, matched, .. }| Note::NeverTriggered {
            change,
            after,
            matched,
        });
        self.world().record.notes.extend(notes);
        self.expire(|_| true);
    }

    /// Whether any process or controller is paused.
    pub(crate) fn has_pause(&self) -> bool {
        self.world().faults.find(|fault| matches!(fault, Fault::Pause(_))).is_some()
    }

    /// Those in force, each with whether it has had an effect.
    pub(crate) fn faults_in_force(&self) -> Vec<(FaultChange, bool)> {
        let world = self.world();
        let has_struck = |id| world.record.injection(id).is_some_and(|it| it.has_struck.get());
        let each = world.faults.in_force().iter();
        each.map(|it| (FaultChange::Inject(it.fault.clone(), None), has_struck(it.id))).collect()
    }

    /// Those that wait for a request, each with how many have matched so far.
    pub(crate) fn faults_armed(&self) -> Vec<(FaultChange, Trigger, u32)> {
        self.world().faults.armed().iter().map(|it| (it.change.clone(), it.after.clone(), it.matched)).collect()
    }

    /// Lifts faults that no step undoes, and so says in the trace what has ended.
    pub(super) fn expire(&self, is_over: impl Fn(&InForce) -> bool) {
        let world = self.world();
        let ended = world.faults.in_force().iter().filter(|it| is_over(it) && !it.is_spent());
        let ended: Vec<_> = ended.map(|it| (it.fault.clone(), it.id)).collect();
        drop(world);
        for (fault, began) in ended {
            self.announce(FaultChange::Undo(fault), Some(began));
        }
        self.lift(is_over);
    }

    fn announce(&self, change: FaultChange, trigger: Option<EntryId>) -> EntryId {
        self.world().log_upset(Happening::Fault(Box::new(change)), trigger)
    }

    fn inject(&self, id: EntryId, fault: &Fault, lasting: Option<Duration>) {
        self.world().faults.add(id, fault.clone());
        self.world().record.trace.begin_fault(id, fault);
        let now = self.now();
        self.world().record.checks.promises.iter_mut().for_each(|promises| promises.note_fault(fault, now));
        match *fault {
            Fault::Crash(process) => self.stop_process(process),
            Fault::Disconnect(process, kind) => self.world().disconnect(process, kind, id),
            Fault::Interrupt(process, kind) => self.world().interrupt(process, kind, id),
            Fault::Freeze(server) => self.world().api.freeze(server, id),
            Fault::Route(process, _) => self.world().close_watches_of(process),
            Fault::Hold(..) | Fault::Pause(_) | Fault::Partition(..) | Fault::Fail(_) => {}
        }
        self.review_heartbeats();
        self.review_pauses();
        // A broken watch is the one fault that is over by itself.
        match lasting.or(matches!(fault, Fault::Disconnect(..) | Fault::Interrupt(..)).then_some(Duration::ZERO)) {
            Some(Duration::ZERO) => self.lift(|it| it.id == id),
            Some(lasting) => {
                let world = &mut *self.world();
                let end = world.agenda.set_timer(world.now() + lasting, Purpose::Work, Due::FaultEnd(id));
                world.faults.set_end(id, end);
            }
            None => {}
        }
    }

    fn lift(&self, is_over: impl Fn(&InForce) -> bool) {
        let now = self.now();
        let lifted = self.world().faults.lift(is_over, now);
        for InForce { id, fault, end, strikes, .. } in lifted {
            self.world().record.trace.end_fault(id);
            end.into_iter().for_each(|end| self.world().agenda.cancel_timer(end));
            if let Some(why) = self.why_no_effect(&fault, strikes) {
                self.world().record.notes.push(Note::NeverStruck(FaultChange::Inject(fault.clone(), None), why));
            }
            // The same fault may be in force twice, and then lasts until both are over.
            let lasts = self.world().faults.find(|other| *other == fault).is_some();
            match fault {
                Fault::Crash(process) if !lasts => self.start_process(process, Some(id)),
                Fault::Freeze(server) if !lasts => self.world().api.thaw(server),
                Fault::Route(process, _) => self.world().close_watches_of(process),
                _ => {}
            }
        }
        self.review_heartbeats();
        self.review_pauses();
        self.executor.reconsider_paused();
        self.world().resend_withheld();
    }

    /// Why a fault that is being lifted has had no effect.
    fn why_no_effect(&self, fault: &Fault, strikes: u32) -> Option<NoEffect> {
        match *fault {
            Fault::Fail(Fail { ref from, .. }) if strikes == 0 => {
                Some(if from.nth == 1 { NoEffect::NoMatch } else { NoEffect::TooFewMatches })
            }
            Fault::Hold(process, kind) | Fault::Disconnect(process, kind) | Fault::Interrupt(process, kind) => {
                // A process that follows nothing is down, or a standby, and there is no telling what it would follow.
                let followed = self.kinds_followed_by(process);
                (!followed.is_empty() && !followed.contains(&kind)).then_some(NoEffect::NotWatched(process))
            }
            Fault::Pause(Target::Controller(name)) => {
                let can_be_off = CONTROLLERS.iter().any(|controller| controller.name == name);
                (can_be_off && !self.spec.controllers.contains(name)).then_some(NoEffect::SwitchedOff)
            }
            _ => None,
        }
    }
}
