//! From a fault as a file spells it to an order for the cluster.

use std::time::Duration;

use towtank_apiserver::{Kind, Str};
use towtank_controllers::{CONTROLLERS, INFORMER, REFLECTOR, kubelet, leader_election};

use super::format::{Action, After, ClusterSpec, Fail, Step};
use super::manifests::unknown_kind;
use crate::cluster::{ApiServer, Cluster, Fault, Order, Party, Pattern, ProcessId, Trigger, processes};
use crate::input::Error;

/// What names mean in one cluster.
pub(super) struct Names<'a> {
    pub(super) cluster: &'a ClusterSpec,
    pub(super) kind: &'a dyn Fn(&str) -> Result<Kind, Error>,
}

/// Carries out a step that is a fault or undoes one, or arms it.
pub(crate) fn inject(cluster: &Cluster, spec: &ClusterSpec, step: &Step) -> Result<(), Error> {
    let kind = |text: &str| {
        let kind = cluster.world().server.registry().spelled(text).map(|resource| resource.kind);
        kind.ok_or_else(|| unknown_kind(text, &[]).help("a custom kind must be defined before a fault names it"))
    };
    match (Names { cluster: spec, kind: &kind }).order(step)? {
        Some((order, Some(trigger))) => cluster.arm(trigger, order),
        Some((order, None)) => cluster.carry_out(order),
        None => {}
    }
    Ok(())
}

impl Names<'_> {
    /// The order of a step that is a fault or undoes one, and what it waits for.
    pub(super) fn order(&self, step: &Step) -> Result<Option<(Order, Option<Trigger>)>, Error> {
        let fault = match &step.action {
            Action::Hold(feed) | Action::Release(feed) => {
                Fault::Hold(self.process(&feed.process)?, (self.kind)(&feed.kind)?)
            }
            Action::Disconnect(feed) => Fault::Disconnect(self.process(&feed.process)?, (self.kind)(&feed.kind)?),
            Action::Crash(whom) | Action::Start(whom) | Action::Restart(whom) => {
                Fault::Crash(self.process(&whom.process)?)
            }
            Action::Pause(whom) | Action::Resume(whom) => Fault::Pause(self.party(&whom.process)?),
            Action::Partition(link) | Action::Repair(link) => {
                Fault::Partition(self.process(&link.process)?, link.kind.as_deref().map(self.kind).transpose()?)
            }
            Action::Freeze(which) | Action::Thaw(which) => Fault::Freeze(self.server(&which.server)?),
            Action::Route(route) if route.process == ProcessId::User.to_string() => {
                Fault::Route(ProcessId::User, self.server(&route.to)?)
            }
            Action::Route(route) => Fault::Route(self.process(&route.process)?, self.server(&route.to)?),
            Action::Fail(fail) => self.failure(fail)?,
            Action::Apply(_)
            | Action::Patch(_)
            | Action::Scale(_)
            | Action::Delete(_)
            | Action::Evict(_)
            | Action::Drain(_)
            | Action::Load(_)
            | Action::Settle
            | Action::Advance(_)
            | Action::Expect(_) => return Ok(None),
        };
        let lasting = step.lasting.map(|span| span.0);
        let order = match step.action {
            _ if step.is_undoing() => Order::Undo(fault),
            Action::Restart(_) => Order::Inject(fault, lasting.or(Some(Duration::ZERO))),
            _ => Order::Inject(fault, lasting),
        };
        Ok(Some((order, step.after.as_ref().map(|after| self.trigger(after)).transpose()?)))
    }

    fn processes(&self) -> impl Iterator<Item = ProcessId> {
        let operators = self.cluster.operators.iter().copied().map(ProcessId::Operator);
        operators.chain(processes(self.cluster.controller_managers, self.cluster.nodes))
    }

    fn process(&self, name: &str) -> Result<ProcessId, Error> {
        let all = || self.processes();
        all().find(|process| process.to_string() == name).ok_or_else(|| {
            if controller_names().any(|controller| controller == name) {
                let advice = "only `pause`, `fail` and `after` take a controller's name";
                return Error::new(format!("`{name}` is a controller, not a process")).about(name).help(advice);
            }
            Error::unknown("process", name, all())
        })
    }

    fn server(&self, name: &str) -> Result<ApiServer, Error> {
        let all = || (0..self.cluster.api_servers).map(ApiServer);
        all().find(|server| server.to_string() == name).ok_or_else(|| Error::unknown("API server", name, all()))
    }

    fn party(&self, name: &str) -> Result<Party, Error> {
        let controller = || controller_names().find(|controller| *controller == name).map(Party::Controller);
        self.process(name).map(Party::Process).ok().or_else(controller).ok_or_else(|| {
            let processes = self.processes().map(|process| process.to_string());
            Error::unknown("process or controller", name, processes.chain(controller_names().map(String::from)))
        })
    }

    fn pattern(&self, party: &Option<String>, kind: &Option<String>, name: &Option<String>) -> Result<Pattern, Error> {
        Ok(Pattern {
            party: party.as_deref().map(|party| self.party(party)).transpose()?,
            kind: kind.as_deref().map(self.kind).transpose()?,
            name: name.as_deref().map(Str::new),
            ..Pattern::default()
        })
    }

    fn failure(&self, fail: &Fail) -> Result<Fault, Error> {
        let pattern = Pattern {
            verb: fail.verb,
            subresource: fail.subresource,
            ..self.pattern(&fail.process, &fail.kind, &fail.name)?
        };
        let code = fail.code.unwrap_or(500);
        if !(400..600).contains(&code) {
            return Err(Error::new("`code` takes an HTTP error code, from 400 to 599").about("code"));
        }
        let nth = positive("nth", fail.nth)?;
        let times = positive("times", fail.times)?;
        Ok(Fault::Fail { pattern, code, nth, times, committed: fail.committed })
    }

    fn trigger(&self, after: &After) -> Result<Trigger, Error> {
        let pattern = self.pattern(&after.process, &after.kind, &after.name)?;
        Ok(Trigger {
            pattern: Pattern { verb: after.verb, subresource: after.subresource, ..pattern },
            nth: positive("nth", after.nth)?,
        })
    }
}

pub(crate) fn controller_names() -> impl Iterator<Item = &'static str> {
    CONTROLLERS.iter().map(|controller| controller.name).chain([
        kubelet::NAME,
        leader_election::NAME,
        INFORMER,
        REFLECTOR,
    ])
}

fn positive(key: &str, count: Option<u32>) -> Result<u32, Error> {
    Some(count.unwrap_or(1))
        .filter(|count| *count > 0)
        .ok_or_else(|| Error::new(format!("`{key}` must be 1 or more")).about(key))
}
