//! A Job never counts more successes than it has had pods that succeeded.

use std::sync::Arc;

use towtank_apiserver::api::{JobStatus, PodStatus};
use towtank_apiserver::{Kind, Object, Str, Table};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct CountedOnce {
    /// By Job, how many more of its pods have succeeded than its controller has counted.
    credit: Table<Str, i64>,
}

fn counted(job: &Object) -> i64 {
    let status = JobStatus(&job.body["status"]);
    status.succeeded() + status.uncounted_succeeded().len() as i64
}

/// The Job that this pod is a success of.
fn beneficiary(pod: &Object) -> Option<&Str> {
    let job = pod.controller().filter(|owner| owner.kind == Kind::JOB.name)?;
    (PodStatus(&pod.body["status"]).phase() == "Succeeded").then_some(&job.uid)
}

#[derive(Debug, thiserror::Error)]
#[error("{actor} counted {claimed} successes for {job}, of whose pods {real} succeeded")]
struct Overcounted {
    actor: Actor,
    job: Arc<Object>,
    claimed: i64,
    real: i64,
}

impl Finding for Overcounted {}

impl Invariant for CountedOnce {
    fn follows(&self, kind: Kind) -> bool {
        matches!(kind, Kind::POD | Kind::JOB)
    }

    fn on_write(&mut self, Write { actor, owner, change, .. }: &Write) -> Verdict {
        let object = &*change.object;
        let before = change.previous.as_deref();
        if object.kind == Kind::POD {
            let job = beneficiary(object).filter(|job| before.and_then(beneficiary) != Some(job));
            job.and_then(|job| self.credit.get_mut(job)).into_iter().for_each(|credit| *credit += 1);
        } else if change.current().is_none() {
            self.credit.swap_remove(&object.uid);
        } else {
            let credit = self.credit.entry(object.uid.clone()).or_default();
            // What a user writes into the status is not the controller's count.
            if owner.is_some_and(|owner| owner.uid == object.uid) {
                *credit -= counted(object) - before.map_or(0, counted);
            }
            if *credit < 0 {
                let claimed = counted(object);
                let finding =
                    Overcounted { actor: *actor, job: change.object.clone(), claimed, real: claimed + *credit };
                return Err(Violation::new(finding).about([&change.object]));
            }
        }
        Ok(())
    }
}
