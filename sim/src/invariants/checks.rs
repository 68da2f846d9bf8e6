//! The invariants of one run, and the moments at which they are asked.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::Pod;
use towtank_apiserver::http::Method;
use towtank_apiserver::{Access, Change, Kind, KindTable, Object, Request, Server, Set, Str, Table, Time};
use towtank_controllers::{Extender, Process};

use super::{Consultation, Custom, Moment, Promises, Verdict, Violations, built_in_for};
use crate::plan::{Actor, ClusterSpec, Plan, ProcessId};

/// Something that must hold. It implements the moments that it cares about.
pub(crate) trait Invariant {
    /// It is called before all else, if the scheduler has any.
    fn heed_extenders(&mut self, _extenders: &[Extender]) {}

    /// Whether [`Invariant::on_write`] is to be called for objects of this kind. The answer must never change.
    fn follows(&self, _kind: Kind) -> bool {
        false
    }

    fn on_write(&mut self, _write: &Write) -> Verdict {
        Ok(())
    }

    /// It is called only if the invariant follows pods.
    fn on_pod_start(&mut self, _kubelet: Actor, _pod: &Pod, _server: &Server) -> Verdict {
        Ok(())
    }

    fn on_operator_request(&mut self, _request: &OperatorRequest) -> Verdict {
        Ok(())
    }

    fn on_operator_response(&mut self, _response: &OperatorResponse) -> Verdict {
        Ok(())
    }

    fn on_consultation(&mut self, _consultation: &Consultation) {}

    /// For a step that has it checked from now on, or no longer.
    fn switch(&mut self, _is_enabled: bool, _server: &Server, _now: Time) -> Verdict {
        Ok(())
    }

    fn at_rest(&self, _rest: &AtRest) -> Violations {
        Vec::new()
    }

    /// While it is false and that is tolerated, when it no longer will be.
    fn tolerates_until(&self) -> Option<Time> {
        None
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

/// What an operator or a client is about to be answered. It is given as HTTP, since a request may be too wrong to be
/// parsed.
pub(crate) struct OperatorResponse<'a> {
    pub(crate) actor: Actor,
    pub(crate) method: &'a Method,
    pub(crate) path: &'a str,
    pub(crate) access: &'a Access,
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

    /// Whether the object's namespace is there, and is not being deleted.
    pub(super) fn has_live_namespace(&self, object: &Object) -> bool {
        self.server.peek_cluster(Kind::NAMESPACE, &object.key.namespace).is_some_and(|it| !it.is_deleting())
    }

    /// Whether the server refuses what this owner's controller asks for.
    pub(super) fn is_refused(&self, owner: &Object) -> bool {
        self.refused.contains(&owner.uid)
    }
}

/// They are asked in the order in which they were added, which is the order of what they find.
#[derive(Default)]
pub(crate) struct Checks {
    invariants: Vec<(Str, Box<dyn Invariant>)>,
    /// For each kind that has been written, the indexes of those that follow it.
    followers: KindTable<Vec<usize>>,
    /// The owners for which a write was refused since the last step or fault.
    refused: Set<Str>,
    /// There are none if the plan leaves them all out.
    pub(crate) promises: Option<Promises>,
}

impl Checks {
    /// Adds the built-in invariants that a plan does not ignore, and then its own.
    pub(crate) fn add_those_of(&mut self, plan: &Plan) {
        let wanted = built_in_for(&plan.cluster).filter(|it| !plan.leaves_out(it.name));
        self.promises = Promises::of(plan);
        self.invariants.extend(wanted.map(|it| (Str::new_static(it.name), (it.new)())));
        if !plan.cluster.extenders().is_empty() {
            self.invariants.iter_mut().for_each(|(_, invariant)| invariant.heed_extenders(plan.cluster.extenders()));
        }
        self.followers = KindTable::default();
        for own in &plan.invariants {
            for (moment, condition) in [(Moment::Always, &own.always), (Moment::AtRest, &own.at_rest)] {
                if let Some(condition) = condition.clone() {
                    self.add(&own.name, Custom::new(own.clone(), condition, moment));
                }
            }
        }
    }

    pub(crate) fn add(&mut self, name: &str, invariant: impl Invariant + 'static) {
        self.invariants.push((name.into(), Box::new(invariant)));
        self.followers = KindTable::default();
    }

    /// `owner` is the object that the actor was acting for.
    pub(crate) fn note_refusal(&mut self, actor: Actor, owner: Option<&Object>) {
        self.refused.extend(owner.map(|owner| owner.uid.clone()));
        self.promises.iter_mut().for_each(|promises| promises.note_refusal(actor));
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.refused.clear();
        self.promises.iter_mut().for_each(Promises::forget_refusals);
    }

    /// When the last of the lapses that are going on will have lasted too long.
    pub(crate) fn tolerate_until(&self) -> Option<Time> {
        self.invariants.iter().filter_map(|(_, it)| it.tolerates_until()).max()
    }

    pub(crate) fn idle(&self) -> impl Iterator<Item = &Str> {
        self.invariants.iter().filter(|(_, it)| it.is_idle()).map(|(name, _)| name)
    }

    pub(crate) fn on_write(&mut self, write: &Write) -> Violations {
        self.ask_followers(write.change.object.kind, |invariant| invariant.on_write(write))
    }

    fn ask_followers(&mut self, kind: Kind, ask: impl Fn(&mut dyn Invariant) -> Verdict) -> Violations {
        let invariants = &mut self.invariants;
        let find = || (0..invariants.len()).filter(|index| invariants[*index].1.follows(kind)).collect();
        let mut found = Vec::new();
        for index in self.followers.get_or_insert_with(kind, find) {
            let (name, invariant) = &mut invariants[*index];
            if let Err(violation) = ask(invariant.as_mut()) {
                found.push(violation.of(name.clone()));
            }
        }
        found
    }

    pub(crate) fn switch(&mut self, name: &str, is_enabled: bool, server: &Server, now: Time) -> Violations {
        let named = self.invariants.iter_mut().filter(|(its, _)| *its == name);
        named.filter_map(|(_, it)| Some(it.switch(is_enabled, server, now).err()?.of(name))).collect()
    }

    fn ask_each(&mut self, mut ask: impl FnMut(&mut dyn Invariant) -> Verdict) -> Violations {
        self.invariants.iter_mut().filter_map(|(name, it)| Some(ask(it.as_mut()).err()?.of(name.clone()))).collect()
    }

    pub(crate) fn on_pod_start(&mut self, kubelet: Actor, pod: &Pod, server: &Server) -> Violations {
        self.ask_followers(Kind::POD, |invariant| invariant.on_pod_start(kubelet, pod, server))
    }

    pub(crate) fn on_operator_request(&mut self, request: &OperatorRequest) -> Violations {
        self.ask_each(|invariant| invariant.on_operator_request(request))
    }

    pub(crate) fn on_operator_response(&mut self, response: &OperatorResponse) -> Violations {
        self.ask_each(|invariant| invariant.on_operator_response(response))
    }

    pub(crate) fn on_consultation(&mut self, consultation: &Consultation) {
        self.invariants.iter_mut().for_each(|(_, invariant)| invariant.on_consultation(consultation));
    }

    /// Without the promises, which are asked at every rest and not only at the last.
    pub(crate) fn at_rest(&self, rest: &AtRest) -> Violations {
        let each = self.invariants.iter();
        each.flat_map(|(name, it)| it.at_rest(rest).into_iter().map(|found| found.of(name.clone()))).collect()
    }
}
