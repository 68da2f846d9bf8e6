//! At rest, every workload has the pods and status that its spec asks for, unless something visible blocks it.

mod cron_job;
mod daemon_set;
mod deployment;
mod job;
mod replica_set;
mod shortfall;
mod stateful_set;

use std::sync::Arc;

use towtank_apiserver::api::Typed;
use towtank_apiserver::{Key, Kind, Object, Str, Table};
use towtank_controllers::named;

pub(crate) use self::shortfall::{Shortfall, Unconverged};
use super::{AtRest, Invariant, Verdict, Violation, Violations, Write};

type Judge = fn(&Workloads, Arc<Object>) -> Result<(), Shortfall>;

/// Each kind, with the controller that answers for it. A kind comes before those that depend on it.
const WORKLOADS: &[(Kind, &str, Judge)] = &[
    (Kind::REPLICA_SET, named::REPLICA_SET, replica_set::judge),
    (Kind::REPLICATION_CONTROLLER, named::REPLICATION_CONTROLLER, replica_set::judge),
    (Kind::STATEFUL_SET, named::STATEFUL_SET, stateful_set::judge),
    (Kind::DAEMON_SET, named::DAEMON_SET, daemon_set::judge),
    (Kind::JOB, named::JOB, job::judge),
    (Kind::DEPLOYMENT, named::DEPLOYMENT, deployment::judge),
    (Kind::CRON_JOB, named::CRON_JOB, cron_job::judge),
];
const DEPENDENTS: [Kind; 4] = [Kind::CONTROLLER_REVISION, Kind::JOB, Kind::POD, Kind::REPLICA_SET];

#[derive(Default)]
pub(super) struct Converged {
    /// The resourceVersion at which each claim that is missing went.
    lost_claims: Table<Key, u64>,
}

/// What a judge goes by.
struct Workloads<'a> {
    rest: &'a AtRest<'a>,
    lost_claims: &'a Table<Key, u64>,
    /// By kind, namespace and the UID of the controller.
    controlled: Table<(Kind, &'a Str, &'a Str), Vec<&'a Arc<Object>>>,
}

impl Workloads<'_> {
    fn dependents<K: Typed>(&self, owner: &Object) -> Vec<K> {
        let group = self.controlled.get(&(K::KIND, &owner.key.namespace, &owner.uid));
        group.into_iter().flatten().map(|object| Arc::clone(object).into()).collect()
    }
}

impl Invariant for Converged {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::PERSISTENT_VOLUME_CLAIM
    }

    fn on_write(&mut self, Write { change, .. }: &Write) -> Verdict {
        let object = &change.object;
        if change.current().is_none() {
            self.lost_claims.insert(object.key.clone(), object.resource_version);
        }
        Ok(())
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let mut found = Vec::new();
        let mut all = Workloads { rest, lost_claims: &self.lost_claims, controlled: Table::default() };
        for object in DEPENDENTS.into_iter().flat_map(|kind| rest.server.peek_all(kind, "")) {
            if let Some(owner) = object.controller() {
                all.controlled.entry((object.kind, &object.key.namespace, &owner.uid)).or_default().push(object);
            }
        }
        for (kind, _, judge) in WORKLOADS.iter().filter(|(_, controller, _)| rest.runs(controller)) {
            for workload in rest.server.peek_all(*kind, "").filter(|it| !it.is_deleting() && !rest.is_refused(it)) {
                let Err(shortfall) = judge(&all, workload.clone()) else { continue };
                let field = if let Shortfall::Status { field, .. } = shortfall { Some(field.into()) } else { None };
                let mut violation = Violation::new(Unconverged { workload: workload.clone(), shortfall });
                violation.fields.extend(field);
                found.push(violation.about([workload]));
            }
        }
        found
    }
}

/// Checks that the status is of this generation and has these counts.
fn reports(workload: &Object, actual: &[(&'static str, usize)]) -> Result<(), Shortfall> {
    counts(workload, &[("observedGeneration", workload.generation as usize)]).and(counts(workload, actual))
}

fn counts(workload: &Object, actual: &[(&'static str, usize)]) -> Result<(), Shortfall> {
    actual.iter().try_for_each(|&(field, actual)| match workload.body["status"][field].int() {
        reported if reported == actual as i64 => Ok(()),
        reported => Err(Shortfall::Status { field, reported, actual }),
    })
}
