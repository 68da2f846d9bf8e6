//! At rest, every workload has the pods and status that its spec asks for, unless something visible blocks it.

mod replica_set;
mod stateful_set;

use std::sync::Arc;

use towtank_apiserver::api::Pod;
use towtank_apiserver::{Kind, Object, Str, Table};

use super::{Invariant, Rest, Verdict, Violation};

/// What a workload lacks, as words that follow its name.
type Shortfall = Result<(), String>;
/// Is given the workload and the pods that it controls.
type Judge = fn(&Rest, Arc<Object>, &[Pod]) -> Shortfall;

/// Each kind, with the controller that answers for it.
const WORKLOADS: &[(Kind, &str, Judge)] =
    &[(Kind::REPLICA_SET, "replicaset", replica_set::judge), (Kind::STATEFUL_SET, "statefulset", stateful_set::judge)];

#[derive(Default)]
pub(super) struct Converged;

impl Invariant for Converged {
    fn at_rest(&self, rest: &Rest) -> Verdict {
        let mut pods: Table<&Str, Vec<Pod>> = Table::default();
        for pod in rest.server.peek_all(Kind::POD, "") {
            pod.controller().into_iter().for_each(|owner| pods.entry(&owner.uid).or_default().push(pod.clone().into()));
        }
        for (kind, _, judge) in WORKLOADS.iter().filter(|(_, controller, _)| rest.runs(controller)) {
            for workload in rest.server.peek_all(*kind, "").filter(|it| !it.is_deleting() && !rest.is_refused(it)) {
                let mut pods = pods.swap_remove(&workload.uid).unwrap_or_default();
                pods.retain(|pod| pod.key.namespace == workload.key.namespace);
                judge(rest, workload.clone(), &pods)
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
