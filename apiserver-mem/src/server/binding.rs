//! A pod's `binding` subresource.

use super::Handler;
use crate::api::{PodSpec, set_condition};
use crate::kinds::check::validated;
use crate::{Json, Kind, Object, Reply, Result, Time, json};

/// The conditions of a pod that had none and was bound in this second. The pods of a rollout share them.
#[derive(Default)]
pub(super) struct JustScheduled(Option<(Time, Json)>);

impl JustScheduled {
    fn report_in(&mut self, status: &mut Json, now: Time) {
        let had_none = status["conditions"].is_null();
        match &self.0 {
            Some((second, conditions)) if had_none && *second == now.whole_seconds() => {
                status["conditions"] = conditions.clone();
            }
            _ => {
                set_condition(status, json! { "status": "True", "type": "PodScheduled" }, now);
                self.0 = had_none.then(|| (now.whole_seconds(), status["conditions"].clone()));
            }
        }
    }
}

impl Handler<'_> {
    /// Assigns a pod to a node, once.
    pub(super) fn bind(&mut self, binding: Box<Object>) -> Result<Reply> {
        validated(Kind::BINDING, &binding.key.name, &binding.body, |root| {
            let target = root.get("target");
            target.get("kind").one_of(&["Node"]);
            target.get("name").required();
        })?;
        let stored = self.stored()?;
        // The scheduler may have chosen for an earlier pod of the same name.
        if !binding.uid.is_empty() {
            self.require_uid(&binding.uid, &stored)?;
        }
        let name = &stored.key.name;
        let spec = PodSpec(&stored.body["spec"]);
        if stored.is_deleting() {
            return Err(self.conflict(&format!("pod {name} is being deleted, cannot be assigned to a host")));
        } else if !spec.node_name().is_empty() {
            return Err(self.conflict(&format!("pod {name} is already assigned to node {:?}", spec.node_name())));
        } else if !spec.scheduling_gates().is_empty() {
            return Err(self.conflict(&format!("pod {name} has non-empty .spec.schedulingGates")));
        }
        let mut pod = Object::clone(&stored);
        pod.annotations.overlay(&binding.annotations);
        pod.body["spec"].set("nodeName", &binding.body["target"]["name"]);
        self.server.just_scheduled.report_in(&mut pod.body["status"], self.now);
        self.commit(pod);
        Ok(Reply::Created(binding.into()))
    }
}
