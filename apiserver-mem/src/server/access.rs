//! Who a request is from, and whether that user may make it.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::{Handler, Server};
use crate::rbac::{self, DEFAULTS, Decision, Rbac};
use crate::{
    Access, Action, Credential, Json, Key, Kind, Need, Object, Permission, Request, Result, Set, Status, Str,
    Subresource, Time, User, UserInfo, Verb,
};

/// What has been worked out from the roles and bindings, until one of them changes.
#[derive(Default)]
pub(super) struct Authorizer {
    /// Whether the default ones are stored. Otherwise they are implied, and nobody can take them away.
    pub(super) stores_defaults: bool,
    /// With the version of the last change that it knows.
    rbac: Option<(u64, Arc<Rbac>)>,
    /// The stored roles and bindings that it knows.
    known: Set<(Kind, Key)>,
    /// What the built-in controllers have been found to be allowed everywhere.
    allowed: Set<(Str, Verb, Kind, Subresource)>,
}

impl Server {
    /// Authenticates a request and authorizes it, and gives the user that it then is from.
    pub fn admit(&mut self, access: &Access, now: Time) -> Result<User> {
        let known = access.findings.lock().user.clone();
        let mut user = known.or_else(|| self.authenticate(&access.credential, now)).ok_or_else(Status::unauthorized)?;
        access.findings.lock().user = Some(user.clone());
        if let Some(other) = &access.impersonates {
            for permission in to_impersonate(other)? {
                self.require(&user, &permission, Some(access), permission.clone())?;
            }
            user = impersonated(other).into();
        }
        // A role that is written for a client must do for objects of other names too.
        let for_any_name = Permission { name: Str::default(), ..access.permission.clone() };
        self.require(&user, &access.permission, own(Some(access)), for_any_name)?;
        Ok(user)
    }

    /// Whether a user's roles allow everything there is.
    pub fn is_administrator(&mut self, user: &User) -> bool {
        self.allows(user, &Permission::new("*", "*", "*", &Key::default()))
    }

    /// Admits a client's request, or checks that of a built-in controller.
    #[inline]
    pub(super) fn let_in(&mut self, request: &mut Request, now: Time) -> Result<()> {
        match &request.options.access {
            Some(access) => request.user = self.admit(access, now)?,
            None if self.authorizer.stores_defaults => self.authorize_built_in(request)?,
            None => {}
        }
        Ok(())
    }

    fn authorize_built_in(&mut self, request: &Request) -> Result<()> {
        let Request { kind, key, subresource, user, .. } = request;
        // Kubernetes has an authorizer of its own for kubelets.
        if user.is_master() || user.is_in("system:nodes") {
            return Ok(());
        }
        let rbac = self.rbac();
        let is_collection = matches!(request.action, Action::DeleteCollection(_));
        let question = (user.name.clone(), request.verb(), *kind, *subresource);
        let Some(resource) =
            self.registry.get(*kind).filter(|_| is_collection || !self.authorizer.allowed.contains(&question))
        else {
            return Ok(());
        };
        let verb = if is_collection { "deletecollection" } else { request.verb().name() };
        let [anywhere, here] = [&Key::default(), key].map(|key| Permission::on(verb, resource, *subresource, key));
        if !is_collection && rbac.allows(user, &anywhere) {
            self.authorizer.allowed.insert(question);
        }
        self.require(user, &here, None, anywhere)
    }

    fn authenticate(&self, credential: &Credential, now: Time) -> Option<User> {
        match credential {
            Credential::None => self.config.has_anonymous_user.then(|| UserInfo::anonymous().into()),
            Credential::Verified(user) => Some(user.clone()),
            Credential::Refused => None,
            Credential::Token(token) => Some(self.bearer_of(token, self.config.own_audiences(), now).ok()?.ok()?.0),
            Credential::Account(key) => {
                let uid = self.peek(Kind::SERVICE_ACCOUNT, key)?.uid.clone();
                Some(UserInfo { uid, ..UserInfo::of_account(key) }.into())
            }
        }
    }

    /// Whose a token is and which of the audiences it is for, or else what is wrong with it.
    pub(super) fn bearer_of(
        &self,
        token: &str,
        audiences: &[Str],
        now: Time,
    ) -> Result<Result<(User, Vec<Str>), String>> {
        let is_it = |known: &Str| bool::from(known.as_bytes().ct_eq(token.as_bytes()));
        let known = self.config.static_tokens.iter().find(|(known, _)| is_it(known)).map(|(_, user)| user.clone());
        let found = match known.or_else(|| self.bootstrapper(token, now)) {
            Some(user) => Ok((user, self.config.own_audiences().to_vec())),
            None => match self.config.token_keys.verify(token)? {
                Some(claims) => self.account_of(&claims, token, now),
                None => Err("invalid bearer token".into()),
            },
        };
        Ok(found.and_then(|(user, own)| {
            let shared: Vec<_> = own.iter().filter(|audience| audiences.contains(audience)).cloned().collect();
            let refusal = || format!("token audiences {own:?} is invalid for the target audiences {audiences:?}");
            if shared.is_empty() { Err(refusal()) } else { Ok((user, shared)) }
        }))
    }

    /// Tells whether the roles that are stored now give a user a permission, whether or not the server goes by them.
    pub fn stored_roles(&self) -> impl Fn(&UserInfo, &Permission) -> bool + use<> {
        let rbac = Rbac::new(self.roles_and_bindings(), &DEFAULTS, false);
        move |user, permission| rbac.allows(user, permission)
    }

    fn roles_and_bindings(&self) -> Vec<Arc<Object>> {
        rbac::KINDS.into_iter().flat_map(|kind| self.peek_all(kind, "")).cloned().collect()
    }

    pub(super) fn rbac(&mut self) -> Arc<Rbac> {
        let version = rbac::KINDS.into_iter().fold(0, |version, kind| self.store.last_change(kind).max(version));
        if let Some((_, rbac)) = self.authorizer.rbac.as_ref().filter(|(known, _)| *known == version) {
            return rbac.clone();
        }
        let last = self.authorizer.rbac.take();
        let rbac = last.and_then(|(known, rbac)| self.caught_up(rbac, known)).unwrap_or_else(|| {
            let stored = self.roles_and_bindings();
            self.authorizer.known = stored.iter().map(|it| (it.kind, it.key.clone())).collect();
            let implied = if self.authorizer.stores_defaults { &[][..] } else { &DEFAULTS };
            Arc::new(Rbac::new(stored, implied, self.config.allows_all))
        });
        self.authorizer.rbac = Some((version, rbac.clone()));
        self.authorizer.allowed.clear();
        rbac
    }

    /// Adds what has been written after a version. That will not do if any is deleted, or a ClusterRole has changed.
    fn caught_up(&mut self, mut rbac: Arc<Rbac>, version: u64) -> Option<Arc<Rbac>> {
        for kind in rbac::KINDS.into_iter().filter(|kind| self.store.last_change(*kind) > version) {
            if kind == Kind::CLUSTER_ROLE {
                return None;
            }
            for object in self.store.scan(kind, "").filter(|it| it.resource_version > version) {
                self.authorizer.known.insert((kind, object.key.clone()));
                Arc::make_mut(&mut rbac).put(object);
            }
        }
        let stored: usize = rbac::KINDS.into_iter().map(|kind| self.count(kind)).sum();
        (stored == self.authorizer.known.len()).then_some(rbac)
    }

    /// Asks nothing of the roles for a master, who may write thousands of them in a row.
    pub(super) fn allows(&mut self, user: &UserInfo, permission: &Permission) -> bool {
        user.is_master() || self.rbac().allows(user, permission)
    }

    /// As [`Rbac::rules_of_role`], without working everything out again unless the role may be an implied one.
    pub(super) fn rules_of_role(&mut self, role: &Key) -> Option<Json> {
        match self.peek(if role.namespace.is_empty() { Kind::CLUSTER_ROLE } else { Kind::ROLE }, role) {
            Some(stored) => Some(stored.body["rules"].clone()),
            None if self.authorizer.stores_defaults => None,
            None => self.rbac().rules_of_role(role).map(Json::from_iter),
        }
    }

    /// Fails unless the user has the permission. `need` is what that is noted as, for the client if there is one.
    fn require(
        &mut self,
        user: &User,
        permission: &Permission,
        client: Option<&Access>,
        need: Permission,
    ) -> Result<()> {
        client.inspect(|client| client.findings.lock().needs.push(need.clone().into()));
        if self.allows(user, permission) {
            return Ok(());
        }
        client.inspect(|client| client.findings.lock().lacking.push(need));
        let Decision { reason, .. } = self.rbac().decide(user, permission);
        let colon = if reason.is_empty() { "" } else { ": " };
        Err(Status::denied(permission, &format!("User {:?} cannot {permission}{colon}{reason}", user.name)))
    }
}

/// What a client does in another's name is no matter of its own roles.
fn own(access: Option<&Access>) -> Option<&Access> {
    access.filter(|access| access.impersonates.is_none())
}

fn to_impersonate(other: &UserInfo) -> Result<Vec<Permission>> {
    if other.name.is_empty() {
        return Err(Status::internal_error("requested groups, extras or a UID without impersonating a user".into()));
    }
    let of = |group, resource: &str, name: &Str| {
        Permission::new("impersonate", group, resource, &Key::cluster(name.clone()))
    };
    let newer = Kind::TOKEN_REQUEST.group;
    let mut permissions = vec![match other.account() {
        Some(account) => Permission::new("impersonate", "", "serviceaccounts", &account),
        None => of("", "users", &other.name),
    }];
    permissions.extend(other.groups.iter().map(|group| of("", "groups", group)));
    for (key, values) in &other.extra {
        permissions.extend(values.iter().map(|value| of(newer, "userextras", value).of_part(key)));
    }
    permissions.extend((!other.uid.is_empty()).then(|| of(newer, "uids", &other.uid)));
    Ok(permissions)
}

/// A ServiceAccount has its own groups, unless others are asked for.
fn impersonated(asked: &UserInfo) -> UserInfo {
    let groups = match asked.account().filter(|_| asked.groups.is_empty()) {
        Some(account) => UserInfo::of_account(&account).groups,
        None => UserInfo::new(asked.name.clone(), asked.groups.clone()).groups,
    };
    UserInfo { groups, ..asked.clone() }
}

impl Handler<'_> {
    /// Fails unless a client has a permission that its URL does not tell of. The steps and built-in controllers have all.
    pub(super) fn require(&mut self, permission: Permission) -> Result<()> {
        let Some(access) = self.options.access.as_deref() else { return Ok(()) };
        let for_any_name = Permission { name: Str::default(), ..permission.clone() };
        self.server.require(&self.user, &permission, own(Some(access)), for_any_name)
    }

    /// Notes what a client has needed, and what of that it lacks.
    pub(super) fn note_needs(&self, needs: impl IntoIterator<Item = Need>, lacking: &[Permission]) {
        if let Some(access) = own(self.options.access.as_deref()) {
            let mut findings = access.findings.lock();
            findings.needs.extend(needs);
            findings.lacking.extend_from_slice(lacking);
        }
    }
}
