//! Roles and their bindings.

use super::check::Check;
use super::{PLAIN, Rules, metadata};
use crate::{Object, names};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) const ROLE: Rules = Rules { name: names::path_segment, validate: role, create_on_update: true, ..PLAIN };
pub(super) const BINDING: Rules = Rules { validate: binding, ..ROLE };

fn role(root: &Check, role: &Object, _: Option<&Object>) {
    for rule in root.get("rules").each() {
        rule.get("verbs").required_because("verbs must contain at least one value");
        if let Some(urls) = rule.get("nonResourceURLs").present() {
            urls.invalid_if(!role.key.namespace.is_empty(), "namespaced rules cannot apply to non-resource URLs");
            let is_mixed = ["apiGroups", "resources", "resourceNames"].iter().any(|field| rule[field].is_set());
            urls.invalid_if(is_mixed, "rules cannot apply to both regular resources and non-resource URLs");
        } else {
            rule.get("apiGroups").required_because("resource rules must supply at least one api group");
            rule.get("resources").required_because("resource rules must supply at least one resource");
        }
    }
    if root["aggregationRule"].is_set() {
        let selectors = root.get("aggregationRule.clusterRoleSelectors");
        selectors.required_because("at least one clusterRoleSelector required if aggregationRule is non-nil");
        for selector in selectors.each() {
            metadata::label_selector(&selector);
            selector.invalid_if(!metadata::is_label_selector(&selector), "invalid label selector.");
        }
    }
}

fn binding(root: &Check, binding: &Object, old: Option<&Object>) {
    let role = root.get("roleRef");
    let is_namespaced = !binding.key.namespace.is_empty();
    role.get("apiGroup").one_of(&[GROUP]);
    role.get("kind").one_of(if is_namespaced { &["Role", "ClusterRole"] } else { &["ClusterRole"] });
    role.get("name").required_name(names::path_segment);
    for subject in root.get("subjects").each() {
        let has_name = subject.get("name").required();
        match subject["kind"].str() {
            "Group" | "User" => subject.get("apiGroup").one_of(&[GROUP]),
            "ServiceAccount" => {
                if has_name {
                    subject.get("name").follows(names::dns_subdomain);
                }
                subject.get("apiGroup").one_of(&[""]);
                subject.get("namespace").missing_if(!is_namespaced && subject["namespace"].is_null(), "");
            }
            _ => subject.get("kind").unsupported(&["ServiceAccount", "User", "Group"]),
        }
    }
    role.invalid_if(old.is_some_and(|old| old.body["roleRef"] != *role), "cannot change roleRef");
}
