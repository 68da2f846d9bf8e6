//! The checks that only warn unless admission is enforced, and what a user is told of all that does not act here.

use crate::kinds::check::{Check, validated};
use crate::kinds::{policies, webhooks};
use crate::server::{Handler, Server};
use crate::{Destination, Enforcement, Json, Key, Kind, Object, Result, Status, Str, Subresource, crd, pod_security};

/// A workload that is refused tries for ever, but in the same words. This bounds what else may come.
const MOST_NOTICES: usize = 50;

impl Server {
    /// Whether the host can call a webhook, which is an admission webhook or the `webhook` of a definition.
    pub(in crate::server) fn reaches(&self, name: &Str, webhook: &Json) -> bool {
        self.config.reaches(name, &Destination::of(&webhook["clientConfig"]))
    }

    /// What a real cluster would act on in an object, and this one only stores.
    pub fn inert(&self, object: &Object) -> Vec<String> {
        let only_warns = self.config.admission == Enforcement::Warn;
        let is_skipped = |webhook: &Json| !self.reaches(&webhook["name"].to_str(), webhook);
        let enforced = || object.labels.get_str("pod-security.kubernetes.io/enforce");
        let warning = match object.kind {
            Kind::NAMESPACE if only_warns && enforced().is_some_and(|level| level != "privileged") => {
                "towtank stores Pod Security labels but does not enforce them"
            }
            Kind::POLICY | Kind::POLICY_BINDING if only_warns => {
                "towtank stores admission policies but does not run them to refuse a write, only to warn of it"
            }
            Kind::MUTATING_WEBHOOKS | Kind::VALIDATING_WEBHOOKS
                if object.body["webhooks"].items().iter().any(is_skipped) =>
            {
                "towtank stores webhooks but does not run them"
            }
            crd::DEFINITION if crd::converter(object).is_some_and(|it| !self.reaches(&object.key.name, it)) => {
                "towtank does not call conversion webhooks: between versions only the apiVersion changes"
            }
            kind if kind.group == "apiregistration.k8s.io" => {
                "towtank stores APIServices but does not forward requests to them"
            }
            _ => return Vec::new(),
        };
        let has_others = self.config.dials_loopback && !only_warns && object.kind.group != "apiregistration.k8s.io";
        let remedy =
            if has_others { ", unless a webhook is on loopback or at a Service that is mapped there" } else { "" };
        vec![format!("{warning}{remedy}")]
    }
}

impl Handler<'_> {
    /// Refuses a write if admission is enforced, and otherwise notes why it would have.
    pub(in crate::server) fn refuse_or_note(&mut self, object: &Object, why: &str, refusal: Status) -> Result<()> {
        // The objects of one workload get one notice.
        let name = if object.generate_name.is_empty() {
            object.key.name.to_string()
        } else {
            format!("{}*", object.generate_name)
        };
        let what = format!("{} {}", object.kind, Key { name: name.into(), ..object.key.clone() });
        if self.server.config.admission == Enforcement::Enforce {
            // A client or a step sees its refusal, but nobody sees that of a built-in controller.
            if self.options.access.is_none() && !self.user.is_master() {
                self.note(format!("{what} was refused: {why}"));
            }
            return Err(refusal);
        }
        let notice = format!("with admission enforced, {what} would be refused: {why}");
        self.warn(|| vec![notice.clone()]);
        self.note(notice);
        Ok(())
    }

    pub(in crate::server) fn note(&mut self, notice: String) {
        if self.server.notices.len() < MOST_NOTICES {
            self.server.notices.insert(notice);
        }
    }

    /// Validates what has to do with admission in an object.
    #[inline]
    pub(super) fn judge_leniently(&mut self, object: &Object, stored: Option<&Object>) -> Result<()> {
        let check: &dyn Fn(&Check) = match object.kind {
            _ if self.subresource != Subresource::None => return Ok(()),
            Kind::NAMESPACE
                if stored.is_none_or(|it| it.labels != object.labels) && pod_security::has_labels(&object.labels) =>
            {
                &|root| pod_security::check_labels(&root.holding("metadata.labels", &(&object.labels).into()))
            }
            Kind::MUTATING_WEBHOOKS | Kind::VALIDATING_WEBHOOKS => &webhooks::check_details,
            Kind::POLICY => &policies::check_policy,
            Kind::POLICY_BINDING => &policies::check_binding,
            crd::DEFINITION => &|root| crd::check_rules(root, stored),
            _ => return Ok(()),
        };
        validated(object.kind, &object.key.name, &object.body, check).or_else(|refusal| {
            let causes: Vec<_> = refusal.causes.iter().map(ToString::to_string).collect();
            self.refuse_or_note(object, &causes.join(", "), refusal)
        })
    }
}
