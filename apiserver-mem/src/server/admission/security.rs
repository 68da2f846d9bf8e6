//! Pod Security admission: a namespace's labels decide which of its pods are refused, and which are warned of.

use std::collections::BTreeMap;

use crate::api::CONTAINER_LISTS;
use crate::pod_security::{Standard, has_labels};
use crate::server::Handler;
use crate::{Json, Kind, Object, Result, Subresource};

impl Handler<'_> {
    pub(super) fn admit_security(&mut self, object: &Object, stored: Option<&Object>) -> Result<()> {
        let template = match object.kind {
            _ if self.subresource != Subresource::None => return Ok(()),
            // Only a new image can make a pod that is there worth another look.
            Kind::POD if stored.is_none_or(|stored| images(stored).ne(images(object))) => None,
            // The rest is warnings, which only a client is told.
            _ if self.options.caller.is_none() => return Ok(()),
            Kind::NAMESPACE => {
                stored.inspect(|stored| self.warn(|| self.about_present_pods(object, stored)));
                return Ok(());
            }
            Kind::CRON_JOB => Some(object.body.at("spec.jobTemplate.spec.template")),
            Kind::POD_TEMPLATE => Some(&object.body["template"]),
            Kind::DAEMON_SET
            | Kind::DEPLOYMENT
            | Kind::JOB
            | Kind::REPLICA_SET
            | Kind::REPLICATION_CONTROLLER
            | Kind::STATEFUL_SET => Some(&object.body["spec"]["template"]),
            _ => return Ok(()),
        };
        let namespace = self.server.peek_cluster(Kind::NAMESPACE, &object.key.namespace);
        let Some(labels) = namespace.map(|it| &it.labels).filter(|labels| has_labels(labels)).cloned() else {
            return Ok(());
        };
        let (annotations, spec) = match template {
            Some(template) => (template["metadata"]["annotations"].map(), &template["spec"]),
            None => (&object.annotations, &object.body["spec"]),
        };
        if template.is_none()
            && let Some(objection) = Standard::enforced(&labels).objection(annotations, spec)
        {
            let why = format!("violates {objection}");
            return self.refuse_or_note(object, &why, self.refuse(object, &why));
        }
        self.warn(|| {
            Vec::from_iter(
                Standard::warned(&labels).objection(annotations, spec).map(|it| format!("would violate {it}")),
            )
        });
        Ok(())
    }

    /// A stricter label removes no pod, so whoever sets it is told which could not be made again.
    fn about_present_pods(&self, namespace: &Object, stored: &Object) -> Vec<String> {
        let [new, old] = [namespace, stored].map(|it| Standard::enforced(&it.labels));
        if new.minor == old.minor && new.level <= old.level {
            return Vec::new();
        }
        let mut by_reasons = BTreeMap::<String, Vec<_>>::new();
        for pod in self.server.store.in_name_order(Kind::POD, &namespace.key.name) {
            let reasons: Vec<_> =
                new.breaches(&pod.annotations, &pod.body["spec"]).iter().map(|it| it.reason).collect();
            if !reasons.is_empty() {
                by_reasons.entry(reasons.join(", ")).or_default().push(pod.key.name.clone());
            }
        }
        let line = |(reasons, pods): (&String, &Vec<_>)| match pods.len() - 1 {
            0 => format!("{}: {reasons}", pods[0]),
            1 => format!("{} (and 1 other pod): {reasons}", pods[0]),
            others => format!("{} (and {others} other pods): {reasons}", pods[0]),
        };
        let mut lines: Vec<_> = by_reasons.iter().map(line).collect();
        lines.sort();
        let head = format!(
            "existing pods in namespace {:?} violate the new PodSecurity enforce level \"{new}\"",
            namespace.key.name
        );
        (!lines.is_empty()).then_some(head).into_iter().chain(lines).collect()
    }
}

fn images(pod: &Object) -> impl Iterator<Item = &Json> {
    CONTAINER_LISTS.into_iter().flat_map(|list| pod.body["spec"][list].items()).map(|it| &it["image"])
}
