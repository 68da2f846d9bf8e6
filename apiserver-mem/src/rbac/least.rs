//! The smallest roles that allow what somebody has asked for.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::{allows, rule_for, rules_for};
use super::{DEFAULTS, Rbac};
use crate::{Json, Key, Kind, Need, Permission, Str, UserInfo, json};

/// What one user has needed, in any order.
#[derive(Default)]
pub struct Needs(BTreeSet<Need>);

impl Extend<Need> for Needs {
    fn extend<I: IntoIterator<Item = Need>>(&mut self, needs: I) {
        self.0.extend(needs);
    }
}

/// Whether to have the one is to have the other.
fn includes(held: &Permission, wanted: &Permission) -> bool {
    (held.namespace.is_empty() || held.namespace == wanted.namespace) && allows(&rule_for(held), wanted)
}

impl Needs {
    /// Roles and their bindings, all of this name. No rule of theirs is spare.
    pub fn manifests(&self, name: &str, user: &UserInfo) -> Vec<Json> {
        let group = Kind::ROLE.group;
        let subject = match user.account() {
            Some(Key { namespace, name }) => json! { "kind": "ServiceAccount", "name": name, "namespace": namespace },
            None => json! { "apiGroup": group, "kind": "User", "name": &user.name },
        };
        let mut by_namespace = BTreeMap::<Str, Vec<Permission>>::new();
        for permission in self.least(user) {
            by_namespace.entry(permission.namespace.clone()).or_default().push(permission);
        }
        let pair = |(namespace, permissions): (Str, Vec<Permission>)| {
            let kind = if namespace.is_empty() { Kind::CLUSTER_ROLE } else { Kind::ROLE }.name;
            let metadata = json! { "name": name, "namespace": Json::unless_zero(namespace) };
            let head = json! { "apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata };
            let binding = head.clone().with("kind", format!("{kind}Binding")).with("subjects", [&subject]);
            [
                head.with("rules", rules_for(&permissions)),
                binding.with("roleRef", json! { "apiGroup": group, "kind": kind, "name": name }),
            ]
        };
        by_namespace.into_iter().flat_map(pair).collect()
    }

    fn least(&self, user: &UserInfo) -> Vec<Permission> {
        // No Role can be put beforehand into a namespace that is yet to be made.
        let is_of_namespaces = |it: &Permission| it.group.is_empty() && it.plural() == "namespaces";
        let makes_namespaces =
            self.0.iter().any(|it| is_of_namespaces(&it.permission) && it.permission.verb == "create");
        let placed = |permission: &Permission| match makes_namespaces || is_of_namespaces(permission) {
            true => Permission { namespace: Str::default(), ..permission.clone() },
            false => permission.clone(),
        };
        let defaults = Rbac::new(Vec::new(), &DEFAULTS, false);
        let plain: Vec<_> =
            self.0.iter().filter(|need| need.instead.is_none()).map(|it| placed(&it.permission)).collect();
        let is_held =
            |wanted: &Permission| defaults.allows(user, wanted) || plain.iter().any(|it| includes(it, wanted));
        let unmet = self.0.iter().filter(|need| !need.instead.as_ref().is_some_and(|all| all.iter().all(is_held)));
        let all: BTreeSet<_> = unmet.map(|it| placed(&it.permission)).filter(|it| !defaults.allows(user, it)).collect();
        all.iter().filter(|it| !all.iter().any(|other| other != *it && includes(other, it))).cloned().collect()
    }
}
