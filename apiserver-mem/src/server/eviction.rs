//! Deleting a pod only if its PodDisruptionBudget allows.

use std::sync::Arc;

use super::Handler;
use crate::api::{has_condition, set_condition};
use crate::kinds::delete_options;
use crate::{Action, DeleteOptions, Kind, Object, Reason, Reply, Result, Selector, Status, Subresource, json};

impl Handler<'_> {
    /// Spends the budget, marks the pod as disrupted, and deletes it.
    pub(super) fn evict(&mut self, eviction: Object) -> Result<Reply> {
        let options = delete_options::read(&eviction.body["deleteOptions"])?;
        self.options.dry_run |= !eviction.body.at("deleteOptions.dryRun").is_zero();
        let stored = self.stored()?;
        self.check_preconditions(&options, &stored)?;
        // A pod that is going already, or is not running, serves nobody, so it takes nothing from a budget.
        if !stored.is_deleting() {
            if !matches!(stored.body.at("status.phase").str(), "Pending" | "Succeeded" | "Failed") {
                self.spend_budget(&stored)?;
            }
            let mut pod = Object::clone(&stored);
            let message = "Eviction API: evicting";
            let reason = "EvictionByEvictionAPI";
            let target = json! { "message": message, "reason": reason, "status": "True", "type": "DisruptionTarget" };
            set_condition(&mut pod.body["status"], target, self.now);
            self.commit(pod.into());
        }
        self.subresource = Subresource::None;
        // The precondition has been met, and setting the condition has moved the version on. As in Kubernetes, the
        // webhooks for deletes are not asked about this one.
        self.write(Action::Delete(DeleteOptions { resource_version: None, ..options }.into()))?;
        Ok(Reply::Created(Arc::new(eviction)))
    }

    /// Takes one disruption from the budget that covers the pod, or refuses.
    fn spend_budget(&mut self, pod: &Object) -> Result<()> {
        let covers = |budget: &&Arc<Object>| Selector::from_json(budget.body.at("spec.selector")).matches(&pod.labels);
        let budgets: Vec<_> =
            self.server.peek_all(Kind::POD_DISRUPTION_BUDGET, &pod.key.namespace).filter(covers).collect();
        let mut budget = match budgets[..] {
            [] => return Ok(()),
            [budget] => Object::clone(budget),
            _ => {
                let why =
                    "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
                return Err(Status::new(Reason::Unknown, why));
            }
        };
        let number = |field: &str| budget.body["status"][field].int();
        let healthy = number("currentHealthy");
        let needed = number("desiredHealthy");
        let allowed = number("disruptionsAllowed");
        // A pod that is not ready is not counted as healthy, so its going takes nothing from the budget.
        let is_ready = has_condition(&pod.body["status"], "Ready");
        let lets_unhealthy_go = budget.body.at("spec.unhealthyPodEvictionPolicy").str() == "AlwaysAllow";
        if !is_ready && (lets_unhealthy_go || (healthy >= needed && needed > 0)) {
            return Ok(());
        }
        let refusal = |why: String| {
            Status::new(Reason::TooManyRequests, "Cannot evict pod as it would violate the pod's disruption budget.")
                .because("DisruptionBudget", "", format!("The disruption budget {} {why}", budget.key.name))
        };
        // The status is about an older spec, and might allow what the new one does not.
        if number("observedGeneration") < budget.generation {
            return Err(refusal("is still being processed by the server.".into()).retry_after(10));
        } else if allowed <= 0 {
            return Err(refusal(format!("needs {needed} healthy pods and has {healthy} currently")));
        }
        let status = &mut budget.body["status"];
        status.set("disruptionsAllowed", allowed - 1);
        // The controller may still see the pod as healthy. This keeps it from handing the disruption back.
        status["disruptedPods"][&pod.key.name] = self.now.into();
        if allowed == 1 {
            let spent = json! {
                "message": "",
                "observedGeneration": &status["observedGeneration"],
                "reason": "InsufficientPods",
                "status": "False",
                "type": "DisruptionAllowed",
            };
            set_condition(status, spent, self.now);
        }
        self.commit_aside(budget);
        Ok(())
    }
}
