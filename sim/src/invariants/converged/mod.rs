//! At rest, every workload has the pods and status that its spec asks for, unless something visible blocks it.

mod deployment;
mod replica_set;
mod stateful_set;

use std::sync::Arc;

use towtank_apiserver::api::Typed;
use towtank_apiserver::{Kind, Object, Str, Table};

use super::{Invariant, Rest, Verdict, Violation};

/// What a workload lacks, as words that follow its name.
type Shortfall = Result<(), String>;
type Judge = fn(&Rest, Arc<Object>, &Dependents) -> Shortfall;

/// Each kind, with the controller that answers for it.
const WORKLOADS: &[(Kind, &str, Judge)] = &[
    (Kind::DEPLOYMENT, "deployment", deployment::judge),
    (Kind::REPLICATION_CONTROLLER, "replicationcontroller", replica_set::judge),
    (Kind::REPLICA_SET, "replicaset", replica_set::judge),
    (Kind::STATEFUL_SET, "statefulset", stateful_set::judge),
];

/// The objects that workloads control, by kind, namespace and the UID of the controller.
struct Dependents<'a>(Table<(Kind, &'a Str, &'a Str), Vec<&'a Arc<Object>>>);

impl<'a> Dependents<'a> {
    fn new(rest: &Rest<'a>) -> Dependents<'a> {
        let mut groups: Table<_, Vec<_>> = Table::default();
        for object in [Kind::POD, Kind::REPLICA_SET, Kind::JOB].into_iter().flat_map(|it| rest.server.peek_all(it, ""))
        {
            if let Some(owner) = object.controller() {
                groups.entry((object.kind, &object.key.namespace, &owner.uid)).or_default().push(object);
            }
        }
        Dependents(groups)
    }

    fn of<K: Typed>(&self, owner: &Object) -> Vec<K> {
        let group = self.0.get(&(K::KIND, &owner.key.namespace, &owner.uid));
        group.into_iter().flatten().map(|object| Arc::clone(object).into()).collect()
    }
}

#[derive(Default)]
pub(super) struct Converged;

impl Invariant for Converged {
    fn at_rest(&self, rest: &Rest) -> Verdict {
        let dependents = Dependents::new(rest);
        for (kind, _, judge) in WORKLOADS.iter().filter(|(_, controller, _)| rest.runs(controller)) {
            for workload in rest.server.peek_all(*kind, "").filter(|it| !it.is_deleting() && !rest.is_refused(it)) {
                judge(rest, workload.clone(), &dependents)
                    .map_err(|lack| Violation::about([&**workload], format!("at rest, {workload} {lack}")))?;
            }
        }
        Ok(())
    }
}

/// Checks that the status is of this generation and has these counts.
fn reports(workload: &Object, counts: &[(&str, usize)]) -> Shortfall {
    let generation = [("observedGeneration", workload.generation as usize)];
    generation.iter().chain(counts).try_for_each(|&(field, actual)| match workload.body["status"][field].int() {
        reported if reported == actual as i64 => Ok(()),
        reported => Err(format!("reports {field} {reported}, and should report {actual}")),
    })
}
