//! What the roles and bindings of one moment allow.

mod defaults;
mod least;
mod rules;

use std::sync::Arc;

pub(crate) use self::defaults::DEFAULTS;
pub use self::least::Needs;
pub use self::rules::rule_for;
pub(crate) use self::rules::{in_words, permissions_of};
use crate::{Json, Key, Kind, Object, Permission, Selector, Table, UserInfo, aggregate};

pub(crate) const KINDS: [Kind; 4] = [Kind::CLUSTER_ROLE, Kind::CLUSTER_ROLE_BINDING, Kind::ROLE, Kind::ROLE_BINDING];

/// It is a snapshot, so that an expression in CEL can hold one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rbac {
    /// The rules of each role. A ClusterRole has no namespace.
    roles: Table<Key, Json>,
    /// By namespace, in the order of their names.
    bindings: Table<crate::Str, Vec<Arc<Object>>>,
    allows_all: bool,
}

/// The answer to whether somebody may do something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub(crate) is_allowed: bool,
    /// It may be empty.
    pub(crate) reason: String,
}

/// A binding that names a user.
struct Grant<'a> {
    binding: &'a Object,
    subject: &'a Json,
    /// `None` if the role does not exist.
    rules: Option<&'a [Json]>,
}

/// Where the role is that a binding refers to.
pub(crate) fn role_of(binding: &Object) -> Key {
    let name = binding.body["roleRef"]["name"].to_str();
    if binding.body["roleRef"]["kind"].str() == Kind::ROLE.name {
        binding.key.sibling(name)
    } else {
        Key::cluster(name)
    }
}

impl Rbac {
    /// `implied` are taken to be there unless one that is stored has their name.
    pub(crate) fn new(stored: Vec<Arc<Object>>, implied: &[Arc<Object>], allows_all: bool) -> Rbac {
        let mut all: Table<_, _> = implied.iter().map(|it| ((it.kind, &it.key), (it, true))).collect();
        all.extend(stored.iter().map(|it| ((it.kind, &it.key), (it, false))));
        all.sort_by(|(_, left), _, (_, right), _| left.cmp(right));
        let cluster_roles: Vec<_> = all.values().copied().filter(|(it, _)| it.kind == Kind::CLUSTER_ROLE).collect();
        let mut rbac = Rbac { allows_all, ..Rbac::default() };
        for &(object, is_implied) in all.values() {
            if matches!(object.kind, Kind::CLUSTER_ROLE | Kind::ROLE) {
                rbac.roles.insert(object.key.clone(), effective_rules(object, is_implied, &cluster_roles));
            } else {
                rbac.bindings.entry(object.key.namespace.clone()).or_default().push(object.clone());
            }
        }
        rbac
    }

    /// Adds a Role or a binding, in the place of any of its name. It will not do for a ClusterRole, whose rules may be
    /// part of others.
    pub(crate) fn put(&mut self, object: &Arc<Object>) {
        if object.kind == Kind::ROLE {
            self.roles.insert(object.key.clone(), object.body["rules"].clone());
            return;
        }
        let bindings = self.bindings.entry(object.key.namespace.clone()).or_default();
        match bindings.binary_search_by(|other| other.key.cmp(&object.key)) {
            Ok(place) => bindings[place] = object.clone(),
            Err(place) => bindings.insert(place, object.clone()),
        }
    }

    pub(crate) fn rules_of_role(&self, role: &Key) -> Option<&[Json]> {
        self.roles.get(role).map(Json::items)
    }

    /// Those for the whole cluster come first.
    fn grants<'a>(&'a self, user: &'a UserInfo, namespace: &'a str) -> impl Iterator<Item = Grant<'a>> {
        let account = user.account();
        let namespaces = [""].into_iter().chain(Some(namespace).filter(|namespace| !namespace.is_empty()));
        namespaces.filter_map(|namespace| self.bindings.get(namespace)).flatten().filter_map(move |binding| {
            let subject = binding.body["subjects"].items().iter().find(|subject| match subject["kind"].str() {
                "Group" => user.is_in(subject["name"].str()),
                "User" => user.name == subject["name"].str(),
                _ => account.as_ref().is_some_and(|account| *account == account_named(subject, binding)),
            })?;
            Some(Grant { binding, subject, rules: self.rules_of_role(&role_of(binding)) })
        })
    }

    /// All the rules that a user has in a namespace.
    pub(crate) fn rules_of<'a>(&'a self, user: &'a UserInfo, namespace: &'a str) -> impl Iterator<Item = &'a Json> {
        self.grants(user, namespace).filter_map(|grant| grant.rules).flatten()
    }

    /// Whether there is nothing that RBAC would refuse the user.
    pub(crate) fn is_unbounded(&self, user: &UserInfo) -> bool {
        self.allows_all || user.is_master()
    }

    pub(crate) fn allows(&self, user: &UserInfo, permission: &Permission) -> bool {
        self.is_unbounded(user)
            || self.rules_of(user, &permission.namespace).any(|rule| rules::allows(rule, permission))
    }

    /// Those of the permissions that a user does not have in a namespace.
    pub(crate) fn lacking(&self, user: &UserInfo, namespace: &str, wanted: &[Permission]) -> Vec<Permission> {
        let held: Vec<_> = self.rules_of(user, namespace).collect();
        wanted.iter().filter(|permission| !held.iter().any(|rule| rules::allows(rule, permission))).cloned().collect()
    }

    /// As [`Rbac::allows`], with the binding that allows it, or else the roles that are missing.
    pub(crate) fn decide(&self, user: &UserInfo, permission: &Permission) -> Decision {
        if self.is_unbounded(user) {
            return Decision { is_allowed: true, reason: String::new() };
        }
        let allows = |grant: &Grant| grant.rules.unwrap_or_default().iter().any(|it| rules::allows(it, permission));
        match self.grants(user, &permission.namespace).find(allows) {
            Some(grant) => Decision { is_allowed: true, reason: format!("RBAC: allowed by {grant}") },
            None => {
                let missing = self.missing_roles(user, &permission.namespace);
                Decision { is_allowed: false, reason: missing.map(|it| format!("RBAC: {it}")).unwrap_or_default() }
            }
        }
    }

    /// What is wrong with a user's bindings, if any refers to a role that does not exist.
    pub(crate) fn missing_roles(&self, user: &UserInfo, namespace: &str) -> Option<String> {
        let words = |Grant { binding, .. }| {
            let role = &binding.body["roleRef"];
            format!("{}.{} {} not found", role["kind"].str().to_lowercase(), Kind::ROLE.group, role["name"])
        };
        aggregate(self.grants(user, namespace).filter(|it| it.rules.is_none()).map(words))
    }
}

/// In a RoleBinding, an account without a namespace is one of the binding's own.
fn account_named(subject: &Json, binding: &Object) -> Key {
    Key::new(subject["namespace"].as_str().unwrap_or(&binding.key.namespace), subject["name"].to_str())
}

/// No controller can gather the rules of a role that is only implied. Those that aggregate form no circle.
fn effective_rules(role: &Object, is_implied: bool, cluster_roles: &[(&Arc<Object>, bool)]) -> Json {
    match role.body["aggregationRule"]["clusterRoleSelectors"].items() {
        [selector] if is_implied => {
            let selector = Selector::from_json(selector);
            let parts = cluster_roles.iter().filter(|(part, _)| selector.matches(&part.labels));
            parts
                .flat_map(|(part, is_implied)| effective_rules(part, *is_implied, cluster_roles).items().to_vec())
                .collect()
        }
        _ => role.body["rules"].clone(),
    }
}

impl std::fmt::Display for Grant<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Grant { binding, subject, .. } = self;
        let spelled = |Key { namespace, name }: &Key| match namespace.as_str() {
            "" => name.to_string(),
            _ => format!("{name}/{namespace}"),
        };
        let whom = match subject["kind"].str() {
            "ServiceAccount" => spelled(&account_named(subject, binding)),
            _ => subject["name"].str().into(),
        };
        let role = &binding.body["roleRef"];
        write!(f, "{} {:?} of {} {} ", binding.kind, spelled(&binding.key), role["kind"].str(), role["name"])?;
        write!(f, "to {} {whom:?}", subject["kind"].str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Meta, json};

    fn binding(name: &str, role: &str) -> Arc<Object> {
        let body = json! { "roleRef": json! { "kind": "Role", "name": role } };
        Arc::new(Object::new(Kind::ROLE_BINDING, Meta::named(Key::new("default", name)), body))
    }

    #[test]
    fn to_put_bindings_one_by_one_is_as_to_begin_with_them() {
        let mut rbac = Rbac::new(vec![binding("b", "old")], &[], false);
        let bindings = vec![binding("c", "new"), binding("a", "new"), binding("b", "new")];
        bindings.iter().for_each(|binding| rbac.put(binding));
        assert_eq!(rbac.bindings, Rbac::new(bindings, &[], false).bindings);
    }
}
