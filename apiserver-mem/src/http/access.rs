//! What the head of a request says of its sender, and of the permission that it takes.

use percent_encoding::percent_decode_str;

use super::params::Params;
use super::route::{Parts, segments};
use super::{HeaderMap, HttpRequest};
use crate::{Access, Credential, FieldSelector, Key, Permission, Str, UserInfo};

/// The credential is the host's business, as only it knows the connection.
pub fn access<B>(http: &HttpRequest<B>, credential: Credential) -> Access {
    let impersonates = impersonated(http.headers());
    Access { credential, impersonates, permission: permission(http), findings: Default::default() }
}

fn impersonated(headers: &HeaderMap) -> Option<UserInfo> {
    let mut user = None::<UserInfo>;
    for (name, value) in headers {
        let Some(field) = name.as_str().strip_prefix("impersonate-") else { continue };
        let value = Str::from(&*String::from_utf8_lossy(value.as_bytes()));
        match (field, field.strip_prefix("extra-")) {
            ("user", _) if !value.is_empty() => user.get_or_insert_default().name = value,
            ("uid", _) if !value.is_empty() => user.get_or_insert_default().uid = value,
            ("group", _) => user.get_or_insert_default().groups.push(value),
            (_, Some(key)) => {
                let key = Str::from(&*percent_decode_str(key).decode_utf8_lossy());
                user.get_or_insert_default().extra.entry(key).or_default().push(value);
            }
            _ => {}
        }
    }
    user
}

fn permission<B>(http: &HttpRequest<B>) -> Permission {
    let path = percent_decode_str(http.uri().path()).decode_utf8_lossy();
    let segments = segments(&path);
    let Some(parts) = Parts::of(&segments) else {
        return Permission::of_path(&http.method().as_str().to_lowercase(), &path);
    };
    let [plural, name, subresource] = parts.names();
    let params = Params::parse(http.uri().query().unwrap_or_default());
    let verb = match (http.method().as_str(), name) {
        _ if parts.is_watch => "watch",
        ("GET" | "HEAD", "") if params.is_on("watch") => "watch",
        ("GET" | "HEAD", "") => "list",
        ("GET" | "HEAD", _) => "get",
        ("POST", _) => "create",
        ("PUT", _) => "update",
        ("PATCH", _) => "patch",
        ("DELETE", "") => "deletecollection",
        ("DELETE", _) => "delete",
        _ => "",
    };
    // A Namespace counts as being within itself, and a list of one name as being about that object.
    let namespace = if plural == "namespaces" && parts.namespace.is_empty() { name } else { parts.namespace };
    let selector =
        params.get("fieldSelector").parse::<FieldSelector>().ok().filter(|_| matches!(verb, "list" | "watch"));
    let name = selector
        .as_ref()
        .and_then(|it| it.required("metadata.name"))
        .filter(|_| name.is_empty())
        .map_or(name, Str::as_str);
    Permission::new(verb, parts.group, plural, &Key::new(namespace, name)).of_part(subresource)
}
