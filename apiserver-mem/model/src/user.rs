//! Who sent a request.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use crate::{Str, format_str};

const AUTHENTICATED: &str = "system:authenticated";

static ADMIN: LazyLock<UserInfo> = LazyLock::new(|| UserInfo {
    name: "admin".into(),
    uid: "admin".into(),
    groups: vec!["system:masters".into(), AUTHENTICATED.into()],
    extra: BTreeMap::new(),
});

/// What authentication has established about a client.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserInfo {
    pub name: Str,
    /// Tells apart two users who had one name at different times. It may be empty.
    pub uid: Str,
    pub groups: Vec<Str>,
    /// Whatever else the authenticator knows, such as the pod that a token is bound to.
    pub extra: BTreeMap<Str, Vec<Str>>,
}

/// A shared [`UserInfo`]. A host makes one for each of its clients, and clones it into every request.
#[derive(Clone, Debug)]
pub struct User(
    /// `None` is the administrator, whom every new request starts with, so that making one allocates nothing.
    Option<Arc<UserInfo>>,
);

impl User {
    /// A user in just these groups.
    pub fn new(name: impl Into<Str>, groups: impl IntoIterator<Item = impl Into<Str>>) -> User {
        let groups = groups.into_iter().map(Into::into).collect();
        UserInfo { name: name.into(), groups, ..UserInfo::default() }.into()
    }

    /// A ServiceAccount, with the name and the groups that its token would give it.
    pub fn service_account(namespace: &str, name: &str) -> User {
        let of_namespace = format_str!("system:serviceaccounts:{namespace}");
        let groups = ["system:serviceaccounts", &of_namespace, AUTHENTICATED];
        User::new(format_str!("system:serviceaccount:{namespace}:{name}"), groups)
    }

    /// A member of `system:masters`, the group that Kubernetes never refuses.
    pub const fn admin() -> User {
        User(None)
    }
}

impl From<UserInfo> for User {
    fn from(info: UserInfo) -> User {
        User(Some(Arc::new(info)))
    }
}

impl Deref for User {
    type Target = UserInfo;

    fn deref(&self) -> &UserInfo {
        self.0.as_deref().unwrap_or_else(|| &ADMIN)
    }
}

impl PartialEq for User {
    fn eq(&self, other: &User) -> bool {
        **self == **other
    }
}

impl Eq for User {}
