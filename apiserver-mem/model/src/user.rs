//! Who sent a request.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use crate::{Json, Key, Map, Str, format_str, json};

const ACCOUNT_PREFIX: &str = "system:serviceaccount:";
const ANONYMOUS: &str = "system:anonymous";
const AUTHENTICATED: &str = "system:authenticated";
const UNAUTHENTICATED: &str = "system:unauthenticated";
const MASTERS: &str = "system:masters";

static ADMIN: LazyLock<UserInfo> =
    LazyLock::new(|| UserInfo { uid: "admin".into(), ..UserInfo::new("admin", [MASTERS]) });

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

/// A [`UserInfo`] that is cheap to put into every request.
#[derive(Clone, Debug)]
pub struct User(Holder);

#[derive(Clone, Debug)]
enum Holder {
    Admin,
    /// Parallel runs would fight over a reference count.
    Static(&'static UserInfo),
    Shared(Arc<UserInfo>),
}

impl UserInfo {
    /// A user in these groups, and in the one that says whether it has authenticated.
    pub fn new(name: impl Into<Str>, groups: impl IntoIterator<Item = impl Into<Str>>) -> UserInfo {
        let groups = groups.into_iter().map(Into::into).collect();
        let mut user = UserInfo { name: name.into(), groups, ..UserInfo::default() };
        if !user.is_in(AUTHENTICATED) && !user.is_in(UNAUTHENTICATED) {
            user.groups.push(Str::new_static(if user.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED }));
        }
        user
    }

    pub fn anonymous() -> UserInfo {
        UserInfo::new(ANONYMOUS, [UNAUTHENTICATED])
    }

    /// A ServiceAccount, with the name and the groups that its token would give it.
    pub fn of_account(Key { namespace, name }: &Key) -> UserInfo {
        let groups = ["system:serviceaccounts", &format_str!("system:serviceaccounts:{namespace}")];
        UserInfo::new(format_str!("{ACCOUNT_PREFIX}{namespace}:{name}"), groups)
    }

    /// The ServiceAccount that has this user's name, if the name is of that form.
    pub fn account(&self) -> Option<Key> {
        let (namespace, name) = self.name.strip_prefix(ACCOUNT_PREFIX)?.split_once(':')?;
        Some(Key::new(namespace, name))
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    /// Whether it is in the group that Kubernetes never refuses.
    pub fn is_master(&self) -> bool {
        self.is_in(MASTERS)
    }

    /// As reviews have it.
    pub fn to_json(&self) -> Json {
        let extra: Map = self.extra.iter().map(|(key, values)| (key.clone(), Json::from_iter(values))).collect();
        json! {
            "extra": Json::unless_zero(extra),
            "groups": Json::unless_zero(Json::from_iter(&self.groups)),
            "uid": Json::unless_zero(&self.uid),
            "username": Json::unless_zero(&self.name),
        }
    }
}

impl User {
    /// A [master](UserInfo::is_master), whom every new request starts with.
    pub const fn admin() -> User {
        User(Holder::Admin)
    }
}

impl From<UserInfo> for User {
    fn from(info: UserInfo) -> User {
        User(Holder::Shared(Arc::new(info)))
    }
}

impl From<&'static UserInfo> for User {
    fn from(info: &'static UserInfo) -> User {
        User(Holder::Static(info))
    }
}

impl Deref for User {
    type Target = UserInfo;

    fn deref(&self) -> &UserInfo {
        match &self.0 {
            Holder::Admin => &ADMIN,
            Holder::Static(info) => info,
            Holder::Shared(info) => info,
        }
    }
}
