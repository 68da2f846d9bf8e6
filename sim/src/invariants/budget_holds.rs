//! Evictions never leave a PodDisruptionBudget with fewer healthy pods than it needs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::{Handle, Pod, PodDisruptionBudget, Typed};
use towtank_apiserver::{Change, Key, Kind, Object, Time};

use super::{Finding, Invariant, Verdict, Violation, Write};

/// For this long, a budget's controller may be unaware of what has happened to a pod.
const LONGEST_LAG: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct BudgetHolds {
    /// The pod whose eviction has just been charged to a budget.
    charged: Option<Key>,
    /// The healthy pods that were lately lost in some other way, which no budget can prevent.
    accidents: VecDeque<(Time, Arc<Object>)>,
}

fn is_healthy(pod: &Arc<Object>) -> bool {
    !pod.is_deleting() && Pod::of(pod).is_ready()
}

#[derive(Debug, thiserror::Error)]
#[error("Pod {pod} was evicted, which leaves {budget} with {healthy} of the {needed} healthy pods that it needs")]
struct BudgetBroken {
    pod: Key,
    budget: Arc<Object>,
    healthy: usize,
    needed: i64,
}

impl Finding for BudgetBroken {}

impl Invariant for BudgetHolds {
    fn follows(&self, kind: Kind) -> bool {
        matches!(kind, Kind::POD | Kind::POD_DISRUPTION_BUDGET)
    }

    fn on_write(&mut self, write: &Write) -> Verdict {
        let Change { object, previous: Some(before), .. } = write.change else { return Ok(()) };
        match object.kind {
            Kind::POD_DISRUPTION_BUDGET => return self.judge(write, before.clone().into(), object.clone().into()),
            Kind::POD if is_healthy(before) => {
                let is_lost = write.change.current().is_none_or(|now| !is_healthy(now) || now.labels != before.labels);
                if is_lost && self.charged.take().as_ref() != Some(&object.key) {
                    while self.accidents.pop_front_if(|(at, _)| write.now - *at > LONGEST_LAG).is_some() {}
                    self.accidents.push_back((write.now, before.clone()));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl BudgetHolds {
    fn judge(&mut self, write: &Write, before: PodDisruptionBudget, budget: PodDisruptionBudget) -> Verdict {
        let status = budget.status();
        let was = before.status();
        let evicted = status.disrupted_pods().keys().find(|name| !was.disrupted_pods().contains_key(name));
        // The server charges an eviction to the budget in the same request, and acts for no owner.
        let is_charge = write.owner.is_none() && status.disruptions_allowed() < was.disruptions_allowed();
        let Some(pod) = evicted.filter(|_| is_charge).map(|name| budget.key.sibling(name.clone())) else {
            return Ok(());
        };
        self.charged = Some(pod.clone());
        let selector = budget.spec().selector();
        let is_covered = |pod: &Object| pod.key.namespace == budget.key.namespace && selector.matches(&pod.labels);
        let healthy =
            write.server.peek_all(Kind::POD, &pod.namespace).filter(|it| is_covered(it) && is_healthy(it)).count();
        let excused =
            self.accidents.iter().filter(|(at, pod)| write.now - *at <= LONGEST_LAG && is_covered(pod)).count();
        let needed = status.desired_healthy();
        if (healthy + excused) as i64 >= needed {
            return Ok(());
        }
        let budget = budget.shared();
        Err(Violation::new(BudgetBroken { pod, budget: budget.clone(), healthy, needed }).about([budget]))
    }
}
