//! Faults between a file's syntax and a plan, in both directions.

use std::time::Duration;

use super::format::{self, Action, After, Feed, Link, Route, Span, WhichServer, Whom};
use super::to_plan::Scope;
use crate::error::Error;
use crate::plan::{Fail, Fault, FaultChange, FaultStep, KindName, Pattern, Trigger};

impl Scope<'_> {
    /// For a step that is neither a write nor a wait nor an `expect`.
    pub(super) fn fault_step(&self, step: &format::Step) -> Result<FaultStep, Error> {
        let lasting = step.lasting.map(|span| span.0);
        let inject = |fault| FaultChange::Inject(fault, lasting);
        let process = |name: &str| self.cluster.process_named(name);
        let watcher = |feed: &Feed| self.cluster.watcher_named(&feed.process);
        let hold = |feed: &Feed| Ok::<_, Error>(Fault::Hold(watcher(feed)?, self.kind(&feed.kind)?));
        let pause = |whom: &Whom| self.cluster.pausable_named(&whom.process).map(Fault::Pause);
        let freeze = |which: &WhichServer| self.cluster.server_named(&which.server).map(Fault::Freeze);
        let partition = |Link { process: name, kind }: &Link| {
            Ok::<_, Error>(Fault::Partition(process(name)?, kind.as_deref().map(|it| self.kind(it)).transpose()?))
        };
        let change = match &step.action {
            Action::Hold(feed) => inject(hold(feed)?),
            Action::Release(feed) => FaultChange::Undo(hold(feed)?),
            Action::Disconnect(feed) => inject(Fault::Disconnect(watcher(feed)?, self.kind(&feed.kind)?)),
            Action::Interrupt(feed) => inject(Fault::Interrupt(watcher(feed)?, self.kind(&feed.kind)?)),
            Action::Crash(whom) => inject(Fault::Crash(process(&whom.process)?)),
            Action::Start(whom) => FaultChange::Undo(Fault::Crash(process(&whom.process)?)),
            Action::Restart(whom) => FaultChange::restart(process(&whom.process)?, lasting),
            Action::Pause(whom) => inject(pause(whom)?),
            Action::Resume(whom) => FaultChange::Undo(pause(whom)?),
            Action::Partition(link) => inject(partition(link)?),
            Action::Repair(link) => FaultChange::Undo(partition(link)?),
            Action::Freeze(which) => inject(freeze(which)?),
            Action::Thaw(which) => FaultChange::Undo(freeze(which)?),
            Action::Route(Route { process, to }) => {
                inject(Fault::Route(self.cluster.sender_named(process)?, self.cluster.server_named(to)?))
            }
            Action::Fail(fail) => {
                let format::Fail { process, verb, kind, name, subresource, url, code, nth, times, committed } =
                    fail.clone();
                let from = self.trigger(&After { process, verb, kind, name, subresource, url, nth })?;
                inject(Fault::Fail(Fail::checked(from, times, code, committed)?))
            }
            _ => return Err(Error::new("this step is no fault")),
        };
        Ok(FaultStep { change, after: step.after.as_ref().map(|after| self.trigger(after)).transpose()? })
    }

    fn kind(&self, text: &str) -> Result<KindName, Error> {
        self.resource(text).map(|_| KindName::Spelled(text.into()))
    }

    fn trigger(
        &self,
        After { process, verb, kind, name, subresource, url, nth }: &After,
    ) -> Result<Trigger<KindName>, Error> {
        let pattern = Pattern {
            sender: process.as_deref().map(|name| self.cluster.target_named(name)).transpose()?,
            verb: *verb,
            kind: kind.as_deref().map(|kind| self.kind(kind)).transpose()?,
            subresource: *subresource,
            name: name.as_deref().map(Into::into),
            url: url.as_deref().map(Into::into),
        };
        Trigger::checked(pattern, *nth)
    }
}

/// What a file would leave out, as it is the default, is left out.
impl From<&Trigger<KindName>> for After {
    fn from(Trigger { pattern, nth }: &Trigger<KindName>) -> After {
        After {
            process: pattern.sender.map(|sender| sender.to_string()),
            verb: pattern.verb,
            kind: pattern.kind.as_ref().map(ToString::to_string),
            name: pattern.name.as_ref().map(ToString::to_string),
            subresource: pattern.subresource,
            url: pattern.url.as_ref().map(ToString::to_string),
            nth: Some(*nth).filter(|nth| *nth > 1),
        }
    }
}

impl From<&FaultStep> for format::Step {
    fn from(FaultStep { change, after }: &FaultStep) -> format::Step {
        let whom = |name: &dyn ToString| Whom { process: name.to_string() };
        let feed =
            |process: &dyn ToString, kind: &KindName| Feed { process: process.to_string(), kind: kind.to_string() };
        let (is_undo, mut lasting) = match change {
            FaultChange::Inject(_, lasting) => (false, *lasting),
            FaultChange::Undo(_) => (true, None),
        };
        let action = match change.fault() {
            Fault::Hold(process, kind) => (if is_undo { Action::Release } else { Action::Hold })(feed(process, kind)),
            Fault::Disconnect(process, kind) => Action::Disconnect(feed(process, kind)),
            Fault::Interrupt(process, kind) => Action::Interrupt(feed(process, kind)),
            Fault::Crash(process) if lasting.is_some() => {
                lasting.take_if(|time| *time == Duration::ZERO);
                Action::Restart(whom(process))
            }
            Fault::Crash(process) => (if is_undo { Action::Start } else { Action::Crash })(whom(process)),
            Fault::Pause(target) => (if is_undo { Action::Resume } else { Action::Pause })(whom(target)),
            Fault::Partition(process, kind) => {
                let link = Link { process: process.to_string(), kind: kind.as_ref().map(ToString::to_string) };
                (if is_undo { Action::Repair } else { Action::Partition })(link)
            }
            Fault::Freeze(server) => {
                (if is_undo { Action::Thaw } else { Action::Freeze })(WhichServer { server: server.to_string() })
            }
            Fault::Route(process, server) => {
                Action::Route(Route { process: process.to_string(), to: server.to_string() })
            }
            &Fault::Fail(Fail { ref from, times, code, committed }) => {
                let After { process, verb, kind, name, subresource, url, nth } = from.into();
                let code = Some(code).filter(|code| *code != Fail::DEFAULT_CODE);
                let times = Some(times).filter(|times| *times > 1);
                Action::Fail(format::Fail { process, verb, kind, name, subresource, url, code, nth, times, committed })
            }
        };
        format::Step { action, refused: Vec::new(), lasting: lasting.map(Span), after: after.as_ref().map(Into::into) }
    }
}
