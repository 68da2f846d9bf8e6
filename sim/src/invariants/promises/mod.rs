//! What the API promises of each built-in controller: what may exist at once, what must wait for what, and what must
//! have happened by the time that the cluster is at rest.
//!
//! A write is judged by what its controller could have seen, which is a [`View`](view::View), so that a stale cache
//! alone is no alarm. The rules are written from Kubernetes' documentation, and share no logic with the controllers:
//! a mistake there must not be repeated here. Where they cannot tell what is right, they say nothing.
//!
//! Each file has the promises about one kind, as a list of [`Promise`]s, which [`PROMISES`] joins.

/// Breaks the promise, with these words, unless the condition holds.
macro_rules! require {
    ($holds:expr, $($words:tt)+) => {
        match $holds {
            true => (),
            false => return Err($crate::invariants::promises::rule::Broken(format!($($words)+))),
        }
    };
}

/// The value of an option. If there is none, the rule has nothing to say.
macro_rules! given {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(()),
        }
    };
}

mod accounts;
mod act;
mod autoscalers;
mod budgets;
mod circumstances;
mod collection;
mod conditions;
mod cron_jobs;
mod daemon_sets;
mod dependents;
mod deployment_status;
mod deployments;
mod history;
mod job_status;
mod job_tally;
mod jobs;
mod judge;
mod kubelets;
mod leases;
mod namespaces;
mod nodes;
mod placement;
mod pod_index;
mod pods;
mod preferences;
mod quotas;
mod replica_sets;
mod requests;
mod revisions;
mod rule;
mod scheduling;
mod services;
mod stateful_sets;
mod view;
mod volumes;

pub(crate) use self::act::Deed;
pub(crate) use self::judge::Promises;
use self::rule::Promise;

pub(super) fn all() -> impl Iterator<Item = &'static Promise> + Clone {
    PROMISES.iter().copied().flatten()
}

const PROMISES: &[&[Promise]] = &[
    dependents::PROMISES,
    conditions::PROMISES,
    revisions::PROMISES,
    replica_sets::PROMISES,
    deployments::PROMISES,
    deployment_status::PROMISES,
    stateful_sets::PROMISES,
    daemon_sets::PROMISES,
    jobs::PROMISES,
    job_status::PROMISES,
    cron_jobs::PROMISES,
    autoscalers::PROMISES,
    budgets::PROMISES,
    quotas::PROMISES,
    services::PROMISES,
    scheduling::PROMISES,
    kubelets::PROMISES,
    nodes::PROMISES,
    volumes::PROMISES,
    collection::PROMISES,
    namespaces::PROMISES,
    accounts::PROMISES,
    leases::PROMISES,
    requests::PROMISES,
];
