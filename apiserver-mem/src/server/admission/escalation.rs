//! The checks that keep a client from using one object to get at what it could not reach itself.

use crate::rbac::{in_words, permissions_of, role_of};
use crate::server::Handler;
use crate::{Cause, Json, Key, Kind, Need, Object, OwnerReference, Permission, Plugin, Result, Status, Subresource};

/// The lists of a rule multiply, and so many permissions are compared at most.
const MOST_PERMISSIONS: usize = 100_000;

impl Handler<'_> {
    /// Only for a client, as the steps and the built-in controllers are not held to these.
    pub(super) fn refuse_escalation(&mut self, object: &Object, stored: Option<&Object>) -> Result<()> {
        if self.is_on(Plugin::OwnerReferencesPermissionEnforcement) {
            self.check_owners(object, stored)?;
        }
        // Whoever collects garbage must be able to change the metadata of any of these.
        if stored.is_some_and(|stored| stored.body == object.body && stored.labels == object.labels) {
            return Ok(());
        }
        match object.kind {
            Kind::CLUSTER_ROLE | Kind::ROLE => self.check_role(object, stored),
            Kind::CLUSTER_ROLE_BINDING | Kind::ROLE_BINDING => self.check_binding(object),
            Kind::POLICY => {
                self.check_params(object, &object.body["spec"]["paramKind"], &Key::new("*", "*"), "spec.paramKind")
            }
            Kind::POLICY_BINDING if object.body["spec"]["paramRef"].is_set() => {
                let spec = &object.body["spec"];
                let policy = self.server.peek_cluster(Kind::POLICY, spec["policyName"].str());
                let kind = policy.map_or(Json::from(true), |policy| policy.body["spec"]["paramKind"].clone());
                let params = Key::new(spec["paramRef"]["namespace"].to_str(), spec["paramRef"]["name"].to_str());
                self.check_params(object, &kind, &params, "spec.paramRef")
            }
            _ => Ok(()),
        }
    }

    fn check_role(&mut self, role: &Object, stored: Option<&Object>) -> Result<()> {
        let escalate = Permission::on("escalate", self.resource, Subresource::None, &self.key);
        let is_free = self.server.allows(&self.user, &escalate);
        let aggregates = [Some(role), stored].iter().flatten().any(|it| it.body["aggregationRule"].is_set());
        let granted = granted_by(role.body["rules"].items(), role).filter(|_| !aggregates);
        match granted {
            Some(granted) => {
                self.note_needs(granted.iter().cloned().map(Need::from), &[]);
                if is_free { Ok(()) } else { self.require_held(role, &granted) }
            }
            None => {
                let lacking = if is_free { &[][..] } else { std::slice::from_ref(&escalate) };
                self.note_needs([escalate.clone().into()], lacking);
                let why = match aggregates {
                    true => "must have cluster-admin privileges to use the aggregationRule",
                    false => "its rules are too many to compare with those that the user holds",
                };
                if is_free { Ok(()) } else { Err(self.refuse(role, why)) }
            }
        }
    }

    fn check_binding(&mut self, binding: &Object) -> Result<()> {
        let role = role_of(binding);
        let plural = if role.namespace.is_empty() { "clusterroles" } else { "roles" };
        let bind = Permission::new("bind", Kind::ROLE.group, plural, &binding.key.sibling(role.name.clone()));
        let granted = self.server.rules_of_role(&role).and_then(|rules| granted_by(rules.items(), binding));
        self.note_needs([Need { permission: bind.clone(), instead: granted.clone() }], &[]);
        match granted {
            _ if self.server.allows(&self.user, &bind) => Ok(()),
            Some(granted) => self.require_held(binding, &granted),
            None => {
                self.note_needs([], &[bind]);
                Err(Status::not_found(self.resource, &role.name))
            }
        }
    }

    fn require_held(&mut self, object: &Object, granted: &[Permission]) -> Result<()> {
        let lacking = self.server.rbac().lacking(&self.user, &object.key.namespace, granted);
        if lacking.is_empty() {
            return Ok(());
        }
        self.note_needs([], &lacking);
        let groups: Vec<_> = self.user.groups.iter().map(|group| format!("{group:?}")).collect();
        let why = format!(
            "user {:?} (groups=[{}]) is attempting to grant RBAC permissions not currently held:\n{}",
            self.user.name,
            groups.join(" "),
            in_words(&lacking)
        );
        Err(self.refuse(object, &why))
    }

    /// A policy can put its params into a message, so its author must be able to read them. Of a kind that is not
    /// known, that takes the right to read any.
    fn check_params(&mut self, object: &Object, kind: &Json, params: &Key, field: &str) -> Result<()> {
        if kind.is_null() {
            return Ok(());
        }
        let resource = self.server.registry.exactly(kind["apiVersion"].str(), kind["kind"].str());
        let (group, plural) = resource.map_or(("*", "*"), |it| (it.kind.group, &it.plural));
        let namespace = Some(params.namespace.as_str()).filter(|namespace| *namespace != "*").unwrap_or_default();
        let get = Permission::new("get", group, plural, &Key::new(namespace, params.name.clone()));
        self.require(get).map_err(|denial| {
            Status::invalid(object.kind, &object.key.name, vec![Cause::forbidden(field, &denial.message)])
        })
    }

    /// To give an object an owner is to have it deleted some day, and to block an owner's deletion is as a finalizer.
    fn check_owners(&mut self, object: &Object, stored: Option<&Object>) -> Result<()> {
        let old = stored.map_or(&[][..], |stored| &stored.owner_references);
        if stored.is_some() && *object.owner_references != *old {
            let delete = Permission::on("delete", self.served, self.subresource, &object.key);
            self.require(delete)
                .map_err(|_| self.refuse(object, "cannot set an ownerRef on a resource you can't delete: , <nil>"))?;
        }
        let blocked_before =
            |owner: &OwnerReference| old.iter().any(|it| it.uid == owner.uid && it.blocks_owner_deletion());
        for owner in object.owner_references.iter().filter(|it| it.blocks_owner_deletion() && !blocked_before(it)) {
            let why = "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: , <nil>";
            let (group, plural, is_namespaced) = (self.server.registry.of_type(&owner.api_version, &owner.kind))
                .map_or(("*", "*", false), |it| (it.kind.group, &it.plural, it.namespaced));
            let key =
                if is_namespaced { object.key.sibling(owner.name.clone()) } else { Key::cluster(owner.name.clone()) };
            self.require(Permission::new("update", group, plural, &key).of_part("finalizers"))
                .map_err(|_| self.refuse(object, why))?;
        }
        Ok(())
    }
}

/// What the rules allow where the object is, unless that is too much to go through.
fn granted_by(rules: &[Json], object: &Object) -> Option<Vec<Permission>> {
    let all = rules.iter().flat_map(|rule| permissions_of(rule, &object.key.namespace));
    Some(all.take(MOST_PERMISSIONS + 1).collect::<Vec<_>>()).filter(|all| all.len() <= MOST_PERMISSIONS)
}
