//! A pod's `binding` subresource.

use super::Handler;
use crate::api::{PodSpec, set_condition};
use crate::kinds::check::{Shared, validated};
use crate::{Json, Kind, Object, Reply, Result, Time, json};

/// What the last binding made of a pod's status. New pods share theirs, and those bound in one second go on doing so.
#[derive(Default)]
pub(super) struct JustScheduled {
    second: Time,
    before: Json,
    after: Json,
}

impl JustScheduled {
    fn status_for(&mut self, before: &Json, now: Time) -> Json {
        let second = now.whole_seconds();
        if !before.is_same(&self.before) || second != self.second {
            let mut after = before.clone();
            set_condition(&mut after, json! { "status": "True", "type": "PodScheduled" }, now);
            *self = JustScheduled { second, before: before.clone(), after };
        }
        self.after.clone()
    }
}

impl Handler<'_> {
    /// Assigns a pod to a node, once.
    pub(super) fn bind(&mut self, binding: Box<Object>) -> Result<Reply> {
        validated(Kind::BINDING, &binding.key.name, &binding.body, |root| {
            root.get("target").once(Shared::BindingTarget, |target| {
                target.get("kind").one_of(&["Node"]);
                target.get("name").required();
            });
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
        let mut spec = spec.0.clone();
        spec["nodeName"] = binding.body["target"]["name"].clone();
        let status = self.server.just_scheduled.status_for(&stored.body["status"], self.now);
        let body = json! { "spec": spec, "status": status };
        let mut pod = Box::new(Object::new(stored.kind, stored.meta.clone(), body));
        pod.annotations.overlay(&binding.annotations);
        self.commit(pod);
        Ok(Reply::Created(binding.into()))
    }
}
