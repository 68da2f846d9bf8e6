//! What must hold in every run. An invariant judges the stored objects and who wrote what, and never reads a bug switch.

mod budget_holds;
mod claims;
mod converged;
mod counted_once;
mod cron_jobs;
mod custom;
mod endpoints;
mod fresh_caches;
mod live_owner;
mod no_endless_rejection;
mod no_namespace_leftovers;
mod no_surplus_pods;
mod one_node_per_pod;
mod orphans_survive;
mod ownership;
mod pod_ranges;
mod single_leader;
mod stateful_sets;
mod unique_revisions;
mod within_allocatable;
mod within_quota;

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::Pod;
use towtank_apiserver::{Change, Key, Kind, Object, Reason, Server, Set, Status, Str, Table, Time};
use towtank_controllers::Process;

pub(crate) use self::custom::{Custom, Moment};
use self::no_endless_rejection::Rejections;
pub(crate) use self::no_endless_rejection::{NO_ENDLESS_REJECTION, NoEndlessRejection};
use crate::cluster::{Actor, Config, ProcessId};

pub(crate) struct BuiltIn {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    new: fn() -> Box<dyn Invariant>,
}

const fn built_in<I: Invariant + Default + 'static>(name: &'static str, description: &'static str) -> BuiltIn {
    BuiltIn { name, description, new: || Box::new(I::default()) }
}

pub(crate) const BUILT_IN: &[BuiltIn] = &[
    built_in::<ownership::Ownership>(
        "ownership",
        "A controller acting for one owner never changes or deletes an object that another owner controls.",
    ),
    built_in::<no_surplus_pods::NoSurplusPods>(
        "no-surplus-pods",
        "A workload's controller creates no pod beyond what any spec that it could have seen asks for.",
    ),
    built_in::<unique_revisions::UniqueRevisions>(
        "unique-revisions",
        "No two ControllerRevisions of one owner hold the same data.",
    ),
    built_in::<converged::Converged>(
        "converged",
        "At rest, every workload has the pods and status that its spec asks for, unless something visible blocks it.",
    ),
    built_in::<endpoints::EndpointsCurrent>(
        "endpoints-current",
        "At rest, a Service's Endpoints and EndpointSlices list just its pods, each as ready only if it is.",
    ),
    built_in::<endpoints::OneSlicePerPod>(
        "one-slice-per-pod",
        "A pod is never added to an EndpointSlice while another of that Service, with the same ports, lists it.",
    ),
    built_in::<budget_holds::BudgetHolds>(
        "budget-holds",
        "Evictions never leave a PodDisruptionBudget with fewer healthy pods than it needs.",
    ),
    built_in::<within_quota::WithinQuota>(
        "within-quota",
        "No object is created that takes a namespace beyond a ResourceQuota that is in force.",
    ),
    built_in::<fresh_caches::FreshCaches>("fresh-caches", "At rest, every informer's cache holds what is stored."),
    built_in::<live_owner::LiveOwner>(
        "live-owner",
        "The garbage collector never deletes an object that has a live owner.",
    ),
    built_in::<no_namespace_leftovers::NoNamespaceLeftovers>(
        "no-namespace-leftovers",
        "No object exists whose namespace is gone.",
    ),
    built_in::<one_node_per_pod::OneNodePerPod>(
        "one-node-per-pod",
        "A kubelet never starts a pod again that it has stopped, while a pod of that name runs on another node.",
    ),
    built_in::<single_leader::SingleLeader>(
        "single-leader",
        "A controller manager writes nothing once another has taken the lead, unless it has just been paused.",
    ),
    built_in::<orphans_survive::OrphansSurvive>(
        "orphans-survive",
        "A dependent that existed before an orphaning delete is neither collected nor adopted back.",
    ),
    built_in::<stateful_sets::PartitionHolds>(
        "partition-holds",
        "A StatefulSet's current revision stays while a pod below its partition runs that revision.",
    ),
    built_in::<stateful_sets::ClaimsFollowPolicy>(
        "claims-follow-policy",
        "At rest, no claim is left of a StatefulSet that was deleted under `whenDeleted: Delete`.",
    ),
    built_in::<claims::UsedClaimsStay>(
        "used-claims-stay",
        "A deleted claim is not let go while a pod runs on it that did so before the delete.",
    ),
    built_in::<claims::UnusedClaimsGo>(
        "unused-claims-go",
        "At rest, no deleted claim is protected unless a pod uses it.",
    ),
    built_in::<within_allocatable::WithinAllocatable>(
        "within-allocatable",
        "The pods that the scheduler binds to a node never request more than the node has.",
    ),
    built_in::<pod_ranges::DistinctPodRanges>("distinct-pod-cidrs", "No node is given a pod CIDR that another has."),
    built_in::<pod_ranges::EveryNodeHasRange>(
        "pod-cidrs-assigned",
        "At rest, every node has a pod CIDR, as long as one is free.",
    ),
    built_in::<counted_once::CountedOnce>(
        "counted-once",
        "A Job never counts more successes than it has had pods that succeeded.",
    ),
    built_in::<cron_jobs::OneJobPerRun>("one-job-per-run", "A CronJob has at most one Job for each scheduled time."),
    built_in::<cron_jobs::OwnJobsOnly>(
        "own-jobs-only",
        "A CronJob deletes only Jobs that it controls or lists as active.",
    ),
];

/// What the pace of an operator's requests is checked as.
pub(crate) const NO_HOT_LOOP: &str = "no-hot-loop";

pub(crate) type Verdict = Result<(), Box<Violation>>;

pub(crate) trait Invariant {
    fn on_write(&mut self, _write: &Write) -> Verdict {
        Ok(())
    }

    fn on_pod_start(&mut self, _kubelet: Actor, _pod: &Pod, _server: &Server) -> Verdict {
        Ok(())
    }

    fn at_rest(&self, _rest: &Rest) -> Verdict {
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
    pub(crate) server: &'a Server,
    pub(crate) now: Time,
}

/// A cluster that has settled, with no fault in force.
pub(crate) struct Rest<'a> {
    pub(crate) server: &'a Server,
    now: Time,
    config: &'a Config,
    processes: &'a Table<ProcessId, Process>,
    refused: &'a Set<Str>,
    rejections: &'a Rejections,
}

/// A check that failed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Violation {
    pub(crate) invariant: Str,
    pub(crate) message: String,
    /// Further lines, such as a diff.
    pub(crate) details: Vec<String>,
    /// The objects that its story is about.
    pub(crate) subjects: Vec<(Kind, Key)>,
    /// A kind of which there are too many or too few, so that its story is of all that came and went.
    pub(crate) wanted_kind: Option<Kind>,
    /// Whether the check itself is at fault, as when its CEL cannot be evaluated. That reproduces nothing.
    pub(crate) is_mistake: bool,
    /// The trace entry of the write that broke the invariant.
    pub(crate) culprit: Option<u64>,
}

impl Violation {
    /// Its `invariant` is filled in by whoever asked for the check.
    pub(crate) fn about<'a>(subjects: impl IntoIterator<Item = &'a Object>, message: String) -> Box<Violation> {
        let subjects = subjects.into_iter().map(|object| (object.kind, object.key.clone())).collect();
        Box::new(Violation { message, subjects, ..Violation::default() })
    }

    /// From a user's text, which may have several lines.
    pub(crate) fn told(text: &str) -> Box<Violation> {
        let mut lines = text.lines().map(String::from);
        Box::new(Violation {
            message: lines.next().unwrap_or_default(),
            details: lines.collect(),
            ..Violation::default()
        })
    }

    pub(crate) fn of(mut self: Box<Self>, invariant: impl Into<Str>) -> Box<Violation> {
        self.invariant = invariant.into();
        self
    }
}

impl Rest<'_> {
    fn runs(&self, controller: &str) -> bool {
        self.config.controllers.iter().any(|it| it.name == controller)
    }

    /// Whether the server refuses what this owner's controller asks for.
    fn is_refused(&self, owner: &Object) -> bool {
        self.refused.contains(&owner.uid)
    }
}

/// The invariants of one run.
#[derive(Default)]
pub(crate) struct Checks {
    pub(crate) rejections: Rejections,
    invariants: Vec<(Str, Box<dyn Invariant>)>,
    /// The owners for which a write was forbidden or invalid since the last step or fault.
    refused: Set<Str>,
}

impl Checks {
    pub(crate) fn add_built_in(&mut self, is_wanted: impl Fn(&str) -> bool) {
        let wanted = BUILT_IN.iter().filter(|it| is_wanted(it.name));
        self.invariants.extend(wanted.map(|it| (Str::new_static(it.name), (it.new)())));
    }

    pub(crate) fn add(&mut self, name: &str, invariant: impl Invariant + 'static) {
        self.invariants.push((name.into(), Box::new(invariant)));
    }

    pub(crate) fn note_refusal(&mut self, owner: &Object, status: &Status) {
        if status.is(Reason::Forbidden) || status.is(Reason::Invalid) {
            self.refused.insert(owner.uid.clone());
        }
    }

    pub(crate) fn idle(&self) -> impl Iterator<Item = &Str> {
        self.invariants.iter().filter(|(_, it)| it.is_idle()).map(|(name, _)| name)
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    pub(crate) fn on_write(&mut self, write: &Write) -> Verdict {
        self.invariants.iter_mut().try_for_each(|(name, it)| it.on_write(write).map_err(|found| found.of(name.clone())))
    }

    pub(crate) fn on_pod_start(&mut self, kubelet: Actor, pod: &Pod, server: &Server) -> Verdict {
        self.invariants
            .iter_mut()
            .try_for_each(|(name, it)| it.on_pod_start(kubelet, pod, server).map_err(|found| found.of(name.clone())))
    }

    pub(crate) fn at_rest(
        &self,
        server: &Server,
        now: Time,
        config: &Config,
        processes: &Table<ProcessId, Process>,
    ) -> Verdict {
        let rest = Rest { server, now, config, processes, refused: &self.refused, rejections: &self.rejections };
        self.invariants.iter().try_for_each(|(name, it)| it.at_rest(&rest).map_err(|found| found.of(name.clone())))
    }
}
