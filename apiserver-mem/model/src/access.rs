//! What a client has shown of itself, and what it needs to be allowed.

use std::fmt;

use parking_lot::Mutex;

use crate::{Key, Resource, Str, Subresource, User, UserInfo, format_str};

/// All that decides whether an HTTP request is let in. It is known before the request is routed or its body is read.
#[derive(Debug)]
pub struct Access {
    pub credential: Credential,
    /// Whom it asks to be taken for, as its headers have it.
    pub impersonates: Option<UserInfo>,
    pub permission: Permission,
    /// What the server has found out. It is kept here so that whatever carries the request need not know.
    pub findings: Mutex<Findings>,
}

/// What a client has for proof of who it is.
#[derive(Clone, Debug)]
pub enum Credential {
    None,
    /// The host has established that, as by a certificate.
    Verified(User),
    /// The host has found it to be bad.
    Refused,
    Token(Str),
    /// It runs as this ServiceAccount, for as long as there is one.
    Account(Key),
}

/// One thing that a user may or may not do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    /// Empty for the whole cluster.
    pub namespace: Str,
    /// Of a URL that names no objects. If it is set, all else is empty but the verb.
    pub path: Str,
    pub group: Str,
    /// With any subresource, as in `pods/status`.
    pub resource: Str,
    pub name: Str,
    pub verb: Str,
}

/// What a request has needed of its sender's roles.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Who has authenticated, whomever it then impersonated.
    pub user: Option<User>,
    pub needs: Vec<Need>,
    /// Those that it has been refused for lack of.
    pub lacking: Vec<Permission>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub permission: Permission,
    /// What does as well if all of it is held, as the rules of a role do for the permission to bind it.
    pub instead: Option<Vec<Permission>>,
}

impl Permission {
    pub fn new(verb: &str, group: &str, resource: &str, key: &Key) -> Permission {
        let Key { namespace, name } = key.clone();
        Permission {
            namespace,
            path: Str::default(),
            group: group.into(),
            resource: resource.into(),
            name,
            verb: verb.into(),
        }
    }

    pub fn on(verb: &str, resource: &Resource, subresource: Subresource, key: &Key) -> Permission {
        Permission::new(verb, resource.kind.group, &resource.plural, key).of_part(subresource.name())
    }

    pub fn of_path(verb: &str, path: &str) -> Permission {
        Permission { verb: verb.into(), path: path.into(), ..Permission::default() }
    }

    /// The same for a subresource, unless that is empty.
    pub fn of_part(self, subresource: &str) -> Permission {
        match subresource {
            "" => self,
            _ => Permission { resource: format_str!("{}/{subresource}", self.resource), ..self },
        }
    }

    /// The resource without its subresource.
    pub fn plural(&self) -> &str {
        self.resource.split('/').next().unwrap_or_default()
    }
}

/// As a denial has it after "cannot".
impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Permission { namespace, path, group, resource, verb, .. } = self;
        if !path.is_empty() {
            return write!(f, "{verb} path {path:?}");
        }
        write!(f, "{verb} resource {resource:?} in API group {group:?} ")?;
        if namespace.is_empty() {
            f.write_str("at the cluster scope")
        } else {
            write!(f, "in the namespace {namespace:?}")
        }
    }
}

impl From<Permission> for Need {
    fn from(permission: Permission) -> Need {
        Need { permission, instead: None }
    }
}
