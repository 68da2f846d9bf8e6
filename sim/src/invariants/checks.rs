//! The invariants of one run, and the moments at which they are asked.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::Pod;
use towtank_apiserver::http::Method;
use towtank_apiserver::{Change, Kind, KindTable, Object, Reason, Request, Server, Set, Status, Str, Table, Time};
use towtank_controllers::Process;

use super::{BUILT_IN, Custom, Moment, Verdict};
use crate::plan::{Actor, ClusterSpec, Plan, ProcessId};

/// Something that must hold. It implements the moments that it cares about.
pub(crate) trait Invariant {
    /// Whether [`Invariant::on_write`] is to be called for objects of this kind. The answer must never change.
    fn follows(&self, _kind: Kind) -> bool {
        false
    }

    fn on_write(&mut self, _write: &Write) -> Verdict {
        Ok(())
    }

    fn on_pod_start(&mut self, _kubelet: Actor, _pod: &Pod, _server: &Server) -> Verdict {
        Ok(())
    }

    fn on_operator_request(&mut self, _request: &OperatorRequest) -> Verdict {
        Ok(())
    }

    fn on_operator_response(&mut self, _response: &OperatorResponse) {}

    fn at_rest(&self, _rest: &AtRest) -> Verdict {
        Ok(())
    }

    /// Whether it has had nothing to judge, which hints at a mistake in it.
    fn is_idle(&self) -> bool {
        false
    }
}

/// A write that has just been committed.
pub(crate) struct Write<'a> {
    pub(crate) actor: Actor,
    /// The object that the actor is reconciling, as its cache showed it.
    pub(crate) owner: Option<&'a Arc<Object>>,
    pub(crate) change: &'a Change,
    /// How long ago the leader election of the actor's process last stood still, if it ever has.
    pub(crate) since_resumed: Option<Duration>,
    /// It may be ahead of this write, as one request can make several.
    pub(crate) server: &'a Server,
    pub(crate) now: Time,
}

/// A request that an operator is about to send.
pub(crate) struct OperatorRequest<'a> {
    pub(crate) actor: Actor,
    /// How often the operator has crashed.
    pub(crate) life: u32,
    pub(crate) request: &'a Request,
    pub(crate) server: &'a Server,
    pub(crate) now: Time,
}

/// What an operator is about to be answered. It is given as HTTP, since a request may be too wrong to be parsed.
pub(crate) struct OperatorResponse<'a> {
    pub(crate) actor: Actor,
    pub(crate) method: &'a Method,
    pub(crate) path: &'a str,
    /// The code and the message, if it is an error.
    pub(crate) refusal: Option<(u16, &'a str)>,
    pub(crate) now: Time,
}

/// A cluster that has settled, with no fault in force.
pub(crate) struct AtRest<'a> {
    pub(crate) server: &'a Server,
    pub(super) now: Time,
    pub(super) cluster: &'a ClusterSpec,
    pub(super) processes: &'a Table<ProcessId, Process>,
    refused: &'a Set<Str>,
}

impl<'a> AtRest<'a> {
    pub(crate) fn new(
        checks: &'a Checks,
        server: &'a Server,
        now: Time,
        cluster: &'a ClusterSpec,
        processes: &'a Table<ProcessId, Process>,
    ) -> AtRest<'a> {
        AtRest { server, now, cluster, processes, refused: &checks.refused }
    }

    pub(super) fn runs(&self, controller: &str) -> bool {
        self.cluster.controllers.contains(controller)
    }

    /// Whether the server refuses what this owner's controller asks for.
    pub(super) fn is_refused(&self, owner: &Object) -> bool {
        self.refused.contains(&owner.uid)
    }
}

/// They are asked in the order in which they were added, and the first to fail is the one that is reported.
#[derive(Default)]
pub(crate) struct Checks {
    invariants: Vec<(Str, Box<dyn Invariant>)>,
    /// For each kind that has been written, the indexes of those that follow it.
    followers: KindTable<Vec<usize>>,
    /// The owners for which a write was forbidden or invalid since the last step or fault.
    refused: Set<Str>,
}

impl Checks {
    /// Adds the built-in invariants that a plan does not ignore, and then its own.
    pub(crate) fn add_those_of(&mut self, plan: &Plan) {
        let wanted = BUILT_IN.iter().filter(|it| !plan.ignores(it.name));
        self.invariants.extend(wanted.map(|it| (Str::new_static(it.name), (it.new)())));
        self.followers = KindTable::default();
        for own in &plan.invariants {
            for (moment, condition) in [(Moment::Always, &own.always), (Moment::AtRest, &own.at_rest)] {
                if let Some(condition) = condition.clone() {
                    self.add(&own.name, Custom::new(own.selection.clone(), condition, moment));
                }
            }
        }
    }

    pub(crate) fn add(&mut self, name: &str, invariant: impl Invariant + 'static) {
        self.invariants.push((name.into(), Box::new(invariant)));
        self.followers = KindTable::default();
    }

    pub(crate) fn note_refusal(&mut self, owner: &Object, status: &Status) {
        if status.is(Reason::Forbidden) || status.is(Reason::Invalid) {
            self.refused.insert(owner.uid.clone());
        }
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    pub(crate) fn idle(&self) -> impl Iterator<Item = &Str> {
        self.invariants.iter().filter(|(_, it)| it.is_idle()).map(|(name, _)| name)
    }

    pub(crate) fn on_write(&mut self, write: &Write) -> Verdict {
        let kind = write.change.object.kind;
        let invariants = &mut self.invariants;
        let find = || (0..invariants.len()).filter(|index| invariants[*index].1.follows(kind)).collect();
        let followers = self.followers.get_or_insert_with(kind, find);
        followers.iter().try_for_each(|index| {
            let (name, invariant) = &mut invariants[*index];
            invariant.on_write(write).map_err(|found| found.of(name.clone()))
        })
    }

    fn ask_each(&mut self, mut ask: impl FnMut(&mut dyn Invariant) -> Verdict) -> Verdict {
        self.invariants.iter_mut().try_for_each(|(name, it)| ask(it.as_mut()).map_err(|found| found.of(name.clone())))
    }

    pub(crate) fn on_pod_start(&mut self, kubelet: Actor, pod: &Pod, server: &Server) -> Verdict {
        self.ask_each(|invariant| invariant.on_pod_start(kubelet, pod, server))
    }

    pub(crate) fn on_operator_request(&mut self, request: &OperatorRequest) -> Verdict {
        self.ask_each(|invariant| invariant.on_operator_request(request))
    }

    pub(crate) fn on_operator_response(&mut self, response: &OperatorResponse) {
        self.invariants.iter_mut().for_each(|(_, invariant)| invariant.on_operator_response(response));
    }

    pub(crate) fn at_rest(&self, rest: &AtRest) -> Verdict {
        self.invariants.iter().try_for_each(|(name, it)| it.at_rest(rest).map_err(|found| found.of(name.clone())))
    }
}
