//! What must hold in every run. An invariant judges the stored objects and who wrote what, and never reads a bug
//! switch.
//!
//! Each is a file with a type that implements [`Invariant`], a [`Finding`] for what it reports, and a line in
//! [`BUILT_IN`]. It must allow whatever a correct controller may do on a cache that is behind. These look for the harm
//! that a race does. The [`promises`] look for a controller that is wrong by what it knew.

mod bootstrap_tokens;
mod budget_holds;
mod certificates;
mod checks;
mod claims;
mod cloud;
mod condition;
mod converged;
mod counted_once;
mod cron_jobs;
mod custom;
mod endpoints;
mod expect;
mod extenders;
mod fresh_caches;
mod garbage;
mod live_owner;
mod no_denied_request;
mod no_endless_rejection;
mod no_hot_loop;
mod no_namespace_leftovers;
mod no_surplus_pods;
mod one_node_per_pod;
mod openshift;
mod orphans_survive;
mod ownership;
mod pod_ranges;
mod promises;
mod selected;
mod single_leader;
mod stateful_sets;
mod unique_revisions;
mod violation;
mod within_allocatable;
mod within_quota;

use towtank_controllers::named;

pub(crate) use self::checks::{AtRest, Checks, Invariant, OperatorRequest, OperatorResponse, Write};
pub(crate) use self::converged::{Shortfall, Unconverged};
use self::custom::Custom;
pub(crate) use self::custom::Moment;
pub(crate) use self::endpoints::WronglyListed;
pub(crate) use self::expect::{EXPECT, check_expect};
pub(crate) use self::extenders::Consultation;
pub(crate) use self::garbage::Garbage;
pub(crate) use self::no_denied_request::{NO_DENIED_REQUEST, NoDeniedRequest};
pub(crate) use self::no_endless_rejection::{NO_ENDLESS_REJECTION, NoEndlessRejection};
pub(crate) use self::no_hot_loop::{NO_HOT_LOOP, NoHotLoop};
pub(crate) use self::promises::{Deed, Promises};
pub(crate) use self::selected::Selected;
pub(crate) use self::violation::{Author, Finding, UsersWords, Verdict, Violation, Violations};
use crate::plan::ClusterSpec;

/// An invariant that every run has, unless its plan ignores it.
struct BuiltIn {
    name: &'static str,
    description: &'static str,
    new: fn() -> Box<dyn Invariant>,
    /// Of an add-on's: the controllers of which one must run.
    controllers: &'static [&'static str],
}

impl BuiltIn {
    const fn only_with(self, controllers: &'static [&'static str]) -> BuiltIn {
        BuiltIn { controllers, ..self }
    }
}

/// Those that concern a cluster.
fn built_in_for(cluster: &ClusterSpec) -> impl Iterator<Item = &'static BuiltIn> {
    let of_extenders = (!cluster.extenders().is_empty()).then_some(&OF_EXTENDERS);
    let of_add_ons = OF_ADD_ONS.iter().chain(openshift::INVARIANTS).take_while(|_| cluster.controllers.has_any_added());
    let of_add_ons = of_add_ons.filter(|it| it.controllers.iter().any(|name| cluster.controllers.has_added(name)));
    BUILT_IN.iter().chain(of_extenders).chain(of_add_ons)
}

/// The name and the description of each invariant and each promise.
pub(crate) fn built_in_checks() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let invariants = BUILT_IN.iter().chain([&OF_EXTENDERS]).chain(OF_ADD_ONS).chain(openshift::INVARIANTS);
    invariants.map(|it| (it.name, it.description)).chain(promises::all().map(|it| (it.name, it.description)))
}

const fn built_in<I: Invariant + Default + 'static>(name: &'static str, description: &'static str) -> BuiltIn {
    BuiltIn { name, description, new: || Box::new(I::default()), controllers: &[] }
}

const BUILT_IN: &[BuiltIn] = &[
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
    built_in::<certificates::SignedIfApproved>(
        "signed-if-approved",
        "Just the approved CertificateSigningRequests are answered, and none is cleaned up early.",
    ),
];

const OF_EXTENDERS: BuiltIn = built_in::<extenders::FiltersHold>(
    "extender-filters-hold",
    "The scheduler binds no pod to a node that an extender has not let pass, unless that is ignorable and has failed.",
);

const OF_ADD_ONS: &[BuiltIn] = &[
    built_in::<bootstrap_tokens::ClusterInfoSigned>(
        "cluster-info-signed",
        "At rest, cluster-info has the signatures of just the bootstrap tokens that may sign.",
    )
    .only_with(&[named::BOOTSTRAP_SIGNER]),
    built_in::<bootstrap_tokens::ExpiredTokensGo>(
        "expired-tokens-go",
        "A bootstrap token is deleted when it has expired, and not before.",
    )
    .only_with(&[named::TOKEN_CLEANER]),
    built_in::<cloud::NoLeakedBalancer>(
        "no-leaked-load-balancer",
        "At rest, the cloud has no load balancer that no Service needs.",
    )
    .only_with(&[named::SERVICE_LB]),
    built_in::<cloud::NeededBalancersStay>(
        "needed-load-balancers-stay",
        "No load balancer is removed while its Service needs it, and at rest each such Service has one that is current.",
    )
    .only_with(&[named::SERVICE_LB]),
    built_in::<cloud::NoLeakedRoute>("no-leaked-route", "At rest, the cloud has no route to a pod CIDR that its node lacks.")
        .only_with(&[named::NODE_ROUTE]),
    built_in::<cloud::NeededRoutesStay>(
        "needed-routes-stay",
        "No route is removed while its node needs it, and at rest each pod CIDR has one.",
    )
    .only_with(&[named::NODE_ROUTE]),
    built_in::<cloud::NodesFollowMachines>(
        "nodes-follow-machines",
        "A node is deleted only if its machine is gone, and at rest it is initialized and shows what has become of that.",
    )
    .only_with(&[named::CLOUD_NODE, named::CLOUD_NODE_LIFECYCLE]),
];
