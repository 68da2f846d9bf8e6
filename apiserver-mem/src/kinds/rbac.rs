//! Roles and their bindings.
//!
//! The same rules serve the namespaced kinds and those of the whole cluster, which differ in having no namespace.

use super::check::Check;
use super::{PLAIN, Rules, metadata};
use crate::{Object, names};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) const ROLE: Rules = Rules { name: names::path_segment, validate: role, create_on_update: true, ..PLAIN };
pub(super) const BINDING: Rules = Rules { validate: binding, ..ROLE };

/// Each rule is about resources or about other URLs, and only a ClusterRole can be about the latter.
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
    // A binding for the whole cluster has no namespace in which to find a Role.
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
                // In a RoleBinding, an account without a namespace is one of the binding's own.
                subject.get("namespace").missing_if(!is_namespaced && subject["namespace"].is_null(), "");
            }
            _ => subject.get("kind").unsupported(&["ServiceAccount", "User", "Group"]),
        }
    }
    // Otherwise the right to edit the subjects of a binding would be the right to grant them any role.
    role.invalid_if(old.is_some_and(|old| old.body["roleRef"] != *role), "cannot change roleRef");
}
